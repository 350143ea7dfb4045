import sys
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count

import orjson
from kafka import KafkaAdminClient

from tests.support.commands import run_tocsin
from tests.support.harness import Harness, wait_until
from tocsin.stream.kafka.config import TopicConfig

TEXTS = [
    "Three of us are trapped on the barn roof, please send a boat",
    "The river is over the mill bridge and the road is closed",
    "Volunteers needed to fill sandbags at the school",
    "Praying for everyone in the valley tonight",
]
NO_FAULT = ("never", "none")


def run_replay(*arguments):
    return run_tocsin("replay", *arguments, check=True).stdout


def encode_tweet(id, text=None, **fields):
    text = f"{TEXTS[id % len(TEXTS)]} {id}" if text is None else text
    user = {"id_str": "7", "screen_name": "sim_yarrow"}
    created_at = "Mon Feb 17 05:02:13 +0000 2020"
    return orjson.dumps({"id_str": str(id), "text": text, "created_at": created_at, "user": user} | fields)


def encode_tweets(ids):
    return [encode_tweet(id) for id in ids]


def encode_tweet_at(id, minute):
    created_at = datetime(2020, 2, 17, 5, tzinfo=UTC) + timedelta(minutes=minute)
    return encode_tweet(id, created_at=f"{created_at:%a %b %d %H:%M:%S +0000 %Y}")


def encode_burst():
    """Tweets in time order, with ids from 1: a low rate for 90 minutes, and a burst after the first hour."""
    minutes = sorted([*range(0, 90, 3), *(61 + index / 30 for index in range(100))])
    return [encode_tweet_at(id, minute) for id, minute in enumerate(minutes, 1)]


def encode_deletion(id):
    return orjson.dumps({"delete": {"status": {"id_str": str(id), "user_id_str": "7"}}})


def build_keys(ids):
    return [f"x:{id}" for id in ids]


class FaultHarness(Harness):
    """A Harness whose commands run under fault_injection.py, with a metrics port."""

    def start_service(self, *arguments, fault=NO_FAULT, env=None):
        flag_path = self.log_directory / f"{len(self.processes)}.flag"
        launcher = [sys.executable, "-m", "tests.stream.kafka.fault_injection", *fault, str(flag_path)]
        process = self.start_command(*arguments, "--metrics-port=0", launcher=launcher, env=env)
        process.flag_path = flag_path
        return process

    def start_worker(self, *options, fault=NO_FAULT, env=None):
        return self.start_service("worker", "--session-timeout=3", *options, fault=fault, env=env)

    def open_raw_admin(self):
        return KafkaAdminClient(**self.connection.get_client_options())

    def get_member_ids(self):
        with self.open_raw_admin() as admin:
            members = admin.describe_groups([self.group])[self.group]["members"]
        return sorted(member["member_id"] for member in members)

    def recreate_topic(self, short_name, partition_count=2):
        with self.open_raw_admin() as admin:
            admin.delete_topics([self.topics.get_name(short_name)])
        with self.open_admin() as admin:
            wait_until(lambda: self.topics.get_name(short_name) not in admin.list_topics(), "the deletion")
            admin.create_topics(TopicConfig(self.prefix, partition_count), [short_name])
        self.close_producer()  # its sequence numbers belong to the deleted topic

    def wait_until_archived(self, post_count):
        wait_until(
            lambda: self.execute_sql("SELECT count(*) FROM posts")[0][0] >= post_count,
            f"{post_count} archived posts",
        )

    @contextmanager
    def generate_load(self):
        """Send up to 200 posts per second. Yields the list of the ids sent so far."""
        ids, stop_event = [], threading.Event()

        def send_until_stopped():
            for first_id in count(1, 10):
                self.send_messages(encode_tweets(range(first_id, first_id + 10)))
                ids.extend(range(first_id, first_id + 10))
                if stop_event.wait(0.05):
                    return

        sender = threading.Thread(target=send_until_stopped)
        sender.start()
        try:
            yield ids
        finally:
            stop_event.set()
            sender.join()


def get_assignment(worker):
    """The partitions that `worker` last logged, as `topic[index]`."""
    assert worker.poll() is None, worker.read_log()
    entries = worker.find_log_entries("assigned")
    return entries[-1]["partitions"] if entries else []


def wait_until_balanced(*workers):
    """Wait until the two input partitions are evenly assigned to `workers`."""
    wait_until(
        lambda: all(len(get_assignment(worker)) == 2 // len(workers) for worker in workers),
        "an even assignment",
    )


def wait_for_fault(worker):
    wait_until(lambda: worker.poll() is not None or worker.flag_path.exists(), "the fault")
    assert worker.flag_path.exists(), worker.read_log()


def unblock_worker(worker):
    worker.flag_path.unlink()


def wait_for_status(process, path, status):
    wait_until(lambda: process.fetch_path(path)[0] == status, f"{path} to return {status}")


def read_fatal_error(process):
    """Wait for exit code 1, and return the only line of the log that is not JSON."""
    assert process.wait(120) == 1
    (line,) = [line for line in process.read_log().splitlines() if not line.startswith("{")]
    assert line.startswith("tocsin: ")
    return line
