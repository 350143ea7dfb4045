"""Matching of qualified keys with base keys. `tocsin.schemas.keys` defines both."""

from collections.abc import Collection
from dataclasses import replace

import orjson
from sqlalchemy import Connection, func, select

from tocsin.archive import rows
from tocsin.archive.bulk import build_in_condition, build_value_table, update_rows
from tocsin.archive.notice_log import Kind, NoticeLog
from tocsin.archive.rows import StoredPost
from tocsin.archive.tables import entries
from tocsin.schemas.keys import get_base_key, qualify_key
from tocsin.schemas.records import Post


def apply_aliases(connection: Connection, incoming: list[StoredPost]) -> list[StoredPost]:
    """Give each post that is already stored under its base key that key, so that it is not stored twice."""
    base_keys = {stored.post.base_key for stored in incoming if "~" in stored.post.key}
    if not (existing := rows.load_posts(connection, base_keys)):
        return incoming
    resolved, new_aliases = [], []
    for stored in incoming:
        post, current = stored.post, existing.get(stored.post.base_key)
        # Only the first match becomes the alias: equal lines of plain text are different posts.
        if current and not current.alias and post.key != post.base_key and post.is_same_post(current.post):
            current.alias = post.key
            new_aliases.append({"key": post.base_key, "alias": post.key})
        if current and current.alias == post.key:
            resolved.append(
                replace(stored, post=post.model_copy(update={"key": post.base_key}), alias=post.key)
            )
        else:
            resolved.append(stored)
    update_rows(connection, entries, new_aliases)
    return resolved


def build_identity_key(post: Post) -> str:
    """Return a qualified key that is equal for the rows that `Post.is_same_post` matches."""
    return qualify_key(post.base_key, orjson.dumps(post.get_identity()).decode())


def qualify_legacy_keys(connection: Connection, log: NoticeLog, keys: Collection[str]) -> dict[str, str]:
    """Map each of `keys` under which a table row is or was stored to a key that names only that row."""
    base_keys = {key for key in keys if key.startswith("text:") and key == get_base_key(key)}
    log.load_notices(map(Kind.LEGACY_ROW.build_key, base_keys))
    qualified_keys = {
        key: notice.value for key in base_keys if (notice := log.get_notice(Kind.LEGACY_ROW.build_key(key)))
    }
    return qualified_keys | {
        key: stored.alias or build_identity_key(stored.post)
        for key, stored in rows.load_posts(connection, base_keys).items()
    }


def expand_keys(connection: Connection, keys: Collection[str]) -> set[str]:
    """Return `keys`, the stored keys and originals that qualify them, and the keys that they alias."""
    candidates = [key for key in keys if key.startswith(("text:", "mastodon:"))]
    if not candidates:
        return set(keys)
    base_key = build_value_table(connection, candidates).c.value
    # Correlated subqueries use the index. For the equivalent join, SQLite scans `entries`.
    suffix_lists = [
        select(func.aggregate_strings(func.substr(column, func.length(base_key) + 1), " "))
        .where(column > base_key.concat("~"), column < base_key.concat("~g"))
        .correlate_except(entries)
        .scalar_subquery()
        for column in (entries.c.key, entries.c.original)
    ]
    expanded = set(keys)
    for key, *suffixes in connection.execute(select(base_key, *suffix_lists)):
        qualified_keys = (key + suffix for text in suffixes if text for suffix in text.split())
        expanded |= {qualified for qualified in qualified_keys if get_base_key(qualified) == key}
    has_alias = build_in_condition(connection, entries.c.alias, candidates)
    return expanded | set(connection.scalars(select(entries.c.key).where(has_alias)))


def find_unaliased_posts(connection: Connection, keys: Collection[str]) -> set[str]:
    """Return the posts without an alias that are stored under the base key of one of the unknown `keys`."""
    base_keys = {key: base_key for key in keys if (base_key := get_base_key(key)) != key}
    if not base_keys:
        return set()
    has_key = build_in_condition(connection, entries.c.key, {*base_keys, *base_keys.values()})
    stored_keys = set(connection.scalars(select(entries.c.key).where(has_key, entries.c.alias.is_(None))))
    return {base_key for key, base_key in base_keys.items() if key not in stored_keys} & stored_keys
