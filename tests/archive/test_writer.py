from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import delete

from tests.support.archives import (
    build_deletion,
    build_triage,
    drain_pending,
    read_keys,
    read_table,
    run_sql,
    summarize_messages,
)
from tocsin.archive import Archive, ArchiveUnavailableError, tables
from tocsin.schemas.records import DeadLetter, GeoScrub, Skip, Triage, serialize_record


def test_stored_record_is_published_to_each_of_its_topics(archive):
    post = build_triage(1, "roof 🙏 '%s' \\ \"", types=("SearchAndRescue", "Weather"), actionable=True)
    result = archive.write_batch([post, Skip()], ["raw[0]@0", "raw[0]@1"])
    assert [(message.topic, message.value) for message in result.messages] == [
        (topic, serialize_record(post)) for topic in ("actionable", "report", "request")
    ]
    (row,) = read_table(archive)
    assert (row.text, row.record.encode(), result.inserted_count) == (post.text, serialize_record(post), 1)


def test_retried_message_is_published_again_and_duplicate_is_not(archive):
    first = archive.write_batch([build_triage(1), build_triage(1)], ["raw[0]@0", "raw[0]@1"])
    assert summarize_messages(first.messages) == [("request", "x:1", "post 1")]
    assert archive.write_batch([build_triage(1)], ["raw[1]@0"]).messages == []
    retry = archive.write_batch([build_triage(1), build_triage(1)], ["raw[0]@0", "raw[0]@1"])
    assert (retry.messages, retry.inserted_count, retry.modified_existing) == (first.messages, 0, False)


def test_first_worker_claims_a_post_archived_by_a_replay(archive):
    assert len(archive.write_batch([build_triage(1)]).messages) == 1
    assert archive.write_batch([build_triage(1)]).messages == []
    claim = archive.write_batch([build_triage(1)], ["raw[0]@0"])
    assert summarize_messages(claim.messages) == [("request", "x:1", "post 1")]
    assert archive.write_batch([build_triage(1)], ["raw[0]@1"]).messages == []


def test_duplicate_from_another_model_does_not_change_the_scores(archive):
    archive.write_batch([build_triage(1)])
    archive.write_batch([build_triage(2)], ["raw[0]@0"])
    archive.write_batch([build_triage(id, types=("News",), model="test@2") for id in (1, 2)])
    assert [row.type for row in read_table(archive)] == ["SearchAndRescue"] * 2


def test_deletion_removes_reposts_and_enqueues_their_tombstones_once(archive):
    archive.write_batch(
        [build_triage(1), build_triage(2, repost_of="1", review=True), build_triage(3)], list("abc")
    )
    tombstones = [("request", "x:1", None), ("request", "x:2", None), ("review", "x:2", None)]
    for expected in tombstones, []:
        assert archive.write_batch([build_deletion(1)], ["d"]).messages == []
        assert summarize_messages(drain_pending(archive)) == expected
    late_posts = [build_triage(1), build_triage(2, repost_of="1"), build_triage(4, repost_of="1")]
    assert archive.write_batch(late_posts, list("aef")).messages == []
    assert read_keys(archive) == ["x:3"]


def test_deleting_a_repost_keeps_the_original(archive):
    archive.write_batch([build_triage(1), build_triage(2, repost_of="1"), build_triage(3, repost_of="1")])
    archive.write_batch([build_deletion(2)])
    assert read_keys(archive) == ["x:1", "x:3"]


def test_edit_sends_tombstones_to_previous_topics_and_older_versions_are_ignored(archive):
    archive.write_batch([build_triage(1, "first")], ["a"])
    edit = build_triage(1, "second", types=("News",), edit_minute=5)
    expected = [("report", "x:1", "second"), ("request", "x:1", None)]
    for attempt in "first", "retry":
        assert summarize_messages(archive.write_batch([edit], ["b"]).messages) == expected, attempt
    outdated = [build_triage(1, "first"), build_triage(1, "between", edit_minute=2), edit]
    assert archive.write_batch(outdated, list("acd")).messages == []
    # The edit's Kafka transaction may have been aborted, so the deletion covers both topics.
    tombstones = [("report", "x:1", None), ("request", "x:1", None)]
    archive.write_batch([build_deletion(1)], ["e"])
    assert summarize_messages(drain_pending(archive)) == tombstones


def test_edit_with_a_new_id_deletes_the_previous_id(archive):
    archive.write_batch([build_triage(1)], ["a"])
    result = archive.write_batch([build_triage(2, replaces=["x:1", "x:2"])], ["b"])
    assert summarize_messages(result.messages) == [("request", "x:2", "post 2")]
    assert summarize_messages(drain_pending(archive)) == [("request", "x:1", None)]
    assert read_keys(archive) == ["x:2"]


