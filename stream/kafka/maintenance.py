"""A worker's background tasks: the archive's retention, and the topic settings that deletions depend on."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

from kafka.errors import KafkaError

from tocsin.archive import Archive
from tocsin.schemas.errors import TocsinError
from tocsin.stream.kafka.admin import AdminClient
from tocsin.stream.kafka.config import COMPACTION_SETTINGS, RETENTION_SETTINGS, KafkaConfig
from tocsin.stream.kafka.reader import read_next_message
from tocsin.stream.service.logging import logger
from tocsin.stream.service.periodic import start_periodic_task

RETENTION_INTERVAL_SECONDS = 5
SETTINGS_INTERVAL_SECONDS = 3600
_EXPIRY_BATCH_SIZE = 500
_UNLIMITED_MS = 2**63 - 1  # the broker's default for max.compaction.lag.ms
_CENTURY_MS = 100 * 365 * 86_400_000  # the broker adds delete.retention.ms to a time, so it must be finite


class Maintenance:
    def __init__(
        self, config: KafkaConfig, short_names: Sequence[str], archive: Archive, retention_seconds: int | None
    ) -> None:
        self._config, self._short_names, self._archive = config, short_names, archive
        self._closed_event = threading.Event()
        self._update_topic_settings()
        start_periodic_task(self._update_topic_settings, SETTINGS_INTERVAL_SECONDS, self._closed_event)
        if retention_seconds is not None:
            start_periodic_task(
                lambda: self._expire_posts(retention_seconds), RETENTION_INTERVAL_SECONDS, self._closed_event
            )

    def close(self) -> None:
        self._closed_event.set()

    def _expire_posts(self, retention_seconds: int) -> None:
        try:
            while self._archive.expire_posts(retention_seconds, _EXPIRY_BATCH_SIZE) >= _EXPIRY_BATCH_SIZE:
                if self._closed_event.wait(0.1):  # lets other writers take the lock
                    return
        except TocsinError as error:
            logger.warning("retention failed: retrying", cause=str(error))

    def _update_topic_settings(self) -> None:
        """Check topics that an operator or an earlier release created. The monitor reports Kafka's errors."""
        topics = self._config.topics
        with suppress(KafkaError), AdminClient(self._config.connection) as admin:
            for name, settings in admin.get_topic_settings(topics.get_names(self._short_names)).items():
                # Tocsin's own settings for a dead topic whose messages had no keys.
                if name == topics.get_name("dead") and RETENTION_SETTINGS.items() <= settings.items():
                    if _has_keyless_messages(admin, name):  # compaction would discard them
                        logger.info(
                            "compaction starts when the keyless dead letters have expired", topic=name
                        )
                        continue
                    settings |= admin.alter_topic_settings(name, COMPACTION_SETTINGS)
                _check_topic_settings(admin, name, settings)


def _has_keyless_messages(admin: AdminClient, name: str) -> bool:
    oldest_messages = (
        read_next_message(admin.connection, partition, 0, end_offset)
        for partition, end_offset in admin.get_last_stable_offsets(admin.get_partitions([name])).items()
    )
    return any(message and not message.key for message in oldest_messages)


def _check_topic_settings(admin: AdminClient, name: str, settings: Mapping[str, str]) -> None:
    policy, retention_ms = settings["cleanup.policy"], int(settings["retention.ms"])
    if "compact" not in policy or int(settings["max.compaction.lag.ms"]) >= _UNLIMITED_MS:
        logger.warning(
            "a deleted post may stay in these topics until its retention ends",
            topics=[name],
            fix="set cleanup.policy=compact,delete and max.compaction.lag.ms",
        )
    post_lifetime_ms = (
        min(retention_ms, _CENTURY_MS) if "delete" in policy and retention_ms >= 0 else _CENTURY_MS
    )
    if (
        "compact" in policy
        and int(settings["delete.retention.ms"]) < post_lifetime_ms
        and not admin.alter_topic_settings(name, {"delete.retention.ms": str(post_lifetime_ms)})
    ):
        logger.warning(
            "tombstones expire before posts, so a slow consumer may miss a deletion",
            topic=name,
            fix=f"grant AlterConfigs, or set delete.retention.ms={post_lifetime_ms}",
        )
