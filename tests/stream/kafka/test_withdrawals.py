"""Withdrawals that reach the topics through the archive's queue."""

import signal

import orjson
import pytest

from tests.stream.kafka.helpers import (
    build_keys,
    encode_deletion,
    encode_tweet,
    encode_tweets,
    run_replay,
    wait_until_balanced,
)
from tests.support.commands import ROOT
from tests.support.harness import wait_until
from tocsin.model import Classifier
from tocsin.stream.kafka.config import RETENTION_SETTINGS

pytestmark = pytest.mark.slow

OTHER_MODEL = ROOT / "tests/model/format_1/default"
LOCATION = {"coordinates": {"type": "Point", "coordinates": [-31.4, 44.2]}}
GEO_SCRUB = orjson.dumps({"scrub_geo": {"user_id_str": "7", "up_to_status_id_str": "99"}})


def send_and_wait(harness, values):
    harness.send_messages(values)
    harness.wait_for_zero_lag()


def count_posts_and_tombstones(harness):
    values = [message.value for message in harness.iter_messages(*harness.output_short_names)]
    return len(values) - values.count(None), values.count(None)


def test_an_idle_worker_sends_the_withdrawals_of_a_replay_and_a_purge(harness, tmp_path):
    wait_until_balanced(harness.start_worker(), harness.start_worker())
    send_and_wait(harness, [*encode_tweets([1, 2, 3]), encode_tweet(4, **LOCATION)])
    (tmp_path / "notices.jsonl").write_bytes(b"\n".join([encode_deletion(1), GEO_SCRUB]))
    run_replay(tmp_path / "notices.jsonl", "--out", tmp_path / "out", "--archive", harness.archive_url)
    assert harness.start_command("purge", "--key=x:2").wait(120) == 0
    harness.assert_exactly_once(build_keys([3, 4]), changed_keys=build_keys([1, 2, 4]))
    scrubbed = [message for message in harness.iter_messages(*harness.output_short_names) if message.headers]
    assert {(message.key, *message.headers, orjson.loads(message.value)["lon"]) for message in scrubbed} == {
        (b"x:4", ("update", b"scrub"), None)
    }


def test_tombstones_are_sent_once_despite_a_crash_and_a_repeated_deletion(harness):
    first_worker = harness.start_worker()
    send_and_wait(harness, encode_tweets([1]))
    assert first_worker.stop() == 0
    harness.send_messages([encode_deletion(1)])
    assert harness.start_worker(fault=("8-committed", "SIGKILL")).wait(120) == -signal.SIGKILL
    harness.start_worker()
    harness.send_messages([encode_deletion(1)])
    harness.assert_exactly_once([], changed_keys=["x:1"])
    post_count, tombstone_count = count_posts_and_tombstones(harness)
    assert tombstone_count == post_count > 0


def test_tombstones_and_replacements_reach_their_posts_after_partitions_are_added(harness):
    worker = harness.start_worker()
    send_and_wait(harness, [encode_tweet(id, **LOCATION) for id in range(1, 41)])
    rewind_count = worker.get_metric("tocsin_rewinds_total")
    with harness.open_raw_admin() as admin:
        admin.create_partitions(dict.fromkeys(harness.topics.get_names(harness.output_short_names), 7))
    wait_until(lambda: worker.get_metric("tocsin_rewinds_total") > rewind_count, "the new partition count")
    send_and_wait(harness, encode_tweets(range(41, 81)))
    harness.send_messages([*map(encode_deletion, range(21, 61)), GEO_SCRUB])
    harness.assert_exactly_once(
        build_keys([*range(1, 21), *range(61, 81)]), changed_keys=build_keys(range(1, 61))
    )
    assert max(message.partition for message in harness.iter_messages(*harness.output_short_names)) > 1


