"""`tocsin move`."""

from tocsin.cli import options


def move(
    kafka: options.KafkaOption,
    archive: options.ArchiveOption,
    schema: options.SchemaOption = None,
    group: options.GroupOption = "tocsin",
    prefix: options.PrefixOption = "tocsin",
    input_topic: options.InputTopicOption = None,
) -> None:
    """Assign an archive to another consumer group, topic prefix or Kafka cluster. Stop its workers first."""
    from tocsin.archive import Archive
    from tocsin.stream.kafka.config import KafkaConfig, TopicConfig
    from tocsin.stream.kafka.connection import Connection
    from tocsin.stream.kafka.identity import move_archive

    config = KafkaConfig(Connection.from_servers(kafka), TopicConfig(prefix), group, input_topic or [])
    with Archive(archive, schema) as open_archive:
        has_new_topics = move_archive(open_archive, config)
        print(f"{open_archive.name} belongs to the group {group} and the topics {prefix}.*")
    if has_new_topics:
        print(
            "Fill these topics with `tocsin republish`. Delete the previous ones: no deletion reaches them."
        )
