"""One archive serves one cluster, consumer group and topic prefix.

Each post is published once per archive, so a second stream would receive none of the first one's posts.
"""

from tocsin.archive import Archive
from tocsin.archive.stream_state import StreamIdentity, StreamState
from tocsin.schemas.errors import TocsinError
from tocsin.stream.kafka.admin import AdminClient
from tocsin.stream.kafka.config import KafkaConfig, TopicConfig
from tocsin.stream.kafka.errors import translate_kafka_errors

_MOVE_HINT = "Use another --archive or --schema, or move this archive on purpose with `tocsin move`."


def require_identity(archive: Archive, admin: AdminClient, config: KafkaConfig, *, store: bool) -> None:
    """Raise if the archive belongs to another stream. With `store`, an archive without one gets this one."""
    state, identity = StreamState(archive.database), _build_identity(admin, config)
    if not (stored := state.get_identity()):
        # An archive from a release that stored no identity is recognized by the input topic of its posts.
        topic = (state.get_latest_origin() or "").partition("[")[0]
        if topic and topic not in config.input_topics and not admin.has_group_offsets(config.group):
            raise TocsinError(
                f"The archive at {archive.name} belongs to workers that read {topic}. {_MOVE_HINT}"
            )
        stored = state.initialize_identity(identity) if store else identity
    labels = "the Kafka cluster", "--group", "--prefix"
    if differences := [
        f"{label} {expected}, not {actual}"
        for label, expected, actual in zip(labels, stored, identity, strict=True)
        if expected != actual
    ]:
        raise TocsinError(
            f"The archive at {archive.name} belongs to {', and '.join(differences)}. {_MOVE_HINT}"
        )


def move_archive(archive: Archive, config: KafkaConfig) -> bool:
    """Assign the archive to the stream of `config`, and return whether its output topics may have changed."""
    state = StreamState(archive.database)
    previous = state.get_identity()
    with translate_kafka_errors(config.connection), AdminClient(config.connection) as admin:
        identity = _build_identity(admin, config)
        is_same_cluster = previous is not None and previous.cluster_id == identity.cluster_id
        if (
            previous
            and previous != identity
            and is_same_cluster
            and admin.has_group_members(previous.group_id)
        ):
            raise TocsinError(
                f"The group {previous.group_id} still has workers. Stop them, then run this again."
            )
    previous_prefix = previous.prefix if previous else identity.prefix
    abandoned_topics = {TopicConfig(previous_prefix).get_name("raw")} - {*config.input_topics}
    state.replace_identity(identity, abandoned_topics if previous_prefix != identity.prefix else ())
    return not is_same_cluster or previous_prefix != identity.prefix


def _build_identity(admin: AdminClient, config: KafkaConfig) -> StreamIdentity:
    return StreamIdentity(admin.get_cluster_id(), config.group, config.topics.prefix)
