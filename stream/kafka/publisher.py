"""Sends the archive's messages to the output topics, each to the partition that holds its key."""

from collections.abc import Collection, Iterable, Sequence

from kafka.errors import KafkaError
from kafka.partitioner import murmur2

from tocsin.archive import Archive, Message
from tocsin.stream.kafka.producer import Producer

type Destination = tuple[str, int | None]  # a topic's short name, and a partition count that it once had


class UnknownDestinationError(KafkaError):  # type: ignore[misc]
    """Messages need a topic or partitions that the producer does not know. A new producer may."""

    def __init__(self, destinations: set[Destination]) -> None:
        super().__init__()
        self.destinations = destinations


class Publisher:
    def __init__(self, archive: Archive, producer: Producer, looked_up: Collection[Destination]) -> None:
        """`looked_up` were known before `producer` was created, so those that it lacks no longer exist."""
        self._archive, self._producer, self._looked_up = archive, producer, frozenset(looked_up)

    def is_oversize(self, message: Message) -> bool:
        return message.topic in self._producer.partition_counts and self._producer.is_oversize(
            message.topic, message.key, message.value
        )

    def publish_messages(self, messages: Sequence[Message]) -> None:
        """Steps 5 and 6. An oversize value is sent as a tombstone, to remove the earlier version."""
        while messages:
            self._require_destinations(messages)
            for message in messages:
                value = None if self.is_oversize(message) else message.value
                headers = {"update": message.update} if message.update else {}
                for partition in self._select_partitions(message):
                    self._producer.send_message(message.topic, message.key, value, headers, partition)
            self._producer.flush()
            # Another process may have changed a post since it was read. If that change precedes this message
            # in the topic, compaction would keep the outdated post.
            messages = self._archive.get_corrections(messages)

    def _require_destinations(self, messages: Sequence[Message]) -> None:
        counts = self._producer.partition_counts
        destinations = {(message.topic, message.partition_count) for message in messages} - self._looked_up
        if unknown := {
            (topic, count) for topic, count in destinations if counts.get(topic, 0) < (count or 1)
        }:
            raise UnknownDestinationError(unknown)

    def _select_partitions(self, message: Message) -> Iterable[int]:
        if not (current_count := self._producer.partition_counts.get(message.topic)):
            return []  # an earlier model's topic, which has been deleted with all its posts
        if message.partition_count is None and message.value is None:
            return range(current_count)  # the post's partition was not recorded
        key_hash = murmur2(message.key.encode()) & 0x7FFFFFFF  # as in Kafka's default partitioner
        # The second modulus matters only if the topic was re-created with fewer partitions.
        return [key_hash % (message.partition_count or current_count) % current_count]
