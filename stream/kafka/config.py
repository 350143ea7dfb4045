"""Topic names and settings, and the configuration that the workers and the surge app must share."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tocsin.schemas.errors import TocsinError
from tocsin.stream.kafka.connection import Connection

HOUR_MS = 3_600_000
MAX_DEFAULT_REPLICATION_FACTOR = 3
# Kafka cleans only closed segments, so `segment.ms` bounds how long deleted text is retained.
RETENTION_SETTINGS = {
    "cleanup.policy": "delete",
    "retention.ms": str(7 * 24 * HOUR_MS),
    "segment.ms": str(6 * HOUR_MS),
}
COMPACTION_SETTINGS = RETENTION_SETTINGS | {
    "cleanup.policy": "compact,delete",
    "max.compaction.lag.ms": str(6 * HOUR_MS),
    "delete.retention.ms": RETENTION_SETTINGS["retention.ms"],  # tombstones last as long as posts
}
_UNCOMPACTED_TOPICS = {"raw", "surges"}  # a compacted topic rejects messages without a key


@dataclass(frozen=True)
class TopicConfig:
    """How Tocsin's topics are named and created. A short name is a topic name without the prefix."""

    prefix: str = "tocsin"
    partition_count: int | None = None  # None selects the broker's default
    replication_factor: int | None = None  # None selects one replica per broker, up to three

    def __post_init__(self) -> None:
        _validate_topic_name(self.prefix, "--prefix")

    def get_name(self, short_name: str) -> str:
        return f"{self.prefix}.{short_name}"

    def get_names(self, short_names: Iterable[str]) -> list[str]:
        return [self.get_name(short_name) for short_name in short_names]

    def get_creation_options(self, short_name: str, broker_count: int) -> dict[str, object]:
        settings = RETENTION_SETTINGS if short_name in _UNCOMPACTED_TOPICS else COMPACTION_SETTINGS
        replication_factor = self.replication_factor or min(broker_count, MAX_DEFAULT_REPLICATION_FACTOR)
        return {
            "num_partitions": self.partition_count or -1,
            "replication_factor": replication_factor,
            # Writes must continue while one broker is down.
            "configs": settings | {"min.insync.replicas": "2" if replication_factor > 2 else "1"},
        }


@dataclass(frozen=True)
class KafkaConfig:
    connection: Connection
    topics: TopicConfig
    group: str
    custom_input_topics: Sequence[str]  # from --input-topic; if empty, the input is the raw topic

    def __post_init__(self) -> None:
        for name in self.custom_input_topics:
            _validate_topic_name(name, "--input-topic")
        if not self.group:
            raise TocsinError("--group is empty. Give the consumer group a name.")

    @property
    def input_topics(self) -> list[str]:
        return sorted({*self.custom_input_topics} or {self.topics.get_name("raw")})

    @property
    def input_short_names(self) -> list[str]:
        """The input topics that Tocsin creates."""
        return ["raw"] if self.topics.get_name("raw") in self.input_topics else []


def _validate_topic_name(name: str, option: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", name):
        raise TocsinError(
            f"{option} {name!r} is not a valid topic name. Use letters, digits, '.', '_' and '-'."
        )
