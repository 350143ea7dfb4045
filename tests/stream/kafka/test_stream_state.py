"""The archive belongs to one stream, and outlives that stream's topics and offsets."""

import signal

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from tests.stream.kafka.helpers import (
    build_keys,
    encode_deletion,
    encode_tweet,
    encode_tweets,
    read_fatal_error,
    unblock_worker,
    wait_for_fault,
    wait_until_balanced,
)
from tests.support.commands import ROOT
from tests.support.harness import wait_until
from tocsin.stream.kafka.config import COMPACTION_SETTINGS, RETENTION_SETTINGS, TopicConfig

pytestmark = pytest.mark.slow


def process_and_stop(harness, values, *options):
    harness.send_messages(values)
    worker = harness.start_worker(*options)
    harness.wait_for_zero_lag()
    assert worker.stop() == 0


def process_until_killed(harness, values, point):
    harness.send_messages(values, partition=1)
    assert harness.start_worker(fault=(point, "SIGKILL")).wait(120) == -signal.SIGKILL


def delete_group(harness):
    wait_until(lambda: not harness.get_member_ids(), "an empty group")
    with harness.open_raw_admin() as admin:
        assert admin.delete_groups([harness.group]) == {harness.group: "OK"}


def set_group_offset(harness, offset):
    offsets = {TopicPartition(harness.input_topics[0], 0): OffsetAndMetadata(offset)}
    with harness.open_raw_admin() as admin:
        assert [error.errno for error in admin.alter_group_offsets(harness.group, offsets).values()] == [0]


def run_command(harness, *arguments):
    process = harness.start_command(*arguments)
    assert process.wait(120) == 0, process.read_log()
    return process.read_log()


def test_the_input_topic_is_recreated_under_a_busy_worker(harness):
    """The new topic grows past the old offsets, and repeats old posts at their old offsets."""
    process_and_stop(harness, encode_tweets(range(1, 101)))
    harness.send_messages(encode_tweets(range(101, 111)))
    worker = harness.start_worker("--session-timeout=10", fault=("4-archived", "block"))
    wait_for_fault(worker)
    archived_keys = [key for (key,) in harness.execute_sql("SELECT key FROM posts")]
    harness.recreate_topic("raw")
    new_ids = [*range(1, 11), *range(101, 401)]
    harness.send_messages(encode_tweets(new_ids))
    unblock_worker(worker)
    worker.wait_for_log_entry("the input topic was re-created")
    harness.wait_until_archived(400)
    harness.assert_exactly_once({*archived_keys, *build_keys(new_ids)})


def test_a_running_worker_waits_for_a_deleted_input_topic_and_reports_a_deleted_output_topic(harness):
    harness.input_topics = [harness.topics.get_name("custom")]
    with harness.open_raw_admin() as admin:
        admin.create_topics(harness.input_topics, wait_for_metadata=True)
        worker = harness.start_worker("--input-topic", *harness.input_topics)
        harness.send_messages([b" "] * 10)
        harness.wait_for_zero_lag()
        admin.delete_topics([*harness.input_topics, harness.topics.get_name("review")])
        assert harness.input_topics[0] in worker.wait_for_log_entry("failed")["cause"]
        admin.create_topics(harness.input_topics, wait_for_metadata=True)
    assert worker.wait_for_log_entry("output topics are missing")["topics"] == [
        harness.topics.get_name("review")
    ]
    harness.close_producer()
    harness.send_messages(encode_tweets(range(1, 41)))
    harness.assert_exactly_once(build_keys(range(1, 41)))


@pytest.mark.parametrize("point", ["4-archived", "8-committed"])
def test_a_batch_whose_input_topic_is_lost_is_published_once(harness, point):
    """The new topic lacks the batch's partition."""
    process_until_killed(harness, encode_tweets(range(1, 21)), point)
    keys = [key for (key,) in harness.execute_sql("SELECT key FROM posts")]
    harness.recreate_topic("raw", partition_count=1)
    harness.send_messages([encode_tweet(50)], partition=0)
    harness.start_worker()
    harness.assert_exactly_once([*keys, "x:50"])


@pytest.mark.parametrize("point", [None, "8-offsets-sent", "8-committed"])
def test_a_deleted_group_resumes_from_the_offsets_in_the_archive(harness, point):
    """`--start latest` does not apply, since the group is not new to the archive."""
    values = [b"unreadable", *encode_tweets(range(1, 21))]
    if point:
        process_until_killed(harness, values, point)
    else:
        process_and_stop(harness, values)
    delete_group(harness)
    harness.send_messages(encode_tweets(range(21, 41)))
    harness.start_worker("--start=latest")
    harness.assert_exactly_once(build_keys(range(1, 41)), dead_letter_count=1)


def test_a_commit_that_fails_during_shutdown_keeps_its_checkpoint(harness):
    """The transaction commits, but the worker gets no response before it stops."""
    harness.send_messages([encode_tweet(1)])
    worker = harness.start_worker("--session-timeout=6", fault=("8-committed", "block"))
    wait_for_fault(worker)
    assert worker.stop() == 0
    delete_group(harness)
    harness.start_worker()
    harness.assert_exactly_once(["x:1"])


