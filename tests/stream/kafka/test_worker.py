"""How a worker handles duplicates, invalid records, and the options that select its input."""

import sqlite3

import orjson
import pytest
from kafka import KafkaProducer, TopicPartition

from deploy.services.system import find_free_ports
from tests.stream.kafka.fault_injection import POISON_TEXT
from tests.stream.kafka.helpers import (
    build_keys,
    encode_tweet,
    encode_tweets,
    read_fatal_error,
    run_replay,
    wait_until_balanced,
)
from tests.support.harness import wait_until
from tests.support.layouts import build_mastodon_status


def test_kafka_and_the_embedded_replay_give_the_same_rows_and_topics(harness, shared, tmp_path):
    files = sorted((shared / "data/trecis/events").iterdir())
    worker = harness.start_worker("--session-timeout=30")
    feed_output = run_replay(*files, "--kafka", harness.servers, "--prefix", harness.prefix, "--json")
    run_replay(*files, "--out", tmp_path)
    embedded = dict(sqlite3.connect(tmp_path / "archive.db").execute("SELECT key, record FROM posts"))
    assert (orjson.loads(feed_output)["posts"], len(embedded)) == (8068, 8009)

    harness.assert_exactly_once(embedded)
    assert dict(harness.execute_sql("SELECT key, record FROM posts")) == embedded
    for topic in harness.output_short_names:
        lines = (tmp_path / f"topics/{topic}.jsonl").read_bytes().splitlines()
        assert sorted(message.value for message in harness.iter_messages(topic)) == sorted(lines)
    assert worker.stop() == 0


def test_the_feed_sends_keys_and_event_headers_and_dead_letters(harness, tmp_path):
    file = tmp_path / "posts.jsonl"
    file.write_bytes(b"\n".join([encode_tweet(1), b'{"cut": ', b'{"delete": {"status": {"id_str": "2"}}}']))
    run_replay(file, "--kafka", harness.servers, "--prefix", harness.prefix, "--event", "flood")
    headers_by_key = {message.key: message.headers for message in harness.iter_messages("raw")}
    assert headers_by_key == {b"x:1": [("event", b"flood")], b"x:2": []}
    assert [letter["position"] for letter in harness.read_records("dead")] == [f"{file}:2"]


def test_a_duplicate_tweet_is_published_once(harness, tmp_path):
    """In one batch (quixio/quix-streams#1010), in two, on two partitions, and after a replay."""
    (tmp_path / "old.jsonl").write_bytes(encode_tweet(4))
    run_replay(tmp_path / "old.jsonl", "--out", tmp_path / "out", "--archive", harness.archive_url)
    harness.send_messages(encode_tweets([1, 1, 2]), partition=0)
    wait_until_balanced(harness.start_worker(), harness.start_worker())
    harness.wait_for_zero_lag()
    harness.send_messages(encode_tweets([2]), partition=0)
    harness.send_messages(encode_tweets([3, 3, 4, 4]))
    harness.assert_exactly_once(build_keys([1, 2, 3, 4]))


def test_two_workers_write_the_same_keys_in_opposite_order(harness):
    """RedHatInsights/insights-host-inventory#4606"""
    workers = [harness.start_worker(), harness.start_worker()]
    wait_until_balanced(*workers)
    for first_id in range(1, 1000, 200):
        ids = range(first_id, first_id + 200)
        harness.send_messages(
            encode_tweets(id for pair in zip(ids, reversed(ids), strict=True) for id in pair)
        )
    harness.assert_exactly_once(build_keys(range(1, 1001)))
    assert [(worker.find_log_entries("outage"), worker.poll()) for worker in workers] == [([], None)] * 2


