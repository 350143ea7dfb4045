"""The log format, and the retry policy."""

import json
import subprocess
import sys
from datetime import UTC, datetime
from threading import Event
from unittest.mock import Mock

import pytest

from tocsin.stream.service.retries import retry_during_outage

CRASHING_SERVICE = """
import logging
from tocsin.stream.service.lifecycle import run_service

with run_service("127.0.0.1", None):
    logging.getLogger("library").error("post text")
    raise ValueError("post text")
"""


def test_a_crash_is_logged_as_one_json_line_without_post_text():
    result = subprocess.run([sys.executable, "-c", CRASHING_SERVICE], capture_output=True, text=True)
    entry = json.loads(result.stderr)
    assert (result.returncode, result.stdout) == (1, "")
    assert list(entry) == ["time", "level", "message", "error", "traceback"]
    assert (entry["level"], entry["message"], entry["error"]) == ("error", "crashed", "ValueError")
    assert datetime.fromisoformat(entry["time"]).tzinfo == UTC
    assert "post text" not in result.stderr


def is_connection_error(error):
    return isinstance(error, ConnectionError)


def test_an_outage_is_reported_and_retried_with_capped_exponential_backoff():
    errors, reported = [ConnectionError() for _ in range(6)], []
    operation = Mock(side_effect=[*errors, "result"])
    cancel_event = Mock(Event, **{"is_set.return_value": False})
    assert (
        retry_during_outage(lambda: operation(), is_connection_error, reported.append, cancel_event)()
        == "result"
    )
    assert reported == errors
    assert [call.kwargs["timeout"] for call in cancel_event.wait.call_args_list] == [0.25, 0.5, 1, 2, 4, 4]


@pytest.mark.parametrize("error_class", [ConnectionError, ValueError], ids=["cancelled", "not an outage"])
def test_an_error_is_raised_once_cancelled_or_if_it_is_not_an_outage(error_class):
    operation, cancel_event = Mock(side_effect=[error_class(), "result"]), Event()
    with pytest.raises(error_class):
        retry_during_outage(
            lambda: operation(), is_connection_error, lambda _: cancel_event.set(), cancel_event
        )()
