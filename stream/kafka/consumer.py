"""The worker's consumer: polling, group membership, and parsing one batch at a time."""

import time
from collections.abc import Iterator
from itertools import chain
from typing import Any

from kafka import ConsumerGroupMetadata, KafkaConsumer, OffsetAndMetadata, TopicPartition
from kafka.coordinator.assignors.cooperative_sticky import CooperativeStickyAssignor
from kafka.structs import MemberState

from tocsin.archive.stream_state import Position
from tocsin.schemas.records import Parsed
from tocsin.stream.kafka.checkpoints import Checkpoints
from tocsin.stream.kafka.compat import request_rejoin
from tocsin.stream.kafka.config import KafkaConfig
from tocsin.stream.kafka.envelopes import Envelope, Tick, compute_item_weight, iter_envelopes

POLL_TIMEOUT_MS = 250
METADATA_MAX_AGE_MS = 30_000  # bounds the time until added partitions are detected
MAX_POLL_INTERVAL_MS = 60_000  # a member that sends heartbeats but stops polling is evicted after this
MAX_POLL_MESSAGES = 64  # the fetch size limits only compressed bytes
_CHECK_INTERVAL_SECONDS = 1
_SMALL_POLL_DELAY_SECONDS = 0.01  # a fetch costs as much as several posts, so let messages accumulate


class Consumer:
    def __init__(
        self, config: KafkaConfig, session_timeout_seconds: float, default_event: str | None
    ) -> None:
        self._default_event = default_event
        self._checkpoints: Checkpoints = {}
        self._polled_offsets: dict[TopicPartition, int] = {}
        self._buffer: Iterator[Envelope[Parsed]] | None = None  # polled messages, parsed on demand
        self._was_poll_small = False
        self._next_check_time = 0.0
        self._client = config.connection.create_client(
            KafkaConsumer,
            group_id=config.group,
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="none",  # an automatic reset would skip lost offsets without reporting them
            partition_assignment_strategy=[CooperativeStickyAssignor],
            session_timeout_ms=int(session_timeout_seconds * 1000),
            heartbeat_interval_ms=int(min(session_timeout_seconds / 5, 1) * 1000),
            max_poll_interval_ms=MAX_POLL_INTERVAL_MS,
            fetch_max_bytes=8 << 20,
            fetch_max_wait_ms=100,  # a fetch of idle partitions delays the next fetch from that broker
            metadata_max_age_ms=METADATA_MAX_AGE_MS,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )
        self._client.subscribe(config.input_topics)
        self._client.topics()  # loads metadata, without which the first assignment is empty

    def close(self) -> None:
        """Leave the group, so that the partitions are reassigned immediately."""
        self._client.close(autocommit=False, timeout_ms=2000)

    @property
    def group_metadata(self) -> ConsumerGroupMetadata | None:
        """None unless the membership is stable, so that the assignment belongs to this generation."""
        metadata = self._client.group_metadata()
        return metadata if metadata.state == MemberState.STABLE else None

    def get_group_offsets(self) -> dict[TopicPartition, OffsetAndMetadata | None]:
        """One entry per assigned partition. Waits for any open transaction that has sent offsets."""
        return {
            partition: self._client.committed(partition, metadata=True, timeout_ms=3000)
            for partition in self._client.assignment()
        }

    def seek_checkpoints(self, checkpoints: Checkpoints) -> None:
        self._checkpoints, self._buffer = dict(checkpoints), None
        self._polled_offsets = {
            partition: checkpoints[partition].position.offset for partition in checkpoints
        }
        for partition, offset in self._polled_offsets.items():
            self._client.seek(partition, offset)

    def maintain_membership(self, timeout_ms: int = POLL_TIMEOUT_MS) -> None:
        """Poll while paused. After a rebalance this may drop a message, so `seek_checkpoints` must follow."""
        self._client.pause(*self._client.assignment())
        self._poll_messages(timeout_ms)

    def poll_batch(self, batch_size: int) -> list[Envelope[Parsed] | Tick]:
        """Return envelopes of about `batch_size` in weight at most. After a rebalance, discard them."""
        batch: list[Envelope[Parsed] | Tick] = []
        if is_check_due := time.monotonic() > self._next_check_time:
            self._next_check_time = time.monotonic() + _CHECK_INTERVAL_SECONDS
        if self._buffer is None:
            if is_check_due and (positions := self._get_positions_past_markers()):
                return [Tick(positions)]
            self._buffer = self._poll_envelopes()
        elif is_check_due:
            self.maintain_membership(timeout_ms=0)
        weight = 0
        for envelope in self._buffer:
            batch.append(envelope)
            if (weight := weight + compute_item_weight(envelope)) >= batch_size:
                return batch
        self._buffer = None
        return batch

    def _poll_envelopes(self) -> Iterator[Envelope[Parsed]]:
        if self._was_poll_small:
            time.sleep(_SMALL_POLL_DELAY_SECONDS)
        self._client.resume(*self._client.paused())
        polled = self._poll_messages(POLL_TIMEOUT_MS)
        self._was_poll_small = 0 < sum(map(len, polled.values())) < MAX_POLL_MESSAGES
        self._polled_offsets |= {partition: messages[-1].offset + 1 for partition, messages in polled.items()}
        return chain.from_iterable(
            iter_envelopes(message, self._checkpoints[partition], self._default_event)
            for partition, messages in polled.items()
            if partition in self._checkpoints
            for message in messages
        )

    def _poll_messages(self, timeout_ms: int) -> dict[TopicPartition, list[Any]]:
        if not self.group_metadata:
            request_rejoin(self._client)
        return self._client.poll(timeout_ms, MAX_POLL_MESSAGES)

    def _get_positions_past_markers(self) -> dict[TopicPartition, Position]:
        """Transaction markers and aborted messages advance the position, and count as lag until committed."""
        offsets = {
            partition: offset
            for partition in self._client.assignment() & self._polled_offsets.keys()
            if (offset := self._client.position(partition, timeout_ms=0))
            and offset > self._polled_offsets[partition]
        }
        self._polled_offsets |= offsets
        return {partition: Position(offset) for partition, offset in offsets.items()}
