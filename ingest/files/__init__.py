"""File formats: JSON, JSON Lines, CSV, TSV, .xlsx and plain text, optionally compressed."""

from tocsin.ingest.files.reader import ReadOptions, parse_text_argument, read_records, read_rows

__all__ = ["ReadOptions", "parse_text_argument", "read_records", "read_rows"]
