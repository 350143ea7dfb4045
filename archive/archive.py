"""The archive's public interface."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple, Self
from weakref import WeakSet

from sqlalchemy import Connection

from tocsin.archive import dead_letters, pending, retention, settings, writer
from tocsin.archive.database import Database
from tocsin.archive.messages import Message, PartitionCounts
from tocsin.archive.pending import PendingChunk
from tocsin.archive.queries import scans
from tocsin.archive.queries.reader import ArchiveReader
from tocsin.archive.rejections import write_valid_records
from tocsin.archive.schema import migrate_schema, render_schema_sql, require_schema
from tocsin.archive.transaction import begin_transaction
from tocsin.archive.writer import WriteResult
from tocsin.schemas.records import DeadLetter, Scored, Triage
from tocsin.schemas.surge import Observation


class MigrationResult(NamedTuple):
    archive_name: str
    changed: bool


class Archive:
    """Opens `address`, a database URL or a replay's directory, and creates or upgrades its tables.

    With `read_only` or `must_exist` it creates nothing.
    The constructor and every method raise ArchiveUnavailableError in an outage. The next call reconnects.
    """

    def __init__(
        self, address: str, schema: str | None = None, *, read_only: bool = False, must_exist: bool = False
    ) -> None:
        self.database = Database(address, schema)
        self._open_scans: WeakSet[Generator[object]] = WeakSet()
        if read_only or must_exist:
            # Upgrading a Postgres archive stops the workers of the earlier release, so a reader does not.
            require_schema(self.database, allow_outdated=not read_only or bool(self.sqlite_path))
        if not read_only or self.sqlite_path:
            migrate_schema(self.database)
        if not read_only:
            self.database.enable_write_ahead_log()

    @staticmethod
    def migrate_schema(address: str, schema: str | None = None) -> MigrationResult:
        with closing(Database(address, schema)) as database:
            return MigrationResult(database.name, migrate_schema(database))

    @staticmethod
    def render_schema_sql(address: str, schema: str | None = None) -> str:
        """Return the DDL for a new archive at `address`, without connecting."""
        with closing(Database(address, schema)) as database:
            return render_schema_sql(database)

    @property
    def name(self) -> str:
        """The SQLite path, or the URL with its password masked."""
        return self.database.name

    @property
    def sqlite_path(self) -> Path | None:
        return self.database.sqlite_path

    @property
    def schema(self) -> str | None:
        return self.database.schema

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        # Left to the garbage collector, an unfinished scan may roll back an already closed connection.
        for scan in list(self._open_scans):
            scan.close()
        self.database.close()

    def check_connection(self) -> None:
        with self.database.connect():
            pass

    def write_batch(
        self,
        records: Sequence[Scored],
        origins: Sequence[str] | None = None,
        *,
        partition_counts: PartitionCounts | None = None,
    ) -> WriteResult:
        """Store posts and notices, and return the posts to publish. All other messages are enqueued.

        `origins` identifies each record's Kafka message. Only the first message that delivered a post
        publishes it, on every retry of that message. A replay passes no `origins`.
        A record that the database rejects is skipped, and listed in `WriteResult.rejected`.
        """
        batch = [(record, origins[index] if origins else None) for index, record in enumerate(records)]
        return write_valid_records(self.database, batch, partition_counts or {})

    def update_scores(self, rescored: Sequence[Triage], *, publish: bool = False) -> int:
        """Return how many posts changed. `publish` replaces them in the topics that already have them."""
        with begin_transaction(self.database) as transaction:
            return writer.update_scores(transaction, rescored, publish=publish)

    def get_corrections(self, sent: Sequence[Message]) -> list[Message]:
        """Return replacements for the messages in `sent` whose post has since been deleted or changed.

        Call it once `sent` is acknowledged, send the result, and repeat with that until it is empty.
        """
        if not any(message.revision for message in sent):
            return []
        with self.database.connect() as connection:
            return pending.build_corrections(connection, sent)

    def get_pending_chunk(self, max_posts: int = 500, max_bytes: int = 4 << 20) -> PendingChunk:
        """Return the oldest tombstones and replacements. They stay queued until `acknowledge_chunk`."""
        with self.database.begin_snapshot() as connection:
            return pending.get_chunk(connection, max_posts, max_bytes)

    def acknowledge_chunk(self, chunk: PendingChunk) -> None:
        with begin_transaction(self.database) as transaction:
            pending.delete_chunk(transaction.connection, chunk)

    def count_pending(self) -> int:
        with self.database.connect() as connection:
            return pending.estimate_length(connection)

    def store_dead_letters(self, letters: Sequence[DeadLetter]) -> list[bytes]:
        """Store a replay's dead letters, and return those that were not stored before, serialized."""
        if not letters:
            return []
        with begin_transaction(self.database) as transaction:
            return dead_letters.store_dead_letters(transaction, letters)

    def track_dead_letters(
        self,
        letters: Sequence[DeadLetter],
        serialize: Callable[[DeadLetter], bytes],
        partition_count: int | None = None,
    ) -> list[Message]:
        """Return a keyed message for each dead letter of a worker. A deletion enqueues its tombstone."""
        if not letters:
            return []
        with begin_transaction(self.database) as transaction:
            return dead_letters.track_dead_letters(transaction, letters, serialize, partition_count)

    def expire_posts(self, retention_seconds: int, limit: int = 1000) -> int:
        """Erase posts, dead letters and unmatched notices that arrived over `retention_seconds` ago.

        Erase up to `limit` of each, and return the largest count. If that is `limit`, call it again.
        """
        with begin_transaction(self.database) as transaction:
            return retention.expire_posts(transaction, retention_seconds, limit)

    def get_setting(self, key: str) -> str | None:
        with self.database.connect() as connection:
            return settings.get_setting(connection, key)

    def set_setting(self, key: str, value: str) -> None:
        with begin_transaction(self.database) as transaction:
            settings.set_setting(transaction.connection, key, value)

    def get_change_id(self) -> str | None:
        """Return a value that differs after any writer has changed or deleted stored text."""
        return self.get_setting(settings.CHANGE_ID)

    def erase_deleted_data(self, *, wait_for_readers: bool = True) -> None:
        """Remove from SQLite's files whatever was deleted since the last call, by any process."""
        change_id = self.get_change_id()
        if self.sqlite_path and change_id and change_id != self.get_setting(settings.ERASED_CHANGE_ID):
            self.database.erase_deleted_data(wait_for_readers=wait_for_readers)
            self.set_setting(settings.ERASED_CHANGE_ID, change_id)

    @contextmanager
    def open_reader(self) -> Iterator[ArchiveReader]:
        """Yield a reader whose queries all see one snapshot. While open, it blocks `erase_deleted_data`."""
        with self.database.begin_snapshot() as connection:
            yield ArchiveReader(connection)

    def iter_posts(self) -> Iterator[Triage]:
        return scans.iter_posts(self.database)

    def iter_topic_pages(self, topic: str, page_size: int = 500) -> Iterator[list[Message]]:
        """Yield the posts that workers published to `topic` and that still belong there, oldest first."""
        return scans.iter_topic_pages(self.database, topic, page_size)

    def iter_topic_records(self) -> Iterator[tuple[list[str], str]]:
        return self._start_scan(scans.iter_topic_records)

    def iter_dead_letters(self) -> Iterator[str]:
        return self._start_scan(scans.iter_dead_letters)

    def iter_observations(self) -> Iterator[Observation]:
        return self._start_scan(scans.iter_observations)

    def get_historical_topics(self) -> set[str]:
        with self.database.connect() as connection:
            return scans.get_historical_topics(connection)

    def has_published_posts(self) -> bool:
        with self.database.connect() as connection:
            return scans.has_published_posts(connection)

    def _start_scan[T](self, iter_rows: Callable[[Connection], Iterator[T]]) -> Iterator[T]:
        def generate_rows() -> Generator[T]:
            with self.database.connect() as connection:
                yield from iter_rows(connection)

        scan = generate_rows()
        self._open_scans.add(scan)
        return scan
