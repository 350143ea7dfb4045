"""Completion of the withdrawals that revision 0001 applied only in part. Requires the latest tables."""

from sqlalchemy import Connection, select

from tocsin.archive import edits, pending, rows
from tocsin.archive.bulk import stream_rows
from tocsin.archive.database import Database
from tocsin.archive.notice_log import Kind
from tocsin.archive.tables import deletions, entries, is_edited
from tocsin.archive.transaction import PAGE_SIZE, Transaction
from tocsin.schemas.records import build_unique_story


def complete_withdrawals(database: Database, connection: Connection) -> None:
    """Commits nothing, so that the repairs are atomic with the caller's migration."""
    transaction = Transaction(database, connection, is_dry_run=True)
    next_page, keys = select(entries.c.key).where(is_edited).order_by(entries.c.key).limit(PAGE_SIZE), [""]
    while keys := list(connection.scalars(next_page.where(entries.c.key > keys[-1]))):
        edits.propagate_edits(transaction, list(rows.load_posts(connection, keys).values()), {})
    _enqueue_scrubbed_posts(connection)
    transaction.commit()


def _enqueue_scrubbed_posts(connection: Connection) -> None:
    """A unique story is the only trace of scrubbed coordinates. A scrubbed `place` leaves none."""
    has_scrub = deletions.c.key == Kind.ACCOUNT_LOCATIONS.build_key("") + entries.c.author
    query = select(*entries.c["key", "carried", "story"]).join(deletions, has_scrub)
    query = query.where(entries.c.carried != "", entries.c.located_author.is_(None))
    scrubbed = (
        (key, carried)
        for key, carried, story in stream_rows(connection, query)
        if story == build_unique_story(key)
    )
    pending.enqueue_keys(connection, scrubbed, "scrub")
