"""`tocsin republish`: fills output topics with the archived posts that they lack."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from tocsin.archive import Archive
from tocsin.archive.stream_state import StreamState
from tocsin.schemas.errors import TocsinError
from tocsin.stream.kafka.admin import AdminClient
from tocsin.stream.kafka.checkpoints import get_committed_checkpoints
from tocsin.stream.kafka.config import KafkaConfig
from tocsin.stream.kafka.errors import translate_kafka_errors
from tocsin.stream.kafka.identity import require_identity
from tocsin.stream.kafka.producer import Producer
from tocsin.stream.kafka.publisher import Publisher
from tocsin.stream.kafka.reader import TopicReader
from tocsin.stream.service.logging import logger


def republish_topics(
    archive: Archive, config: KafkaConfig, names: Sequence[str]
) -> Iterator[tuple[str, int]]:
    """Yield each topic's full name and the count of posts sent to it. No `names` selects every topic."""
    known_names = _get_known_topics(archive)
    short_names = [name.removeprefix(config.topics.get_name("")) for name in names] or known_names
    if unknown := [name for name in short_names if name not in known_names]:
        choices = ", ".join(known_names)
        raise TocsinError(f"The archive has no posts for the topic {unknown[0]}. Its topics: {choices}.")
    with translate_kafka_errors(config.connection), AdminClient(config.connection) as admin:
        require_identity(archive, admin, config, store=False)
        admin.create_topics(config.topics, short_names)
        for short_name in short_names:
            yield config.topics.get_name(short_name), _fill_topic(archive, admin, config, short_name)


def warn_about_lost_topics(
    archive: Archive, admin: AdminClient, config: KafkaConfig, short_names: Sequence[str]
) -> None:
    """Call it before creating the missing topics."""
    missing = {*config.topics.get_names(short_names)} - admin.list_topics()
    if not missing or not StreamState(archive.database).get_identity():
        return
    if lost := sorted(missing.intersection(config.topics.get_names(_get_known_topics(archive)))):
        logger.warning(
            "output topics are missing: creating them empty", topics=lost, fix="run `tocsin republish`"
        )


def _get_known_topics(archive: Archive) -> list[str]:
    return sorted({*archive.get_historical_topics(), "actionable", "review"})


def _fill_topic(archive: Archive, admin: AdminClient, config: KafkaConfig, short_name: str) -> int:
    name, state = config.topics.get_name(short_name), StreamState(archive.database)
    partitions = admin.get_partitions([name])
    producer = Producer(
        config.connection,
        config.topics,
        admin.get_topic_settings([name]),
        transactional_id=f"{config.group}-republish-{name}",  # fences a concurrent or killed run
    )
    published_key_hashes: set[int] = set()
    sent_count = 0
    with closing(producer), TopicReader(config.connection, admin.get_start_offsets(partitions)) as reader:
        producer.init_transactions()
        for page in archive.iter_topic_pages(short_name):
            # In this order, a post that a running worker publishes is in one of the two sets.
            checkpoints = get_committed_checkpoints(state, admin, config.group)
            uncommitted_keys = state.find_uncommitted_keys([message.key for message in page], checkpoints)
            for message in reader.iter_messages(admin.get_end_offsets(partitions)):
                (published_key_hashes.add if message.value else published_key_hashes.discard)(
                    hash(message.key)
                )
            publisher = Publisher(archive, producer, {(short_name, post.partition_count) for post in page})
            if missing := [
                post._replace(update="republish")
                for post in page
                if post.key not in uncommitted_keys
                and hash(post.key.encode()) not in published_key_hashes
                and not publisher.is_oversize(post)
            ]:
                producer.begin_transaction()
                publisher.publish_messages(missing)
                producer.commit_transaction()
                sent_count += len(missing)
    return sent_count
