"""Metrics server, signal handlers and crash logging for the long-running commands."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

from tocsin.schemas.errors import TocsinError
from tocsin.stream.service.health import Health, start_metrics_server
from tocsin.stream.service.logging import log_crash
from tocsin.stream.service.signals import handle_stop_signals


@contextmanager
def run_service(metrics_host: str, metrics_port: int | None) -> Iterator[tuple[Health, Event]]:
    """Yield the health state and the stop event. An unexpected exception is logged, and exits with 1."""
    health = Health()
    logging.getLogger().addHandler(logging.NullHandler())  # library log records may contain post text
    with handle_stop_signals() as stop_event:
        Thread(target=health.log_stalls, args=[stop_event], daemon=True).start()
        if metrics_port is not None:
            start_metrics_server(health, metrics_host, metrics_port)
        try:
            yield health, stop_event
        except TocsinError:
            raise
        except Exception as error:
            log_crash(error)
            raise SystemExit(1) from None
