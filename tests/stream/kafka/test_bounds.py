"""Batches and transactions are bounded by records and bytes, whatever one message contains or causes."""

import signal
from itertools import batched
from unittest.mock import Mock

import orjson
import pytest

from tests.stream.kafka.helpers import (
    TEXTS,
    build_keys,
    encode_deletion,
    encode_tweet,
    encode_tweets,
    wait_for_status,
    wait_until_balanced,
)
from tests.support.harness import wait_until
from tests.support.layouts import build_x_v2_post
from tocsin.stream.kafka.batch_limit import SUCCESSES_BEFORE_DOUBLING, BatchLimit
from tocsin.stream.kafka.consumer import MAX_POLL_MESSAGES
from tocsin.stream.service.health import Health

pytestmark = pytest.mark.slow


def encode_page(ids):
    return orjson.dumps({"data": [build_x_v2_post(str(id), TEXTS[id % len(TEXTS)]) for id in ids]})


def create_insert_trigger(harness, statement):
    """Run the PL/pgSQL `statement` after each insert into `posts`. `inserted` has the new rows."""
    harness.execute_sql(
        "CREATE FUNCTION on_insert() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN {statement}; RETURN NULL; END $$; "
        "CREATE TRIGGER on_insert AFTER INSERT ON posts REFERENCING NEW TABLE AS inserted "
        "EXECUTE FUNCTION on_insert()"
    )


def get_commit_count(worker):
    return worker.get_metric("tocsin_step_seconds_count", step="commit")


def wait_for_cause(worker, message_prefix, cause):
    """Other entries may precede it on a slow machine."""
    wait_until(
        lambda: any(cause in entry["cause"] for entry in worker.find_log_entries(message_prefix)), cause
    )


def test_the_tombstones_of_many_reposts_are_split_across_transactions(harness):
    original, ids = orjson.loads(encode_tweet(1)), range(1, 601)
    worker = harness.start_worker("--session-timeout=10", "--batch-size=100")
    harness.send_messages([encode_tweet(1), *(encode_tweet(id, retweeted_status=original) for id in ids[1:])])
    harness.wait_for_zero_lag()
    commit_count = get_commit_count(worker)
    harness.send_messages([encode_deletion(1), encode_deletion(1), encode_tweet(9000)])
    harness.assert_exactly_once(build_keys([9000]), changed_keys=build_keys(ids))
    wait_until(lambda: get_commit_count(worker) >= commit_count + 6, "one commit per 100 posts")
    values = [message.value for message in harness.iter_messages(*harness.output_short_names)]
    assert values.count(None) == len([value for value in values if value and b'"x:9000"' not in value])


def test_one_message_of_many_bad_items_is_split_across_transactions(harness):
    worker = harness.start_worker("--session-timeout=10")
    harness.send_messages([orjson.dumps(list(range(3000))), encode_tweet(1)], partition=0)
    harness.assert_exactly_once(build_keys([1]), dead_letter_count=3000)
    assert len({message.key for message in harness.iter_messages("dead")}) == 3000
    assert worker.get_metric("tocsin_batch_size_count") >= 3000 / 512


def test_a_backlog_of_pages_is_batched_by_posts_and_takes_under_500_megabytes(harness):
    """There are more pages than one poll returns."""
    ids = range(1, 100 * (MAX_POLL_MESSAGES + 6) + 1)
    harness.send_messages(map(encode_page, batched(ids, 100, strict=True)))
    worker = harness.start_worker("--session-timeout=10")
    harness.wait_for_zero_lag(600)
    harness.assert_exactly_once(build_keys(ids))
    assert worker.get_metric("tocsin_batch_size_count") >= len(ids) / 512
    assert worker.get_memory_megabytes() < 500


def test_a_worker_resumes_inside_a_message(harness):
    """The page also repeats a post of the first transaction in a later one."""
    harness.send_messages([encode_page([*range(1, 31), 1])], partition=0)
    assert (
        harness.start_worker("--batch-size=10", fault=("8-committed", "SIGKILL")).wait(120) == -signal.SIGKILL
    )
    harness.start_worker("--batch-size=7")
    harness.assert_exactly_once(build_keys(range(1, 31)))


def test_a_batch_that_times_out_in_the_archive_is_split(harness):
    harness.execute_sql(f"ALTER DATABASE {harness.engine.url.database} SET statement_timeout = '2s'")
    worker = harness.start_worker()
    wait_until_balanced(worker)
    create_insert_trigger(harness, "PERFORM pg_sleep(60) WHERE (SELECT count(*) FROM inserted) > 30")
    harness.send_messages([encode_page(range(1, 41))])
    harness.assert_exactly_once(build_keys(range(1, 41)))
    wait_for_cause(worker, "failed", "statement timeout")
    assert not worker.find_log_entries("outage")


def test_a_batch_that_outlasts_the_transaction_timeout_is_split(harness):
    harness.send_messages([orjson.dumps(list(range(40)))])
    worker = harness.start_worker("--session-timeout=2", fault=("large-transaction", "delay"))
    harness.assert_exactly_once([], dead_letter_count=40)
    assert 20 in [entry["batch_size"] for entry in worker.find_log_entries("failed")]


def test_the_batch_size_recovers_after_a_split():
    limit = BatchLimit(512)
    limit.attempted_size = 300
    limit.record_failure()
    limit.record_failure()  # outside a batch
    assert limit.size == 150
    for _ in range(2 * SUCCESSES_BEFORE_DOUBLING):
        limit.record_success()
    assert limit.size == 512


def test_healthz_fails_and_the_log_names_the_cause_while_no_batch_commits(harness):
    worker = harness.start_worker(env={"LIVENESS_TIMEOUT_SECONDS": "3"})
    wait_until_balanced(worker)
    create_insert_trigger(harness, "RAISE disk_full USING MESSAGE = 'no space left on device'")
    harness.send_messages(encode_tweets(range(1, 21)))
    wait_for_cause(worker, "no progress", "no space left on device")
    assert worker.fetch_path("/healthz")[0] == 503
    assert not worker.find_log_entries("outage")

    harness.execute_sql("DROP TRIGGER on_insert ON posts")
    harness.assert_exactly_once(build_keys(range(1, 21)))
    wait_for_status(worker, "/healthz", 200)


def test_a_stall_is_logged_again_once_its_cause_is_known(monkeypatch):
    health, logger = Health(), Mock()
    monkeypatch.setattr("tocsin.stream.service.health.logger", logger)
    monkeypatch.setattr("tocsin.stream.service.health.LIVENESS_TIMEOUT_SECONDS", 0)

    def iter_wait_results():
        yield from (False, False)
        health.report_failure("disk full")
        yield from (False, False, True)

    health.log_stalls(Mock(wait=Mock(side_effect=iter_wait_results())))
    assert [call.kwargs["cause"] for call in logger.error.call_args_list][1:] == ["disk full"]
