"""Buffers posts for the allowed lateness, and releases them in the order that surge detection requires."""

import heapq
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from tocsin.schemas.surge import Observation
from tocsin.stream.surges import get_window_index, is_window_open

_MIN_DATETIME = datetime.min.replace(tzinfo=UTC)
type Watermarks = dict[str | None, timedelta]  # by event, since _MIN_DATETIME: a datetime could overflow


@dataclass
class _EventState:
    heap: list[Observation] = field(default_factory=list)
    last_released_time: datetime = _MIN_DATETIME  # event time
    newest_post_time: datetime = _MIN_DATETIME  # event time
    last_arrival_time: datetime | None = None  # wall-clock time


class ReorderBuffer:
    """Each event has a clock: its newest post's time, plus the wall-clock time since its last arrival."""

    def __init__(self, allowed_lateness: timedelta) -> None:
        self._allowed_lateness = allowed_lateness
        self._states: defaultdict[str | None, _EventState] = defaultdict(_EventState)

    def add_post(self, post: Observation, now: datetime) -> bool:
        """Return False, and drop `post`, if the posts that were already released have closed its window."""
        state = self._states[post.event]
        if not is_window_open(get_window_index(post.created_at), get_window_index(state.last_released_time)):
            return False
        heapq.heappush(state.heap, post)
        if post.created_at < state.last_released_time:
            return True  # already due, and it must not delay the others
        # A post dated in the future must not advance the clock, which would make all other posts late.
        if post.created_at <= now + self._allowed_lateness:
            state.newest_post_time = max(state.newest_post_time, post.created_at)
        state.last_arrival_time = now
        return True

    def compute_watermarks(self, now: datetime) -> Watermarks:
        """For each event with buffered posts, the time before which its posts are due for release."""
        watermarks = {}
        for event, state in self._states.items():
            if state.heap and state.last_arrival_time:
                clock = state.newest_post_time - _MIN_DATETIME + (now - state.last_arrival_time)
                watermarks[event] = min(clock, now - _MIN_DATETIME) - self._allowed_lateness
        return watermarks

    def release_posts(self, watermarks: Watermarks) -> list[Observation]:
        released = []
        for event, watermark in watermarks.items():
            state = self._states[event]
            while state.heap and state.heap[0].created_at - _MIN_DATETIME < watermark:
                released.append(heapq.heappop(state.heap))
                state.last_released_time = max(state.last_released_time, released[-1].created_at)
        return released
