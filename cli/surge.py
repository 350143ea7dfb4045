"""`tocsin surge`."""

from datetime import timedelta
from typing import Annotated

from typer import Option

from tocsin.cli import options
from tocsin.schemas.errors import require_extra


def surge(
    kafka: options.KafkaOption,
    lateness: Annotated[
        float,
        Option(
            min=0, max=86_400, metavar="SECONDS", help="How long to wait for posts that are out of order."
        ),
    ] = 30,
    group: options.GroupOption = "tocsin",
    prefix: options.PrefixOption = "tocsin",
    input_topic: options.InputTopicOption = None,
    partitions: options.PartitionsOption = None,
    replication: options.ReplicationOption = None,
    metrics_port: options.MetricsPortOption = None,
    metrics_host: options.MetricsHostOption = "127.0.0.1",
    model: options.ModelOption = None,
) -> None:
    """Alert when the story count of a type rises far above its baseline. Run one instance, with workers."""
    from tocsin.model import Classifier
    from tocsin.stream.kafka.config import KafkaConfig, TopicConfig
    from tocsin.stream.kafka.connection import Connection
    from tocsin.stream.service.lifecycle import run_service

    with require_extra("surge", "tocsin surge"):
        from tocsin.stream.kafka.surge.app import run_surge_app

    kafka_config = KafkaConfig(
        Connection.from_servers(kafka), TopicConfig(prefix, partitions, replication), group, input_topic or []
    )
    with run_service(metrics_host, metrics_port) as (health, stop_event):
        taxonomy = Classifier.load(model, "cpu").taxonomy
        run_surge_app(kafka_config, taxonomy, timedelta(seconds=lateness), health, stop_event)
