"""A producer that enforces each topic's size limit and checks the result of every send."""

import threading
from collections import deque
from collections.abc import Mapping
from queue import Empty, SimpleQueue
from typing import Any

from kafka import ConsumerGroupMetadata, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaTimeoutError

from tocsin.schemas.records import DeadLetter
from tocsin.stream.dead_letters import serialize_dead_letter
from tocsin.stream.kafka.config import TopicConfig
from tocsin.stream.kafka.connection import Connection

DELIVERY_TIMEOUT_SECONDS = 30
_MESSAGE_OVERHEAD_BYTES = 256  # an upper bound on Kafka's framing of one message
_MAX_MESSAGE_BYTES = 1 << 20
_MAX_BATCH_BYTES = 256 << 10
_MAX_DEAD_LETTER_KEY_BYTES = 128
# kafka-python's own buffer is unbounded.
_MAX_PENDING_SENDS = 2000
_MAX_PENDING_BYTES = 16 << 20


class Producer:
    """Methods take the short name of a topic."""

    def __init__(
        self,
        connection: Connection,
        topics: TopicConfig,
        topic_settings: Mapping[str, Mapping[str, str]],
        *,
        transactional_id: str | None = None,
        transaction_timeout_seconds: float = DELIVERY_TIMEOUT_SECONDS + 5,
        linger_ms: int = 5,
    ) -> None:
        """`topic_settings` maps the full name of each topic that will be written to its broker settings."""
        self._timeout_seconds = transaction_timeout_seconds  # the broker aborts the transaction after this
        self._topics = topics
        self._size_limits = {
            name: min(int(settings["max.message.bytes"]), _MAX_MESSAGE_BYTES)
            for name, settings in topic_settings.items()
        }
        self.partition_counts: dict[str, int] = {}  # by short name; set by `init_transactions`
        self.last_sent: Any = None  # the RecordMetadata of an acknowledged message of this transaction
        self._pending_sends: deque[Any] = deque()
        self._pending_bytes = 0  # sent since the last flush
        self._client = connection.create_client(
            KafkaProducer,
            allow_auto_create_topics=False,  # the broker's default settings would retain deleted text
            batch_size=min(_MAX_BATCH_BYTES, *self._size_limits.values()),
            max_block_ms=DELIVERY_TIMEOUT_SECONDS * 1000 // 2,
            request_timeout_ms=DELIVERY_TIMEOUT_SECONDS * 1000 // 2,
            delivery_timeout_ms=DELIVERY_TIMEOUT_SECONDS * 1000,
            # The broker rejects a transaction while it completes the previous one. The default is 100 ms.
            retry_backoff_ms=5,
            metrics_enabled=False,
            transactional_id=transactional_id,
            transaction_timeout_ms=int(transaction_timeout_seconds * 1000),
            linger_ms=linger_ms,
        )

    def init_transactions(self) -> None:
        """Fence any earlier producer with this transactional id, and abort its open transaction."""
        self._client.init_transactions()
        self.partition_counts = {
            name.removeprefix(self._topics.get_name("")): len(self._client.partitions_for(name))
            for name in self._size_limits
        }

    def begin_transaction(self) -> None:
        self.last_sent = None
        self._client.begin_transaction()

    def is_oversize(self, topic: str, key: str, value: bytes | None, event: str | None = None) -> bool:
        size = len(f"{key}{event or ''}".encode()) + len(value or b"")
        return size > self._get_max_message_bytes(topic)

    def serialize_dead_letter(self, letter: DeadLetter, topic: str = "dead") -> bytes:
        """Serialize `letter`, truncated to the size limit of `topic`."""
        return serialize_dead_letter(letter, self._get_max_message_bytes(topic) - _MAX_DEAD_LETTER_KEY_BYTES)

    def send_message(
        self,
        topic: str,
        key: str,
        value: bytes | None,
        headers: Mapping[str, str] | None = None,
        partition: int | None = None,
    ) -> None:
        encoded_headers = [(name, text.encode()) for name, text in (headers or {}).items()]
        name, pending = self._topics.get_name(topic), self._pending_sends
        pending.append(self._client.send(name, value, key.encode(), encoded_headers, partition))
        self._pending_bytes += len(value or b"")
        # Flush instead of waiting for one send, which would wait for `linger_ms`.
        if len(pending) >= _MAX_PENDING_SENDS or self._pending_bytes >= _MAX_PENDING_BYTES:
            self.flush()
        while pending and pending[0].is_done:  # reports a failure early
            self._wait_for_oldest_send()

    def flush(self) -> None:
        """Wait for all sends, and raise if one failed: a failed send does not always fail the transaction."""
        self._client.flush(self._timeout_seconds)
        while self._pending_sends:
            self._wait_for_oldest_send()
        self._pending_bytes = 0

    def commit_transaction(
        self,
        offsets: Mapping[TopicPartition, OffsetAndMetadata] | None = None,
        group_metadata: ConsumerGroupMetadata | None = None,
    ) -> None:
        """Commit the transaction, with `offsets` if given. After KafkaTimeoutError the outcome is unknown.

        kafka-python drops a request whose coordinator is unavailable, and then waits for the response without
        a timeout. The call therefore runs on a daemon thread, which can be abandoned.
        """
        outcome: SimpleQueue[Exception | None] = SimpleQueue()

        def attempt_commit() -> None:
            try:
                if offsets:
                    self._client.send_offsets_to_transaction(offsets, group_metadata)
                self._client.commit_transaction()
                outcome.put(None)
            except Exception as error:
                outcome.put(error)

        threading.Thread(target=attempt_commit, daemon=True).start()
        try:
            if error := outcome.get(timeout=self._timeout_seconds):
                raise error
        except Empty:
            raise KafkaTimeoutError(f"No response to the commit within {self._timeout_seconds:g} s") from None

    def close(self) -> None:
        """Close in the background: kafka-python blocks while a send is pending, as in an outage."""
        threading.Thread(target=self._client.close, daemon=True).start()

    def _get_max_message_bytes(self, topic: str) -> int:
        return self._size_limits[self._topics.get_name(topic)] - _MESSAGE_OVERHEAD_BYTES

    def _wait_for_oldest_send(self) -> None:
        self.last_sent = self._pending_sends.popleft().get(self._timeout_seconds)
