"""ArchiveReader on both databases, compared with a reference implementation in Python."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.archives import INTENT_BY_TYPE, build_deletion, build_triage
from tocsin.archive.filters import Filters
from tocsin.schemas.records import GeoScrub

FILTER_VALUES = [
    {},
    {"last": "6h"},
    {"last": "15m", "event": "old"},
    {"event": "new", "intent": "Report"},
    {"intent": "Other", "type": "Weather"},
    {"review": "true", "last": "1d"},
    {"since": "2020-02-17T07:07", "until": "2020-02-18T23:53+01:00"},
    {"search": "ROOF 100%"},
    {"search": '"cafe roof"'},
    {"event": "unknown"},
]


def build_random_post(rng, id, **fields):
    story = int(rng.random() ** 4 * 150)  # skewed, so that copies of a few stories fill the first fetch
    text = ("Café roof", "roof café 100%", "roof 1000")[story % 3]
    minute = rng.randrange(3000)
    fields |= {"event": "old" if minute < 1000 else rng.choice(["new", None]), "review": rng.random() < 0.2}
    types = rng.sample(sorted(INTENT_BY_TYPE), rng.randint(1, 2))
    return build_triage(id, text, types, minute, story=str(story), priority=1 - story / 200, **fields)


def filter_posts(posts, filters):
    """Return the posts that match `filters` without the search, and those that match with it."""
    substring = {"": "", "ROOF 100%": "100%", '"cafe roof"': "Café roof"}[filters.search]
    posts = [post for post in posts if filters.event in (None, post.event)]
    posts = [post for post in posts if not filters.until or filters.since <= post.created_at < filters.until]
    if minutes := {"15m": 15, "6h": 360, "1d": 1440}.get(filters.last):
        start = max(post.created_at for post in posts) - timedelta(minutes=minutes)
        posts = [post for post in posts if post.created_at >= start]
    posts = [post for post in posts if filters.intent in (None, *post.intents)]
    posts = [post for post in posts if filters.type in (None, *post.types) and post.review >= filters.review]
    return posts, [post for post in posts if substring in post.text]


@pytest.mark.slow
def test_stories_and_counts_match_the_reference_for_every_filter_and_query_plan(archive):
    rng = random.Random(0)
    posts = [build_random_post(rng, id) for id in range(2000)]
    archive.write_batch([*posts, build_triage(5000, minute=9000)])
    posts[:300] = [build_random_post(rng, id, edit_minute=3000) for id in range(300)]
    archive.write_batch([*posts[:300], *map(build_deletion, (*range(1900, 2000), 5000))])
    del posts[1900:]
    copy_counts = Counter(post.story for post in posts)
    for values in FILTER_VALUES:
        filters = Filters.from_values(values)
        counted_posts, listed_posts = filter_posts(posts, filters)
        assert bool(listed_posts) == (filters.event != "unknown"), values
        expected_intents = Counter(
            intent for post in counted_posts for intent in post.intents if filters.intent in (None, intent)
        )
        newest_first = sorted(listed_posts, key=lambda post: post.created_at, reverse=True)
        earliest = {post.story: post.created_at for post in newest_first}
        expected_stories = [
            (story, earliest[story], copy_counts[story]) for story in sorted(earliest, key=int)[:10]
        ]
        with archive.open_reader() as reader:
            window = reader.get_window(filters)
            timeline = reader.get_timeline(filters, window)
            assert timeline.intent_counts == expected_intents, values
            assert timeline.review_count == sum(post.review for post in counted_posts), values
            assert set(timeline.buckets) <= set(timeline.bucket_starts), values
            for unfiltered_count in 1, 10**9:  # selects the plans for a small and for a large window
                stories = reader.get_top_stories(filters, window, unfiltered_count, 10)
                actual = [(story.post.story, story.post.created_at, story.copy_count) for story in stories]
                assert actual == expected_stories, values


def test_future_dated_post_does_not_move_the_window_past_current_posts(archive):
    now = datetime.now(UTC)
    creation_times = now, now.replace(year=2400), None
    archive.write_batch(
        [build_triage(id, created_at=created_at) for id, created_at in enumerate(creation_times)]
    )
    filters = Filters.from_values({"last": "1h"})
    with archive.open_reader() as reader:
        assert len(reader.get_top_stories(filters, reader.get_window(filters), 3, 10)) == 3


def test_reader_does_not_see_writes_committed_after_its_first_query(archive):
    archive.write_batch([build_triage(1)])
    with archive.open_reader() as reader:
        assert reader.get_totals().post_count == 1
        archive.write_batch([build_triage(1, "edited", edit_minute=1, story="other"), build_triage(2)])
        assert reader.get_totals().post_count == 1
        assert [copy.post.text for copy in reader.get_story_posts("story-1", 0, 10)] == ["post 1"]
    with archive.open_reader() as reader:
        assert reader.get_totals().post_count == 2


def test_closing_the_archive_ends_unfinished_scans(archive):
    archive.write_batch([build_triage(1), build_triage(2)])
    observations = archive.iter_observations()
    assert next(observations).key == "x:1"
    archive.close()
    assert list(observations) == []


def test_digest_changes_only_when_the_record_does(archive):
    def get_digest():
        with archive.open_reader() as reader:
            (post,) = reader.get_posts([1])
        return post.digest

    fields = {"author_id": "7", "place": "Ostrel"}
    archive.write_batch([build_triage(1, **fields)])
    digests = [get_digest()]
    for record in (
        build_triage(1, "edited", edit_minute=1, **fields),
        GeoScrub(source="x", author_id="7", up_to_id="1"),
    ):
        archive.write_batch([record])
        digests.append(get_digest())
    assert len(set(digests)) == 3
    assert archive.write_batch([build_triage(1)], ["raw[0]@0"]).modified_existing  # a claim
    assert get_digest() == digests[-1]


@pytest.mark.parametrize("created_at", [None, datetime(2099, 1, 1, tzinfo=UTC)])
def test_undated_or_future_post_is_listed_and_does_not_move_the_window(archive, created_at):
    def read_board(**values):
        filters = Filters.from_values(values)
        with archive.open_reader() as reader:
            window = reader.get_window(filters)
            timeline = reader.get_timeline(filters, window)
            stories = reader.get_top_stories(filters, window, timeline.unfiltered_count, 50)
        assert timeline.intent_counts.total() == len(stories)
        return timeline.bucket_starts, {story.post.id for story in stories}

    archive.write_batch([build_triage(id, minute=id * 600, event="flood") for id in range(5)])
    all_values = {"last": "24h"}, {"last": "24h", "event": "flood"}, {"last": "all"}
    before = [read_board(**values) for values in all_values]
    archive.write_batch([build_triage(9, created_at=created_at, event="flood")])
    assert [read_board(**values) for values in all_values] == [
        (starts, ids | {"9"}) for starts, ids in before
    ]
    assert read_board(since="2021-01-01")[1] == {"9"}
    assert "9" not in read_board(until="2021-01-01")[1]


def test_one_old_dated_post_does_not_move_the_window_of_an_undated_feed(archive):
    archive.write_batch([build_triage(1), build_triage(2, created_at=None), build_triage(3, created_at=None)])
    with archive.open_reader() as reader:
        window = reader.get_window(Filters.from_values({"last": "24h"}))
    assert (window.stop - window.start, len(window.outliers), window.start > window.outliers.stop) == (
        1,
        1,
        True,
    )
