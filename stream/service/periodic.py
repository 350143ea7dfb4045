"""Background tasks that repeat at a fixed interval."""

from collections.abc import Callable
from threading import Event, Thread


def run_periodically(task: Callable[[], object], interval_seconds: float, stop_event: Event) -> None:
    while not stop_event.wait(interval_seconds):
        task()


def start_periodic_task(task: Callable[[], object], interval_seconds: float, stop_event: Event) -> None:
    Thread(target=run_periodically, args=[task, interval_seconds, stop_event], daemon=True).start()
