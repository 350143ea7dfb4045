"""Archives written by release 8afc261 stay usable. release_8afc261/generate.py describes the fixtures."""

import html
import json
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from tests.board.serving import fetch_text, serve_board
from tests.support.archives import (
    assert_counts_match_posts,
    build_deletion,
    build_triage,
    drain_pending,
    read_keys,
    read_table,
    run_sql,
)
from tests.support.commands import run_tocsin
from tests.support.layouts import build_mastodon_status, parse_layout
from tocsin.archive import Archive, tables
from tocsin.archive.filters import Filters
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.records import AccountDeletion, DeadLetter, Triage
from tocsin.stream.replay.saved_options import SavedOptions

FIXTURE_DIRECTORY = Path(__file__).with_name("release_8afc261")
EXPORT = (FIXTURE_DIRECTORY / "export.jsonl").read_bytes()
POSTS = {post.key: post for post in map(Triage.model_validate_json, EXPORT.splitlines())}
UNDATED_KEY = "text:undated:2db971226a5e33ee"


@pytest.fixture
def old_address(address):
    if "://" in address:
        run_sql(address, (FIXTURE_DIRECTORY / "postgres.sql").read_text("utf-8"))
    else:
        with closing(sqlite3.connect(Path(address, "archive.db"))) as connection:
            connection.executescript((FIXTURE_DIRECTORY / "sqlite.sql").read_text("utf-8"))
    return address


@pytest.fixture
def archive(old_address):
    with Archive(old_address) as opened_archive:
        yield opened_archive


def test_every_record_is_exported_byte_for_byte(archive, address):
    result = run_tocsin("export", "--archive", address, "--format", "jsonl")
    assert (result.stderr, result.stdout.encode()) == ("Posts exported: 7.\n", EXPORT)
    assert sorted(record.encode() for _, record in archive.iter_topic_records()) == sorted(
        EXPORT.splitlines()
    )


def test_dead_letter_is_readable_and_is_not_stored_twice(archive):
    (expected,) = (FIXTURE_DIRECTORY / "dead.jsonl").read_text("utf-8").splitlines()
    assert archive.store_dead_letters([DeadLetter.model_validate(json.loads(expected))]) == []
    assert list(archive.iter_dead_letters()) == [expected]


def test_board_queries_return_the_archived_posts(archive):
    def get_top_stories(**values):
        filters = Filters.from_values(values)
        return reader.get_top_stories(filters, reader.get_window(filters), len(POSTS), 10)

    with archive.open_reader() as reader:
        stories = get_top_stories()
        assert [story.post.key for story in stories] == [
            "x:1",
            UNDATED_KEY,
            "mastodon:20",
            "x:5",
            "x:4",
            "x:6",
        ]
        assert [story.copy_count for story in stories] == [2, 1, 1, 1, 1, 1]
        copies = reader.get_story_posts(POSTS["x:1"].story, 0, 10)
        assert [copy.post for copy in copies] == [POSTS["x:1"], POSTS["x:2"]]
        for values, expected_key in [
            ({"search": "CAFE"}, "x:4"),
            ({"search": "ostrel"}, "x:5"),  # the place of x:4 was scrubbed
            ({"review": True}, "x:6"),
            ({"event": "ostrelFlood", "type": "SearchAndRescue"}, "x:1"),
        ]:
            assert [story.post.key for story in get_top_stories(**values)] == [expected_key]
        totals, timeline = reader.get_totals(), reader.get_timeline(Filters(), reader.get_window(Filters()))
    assert totals.events == {"ostrelFlood": 7}
    assert totals.types == Counter(type_ for post in POSTS.values() for type_ in post.types)
    assert timeline.intent_counts == totals.intents == {"Request": 3, "Report": 6, "Other": 1}
    assert [post.key for post in archive.iter_observations()] == [key for key in POSTS if key != UNDATED_KEY]


@pytest.mark.slow
def test_board_serves_the_archived_posts(archive, address):
    with serve_board(address) as url:
        status, page = fetch_text(url, "/?last=all")
        assert (status, fetch_text(url, "/surges")[0]) == (200, 200)
    assert {key for key, post in POSTS.items() if post.text in html.unescape(page)} == POSTS.keys()


def test_earlier_deletion_scrub_edit_and_claim_still_apply(archive):
    outdated_version = POSTS["mastodon:20"].model_copy(update={"text": "road closed", "edited_at": None})
    late_posts = [build_triage(3), build_triage(30, repost_of="3"), outdated_version]
    assert archive.write_batch(late_posts).messages == []
    (post,) = archive.write_batch([build_triage(9, author_id="7", place="Ostrel")]).posts
    assert post.place is None
    assert archive.write_batch([POSTS["x:1"]], ["tocsin.raw[0]@1"]).messages == []
    retry = archive.write_batch([POSTS["x:1"]], ["tocsin.raw[0]@0"])
    assert [message.topic for message in retry.messages] == ["actionable", "report", "request"]


