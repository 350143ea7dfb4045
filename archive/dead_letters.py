"""Dead letters, and the erasure of their `raw` field when a post or account in it is withdrawn."""

import time
from collections.abc import Callable, Collection, Sequence

import orjson
from sqlalchemy import ColumnElement, delete, select

from tocsin.archive import pending
from tocsin.archive.bulk import build_in_condition, insert_rows, update_rows
from tocsin.archive.messages import DEAD_TOPIC, Message, format_topics
from tocsin.archive.notice_log import DELETED, Kind
from tocsin.archive.references import find_references
from tocsin.archive.tables import dead_letters, dead_references
from tocsin.archive.transaction import PAGE_SIZE, Transaction
from tocsin.schemas.keys import compute_fingerprint, get_base_key
from tocsin.schemas.records import DeadLetter, serialize_record


def store_dead_letters(transaction: Transaction, letters: Sequence[DeadLetter]) -> list[bytes]:
    """Insert the `letters` of a replay that are not yet stored, and return them serialized."""
    connection, now = transaction.connection, int(time.time())
    new_letters = {_compute_digest(letter): letter for letter in letters}
    has_digest = build_in_condition(connection, dead_letters.c.digest, new_letters)
    for digest in connection.scalars(select(dead_letters.c.digest).where(has_digest)):
        del new_letters[digest]
    _store_references(transaction, new_letters, "")
    records = {digest: serialize_record(letter) for digest, letter in new_letters.items()}
    new_rows = [
        {"digest": digest, "record": record.decode(), "archived_at": now}
        for digest, record in records.items()
    ]
    insert_rows(connection, dead_letters, new_rows)
    return list(records.values())


def track_dead_letters(
    transaction: Transaction,
    letters: Sequence[DeadLetter],
    serialize: Callable[[DeadLetter], bytes],
    partition_count: int | None,
) -> list[Message]:
    """Store the references of a worker's `letters`, and return one message for each."""
    digests = list(map(_compute_digest, letters))
    by_digest = dict(zip(digests, letters, strict=True))
    tracked = _store_references(transaction, by_digest, format_topics({DEAD_TOPIC: partition_count}))
    return [
        Message(DEAD_TOPIC, digest, serialize(by_digest[digest]), int(digest in tracked), partition_count)
        for digest in digests
    ]


def erase_dead_letters(transaction: Transaction, keys: Collection[str]) -> None:
    """Erase the dead letters that refer to one of `keys`, which name posts or accounts."""
    # A later dead letter would not match the notice of a qualified key.
    notice_keys = {Kind.DEAD_LETTERS.build_key(get_base_key(key)) for key in keys if get_base_key(key) != key}
    transaction.notice_log.load_notices(notice_keys)
    for notice_key in notice_keys:
        transaction.notice_log.set_notice(notice_key, DELETED)
    has_key = build_in_condition(transaction.connection, dead_references.c.key, map(get_base_key, keys))
    while _erase_matches(transaction, has_key, PAGE_SIZE) == PAGE_SIZE:
        transaction.release_lock_briefly()


def expire_dead_letters(transaction: Transaction, before: int, limit: int) -> int:
    """Delete dead letters that were stored earlier than `before`. Return `limit` if more may be left."""
    oldest = select(dead_letters.c.seq).order_by(dead_letters.c.seq).limit(limit)
    deleted_count = transaction.connection.execute(
        delete(dead_letters).where(dead_letters.c.seq.in_(oldest), dead_letters.c.archived_at < before)
    ).rowcount
    transaction.has_modified_existing |= deleted_count > 0
    return max(deleted_count, _erase_matches(transaction, dead_references.c.archived_at < before, limit))


def _compute_digest(letter: DeadLetter) -> str:
    return compute_fingerprint(serialize_record(letter).decode())


def _remove_raw(letter: DeadLetter) -> DeadLetter:
    return letter.model_copy(update={"raw": b"", "truncated": True})


def _store_references(transaction: Transaction, letters: dict[str, DeadLetter], carried: str) -> set[str]:
    """Return the digests that now have references. Erase `raw` in `letters` about withdrawn posts."""
    log, now = transaction.notice_log, int(time.time())
    references = {digest: find_references(letter.raw) for digest, letter in letters.items()}
    log.load_notices(kind.build_key(key) for keys in references.values() for key in keys for kind in Kind)
    new_rows = []
    for digest, keys in references.items():
        if log.match_notices(kind.build_key(key) for key in keys for kind in Kind):
            letters[digest] = _remove_raw(letters[digest])
        else:
            new_rows += [
                {"key": key, "digest": digest, "carried": carried, "archived_at": now} for key in keys
            ]
    insert_rows(transaction.connection, dead_references, new_rows, skip_existing=True)
    return {str(row["digest"]) for row in new_rows}


def _erase_matches(transaction: Transaction, condition: ColumnElement[bool], limit: int) -> int:
    """Erase the dead letters of up to `limit` matching references, and return the number of references."""
    connection = transaction.connection
    query = select(dead_references.c.digest, dead_references.c.carried).where(condition).limit(limit)
    if not (matches := connection.execute(query).all()):
        return 0
    topics = dict(matches)
    connection.execute(
        delete(dead_references).where(build_in_condition(connection, dead_references.c.digest, topics))
    )
    pending.enqueue_keys(connection, topics.items())
    has_digest = build_in_condition(connection, dead_letters.c.digest, topics)
    erased_rows = [
        {
            "digest": digest,
            "record": serialize_record(_remove_raw(DeadLetter(**orjson.loads(record)))).decode(),
        }
        for digest, record in connection.execute(
            select(*dead_letters.c["digest", "record"]).where(has_digest)
        )
    ]
    update_rows(connection, dead_letters, erased_rows, "digest")
    transaction.has_modified_existing |= bool(erased_rows)
    return len(matches)
