"""The retry policy for outages of Kafka and the archive."""

from collections.abc import Callable
from threading import Event
from typing import Any

from tenacity import RetryCallState, retry, retry_if_exception, sleep_using_event, stop_when_event_set


def compute_backoff_seconds(failure_count: int) -> float:
    """The delay after `failure_count` consecutive failures: 0.25 s, doubling up to 4 s."""
    return 0.125 * 2 ** min(failure_count, 5)


def retry_during_outage[Function: Callable[..., Any]](
    function: Function,
    is_outage: Callable[[BaseException], bool],
    report_outage: Callable[[BaseException], None],
    cancel_event: Event | None = None,
) -> Function:
    """Wrap `function`, which may be async, to retry with backoff while it raises errors that are outages.

    Once `cancel_event` is set, the next error is raised instead. Async functions are cancelled by their task.
    """

    def report_failure(state: RetryCallState) -> None:
        if state.outcome and (error := state.outcome.exception()):
            report_outage(error)

    options: dict[str, Any] = {}
    if cancel_event:
        options = {"sleep": sleep_using_event(cancel_event), "stop": stop_when_event_set(cancel_event)}
    return retry(
        retry=retry_if_exception(is_outage),
        wait=lambda state: compute_backoff_seconds(state.attempt_number),
        after=report_failure,
        reraise=True,
        **options,
    )(function)
