"""The Kafka stream that an archive belongs to: its identity, and a checkpoint for each input partition."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import orjson
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Integer,
    Numeric,
    Table,
    Text,
    case,
    cast,
    delete,
    false,
    func,
    insert,
    literal,
    or_,
    select,
    tuple_,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite

from tocsin.archive.bulk import build_in_condition, encode_json, is_postgres
from tocsin.archive.database import Database
from tocsin.archive.pending import enqueue_posts
from tocsin.archive.tables import entries, metadata

# At most one row.
stream = Table(
    "tocsin_stream",
    metadata,
    Column("cluster_id", Text, primary_key=True),
    Column("group_id", Text, primary_key=True),
    Column("prefix", Text, primary_key=True),
)

# The fields of `Checkpoint`.
offsets = Table(
    "tocsin_offsets",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("partition_index", Integer, primary_key=True),
    Column("topic_id", Text, nullable=False),
    Column("epoch", Text, nullable=False),
    Column("next_offset", BigInteger, nullable=False),
    Column("record_index", Integer, nullable=False),
    Column("pending_commit", Text),
)

_RECORD_INDEX_DIGITS = 6  # a message has at most MAX_ITEMS records


class StreamIdentity(NamedTuple):
    cluster_id: str
    group_id: str
    prefix: str


class Position(NamedTuple):
    """A record of an input partition. A message may hold more records than one transaction."""

    offset: int
    record_index: int = 0


class PendingCommit(NamedTuple):
    """A transaction whose outcome is not recorded. It committed if its output message is readable."""

    position: Position
    output_topic: str
    output_topic_id: str
    output_partition: int
    output_offset: int
    last_queue_seq: int  # of the queued messages that it contains, or 0


class Checkpoint(NamedTuple):
    topic: str
    partition_index: int
    topic_id: str
    epoch: str  # changes whenever reading continues at another position, so that no origin is used twice
    position: Position  # the first record that is not known to be committed
    pending_commit: PendingCommit | None = None

    def format_origin(self, position: Position) -> str:
        return f"{self.epoch}@{_format_position(position)}"


class StreamState:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get_identity(self) -> StreamIdentity | None:
        with self._database.connect() as connection:
            return _read_identity(connection)

    def initialize_identity(self, identity: StreamIdentity) -> StreamIdentity:
        """Store `identity` unless the archive has one, and return the archive's."""
        with self._database.begin_write() as connection:
            if stored := _read_identity(connection):
                return stored
            connection.execute(insert(stream).values(identity._asdict()))
            connection.commit()
        return identity

    def replace_identity(self, identity: StreamIdentity, abandoned_topics: Collection[str]) -> None:
        with self._database.begin_write() as connection:
            connection.execute(delete(stream))
            connection.execute(insert(stream).values(identity._asdict()))
            connection.execute(delete(offsets).where(offsets.c.topic.in_(abandoned_topics)))
            connection.commit()

    def get_latest_origin(self) -> str | None:
        query = select(entries.c.origin).where(entries.c.origin.is_not(None)).order_by(entries.c.seq.desc())
        with self._database.connect() as connection:
            return connection.scalar(query.limit(1))

    def get_checkpoints(self) -> list[Checkpoint]:
        with self._database.connect() as connection:
            return _read_checkpoints(connection)

    def save_checkpoints(self, checkpoints: Collection[Checkpoint]) -> None:
        """Advance the stored checkpoints. An evicted worker's lower position or earlier epoch is ignored."""
        with self._database.connect() as connection:
            if is_postgres(connection):  # one statement, so a suspended worker cannot hold the row locks
                connection.execution_options(isolation_level="AUTOCOMMIT")
            _upsert_checkpoints(connection, checkpoints)
            connection.commit()

    def replace_checkpoints(self, ended: Collection[Checkpoint], started: Collection[Checkpoint]) -> None:
        """End some epochs, and start others. A partition that has meanwhile got another epoch keeps it.

        No message will publish the posts that were archived beyond an ended position, so they are queued.
        """
        with self._database.begin_write() as connection:
            statement = delete(offsets).where(offsets.c.epoch.in_([checkpoint.epoch for checkpoint in ended]))
            epochs = set(connection.scalars(statement.returning(offsets.c.epoch)))
            if starts := [(old.epoch, old.position) for old in ended if old.epoch in epochs]:
                enqueue_posts(connection, _build_origin_condition(starts))
            if started:
                _upsert_checkpoints(connection, started)
            connection.commit()

    def release_origins(self, starts: Collection[tuple[str, Position]]) -> None:
        """Let the next message that contains it publish each post at or beyond an (epoch, position) pair."""
        with self._database.begin_write() as connection:
            connection.execute(update(entries).where(_build_origin_condition(starts)).values(origin=None))
            connection.commit()

    def find_uncommitted_keys(self, keys: Iterable[str], checkpoints: Iterable[Checkpoint]) -> set[str]:
        """Return those of `keys` that a worker archived at or beyond the position of one of `checkpoints`."""
        is_uncommitted = _build_origin_condition((row.epoch, row.position) for row in checkpoints)
        with self._database.connect() as connection:
            has_key = build_in_condition(connection, entries.c.key, keys)
            return set(connection.scalars(select(entries.c.key).where(has_key, is_uncommitted)))


def _format_position(position: Position) -> str:
    """A decimal number that sorts like `position`."""
    return f"{position.offset}.{position.record_index:0{_RECORD_INDEX_DIGITS}}"


def _build_origin_condition(starts: Iterable[tuple[str, Position]]) -> ColumnElement[bool]:
    """Match the origins at or beyond any (epoch, position) pair. No index serves it."""
    conditions = []
    for epoch, position in starts:
        has_epoch = entries.c.origin.startswith(f"{epoch}@", autoescape=True)
        number = cast(func.substr(entries.c.origin, len(epoch) + 2), Numeric)
        conditions.append(case((has_epoch, number)) >= cast(literal(_format_position(position)), Numeric))
    return or_(false(), *conditions)


def _read_identity(connection: Connection) -> StreamIdentity | None:
    row = connection.execute(select(stream)).first()
    return StreamIdentity(*row) if row else None


def _read_checkpoints(connection: Connection) -> list[Checkpoint]:
    return [
        Checkpoint(topic, index, topic_id, epoch, Position(offset, record_index), _decode_commit(commit))
        for topic, index, topic_id, epoch, offset, record_index, commit in connection.execute(select(offsets))
    ]


def _decode_commit(encoded: str | None) -> PendingCommit | None:
    if encoded is None:
        return None
    position, *output = orjson.loads(encoded)
    return PendingCommit(Position(*position), *output)


def _upsert_checkpoints(connection: Connection, checkpoints: Collection[Checkpoint]) -> None:
    rows = [
        (topic, index, topic_id, epoch, *position, commit and encode_json([[*commit.position], *commit[1:]]))
        for topic, index, topic_id, epoch, position, commit in sorted(checkpoints)  # one lock order
    ]
    statement = (postgresql if is_postgres(connection) else sqlite).insert(offsets).values(rows)
    old, new, position_columns = offsets.c, statement.excluded, ("next_offset", "record_index")
    is_not_behind = tuple_(*new[position_columns]) >= tuple_(*old[position_columns])
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=offsets.primary_key,
            set_={name: new[name] for name in (*position_columns, "pending_commit")},
            where=(new.epoch == old.epoch) & is_not_behind,
        )
    )
