"""Outages of the broker and the database. Tests that stop a server start a dedicated one."""

import signal

import pytest

from deploy.services.broker import Broker
from deploy.services.database import Database
from deploy.services.scratch import run_scratch_cluster
from tests.stream.kafka.helpers import (
    build_keys,
    encode_tweets,
    unblock_worker,
    wait_for_fault,
    wait_for_status,
    wait_until_balanced,
)
from tests.support.harness import wait_until


def run_server(server):
    try:
        server.start()
        yield server
    finally:
        server.remove()


@pytest.fixture
def dedicated_database():
    yield from run_server(Database.create())


@pytest.fixture
def dedicated_broker():
    yield from run_server(Broker.create())


def assert_unready_but_alive(worker):
    wait_for_status(worker, "/readyz", 503)
    assert worker.fetch_path("/healthz")[0] == 200


def assert_outage_logged_once(worker, service):
    wait_for_status(worker, "/readyz", 200)
    messages = [
        entry["message"] for entry in worker.find_log_entries("outage") if entry["service"] == service
    ]
    assert messages == ["outage: waiting for it to end", "outage over"]


@pytest.mark.slow
def test_a_worker_resumes_after_a_postgres_restart(dedicated_database, kafka, prefix, create_harness):
    harness = create_harness(kafka, dedicated_database.url, prefix)
    worker = harness.start_worker("--batch-size=20")
    wait_until_balanced(worker)
    member_ids = harness.get_member_ids()
    with harness.generate_load() as ids:
        harness.wait_until_archived(50)
        dedicated_database.stop("immediate")
        assert_unready_but_alive(worker)
        target_count = len(ids) + 400
        wait_until(lambda: len(ids) > target_count, "a backlog")
        dedicated_database.start()
    harness.assert_exactly_once(build_keys(ids))
    assert_outage_logged_once(worker, "archive")
    assert harness.get_member_ids() == member_ids
    assert dedicated_database.password not in worker.read_log()

    dedicated_database.stop()  # an idle worker also detects the outage, and still exits with 0
    assert_unready_but_alive(worker)
    assert worker.stop() == 0


@pytest.mark.slow
def test_workers_resume_after_a_broker_restart(dedicated_broker, postgres, create_harness):
    """The broker is killed while one worker is about to commit and the other is idle."""
    harness = create_harness(dedicated_broker.address, postgres, "tocsin")
    busy_worker, idle_worker = harness.start_worker(fault=("8-offsets-sent", "block")), harness.start_worker()
    wait_until_balanced(busy_worker, idle_worker)
    harness.send_messages(encode_tweets(range(1, 201)))
    wait_for_fault(busy_worker)
    dedicated_broker.stop(signal.SIGKILL)
    unblock_worker(busy_worker)
    for worker in busy_worker, idle_worker:
        assert_unready_but_alive(worker)

    dedicated_broker.start()
    harness.send_messages(encode_tweets(range(201, 401)))
    harness.assert_exactly_once(build_keys(range(1, 401)))
    for worker in busy_worker, idle_worker:
        assert_outage_logged_once(worker, "kafka")


@pytest.mark.slow
def test_topics_have_three_replicas_and_survive_the_loss_of_a_broker(postgres, create_harness):
    with run_scratch_cluster(3) as brokers:
        harness = create_harness(",".join(broker.address for broker in brokers), postgres, "tocsin")
        worker = harness.start_worker("--session-timeout=10")
        harness.send_messages(encode_tweets(range(1, 101)))
        harness.wait_for_zero_lag()
        names = harness.topics.get_names([*harness.output_short_names, "raw", "dead"])
        with harness.open_raw_admin() as raw_admin, harness.open_admin() as admin:
            partitions = [
                entry for topic in raw_admin.describe_topics(names) for entry in topic["partitions"]
            ]
            assert {len(partition["replica_nodes"]) for partition in partitions} == {3}
            assert {topic["min.insync.replicas"] for topic in admin.get_topic_settings(names).values()} == {
                "2"
            }
        brokers[0].stop(signal.SIGKILL)
        harness.send_messages(encode_tweets(range(101, 201)))
        harness.wait_for_zero_lag(300)
        harness.assert_exactly_once(build_keys(range(1, 201)))
        assert worker.stop() == 0
        harness.close_producer()


def test_a_worker_reconnects_after_its_database_connections_are_terminated(harness):
    """getsentry/self-hosted#4038"""
    worker = harness.start_worker()
    wait_until_balanced(worker)
    worker_condition = "application_name = 'tocsin' AND datname = current_database()"
    with harness.generate_load() as ids:
        for _ in range(10):
            harness.wait_until_archived(len(ids) + 10)
            assert harness.execute_sql(
                f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {worker_condition}"
            )
    harness.assert_exactly_once(build_keys(ids))


def test_a_deleted_topic_is_recreated(harness):
    """nv-morpheus/Morpheus#1491"""
    worker = harness.start_worker()
    wait_until_balanced(worker)
    dead_topic = harness.topics.get_name("dead")
    with harness.open_raw_admin() as admin:
        admin.delete_topics([dead_topic])
        harness.send_messages([b"unreadable", *encode_tweets(range(1, 21))])
        harness.wait_for_zero_lag()
    harness.assert_exactly_once(build_keys(range(1, 21)), dead_letter_count=1)


def test_healthz_fails_while_a_commit_is_blocked(harness):
    worker = harness.start_worker(
        "--session-timeout=60", fault=("8-offsets-sent", "block"), env={"LIVENESS_TIMEOUT_SECONDS": "2"}
    )
    wait_for_status(worker, "/readyz", 200)
    harness.send_messages(encode_tweets(range(1, 21)))
    wait_for_fault(worker)
    wait_for_status(worker, "/healthz", 503)
    unblock_worker(worker)
    wait_for_status(worker, "/healthz", 200)
    harness.assert_exactly_once(build_keys(range(1, 21)))
