"""The surge app's lifecycle. When a topic is deleted or changed, it reconnects and keeps its counts."""

import asyncio
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from kafka.errors import KafkaError, UnknownTopicOrPartitionError

from tocsin.schemas.taxonomy import Taxonomy, slugify
from tocsin.stream.kafka.admin import AdminClient, TopicInfo
from tocsin.stream.kafka.config import KafkaConfig
from tocsin.stream.kafka.errors import translate_kafka_errors
from tocsin.stream.kafka.surge.detection import DetectionLoop, DetectionState
from tocsin.stream.kafka.surge.ordering import ReorderBuffer
from tocsin.stream.kafka.surge.reader import PostReader
from tocsin.stream.service.health import Health
from tocsin.stream.service.logging import logger

TOPIC_CHECK_INTERVAL_SECONDS = 1

type Topics = dict[str, TopicInfo]


def run_surge_app(
    config: KafkaConfig,
    taxonomy: Taxonomy,
    allowed_lateness: timedelta,
    health: Health,
    stop_event: threading.Event,
) -> None:
    """Run until `stop_event` is set."""
    intents = [slugify(root.name) for root in taxonomy.levels[0]]
    state = DetectionState(ReorderBuffer(allowed_lateness))

    async def run_until_topics_change(admin: AdminClient, topics: Topics) -> None:
        intent_topics = config.topics.get_names(intents)
        reader = PostReader(
            config, admin, intent_topics, lambda post: state.buffer.add_post(post, datetime.now(UTC))
        )
        tasks = [asyncio.create_task(_wait_for_topic_change(admin, topics))]
        with health.track_step("connect"):
            await reader.app.start()
        logger.info("started", topics=intent_topics)
        tasks.append(asyncio.create_task(DetectionLoop(config, reader, state, health).run()))
        while not (stop_event.is_set() or any(task.done() for task in tasks) or reader.app.should_stop):
            await asyncio.sleep(0.1)
        errors = [task.exception() for task in tasks if task.done()] + [reader.app.crash_reason]
        for task in tasks:
            task.cancel()
        health.has_joined_group = False
        health.report_backlog("surge")  # cleared by the next round
        await reader.app.stop()
        if (error := next(filter(None, errors), None)) and not _have_topics_changed(admin, topics):
            raise error

    with translate_kafka_errors(config.connection), AdminClient(config.connection) as admin:
        while not stop_event.is_set():
            with suppress(UnknownTopicOrPartitionError):
                admin.ensure_topics(config, [*intents, "surges"])
                topics = admin.describe_topics(config.topics.get_names([*intents, "surges"]))
                asyncio.run(run_until_topics_change(admin, topics))
            if not stop_event.wait(TOPIC_CHECK_INTERVAL_SECONDS):
                logger.warning("a topic was deleted or changed: reconnecting")
    logger.info("stopped")


async def _wait_for_topic_change(admin: AdminClient, topics: Topics) -> None:
    while not await asyncio.to_thread(_have_topics_changed, admin, topics):
        await asyncio.sleep(TOPIC_CHECK_INTERVAL_SECONDS)


def _have_topics_changed(admin: AdminClient, topics: Topics) -> bool:
    try:
        return admin.describe_topics(topics) != topics
    except UnknownTopicOrPartitionError:
        return True
    except KafkaError:
        return False  # the detection loop reports outages
