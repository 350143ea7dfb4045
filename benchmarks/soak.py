"""Exactly-once delivery under repeated kills: `python -m benchmarks.soak`, after `make services`.

One worker runs throughout, and its memory must not grow. A second worker is started and killed repeatedly,
each time at a seeded random point in a burst of posts. The soak starts its own Kafka cluster. If that has
three brokers or more, the workers' group coordinator is killed during the middle burst, and stays down.
"""

import argparse
import random
import signal
import time
from contextlib import closing
from statistics import median

import orjson
from kafka import KafkaAdminClient

from deploy.services.broker import Broker
from deploy.services.scratch import create_scratch_database, read_addresses, run_scratch_cluster
from tests.support.harness import Harness, wait_until

WORDS = ["flood", "water", "rising", "help", "need", "boat", "road", "closed", "trapped", "roof", "pray"]
WORKER_COMMAND = ("worker", "--session-timeout=6")


def encode_random_tweet(id: int, rng: random.Random) -> bytes:
    return orjson.dumps({"id_str": str(id), "text": " ".join(rng.choices(WORDS, k=18)), "user": {}})


def kill_coordinator(harness: Harness, brokers: list[Broker]) -> None:
    with KafkaAdminClient(**harness.connection.get_client_options()) as admin:
        node_id = admin.describe_topics(["__consumer_offsets"])[0]["partitions"][0]["leader_id"]
    brokers[node_id - 1].stop(signal.SIGKILL)
    print(f"killed broker {node_id} of {len(brokers)}", flush=True)


def kill_worker_during_burst(
    harness: Harness, ids: range, rng: random.Random, brokers: list[Broker] | None
) -> None:
    """With `brokers`, first kill one of them."""
    worker = harness.start_command(*WORKER_COMMAND)
    wait_until(
        lambda: any(entry["partitions"] for entry in worker.find_log_entries("assigned")),
        "a partition assignment",
    )
    harness.send_messages(encode_random_tweet(id, rng) for id in ids)
    with harness.open_admin() as admin:
        target_lag = harness.get_lag(admin) * rng.uniform(0.3, 1)
    if brokers:
        kill_coordinator(harness, brokers)
    harness.wait_for_lag(target_lag, 600)
    time.sleep(rng.random() / 10)
    worker.kill()
    harness.wait_for_zero_lag(600)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=int, default=200_000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--brokers", type=int, default=3)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng, ids, memory_samples = random.Random(arguments.seed), range(1, arguments.posts + 1), []
    with (
        create_scratch_database(read_addresses()[1]) as archive_url,
        run_scratch_cluster(arguments.brokers) as brokers,
        closing(Harness(",".join(broker.address for broker in brokers), archive_url, "soak")) as harness,
    ):
        surviving_worker = harness.start_command(*WORKER_COMMAND)
        for kill_index in range(arguments.kills):
            kills_broker = len(brokers) >= 3 and kill_index == arguments.kills // 2
            burst_ids = ids[kill_index :: arguments.kills]
            kill_worker_during_burst(harness, burst_ids, rng, brokers if kills_broker else None)
            assert surviving_worker.poll() is None, surviving_worker.read_log()
            memory_samples.append(surviving_worker.get_memory_megabytes("VmRSS"))
            print(f"kill {kill_index + 1}: the surviving worker uses {memory_samples[-1]:.0f} MB", flush=True)
        harness.assert_exactly_once([f"x:{id}" for id in ids])
    print(f"{arguments.posts:,} posts and {arguments.kills} kills: none lost, none repeated")
    quarter_size = max(1, len(memory_samples) // 4)  # the first quarter is cache warm-up
    early_megabytes, late_megabytes = (
        median(memory_samples[quarter_size:][:quarter_size] or memory_samples),
        median(memory_samples[-quarter_size:]),
    )
    print(f"memory: {early_megabytes:.0f} MB in the second quarter, {late_megabytes:.0f} MB in the last")
    assert late_megabytes <= early_megabytes * 1.1, "memory grew by more than 10%"


if __name__ == "__main__":
    main()
