"""Current surges, computed from the archive so that the board does not need Kafka."""

import threading
import time
from datetime import UTC, datetime
from itertools import chain
from typing import NamedTuple

from cachetools import TLRUCache

from tocsin.archive import Archive, ArchiveReader
from tocsin.archive.filters import Filters
from tocsin.schemas.surge import Observation, Surge
from tocsin.stream.surges import BASELINE_WINDOW_COUNT, MAX_EVENT_GAP, WINDOW_DURATION, find_surges

_LOOKBACK_SECONDS = 2 * 3600  # before the newest post
_WINDOW_SECONDS = int(WINDOW_DURATION.total_seconds())
_CACHE_SIZE = 256
_TTL_FACTOR = 10


class _CacheEntry(NamedTuple):
    surges: list[Surge]
    elapsed_seconds: float


class SurgeCache:
    """On a busy feed the rule scans many posts, so a result is cached for 10 times its computation time."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._lock = threading.Lock()
        self._cache: TLRUCache[Filters, _CacheEntry] = TLRUCache(
            _CACHE_SIZE, ttu=lambda _, entry, now: now + _TTL_FACTOR * entry.elapsed_seconds
        )

    def get_surges(self, filters: Filters) -> list[Surge]:
        """Return the current surges, newest first. Only `filters.event` and `filters.until` apply."""
        scope = Filters.from_values({"event": filters.event, "until": filters.until})
        with self._lock:
            if (entry := self._cache.get(scope)) is None:
                start_time = time.monotonic()
                with self._archive.open_reader() as reader:
                    surges = _find_current_surges(reader, scope)
                entry = self._cache[scope] = _CacheEntry(surges, time.monotonic() - start_time)
            return entry.surges


def _find_current_surges(reader: ArchiveReader, scope: Filters) -> list[Surge]:
    end = reader.get_window(scope).stop
    start = ((end - _LOOKBACK_SECONDS) // _WINDOW_SECONDS - BASELINE_WINDOW_COUNT) * _WINDOW_SECONDS
    # The rule raises no alert at an event's start, so it needs up to two posts of each earlier time bucket.
    history_window = range(start - 2 * int(MAX_EVENT_GAP.total_seconds()), start)
    history = [
        Observation(datetime.fromtimestamp(at, UTC), f"{at}:{index}", event, "", [])
        for at, event, post_count in reader.get_event_counts(history_window)
        for index in range(min(post_count, 2))
    ]
    surges = find_surges(chain(history, reader.iter_observations(scope, range(start, end))))
    return [surge for surge in surges if surge.at.timestamp() >= end - _LOOKBACK_SECONDS][::-1]
