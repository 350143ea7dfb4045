"""Removal of the locations that authors have withdrawn."""

from collections.abc import Sequence
from itertools import batched

from sqlalchemy import select

from tocsin.archive import dead_letters, rows
from tocsin.archive.bulk import build_in_condition
from tocsin.archive.notice_log import DELETED, Kind, NoticeLog
from tocsin.archive.rows import StoredPost
from tocsin.archive.tables import entries
from tocsin.archive.transaction import PAGE_SIZE, Transaction
from tocsin.schemas.keys import build_key
from tocsin.schemas.records import GeoScrub, PostGeoScrub, Scored

_EMPTY_LOCATION = {"lon": None, "lat": None, "place": None}


def apply_scrubs(transaction: Transaction, records: Sequence[Scored]) -> None:
    connection, log = transaction.connection, transaction.notice_log
    post_keys = {record.key for record in records if isinstance(record, PostGeoScrub)}
    max_ids = dict(  # sorted, so that the highest id of each author overwrites the others
        sorted(
            (build_key(record.source, record.author_id), _build_id_sort_key(record.up_to_id))
            for record in records
            if isinstance(record, GeoScrub)
        )
    )
    if not (post_keys or max_ids):
        return
    log.load_notices(
        [*map(Kind.POST_LOCATION.build_key, post_keys), *map(Kind.ACCOUNT_LOCATIONS.build_key, max_ids)]
    )
    for key in post_keys:
        log.set_notice(Kind.POST_LOCATION.build_key(key), DELETED)
    for author, (_, up_to_id) in max_ids.items():
        if not _is_covered(log, author, up_to_id):
            log.set_notice(Kind.ACCOUNT_LOCATIONS.build_key(author), up_to_id)
    has_author = build_in_condition(connection, entries.c.located_author, max_ids)
    keys = [*post_keys, *connection.scalars(select(entries.c.key).where(has_author))]
    for index, page in enumerate(batched(keys, PAGE_SIZE, strict=False)):
        if index:
            transaction.release_lock_briefly()
        candidates = list(rows.load_posts(connection, page).values())
        transaction.replace_posts(scrub_locations(log, candidates).values(), "scrub")
    dead_letters.erase_dead_letters(transaction, {*post_keys, *max_ids})


def scrub_locations(log: NoticeLog, candidates: list[StoredPost]) -> dict[int, StoredPost]:
    """Return a copy without location of each post that a stored scrub covers, by index in `candidates`."""
    located = {index: stored for index, stored in enumerate(candidates) if stored.has_location}
    log.load_notices(
        key
        for stored in located.values()
        for key in (
            Kind.POST_LOCATION.build_key(stored.post.key),
            Kind.ACCOUNT_LOCATIONS.build_key(stored.keys.author or ""),
        )
    )
    scrubbed = {}
    for index, stored in located.items():
        notice_keys = [Kind.POST_LOCATION.build_key(stored.post.key)]
        if (author := stored.keys.author) and _is_covered(log, author, stored.post.id):
            notice_keys.append(Kind.ACCOUNT_LOCATIONS.build_key(author))
        if log.match_notices(notice_keys):
            scrubbed[index] = stored.copy_with(**_EMPTY_LOCATION)
    return scrubbed


def _is_covered(log: NoticeLog, author: str, id: str) -> bool:
    notice = log.get_notice(Kind.ACCOUNT_LOCATIONS.build_key(author))
    return notice is not None and _build_id_sort_key(id) <= _build_id_sort_key(notice.value)


def _build_id_sort_key(digits: str) -> tuple[int, str]:
    return len(digits), digits
