"""Runs real workers against the real broker and database, and checks exactly-once delivery."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import batched
from pathlib import Path
from typing import Any, Self

import orjson
from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import RetriableError
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import create_engine, text

from deploy.services.scratch import create_scratch_database, create_scratch_prefix, read_addresses
from tocsin.model import Classifier
from tocsin.schemas.records import Triage
from tocsin.stream.kafka.admin import AdminClient
from tocsin.stream.kafka.config import TopicConfig
from tocsin.stream.kafka.connection import Connection

TOCSIN = (str(Path(sys.executable).with_name("tocsin")),)
ROOT = Path(__file__).resolve().parents[2]


def wait_until(condition: Callable[[], object], description: str, timeout_seconds: float = 120) -> None:
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"timed out after {timeout_seconds} s waiting for {description}")
        time.sleep(0.1)


class Process(subprocess.Popen[bytes]):
    """A running command whose output goes to `log_path`."""

    def __init__(self, command: Sequence[str], log_path: Path, env: Mapping[str, str]) -> None:
        self.log_path = log_path
        with log_path.open("wb") as output:
            super().__init__(command, stdout=output, stderr=output, env=os.environ | env, cwd=ROOT)

    def read_log(self) -> str:
        return self.log_path.read_text()

    def find_log_entries(self, message_prefix: str) -> list[dict[str, Any]]:
        """Raises unless every complete line of the log is JSON."""
        entries = map(orjson.loads, self.log_path.read_bytes().split(b"\n")[:-1])
        return [entry for entry in entries if entry["message"].startswith(message_prefix)]

    def wait_for_log_entry(self, message_prefix: str) -> dict[str, Any]:
        wait_until(lambda: self.poll() is not None or self.find_log_entries(message_prefix), message_prefix)
        assert self.poll() is None, self.read_log()
        return self.find_log_entries(message_prefix)[-1]

    def fetch_path(self, path: str) -> tuple[int, str]:
        """GET `path` from the process's --metrics-port, and return the status and body."""
        port = self.wait_for_log_entry("serving")["port"]
        with closing(HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def get_metric(self, name: str, **labels: str) -> float:
        """The sum of the samples that have these `labels`."""
        families = text_string_to_metric_families(self.fetch_path("/metrics")[1])
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def stop(self) -> int:
        """Send SIGTERM, and return the exit code."""
        self.terminate()
        return self.wait(60)

    def get_memory_megabytes(self, field: str = "VmHWM") -> float:
        """Peak resident memory, or with `field="VmRSS"` current resident memory. Linux only."""
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024


class Harness:
    """One consumer group, with its own topics and database."""

    def __init__(self, servers: str, archive_url: str, prefix: str, partition_count: int = 2) -> None:
        self.servers, self.archive_url, self.prefix = servers, archive_url, prefix
        self.topics, self.connection = TopicConfig(prefix, partition_count), Connection.from_servers(servers)
        self.group, self.schema = prefix, "public"
        self.input_topics = [self.topics.get_name("raw")]
        self.output_short_names = Classifier.load().taxonomy.topics
        self.engine = create_engine(archive_url, pool_pre_ping=True, isolation_level="AUTOCOMMIT")
        self.processes: list[Process] = []
        self.log_directory = Path(tempfile.mkdtemp())
        self._producer: Any = None
        with self.open_admin() as admin:
            admin.create_topics(self.topics, ["raw"])

    @classmethod
    @contextmanager
    def open_on_local_services(cls) -> Iterator[Self]:
        servers, postgres_url = read_addresses()
        with (
            create_scratch_database(postgres_url) as archive_url,
            create_scratch_prefix(servers) as prefix,
            closing(cls(servers, archive_url, prefix)) as harness,
        ):
            yield harness

    def close(self) -> None:
        for process in self.processes:
            process.kill()
            process.wait()
        self.close_producer()
        self.engine.dispose()
        shutil.rmtree(self.log_directory)

    def close_producer(self) -> None:
        if self._producer:
            self._producer.close()
        self._producer = None

    def open_admin(self) -> AdminClient:
        return AdminClient(self.connection)

    def start_command(
        self, *arguments: str, launcher: Sequence[str] = TOCSIN, env: Mapping[str, str] | None = None
    ) -> Process:
        """Start a `tocsin` command that uses this harness's broker, archive, prefix and group."""
        default_env = {
            "TOCSIN_KAFKA": self.servers,
            "TOCSIN_ARCHIVE": self.archive_url,
            "TOCSIN_PREFIX": self.prefix,
            "TOCSIN_GROUP": self.group,
        }
        log_path = self.log_directory / f"{len(self.processes)}.log"
        self.processes.append(Process([*launcher, *arguments], log_path, default_env | dict(env or {})))
        return self.processes[-1]

    @property
    def producer(self) -> Any:
        self._producer = self._producer or KafkaProducer(
            **self.connection.get_client_options(), linger_ms=2, batch_size=1 << 18, metrics_enabled=False
        )
        return self._producer

    def send_messages(self, values: Iterable[bytes], partition: int | None = None) -> None:
        """Send to `partition` of the input topic, or by default alternately to partitions 0 and 1."""
        futures = [
            self.producer.send(
                self.input_topics[0], value, partition=index % 2 if partition is None else partition
            )
            for index, value in enumerate(values)
        ]
        for future in futures:
            future.get(120)

    def send_file(self, path: Path) -> int:
        """Send each line of a file as one message, and return the line count."""
        line_count = 0
        with path.open("rb") as file:
            for lines in batched(file, 5000, strict=False):
                self.send_messages(lines)
                line_count += len(lines)
        return line_count

    def get_lag(self, admin: AdminClient) -> int:
        end_offsets = admin.get_end_offsets(admin.get_partitions(self.input_topics))
        return sum(end_offsets.values()) - sum(admin.get_group_offsets(self.group, end_offsets).values())

    def wait_for_lag(self, max_lag: float, timeout_seconds: float = 120) -> None:
        deadline = time.monotonic() + timeout_seconds
        while True:
            try:
                with self.open_admin() as admin:
                    description, remaining_seconds = f"a lag of {max_lag:.0f}", deadline - time.monotonic()
                    return wait_until(lambda: self.get_lag(admin) <= max_lag, description, remaining_seconds)
            except RetriableError:  # a broker is starting or has failed, and the client caches coordinators
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)

    def wait_for_zero_lag(self, timeout_seconds: float = 120) -> None:
        """Wait until the workers have committed all input, and sent the archive's queued messages."""
        self.wait_for_lag(0, timeout_seconds)
        query = f"SELECT 1 FROM {self.schema}.tocsin_pending LIMIT 1"
        wait_until(lambda: not self.execute_sql(query), "an empty queue", timeout_seconds)

    def create_consumer(self, short_names: Iterable[str]) -> Any:
        consumer = KafkaConsumer(
            **self.connection.get_client_options(),
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            fetch_max_wait_ms=100,
            metrics_enabled=False,
        )
        with self.open_admin() as admin:
            consumer.assign(admin.get_partitions(self.topics.get_names(short_names)))
        return consumer

    def iter_messages(self, *short_names: str) -> Iterator[Any]:
        """Yield what a `read_committed` consumer receives, waiting for open transactions to end."""
        with closing(self.create_consumer(short_names)) as consumer, self.open_admin() as admin:
            end_offsets, deadline = admin.get_end_offsets(consumer.assignment()), time.monotonic() + 600
            while any(consumer.position(partition) < end for partition, end in end_offsets.items()):
                assert time.monotonic() < deadline, "a transaction is still open after 600 s"
                for messages in consumer.poll(100, 5000).values():
                    yield from messages

    def read_records(self, short_name: str) -> list[dict[str, Any]]:
        return [orjson.loads(message.value) for message in self.iter_messages(short_name) if message.value]

    def execute_sql(self, statement: str) -> list[Any]:
        with self.engine.connect() as connection:
            result = connection.execute(text(statement))
            return list(result) if result.returns_rows else []

    def assert_exactly_once(
        self, keys: Collection[str], dead_letter_count: int = 0, changed_keys: Collection[str] = ()
    ) -> None:
        """Assert that the archive has exactly `keys`, and each topic has its archived records once.

        Of a deleted or replaced post in `changed_keys`, only the last message in each partition counts.
        """
        self.wait_for_zero_lag()
        rows = self.execute_sql(f"SELECT key, record FROM {self.schema}.posts")
        _assert_equal_counts(Counter(key for key, _ in rows), Counter(set(keys)), "archive")
        expected = Counter(
            (self.topics.get_name(topic), key, hash(record.encode()))
            for key, record in rows
            for topic in Triage.model_validate_json(record).topics
        )
        actual: Counter[tuple[str, str, int]] = Counter()
        last_values, changed_keys = {}, set(changed_keys)
        for message in self.iter_messages(*self.output_short_names):
            if (key := message.key.decode()) in changed_keys:
                last_values[message.topic, message.partition, key] = message.value
            else:
                actual[message.topic, key, hash(message.value)] += 1
        actual.update((topic, key, hash(value)) for (topic, _, key), value in last_values.items() if value)
        _assert_equal_counts(actual, expected, "topics")
        dead_letters = self.read_records("dead")
        assert len(dead_letters) == dead_letter_count, (len(dead_letters), dead_letters[:3])


def _assert_equal_counts(actual: Counter[Any], expected: Counter[Any], label: str) -> None:
    lost, extra = list((expected - actual).elements()), list((actual - expected).elements())
    assert not lost + extra, f"{label}: {len(lost)} lost, {len(extra)} repeated, such as {(lost + extra)[0]}"
