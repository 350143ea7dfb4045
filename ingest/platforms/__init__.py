"""One module per layout. `parse_record` returns None for another layout, or raises `ParseError`."""
