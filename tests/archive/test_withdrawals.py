from datetime import timedelta
from unittest.mock import Mock

import pytest
from sqlalchemy import Engine, event

from tests.support.archives import START_TIME, build_deletion, build_triage, read_keys, read_table
from tests.support.layouts import parse_layout
from tocsin.archive import notice_log, tables
from tocsin.archive.deletions import build_deletion as build_key_deletion
from tocsin.schemas.keys import qualify_key
from tocsin.schemas.records import (
    AccountDeletion,
    AccountRestoration,
    GeoScrub,
    PostGeoScrub,
    Restoration,
)

ACCOUNT = {"source": "x", "author_id": "7"}
ACCOUNT_POSTS = [
    build_triage(1, author_id="7"),
    build_triage(2, author_id="8", repost_of="1"),
    build_triage(3, author_id="8", repost_of="99", repost_of_author_id="7"),
    build_triage(4, author_id="8"),
]


def write_each(archive, *records):
    for record in records:
        assert archive.write_batch([record]).rejected == {}


def build_row(qualifier, base_key="text:1:abc", **fields):
    key = qualify_key(base_key, qualifier) if qualifier else base_key
    return build_triage(1, key=key, source="text", **fields)


def test_account_deletion_removes_and_refuses_its_posts_and_their_reposts(archive):
    archive.write_batch(ACCOUNT_POSTS)
    assert archive.write_batch([AccountDeletion(**ACCOUNT)]).deleted_count == 3
    write_each(archive, *reversed(ACCOUNT_POSTS))
    assert read_keys(archive) == ["x:4"]


def test_latest_notice_of_an_account_applies(archive):
    deletion = AccountDeletion(**ACCOUNT, at=START_TIME)
    restoration = AccountRestoration(**ACCOUNT, at=START_TIME + timedelta(hours=1))
    write_each(
        archive,
        deletion,
        build_triage(1, author_id="7"),
        restoration,
        build_triage(2, author_id="7"),
        deletion,
    )
    assert read_keys(archive) == ["x:2"]


def test_resync_removes_earlier_posts_and_refuses_none(archive):
    posts = [build_triage(id, author_id="7", minute=id) for id in range(4)]
    archive.write_batch([posts[0], posts[3]])
    archive.write_batch([posts[1], AccountDeletion(**ACCOUNT, at=posts[2].created_at, resync=True), posts[2]])
    assert read_keys(archive) == ["x:2", "x:3"]


def test_only_a_reversible_deletion_is_restored(archive):
    write_each(
        archive, build_deletion(1, reversible=True), build_deletion(2), build_deletion(2, reversible=True)
    )
    archive.write_batch([Restoration(key=f"x:{id}", source="x", id=id) for id in "12"])
    archive.write_batch([build_triage(1), build_triage(2)])
    assert read_keys(archive) == ["x:1"]


def test_ambiguous_id_of_a_known_account_does_not_delete_the_post_with_that_id(archive):
    archive.write_batch([build_triage(1, author_id="7"), build_triage(7), build_triage(9)])
    write_each(archive, *(build_deletion(id, may_be_account=True) for id in (7, 7, 9, 9)))
    assert read_keys(archive) == ["x:7"]


def test_ambiguous_id_deletes_its_post_after_an_interrupted_attempt(archive):
    write_each(archive, build_triage(9), AccountDeletion(source="x", author_id="9"))
    write_each(archive, build_deletion(9, may_be_account=True))
    assert read_keys(archive) == []


def test_scrub_of_one_post_applies_before_and_after_its_arrival(archive):
    posts = [build_triage(id, place="Ostrel") for id in range(3)]
    write_each(
        archive, posts[0], *(PostGeoScrub(key=f"x:{id}", source="x", id=id) for id in "01"), *posts[1:]
    )
    assert [post.place for post in archive.iter_posts()] == [None, None, "Ostrel"]


def test_longest_ids_can_be_deleted_and_scrubbed(archive):
    id = "".join(chr(0x20000 + index * 7919 % 40000) for index in range(512))  # 2,048 incompressible bytes
    scrub = GeoScrub(source="x", author_id=id, up_to_id=id)
    write_each(archive, build_triage(id, author_id=id, place="Ostrel", story="1"), scrub, build_deletion(id))
    write_each(archive, AccountDeletion(source="x", author_id=id))
    assert read_keys(archive) == []


def test_table_row_is_deleted_by_its_key_and_another_with_the_same_id_is_kept(archive):
    rows = [parse_layout({"id": "1", "text": "Need rescue", "lon": lon, "lat": 44})[0] for lon in (1, 2)]
    archive.write_batch([build_triage(1, key=row.key, source="text") for row in rows])
    archive.write_batch(parse_layout({"deletion": {"key": rows[0].key, "source": "text", "id": "1"}}))
    assert read_keys(archive) == [rows[1].key]
    write_each(archive, build_key_deletion(rows[1].base_key), build_row("later", rows[1].base_key))
    assert read_keys(archive) == []


def test_post_under_its_base_key_is_matched_by_one_qualified_key(archive):
    other_place, same, equal_line = build_row("a", place="Ostrel"), build_row("b"), build_row("c")
    write_each(archive, build_row(None), other_place, same, equal_line, same)
    assert set(read_keys(archive)) == {"text:1:abc", other_place.key, equal_line.key}
    write_each(archive, build_key_deletion(same.key), same)
    assert set(read_keys(archive)) == {other_place.key, equal_line.key}


def test_repeated_deletion_of_a_qualified_key_keeps_another_post_under_the_base_key(archive):
    row = build_row("a", place="Ostrel")
    write_each(archive, build_row(None), row, build_key_deletion(row.key), build_key_deletion(row.key))
    assert read_keys(archive) == ["text:1:abc"]


@pytest.mark.parametrize("is_deleted_first", [False, True])
def test_stored_notices_are_bounded_and_unmatched_ones_do_not_evict_matched_ones(
    archive, monkeypatch, is_deleted_first
):
    monkeypatch.setattr(notice_log, "MAX_NOTICE_COUNT", 10)
    records = [build_triage(1), build_deletion(1)]
    write_each(archive, *(records[::-1] if is_deleted_first else records))
    for start in range(100, 160, 20):
        archive.write_batch(list(map(build_deletion, range(start, start + 20))))
    assert len(read_table(archive, tables.deletions)) == 11
    archive.write_batch([build_triage(1), build_triage(100), build_triage(159)])
    assert read_keys(archive) == ["x:100"]
    archive.expire_posts(-1)
    assert [row.key for row in read_table(archive, tables.deletions)] == ["post x:1", "post x:159"]


def test_statement_count_does_not_grow_with_the_edits_in_a_batch(archive):
    def count_statements(ids):
        archive.write_batch([build_triage(id) for id in ids])
        listener = Mock()
        event.listen(Engine, "before_cursor_execute", listener)
        try:
            archive.write_batch([build_triage(id, "edited", edit_minute=1) for id in ids])
        finally:
            event.remove(Engine, "before_cursor_execute", listener)
        return listener.call_count

    assert count_statements(range(2)) >= count_statements(range(2, 22))
