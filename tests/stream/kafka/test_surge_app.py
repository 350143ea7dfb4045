"""`tocsin surge`, compared with the alerts of the embedded replay."""

import asyncio
from unittest.mock import AsyncMock, Mock
from uuid import uuid4

import orjson

from tests.stream.kafka.helpers import (
    encode_burst,
    encode_tweet,
    encode_tweet_at,
    run_replay,
    unblock_worker,
    wait_for_fault,
    wait_for_status,
    wait_until_balanced,
)
from tests.support.archives import build_triage
from tests.support.harness import wait_until
from tocsin.schemas.records import serialize_record
from tocsin.stream.kafka.surge.detection import DetectionLoop
from tocsin.stream.service.health import Health


def compute_embedded_alerts(tmp_path):
    (tmp_path / "posts.jsonl").write_bytes(b"\n".join(encode_burst()))
    run_replay(tmp_path / "posts.jsonl", "--out", tmp_path)
    alerts = [orjson.loads(line) for line in (tmp_path / "topics/surges.jsonl").read_bytes().splitlines()]
    assert alerts
    return sort_by_key(alerts)


def sort_by_key(alerts):
    return sorted(alerts, key=lambda alert: alert["key"])


def start_surge_app(harness):
    surge = harness.start_service("surge", env={"CHECKS_BEFORE_WARNING": "8"})
    wait_for_status(surge, "/readyz", 200)
    return surge


def wait_for_alerts(harness, alert_count):
    wait_until(lambda: len(harness.read_records("surges")) >= alert_count, f"{alert_count} alerts")
    return sort_by_key(harness.read_records("surges"))


def test_a_paced_replay_gives_the_embedded_alerts_once_even_across_a_restart(harness, tmp_path):
    expected = compute_embedded_alerts(tmp_path)
    harness.start_worker()
    surge = start_surge_app(harness)
    run_replay(
        tmp_path / "posts.jsonl", "--kafka", harness.servers, "--prefix", harness.prefix, "--speed=1500"
    )
    assert wait_for_alerts(harness, len(expected)) == expected

    harness.send_messages([encode_tweet_at(1000, minute=0), encode_tweet(1001, created_at=None)])
    for fate in "late", "undated":
        wait_until(lambda fate=fate: surge.get_metric("tocsin_surge_posts_total", fate=fate) == 1, fate)
    assert surge.get_metric("tocsin_surge_posts_total", fate="counted") == len(encode_burst())

    surge.kill()
    surge = start_surge_app(harness)
    wait_until(
        lambda: surge.get_metric("tocsin_surge_posts_total") == len(encode_burst()) + 2,
        "all posts to be read again",
    )
    round_count = surge.get_metric("tocsin_step_seconds_count")
    wait_until(lambda: surge.get_metric("tocsin_step_seconds_count") >= round_count + 2, "a complete round")
    assert sort_by_key(harness.read_records("surges")) == expected
    assert surge.stop() == 0


def test_alerts_continue_after_topics_are_deleted(harness, tmp_path):
    expected, burst = compute_embedded_alerts(tmp_path), encode_burst()
    worker = harness.start_worker()
    surge = start_surge_app(harness)
    harness.send_messages(burst[:20])
    wait_until(lambda: surge.get_metric("tocsin_surge_posts_total") == 20, "the baseline")
    assert worker.stop() == 0
    for start_count, short_names in enumerate([["surges"], ["request", "report"]], 2):
        with harness.open_raw_admin() as admin:
            admin.delete_topics(harness.topics.get_names(short_names))
        wait_until(
            lambda count=start_count: len(surge.find_log_entries("started")) >= count, "a reconnection"
        )
        wait_for_status(surge, "/readyz", 200)
    harness.start_worker()
    harness.send_messages(burst[20:])
    assert wait_for_alerts(harness, len(expected)) == expected
    assert surge.stop() == 0


def test_liveness_fails_while_the_reader_is_behind_and_receives_nothing(monkeypatch):
    reader, health = Mock(message_count=0, has_consumed=AsyncMock(return_value=False)), Health()
    loop = DetectionLoop(Mock(), reader, Mock(), health)
    clock = Mock()
    monkeypatch.setattr("tocsin.stream.service.health.time", clock)
    for now, message_count, is_alive in (0, 0, True), (50, 9, True), (100, 9, True), (120, 9, False):
        clock.monotonic.return_value, reader.message_count = now, message_count
        assert not asyncio.run(loop._has_reader_consumed({}))
        assert health.is_alive == is_alive


def test_edits_and_republished_posts_raise_no_alert(harness):
    def send_post(id, minute, type_name, headers=(), **fields):
        post = build_triage(id, minute=minute).model_copy(
            update={"intent": "Request", "types": [type_name], "story": uuid4().hex} | fields
        )
        topic = harness.topics.get_name("request")
        harness.producer.send(topic, serialize_record(post), b"key", headers=list(headers), partition=0).get(
            60
        )

    start_surge_app(harness)
    for id in 1, 2:
        send_post(id, 0, "Baseline")
    for index in range(6):
        send_post(10, 20, "EditedInPlace")
        send_post(20 + index, 20, "EditedOnX", replaces=["x:1"])
        send_post(30 + index, 20, "Republished", [("update", b"republish")])
        send_post(40 + index, 21, "New")
    send_post(50, 60, "Baseline")  # advances the event's clock
    assert [alert["type"] for alert in wait_for_alerts(harness, 1)] == ["New"]


def test_alerts_wait_for_a_lagging_partition_and_equal_the_embedded_alerts(harness, tmp_path):
    expected = compute_embedded_alerts(tmp_path)
    slow_worker = harness.start_worker(fault=("3-scored", "block"))
    wait_until_balanced(slow_worker, harness.start_worker())
    surge = start_surge_app(harness)
    harness.send_messages(encode_burst())
    wait_for_fault(slow_worker)
    wait_until(
        lambda: surge.get_metric("tocsin_surge_posts_total") == len(encode_burst()) // 2, "the fast partition"
    )

    def is_waiting_for_workers():
        return bool(surge.find_log_entries("alerts are waiting for the workers"))

    # An app that ignores the lag completes more rounds, and so counts the fast partition's posts alone.
    round_count = surge.get_metric("tocsin_step_seconds_count")
    wait_until(
        lambda: is_waiting_for_workers() or surge.get_metric("tocsin_step_seconds_count") >= round_count + 3,
        "the app to wait for the workers, or to complete three rounds",
    )
    assert is_waiting_for_workers()
    assert (surge.fetch_path("/readyz")[0], surge.fetch_path("/healthz")[0]) == (503, 200)
    assert harness.read_records("surges") == []

    unblock_worker(slow_worker)
    assert wait_for_alerts(harness, len(expected)) == expected
    assert surge.get_metric("tocsin_surge_posts_total", fate="late") == 0