def test_scrub_erases_the_authors_locations_up_to_its_id(archive):
    location = {"lon": 1.5, "lat": 2.5, "place": "Ostrel"}
    archive.write_batch(
        [build_triage(9, author_id="7", **location), build_triage(8, author_id="6", **location)], list("ab")
    )
    result = archive.write_batch([GeoScrub(source="x", author_id="7", up_to_id="10")], ["c"])
    assert (result.messages, result.modified_existing) == ([], True)
    archive.write_batch(
        [build_triage(10, author_id="7", **location), build_triage(11, author_id="7", **location)]
    )
    posts = [Triage.model_validate_json(row.record) for row in read_table(archive)]
    assert {post.id: (post.lon, post.lat, post.place) for post in posts} == {
        "8": (1.5, 2.5, "Ostrel"),
        "9": (None, None, None),
        "10": (None, None, None),
        "11": (1.5, 2.5, "Ostrel"),
    }


def test_corrections_cover_changes_between_archiving_and_publishing(archive):
    posts = [build_triage(1), build_triage(2, types=("SearchAndRescue", "News")), build_triage(3)]
    messages = archive.write_batch(posts, list("abc")).messages
    assert archive.get_corrections(messages) == []
    archive.write_batch(
        [build_deletion(1), build_triage(2, "edited", types=("News",), edit_minute=1)], list("de")
    )
    corrections = archive.get_corrections(messages)
    expected = [("report", "x:2", "edited"), ("request", "x:1", None), ("request", "x:2", None)]
    assert summarize_messages(corrections) == expected
    assert archive.get_corrections(corrections) == []
    archive.write_batch([build_triage(2, "again", edit_minute=2)], ["f"])
    expected = [("report", "x:2", None), ("request", "x:2", "again")]
    assert summarize_messages(archive.get_corrections(corrections)) == expected


def test_dead_letter_is_stored_once(archive):
    letters = [
        DeadLetter(reason="bad_json", detail="", position=f"input:{line}", raw=b"{") for line in (1, 2)
    ]
    first, second = map(serialize_record, letters)
    assert archive.store_dead_letters([letters[0], letters[0]]) == [first]
    assert archive.store_dead_letters(letters) == [second]
    assert list(archive.iter_dead_letters()) == [first.decode(), second.decode()]


@pytest.mark.slow
def test_concurrent_writers_publish_once_and_lose_no_deletion(archive, address):
    def write_batches(origin, batches):
        with Archive(address) as writer:
            results = [writer.write_batch(batch, [origin] * len(batch)) for batch in batches]
        return [message.key for result in results for message in result.messages if message.value]

    first_ids = range(0, 1000, 50)
    post_batches = [
        [
            build_triage(id),
            build_triage(id + 1, repost_of=str(id)),
            *map(build_triage, range(id + 2, id + 50)),
        ]
        for id in first_ids
    ]
    workloads = (
        post_batches,
        [batch[::-1] for batch in post_batches],
        [[build_deletion(id)] for id in first_ids],
    )
    with ThreadPoolExecutor(3) as pool:
        published = [key for keys in pool.map(write_batches, "abc", workloads) for key in keys]
    assert set(read_keys(archive)) == {f"x:{id}" for id in range(1000) if id % 50 > 1} <= set(published)
    assert len(published) == len(set(published))


@pytest.mark.slow
def test_batch_can_exceed_the_statement_parameter_limit(archive):
    archive.write_batch([build_triage(id) for id in range(6000)])
    archive.write_batch([build_triage(id, f"edited {id}", edit_minute=1) for id in range(6000)])
    assert {row.key: row.text for row in read_table(archive)} == {
        f"x:{id}": f"edited {id}" for id in range(6000)
    }
    archive.write_batch([build_deletion(id) for id in range(1, 66_000)])
    assert read_keys(archive) == ["x:0"]


def test_rejected_record_is_reported_without_its_text_and_the_others_are_stored(postgres):
    with Archive(postgres) as archive:
        run_sql(postgres, "ALTER TABLE posts ADD CHECK (text <> 'secret')")
        batch = [
            build_triage(1),
            build_triage(2, "secret"),
            build_triage(3),
            build_triage(4, "nul \0"),
            build_deletion("\0"),
            build_triage(1),
        ]
        result = archive.write_batch(batch, list("abcdef"))
        assert sorted(result.rejected) == [1, 3, 4]
        assert result.rejected[1] == "The archive refused it: CheckViolation 23514"
        assert [message.key for message in result.messages] == read_keys(archive) == ["x:1", "x:3"]

        edits = [build_triage(1, "secret", edit_minute=1), build_triage(3, "edited", edit_minute=1)]
        assert list(archive.write_batch(edits, list("gh")).rejected) == [0]
        assert [row.text for row in read_table(archive)] == ["post 1", "edited"]


def test_suspended_writer_loses_the_lock_and_gets_an_outage_error(postgres):
    with Archive(postgres) as suspended, Archive(postgres) as active:
        with pytest.raises(ArchiveUnavailableError), suspended.database.begin_write() as connection:
            assert active.write_batch([build_triage(1)]).inserted_count == 1
            connection.execute(delete(tables.posts))
        assert suspended.write_batch([build_triage(2)]).inserted_count == 1
        assert read_keys(active) == ["x:1", "x:2"]