def test_inserts_updates_and_deletions_work(archive):
    old_entries = {row.key: (row.seq, row.archived_at, row.at) for row in read_table(archive, tables.entries)}
    rescored = POSTS[UNDATED_KEY].model_copy(update={"model": "test@2", "types": ["GoodsServices"]})
    result = archive.write_batch([build_triage(50), build_deletion(1)])
    archive.update_scores([rescored])
    assert (result.inserted_count, result.modified_existing) == (1, True)
    tombstones = [(message.topic, message.key) for message in drain_pending(archive)]
    assert tombstones == [("actionable", "x:1"), ("report", "x:1"), ("request", "x:1")]
    assert set(read_keys(archive)) == POSTS.keys() - {"x:1", "x:2"} | {"x:50"}
    assert [row.key for row in read_table(archive) if row.model == "test@2"] == [UNDATED_KEY]
    new_entries = {row.key: (row.seq, row.archived_at, row.at) for row in read_table(archive, tables.entries)}
    assert new_entries[UNDATED_KEY] == old_entries[UNDATED_KEY]
    assert new_entries["x:50"][0] > max(seq for seq, *_ in old_entries.values())
    assert_counts_match_posts(archive)


def test_reader_upgrades_a_sqlite_archive_but_not_a_postgres_one(old_address):
    if "://" in old_address:
        with pytest.raises(TocsinError, match=r"An earlier Tocsin.*tocsin migrate"):
            Archive(old_address, read_only=True)
    else:
        with Archive(old_address, read_only=True) as archive:
            assert len(read_keys(archive)) == len(POSTS)


def test_account_deletion_and_window_use_the_migrated_columns(archive):
    assert [row.key for row in read_table(archive, tables.entries) if not row.is_dated] == [UNDATED_KEY]
    assert SavedOptions.read(archive) == SavedOptions(model_name=POSTS["x:1"].model)
    assert {post.key: post.repost_of_author_id for post in archive.iter_posts()}["x:2"] == "7"
    archive.write_batch([AccountDeletion(source="x", author_id="7")])
    assert read_keys(archive) == ["mastodon:20", UNDATED_KEY, "x:5"]


def test_table_row_is_not_doubled_and_is_deleted_by_its_new_key(archive):
    (row,) = parse_layout({"id": "undated", "text": POSTS[UNDATED_KEY].text})
    assert row.key != UNDATED_KEY
    assert archive.write_batch([POSTS[UNDATED_KEY].model_copy(update={"key": row.key})]).inserted_count == 0
    archive.write_batch(parse_layout({"deletion": {"key": row.key, "source": "text", "id": row.id}}))
    assert set(read_keys(archive)) == POSTS.keys() - {UNDATED_KEY}


def test_mastodon_keys_tombstones_and_dead_letters_are_migrated(old_address):
    url = "https://example.org/@sim_sedge/20"
    letter = '{"reason":"bad_json","detail":"","position":"","raw":"{\\"id\\": %s, secret"}'
    run_sql(
        old_address,
        f"""UPDATE posts SET record = replace(record, '"url":null', '"url":"{url}"') """
        "WHERE key = 'mastodon:20'",
        "UPDATE tocsin_deletions SET carried = 'report'",
        *(f"INSERT INTO tocsin_dead VALUES ({id}, '{id}', '{letter % id}')" for id in (3, 5, 20)),
    )
    (status,) = parse_layout(build_mastodon_status("20", url=url))
    with Archive(old_address) as archive:
        assert [message[:3] for message in drain_pending(archive)] == [("report", "x:3", None)]
        assert ["secret" in record for record in archive.iter_dead_letters()] == [False, False, True, False]
        post = POSTS["mastodon:20"].model_copy(update={"key": status.key, "url": url})
        assert archive.write_batch([post]).inserted_count == 0
        archive.write_batch(parse_layout({"deletion": {"key": status.key, "source": "mastodon", "id": "20"}}))
        assert "mastodon:20" not in read_keys(archive)
        archive.write_batch([build_deletion(5)])
        assert not any("secret" in record for record in archive.iter_dead_letters())


def test_migration_resends_scrubbed_posts_and_updates_outdated_boosts(old_address):
    boost = POSTS["x:2"].model_copy(update={"source": "mastodon", "repost_of": "20"})
    record = boost.model_dump_json().replace("'", "''")
    run_sql(
        old_address,
        f"UPDATE posts SET record = '{record}' WHERE key = 'x:2'",
        "UPDATE tocsin_entries SET original = 'mastodon:20' WHERE key = 'x:2'",
        "UPDATE tocsin_entries SET carried = 'report' WHERE key IN ('x:2', 'x:4', 'x:5')",
    )
    with Archive(old_address) as archive:
        messages = {(key, json.loads(value)["text"]) for _, key, value, *_ in drain_pending(archive)}
        assert messages == {("x:2", POSTS["mastodon:20"].text), ("x:4", POSTS["x:4"].text)}
        assert_counts_match_posts(archive)
