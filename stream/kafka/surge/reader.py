"""The Faust app that consumes the workers' topics.

It commits no offsets and has no table. Each start uses a new group, and reads the last LOOKBACK_PERIOD again.
"""

import asyncio
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

import faust
from faust.types import TP
from pydantic import AwareDatetime, BaseModel, ValidationError

from tocsin.schemas.surge import Observation
from tocsin.schemas.taxonomy import slugify
from tocsin.stream.kafka import compat
from tocsin.stream.kafka.admin import AdminClient, Offsets
from tocsin.stream.kafka.config import KafkaConfig
from tocsin.stream.kafka.connection import Connection
from tocsin.stream.service import metrics

LOOKBACK_PERIOD = timedelta(hours=6)
_BUFFER_SIZE = 1000  # maximum number of messages in a fetch, and in the agent's queue


class _PartialTriage(BaseModel):
    """The fields of a Triage record that surge detection needs."""

    key: str
    event: str | None = None
    created_at: AwareDatetime | None = None
    replaces: tuple[str, ...] = ()
    story: str
    intent: str
    types: tuple[str, ...]


class PostReader:
    """Passes each post to `add_post`, which returns False if it is late. Requires a running event loop."""

    def __init__(
        self,
        config: KafkaConfig,
        admin: AdminClient,
        topics: Sequence[str],
        add_post: Callable[[Observation], bool],
    ) -> None:
        self._config, self._add_post, self.message_count = config, add_post, 0
        group = f"{config.group}-surge-{uuid.uuid4().hex}"
        self.partitions = admin.get_partitions(topics)
        admin.initialize_group_offsets(group, self.partitions, datetime.now(UTC) - LOOKBACK_PERIOD)
        self.app = faust.App(
            group,
            broker=[f"kafka://{server}" for server in config.connection.servers.split(",")],
            broker_credentials=_build_credentials(config.connection),
            broker_max_poll_records=_BUFFER_SIZE,
            stream_buffer_maxsize=_BUFFER_SIZE,
            stream_wait_empty=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            loop=asyncio.get_running_loop(),
        )
        compat.disable_producer(self.app)
        channel = self.app.topic(*topics, acks=False, key_serializer="raw", value_serializer="raw")
        self.app.agent(channel, name="posts")(self._consume_stream)
        compat.enable_read_committed(self.app)

    async def _consume_stream(self, stream: faust.StreamT[bytes]) -> None:
        async for event in stream.events():
            self.message_count += 1
            message = event.message
            is_update = "update" in dict(message.headers or ())
            if message.value and (outcome := self._handle_message(message.topic, message.value, is_update)):
                metrics.SURGE_POSTS.labels(outcome).inc()

    def _handle_message(self, topic: str, value: bytes, is_update: bool) -> str | None:
        """Return the `fate` label of `tocsin_surge_posts_total`, or None for a duplicate."""
        try:
            post = _PartialTriage.model_validate_json(value)
        except ValidationError:
            return "unreadable"
        if topic != self._config.topics.get_name(slugify(post.intent)):
            return None  # a post is in the topic of each of its intents, and counts only in the first
        if post.replaces:
            return None  # an edit on X has a new key and time, and its first version was counted
        if post.created_at is None:
            return "undated"
        is_on_time = self._add_post(
            Observation(post.created_at, post.key, post.event, post.story, post.types, is_update)
        )
        return "counted" if is_on_time else "late"

    async def has_consumed(self, offsets: Offsets) -> bool:
        """Whether all messages before `offsets` have been handled."""
        consumer = self.app.consumer
        for partition, offset in offsets.items():
            if (
                TP(*partition) not in consumer.assignment()
                or (await consumer.position(TP(*partition)) or 0) < offset
            ):
                return False
        # They are fetched. Yield to the agent until it is idle, or has handled more than Faust can buffer.
        max_count, previous_count = self.message_count + 3 * _BUFFER_SIZE, -1
        while previous_count < self.message_count < max_count:
            previous_count = self.message_count
            for _ in range(100):
                await asyncio.sleep(0)
        return True


def _build_credentials(connection: Connection) -> faust.SASLCredentials | faust.SSLCredentials | None:
    if connection.username:
        return faust.SASLCredentials(
            username=connection.username,
            password=connection.resolved_password,
            ssl_context=connection.ssl_context,
            mechanism=connection.sasl_mechanism,
        )
    return faust.SSLCredentials(connection.ssl_context) if connection.ssl_context else None
