from datetime import UTC, datetime

import pytest

from tests.support.archives import assert_counts_match_posts, build_triage, drain_pending, read_keys
from tocsin.archive.deletions import build_deletion
from tocsin.archive.purge import purge_by_age, purge_by_author, purge_by_key
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.keys import build_post_key, qualify_key

NOW = datetime.now(UTC)
POSTS = [
    build_triage(1, author="Yarrow", author_id="7"),
    build_triage(2, author="sedge", author_id="8", repost_of="1", created_at=NOW),
    build_triage(3, author="renamed", author_id="7", created_at=NOW),
    build_triage(4, "ask @yarrow", author="sedge", author_id="8", created_at=None),
    build_triage(5, author="+44 7700 900123"),
]


@pytest.mark.parametrize(
    ("purge", "argument", "expected_ids"),
    [
        (purge_by_age, 86400, "15"),
        (purge_by_key, [build_deletion("x:1")], "12"),
        (purge_by_author, ["@yarrow"], "123"),
        (purge_by_author, ["x:7"], "123"),
        (purge_by_author, ["8", "+44 7700 900123"], "245"),
    ],
)
def test_purge_erases_what_its_dry_run_counts(archive, purge, argument, expected_ids):
    archive.write_batch(POSTS, list("abcde"))
    expected = {f"x:{id}" for id in expected_ids}
    assert purge(archive, argument, dry_run=True) == purge(archive, argument, dry_run=False) == len(expected)
    assert set(read_keys(archive)) == {post.key for post in POSTS} - expected
    assert {message.key for message in drain_pending(archive)} == expected
    assert_counts_match_posts(archive)


def test_purged_posts_of_an_author_stay_erased_and_a_new_one_is_accepted(archive):
    archive.write_batch(POSTS)
    purge_by_author(archive, ["yarrow"], dry_run=False)
    archive.write_batch([*POSTS, build_triage(6, author="Yarrow", author_id="7")])
    assert read_keys(archive) == ["x:4", "x:5", "x:6"]


def build_status(id, host, **fields):
    url = f"https://{host}/@admin/{fields.get('repost_of', id)}"
    fields = {"author": "admin", "author_id": "7"} | fields
    return build_triage(id, key=build_post_key("mastodon", id, url), source="mastodon", url=url, **fields)


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [("7", "mastodon:7, x:7"), ("mastodon:7", "NAME@a.example"), ("@admin", "2 Mastodon servers")],
)
def test_name_of_several_accounts_is_refused(archive, name, expected_message):
    archive.write_batch([POSTS[0], build_status("1", "a.example"), build_status("1", "b.example")])
    with pytest.raises(TocsinError, match=expected_message):
        purge_by_author(archive, [name], dry_run=False)
    assert len(read_keys(archive)) == 3


def test_full_handle_erases_one_mastodon_account_and_boosts_of_its_unarchived_statuses(archive):
    boost = build_status("2", "a.example", author="sedge", author_id="8", repost_of="99")
    other_server = build_status("1", "b.example")
    archive.write_batch([build_status("1", "a.example"), boost, other_server])
    for dry_run in True, False:
        assert purge_by_author(archive, ["@Admin@a.example"], dry_run=dry_run) == 2
    assert read_keys(archive) == [other_server.key]


@pytest.mark.parametrize("has_alias", [False, True])
def test_key_of_a_legacy_row_erases_no_other_row_with_its_id_and_text(archive, has_alias):
    legacy = build_triage(1, key="text:1:abc", source="text", place="Ostrel")
    same, other, later = (
        legacy.model_copy(update={"key": qualify_key(legacy.key, place), "place": place})
        for place in ("Ostrel", "Eel Row", "Mill Lane")
    )
    archive.write_batch([legacy])
    archive.write_batch([other, same] if has_alias else [other])
    deletions = [build_deletion(legacy.key)]
    assert [purge_by_key(archive, deletions, dry_run=flag) for flag in (True, False) * 2] == [1, 1, 0, 0]
    archive.write_batch([legacy, same, later])
    assert set(read_keys(archive)) == {other.key, later.key}