def test_resetting_the_group_offsets_reads_again_but_does_not_publish_again(harness):
    process_and_stop(harness, encode_tweets(range(1, 21)))
    set_group_offset(harness, 0)
    worker = harness.start_worker()
    harness.assert_exactly_once(build_keys(range(1, 21)))
    assert worker.get_metric("tocsin_batch_size_sum") == 10


def test_another_group_or_prefix_is_refused_until_the_archive_is_moved(harness):
    first_worker, other_name = harness.start_worker(), f"{harness.prefix}-other"
    harness.send_messages([b"unreadable", *encode_tweets(range(1, 21))])
    harness.wait_for_zero_lag()
    for option in "--group", "--prefix":
        error = read_fatal_error(harness.start_command("worker", option, other_name))
        assert f"belongs to {option} {harness.prefix}, not {other_name}" in error
        assert "`tocsin move`" in error
    with harness.open_admin() as admin:
        assert not [topic for topic in admin.list_topics() if topic.startswith(other_name)]
    assert "still has workers" in read_fatal_error(harness.start_command("move", "--group", other_name))
    assert first_worker.stop() == 0

    harness.group = other_name
    assert "republish" not in run_command(harness, "move")
    process_and_stop(harness, encode_tweets(range(21, 41)))
    harness.assert_exactly_once(build_keys(range(1, 41)), dead_letter_count=1)

    harness.prefix, harness.topics = other_name, TopicConfig(other_name, 2)
    harness.input_topics = [harness.topics.get_name("raw")]
    assert "tocsin republish" in run_command(harness, "move")
    run_command(harness, "republish")
    wait_until_balanced(harness.start_worker())
    harness.send_messages([encode_deletion(1), *encode_tweets([2, 41])])
    harness.assert_exactly_once(build_keys(range(2, 42)), changed_keys=["x:1"])


def test_republish_fills_a_lost_topic_with_only_what_it_lacks(harness):
    """One post is published after the loss, and one is in a transaction that is aborted after step 7."""
    text = "Three of us are trapped on the barn roof, please send a boat"
    process_and_stop(harness, [encode_tweet(id, text) for id in range(1, 21)])
    short_name = next(name for name in harness.output_short_names if harness.read_records(name))
    harness.recreate_topic(short_name, partition_count=1)
    process_and_stop(harness, [encode_tweet(21, text), encode_deletion(1)])
    process_until_killed(harness, [encode_tweet(22, text)], "7-checkpointed")

    name = harness.topics.get_name(short_name)
    assert run_command(harness, "republish", short_name) == f"{name}: 19 posts sent\n"
    assert run_command(harness, "republish", name) == f"{name}: 0 posts sent\n"
    assert "no posts for the topic typo" in read_fatal_error(harness.start_command("republish", "typo"))
    assert [message.headers for message in harness.iter_messages(short_name)][-1] == [
        ("update", b"republish")
    ]
    harness.start_worker()
    harness.assert_exactly_once(build_keys(range(2, 23)), changed_keys=["x:1"])


def test_a_group_and_archive_of_release_8afc261_continue_with_no_repeat(harness):
    """That release's worker committed x:1 at offset 0, and was killed after it archived x:5 at offset 1."""
    with harness.engine.connect() as connection:
        dump = (ROOT / "tests/archive/release_8afc261/postgres.sql").read_text("utf-8")
        connection.connection.execute(dump)
    harness.engine.dispose()  # the dump empties the search path
    for offset, key in enumerate(["x:1", "x:5"]):
        origin = f"{harness.input_topics[0]}[0]@{offset}"
        harness.execute_sql(f"UPDATE tocsin_entries SET origin = '{origin}' WHERE key = '{key}'")
    harness.execute_sql("DELETE FROM posts WHERE key NOT IN ('x:1', 'x:5')")
    harness.execute_sql("DELETE FROM tocsin_entries WHERE origin IS NULL")
    old_settings = {
        name: value for name, value in COMPACTION_SETTINGS.items() if name != "delete.retention.ms"
    }
    names = harness.topics.get_names(harness.output_short_names)
    with harness.open_raw_admin() as admin:
        topics = {name: {"configs": old_settings} for name in names}
        topics[harness.topics.get_name("dead")] = {"configs": RETENTION_SETTINGS}
        admin.create_topics(topics, wait_for_metadata=True)
    ((record, carried),) = harness.execute_sql(
        "SELECT record, carried FROM posts JOIN tocsin_entries USING (key) WHERE key = 'x:1'"
    )
    for name in harness.topics.get_names(carried.split()):
        harness.producer.send(name, record.encode(), b"x:1").get(60)
    harness.send_messages(encode_tweets([1, 5, 1, 30]), partition=0)

    other_worker = harness.start_command("worker", f"--prefix={harness.prefix}-other", "--group=other")
    assert f"belongs to workers that read {harness.input_topics[0]}" in read_fatal_error(other_worker)
    set_group_offset(harness, 1)
    harness.start_worker()
    harness.assert_exactly_once(build_keys([1, 5, 30]))
    with harness.open_admin() as admin:
        for settings in admin.get_topic_settings(topics).values():
            assert COMPACTION_SETTINGS.items() <= settings.items()

        with harness.open_raw_admin() as raw_admin:
            raw_admin.create_partitions(dict.fromkeys(names, 5))
    harness.send_messages([encode_deletion(1)])
    harness.assert_exactly_once(build_keys([5, 30]), changed_keys=["x:1"])
