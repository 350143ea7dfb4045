"""The items of the worker's pipeline. A message becomes one item per record, so a batch can end inside it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kafka import TopicPartition

from tocsin.archive.stream_state import Checkpoint, Position
from tocsin.ingest.parser import parse_message
from tocsin.schemas.records import DeadLetter, Parsed, Skip
from tocsin.stream.kafka.admin import format_partition
from tocsin.stream.pipeline import compute_weight

DEAD_LETTER_HEADER = "tocsin-dead-letter"  # marks a record that `replay --kafka` has already rejected


@dataclass(slots=True)
class Envelope[Record]:
    record: Record
    partition: TopicPartition
    position: str  # for a dead letter: `topic[partition]@offset` of the message
    origin: str  # identifies the record in the archive
    next_position: Position  # to commit in the transaction that publishes `record`
    timestamp_ms: int | None  # of the message; set only for its last record


@dataclass(slots=True)
class Tick:
    """Makes the commit stage run without input, to commit `positions` and to send queued messages."""

    positions: dict[TopicPartition, Position]


def compute_item_weight(item: Envelope[Any] | Tick) -> int:
    return compute_weight(item.record) if isinstance(item, Envelope) else 1


def iter_envelopes(
    message: Any, checkpoint: Checkpoint, default_event: str | None
) -> Iterator[Envelope[Parsed]]:
    """Yield at least one envelope for a kafka-python ConsumerRecord, omitting those before `checkpoint`."""
    partition, offset = TopicPartition(message.topic, message.partition), message.offset
    position = f"{format_partition(*partition)}@{offset}"
    records = _parse_records(message, position, default_event)
    start_index = checkpoint.position.record_index if offset == checkpoint.position.offset else 0
    records = records[start_index:] or [Skip()]
    for index, record in enumerate(records, start_index):
        is_last = index == start_index + len(records) - 1
        yield Envelope(
            record,
            partition,
            record.position if isinstance(record, DeadLetter) else position,
            checkpoint.format_origin(Position(offset, index)),
            Position(offset + 1) if is_last else Position(offset, index + 1),
            message.timestamp if is_last else None,
        )


def _parse_records(message: Any, position: str, default_event: str | None) -> list[Parsed]:
    if message.value is None:  # a compacted input may contain tombstones
        return []
    headers = dict(message.headers)
    if DEAD_LETTER_HEADER in headers:
        with suppress(ValueError, AttributeError):
            return [DeadLetter.model_validate_json(message.value)]
    event = headers["event"].decode(errors="replace") if headers.get("event") else default_event
    return parse_message(message.value, position, event)
