"""Data definitions: records, the taxonomy, limits, errors and JSON Schemas."""
