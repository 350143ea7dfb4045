"""Loading, inserting, updating and deleting posts, keeping `posts`, `entries` and `counts` consistent."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, delete, select

from tocsin.archive.bulk import build_in_condition, encode_json, insert_rows, update_rows
from tocsin.archive.filters import normalize_search_text
from tocsin.archive.messages import Message, PartitionCounts, format_topics, parse_topics
from tocsin.archive.tables import ANY_TYPE, SPANS, counts, entries, entries_with_posts, posts
from tocsin.schemas.keys import build_key
from tocsin.schemas.records import Prediction, Triage, serialize_record

type EntryRows = Iterable[Mapping[Any, Any]]

_COUNTED_COLUMNS = ("at", "event", "intents", "types", "review")
_MAX_CLOCK_SKEW_SECONDS = 3600


class PostKeys(NamedTuple):
    """The columns of `entries` by which a notice can name a post."""

    key: str
    alias: str | None
    original: str | None
    author: str | None
    original_author: str | None

    @property
    def content_key(self) -> str:
        """The key of the post whose text this one has: its original's, or its own."""
        return self.original or self.alias or self.key


@dataclass
class StoredPost:
    """A post with its publishing state. `tables.entries` describes the fields."""

    post: Triage
    origin: str | None = None
    published_topics: PartitionCounts = field(default_factory=dict)
    revision: int = 1
    alias: str | None = None

    @cached_property
    def record(self) -> bytes:
        return serialize_record(self.post)

    @cached_property
    def topics(self) -> frozenset[str]:
        return frozenset(self.post.topics)

    @cached_property
    def version(self) -> float:
        return self.post.edited_at.timestamp() if self.post.edited_at else 0

    @cached_property
    def keys(self) -> PostKeys:
        post = self.post
        return PostKeys(
            post.key,
            self.alias,
            post.original_key,
            build_key(post.source, post.author_id) if post.author_id else None,
            build_key(post.source, post.repost_of_author_id) if post.repost_of_author_id else None,
        )

    @property
    def has_location(self) -> bool:
        return self.post.lon is not None or self.post.lat is not None or self.post.place is not None

    def copy_with(self, **post_fields: object) -> StoredPost:
        """Return the next revision, in which the post has `post_fields`."""
        return replace(self, post=self.post.model_copy(update=post_fields), revision=self.revision + 1)

    def add_published_topics(self, partition_counts: PartitionCounts) -> None:
        """Add the topics of this version. A topic keeps the partition count of its first publication."""
        added = {topic: partition_counts.get(topic) for topic in self.topics}
        self.published_topics = {**added, **self.published_topics}

    def build_message(self, topic: str, update: str | None = None) -> Message:
        """Return the post's record, or a tombstone if this version does not belong in `topic`."""
        value = self.record if topic in self.topics else None
        return Message(topic, self.post.key, value, self.revision, self.published_topics.get(topic), update)


def get_scores(post: Triage) -> dict[str, Any]:
    """Return the fields that scoring sets."""
    return {name: getattr(post, name) for name in (*Prediction.model_fields, "story")}


def load_posts(connection: Connection, keys: Collection[str]) -> dict[str, StoredPost]:
    if not keys:
        return {}
    columns = posts.c.record, *entries.c["key", "origin", "carried", "revision", "alias"]
    has_key = build_in_condition(connection, entries.c.key, keys)
    loaded = {}
    for record, key, origin, carried, revision, alias in connection.execute(
        select(*columns).select_from(entries_with_posts).where(has_key)
    ):
        post = Triage.model_validate_json(record)
        loaded[key] = StoredPost(post, origin, parse_topics(carried), revision, alias)
        loaded[key].record = record.encode()  # an older release serialized fewer fields
    return loaded


def insert_posts(connection: Connection, new_posts: Collection[StoredPost]) -> None:
    now = int(time.time())
    new_entries = [_build_entry_row(stored, now) for stored in new_posts]
    insert_rows(connection, posts, [_build_post_row(stored) for stored in new_posts])
    insert_rows(connection, entries, new_entries)
    _update_counts(connection, added=new_entries)


