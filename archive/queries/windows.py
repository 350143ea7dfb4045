"""Translation of Filters to a time window."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, func, select

from tocsin.archive.filters import Filters
from tocsin.archive.tables import ANY_TYPE, MINUTE_SPAN, SPANS, TOTAL_SPAN, counts, entries, is_dated

_MAX_TIMESTAMP = 2**62
_MAX_GAP_SECONDS = 86400  # between the dated and the undated posts of one range, if there is no `last`


@dataclass(frozen=True)
class Window:
    """Unix times from `start` to `stop`, plus the `outliers`, which the timeline does not extend to.

    An undated post has its time of arrival, which can be years after all dated posts. The dated and the
    undated posts then each have their own range, and the one with fewer posts is `outliers`.
    """

    start: int = 0
    stop: int = 0
    outliers: range = range(0)

    @property
    def ranges(self) -> list[range]:
        return [times for times in (range(self.start, self.stop), self.outliers) if times]


def get_window(connection: Connection, filters: Filters) -> Window:
    """`last` ends at the newest dated post, and for later undated posts at the newest of those."""
    until = int(filters.until.timestamp()) if filters.until else _MAX_TIMESTAMP
    newest = _find_newest_time(connection, filters, until)
    if newest is None:
        return Window()
    newest_dated = _find_newest_dated_time(connection, filters, until)
    if (
        newest_dated is None
        or newest - newest_dated <= (filters.last_seconds or _MAX_GAP_SECONDS) + MINUTE_SPAN
    ):
        times = _find_range(connection, filters, newest if newest_dated is None else newest_dated)
        return Window(times.start, newest + 1) if times.start <= newest else Window()
    boundary = (newest_dated // MINUTE_SPAN + 1) * MINUTE_SPAN  # `counts` cannot split a minute
    dated_end = _find_newest_time(connection, filters, boundary) or newest_dated
    ranges = [
        range(_find_range(connection, filters, newest_dated).start, dated_end + 1),
        _find_range(connection, filters, newest, entries.c.at >= boundary),
    ]
    main, outliers = sorted(ranges, key=lambda times: _count_posts(connection, filters, times), reverse=True)
    return Window(main.start, main.stop, outliers) if main else Window()


def _find_range(
    connection: Connection, filters: Filters, newest: int, *conditions: ColumnElement[bool]
) -> range:
    if filters.since:
        conditions += (entries.c.at >= int(filters.since.timestamp()),)
    elif filters.last_seconds:
        conditions += (entries.c.at >= (newest - filters.last_seconds) // MINUTE_SPAN * MINUTE_SPAN,)
    oldest = connection.scalar(select(func.min(entries.c.at)).where(*conditions))
    return range(_MAX_TIMESTAMP if oldest is None else oldest, newest + 1)


def _count_posts(connection: Connection, filters: Filters, times: range) -> int:
    if not times:
        return -1
    query = select(func.sum(counts.c.posts)).where(
        counts.c.span == MINUTE_SPAN,
        counts.c.type == ANY_TYPE,
        counts.c.at > times.start - MINUTE_SPAN,
        counts.c.at < times.stop,
    )
    return connection.scalar(query.where(counts.c.event == filters.event) if filters.event else query) or 0


def _find_newest_time(connection: Connection, filters: Filters, until: int) -> int | None:
    query = select(entries.c.at).order_by(entries.c.at.desc()).limit(1)
    if filters.event:
        query, until = (
            query.where(entries.c.event == filters.event),
            _find_event_end(connection, filters, until),
        )
    return connection.scalar(query.where(entries.c.at < until))


def _find_newest_dated_time(connection: Connection, filters: Filters, until: int) -> int | None:
    query = select(counts.c.event).where(counts.c.span == TOTAL_SPAN, counts.c.type == ANY_TYPE).distinct()
    events = (query.where(counts.c.event == filters.event) if filters.event else query).subquery()
    newest = select(func.max(entries.c.at)).where(
        is_dated, entries.c.event == events.c.event, entries.c.at < until
    )
    by_event = select(newest.scalar_subquery().label("at")).select_from(events).subquery()
    return connection.scalar(select(func.max(by_event.c.at)))


def _find_event_end(connection: Connection, filters: Filters, end: int) -> int:
    """Return the end of the event's last minute, from `counts`. This avoids a scan of all later events."""
    has_posts = counts.c.type == ANY_TYPE, counts.c.event == filters.event, counts.c.posts > 0
    last_bucket = select(counts.c.at).where(*has_posts).order_by(counts.c.at.desc()).limit(1)
    for span in reversed(SPANS):
        start = connection.scalar(last_bucket.where(counts.c.span == span, counts.c.at < end))
        end = -_MAX_TIMESTAMP if start is None else min(end, start + span)
    return end
