"""The archive: one row per scored post, in Postgres or SQLite. The only package that contains SQL."""

from tocsin.archive import stream_state  # noqa: F401 (registers its tables)
from tocsin.archive.archive import Archive
from tocsin.archive.database import ArchiveUnavailableError
from tocsin.archive.messages import Message
from tocsin.archive.pending import PendingChunk
from tocsin.archive.queries.reader import ArchiveReader
from tocsin.archive.queries.stories import ArchivedPost
from tocsin.archive.writer import WriteResult

__all__ = [
    "Archive",
    "ArchiveReader",
    "ArchiveUnavailableError",
    "ArchivedPost",
    "Message",
    "PendingChunk",
    "WriteResult",
]
