import json

import pytest

from tests.support.archives import build_deletion, build_triage, drain_pending
from tests.support.layouts import DID, ID, URI, build_jetstream_event, build_mastodon_status, build_tweet
from tocsin.archive.references import find_references
from tocsin.schemas.keys import qualify_key
from tocsin.schemas.records import AccountDeletion, DeadLetter, Deletion, serialize_record


def build_letter(id, position="input:1"):
    raw = json.dumps(build_tweet(id, "secret")).encode()[:-5]
    return DeadLetter(reason="bad_json", detail="", position=position, raw=raw)


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (build_tweet("20"), {"x:20", "x:7"}),
        (f"{ID},an unclosed quote", {f"x:{ID}"}),
        (build_jetstream_event(), {f"bluesky:{URI}", f"bluesky:{DID}"}),
        ({"uri": URI}, {f"bluesky:{URI}", f"bluesky:{DID}"}),
        ({"event": "update", "payload": json.dumps(build_mastodon_status())}, {"mastodon:1118"}),
        ({"key": "text:1:abc~0123456789abcdef"}, {"text:1:abc"}),
    ],
)
def test_references_are_found_in_each_layout(record, expected):
    assert find_references(json.dumps(record).encode()) >= expected


@pytest.mark.parametrize(
    "withdrawal",
    [build_deletion(20), AccountDeletion(source="x", author_id="7"), build_triage(20, edit_minute=1)],
    ids=["deletion", "account", "edit"],
)
def test_withdrawal_erases_the_raw_bytes_of_a_replay(archive, withdrawal):
    other = DeadLetter(reason="bad_json", detail="", position="input:2", raw=b'{"id": 21')
    archive.store_dead_letters([build_letter("20"), other])
    assert archive.write_batch([withdrawal]).modified_existing
    assert archive.store_dead_letters([build_letter("20")]) == []
    assert [json.loads(record)["raw"] for record in archive.iter_dead_letters()] == ["", '{"id": 21']


def test_deletion_enqueues_a_tombstone_for_the_dead_topic_and_erases_later_letters(archive):
    without_id = DeadLetter(reason="bad_json", detail="", position="input:2", raw=b"{")
    sent = archive.track_dead_letters([build_letter("20"), without_id], serialize_record, 3)
    assert archive.track_dead_letters([build_letter("20"), without_id], serialize_record, 3) == sent
    assert archive.get_corrections(sent) == []
    archive.write_batch([build_deletion(20)])
    assert (
        drain_pending(archive) == archive.get_corrections(sent) == [sent[0]._replace(value=None, revision=0)]
    )
    (late,) = archive.track_dead_letters([build_letter("20", "input:3")], serialize_record)
    assert b"secret" not in late.value


def test_retention_erases_dead_letters(archive):
    archive.store_dead_letters([build_letter("20")])
    assert archive.expire_posts(3600) == 0
    archive.expire_posts(-1)
    assert list(archive.iter_dead_letters()) == []


def test_deletion_of_a_qualified_key_erases_a_later_letter(archive):
    key = qualify_key("mastodon:20", "https://example.org/@yarrow/20")
    archive.write_batch([Deletion(key=key, source="mastodon", id="20")])
    (record,) = archive.store_dead_letters([build_letter("20")])
    assert b"secret" not in record
