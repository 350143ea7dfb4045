"""The stored notices, which also apply to posts that arrive later. Their number is bounded."""

import time
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from tocsin.archive.bulk import build_in_condition, insert_rows
from tocsin.archive.rows import PostKeys
from tocsin.archive.tables import deletions
from tocsin.schemas.keys import get_base_key

# Applies separately to the notices that matched a post and to the others. A feed can carry every
# deletion on its network, and those must not evict the deletions of archived posts.
MAX_NOTICE_COUNT = 1_000_000
DELETED, HIDDEN, ACTIVE = "deleted", "hidden", "active"


class Kind(StrEnum):
    POST = "post"  # value: DELETED, HIDDEN or ACTIVE
    ACCOUNT = "account"  # value: DELETED or ACTIVE
    REPOSTS = "reposts"  # a post of a deleted account, for reposts that do not name their original's author
    POST_LOCATION = "post_location"
    ACCOUNT_LOCATIONS = "account_locations"  # value: the highest scrubbed id
    DEAD_LETTERS = "dead_letters"  # the base key of a withdrawn post, by which a dead letter refers to it
    LEGACY_ROW = "legacy_row"  # a deleted row that was stored under its base key; value: its qualified key

    def build_key(self, key: str) -> str:
        return self + " " + key


class StoredNotice(NamedTuple):
    value: str
    at: float | None = None  # the platform's time of the notice
    has_matched: bool = False  # it has removed, refused or changed a post


def get_refusal_keys(keys: PostKeys) -> list[str]:
    """Return the keys of the notices that would remove or refuse this post."""
    notice_keys = []
    for key in keys.key, keys.alias, keys.original:
        if key:
            notice_keys.append(Kind.POST.build_key(key))
            if "~" in key:
                notice_keys.append(Kind.POST.build_key(get_base_key(key)))
    if keys.author:
        notice_keys.append(Kind.ACCOUNT.build_key(keys.author))
    if keys.original_author:
        notice_keys.append(Kind.ACCOUNT.build_key(keys.original_author))
    elif keys.original:
        notice_keys.append(Kind.REPOSTS.build_key(keys.original))
    return notice_keys


class NoticeLog:
    """A write-back cache of `tables.deletions`. It is valid while the write lock is held."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._notices: dict[str, StoredNotice | None] = {}
        self._changes: dict[str, StoredNotice] = {}

    def load_notices(self, keys: Iterable[str]) -> None:
        if missing := set(keys) - self._notices.keys():
            self._notices |= dict.fromkeys(missing)
            has_key = build_in_condition(self._connection, deletions.c.key, missing)
            query = select(*deletions.c["key", *StoredNotice._fields]).where(has_key)
            self._notices |= {key: StoredNotice(*row) for key, *row in self._connection.execute(query)}

    def get_notice(self, key: str) -> StoredNotice | None:
        """Requires `load_notices`."""
        return self._notices[key]

    def is_in_force(self, key: str) -> bool:
        """Requires `load_notices`."""
        return (notice := self._notices[key]) is not None and notice.value != ACTIVE

    def set_notice(self, key: str, value: str, at: float | None = None) -> None:
        """Requires `load_notices`."""
        current = self._notices[key]
        self._put_notice(key, StoredNotice(value, at, bool(current and current.has_matched)))

    def match_notices(self, keys: Iterable[str]) -> list[str]:
        """Return the `keys` that are in force, and set their `has_matched`. Requires `load_notices`."""
        matches = []
        for key in keys:
            if (notice := self._notices[key]) and notice.value != ACTIVE:
                self._put_notice(key, notice._replace(has_matched=True))
                matches.append(key)
        return matches

    def flush(self) -> None:
        """Write the changes, evict the oldest notices beyond MAX_NOTICE_COUNT, and empty the cache."""
        for has_matched in {notice.has_matched for notice in self._changes.values()}:
            is_in_group = deletions.c.has_matched == has_matched
            last_seq = self._connection.scalar(select(func.max(deletions.c.seq)).where(is_in_group)) or 0
            group = [item for item in self._changes.items() if item[1].has_matched == has_matched]
            new_rows = [
                {"key": key, **notice._asdict(), "seq": seq, "archived_at": int(time.time())}
                for seq, (key, notice) in enumerate(group, last_seq + 1)
            ]
            insert_rows(self._connection, deletions, new_rows, replace_existing=True)
            if (evicted_seq := last_seq + len(group) - MAX_NOTICE_COUNT) > 0:
                self._connection.execute(delete(deletions).where(is_in_group, deletions.c.seq <= evicted_seq))
        self._notices, self._changes = {}, {}

    def _put_notice(self, key: str, notice: StoredNotice) -> None:
        if notice != self._notices[key]:
            self._notices[key] = self._changes[key] = notice


def expire_notices(connection: Connection, before: int, limit: int) -> int:
    """Delete up to `limit` notices that were stored earlier than `before` and matched no post."""
    is_unmatched = deletions.c.has_matched == False  # noqa: E712 (SQLite uses the index only with `=`)
    oldest = select(deletions.c.key).where(is_unmatched).order_by(deletions.c.seq).limit(limit)
    return connection.execute(
        delete(deletions).where(deletions.c.key.in_(oldest), deletions.c.archived_at < before)
    ).rowcount
