"""Liveness and readiness state, and the HTTP server for probes and metrics."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socket import AF_INET, AF_INET6
from typing import Literal

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tocsin.schemas.errors import TocsinError
from tocsin.stream.service import metrics
from tocsin.stream.service.logging import logger

LIVENESS_TIMEOUT_SECONDS = 60.0
type Service = Literal["kafka", "archive"]


class Health:
    """Shared by all threads. An outage is logged once, and lasts until all its reporters have cleared it."""

    def __init__(self) -> None:
        self.has_joined_group = False
        self._lock = threading.Lock()
        self._outage_reporters: dict[Service, set[str]] = {"kafka": set(), "archive": set()}
        self._step_start_times: dict[str, float] = {}
        self._backlog_start_times: dict[str, float] = {}
        self._last_failure: str | None = None
        self._failure_count = 0
        self._last_recovery_time = 0.0
        for service in self._outage_reporters:
            metrics.OUTAGE.labels(service)
        metrics.STALLED_SECONDS.set_function(self.get_stalled_seconds)

    def report_outage(self, service: Service, reporter: str, cause: BaseException) -> None:
        with self._lock:
            if not self._outage_reporters[service]:
                logger.warning("outage: waiting for it to end", service=service, cause=str(cause))
                metrics.OUTAGE.labels(service).set(1)
            self._outage_reporters[service].add(reporter)

    def clear_outage(self, service: Service, reporter: str) -> None:
        with self._lock:
            if self._outage_reporters[service] == {reporter}:
                logger.info("outage over", service=service)
                metrics.OUTAGE.labels(service).set(0)
                self._last_recovery_time = time.monotonic()
            self._outage_reporters[service].discard(reporter)

    @property
    def has_outage(self) -> bool:
        return any(self._outage_reporters.values())

    @contextmanager
    def track_step(self, step: str) -> Iterator[None]:
        """Fail the liveness probe while `step` has run for more than LIVENESS_TIMEOUT_SECONDS."""
        self._step_start_times[step] = time.monotonic()
        try:
            yield
        finally:
            del self._step_start_times[step]

    @contextmanager
    def measure_step(self, step: str) -> Iterator[None]:
        """Track `step`, and record its duration in `tocsin_step_seconds`."""
        with self.track_step(step), metrics.STEP_SECONDS.labels(step).time():
            yield

    def report_backlog(self, reporter: str) -> None:
        """Work is waiting. Liveness fails unless `report_progress` or `clear_backlog` follows in time."""
        self._backlog_start_times.setdefault(reporter, time.monotonic())

    def clear_backlog(self, reporter: str) -> None:
        self._backlog_start_times.pop(reporter, None)

    def report_failure(self, cause: str, **fields: object) -> int:
        """Work failed and will be retried. Return the number of failures since the last progress."""
        if cause != self._last_failure and not self.has_outage:
            logger.warning("failed: retrying", cause=cause, **fields)
        self._failure_count = self._failure_count + 1 if "failure" in self._backlog_start_times else 1
        self._last_failure = cause
        self.report_backlog("failure")
        return self._failure_count

    def report_progress(self) -> None:
        self._backlog_start_times.clear()
        self._last_failure = None

    def get_stalled_seconds(self) -> float:
        """The age of the oldest running step or backlog, excluding outages, which a restart would not end."""
        now = time.monotonic()
        start_times = [*self._step_start_times.copy().values(), *self._backlog_start_times.copy().values()]
        start_time = max(min(start_times, default=now), self._last_recovery_time)
        return 0.0 if self.has_outage else max(0.0, now - start_time)

    def log_stalls(self, stop_event: threading.Event) -> None:
        """Log the cause each time that liveness starts to fail or its cause changes, until `stop_event`."""
        was_alive, previous_failure = True, None
        while not stop_event.wait(0.5):
            is_alive, failure = self.is_alive, self._last_failure
            if not is_alive and (was_alive or failure != previous_failure):
                step_start_times = self._step_start_times.copy()
                step = min(step_start_times, key=step_start_times.__getitem__, default="poll")
                logger.error(
                    "no progress: /healthz fails",
                    seconds=round(self.get_stalled_seconds()),
                    cause=failure or f"the {step} step does not finish or yields nothing",
                )
            was_alive, previous_failure = is_alive, failure

    @property
    def is_alive(self) -> bool:
        return self.get_stalled_seconds() < LIVENESS_TIMEOUT_SECONDS

    @property
    def is_ready(self) -> bool:
        return self.has_joined_group and not self.has_outage and self.is_alive


def start_metrics_server(health: Health, host: str, port: int) -> None:
    """Serve /metrics, /healthz and /readyz on a daemon thread."""

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            match self.path.partition("?")[0]:
                case "/metrics":
                    status, body = 200, generate_latest()
                case "/healthz":
                    status, body = (200, b"alive\n") if health.is_alive else (503, b"stuck\n")
                case "/readyz":
                    status, body = (200, b"ready\n") if health.is_ready else (503, b"not ready\n")
                case _:
                    status, body = 404, b"try /metrics, /healthz or /readyz\n"
            self.send_response(status)
            self.send_header("Content-Type", CONTENT_TYPE_LATEST)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """Disable the access log: probes arrive every few seconds."""

    class Server(ThreadingHTTPServer):
        address_family = AF_INET6 if ":" in host else AF_INET

        def handle_error(self, *_: object) -> None:
            """Ignore clients that disconnect before the response is sent."""

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise TocsinError(
            f"Cannot listen on {host}:{port} ({error.strerror}). Change --metrics-host or --metrics-port."
        ) from None
    threading.Thread(target=server.serve_forever, name="http", daemon=True).start()
    logger.info("serving /metrics, /healthz and /readyz", host=host, port=server.server_port)
