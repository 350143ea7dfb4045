"""Parse bytes into records: the parser, timestamps, file formats and platform layouts."""
