"""Erasure by age, in bounded steps."""

import time

from sqlalchemy import select

from tocsin.archive import dead_letters, notice_log
from tocsin.archive.tables import entries
from tocsin.archive.transaction import Transaction


def expire_posts(transaction: Transaction, retention_seconds: int, limit: int) -> int:
    before = int(time.time()) - retention_seconds
    # `seq` follows `archived_at`, which has no index.
    oldest = select(entries.c.seq).order_by(entries.c.seq).limit(limit).correlate(None)
    if page := transaction.load_page(limit, entries.c.seq.in_(oldest), entries.c.archived_at < before):
        transaction.delete_posts(page)
    return max(len(page), expire_other_rows(transaction, before, limit))


def expire_other_rows(transaction: Transaction, before: int, limit: int) -> int:
    """Erase dead letters and unmatched notices stored earlier than `before`. `limit` means more are left."""
    return max(
        dead_letters.expire_dead_letters(transaction, before, limit),
        notice_log.expire_notices(transaction.connection, before, limit),
    )
