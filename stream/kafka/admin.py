"""Cluster administration: topic creation and settings, partition offsets and group offsets."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple, Self

from kafka import KafkaAdminClient, OffsetAndMetadata, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource, ConfigResourceType
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_fixed

from tocsin.schemas.errors import TocsinError
from tocsin.stream.kafka.config import KafkaConfig, TopicConfig
from tocsin.stream.kafka.connection import Connection

type Offsets = dict[TopicPartition, int]

# A new cluster creates its group coordinator on the first request, and is unavailable until then.
_retry_until_coordinator_exists = retry(
    retry=retry_if_exception_type(errors.RetriableError),
    stop=stop_after_attempt(60),
    wait=wait_fixed(0.5),
    reraise=True,
)


class TopicInfo(NamedTuple):
    id: str  # differs after the topic is deleted and re-created
    partition_count: int


class AdminClient:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._client = connection.create_client(KafkaAdminClient, request_timeout_ms=10_000)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def get_cluster_id(self) -> str:
        return self._client.describe_cluster()["cluster_id"] or ""

    def list_topics(self) -> set[str]:
        return set(self._client.list_topics())

    def ensure_topics(self, config: KafkaConfig, output_short_names: Sequence[str]) -> None:
        """Create Tocsin's missing topics, and check that each --input-topic exists and is not an output."""
        inputs, raw_topic = set(config.input_topics), config.topics.get_name("raw")
        if cyclic_topics := inputs.intersection(config.topics.get_names(output_short_names)):
            raise TocsinError(
                f"{min(cyclic_topics)} is one of Tocsin's outputs. Change --input-topic or --prefix."
            )
        if missing := sorted(inputs - {raw_topic, *self.list_topics()}):
            raise TocsinError(
                f"No such input topic, or no permission to read it: {', '.join(missing)}. "
                "Check --input-topic."
            )
        self.create_topics(config.topics, [*output_short_names, *config.input_short_names])

    def create_topics(self, topics: TopicConfig, short_names: Iterable[str]) -> None:
        """Create the topics that are missing. Existing topics are not altered."""
        existing = self.list_topics()
        if not (short_names := [name for name in short_names if topics.get_name(name) not in existing]):
            return
        broker_count = len(self._client.describe_cluster()["brokers"])  # includes those that are down
        missing = {
            topics.get_name(name): topics.get_creation_options(name, broker_count) for name in short_names
        }
        results = self._client.create_topics(missing, raise_errors=False)["topics"]
        failures = {
            result["name"]: result["error_message"] or error_class.__name__
            for result in results
            if (error_class := errors.for_code(result["error_code"]))
            not in (errors.NoError, errors.TopicAlreadyExistsError)
            and not issubclass(error_class, errors.RetriableError)
        }
        if failures:
            raise TocsinError(
                f"Cannot create the missing topics {', '.join(sorted(failures))} "
                f"({next(iter(failures.values())).rstrip('.')}). "
                "Create them as docs/operate.md shows, or check the ACLs, --partitions and --replication."
            )
        self._client.wait_for_topics(missing, timeout_ms=30_000)

    def get_topic_settings(self, names: Collection[str]) -> dict[str, dict[str, Any]]:
        resources = [ConfigResource(ConfigResourceType.TOPIC, name) for name in names]
        configs = self._client.describe_configs(resources, config_filter="all")["topic"]
        if inaccessible := sorted(name for name in names if not configs.get(name)):
            self.get_partitions(inaccessible)  # raises if the topics do not exist
            raise errors.TopicAuthorizationFailedError(f"DescribeConfigs on {', '.join(inaccessible)}")
        return {name: {key: entry["value"] for key, entry in configs[name].items()} for name in names}

    def alter_topic_settings(self, name: str, settings: dict[str, str]) -> dict[str, str]:
        """Return the settings that were applied: none if the broker refused."""
        resource = ConfigResource(ConfigResourceType.TOPIC, name, dict(settings))
        result = self._client.alter_configs([resource], raise_on_unknown=False)["topic"][name]
        return settings if result == "OK" else {}

    def describe_topics(self, names: Iterable[str]) -> dict[str, TopicInfo]:
        topics = {}
        for topic in self._client.describe_topics(list(names)):
            if topic["error_code"]:
                raise errors.for_code(topic["error_code"])(topic["name"])
            topics[topic["name"]] = TopicInfo(str(topic.get("topic_id")), len(topic["partitions"]))
        return topics

    def get_partitions(self, names: Iterable[str]) -> list[TopicPartition]:
        return [
            TopicPartition(name, index)
            for name, topic in self.describe_topics(names).items()
            for index in range(topic.partition_count)
        ]

    def get_start_offsets(self, partitions: Iterable[TopicPartition]) -> Offsets:
        return self._list_offsets(partitions, OffsetSpec.EARLIEST)

    def get_end_offsets(self, partitions: Iterable[TopicPartition]) -> Offsets:
        """The high watermarks, which include messages of open transactions."""
        return self._list_offsets(partitions, OffsetSpec.LATEST)

    def get_last_stable_offsets(self, partitions: Iterable[TopicPartition]) -> Offsets:
        """The end offsets that a `read_committed` consumer can reach."""
        return self._list_offsets(partitions, OffsetSpec.LATEST, "read_committed")

    def get_group_offsets(self, group: str, partitions: Collection[TopicPartition]) -> Offsets:
        """The committed offsets of `group`, or a partition's start offset if that is greater."""
        committed = self._client.list_group_offsets(group)[group]
        return {
            partition: max(start_offset, committed[partition].offset if partition in committed else 0)
            for partition, start_offset in self.get_start_offsets(partitions).items()
        }

    def initialize_group_offsets(
        self, group: str, partitions: Collection[TopicPartition], since: datetime
    ) -> None:
        """Make a new `group` start at the first message written at or after `since`."""
        stable_offsets = self.get_last_stable_offsets(partitions)
        offsets_at_time = self._list_offsets(partitions, int(since.timestamp() * 1000))
        offsets = stable_offsets | {
            partition: offset for partition, offset in offsets_at_time.items() if offset >= 0
        }
        self._set_group_offsets(group, offsets)

    def has_group_offsets(self, group: str) -> bool:
        return bool(self.list_group_commits(group))

    @_retry_until_coordinator_exists
    def list_group_commits(self, group: str) -> dict[TopicPartition, OffsetAndMetadata]:
        return dict(self._client.list_group_offsets(group)[group])

    @_retry_until_coordinator_exists
    def has_group_members(self, group: str) -> bool:
        return bool(self._client.describe_groups([group])[group]["members"])

    @_retry_until_coordinator_exists
    def _set_group_offsets(self, group: str, offsets: Offsets) -> None:
        entries = {partition: OffsetAndMetadata(offset) for partition, offset in offsets.items()}
        for error_class in self._client.alter_group_offsets(group, entries).values():
            if error_class is not errors.NoError:
                raise error_class(group)

    def _list_offsets(
        self,
        partitions: Iterable[TopicPartition],
        offset_spec: int,
        isolation_level: str = "read_uncommitted",
    ) -> Offsets:
        """`offset_spec` is an OffsetSpec or a timestamp in milliseconds."""
        entries = self._client.list_partition_offsets(dict.fromkeys(partitions, offset_spec), isolation_level)
        return {partition: entry.offset for partition, entry in entries.items()}


def format_partition(topic: str, partition_index: int) -> str:
    return f"{topic}[{partition_index}]"
