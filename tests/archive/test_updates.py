"""Edits, rescorings, claims and geo scrubs update a post's rows in place."""

import time
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from tests.support.archives import START_TIME, assert_counts_match_posts, build_triage, read_table, run_sql
from tocsin.archive import Archive, rows, tables
from tocsin.archive.filters import Filters
from tocsin.schemas.records import GeoScrub, serialize_record

FIRST_ARCHIVED_AT = int(START_TIME.timestamp()) + 86400
CREATION_TIMES = START_TIME, None, datetime(2400, 1, 1, tzinfo=UTC)
LOCATION = {"lon": 1.5, "lat": 2.5, "place": "Ostrel"}
CHANGES = {
    "edit": {
        "text": "edited",
        "types": ("News", "Weather"),
        "edit_minute": 5,
        "story": "other",
        "event": "fire",
    },
    "rescoring": {"types": ("Sentiment",), "model": "test@2", "priority": None, "review": True},
    "claim": {},
    "scrub": dict.fromkeys(LOCATION),
}


@pytest.fixture
def insert_posts(archive, monkeypatch):
    """A function that writes posts with the clock at FIRST_ARCHIVED_AT."""

    def insert_posts(posts):
        with monkeypatch.context() as patch:
            patch.setattr(rows, "time", SimpleNamespace(time=lambda: FIRST_ARCHIVED_AT))
            archive.write_batch(posts)

    return insert_posts


def read_entry_times(archive):
    return [(row.seq, row.key, row.archived_at, row.at) for row in read_table(archive, tables.entries)]


@pytest.mark.parametrize("change", CHANGES)
def test_update_keeps_seq_times_and_order_and_adjusts_counts(archive, insert_posts, change):
    def build_posts(**fields):
        return [
            build_triage(id, created_at=created_at, author_id="7", **LOCATION | fields)
            for id, created_at in enumerate(CREATION_TIMES)
        ]

    unchanged_post = build_triage(9)
    insert_posts([*build_posts(), unchanged_post])
    expected_times = read_entry_times(archive)
    assert [at for *_, at in expected_times[:3]] == [
        START_TIME.timestamp(),
        FIRST_ARCHIVED_AT,
        FIRST_ARCHIVED_AT,
    ]

    updated_posts = build_posts(**CHANGES[change])
    origins = list("abc") if change == "claim" else None
    batch = [GeoScrub(source="x", author_id="7", up_to_id="2")] if change == "scrub" else updated_posts
    if change == "rescoring":
        assert archive.update_scores(updated_posts) == 3
    else:
        result = archive.write_batch(batch, origins)
        assert (result.inserted_count, result.modified_existing) == (0, True)

    assert read_entry_times(archive) == expected_times
    assert [row.origin for row in read_table(archive, tables.entries)[:3]] == (origins or [None] * 3)
    assert list(archive.iter_topic_records()) == [
        (post.topics, serialize_record(post).decode()) for post in (*updated_posts, unchanged_post)
    ]
    assert_counts_match_posts(archive)
    with archive.open_reader() as reader:
        assert reader.get_last_archived_at() == FIRST_ARCHIVED_AT


def test_updated_row_equals_an_inserted_row_in_every_other_column(archive, insert_posts):
    insert_posts([build_triage(1, author_id="7", **LOCATION)])
    fields = CHANGES["edit"] | CHANGES["rescoring"] | {"minute": 90, "repost_of": "8", "actionable": True}
    archive.write_batch([build_triage(1, **fields), build_triage(2, **fields)], list("aa"))
    for table in tables.posts, tables.entries:
        updated, inserted = (
            {
                name: value
                for name, value in row._mapping.items()
                if name not in {"key", "record", "seq", "archived_at", "revision"}
            }
            for row in read_table(archive, table)
        )
        assert updated == inserted
    assert_counts_match_posts(archive)


def test_new_post_in_the_same_batch_as_an_update_gets_the_current_time(archive, insert_posts):
    insert_posts([build_triage(1)])
    start_time = int(time.time())
    assert (
        archive.write_batch([build_triage(2), build_triage(1, "edited", edit_minute=1)]).inserted_count == 1
    )
    updated, inserted = read_table(archive, tables.entries)
    assert (updated.key, updated.archived_at) == ("x:1", FIRST_ARCHIVED_AT)
    assert inserted.archived_at >= start_time


def test_scrubbed_place_is_no_longer_searchable(archive):
    archive.write_batch([build_triage(id, author_id=str(id), **LOCATION) for id in (1, 2)])
    archive.write_batch([GeoScrub(source="x", author_id="1", up_to_id="9")])
    with archive.open_reader() as reader:
        (record,) = reader.iter_records(Filters(search="ostrel"))
    assert '"key":"x:2"' in record


def test_rescoring_during_iteration_visits_each_post_once(archive):
    keys = [
        post.key for post in archive.write_batch([build_triage(id) for id in range(501)]).posts
    ]  # two pages
    posts = archive.iter_posts()
    visited = [next(posts) for _ in range(500)]
    archive.update_scores([post.model_copy(update={"model": "test@2"}) for post in visited])
    archive.write_batch([build_triage(501)])
    assert [post.key for post in (*visited, *posts)] == keys


def test_update_keeps_rows_that_reference_the_post(postgres):
    with Archive(postgres) as archive:
        archive.write_batch([build_triage(1)])
        run_sql(postgres, "CREATE TABLE notes (key text REFERENCES posts ON DELETE CASCADE)")
        run_sql(postgres, "INSERT INTO notes VALUES ('x:1')")
        assert archive.write_batch([build_triage(1, "edited", edit_minute=1)]).modified_existing
    assert run_sql(postgres, "SELECT key FROM notes") == [("x:1",)]
