"""Random posts and withdrawals give the same archive in any order, and leave no withdrawn text anywhere."""

import json
from dataclasses import dataclass, field
from random import Random

import pytest

from tests.support.archives import assert_counts_match_posts, clear_archive, drain_pending, read_table
from tests.support.layouts import (
    ID,
    build_compliance_event,
    build_mastodon_status,
    build_tweet,
    parse_layout,
)
from tocsin.archive import transaction
from tocsin.schemas.records import DeadLetter, Triage, serialize_record
from tocsin.stream.processor import Processor, ScoringOptions
from tocsin.stream.replay.embedded import Replay

TEXTS = "we are trapped on the roof, send a boat", "heavy rain is forecast tonight", "lovely coffee today"


@dataclass
class History:
    """Each text and place has a unique marker, which ends up either withdrawn or kept."""

    rng: Random
    messages: list[dict] = field(default_factory=list)
    withdrawn: set[str] = field(default_factory=set)
    kept: set[str] = field(default_factory=set)
    id_count: int = 0

    def create_id(self):
        self.id_count += 1
        return str(int(ID) + self.id_count)

    def create_marker(self, *, is_withdrawn):
        marker = f"marker{self.create_id()[-4:]}z"
        (self.withdrawn if is_withdrawn else self.kept).add(marker)
        return marker

    def create_text(self, *, is_withdrawn):
        return f"{self.rng.choice(TEXTS)} {self.create_marker(is_withdrawn=is_withdrawn)}"

    def add_x_account(self, user_id):
        rng, user = self.rng, {"id_str": user_id, "screen_name": f"user{user_id}"}
        is_account_deleted, is_scrubbed = rng.random() < 0.4, rng.random() < 0.5
        for _ in range(3):
            fate = rng.choice(["kept", "kept", "deleted", "edited"])
            is_withdrawn = is_account_deleted or fate != "kept"
            place = {"full_name": self.create_marker(is_withdrawn=is_withdrawn or is_scrubbed)}
            tweet = build_tweet(
                self.create_id(), self.create_text(is_withdrawn=is_withdrawn), user=user, place=place
            )
            self.messages.append(tweet)
            for _ in range(rng.randrange(4)):
                original = tweet | {"user": rng.choice([user, {}])}  # a repost may not name the author
                self.messages.append(build_tweet(self.create_id(), "RT", retweeted_status=original))
            if is_withdrawn and rng.random() < 0.5:
                self.messages.append(tweet | {"text": tweet["text"] + "." * 50_000})  # a dead letter
            if fate == "deleted":
                self.messages.append({"delete": {"status": {"id_str": tweet["id_str"]}}})
            elif fate == "edited":
                id, text = self.create_id(), self.create_text(is_withdrawn=is_account_deleted)
                history = {"edit_tweet_ids": [tweet["id_str"], id]}
                self.messages.append(build_tweet(id, text, user=user, edit_history=history))
        if is_account_deleted:
            self.messages.append(build_compliance_event("user_delete", user={"id": user_id}))
        if is_scrubbed:
            self.messages.append(
                {"scrub_geo": {"user_id_str": user_id, "up_to_status_id_str": self.create_id()}}
            )

    def add_mastodon_status(self):
        id, is_deleted, edit_count = self.create_id(), self.rng.random() < 0.3, self.rng.randrange(3)
        for version in range(edit_count + 1):
            status = build_mastodon_status(
                id,
                self.create_text(is_withdrawn=is_deleted or version < edit_count),
                url=f"https://example.org/@yarrow/{id}",
                edited_at=f"2024-02-07T0{version}:00:00Z" if version else None,
            )
            boosts = [build_mastodon_status(self.create_id(), "", reblog=status) for _ in range(2)]
            self.messages += self.rng.sample([status, *boosts], self.rng.randint(1, 3))
        if is_deleted:
            self.messages.append({"event": "delete", "payload": id})

    def iter_random_batches(self):
        """Yield the parsed messages, with some duplicates, in a random order and random batch sizes."""
        messages = self.messages + self.rng.sample(self.messages, 10)
        self.rng.shuffle(messages)
        while messages:
            batch_size = self.rng.choice([1, 3, 10, 30])
            yield [record for message in messages[:batch_size] for record in parse_layout(message)]
            del messages[:batch_size]


@pytest.fixture(scope="module")
def processor():
    return Processor.load(ScoringOptions(device="cpu"))


def publish_as_worker(archive, processor, batches):
    """Return the last value of each (topic, key), as in compacted topics."""
    messages = []
    for index, batch in enumerate(batches):
        records = processor.process_batch(batch)
        messages += archive.write_batch(
            records, [f"{index}.{offset}" for offset in range(len(batch))]
        ).messages
        letters = [record for record in records if isinstance(record, DeadLetter)]
        messages += archive.track_dead_letters(letters, serialize_record)
        if index % 3 == 0:
            messages += drain_pending(archive)
    latest = {(message.topic, message.key): message.value for message in (*messages, *drain_pending(archive))}
    return {key: value for key, value in latest.items() if value}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_any_order_gives_the_same_archive_and_no_withdrawn_text(
    archive, processor, tmp_path, monkeypatch, seed
):
    def assert_only_kept_markers(content):
        assert {
            marker for marker in history.withdrawn | history.kept if marker.encode() in content
        } == history.kept

    monkeypatch.setattr(transaction, "PAGE_SIZE", 2)
    history = History(Random(f"{seed} {archive.sqlite_path is None}"))
    for user_id in range(100, 105):
        history.add_x_account(str(user_id))
        history.add_mastodon_status()
    assert history.kept and history.withdrawn

    for batch in history.iter_random_batches():
        Replay(tmp_path, archive, processor).run(batch, lambda _: None)
    assert_only_kept_markers(b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()))
    assert_counts_match_posts(archive)
    expected = read_table(archive)

    clear_archive(archive)
    topics = publish_as_worker(archive, processor, history.iter_random_batches())
    assert read_table(archive) == expected
    assert_only_kept_markers(b"".join(topics.values()))
    assert {key: json.loads(value) for key, value in topics.items() if key[0] != "dead"} == {
        (topic, row.key): json.loads(row.record)
        for row in expected
        for topic in Triage.model_validate_json(row.record).topics
    }
