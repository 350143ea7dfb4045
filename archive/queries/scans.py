"""Scans of the whole archive, in constant memory."""

from collections.abc import Iterator, Sequence
from datetime import UTC
from functools import lru_cache
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, func, select

from tocsin.archive.bulk import stream_rows
from tocsin.archive.database import Database
from tocsin.archive.messages import Message, parse_topics
from tocsin.archive.tables import TOTAL_SPAN, counts, dead_letters, entries, entries_with_posts, posts
from tocsin.schemas.records import Triage
from tocsin.schemas.surge import Observation

_PAGE_SIZE = 500
_parse_types = lru_cache(4096)(orjson.loads)


def iter_records(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[str]:
    query = select(posts.c.record).select_from(entries_with_posts).where(*conditions)
    return (record for (record,) in stream_rows(connection, query.order_by(entries.c.at, entries.c.key)))


def iter_observations(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[Observation]:
    """Yield the posts that have a `created_at`, sorted by (created_at, key) for the surge rule."""
    columns = posts.c.created_at, entries.c.key, entries.c.event, entries.c.story, entries.c.types
    query = (
        select(*columns).select_from(entries_with_posts).where(posts.c.created_at.is_not(None), *conditions)
    )
    for created_at, key, event, story, types in stream_rows(connection, query.order_by(*columns[:2])):
        yield Observation(created_at.astimezone(UTC), key, event or None, story, _parse_types(types))


def iter_topic_records(connection: Connection) -> Iterator[tuple[list[str], str]]:
    """Yield (topics, record) for every post, in order of first arrival."""
    columns = entries.c.intents, posts.c.actionable, posts.c.review, posts.c.record
    query = select(*columns).select_from(entries_with_posts).order_by(entries.c.seq)
    for intents, actionable, review, record in stream_rows(connection, query):
        yield _get_topics(intents, actionable, review), record


def get_historical_topics(connection: Connection) -> set[str]:
    """Return every intent topic that a post has ever had. Rows of `counts` remain when they reach zero."""
    intent_lists = connection.scalars(select(counts.c.intents).where(counts.c.span == TOTAL_SPAN).distinct())
    return {topic for intents in intent_lists for topic in _get_topics(intents, False, False)}


def has_published_posts(connection: Connection) -> bool:
    return connection.scalar(select(entries.c.seq).where(entries.c.origin.is_not(None)).limit(1)) is not None


def iter_dead_letters(connection: Connection) -> Iterator[str]:
    query = select(dead_letters.c.record).order_by(dead_letters.c.seq)
    return (record for (record,) in stream_rows(connection, query))


def iter_posts(database: Database) -> Iterator[Triage]:
    """Yield every post. A repost without `repost_of_author_id` gets it from its stored original."""
    original = entries.alias()
    is_original = (original.c.key == entries.c.original) | (original.c.alias == entries.c.original)
    author = select(original.c.author).where(is_original).limit(1).scalar_subquery()
    for page in _iter_pages(database, [author.label("original_author")]):
        for row in page:
            post = Triage.model_validate_json(row.record)
            if row.original_author and not post.repost_of_author_id:
                post.repost_of_author_id = row.original_author.partition(":")[2]
            yield post


def iter_topic_pages(database: Database, topic: str, page_size: int) -> Iterator[list[Message]]:
    columns = *entries.c["key", "revision", "carried", "intents"], *posts.c["actionable", "review"]
    for page in _iter_pages(database, columns, entries.c.carried.contains(topic), page_size=page_size):
        messages = [
            Message(topic, row.key, row.record.encode(), row.revision, partition_counts[topic])
            for row in page
            if topic in (partition_counts := parse_topics(row.carried))
            and topic in _get_topics(row.intents, row.actionable, row.review)
        ]
        if messages:
            yield messages


def _iter_pages(
    database: Database, columns: Sequence[Any], *conditions: ColumnElement[bool], page_size: int = _PAGE_SIZE
) -> Iterator[Sequence[Any]]:
    """Yield `record` and `columns` in arrival order, for the posts that exist at the start.

    No transaction stays open between pages, so the caller can write while it iterates.
    """
    with database.connect() as connection:
        max_seq = connection.scalar(select(func.max(entries.c.seq))) or 0
    query = select(entries.c.seq, posts.c.record, *columns).select_from(entries_with_posts)
    query = query.where(entries.c.seq <= max_seq, *conditions).order_by(entries.c.seq).limit(page_size)
    last_seq = 0
    while True:
        with database.connect() as connection:
            page = connection.execute(query.where(entries.c.seq > last_seq)).all()
        if not page:
            return
        yield page
        last_seq = page[-1].seq


@lru_cache(4096)
def _get_topics(intents: str, actionable: bool, review: bool) -> list[str]:
    return Triage.model_construct(intents=orjson.loads(intents), actionable=actionable, review=review).topics  # type: ignore[call-arg]