def test_a_model_with_other_intents_deletes_earlier_posts_and_can_be_rolled_back(harness):
    first_topics, other_topics = harness.output_short_names, Classifier.load(OTHER_MODEL).taxonomy.topics
    harness.output_short_names = sorted({*first_topics, *other_topics})
    first_worker = harness.start_worker()
    send_and_wait(harness, encode_tweets([1, 2]))
    other_worker = harness.start_worker(f"--model={OTHER_MODEL}")
    wait_until_balanced(first_worker, other_worker)
    assert first_worker.stop() == 0
    send_and_wait(harness, [encode_deletion(1), *encode_tweets([2, 3, 4, 5])])
    assert other_worker.stop() == 0

    worker = harness.start_worker()
    harness.send_messages([encode_deletion(3)])
    harness.assert_exactly_once(build_keys([2, 4, 5]), changed_keys=build_keys([1, 3]))

    retired_topics = harness.topics.get_names({*other_topics} - {*first_topics})
    with harness.open_raw_admin() as admin:
        admin.delete_topics(retired_topics)
    send_and_wait(harness, [encode_deletion(4)])

    rewind_count = worker.get_metric("tocsin_rewinds_total")
    assert harness.start_command("republish").wait(120) == 0  # re-creates the retired topics of x:5
    with harness.open_admin() as admin:
        recreated_topics = admin.list_topics().intersection(retired_topics)
    harness.output_short_names = [*first_topics, *(name.rpartition(".")[2] for name in recreated_topics)]
    assert recreated_topics
    wait_until(lambda: worker.get_metric("tocsin_rewinds_total") > rewind_count, "the re-created topics")
    harness.send_messages([encode_deletion(5)])
    harness.assert_exactly_once(build_keys([2]), changed_keys=build_keys([1, 3, 4, 5]))


def test_withdrawn_text_leaves_the_dead_topic(harness, tmp_path):
    """The letters come from a worker, from the feed, after their deletion, and from a post that stays."""
    cut_tweets = [encode_tweet(id, f"secret {id}")[:-1] for id in range(1, 5)]
    (tmp_path / "posts.jsonl").write_bytes(cut_tweets[1] + b"\n" + encode_tweet(9))
    harness.start_worker()
    run_replay(tmp_path / "posts.jsonl", "--kafka", harness.servers, "--prefix", harness.prefix)
    send_and_wait(harness, [cut_tweets[0], cut_tweets[3]])
    assert f"{tmp_path / 'posts.jsonl'}:1" in [letter["position"] for letter in harness.read_records("dead")]
    send_and_wait(harness, map(encode_deletion, [1, 2, 3]))
    harness.send_messages([cut_tweets[2]])
    harness.assert_exactly_once(["x:9"], dead_letter_count=4)

    compacted = {(message.partition, message.key): message.value for message in harness.iter_messages("dead")}
    assert sorted(orjson.loads(value)["raw"] for value in compacted.values() if value) == [
        "",
        cut_tweets[3].decode(),
    ]


def test_a_dead_topic_is_not_compacted_while_it_has_letters_without_a_key(harness):
    name = harness.topics.get_name("dead")
    with harness.open_raw_admin() as admin:
        admin.create_topics({name: {"configs": RETENTION_SETTINGS}}, wait_for_metadata=True)
    harness.producer.send(name, b"{}").get(60)
    harness.start_worker().wait_for_log_entry("compaction starts when")
    with harness.open_admin() as admin:
        assert admin.get_topic_settings([name])[name]["cleanup.policy"] == "delete"
    harness.send_messages([b"unreadable"])
    harness.assert_exactly_once([], dead_letter_count=2)


def test_retention_erases_posts_from_the_archive_and_the_topics(harness):
    harness.start_worker("--retention=1h")
    send_and_wait(harness, encode_tweets([1, 2]))
    harness.execute_sql(
        "UPDATE tocsin_entries SET archived_at = archived_at - 7200, at = at - 7200 WHERE key = 'x:1'"
    )
    wait_until(lambda: len(harness.execute_sql("SELECT key FROM posts")) == 1, "the post to expire")
    harness.assert_exactly_once(["x:2"], changed_keys=["x:1"])
