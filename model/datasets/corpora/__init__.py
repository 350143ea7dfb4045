"""One adapter for each corpus that the bundled model trains on. Each maps its labels to TREC-IS types."""
