import pytest

from tests.support.archives import build_deletion, build_triage
from tocsin.stream.replay import pacing


class FakeClock:
    """Replaces both the `time` module and the stop event: `wait` only advances `now`."""

    def __init__(self, stop_time=float("inf")):
        self.now, self.stop_time = 0.0, stop_time

    def monotonic(self):
        return self.now

    def wait(self, seconds):
        self.now += max(seconds, 0)
        return self.now >= self.stop_time


@pytest.mark.parametrize("stop_time", [99, 6])
def test_records_are_yielded_sorted_and_on_schedule_until_stopped(monkeypatch, stop_time):
    clock, notices = FakeClock(stop_time), []
    monkeypatch.setattr(pacing, "time", clock)
    records = [
        build_deletion(0),
        build_triage(1, minute=10),
        build_triage(2, minute=0),
        build_deletion(1),
        build_triage(3, minute=4),
        build_triage(4, minute=80 * 365 * 1440),
    ]
    actual = [
        (records.index(record), clock.now)
        for record in pacing.pace_records(records, 60, clock, notices.append)
    ]
    schedule = [(0, 0), (2, 0), (4, 4), (1, 10), (3, 10), (5, 10)]
    assert actual == [(index, due_time) for index, due_time in schedule if due_time < stop_time]
    assert notices == ["At this speed the replay takes 0:00:10."]