def test_surrogates_nul_and_empty_texts_are_processed(harness):
    """getsentry/snuba#1085, cloudify-cosmo/cloudify-manager#1640 and nv-morpheus/Morpheus#254"""
    harness.start_worker("--event", "storm")
    surrogate = encode_tweet(1, "half SURROGATE an emoji").replace(b"SURROGATE", rb"\ud83d")
    harness.send_messages(
        [
            surrogate,
            encode_tweet(2, "a\0b"),
            encode_tweet(3, ""),
            encode_tweet(4, "@nobody https://t.co/x"),
            b" ",
        ]
    )
    harness.producer.send(harness.input_topics[0], None, b"a tombstone").get(60)
    harness.producer.send(harness.input_topics[0], encode_tweet(5), headers=[("event", b"fl\0od\xff")]).get(
        60
    )
    harness.assert_exactly_once(build_keys(range(1, 6)))
    texts = dict(harness.execute_sql("SELECT key, text FROM posts"))
    assert [texts[key] for key in build_keys([1, 2, 3])] == ["half \ufffd an emoji", "ab", ""]
    events = dict(harness.execute_sql("SELECT key, event FROM posts"))
    assert [events[key] for key in build_keys([1, 5])] == ["storm", "flod\ufffd"]


def test_a_rejected_record_is_isolated_and_counted(harness):
    worker = harness.start_worker()
    wait_until_balanced(worker)
    harness.execute_sql("ALTER TABLE posts ADD CHECK (text <> 'the database rejects this')")
    invalid_messages = [
        b"\xff not JSON",
        encode_tweet(90, POISON_TEXT),
        encode_tweet(91, "the database rejects this"),
    ]
    harness.send_messages(
        [*encode_tweets(range(1, 11)), *invalid_messages, *encode_tweets(range(11, 21))], partition=0
    )
    harness.assert_exactly_once(build_keys(range(1, 21)), dead_letter_count=3)

    reasons = {letter["position"]: letter["reason"] for letter in harness.read_records("dead")}
    assert [reasons[f"{harness.input_topics[0]}[0]@{offset}"] for offset in (11, 12)] == ["model", "archive"]
    for reason in reasons.values():
        assert worker.get_metric("tocsin_dead_letters_total", reason=reason) == 1
    assert worker.get_metric("tocsin_posts_total") == 20
    assert (
        worker.get_metric("tocsin_batch_size_sum") == worker.get_metric("tocsin_latency_seconds_count") == 23
    )
    assert worker.get_metric("tocsin_step_seconds_count", step="archive")
    wait_until(lambda: 'partition="0"' in worker.fetch_path("/metrics")[1], "the lag")
    assert "rejects this" not in worker.read_log()
    assert "barn roof" not in worker.read_log()
    assert {tuple(entry)[:3] for entry in worker.find_log_entries("")} == {("time", "level", "message")}


def test_oversize_messages_become_dead_letters_that_fit_their_topic(harness):
    """getsentry/sentry-kafka-schemas#482"""
    with harness.open_raw_admin() as admin:
        small_limit = {"configs": {"max.message.bytes": "8000"}}
        admin.create_topics(
            {harness.topics.get_name(topic): small_limit for topic in [*harness.output_short_names, "dead"]}
        )
    worker = harness.start_worker()
    harness.send_messages([b"\x01" * 900_000, *encode_tweets(range(1, 101))], partition=0)
    harness.assert_exactly_once(build_keys(range(1, 101)), dead_letter_count=1)
    harness.send_messages([encode_tweet(101, "flood " * 2000)], partition=1)
    harness.wait_for_zero_lag()

    binary_letter, long_post_letter = sorted(
        harness.read_records("dead"), key=lambda letter: letter["position"]
    )
    assert (binary_letter["truncated"], binary_letter["position"]) == (
        True,
        f"{harness.input_topics[0]}[0]@0",
    )
    assert set(binary_letter["raw"]) == {"\x01"}
    assert (long_post_letter["reason"], long_post_letter["position"]) == (
        "too_large",
        f"{harness.input_topics[0]}[1]@0",
    )
    assert worker.find_log_entries("a deleted post may stay")  # these topics are not compacted

    for text, fields in ("flood", {}), ("flood " * 2000, {"edited_at": "2030-01-01T00:00:00Z"}):
        harness.send_messages([orjson.dumps(build_mastodon_status("1", text, **fields))])
        harness.wait_for_zero_lag()
    last_values = {
        message.topic: message.value
        for message in harness.iter_messages(*harness.output_short_names)
        if message.key.startswith(b"mastodon:")
    }
    assert set(last_values.values()) == {None}  # an oversize edit removes the earlier version


