"""The worker's poll loop.

For each group generation the worker creates a producer and a pipeline, and starts from the committed offsets.
A rebalance or any failure discards both, and the uncommitted records are processed again. So there is one
recovery path, and every rebalance exercises it.
"""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from typing import Any

from kafka import ConsumerGroupMetadata, TopicPartition
from kafka.errors import (
    CommitFailedError,
    KafkaError,
    NoOffsetForPartitionError,
    OffsetOutOfRangeError,
    RetriableError,
)

from tocsin.archive import Archive, ArchiveUnavailableError
from tocsin.stream.kafka.admin import AdminClient, Offsets, format_partition
from tocsin.stream.kafka.batch_limit import BatchLimit
from tocsin.stream.kafka.checkpoints import restore_checkpoints
from tocsin.stream.kafka.commit import Committer
from tocsin.stream.kafka.config import KafkaConfig
from tocsin.stream.kafka.consumer import Consumer
from tocsin.stream.kafka.envelopes import Envelope, Tick, compute_item_weight
from tocsin.stream.kafka.errors import raise_if_permanent, translate_kafka_errors
from tocsin.stream.kafka.identity import require_identity
from tocsin.stream.kafka.maintenance import Maintenance
from tocsin.stream.kafka.monitor import Monitor
from tocsin.stream.kafka.producer import Producer
from tocsin.stream.kafka.publisher import Destination, Publisher, UnknownDestinationError
from tocsin.stream.kafka.republish import warn_about_lost_topics
from tocsin.stream.pipeline import Pipeline
from tocsin.stream.processor import Processor
from tocsin.stream.service import metrics
from tocsin.stream.service.health import Health
from tocsin.stream.service.logging import logger
from tocsin.stream.service.retries import compute_backoff_seconds

SHUTDOWN_TIMEOUT_SECONDS = 20  # less than Kubernetes' default grace period of 30 s
# A rebalance or a new partition causes these. They need a rewind, and are not a failure.
_REWIND_ERRORS = (CommitFailedError, NoOffsetForPartitionError, OffsetOutOfRangeError)

type _Item = Envelope[Any] | Tick


@dataclass(frozen=True)
class WorkerConfig:
    batch_size: int
    session_timeout_seconds: float
    start_from_latest: bool
    default_event: str | None
    retention_seconds: int | None


