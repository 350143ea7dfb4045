"""Erasure on the operator's request: by age, key or author."""

import time
from collections.abc import Collection
from typing import get_args

from sqlalchemy import JSON, ColumnElement, Connection, cast, func, or_, select, type_coerce, union

from tocsin.archive import aliases, dead_letters, deletions, retention, writer
from tocsin.archive.archive import Archive
from tocsin.archive.bulk import build_in_condition, is_postgres, stream_rows
from tocsin.archive.notice_log import Kind, NoticeLog
from tocsin.archive.tables import entries, entries_with_posts, posts
from tocsin.archive.transaction import PAGE_SIZE, begin_transaction
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.keys import Source, build_key
from tocsin.schemas.records import Deletion


def purge_by_age(archive: Archive, age_seconds: int, *, dry_run: bool) -> int:
    """Erase the posts that were written more than `age_seconds` ago, and return their count."""
    before = int(time.time()) - age_seconds
    if dry_run:
        with archive.database.connect() as connection:
            return _count_posts(connection, entries.c.at < before)
    with begin_transaction(archive.database) as transaction:
        for page in transaction.iter_pages(entries.c.at < before):
            transaction.delete_posts(page)
        while retention.expire_other_rows(transaction, before, PAGE_SIZE) == PAGE_SIZE:
            transaction.release_lock_briefly()
    return transaction.deleted_count


def purge_by_key(archive: Archive, notices: Collection[Deletion], *, dry_run: bool) -> int:
    """Erase the posts of `notices` with their reposts, and return their count."""
    if dry_run:
        with archive.database.connect() as connection:
            keys = {notice.key for notice in notices}
            qualified_keys = aliases.qualify_legacy_keys(connection, NoticeLog(connection), keys)
            keys = {qualified_keys.get(key, key) for key in keys}
            keys = aliases.expand_keys(connection, keys) | aliases.find_unaliased_posts(connection, keys)
            columns = entries.c["key", "original"]
            return _count_posts(connection, or_(*(build_in_condition(connection, c, keys) for c in columns)))
    with begin_transaction(archive.database) as transaction:
        return writer.apply_batch(transaction, [(notice, None) for notice in notices], {}).deleted_count


def purge_by_author(archive: Archive, names: Collection[str], *, dry_run: bool) -> int:
    """Erase the posts of these handles or ids with their reposts, and return their count.

    Unlike an account deletion, it does not refuse the authors' future posts.
    """
    with archive.database.connect() as connection:
        for name in names:
            _require_one_account(connection, name)
        has_handle = _build_handle_condition(connection, names)
        handle_matches = (
            select(entries.c.key).select_from(entries_with_posts).where(has_handle).correlate(None)
        )
        authors = {*names, *(build_key(source, name) for source in get_args(Source) for name in names)}
        # A Mastodon account id is unique only on one server, and a table's only in that table.
        authors |= {
            author
            for author in connection.scalars(handle_matches.with_only_columns(entries.c.author).distinct())
            if author and author.startswith(("x:", "bluesky:"))
        }
        conditions = [
            build_in_condition(connection, column, authors)
            for column in entries.c["author", "original_author"]
        ]
        if dry_run:
            # Not OR: Postgres would run each subquery once per row, if its result does not fit in memory.
            keys_query = select(entries.c.key).correlate(None)
            selected = union(handle_matches, *map(keys_query.where, conditions)).cte()
            originals = select(func.coalesce(entries.c.alias, entries.c.key)).correlate(None)
            originals = originals.where(entries.c.key.in_(select(selected.c.key)))
            reposts = keys_query.where(entries.c.original.in_(originals))
            return _count_posts(connection, entries.c.key.in_(union(select(selected.c.key), reposts)))
    deleted_count = sum(_delete_with_reposts(archive, condition, authors) for condition in conditions)
    next_page, keys = handle_matches.order_by(entries.c.key).limit(PAGE_SIZE), [""]
    while True:  # handles have no index, so this scan does not hold the write lock
        with archive.database.connect() as connection:
            keys = list(connection.scalars(next_page.where(entries.c.key > keys[-1])))
            has_key = build_in_condition(connection, entries.c.key, keys)
        if not keys:
            return deleted_count
        deleted_count += _delete_with_reposts(archive, has_key, ())


def _require_one_account(connection: Connection, name: str) -> None:
    """Raise if `name` is an id on several platforms, or an id or a handle on several Mastodon servers."""
    ids = [name, *(build_key(source, name) for source in get_args(Source))]
    has_id = build_in_condition(connection, entries.c.author, ids)
    accounts = connection.scalars(select(entries.c.author).where(has_id).distinct()).all()
    if len(accounts) > 1:
        raise TocsinError(
            f"--author {name} is an id on several platforms. Pass one of {', '.join(sorted(accounts))}."
        )
    url = _get_record_field(connection, "url")
    is_status = entries.c.key.startswith("mastodon:") & entries.c.original.is_(None) & url.is_not(None)
    query = select(url).select_from(entries_with_posts)
    query = query.where(is_status, has_id | _build_handle_condition(connection, [name]))
    hosts = {status_url.split("/")[2] for (status_url,) in stream_rows(connection, query)}
    if len(hosts) > 1 and "@" not in name.removeprefix("@"):
        raise TocsinError(
            f"--author {name} matches accounts on {len(hosts)} Mastodon servers. "
            f"Pass a full handle, like NAME@{min(hosts)}."
        )


def _build_handle_condition(connection: Connection, names: Collection[str]) -> ColumnElement[bool]:
    handles = [name.removeprefix("@") for name in names]
    author, url = (func.lower(_get_record_field(connection, field)) for field in ("author", "url"))
    # A server omits its own host from `author`. A boost has the URL of its original.
    url_conditions = [
        entries.c.key.startswith("mastodon:") & url.startswith(f"https://{host}/@{user}/", autoescape=True)
        for user, _, host in (handle.lower().partition("@") for handle in handles)
        if host
    ]
    return or_(author.in_([func.lower(handle) for handle in handles]), *url_conditions)


def _get_record_field(connection: Connection, name: str) -> ColumnElement[str]:
    record = cast(posts.c.record, JSON) if is_postgres(connection) else type_coerce(posts.c.record, JSON)
    return record[name].as_string()


def _delete_with_reposts(archive: Archive, condition: ColumnElement[bool], authors: Collection[str]) -> int:
    with begin_transaction(archive.database) as transaction:
        for page in transaction.iter_pages(condition):
            deletions.delete_with_reposts(transaction, page, Kind.POST)
        dead_letters.erase_dead_letters(transaction, authors)
    return transaction.deleted_count


def _count_posts(connection: Connection, condition: ColumnElement[bool]) -> int:
    return connection.execute(select(func.count()).select_from(entries).where(condition)).scalar_one()
