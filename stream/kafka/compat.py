"""Every use of a private or undocumented API of kafka-python and Faust.

tests/stream/kafka/test_compat.py fails if a library upgrade removes one.
"""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any

from kafka import KafkaConsumer
from kafka.net.compat import KafkaNetClient

if TYPE_CHECKING:
    import faust  # an optional dependency


def construct_client(client_class: Callable[..., Any], **options: Any) -> Any:
    """Construct a kafka-python client. If that fails, close the I/O thread and sockets that it would leak."""
    with ExitStack() as cleanup_on_failure:

        def create_network_client(**config: Any) -> Any:
            return cleanup_on_failure.enter_context(closing(KafkaNetClient(**config)))

        client = client_class(**options, kafka_client=create_network_client)
        cleanup_on_failure.pop_all()
    return client


def request_rejoin(consumer: KafkaConsumer) -> None:
    """Make the next poll join the group.

    If a poll times out during a join that a metadata change started, kafka-python abandons the join, and the
    consumer is left permanently without partitions or heartbeats. No public method resumes it.
    """
    consumer._coordinator.request_rejoin()


class _BootstrapFailureHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.causes: Counter[str] = Counter()

    def emit(self, record: logging.LogRecord) -> None:
        if str(record.msg).startswith("Bootstrap connection to") and isinstance(record.args, tuple):
            self.causes[str(record.args[1])] += 1


@contextmanager
def capture_bootstrap_failures() -> Iterator[Counter[str]]:
    """Count the causes of failed connections. kafka-python only logs them, and raises a plain timeout."""
    library_logger, handler = logging.getLogger("kafka.net.manager"), _BootstrapFailureHandler()
    library_logger.addHandler(handler)
    try:
        yield handler.causes
    finally:
        library_logger.removeHandler(handler)


def disable_producer(app: faust.App) -> None:
    """Keep a Faust app that only consumes from starting a producer."""
    app.boot_strategy.enable_kafka_producer = False


def enable_read_committed(app: faust.App) -> None:
    """Skip aborted messages. The public setting, `exactly_once`, also starts one producer per partition."""
    app.consumer.in_transaction = True
