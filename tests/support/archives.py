"""Archive fixtures for both databases, and builders of scored posts."""

import json
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import delete, select

from tocsin.archive import Archive, tables
from tocsin.archive.database import Database
from tocsin.schemas.records import Deletion, Triage

START_TIME = datetime(2020, 2, 17, 5, tzinfo=UTC)
INTENT_BY_TYPE = {"SearchAndRescue": "Request", "Weather": "Report", "News": "Report", "Sentiment": "Other"}


def build_triage(id, text=None, types=("SearchAndRescue",), minute=0, edit_minute=None, **fields):
    """`minute` and `edit_minute` are offsets from START_TIME."""
    text = text or f"post {id}"
    defaults = {
        "key": f"x:{id}",
        "source": "x",
        "id": str(id),
        "created_at": START_TIME + timedelta(minutes=minute),
        "edited_at": START_TIME + timedelta(minutes=edit_minute) if edit_minute else None,
        "text": text,
        "clean_text": text,
        "story": f"story-{id}",
        "type": types[0],
        "types": list(types),
        "intent": INTENT_BY_TYPE[types[0]],
        "intents": list(dict.fromkeys(INTENT_BY_TYPE[name] for name in types)),
        "scores": {name: 0.9 if name in types else 0.1 for name in INTENT_BY_TYPE},
        "priority": 0.5,
        "actionable": False,
        "review": False,
        "model": "test@1",
    }
    return Triage(**defaults | fields)


def build_deletion(id, **fields):
    return Deletion(key=f"x:{id}", source="x", id=str(id), **fields)


def read_table(archive, table=tables.posts):
    with archive.database.connect() as connection:
        return connection.execute(select(table).order_by(*table.primary_key)).all()


def read_keys(archive):
    return [row.key for row in read_table(archive)]


def summarize_messages(messages):
    """Return sorted (topic, key, text) tuples. The text of a tombstone is None."""
    return sorted((topic, key, value and json.loads(value)["text"]) for topic, key, value, *_ in messages)


def drain_pending(archive):
    """Return and acknowledge all queued messages, as a worker does."""
    messages = []
    while chunk := archive.get_pending_chunk():
        messages += chunk.messages
        archive.acknowledge_chunk(chunk)
    return messages


def clear_archive(archive):
    with archive.database.begin_write() as connection:
        for table in tables.metadata.sorted_tables:
            connection.execute(delete(table))
        connection.commit()


def run_sql(address, *statements):
    """Run and commit `statements`, and return the rows of the last one."""
    with closing(Database(address)) as database, database.connect() as connection:
        connection.execution_options(no_parameters=True)
        results = [connection.exec_driver_sql(statement) for statement in statements]
        rows = results[-1].all() if results[-1].returns_rows else None
        connection.commit()
    return rows


def assert_counts_match_posts(archive):
    """Compare `tocsin_counts` with counts recomputed from the stored records."""
    at_by_key = {row.key: row.at for row in read_table(archive, tables.entries)}
    posts = [Triage.model_validate_json(row.record) for row in read_table(archive)]
    expected = Counter(
        (span, type_, at_by_key[post.key] // span * span, post.event or "", tuple(post.intents), post.review)
        for post in posts
        for type_ in ("", *post.types)
        for span in tables.SPANS
    )
    actual = {
        (span, type_, at, event, tuple(json.loads(intents)), review): count
        for span, type_, at, event, intents, review, count in read_table(archive, tables.counts)
        if count
    }
    assert actual == dict(expected)


@pytest.fixture(params=["sqlite", "postgres"])
def address(request, tmp_path):
    """The address for a new archive, parametrized over both databases."""
    return str(tmp_path) if request.param == "sqlite" else request.getfixturevalue("postgres")


@pytest.fixture
def archive(address):
    with Archive(address) as opened_archive:
        yield opened_archive
