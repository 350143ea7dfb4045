"""Read-only queries. Other packages reach them through Archive and ArchiveReader."""
