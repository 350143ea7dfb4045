"""Workers that are killed or suspended, or that join and leave the group."""

import random
import signal
import time

import pytest

from tests.stream.kafka.fault_injection import INJECTION_POINTS
from tests.stream.kafka.helpers import (
    build_keys,
    encode_tweets,
    get_assignment,
    unblock_worker,
    wait_for_fault,
    wait_until_balanced,
)
from tests.support.harness import wait_until


@pytest.mark.parametrize("point", INJECTION_POINTS)
def test_sigkill_at_each_step_of_the_commit(harness, point):
    other_worker, killed_worker = harness.start_worker(), harness.start_worker(fault=(point, "SIGKILL"))
    if point != "1-joined":
        wait_until_balanced(other_worker, killed_worker)
    harness.send_messages([b"unreadable", b"unreadable", *encode_tweets(range(1, 201))])
    assert killed_worker.wait(120) == -signal.SIGKILL
    harness.assert_exactly_once(build_keys(range(1, 201)), dead_letter_count=2)


def test_sigkill_at_seeded_random_times(harness):
    rng = random.Random(3)
    workers = [harness.start_worker(), harness.start_worker()]
    with harness.generate_load() as ids:
        for _ in range(3):
            wait_until_balanced(*workers)
            time.sleep(rng.random())  # randomizes the time of the kill; no assertion depends on it
            workers.pop(rng.randrange(2)).kill()
            workers.append(harness.start_worker())
    harness.assert_exactly_once(build_keys(ids))


@pytest.mark.parametrize("point", ["3-scored", "4-archived", "7-checkpointed", "8-offsets-sent"])
def test_a_suspended_worker_resumes_after_its_eviction(harness, point):
    other_worker, suspended_worker = harness.start_worker(), harness.start_worker(fault=(point, "SIGSTOP"))
    wait_until_balanced(other_worker, suspended_worker)
    harness.send_messages(encode_tweets(range(1, 101)))
    wait_for_fault(suspended_worker)
    wait_until_balanced(other_worker)
    harness.wait_for_zero_lag()

    suspended_worker.send_signal(signal.SIGCONT)
    wait_until_balanced(other_worker, suspended_worker)
    harness.send_messages(encode_tweets(range(101, 201)))
    harness.assert_exactly_once(build_keys(range(1, 201)))
    assert suspended_worker.stop() == 0


def test_offsets_of_a_rejected_commit_are_not_added_to_the_next_commit(harness):
    """A batch spans both partitions, and a rebalance revokes one before the batch commits."""
    harness.send_messages(encode_tweets(range(1, 101)))
    slow_worker = harness.start_worker("--session-timeout=60", fault=("7-checkpointed", "block"))
    wait_for_fault(slow_worker)
    other_worker = harness.start_worker()
    wait_until(lambda: get_assignment(other_worker), "the rebalance")
    harness.send_messages(encode_tweets(range(101, 201)))
    unblock_worker(slow_worker)
    harness.assert_exactly_once(build_keys(range(1, 201)))


def test_workers_join_and_leave_under_load_and_no_partition_stalls(harness):
    """dpkp/kafka-python#3131"""
    current_worker = harness.start_worker()
    wait_until_balanced(current_worker)
    with harness.generate_load() as ids:
        for _ in range(2):
            new_worker = harness.start_worker()
            wait_until_balanced(current_worker, new_worker)
            harness.wait_until_archived(len(ids) + 50)
            assert current_worker.stop() == 0
            current_worker = new_worker
            wait_until_balanced(current_worker)
    harness.assert_exactly_once(build_keys(ids))


def test_a_join_started_by_a_metadata_change_is_completed_by_a_later_poll(harness):
    """The leader detects a new partition, and a poll times out while it computes the assignment."""
    leader = harness.start_worker(fault=("assigning", "delay"), env={"METADATA_MAX_AGE_MS": "500"})
    wait_until_balanced(leader)
    with harness.open_raw_admin() as admin:
        admin.create_partitions({harness.input_topics[0]: 3})
    wait_until(lambda: len(get_assignment(leader)) == 3, "all three partitions")
    harness.send_messages(encode_tweets(range(1, 21)), partition=2)
    harness.assert_exactly_once(build_keys(range(1, 21)))


def test_sigterm_finishes_the_batch_commits_and_exits_0(harness):
    harness.send_messages(encode_tweets(range(1, 51)), partition=0)
    worker = harness.start_worker(fault=("3-scored", "SIGTERM"))
    assert worker.wait(120) == 0
    with harness.open_admin() as admin:
        assert harness.get_lag(admin) == 0
    assert harness.get_member_ids() == []
    harness.assert_exactly_once(build_keys(range(1, 51)))


def test_a_slow_batch_does_not_get_the_worker_evicted(harness):
    """PostHog/posthog#55518. The backlog also fills the pipeline, so the worker must pause."""
    harness.send_messages(encode_tweets(range(1, 201)))
    worker = harness.start_worker(
        "--batch-size=10", fault=("2-polled", "block"), env={"MAX_POLL_INTERVAL_MS": "4000"}
    )
    wait_for_fault(worker)
    member_ids = harness.get_member_ids()
    wait_until(
        lambda: worker.get_metric("tocsin_stalled_seconds") > 6, "the batch to exceed the poll interval"
    )
    assert harness.get_member_ids() == member_ids != []
    unblock_worker(worker)
    harness.assert_exactly_once(build_keys(range(1, 201)))
    assert harness.get_member_ids() == member_ids
