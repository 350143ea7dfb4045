"""Alembic scripts: the only code that creates or alters Tocsin's tables."""
