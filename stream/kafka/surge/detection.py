"""The surge app's main loop. Each round waits for the due posts, detects surges and publishes the alerts."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from kafka.errors import KafkaError

from tocsin.schemas.surge import Surge
from tocsin.stream.kafka.admin import AdminClient, Offsets
from tocsin.stream.kafka.config import KafkaConfig
from tocsin.stream.kafka.errors import find_authorization_error
from tocsin.stream.kafka.surge.alerts import AlertPublisher
from tocsin.stream.kafka.surge.ordering import ReorderBuffer
from tocsin.stream.kafka.surge.reader import PostReader
from tocsin.stream.service.health import Health
from tocsin.stream.service.logging import logger
from tocsin.stream.service.retries import retry_during_outage
from tocsin.stream.surges import SurgeDetector

ROUND_INTERVAL_SECONDS = 0.5
CHECK_INTERVAL_SECONDS = 0.25
CHECKS_BEFORE_WARNING = 120


@dataclass
class DetectionState:
    """Outlives the reader, since a deleted topic cannot be read again."""

    buffer: ReorderBuffer
    detector: SurgeDetector = field(default_factory=SurgeDetector)
    unpublished_surges: list[Surge] = field(default_factory=list)


@dataclass
class DetectionLoop:
    config: KafkaConfig
    reader: PostReader
    state: DetectionState
    health: Health
    _last_message_count: int = 0

    async def run(self) -> None:
        await retry_during_outage(
            self._connect_and_run_rounds,
            lambda error: isinstance(error, KafkaError) and not find_authorization_error(error),
            partial(self.health.report_outage, "kafka", "surge"),
        )()

    async def _connect_and_run_rounds(self) -> None:
        with (
            await asyncio.to_thread(AdminClient, self.config.connection) as admin,
            closing(await asyncio.to_thread(AlertPublisher, self.config, admin)) as publisher,
        ):
            while True:
                await self._run_round(admin, publisher)

    async def _run_round(self, admin: AdminClient, publisher: AlertPublisher) -> None:
        watermarks = self.state.buffer.compute_watermarks(datetime.now(UTC))
        await asyncio.sleep(ROUND_INTERVAL_SECONDS)

        # Partitions are consumed at different rates, and in a fast replay the skew is hours of event time.
        # So wait until all input produced before the watermarks has passed the workers, and then Faust.
        input_offsets = await asyncio.to_thread(
            lambda: admin.get_last_stable_offsets(admin.get_partitions(self.config.input_topics))
        )
        self.health.clear_outage("kafka", "surge")
        await self._wait_until(
            lambda: asyncio.to_thread(self._have_workers_committed, admin, input_offsets),
            f"the workers of {self.config.group}",
        )
        output_offsets = await asyncio.to_thread(admin.get_end_offsets, self.reader.partitions)
        await self._wait_until(partial(self._has_reader_consumed, output_offsets), "the surge app's consumer")
        self.health.report_progress()
        self.health.has_joined_group = True

        for post in self.state.buffer.release_posts(watermarks):
            self.state.unpublished_surges += self.state.detector.observe_post(post)
        with self.health.measure_step("publish"):
            await asyncio.to_thread(publisher.publish_alerts, self.state.unpublished_surges)
        self.state.unpublished_surges = []

    def _have_workers_committed(self, admin: AdminClient, offsets: Offsets) -> bool:
        self.health.clear_backlog("surge")  # restarting this app would not help the workers
        end_offsets = admin.get_end_offsets(offsets)  # lower if the input topic was re-created
        committed = admin.get_group_offsets(self.config.group, offsets)
        return all(
            offset >= min(offsets[partition], end_offsets[partition])
            for partition, offset in committed.items()
        )

    async def _has_reader_consumed(self, offsets: Offsets) -> bool:
        """Fail liveness if the reader is behind `offsets` and receives nothing."""
        if self.reader.message_count != self._last_message_count:
            self._last_message_count = self.reader.message_count
            self.health.report_progress()
        self.health.report_backlog("surge")
        return await self.reader.has_consumed(offsets)

    async def _wait_until(self, condition: Callable[[], Awaitable[bool]], dependency_name: str) -> None:
        check_count = 0
        while not await condition():
            if (check_count := check_count + 1) == CHECKS_BEFORE_WARNING:
                logger.warning(f"alerts are waiting for {dependency_name} to catch up")
                self.health.has_joined_group = False  # fails readiness
            await asyncio.sleep(CHECK_INTERVAL_SECONDS)
