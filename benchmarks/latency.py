"""Latency from produce to a `read_committed` consumer: `python -m benchmarks.latency FILE`.

Requires `make services`. FILE has one raw post per line, without duplicates. The producer, the consumer,
Kafka, Postgres and the worker all share the machine.
"""

import argparse
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.worker import measure_worker
from tests.support.harness import Harness
from tocsin.ingest.parser import parse_message
from tocsin.schemas.records import Post

WARM_UP_POST_COUNT = 500
ISOLATED_POST_COUNT = 40
ISOLATED_POST_RATE = 1.7  # posts per second; not synchronized with any timer


def measure_latencies(
    harness: Harness, consumer: Any, posts: Sequence[tuple[bytes, bytes]], rate: float
) -> list[float]:
    """Milliseconds per post, from its scheduled send time, so that a delayed producer is included."""
    start_time = time.monotonic()
    send_times = {key: start_time + index / rate for index, (key, _) in enumerate(posts)}

    def send_posts() -> None:
        for key, value in posts:
            if (delay := send_times[key] - time.monotonic()) > 0:
                time.sleep(delay)
            harness.producer.send(harness.input_topics[0], value, key)

    latencies_ms: list[float] = []
    deadline = start_time + len(posts) / rate + 120
    with ThreadPoolExecutor(1) as pool:
        send_future = pool.submit(send_posts)
        pending_keys = set(send_times)
        while pending_keys:
            assert time.monotonic() < deadline, f"{len(pending_keys)} posts were not received"
            polled = consumer.poll(100, 5000)
            received_keys = pending_keys & {
                message.key for messages in polled.values() for message in messages
            }
            latencies_ms += [(time.monotonic() - send_times[key]) * 1000 for key in received_keys]
            pending_keys -= received_keys
        send_future.result()
    return latencies_ms


def print_percentiles(label: str, latencies_ms: Sequence[float], target_ms: int) -> None:
    p50, p99 = np.percentile(latencies_ms, [50, 99])
    details = f"target {target_ms}; {len(latencies_ms):,} posts"
    print(f"{label:<26} p50 {p50:4.0f} ms   p99 {p99:4.0f} ms   ({details})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rate", type=float, help="posts per second; default: half the measured maximum")
    parser.add_argument("--seconds", type=float, default=30)
    arguments = parser.parse_args()
    rate = arguments.rate or measure_worker(arguments.file).rate / 2
    lines = arguments.file.read_bytes().splitlines()
    lines_by_key = {
        post.key.encode(): line
        for line in lines
        for post in parse_message(line, "")
        if isinstance(post, Post)
    }
    posts = list(lines_by_key.items())

    with Harness.open_on_local_services() as harness:
        harness.start_command("worker").wait_for_log_entry("assigned")
        with closing(harness.create_consumer(harness.output_short_names)) as consumer:
            measure_latencies(harness, consumer, posts[:WARM_UP_POST_COUNT], rate)
            posts = posts[WARM_UP_POST_COUNT:]
            load_posts = posts[ISOLATED_POST_COUNT:][: int(rate * arguments.seconds)]
            latencies_ms = measure_latencies(harness, consumer, load_posts, rate)
            print_percentiles(f"at {rate:,.0f} posts per second", latencies_ms, 250)
            latencies_ms = measure_latencies(
                harness, consumer, posts[:ISOLATED_POST_COUNT], ISOLATED_POST_RATE
            )
            print_percentiles("an isolated post", latencies_ms, 100)


if __name__ == "__main__":
    main()
