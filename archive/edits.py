"""A post and its reposts all have the text of the latest edit that any of them has brought."""

from collections import defaultdict
from itertools import chain
from operator import attrgetter

from sqlalchemy import Connection, func, select, union_all

from tocsin.archive import dead_letters, rows
from tocsin.archive.bulk import build_in_condition
from tocsin.archive.messages import PartitionCounts
from tocsin.archive.rows import StoredPost
from tocsin.archive.tables import entries, is_edited
from tocsin.archive.transaction import Transaction


def propagate_edits(
    transaction: Transaction, incoming: list[StoredPost], partition_counts: PartitionCounts
) -> None:
    """Copy the edits in `incoming` to the stored posts and reposts that are not in `incoming`."""
    connection = transaction.connection
    edits = _get_latest_edits(incoming)
    # An edit that is in `incoming` itself is stored and published with the rest of its batch.
    incoming_keys: defaultdict[str, list[str]] = defaultdict(list)  # by content key
    for stored in incoming:
        if _is_latest(stored, edits):
            incoming_keys[stored.keys.content_key].append(stored.post.key)
    for content_key in _find_outdated_content(connection, edits, set(chain(*incoming_keys.values()))):
        edit = edits[content_key]
        is_incoming = build_in_condition(connection, entries.c.key, incoming_keys[content_key])
        has_content = (
            (entries.c.original == content_key)
            | (entries.c.key == content_key)
            | (entries.c.alias == content_key)
        )
        for page in transaction.iter_pages(has_content, entries.c.version < edit.version, ~is_incoming):
            outdated = rows.load_posts(connection, page)
            updated = [_copy_content(edit, stored) for stored in outdated.values()]
            for stored in updated:
                if stored.published_topics:
                    stored.add_published_topics(partition_counts)
            transaction.replace_posts(updated, "edit")
    dead_letters.erase_dead_letters(transaction, edits)


def update_incoming_posts(connection: Connection, incoming: list[StoredPost]) -> list[StoredPost]:
    """Give each of `incoming` the text of any later edit of its content, stored or in `incoming`."""
    content_keys = {stored.keys.content_key for stored in incoming}
    edits = _get_latest_edits([*incoming, *_load_latest_edits(connection, content_keys)])
    if not edits:
        return incoming
    current_keys = {stored.post.key for stored in (*incoming, *edits.values()) if _is_latest(stored, edits)}
    return [
        stored if stored.post.key in current_keys else _copy_content(edits[stored.keys.content_key], stored)
        for stored in incoming
    ]


def _get_latest_edits(posts: list[StoredPost]) -> dict[str, StoredPost]:
    edited = sorted((stored for stored in posts if stored.version > 0), key=attrgetter("version"))
    return {stored.keys.content_key: stored for stored in edited}


def _is_latest(stored: StoredPost, edits: dict[str, StoredPost]) -> bool:
    return stored.version >= edits.get(stored.keys.content_key, stored).version


def _find_outdated_content(
    connection: Connection, edits: dict[str, StoredPost], excluded_keys: set[str]
) -> set[str]:
    """Return the content keys of `edits` that have an earlier version stored outside `excluded_keys`."""
    is_excluded = build_in_condition(connection, entries.c.key, excluded_keys)
    queries = [
        select(column, func.min(entries.c.version))
        .where(build_in_condition(connection, column, edits), ~is_excluded)
        .group_by(column)
        for column in entries.c["key", "alias", "original"]
    ]
    return {key for key, version in connection.execute(union_all(*queries)) if version < edits[key].version}


def _load_latest_edits(connection: Connection, content_keys: set[str]) -> list[StoredPost]:
    queries = [
        select(column, entries.c.key, entries.c.version).where(
            build_in_condition(connection, column, content_keys), is_edited
        )
        for column in entries.c["key", "alias", "original"]
    ]
    matches = connection.execute(union_all(*queries).order_by("version"))
    return list(
        rows.load_posts(connection, {content_key: key for content_key, key, _ in matches}.values()).values()
    )


def _copy_content(source: StoredPost, target: StoredPost) -> StoredPost:
    post = source.post
    return target.copy_with(**rows.get_scores(post), text=post.text, lang=post.lang, edited_at=post.edited_at)
