"""`tocsin republish`."""

from typing import Annotated

from typer import Argument

from tocsin.cli import options


def republish(
    kafka: options.KafkaOption,
    archive: options.ArchiveOption,
    topics: Annotated[
        list[str] | None,
        Argument(metavar="TOPIC", help="Such as `actionable`, with or without the prefix. Default: all."),
    ] = None,
    schema: options.SchemaOption = None,
    group: options.GroupOption = "tocsin",
    prefix: options.PrefixOption = "tocsin",
    partitions: options.PartitionsOption = None,
    replication: options.ReplicationOption = None,
) -> None:
    """Send the archived posts that an output topic lacks. Workers may keep running."""
    from tocsin.archive import Archive
    from tocsin.stream.kafka.config import KafkaConfig, TopicConfig
    from tocsin.stream.kafka.connection import Connection
    from tocsin.stream.kafka.republish import republish_topics

    config = KafkaConfig(
        Connection.from_servers(kafka), TopicConfig(prefix, partitions, replication), group, []
    )
    with Archive(archive, schema, read_only=True) as open_archive:
        for name, post_count in republish_topics(open_archive, config, topics or []):
            print(f"{name}: {post_count:,} posts sent", flush=True)
