"""`--speed`: sorts records by timestamp, and yields each at its scaled time."""

import pickle
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from threading import Event

from tocsin.schemas.errors import TocsinError
from tocsin.schemas.records import Parsed, Post


def pace_records(
    records: Iterable[Parsed], speed: float, stop_event: Event, notify_user: Callable[[str], None]
) -> Iterator[Parsed]:
    """Sort `records` on disk, then yield them at `speed` times their original rate."""
    try:
        with closing(sqlite3.connect("", check_same_thread=False)) as spool:  # "" opens a temporary file
            spool.execute("CREATE TABLE spool (timestamp REAL, record BLOB)")
            spool.executemany("INSERT INTO spool VALUES (?, ?)", _iter_spool_rows(records))
            earliest, latest = spool.execute("SELECT min(timestamp), max(timestamp) FROM spool").fetchone()
            if earliest != latest:
                duration = timedelta(seconds=round((latest - earliest) / speed))
                notify_user(f"At this speed the replay takes {duration}.")
            start_time = time.monotonic()
            for timestamp, record in spool.execute("SELECT * FROM spool ORDER BY timestamp, rowid"):
                offset_seconds = 0 if timestamp is None else (timestamp - earliest) / speed
                if stop_event.wait(start_time + offset_seconds - time.monotonic()):
                    break
                yield pickle.loads(record)
    except sqlite3.OperationalError as error:
        raise TocsinError(f"Cannot sort the posts for --speed: {error}. Free some space in TMPDIR.") from None


def _iter_spool_rows(records: Iterable[Parsed]) -> Iterator[tuple[float | None, bytes]]:
    """A record with no time, or a future one, gets the latest timestamp so far, and so sorts last."""
    latest, now = None, datetime.now(UTC)
    for record in records:
        timestamp = latest
        post_time = (record.edited_at or record.created_at) if isinstance(record, Post) else None
        if post_time and post_time <= now:
            timestamp = post_time.timestamp()
            latest = timestamp if latest is None else max(timestamp, latest)
        yield timestamp, pickle.dumps(record)
