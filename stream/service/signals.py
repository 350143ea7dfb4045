"""Graceful shutdown on SIGINT and SIGTERM."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event


@contextmanager
def handle_stop_signals() -> Iterator[Event]:
    """Yield an event that SIGINT or SIGTERM sets. Repeating the signal terminates the process."""
    stop_event = Event()

    def request_stop(signal_number: int, _frame: object) -> None:
        signal.signal(signal_number, signal.SIG_DFL)
        stop_event.set()

    previous_handlers = {
        signal_number: signal.signal(signal_number, request_stop)
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop_event
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