def test_compressed_and_transactional_input_topics_with_a_custom_schema(harness):
    harness.input_topics = [f"{harness.prefix}-one", f"{harness.prefix}-two"]
    with harness.open_raw_admin() as admin:
        admin.create_topics(harness.input_topics, wait_for_metadata=True)
    for id, codec in enumerate(["gzip", "snappy", "lz4", "zstd"], 1):
        with KafkaProducer(bootstrap_servers=harness.servers, compression_type=codec) as producer:
            producer.send(harness.input_topics[id % 2], encode_tweet(id, "flood " * 100)).get(60)
    with KafkaProducer(bootstrap_servers=harness.servers, transactional_id=harness.prefix) as producer:
        producer.init_transactions()
        for id, end_transaction in (5, producer.commit_transaction), (6, producer.abort_transaction):
            producer.begin_transaction()
            producer.send(harness.input_topics[0], encode_tweet(id), partition=0).get(60)
            end_transaction()
    harness.execute_sql("CREATE TABLE posts (unrelated int)")

    harness.start_worker(
        *(f"--input-topic={name}" for name in harness.input_topics), "--schema=custom", "--partitions=3"
    )
    harness.schema = "custom"
    harness.assert_exactly_once(build_keys(range(1, 6)))
    with harness.open_admin() as admin:
        assert len(admin.get_partitions([harness.topics.get_name("request")])) == 3


def test_start_latest_skips_only_messages_older_than_the_group(harness):
    harness.send_messages(encode_tweets([1, 2]))
    first_worker = harness.start_worker("--start=latest")
    harness.wait_for_zero_lag()
    assert first_worker.stop() == 0
    harness.send_messages(encode_tweets([3, 4]))
    harness.start_worker("--start=latest")
    harness.assert_exactly_once(build_keys([3, 4]))


def test_offsets_lost_to_retention_are_logged_and_counted(harness):
    harness.send_messages(encode_tweets([1]), partition=0)
    first_worker = harness.start_worker()
    harness.wait_for_zero_lag()
    assert first_worker.stop() == 0
    harness.send_messages(encode_tweets([2, 3, 4, 5]), partition=0)
    with harness.open_raw_admin() as admin:
        admin.delete_records({TopicPartition(harness.input_topics[0], 0): 4})

    worker = harness.start_worker()
    harness.assert_exactly_once(build_keys([1, 5]))
    assert [entry["offsets"] for entry in worker.find_log_entries("retention removed")] == [3]
    assert worker.get_metric("tocsin_lost_offsets_total") == 3


@pytest.mark.parametrize(
    ("option", "expected_message"),
    [
        ("--kafka=127.0.0.1:{port}", "Kafka at 127.0.0.1:{port} cannot be reached"),
        ("--kafka=kafka://me:hunter2@127.0.0.1:{port}", "--kafka takes HOST:PORT"),
        ("--archive=postgresql://me:hunter2@127.0.0.1:{port}/db", "that Postgres is running"),
        ("--input-topic=absent", "No such input topic, or no permission to read it: absent"),
        ("--replication=3", "Cannot create the missing topics {prefix}.actionable, "),
        ("--input-topic={prefix}.request", "is one of Tocsin's outputs"),
        ("--prefix=a b", "is not a valid topic name"),
    ],
)
def test_an_invalid_option_prints_one_line(harness, option, expected_message):
    placeholders = {"port": find_free_ports(1)[0], "prefix": harness.prefix}
    worker = harness.start_command("worker", option.format(**placeholders))
    assert expected_message.format(**placeholders) in read_fatal_error(worker)
    assert len(worker.read_log().splitlines()) == 1
    assert "hunter2" not in worker.read_log()
