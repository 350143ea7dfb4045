"""State that the records of one file or message share, for keys that a record alone does not determine."""

from functools import cached_property

from cachetools import LRUCache

from tocsin.schemas.keys import compute_fingerprint, get_base_key

MAX_REMEMBERED_KEYS = 100_000


class InputContext:
    """Depends only on `seed` and on the preceding records, so a renamed or appended file keeps its keys."""

    def __init__(self, seed: str = "") -> None:
        self._digest = seed  # of the anonymous rows so far

    @cached_property
    def _recent_keys(self) -> LRUCache[str, str]:  # by base key; most messages never need it
        return LRUCache(MAX_REMEMBERED_KEYS)

    def qualify_anonymous_row(self, base_key: str, is_text_only: bool) -> str:
        """Return a qualifier that separates this row from equal rows, which may be from other people.

        A row with other cells than its text is qualified only if it repeats, so that sorting keeps its key.
        """
        self._digest = compute_fingerprint(self._digest + base_key)
        if is_text_only or base_key in self._recent_keys:
            return self._digest
        self._recent_keys[base_key] = base_key
        return ""

    def add_status_key(self, key: str) -> None:
        base_key = get_base_key(key)
        if self._recent_keys.setdefault(base_key, key) != key:
            self._recent_keys[base_key] = base_key

    def resolve_status_key(self, base_key: str) -> str:
        """Return the key of the only Mastodon status that had this id, or else `base_key`."""
        return self._recent_keys.get(base_key, base_key)
