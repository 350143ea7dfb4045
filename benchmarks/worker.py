"""Throughput of `tocsin worker` and `tocsin surge`: `python -m benchmarks.worker FILE`.

Requires `make services`. FILE has one raw post per line, without duplicates.
Kafka and Postgres share the cores with the command.
"""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.harness import Harness, Process, wait_until

TIMEOUT_SECONDS = 3600


class Measurement(NamedTuple):
    post_count: int
    seconds: float  # excludes start-up
    peak_megabytes: float

    @property
    def rate(self) -> float:
        return self.post_count / self.seconds

    def __str__(self) -> str:
        return f"{self.post_count:,} posts at {self.rate:,.0f} per second, in {self.peak_megabytes:.0f} MB"


def measure_worker(file: Path, *options: str) -> Measurement:
    """One worker, from its partition assignment until it has committed a backlog of all of `file`."""
    with Harness.open_on_local_services() as harness:
        return _measure_backlog(harness, file, *options)


def measure_surge(file: Path) -> Measurement:
    """The surge app, from its start to the end of its first round over the output of a worker."""
    with Harness.open_on_local_services() as harness:
        _measure_backlog(harness, file)
        ((post_count,),) = harness.execute_sql("SELECT count(*) FROM posts")
        surge = harness.start_command("surge", "--metrics-port=0")
        surge.wait_for_log_entry("started")
        start_time = time.monotonic()
        wait_until(
            lambda: surge.get_metric("tocsin_surge_posts_total") >= post_count,
            "all posts to be read",
            TIMEOUT_SECONDS,
        )
        round_count = surge.get_metric("tocsin_step_seconds_count")
        wait_until(
            lambda: surge.get_metric("tocsin_step_seconds_count") > round_count, "the round", TIMEOUT_SECONDS
        )
        return _stop_and_measure(surge, post_count, start_time)


def _measure_backlog(harness: Harness, file: Path, *options: str) -> Measurement:
    post_count = harness.send_file(file)
    worker = harness.start_command("worker", *options)
    worker.wait_for_log_entry("assigned")
    start_time = time.monotonic()
    harness.wait_for_zero_lag(TIMEOUT_SECONDS)
    return _stop_and_measure(worker, post_count, start_time)


def _stop_and_measure(process: Process, post_count: int, start_time: float) -> Measurement:
    measurement = Measurement(post_count, time.monotonic() - start_time, process.get_memory_megabytes())
    assert process.stop() == 0
    return measurement


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    path = parser.parse_args().file
    print(f"worker  {measure_worker(path)}")
    print(f"surge   {measure_surge(path)}")
