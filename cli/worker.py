"""`tocsin worker`."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from tocsin.cli import options


class StartPosition(StrEnum):
    earliest = "earliest"
    latest = "latest"


def worker(
    kafka: options.KafkaOption,
    archive: Annotated[str, Option(metavar="URL", help="postgresql://USER:PASSWORD@HOST/DB")],
    schema: options.SchemaOption = None,
    group: options.GroupOption = "tocsin",
    prefix: options.PrefixOption = "tocsin",
    input_topic: options.InputTopicOption = None,
    event: options.EventOption = None,
    start: Annotated[
        StartPosition, Option(help="Where a new group starts reading.")
    ] = StartPosition.earliest,
    partitions: options.PartitionsOption = None,
    replication: options.ReplicationOption = None,
    batch_size: Annotated[
        int,
        Option(
            min=1,
            max=10_000,
            metavar="N",
            help="Maximum number of records in a batch. A long post counts as several.",
        ),
    ] = 512,
    session_timeout: Annotated[
        float, Option(min=1, max=900, metavar="SECONDS", help="Time until an unresponsive worker is evicted.")
    ] = 10,
    retention: Annotated[
        int | None,
        Option(
            parser=options.parse_duration_option,
            metavar="DURATION",
            help="Erase posts this long after they arrived, such as 30d.",
            show_default="never",
        ),
    ] = None,
    metrics_port: options.MetricsPortOption = None,
    metrics_host: options.MetricsHostOption = "127.0.0.1",
    model: options.ModelOption = None,
    device: options.DeviceOption = options.Device.auto,
    sensitivity: options.SensitivityOption = 0.0,
    explain: options.ExplainOption = False,
) -> None:
    """Score posts from Kafka, archive them, and publish each once. Any number of workers may run."""
    from tocsin.archive import Archive
    from tocsin.cli.memory import configure_allocator
    from tocsin.stream.kafka.config import KafkaConfig, TopicConfig
    from tocsin.stream.kafka.connection import Connection
    from tocsin.stream.kafka.worker import Worker, WorkerConfig
    from tocsin.stream.processor import Processor, ScoringOptions
    from tocsin.stream.service.lifecycle import run_service

    configure_allocator()
    kafka_config = KafkaConfig(
        Connection.from_servers(kafka), TopicConfig(prefix, partitions, replication), group, input_topic or []
    )
    worker_config = WorkerConfig(batch_size, session_timeout, start == StartPosition.latest, event, retention)
    with (
        run_service(metrics_host, metrics_port) as (health, stop_event),
        Archive(archive, schema) as open_archive,
    ):
        processor = Processor.load(ScoringOptions(model, device, sensitivity, explain))
        Worker(kafka_config, worker_config, processor, open_archive, health, stop_event).run()
