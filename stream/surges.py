"""Surge detection. It reads no clock and does no I/O, so equal input always gives equal alerts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice

from tocsin.schemas.surge import Observation, Surge

WINDOW_DURATION = timedelta(minutes=5)
BASELINE_WINDOW_COUNT = 12  # number of preceding windows in the baseline
WARM_UP_WINDOW_COUNT = 2  # an event's first windows only set the baseline, so a new feed raises no alert
OPEN_WINDOW_COUNT = 3  # an event's newest windows, in which late posts still count
MAX_EVENT_GAP = timedelta(hours=24)  # after a longer gap, the event starts again with a new warm-up
THRESHOLD_FACTOR = 3  # threshold = THRESHOLD_FACTOR * baseline + THRESHOLD_MARGIN
THRESHOLD_MARGIN = 5  # in stories; prevents alerts at very low volume
MAX_EXAMPLE_COUNT = 3
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def get_window_index(time: datetime) -> int:
    return (time - _EPOCH) // WINDOW_DURATION


def is_window_open(window_index: int, newest_window_index: int) -> bool:
    return window_index > newest_window_index - OPEN_WINDOW_COUNT


@dataclass
class _OpenWindow:
    first_key_by_story: dict[str, str] = field(default_factory=dict)
    update_stories: set[str] = field(default_factory=set)  # count only in later windows' baselines
    keys: set[str] = field(default_factory=set)
    has_alerted: bool = False


@dataclass
class _TimeSeries:
    """The story counts of one type in one event."""

    open_windows: dict[int, _OpenWindow] = field(default_factory=dict)
    count_by_window: dict[int, int] = field(default_factory=dict)

    def add_post(self, post: Observation, window_index: int) -> _OpenWindow | None:
        """Return the window that counted `post`, or None if it is another version of a counted post."""
        for window in self.open_windows.values():
            if post.key in window.keys:
                return None
        if window_index not in self.open_windows:
            self._open_window(window_index)
        window = self.open_windows[window_index]
        window.keys.add(post.key)
        if post.story not in window.first_key_by_story and post.story not in window.update_stories:
            self.count_by_window[window_index] = self.count_by_window.get(window_index, 0) + 1
        if post.is_update:
            window.update_stories.add(post.story)
        else:
            window.first_key_by_story.setdefault(post.story, post.key)
        return window

    def _open_window(self, window_index: int) -> None:
        self.open_windows = {
            index: window
            for index, window in self.open_windows.items()
            if is_window_open(index, window_index)
        } | {window_index: _OpenWindow()}
        oldest_index = window_index - OPEN_WINDOW_COUNT - BASELINE_WINDOW_COUNT
        self.count_by_window = {
            index: count for index, count in self.count_by_window.items() if index > oldest_index
        }

    def compute_baseline(self, window_indexes: range) -> float:
        return sum(self.count_by_window.get(index, 0) for index in window_indexes) / len(window_indexes)


@dataclass
class _EventState:
    """An event starts with its second post. Its first may be backdated, which would skip the warm-up."""

    newest_time: datetime
    first_key: str | None = None
    start_window_index: int | None = None
    series: defaultdict[str, _TimeSeries] = field(default_factory=lambda: defaultdict(_TimeSeries))


class SurgeDetector:
    """Requires each event's posts in order of (created_at, key), except for late posts in open windows."""

    def __init__(self) -> None:
        self._events: dict[str | None, _EventState] = {}

    def observe_post(self, post: Observation) -> list[Surge]:
        """Count `post`, and return the alerts that it triggers."""
        window_index = get_window_index(post.created_at)
        event = self._events.get(post.event)
        if event is None or post.created_at - event.newest_time > MAX_EVENT_GAP:
            event = self._events[post.event] = _EventState(post.created_at)
        if post.created_at >= event.newest_time:
            event.newest_time = post.created_at
        elif not is_window_open(window_index, get_window_index(event.newest_time)):
            return []
        # Updates do not start an event: they may cover one topic further back than the others.
        if event.start_window_index is None and not post.is_update:
            event.first_key = event.first_key or post.key
            event.start_window_index = None if post.key == event.first_key else window_index
        start_index = window_index if event.start_window_index is None else event.start_window_index
        baseline_indexes = range(max(start_index, window_index - BASELINE_WINDOW_COUNT), window_index)
        can_alert = len(baseline_indexes) >= WARM_UP_WINDOW_COUNT and not post.is_update
        surges = []
        for type_name in post.types:
            series = event.series[type_name]
            window = series.add_post(post, window_index)
            if not (window and can_alert) or window.has_alerted:
                continue
            baseline = series.compute_baseline(baseline_indexes)
            if len(window.first_key_by_story) >= THRESHOLD_FACTOR * baseline + THRESHOLD_MARGIN:
                window.has_alerted = True
                surges.append(_build_surge(post, type_name, window, baseline))
        return surges


def _build_surge(post: Observation, type_name: str, window: _OpenWindow, baseline: float) -> Surge:
    start = _EPOCH + get_window_index(post.created_at) * WINDOW_DURATION
    keys = window.first_key_by_story.values()
    return Surge(
        key=f"{post.event or ''}/{type_name}/{start:%Y-%m-%dT%H:%MZ}",
        event=post.event,
        type=type_name,
        start=start,
        end=start + WINDOW_DURATION,
        at=post.created_at,
        count=len(keys),
        baseline=round(baseline, 2),
        examples=list(islice(reversed(keys), MAX_EXAMPLE_COUNT)),
    )


def find_surges(posts: Iterable[Observation]) -> Iterator[Surge]:
    """Yield the alerts for `posts`, which must all be dated and in order of (created_at, key)."""
    detector = SurgeDetector()
    for post in posts:
        yield from detector.observe_post(post)
