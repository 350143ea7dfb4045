"""The read-only web page over an archive."""