def update_posts(connection: Connection, changed_posts: Collection[StoredPost]) -> None:
    """Overwrite existing posts in place. Each keeps its `seq` and `archived_at`."""
    if not changed_posts:
        return
    has_key = build_in_condition(connection, entries.c.key, [stored.post.key for stored in changed_posts])
    query = select(*entries.c["key", "archived_at", *_COUNTED_COLUMNS]).where(has_key)
    old_entries = {row["key"]: row for row in connection.execute(query).mappings()}
    new_entries = [
        _build_entry_row(stored, old_entries[stored.post.key]["archived_at"]) for stored in changed_posts
    ]
    update_rows(connection, posts, [_build_post_row(stored) for stored in changed_posts])
    update_rows(connection, entries, new_entries)
    _update_counts(connection, added=new_entries, removed=old_entries.values())


def delete_posts(connection: Connection, keys: Collection[str]) -> list[tuple[str, str]]:
    """Return the `key` and `carried` of each post that existed."""
    connection.execute(delete(posts).where(build_in_condition(connection, posts.c.key, keys)))
    statement = delete(entries).where(build_in_condition(connection, entries.c.key, keys))
    columns = entries.c["key", "carried", *_COUNTED_COLUMNS]
    old_entries = connection.execute(statement.returning(*columns)).mappings().all()
    _update_counts(connection, removed=old_entries)
    return [(row["key"], row["carried"]) for row in old_entries]


def _build_post_row(stored: StoredPost) -> dict[str, Any]:
    post = stored.post
    return {
        "key": post.key,
        "event": post.event,
        "created_at": post.created_at and post.created_at.astimezone(UTC).isoformat(timespec="microseconds"),
        "story": post.story,
        "intent": post.intent,
        "type": post.type,
        "priority": post.priority,
        "actionable": post.actionable,
        "review": post.review,
        "model": post.model,
        "text": post.text,
        "record": stored.record.decode(),
    }


def _build_entry_row(stored: StoredPost, archived_at: int) -> dict[str, Any]:
    post = stored.post
    created_at = int(post.created_at.timestamp()) if post.created_at else None
    return {
        **stored.keys._asdict(),
        "archived_at": archived_at,
        "at": archived_at if created_at is None else min(created_at, archived_at),
        "is_dated": created_at is not None and created_at <= archived_at + _MAX_CLOCK_SKEW_SECONDS,
        "revision": stored.revision,
        "version": stored.version,
        "origin": stored.origin,
        "carried": format_topics(stored.published_topics),
        "located_author": stored.keys.author if stored.has_location else None,
        "urgency": float(post.actionable) if post.priority is None else post.priority,
        "event": post.event or "",
        "intents": encode_json(post.intents),
        "types": encode_json(sorted(post.types)),
        "review": post.review,
        "story": post.story,
        "words": normalize_search_text(f"{post.clean_text} @{post.author or ''} {post.place or ''}"),
    }


def _update_counts(connection: Connection, *, added: EntryRows = (), removed: EntryRows = ()) -> None:
    deltas = _count_entries(added)
    deltas.subtract(_count_entries(removed))
    rows = [
        {
            "span": span,
            "type": type_,
            "at": at,
            "event": event,
            "intents": intents,
            "review": review,
            "posts": delta,
        }
        for (span, type_, at, event, intents, review), delta in deltas.items()
        if delta
    ]
    insert_rows(connection, counts, rows, increment_column="posts")


def _count_entries(entry_rows: EntryRows) -> Counter[tuple[int, str, int, str, str, bool]]:
    """Count `entry_rows` by the primary key of `counts`."""
    return Counter(
        (span, type_, at - at % span, event, intents, review)
        for at, event, intents, types, review in map(itemgetter(*_COUNTED_COLUMNS), entry_rows)
        for type_ in (ANY_TYPE, *orjson.loads(types))
        for span in SPANS
    )
