"""Deletions and edits, as a consumer of the topics receives them."""

import signal

import orjson
import pytest
from kafka.admin import ConfigResource, ConfigResourceType

from tests.stream.kafka.helpers import (
    TEXTS,
    build_keys,
    encode_deletion,
    encode_tweet,
    get_assignment,
    unblock_worker,
    wait_for_fault,
    wait_until_balanced,
)
from tests.support.harness import wait_until
from tocsin.schemas.records import Triage
from tocsin.stream.kafka.config import HOUR_MS


def read_history(harness, key):
    """The values of `key` in each topic, oldest first. None is a tombstone."""
    values_by_topic = {}
    for message in harness.iter_messages(*harness.output_short_names):
        if message.key.decode() == key:
            values_by_topic.setdefault(message.topic.rpartition(".")[2], []).append(message.value)
    return values_by_topic


def read_message_sequences(harness, key):
    """The distinct sequences of "post" and "tombstone" that the topics contain for `key`."""
    return {
        tuple("post" if value else "tombstone" for value in values)
        for values in read_history(harness, key).values()
    }


def encode_mastodon_status(text, edited_at=None):
    uri = "https://social.example/users/yarrow/statuses/1"
    status = {"id": "1", "uri": uri, "url": uri, "account": {"id": "7", "acct": "yarrow"}, "language": "en"}
    times = {"created_at": "2024-01-01T00:00:00Z", "edited_at": edited_at}
    return orjson.dumps(status | times | {"content": f"<p>{text}</p>"})


def send_and_wait_for_commit(harness, value, partition):
    harness.send_messages([value], partition)
    harness.wait_for_zero_lag()


def start_slow_and_fast_workers(harness, point):
    """Start two workers. Return the one that blocks at `point`, its partition, and the other partition."""
    slow_worker = harness.start_worker("--session-timeout=60", fault=(point, "block"))
    wait_until_balanced(slow_worker, harness.start_worker())
    partition = int(get_assignment(slow_worker)[0][-2])
    return slow_worker, partition, 1 - partition


def wait_for_fast_worker(harness):
    with harness.open_admin() as admin:
        wait_until(lambda: harness.get_lag(admin) == 1, "the other worker's commit")


def test_a_post_and_its_deletion_on_different_partitions_in_both_orders(harness):
    wait_until_balanced(harness.start_worker(), harness.start_worker())
    repost = encode_tweet(3, "RT", retweeted_status=orjson.loads(encode_tweet(1)))
    for value, partition in (
        (encode_tweet(1), 0),
        (repost, 0),
        (encode_deletion(1), 1),
        (encode_deletion(2), 1),
        (encode_tweet(2), 0),
    ):
        send_and_wait_for_commit(harness, value, partition)
    harness.assert_exactly_once([], changed_keys=["x:1", "x:3"])
    assert (
        read_message_sequences(harness, "x:1")
        == read_message_sequences(harness, "x:3")
        == {("post", "tombstone")}
    )
    assert read_message_sequences(harness, "x:2") == set()


def test_a_deletion_arrives_between_the_archive_write_and_the_publication(harness):
    slow_worker, slow_partition, fast_partition = start_slow_and_fast_workers(harness, "4-archived")
    harness.send_messages([encode_tweet(1)], slow_partition)
    wait_for_fault(slow_worker)
    harness.send_messages([encode_deletion(1)], fast_partition)
    wait_for_fast_worker(harness)
    unblock_worker(slow_worker)
    harness.assert_exactly_once([], changed_keys=["x:1"])
    assert all("post" in sequence for sequence in read_message_sequences(harness, "x:1"))


def test_a_deletion_that_is_reprocessed_after_a_crash_still_sends_its_tombstones(harness):
    first_worker = harness.start_worker()
    send_and_wait_for_commit(harness, encode_tweet(1), 0)
    assert first_worker.stop() == 0
    harness.send_messages([encode_deletion(1)], 1)
    assert harness.start_worker(fault=("4-archived", "SIGKILL")).wait(120) == -signal.SIGKILL
    harness.start_worker()
    harness.assert_exactly_once([], changed_keys=["x:1"])
    assert read_message_sequences(harness, "x:1") == {("post", "tombstone")}


@pytest.mark.parametrize("is_concurrent", [False, True])
def test_an_edit_replaces_the_earlier_version_in_every_topic(harness, is_concurrent):
    slow_worker, slow_partition, fast_partition = start_slow_and_fast_workers(
        harness, "4-archived" if is_concurrent else "never"
    )
    original, edit = (
        encode_mastodon_status(TEXTS[0]),
        encode_mastodon_status(TEXTS[3], "2024-01-01T00:05:00Z"),
    )
    harness.send_messages([original], slow_partition)
    if is_concurrent:
        wait_for_fault(slow_worker)
        harness.send_messages([edit], fast_partition)
        wait_for_fast_worker(harness)
        unblock_worker(slow_worker)
    else:
        harness.wait_for_zero_lag()
        harness.send_messages([edit, edit, original], fast_partition)
    harness.wait_for_zero_lag()

    ((key, record),) = harness.execute_sql("SELECT key, record FROM posts")
    post, topics = Triage.model_validate_json(record), read_history(harness, key)
    assert post.text == TEXTS[3]
    assert {topic: values[-1] for topic, values in topics.items() if values[-1]} == dict.fromkeys(
        post.topics, record.encode()
    )
    assert any(TEXTS[0].encode() in (value or b"") for values in topics.values() for value in values)
    assert is_concurrent or all(len(set(values)) == len(values) for values in topics.values())
    harness.assert_exactly_once([key], changed_keys=[key])


def test_compaction_removes_a_deleted_post(harness):
    """Only max.compaction.lag.ms differs from the worker's settings: 1 second instead of 6 hours."""
    harness.start_worker()
    send_and_wait_for_commit(harness, encode_tweet(1), 0)
    send_and_wait_for_commit(harness, encode_deletion(1), 1)
    names = [*map(harness.topics.get_name, read_history(harness, "x:1"))]
    assert names
    with harness.open_admin() as admin:
        for settings in admin.get_topic_settings([*names, harness.topics.get_name("dead")]).values():
            assert int(settings["max.compaction.lag.ms"]) == 6 * HOUR_MS
            assert settings["delete.retention.ms"] == settings["retention.ms"]
        for settings in admin.get_topic_settings(harness.input_topics).values():
            assert (settings["cleanup.policy"], int(settings["retention.ms"])) == ("delete", 7 * 24 * HOUR_MS)
    with harness.open_raw_admin() as admin:
        short_lag = {"max.compaction.lag.ms": "1000"}
        admin.alter_configs([ConfigResource(ConfigResourceType.TOPIC, name, short_lag) for name in names])

    later_ids = iter(range(2, 10_000))

    def is_compacted():
        """Kafka rolls a segment only on a write, so keep sending posts that go to the same topics."""
        harness.send_messages(
            [encode_tweet(next(later_ids), orjson.loads(encode_tweet(1))["text"]) for _ in range(4)]
        )
        return read_message_sequences(harness, "x:1") == {("tombstone",)}

    wait_until(is_compacted, "compaction")
    harness.assert_exactly_once(build_keys(range(2, next(later_ids))), changed_keys=["x:1"])
