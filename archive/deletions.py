"""Deletions and restorations of posts and accounts."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, select

from tocsin.archive import aliases, dead_letters
from tocsin.archive.bulk import build_in_condition
from tocsin.archive.notice_log import ACTIVE, DELETED, HIDDEN, Kind, get_refusal_keys
from tocsin.archive.rows import PostKeys, StoredPost
from tocsin.archive.tables import entries
from tocsin.archive.transaction import Page, Transaction
from tocsin.schemas.keys import build_key
from tocsin.schemas.records import AccountDeletion, AccountRestoration, Deletion, Restoration, Scored, Triage


def build_deletion(key: str) -> Deletion:
    """Raises ValidationError unless `key` starts with a source."""
    source, _, id = key.partition(":")
    return Deletion.model_validate({"key": key, "source": source, "id": id or None})


def apply_deletions(transaction: Transaction, records: Sequence[Scored]) -> None:
    """Store the notices in `records`, then remove what is deleted after the last of them."""
    notices = _resolve_ambiguous_ids(transaction, records)
    _apply_post_notices(transaction, [item for item in notices if isinstance(item, Deletion | Restoration)])
    _apply_account_notices(
        transaction, [item for item in notices if isinstance(item, AccountDeletion | AccountRestoration)]
    )


def exclude_deleted_posts(transaction: Transaction, incoming: list[StoredPost]) -> list[StoredPost]:
    refusal_keys = [get_refusal_keys(stored.keys) + _get_legacy_row_keys(stored.post) for stored in incoming]
    transaction.notice_log.load_notices(key for keys in refusal_keys for key in keys)
    accepted, account_posts = [], []
    for stored, keys in zip(incoming, refusal_keys, strict=True):
        if not (matches := transaction.notice_log.match_notices(keys)):
            accepted.append(stored)
        elif stored.keys.author and Kind.ACCOUNT.build_key(stored.keys.author) in matches:
            account_posts.append(stored.keys)
    if not account_posts:
        return accepted
    _delete_reposts(transaction, account_posts, Kind.REPOSTS)
    return exclude_deleted_posts(transaction, accepted)


def is_before_resync(post: Triage, resync: AccountDeletion) -> bool:
    is_later = resync.at and post.created_at and post.created_at > resync.at
    return (post.source, post.author_id) == (resync.source, resync.author_id) and not is_later


def delete_with_reposts(transaction: Transaction, page: Page, kind: Kind) -> None:
    """Delete `page` with its reposts and dead letters, and store a notice of `kind` for each post."""
    _delete_reposts(transaction, page.values(), kind)  # first, since a retry finds them through `page`
    _delete_page(transaction, page)


def _get_legacy_row_keys(post: Triage) -> list[str]:
    """Return the keys of the notices that refuse a row that was deleted while stored under its base key."""
    if post.source != "text":
        return []
    return [Kind.LEGACY_ROW.build_key(post.key), Kind.POST.build_key(aliases.build_identity_key(post))]


def _delete_reposts(transaction: Transaction, posts: Collection[PostKeys], kind: Kind) -> None:
    keys = {post.alias or post.key for post in posts if kind == Kind.POST or not post.original}
    notice_keys = list(map(kind.build_key, keys))
    transaction.notice_log.load_notices(notice_keys)
    for notice_key in notice_keys:
        transaction.notice_log.set_notice(notice_key, DELETED)
    transaction.notice_log.match_notices(notice_keys)
    _delete_matches(transaction, build_in_condition(transaction.connection, entries.c.original, keys))
    dead_letters.erase_dead_letters(transaction, keys)


def _resolve_ambiguous_ids(transaction: Transaction, records: Sequence[Scored]) -> Sequence[Scored]:
    """Add an account deletion for each `may_be_account`. If the account is known, drop the post deletion."""
    keys = {record.key for record in records if isinstance(record, Deletion) and record.may_be_account}
    if not keys:
        return records
    connection, log = transaction.connection, transaction.notice_log
    has_author = build_in_condition(connection, entries.c.author, keys)
    accounts = set(connection.scalars(select(entries.c.author).where(has_author).distinct()))
    accounts |= {StoredPost(record).keys.author for record in records if isinstance(record, Triage)}
    log.load_notices(map(Kind.ACCOUNT.build_key, keys))
    accounts |= {
        key for key in keys if (notice := log.get_notice(Kind.ACCOUNT.build_key(key))) and notice.has_matched
    }
    resolved: list[Scored] = []
    for record in records:
        if isinstance(record, Deletion) and record.may_be_account:
            resolved.append(AccountDeletion(source=record.source, author_id=record.id))
            if record.key in accounts:
                continue
        resolved.append(record)
    return resolved


def _apply_post_notices(transaction: Transaction, notices: list[Deletion | Restoration]) -> None:
    connection, log = transaction.connection, transaction.notice_log
    deleted_keys = [
        notice.key for notice in notices if isinstance(notice, Deletion) and not notice.reversible
    ]
    if qualified_keys := aliases.qualify_legacy_keys(connection, log, deleted_keys):
        for base_key, key in qualified_keys.items():
            log.set_notice(Kind.LEGACY_ROW.build_key(base_key), key)
        log.match_notices(map(Kind.LEGACY_ROW.build_key, qualified_keys))
        notices = [
            item.model_copy(update={"key": qualified_keys.get(item.key, item.key)}) for item in notices
        ]
    notice_keys = {notice.key: Kind.POST.build_key(notice.key) for notice in notices}
    log.load_notices(notice_keys.values())
    repeated_keys = {key for key, notice_key in notice_keys.items() if log.is_in_force(notice_key)}
    for notice in notices:
        current = log.get_notice(notice_keys[notice.key])
        if isinstance(notice, Restoration):
            if current and current.value == HIDDEN:
                log.set_notice(notice_keys[notice.key], ACTIVE)
        elif not (current and current.value == DELETED):
            log.set_notice(notice_keys[notice.key], HIDDEN if notice.reversible else DELETED)
    if keys := {key for key, notice_key in notice_keys.items() if log.is_in_force(notice_key)}:
        keys = aliases.expand_keys(connection, keys) | aliases.find_unaliased_posts(
            connection, keys - repeated_keys
        )
        keys |= qualified_keys.keys()
        log.match_notices(map(Kind.POST.build_key, qualified_keys.values()))
        for column in entries.c.original, entries.c.key:
            _delete_matches(transaction, build_in_condition(connection, column, keys))
        dead_letters.erase_dead_letters(transaction, keys)


def _apply_account_notices(
    transaction: Transaction, notices: list[AccountDeletion | AccountRestoration]
) -> None:
    connection, log = transaction.connection, transaction.notice_log
    authors = [build_key(notice.source, notice.author_id) for notice in notices]
    log.load_notices(map(Kind.ACCOUNT.build_key, authors))
    resync_conditions = []
    for author, notice in zip(authors, notices, strict=True):
        at = notice.at.timestamp() if notice.at else None
        current = log.get_notice(Kind.ACCOUNT.build_key(author))
        if isinstance(notice, AccountDeletion) and notice.resync:
            resync_conditions.append([entries.c.author == author, *([entries.c.at <= int(at)] if at else [])])
        elif at is None or not current or current.at is None or at >= current.at:
            value = DELETED if isinstance(notice, AccountDeletion) else ACTIVE
            log.set_notice(Kind.ACCOUNT.build_key(author), value, at)
    if deleted := {author for author in authors if log.is_in_force(Kind.ACCOUNT.build_key(author))}:
        for page in transaction.iter_pages(build_in_condition(connection, entries.c.author, deleted)):
            delete_with_reposts(transaction, page, Kind.REPOSTS)
        _delete_matches(transaction, build_in_condition(connection, entries.c.original_author, deleted))
        dead_letters.erase_dead_letters(transaction, deleted)
    for conditions in resync_conditions:
        _delete_matches(transaction, *conditions)


def _delete_matches(transaction: Transaction, *conditions: ColumnElement[bool]) -> None:
    for page in transaction.iter_pages(*conditions):
        _delete_page(transaction, page)


def _delete_page(transaction: Transaction, page: Page) -> None:
    refusal_keys = {key for keys in page.values() for key in get_refusal_keys(keys)}
    transaction.notice_log.load_notices(refusal_keys)
    transaction.notice_log.match_notices(refusal_keys)
    transaction.delete_posts(page)
