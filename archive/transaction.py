"""A write transaction, and the changes to stored posts, each of which also enqueues its messages."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager

from sqlalchemy import ColumnElement, Connection, select

from tocsin.archive import pending, rows, settings
from tocsin.archive.database import Database
from tocsin.archive.messages import format_topics
from tocsin.archive.notice_log import NoticeLog
from tocsin.archive.rows import PostKeys, StoredPost
from tocsin.archive.tables import entries

PAGE_SIZE = 500
_SQLITE_PAUSE_SECONDS = 0.005

type Page = dict[str, PostKeys]  # by key


class Transaction:
    """Holds the write lock. A large change commits after each page, and repeating it completes it."""

    def __init__(self, database: Database, connection: Connection, *, is_dry_run: bool) -> None:
        self.connection, self.notice_log = connection, NoticeLog(connection)
        self.has_modified_existing = False
        self.deleted_count = 0
        self._database, self._is_dry_run = database, is_dry_run

    def commit(self) -> None:
        self.notice_log.flush()
        if self.has_modified_existing:
            settings.replace_change_id(self.connection)
        if not self._is_dry_run:
            self.connection.commit()

    def release_lock_briefly(self) -> None:
        """Commit, so that other writers can proceed, and begin again."""
        if not self._is_dry_run:
            self.commit()
            if self._database.sqlite_path:  # its lock has no queue: the other writers poll
                time.sleep(_SQLITE_PAUSE_SECONDS)
            self._database.acquire_write_lock(self.connection)

    def load_page(self, limit: int, *conditions: ColumnElement[bool]) -> Page:
        query = select(*entries.c[PostKeys._fields]).where(*conditions).limit(limit)
        return {row.key: PostKeys(*row) for row in self.connection.execute(query)}

    def iter_pages(self, *conditions: ColumnElement[bool]) -> Iterator[Page]:
        """Yield matching posts until none is left. The caller must make each stop matching."""
        while page := self.load_page(PAGE_SIZE, *conditions):
            yield page
            if len(page) < PAGE_SIZE:
                return
            self.release_lock_briefly()

    def delete_posts(self, keys: Collection[str]) -> None:
        deleted = rows.delete_posts(self.connection, keys)
        pending.enqueue_keys(self.connection, deleted)
        self.has_modified_existing |= bool(deleted)
        self.deleted_count += len(deleted)

    def replace_posts(self, changed_posts: Collection[StoredPost], cause: str | None) -> None:
        """Update posts in place. With a `cause`, also replace them in the topics that they were sent to."""
        rows.update_posts(self.connection, changed_posts)
        if cause:
            items = ((stored.post.key, format_topics(stored.published_topics)) for stored in changed_posts)
            pending.enqueue_keys(self.connection, items, cause)
        self.has_modified_existing |= bool(changed_posts)


@contextmanager
def begin_transaction(database: Database, *, is_dry_run: bool = False) -> Iterator[Transaction]:
    """Commit at the end of the block, unless it raises or `is_dry_run`."""
    with database.begin_write() as connection:
        transaction = Transaction(database, connection, is_dry_run=is_dry_run)
        yield transaction
        transaction.commit()
