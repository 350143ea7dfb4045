"""Rebuilds the bundled model: `python -m bundle DATA`."""
