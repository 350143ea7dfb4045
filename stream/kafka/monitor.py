"""Background probes of Kafka and the archive, so that an idle worker also detects outages and reports lag."""

import threading
from collections.abc import Collection, Mapping, Set
from contextlib import suppress

from kafka import TopicPartition
from kafka.errors import KafkaError, UnknownTopicOrPartitionError

from tocsin.archive import Archive, ArchiveUnavailableError
from tocsin.stream.kafka.admin import AdminClient, TopicInfo
from tocsin.stream.kafka.config import KafkaConfig
from tocsin.stream.service import metrics
from tocsin.stream.service.health import Health
from tocsin.stream.service.periodic import run_periodically, start_periodic_task

PROBE_INTERVAL_SECONDS = 2


class Monitor:
    def __init__(self, config: KafkaConfig, archive: Archive, health: Health) -> None:
        self.assigned_partitions: Collection[TopicPartition] = ()  # lag is reported for these
        self.expected_topics: Mapping[str, TopicInfo] = {}
        self.absent_topics: Set[str] = set()  # messages for these are dropped while they do not exist
        self._outdated_topics: Mapping[str, TopicInfo] | None = None
        self._config, self._archive, self._health = config, archive, health
        self._closed_event = threading.Event()
        for probe in self._monitor_kafka, self._probe_archive:
            start_periodic_task(probe, PROBE_INTERVAL_SECONDS, self._closed_event)

    @property
    def have_topics_changed(self) -> bool:
        """Whether one of `expected_topics` was deleted, re-created or expanded, or an absent one exists."""
        return self._outdated_topics is self.expected_topics

    def close(self) -> None:
        self._closed_event.set()

    def _probe_archive(self) -> None:
        try:
            self._archive.check_connection()
            self._health.clear_outage("archive", "monitor")
        except ArchiveUnavailableError as error:
            self._health.report_outage("archive", "monitor", error)
        with suppress(ArchiveUnavailableError):
            metrics.PENDING.set(self._archive.count_pending())

    def _monitor_kafka(self) -> None:
        """Probe with one client until it fails, then report an outage only if a new client fails too.

        A single failure may be caused by one broker, or by stale coordinator metadata.
        """
        with suppress(KafkaError), AdminClient(self._config.connection) as admin:
            run_periodically(lambda: self._probe_kafka(admin), PROBE_INTERVAL_SECONDS, self._closed_event)
            return
        try:
            with AdminClient(self._config.connection) as admin:
                self._probe_kafka(admin)
        except KafkaError as error:
            self._health.report_outage("kafka", "monitor", error)

    def _probe_kafka(self, admin: AdminClient) -> None:
        expected_topics, topics = self.expected_topics, None
        with suppress(UnknownTopicOrPartitionError):
            topics = admin.describe_topics(expected_topics)
        if topics == expected_topics and not (
            self.absent_topics and self.absent_topics & admin.list_topics()
        ):
            self._report_lag(admin, admin.get_partitions(expected_topics))
        else:
            self._outdated_topics = expected_topics
        self._health.clear_outage("kafka", "monitor")

    def _report_lag(self, admin: AdminClient, existing_partitions: Collection[TopicPartition]) -> None:
        partitions = {*self.assigned_partitions} & {*existing_partitions}
        # Messages behind a producer's open transaction count as lag, but are not yet input.
        stable_offsets = admin.get_last_stable_offsets(partitions)
        committed_offsets = admin.get_group_offsets(self._config.group, partitions)
        end_offsets = admin.get_end_offsets(partitions)
        metrics.LAG.clear()
        for partition, end_offset in end_offsets.items():
            metrics.LAG.labels(*partition).set(max(0, end_offset - committed_offsets[partition]))
        if any(stable_offsets[partition] > committed_offsets[partition] for partition in partitions):
            self._health.report_backlog("lag")
        else:
            self._health.clear_backlog("lag")
