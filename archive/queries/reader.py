"""The queries behind the board, export and the replay summary."""

from collections.abc import Collection, Iterator

from sqlalchemy import Connection, select

from tocsin.archive.filters import Filters
from tocsin.archive.queries import conditions, counts, scans, stories, windows
from tocsin.archive.queries.counts import Timeline, Totals
from tocsin.archive.queries.stories import ArchivedPost
from tocsin.archive.queries.windows import Window
from tocsin.archive.tables import entries
from tocsin.schemas.surge import Observation


class ArchiveReader:
    """Queries on one snapshot, from `Archive.open_reader`. Times and windows are in Unix seconds."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def get_window(self, filters: Filters) -> Window:
        """Resolve `last`, `since` and `until` to the times of the oldest and newest post that they select."""
        return windows.get_window(self._connection, filters)

    def get_timeline(self, filters: Filters, window: Window) -> Timeline:
        """Count posts by time and intent, to the minute. Ignores `filters.search`."""
        return counts.get_timeline(self._connection, filters, window)

    def get_totals(self) -> Totals:
        return counts.get_totals(self._connection)

    def get_event_counts(self, window: range) -> list[tuple[int, str | None, int]]:
        """Return (start, event, post count) for each hour of `window` and minute of its last, in order."""
        return counts.get_event_counts(self._connection, window)

    def get_last_archived_at(self) -> int | None:
        """Return when the latest post was inserted. Updates do not count."""
        return self._connection.scalar(select(entries.c.archived_at).order_by(entries.c.seq.desc()).limit(1))

    def get_top_stories(
        self, filters: Filters, window: Window, unfiltered_count: int, limit: int
    ) -> list[ArchivedPost]:
        """Return the earliest matching post of each of the `limit` most urgent stories.

        `unfiltered_count`, the number of all posts in `window`, only selects the query plan.
        """
        return stories.get_top_stories(self._connection, filters, window, unfiltered_count, limit)

    def get_story_posts(self, story: str, offset: int, limit: int) -> list[ArchivedPost]:
        """Return one page of the posts of `story`, oldest first."""
        return stories.get_story_posts(self._connection, story, offset, limit)

    def get_posts(self, seqs: Collection[int]) -> list[ArchivedPost]:
        """Return the posts with these `seq` values, oldest first. Deleted posts are omitted."""
        return stories.get_posts(self._connection, seqs)

    def iter_records(self, filters: Filters) -> Iterator[str]:
        """Yield the stored JSON of each matching post, oldest first."""
        return scans.iter_records(
            self._connection, *self._build_conditions(filters, self.get_window(filters))
        )

    def iter_observations(self, filters: Filters, times: range) -> Iterator[Observation]:
        """Yield the matching posts in `times` that have a `created_at`, in the surge rule's order."""
        window = Window(times.start, times.stop)
        return scans.iter_observations(self._connection, *self._build_conditions(filters, window))

    def _build_conditions(self, filters: Filters, window: Window) -> conditions.Conditions:
        return conditions.build_entry_conditions(
            self._connection, filters, window, entries, use_time_index=True
        )
