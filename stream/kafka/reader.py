"""Reads the committed messages of given partitions, outside any consumer group."""

import time
from collections.abc import Iterator
from typing import Any, Self

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaTimeoutError

from tocsin.stream.kafka.admin import Offsets, format_partition
from tocsin.stream.kafka.connection import Connection

IDLE_TIMEOUT_SECONDS = 30
_POLL_TIMEOUT_MS = 100


class TopicReader:
    def __init__(self, connection: Connection, start_offsets: Offsets) -> None:
        self._client = connection.create_client(
            KafkaConsumer,
            isolation_level="read_committed",
            auto_offset_reset="earliest",
            fetch_max_wait_ms=_POLL_TIMEOUT_MS,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )
        self._client.assign(list(start_offsets))
        for partition, offset in start_offsets.items():
            self._client.seek(partition, offset)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def iter_messages(self, end_offsets: Offsets) -> Iterator[Any]:
        """Yield messages until each end offset is reached or passed, waiting for open transactions."""
        deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS
        while unfinished := [
            partition
            for partition, end_offset in end_offsets.items()
            if (self._client.position(partition, 1000) or 0) < end_offset
        ]:
            if time.monotonic() > deadline:
                name = format_partition(*unfinished[0])
                raise KafkaTimeoutError(f"No progress reading {name} for {IDLE_TIMEOUT_SECONDS} s")
            for messages in self._client.poll(_POLL_TIMEOUT_MS).values():
                yield from messages
                deadline = time.monotonic() + IDLE_TIMEOUT_SECONDS


def read_next_message(connection: Connection, partition: TopicPartition, offset: int, end_offset: int) -> Any:
    """Return the first committed message from `offset` on, or None once `end_offset` is reached."""
    with TopicReader(connection, {partition: offset}) as reader:
        return next(reader.iter_messages({partition: end_offset}), None)
