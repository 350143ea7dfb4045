"""The queue of tombstones and replacements, and the other calls that workers publish from."""

import time
from types import SimpleNamespace

import pytest

from tests.support.archives import build_deletion, build_triage, drain_pending, read_keys, summarize_messages
from tocsin.archive import Archive, pending, rows, tables, transaction
from tocsin.schemas.records import GeoScrub


def publish_posts(archive, posts, **partition_counts):
    return archive.write_batch(
        posts, [post.key for post in posts], partition_counts=partition_counts
    ).messages


def test_chunk_is_bounded_and_is_repeated_until_acknowledged(archive, address):
    publish_posts(archive, [build_triage(1), *(build_triage(id, repost_of="1") for id in range(2, 8))])
    archive.write_batch([build_deletion(1)])  # as `replay --archive` does
    chunk = archive.get_pending_chunk(max_posts=5)
    with Archive(address) as restarted:
        assert (restarted.get_pending_chunk(max_posts=5), restarted.count_pending()) == (chunk, 7)
    archive.acknowledge_chunk(chunk)
    assert (len(chunk.messages), len(drain_pending(archive)), archive.count_pending()) == (5, 2, 0)


def test_chunk_is_bounded_by_bytes(archive):
    publish_posts(archive, [build_triage(id, "雨" * 1000, author_id="7", place="Ostrel") for id in range(5)])
    archive.write_batch([GeoScrub(source="x", author_id="7", up_to_id="9")])
    assert [len(archive.get_pending_chunk(max_bytes=size).messages) for size in (1, 10_000)] == [1, 2]


def test_interrupted_large_deletion_is_completed_by_its_retry(archive, monkeypatch):
    def commit_and_fail(self):
        self.commit()
        raise InterruptedError

    publish_posts(archive, [build_triage(1), *(build_triage(id, repost_of="1") for id in range(2, 8))])
    monkeypatch.setattr(transaction, "PAGE_SIZE", 2)
    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(transaction.Transaction, "release_lock_briefly", commit_and_fail)
        archive.write_batch([build_deletion(1)])
    assert len(read_keys(archive)) == 5
    archive.write_batch([build_deletion(1)])
    assert summarize_messages(drain_pending(archive)) == [("request", f"x:{id}", None) for id in range(1, 8)]


def test_every_message_has_the_partition_count_of_the_first_publication(archive):
    publish_posts(archive, [build_triage(1)], request=2)
    edit = build_triage(1, types=("SearchAndRescue", "News"), edit_minute=1)
    sent = publish_posts(archive, [edit], request=6, report=6)
    archive.write_batch([build_deletion(1)])
    for messages in sent, archive.get_corrections(sent), drain_pending(archive):
        assert {message.topic: message.partition_count for message in messages} == {"request": 2, "report": 6}


def test_scrub_replaces_the_published_post_and_corrects_a_slower_worker(archive):
    sent = publish_posts(archive, [build_triage(1, author_id="7", place="Ostrel")])
    for _ in range(2):
        archive.write_batch([GeoScrub(source="x", author_id="7", up_to_id="9")])
    (replacement,), (correction,) = drain_pending(archive), archive.get_corrections(sent)
    assert (replacement.update, replacement.value) == ("scrub", correction.value)
    assert b"Ostrel" not in replacement.value


def test_edit_in_a_replay_reaches_the_topics_of_the_post_and_its_reposts(archive):
    publish_posts(archive, [build_triage(1, "old"), build_triage(2, "old", repost_of="1")])
    edit = build_triage(1, "new", types=("News",), edit_minute=1)
    archive.write_batch([edit])
    assert summarize_messages(drain_pending(archive)) == [
        *(("report", key, "new") for key in ("x:1", "x:2")),
        *(("request", key, None) for key in ("x:1", "x:2")),
    ]
    assert archive.write_batch([edit], ["later"]).messages == []


@pytest.mark.parametrize("publish", [False, True])
def test_rescoring_never_adds_a_post_to_a_topic(archive, publish):
    publish_posts(archive, [build_triage(1), build_triage(2)])
    assert archive.update_scores([build_triage(1, actionable=True), build_triage(2)], publish=publish) == 1
    actual = [(message.topic, message.key, message.update) for message in drain_pending(archive)]
    assert actual == [("request", "x:1", "rescore")] * publish


def test_rescoring_does_not_undo_a_concurrent_withdrawal(archive):
    archive.write_batch([build_triage(id, author_id="7", place="Ostrel") for id in range(3)])
    rescored = [post.model_copy(update={"model": "test@2"}) for post in archive.iter_posts()]
    scrub = GeoScrub(source="x", author_id="7", up_to_id="9")
    archive.write_batch([build_deletion(0), build_triage(1, "edited", edit_minute=1), scrub])
    archive.update_scores(rescored)
    assert [(post.text, post.place, post.model) for post in archive.iter_posts()] == [
        ("edited", None, "test@1"),
        ("post 2", None, "test@2"),
    ]


def test_published_posts_of_one_topic_are_scanned_and_can_be_enqueued(archive):
    sent = publish_posts(archive, [*map(build_triage, range(3)), build_triage(3, types=("News",))], request=4)
    archive.write_batch([build_triage(4)])
    assert list(archive.iter_topic_pages("request", page_size=2)) == [sent[:2], sent[2:3]]
    with archive.database.begin_write() as connection:
        pending.enqueue_posts(connection, tables.entries.c.key >= "x:2")
        connection.commit()
    assert drain_pending(archive) == sent[2:]


def test_retention_erases_by_time_of_arrival_in_bounded_steps(archive, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(rows, "time", SimpleNamespace(time=lambda: time.time() - 7200))
        publish_posts(archive, list(map(build_triage, range(3))))
    publish_posts(archive, [build_triage(3)])
    assert [archive.expire_posts(3600, limit=2) for _ in range(3)] == [2, 1, 0]
    assert (read_keys(archive), len(drain_pending(archive))) == (["x:3"], 3)
