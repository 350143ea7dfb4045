"""The messages that the archive returns for publication."""

from collections.abc import Mapping
from typing import NamedTuple

type PartitionCounts = Mapping[str, int | None]  # by topic

DEAD_TOPIC = "dead"


class Message(NamedTuple):
    topic: str  # without its prefix
    key: str
    value: bytes | None  # None is a tombstone
    revision: int = 0  # of the archived post or dead letter; 0 if there is none
    partition_count: int | None = None  # of the topic, when this key was first published to it
    update: str | None = None  # the cause of a queued replacement: "edit", "scrub" or "rescore"


def format_topics(topics: PartitionCounts) -> str:
    """Return the value of a `carried` column."""
    return " ".join(f"{topic}:{count}" if count else topic for topic, count in sorted(topics.items()))


def parse_topics(carried: str) -> PartitionCounts:
    parts = (item.partition(":") for item in carried.split())
    return {topic: int(count) if count else None for topic, _, count in parts}
