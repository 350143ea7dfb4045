"""Locations that a text names."""
