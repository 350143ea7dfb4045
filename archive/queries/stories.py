"""Ranking stories by urgency, and loading their posts."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from sqlalchemy import Connection, Select, false, func, or_, select

from tocsin.archive.bulk import build_in_condition, is_postgres
from tocsin.archive.filters import Filters
from tocsin.archive.queries.conditions import build_entry_conditions, build_label_conditions, disable_index
from tocsin.archive.queries.windows import Window
from tocsin.archive.tables import MINUTE_SPAN, counts, entries, entries_with_posts, posts
from tocsin.schemas.keys import compute_fingerprint
from tocsin.schemas.records import Triage

_MAX_SORTED_POSTS = 20_000  # up to this many posts in the window, sorting them beats the urgency index
_MAX_SPARSE_MINUTES = 200


@dataclass
class ArchivedPost:
    seq: int  # identifies the post; an update does not change it
    at: int
    record: str
    copy_count: int = 1  # the number of posts in its story; set only by get_top_stories

    @cached_property
    def post(self) -> Triage:
        return Triage.model_validate_json(self.record)

    @property
    def digest(self) -> str:
        """Changes with the record: after an edit, a rescoring or a geo scrub."""
        return compute_fingerprint(self.record)


def get_top_stories(
    connection: Connection, filters: Filters, window: Window, unfiltered_count: int, limit: int
) -> list[ArchivedPost]:
    """Requires a snapshot: an edit between these queries could move a post to another story."""
    fetch_size = limit * (40 if filters.search else 3)  # a second fetch would repeat a search's full scan
    ranking_query = _build_ranking_query(connection, filters, window, unfiltered_count)
    stories = _fetch_distinct_stories(connection, ranking_query, limit, fetch_size)
    copy = entries.alias()
    conditions = build_entry_conditions(connection, filters, window, copy, use_time_index=False)
    earliest = (
        select(copy.c.seq).where(copy.c.story == entries.c.story, *conditions).order_by(copy.c.at).limit(1)
    )
    is_ranked = build_in_condition(connection, entries.c.story, stories)
    query = select(earliest.scalar_subquery(), func.count()).where(is_ranked).group_by(entries.c.story)
    copy_counts = dict(connection.execute(query).all())
    top_posts = get_posts(connection, copy_counts)
    for archived in top_posts:
        archived.copy_count = copy_counts[archived.seq]
    return sorted(top_posts, key=lambda archived: stories.index(archived.post.story))


def get_story_posts(connection: Connection, story: str, offset: int, limit: int) -> list[ArchivedPost]:
    query = select(entries.c.seq).where(entries.c.story == story).order_by(entries.c.at, entries.c.seq)
    return get_posts(connection, connection.scalars(query.offset(offset).limit(limit)).all())


def get_posts(connection: Connection, seqs: Collection[int]) -> list[ArchivedPost]:
    query = select(entries.c.seq, entries.c.at, posts.c.record).select_from(entries_with_posts)
    query = query.where(entries.c.seq.in_(seqs)).order_by(disable_index(entries.c.at), entries.c.seq)
    return [ArchivedPost(*row) for row in connection.execute(query)]


def _build_ranking_query(
    connection: Connection, filters: Filters, window: Window, unfiltered_count: int
) -> Select[Any]:
    """Select each matching post's story, most urgent first. Forces a plan, as planners choose poorly."""
    at, urgency = entries.c.at, entries.c.urgency
    is_small = unfiltered_count <= _MAX_SORTED_POSTS * (10 if filters.search else 1)
    query = select(entries.c.story).where(
        *build_entry_conditions(connection, filters, window, entries, use_time_index=is_small)
    )
    sort_query = query.order_by(disable_index(urgency).desc(), at.desc())
    if is_small:
        return sort_query
    if minutes := _find_sparse_minutes(connection, filters, window):
        return sort_query.where(or_(*(at.between(minute, minute + MINUTE_SPAN - 1) for minute in minutes)))
    if filters.search:  # `words` is in no index, so a sequential scan is fastest
        return sort_query
    if is_postgres(connection):
        connection.exec_driver_sql("SET LOCAL enable_seqscan = off")
    return query.order_by(urgency.desc(), at.desc())


def _find_sparse_minutes(connection: Connection, filters: Filters, window: Window) -> set[int]:
    """Return the start of each minute that has a match, or an empty set if there are too many."""
    limit = min(_MAX_SPARSE_MINUTES, (window.stop - window.start) // MINUTE_SPAN // 4)
    in_window = (
        counts.c.span == MINUTE_SPAN,
        or_(
            false(),
            *(counts.c.at.between(times.start - MINUTE_SPAN + 1, times.stop - 1) for times in window.ranges),
        ),
    )
    label_conditions = build_label_conditions(connection, filters, counts)
    query = select(counts.c.at).where(*in_window, counts.c.posts > 0, *label_conditions)
    minutes = connection.scalars(query.limit(limit)).all()
    return set(minutes) if len(minutes) < limit else set()


def _fetch_distinct_stories(
    connection: Connection, query: Select[Any], limit: int, fetch_size: int
) -> list[str]:
    stories: dict[str, None] = {}
    while True:  # copies can fill a whole fetch, so repeat it without the stories already found
        exclusion = [entries.c.story.not_in(stories)] if stories else []
        fetched = connection.scalars(query.where(*exclusion).limit(fetch_size)).all()
        stories |= dict.fromkeys(fetched)
        if len(fetched) < fetch_size or len(stories) >= limit:
            return list(stories)[:limit]
        fetch_size *= 4
