"""The queue of tombstones and replacements. Any writer fills it, and a worker drains it.

It stores keys and no text: a message gets the post's current record when it is read.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select

from tocsin.archive import rows
from tocsin.archive.bulk import build_in_condition, insert_rows
from tocsin.archive.messages import DEAD_TOPIC, Message, parse_topics
from tocsin.archive.tables import dead_references, entries, pending, posts


@dataclass
class PendingChunk:
    messages: list[Message] = field(default_factory=list)
    last_seq: int = 0

    def __bool__(self) -> bool:
        return self.last_seq > 0


def enqueue_keys(connection: Connection, items: Iterable[tuple[str, str]], cause: str | None = None) -> None:
    """Requires the write lock, so that rows commit in `seq` order. `items` are (key, carried) pairs."""
    new_rows = [{"key": key, "carried": carried, "cause": cause} for key, carried in items if carried]
    insert_rows(connection, pending, new_rows)


def enqueue_posts(connection: Connection, condition: ColumnElement[bool]) -> None:
    """Requires the write lock. Enqueue the posts whose row of `entries` matches `condition`."""
    query = select(entries.c.key, entries.c.carried).where(condition, entries.c.carried != "")
    connection.execute(insert(pending).from_select(["key", "carried"], query.order_by(entries.c.seq)))


def get_chunk(connection: Connection, max_posts: int, max_bytes: int) -> PendingChunk:
    """Return the messages of the oldest rows. The chunk ends with the row that reaches `max_bytes`."""
    size = select(func.octet_length(posts.c.record)).where(posts.c.key == pending.c.key).scalar_subquery()
    query = select(pending, func.coalesce(size, 0).label("size")).order_by(pending.c.seq).limit(max_posts)
    selected, byte_count = [], 0
    for row in connection.execute(query).all():
        selected.append(row)
        byte_count += row.size * len(row.carried.split())
        if byte_count >= max_bytes:
            break
    current = rows.load_posts(connection, {row.key for row in selected if row.size})
    messages = {
        (topic, row.key): _refresh_message(
            Message(topic, row.key, None, 0, partition_count, row.cause), current.get(row.key)
        )
        for row in selected
        for topic, partition_count in parse_topics(row.carried).items()
    }
    return PendingChunk(list(messages.values()), selected[-1].seq if selected else 0)


def delete_chunk(connection: Connection, chunk: PendingChunk) -> None:
    connection.execute(delete(pending).where(pending.c.seq <= chunk.last_seq))


def estimate_length(connection: Connection) -> int:
    first, last = (select(extreme(pending.c.seq)).scalar_subquery() for extreme in (func.min, func.max))
    return connection.scalar(select(last - first + 1)) or 0


def build_corrections(connection: Connection, sent: Sequence[Message]) -> list[Message]:
    """Return the current message for each of `sent` whose revision is no longer the archived one."""
    was_sent = build_in_condition(connection, entries.c.key, {message.key for message in sent})
    revisions = dict(connection.execute(select(entries.c.key, entries.c.revision).where(was_sent)).all())
    if digests := {message.key for message in sent if message.topic == DEAD_TOPIC and message.revision}:
        has_digest = build_in_condition(connection, dead_references.c.digest, digests)
        revisions |= dict.fromkeys(connection.scalars(select(dead_references.c.digest).where(has_digest)), 1)
    stale = [message for message in sent if message.revision not in (0, revisions.get(message.key))]
    current = rows.load_posts(connection, {message.key for message in stale})
    corrections = [(message, _refresh_message(message, current.get(message.key))) for message in stale]
    return [new for old, new in corrections if old.value or new.value]  # do not repeat a tombstone


def _refresh_message(message: Message, stored: rows.StoredPost | None) -> Message:
    if stored and message.topic in stored.published_topics:
        return stored.build_message(message.topic, message.update)
    return message._replace(value=None, revision=0, update=None)