class Worker:
    def __init__(
        self,
        kafka_config: KafkaConfig,
        config: WorkerConfig,
        processor: Processor,
        archive: Archive,
        health: Health,
        stop_event: threading.Event,
    ) -> None:
        self._kafka, self._config, self._processor = kafka_config, config, processor
        self._archive, self._health, self._stop_event = archive, health, stop_event
        self._output_short_names = [*processor.classifier.taxonomy.topics, "dead"]
        self._other_destinations: set[Destination] = set()  # such as the topics of another model
        self._initial_offsets: Offsets = {}
        self._transactional_id = f"{kafka_config.group}-worker-{uuid.uuid4().hex}"
        self._batch_limit = BatchLimit(config.batch_size)

    def run(self) -> None:
        """Run until `stop_event` is set. Raises TocsinError for errors that a retry cannot fix."""
        kafka, config = self._kafka, self._config
        with translate_kafka_errors(kafka.connection), ExitStack() as stack:
            with AdminClient(kafka.connection) as admin:
                require_identity(self._archive, admin, kafka, store=False)
                warn_about_lost_topics(self._archive, admin, kafka, self._output_short_names)
                admin.ensure_topics(kafka, self._output_short_names)
                if config.start_from_latest:
                    self._initial_offsets = admin.get_end_offsets(admin.get_partitions(kafka.input_topics))
            self._consumer = Consumer(kafka, config.session_timeout_seconds, config.default_event)
            stack.callback(self._consumer.close)
            self._monitor = stack.enter_context(closing(Monitor(kafka, self._archive, self._health)))
            maintenance = Maintenance(
                kafka, self._output_short_names, self._archive, config.retention_seconds
            )
            stack.callback(maintenance.close)
            logger.info(
                "started", group=kafka.group, inputs=kafka.input_topics, model=self._processor.classifier.name
            )
            while not self._stop_event.is_set():
                try:
                    self._run_generation()
                except UnknownDestinationError as error:
                    self._other_destinations |= error.destinations
                except _REWIND_ERRORS:
                    pass
                except (KafkaError, ArchiveUnavailableError) as error:
                    self._handle_failure(error)
        logger.info("stopped")

    def _run_generation(self) -> None:
        self._maintain_membership_until(lambda: self._consumer.group_metadata is not None)
        if not (group_metadata := self._consumer.group_metadata):
            return
        with ExitStack() as stack:
            with self._health.track_step("poll"), AdminClient(self._kafka.connection) as admin:
                committer = self._create_committer(admin, group_metadata, stack)
            checkpoints = dict(committer.checkpoints)
            self._consumer.seek_checkpoints(checkpoints)
            pipeline = Pipeline[_Item, _Item](
                self._score_batch,
                committer.commit_batch,
                self._batch_limit.size,
                get_weight=compute_item_weight,
            )
            stack.callback(self._cancel_pipeline, pipeline)
            pipeline.submit([Tick({key: checkpoint.position for key, checkpoint in checkpoints.items()})])
            if not self._health.has_joined_group or {*checkpoints} != {*self._monitor.assigned_partitions}:
                logger.info("assigned", partitions=[format_partition(*key) for key in sorted(checkpoints)])
            self._monitor.assigned_partitions, self._health.has_joined_group = list(checkpoints), True
            self._run_poll_loop(pipeline, group_metadata)
            if not self._stop_event.is_set():
                metrics.REWINDS.inc()
                return
            pipeline.close()
            has_finished = pipeline.join(timeout=1 if self._health.has_outage else SHUTDOWN_TIMEOUT_SECONDS)
            if has_finished and not pipeline.error:  # after an error, the stored pending commit is needed
                committer.save_checkpoints()

    def _create_committer(
        self, admin: AdminClient, group_metadata: ConsumerGroupMetadata, stack: ExitStack
    ) -> Committer:
        kafka = self._kafka
        require_identity(self._archive, admin, kafka, store=True)
        warn_about_lost_topics(self._archive, admin, kafka, self._output_short_names)
        admin.create_topics(kafka.topics, [*self._output_short_names, *kafka.input_short_names])
        other_topics = {*kafka.topics.get_names(topic for topic, _ in self._other_destinations)}
        output_topics = {
            *kafka.topics.get_names(self._output_short_names),
            *other_topics & admin.list_topics(),
        }
        self._monitor.absent_topics = other_topics - output_topics
        topics = self._monitor.expected_topics = admin.describe_topics([*kafka.input_topics, *output_topics])
        # Producers are not reused: kafka-python would add a rejected commit's offsets to the next one.
        producer = Producer(
            kafka.connection,
            kafka.topics,
            admin.get_topic_settings(output_topics),
            transactional_id=self._transactional_id,
            transaction_timeout_seconds=self._config.session_timeout_seconds,
            linger_ms=1000,  # each batch is flushed explicitly
        )
        stack.callback(producer.close)
        producer.init_transactions()
        group_offsets = self._consumer.get_group_offsets()
        return Committer(
            self._archive,
            producer,
            Publisher(self._archive, producer, self._other_destinations),
            topics,
            restore_checkpoints(self._archive, admin, topics, group_offsets, self._initial_offsets),
            TopicPartition(kafka.input_topics[0], 0),
            group_metadata,
            self._batch_limit,
            self._health,
        )

    def _run_poll_loop(self, pipeline: Pipeline[_Item, _Item], group_metadata: ConsumerGroupMetadata) -> None:
        while not (self._stop_event.is_set() or pipeline.error or self._monitor.have_topics_changed):
            pipeline.set_batch_size(batch_size := self._batch_limit.size)
            with self._health.track_step("poll"):
                batch: list[_Item] = []
                if pipeline.wait_for_capacity(batch_size, timeout=1):
                    batch = self._consumer.poll_batch(batch_size)
                else:
                    self._consumer.maintain_membership()
            if self._consumer.group_metadata != group_metadata:
                return
            if batch or pipeline.is_idle:
                pipeline.submit(batch or [Tick({})])

    def _score_batch(self, batch: list[_Item]) -> list[_Item]:
        if envelopes := [item for item in batch if isinstance(item, Envelope)]:
            with self._health.measure_step("score"):
                scored = self._processor.process_batch([envelope.record for envelope in envelopes])
            for envelope, record in zip(envelopes, scored, strict=True):
                envelope.record = record
        return batch

    def _cancel_pipeline(self, pipeline: Pipeline[_Item, _Item]) -> None:
        """Keep polling until the running stages return, or the group would evict this worker."""
        pipeline.cancel()
        self._maintain_membership_until(lambda: pipeline.join(timeout=0.05))
        if pipeline.error:
            raise pipeline.error

    def _maintain_membership_until(self, condition: Callable[[], bool]) -> None:
        while not self._stop_event.is_set() and not condition():
            with self._health.track_step("poll"), suppress(RetriableError, *_REWIND_ERRORS):
                self._consumer.maintain_membership()

    def _handle_failure(self, error: KafkaError | ArchiveUnavailableError) -> None:
        """Raise if `error` is permanent. Otherwise return when the next generation may start.

        Only the monitor reports outages: a failure while it reaches both services counts against liveness.
        """
        raise_if_permanent(error, self._kafka.group, self._config.session_timeout_seconds)
        self._batch_limit.record_failure()
        failure_count = self._health.report_failure(str(error), batch_size=self._batch_limit.size)
        resume_time = time.monotonic() + compute_backoff_seconds(failure_count)
        self._maintain_membership_until(lambda: time.monotonic() >= resume_time)
