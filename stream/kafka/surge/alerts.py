"""Publishes each alert exactly once, although a restart detects it again."""

from collections.abc import Sequence

from tocsin.schemas.records import serialize_record
from tocsin.schemas.surge import Surge
from tocsin.stream.kafka.admin import AdminClient
from tocsin.stream.kafka.config import KafkaConfig
from tocsin.stream.kafka.producer import Producer
from tocsin.stream.kafka.reader import TopicReader
from tocsin.stream.service import metrics
from tocsin.stream.service.logging import logger


class AlertPublisher:
    """After an error, close the publisher and create a new one."""

    def __init__(self, config: KafkaConfig, admin: AdminClient) -> None:
        topic = config.topics.get_name("surges")
        self._producer = Producer(
            config.connection,
            config.topics,
            admin.get_topic_settings([topic]),
            # Shared by all instances: a new one fences the old one, so they cannot both publish an alert.
            transactional_id=f"{config.group}-surge-{config.topics.prefix}",
        )
        try:
            self._producer.init_transactions()
            self._published_keys = _read_keys(config, admin, topic)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._producer.close()

    def publish_alerts(self, surges: Sequence[Surge]) -> None:
        if not (new_surges := [surge for surge in surges if surge.key not in self._published_keys]):
            return
        self._producer.begin_transaction()
        for surge in new_surges:
            self._producer.send_message("surges", surge.key, serialize_record(surge))
        self._producer.flush()
        self._producer.commit_transaction()
        for surge in new_surges:
            self._published_keys.add(surge.key)
            metrics.SURGES.labels(surge.type).inc()
            logger.info("surge", key=surge.key, count=surge.count, baseline=surge.baseline)


def _read_keys(config: KafkaConfig, admin: AdminClient, topic: str) -> set[str]:
    """The keys of all committed messages in `topic`."""
    partitions = admin.get_partitions([topic])
    with TopicReader(config.connection, admin.get_start_offsets(partitions)) as reader:
        messages = reader.iter_messages(admin.get_end_offsets(partitions))
        return {message.key.decode(errors="replace") for message in messages if message.key}
