"""Aggregates read from the `counts` table."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
from sqlalchemy import BigInteger, Connection, and_, cast, func, or_, select, union_all

from tocsin.archive.filters import Filters
from tocsin.archive.queries.conditions import build_label_conditions
from tocsin.archive.queries.windows import Window
from tocsin.archive.tables import ANY_TYPE, HOUR_SPAN, MINUTE_SPAN, SPANS, TOTAL_SPAN, counts

_MAX_TIMELINE_BUCKETS = 60


@dataclass
class Timeline:
    bucket_seconds: int = MINUTE_SPAN
    bucket_starts: range = range(0)
    # Bucket start -> intent -> post count.
    buckets: defaultdict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    review_count: int = 0
    unfiltered_count: int = 0  # all posts in the window

    @property
    def intent_counts(self) -> Counter[str]:
        return sum(self.buckets.values(), Counter())

    @property
    def max_bucket_count(self) -> int:
        return max(bucket.total() for bucket in self.buckets.values())


@dataclass
class Totals:
    """Post counts for the whole archive. Posts without an event are counted under the empty string."""

    events: Counter[str] = field(default_factory=Counter)
    intents: Counter[str] = field(default_factory=Counter)
    types: Counter[str] = field(default_factory=Counter)

    @property
    def post_count(self) -> int:
        return self.events.total()


def get_timeline(connection: Connection, filters: Filters, window: Window) -> Timeline:
    """The posts in `window.outliers` are counted in the nearest bucket."""
    if not window.ranges:
        return Timeline()
    duration = window.stop - window.start
    spans = tuple(
        span for span in SPANS if span == MINUTE_SPAN or span * _MAX_TIMELINE_BUCKETS // 4 <= duration
    )
    step = _round_up(duration, spans[-1] * _MAX_TIMELINE_BUCKETS) // _MAX_TIMELINE_BUCKETS
    timeline = Timeline(step, range(window.start // step * step, window.stop, step))
    timeline.unfiltered_count = sum(
        count for (count,) in _sum_counts(connection, Filters(), window, spans, [])
    )
    group_columns = counts.c["at", "intents", "review"]
    for at, intents, review, count in _sum_counts(connection, filters, window, spans, group_columns):
        bucket = timeline.buckets[min(max(at, window.start), window.stop - 1) // step * step]
        for intent in [filters.intent] if filters.intent else orjson.loads(intents):
            bucket[intent] += count
        timeline.review_count += count * review
    return timeline


def get_totals(connection: Connection) -> Totals:
    totals = Totals()
    columns = counts.c["event", "intents", "type", "posts"]
    query = select(*columns).where(counts.c.span == TOTAL_SPAN, counts.c.posts > 0)
    for event, intents, type_, count in connection.execute(query):
        if type_ == ANY_TYPE:
            totals.events[event] += count
            totals.intents.update(dict.fromkeys(orjson.loads(intents), count))
        else:
            totals.types[type_] += count
    return totals


def get_event_counts(connection: Connection, window: range) -> list[tuple[int, str | None, int]]:
    hour_start = window.stop // HOUR_SPAN * HOUR_SPAN
    is_in_window = or_(
        and_(counts.c.span == HOUR_SPAN, counts.c.at >= window.start, counts.c.at < hour_start),
        and_(counts.c.span == MINUTE_SPAN, counts.c.at >= hour_start, counts.c.at < window.stop),
    )
    query = select(counts.c.at, counts.c.event, cast(func.sum(counts.c.posts), BigInteger))
    query = query.where(counts.c.type == ANY_TYPE, counts.c.posts > 0, is_in_window)
    query = query.group_by(counts.c.at, counts.c.event).order_by(counts.c.at)
    return [(at, event or None, post_count) for at, event, post_count in connection.execute(query)]


def _sum_counts(
    connection: Connection,
    filters: Filters,
    window: Window,
    spans: tuple[int, ...],
    group_columns: Iterable[Any],
) -> Sequence[Any]:
    """Return rows of (*group_columns, post count). A group can appear once per subrange of `window`."""
    total = cast(func.sum(counts.c.posts), BigInteger)
    query = select(*group_columns, total).where(*build_label_conditions(connection, filters, counts))
    query = query.group_by(*group_columns).having(total > 0)
    subqueries = [
        query.where(counts.c.span == span, counts.c.at >= start, counts.c.at < stop)
        for times in window.ranges
        for span, start, stop in _split_range(
            times.start // MINUTE_SPAN * MINUTE_SPAN, _round_up(times.stop, MINUTE_SPAN), spans
        )
    ]
    return connection.execute(union_all(*subqueries)).all()


def _split_range(start: int, stop: int, spans: tuple[int, ...]) -> Iterator[tuple[int, int, int]]:
    """Partition [start, stop) into aligned (span, start, stop) subranges, preferring long spans."""
    if start >= stop:
        return
    span = spans[-1]
    aligned_start, aligned_stop = _round_up(start, span), stop // span * span
    if aligned_start < aligned_stop:
        yield span, aligned_start, aligned_stop
    else:
        aligned_start = aligned_stop = stop
    yield from _split_range(start, aligned_start, spans[:-1])
    yield from _split_range(aligned_stop, stop, spans[:-1])


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
