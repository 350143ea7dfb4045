"""Surge detection, and the reorder buffer that supplies its input."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.schemas.surge import Observation
from tocsin.stream.kafka.surge.ordering import ReorderBuffer
from tocsin.stream.surges import SurgeDetector, find_surges

START = datetime(2020, 2, 17, 5, tzinfo=UTC)
NOW = datetime(2026, 1, 1, tzinfo=UTC)
LATENESS = timedelta(seconds=30)


def build_posts(counts, event=None, story=None, types=("Rescue",)):
    """`counts[index]` posts in the five-minute window `index`."""
    return [
        Observation(
            START + timedelta(minutes=5 * window, milliseconds=index), key, event, story or key, types
        )
        for window, count in enumerate(counts)
        for index in range(count)
        for key in [f"{event}:{story}:{window}:{index}"]
    ]


def detect_surges(*feeds):
    return list(find_surges(sorted(post for feed in feeds for post in feed)))


def test_one_alert_is_raised_when_the_count_reaches_three_times_the_baseline_plus_five():
    assert detect_surges(build_posts([2, 2, 2, 10])) == []
    (surge,) = detect_surges(build_posts([2, 2, 2, 50]))
    assert (surge.key, surge.count, surge.baseline) == ("/Rescue/2020-02-17T05:15Z", 11, 2)
    assert surge.at == surge.start + timedelta(milliseconds=10)
    assert surge.examples == [f"None:None:3:{index}" for index in (10, 9, 8)]


def test_the_start_of_a_high_volume_feed_is_not_a_surge():
    assert detect_surges(build_posts([1, 500, 500, 520, 480])) == []


def test_one_post_reposted_a_thousand_times_is_not_a_surge():
    assert detect_surges(build_posts([1, 1, 1, 1]), build_posts([0, 0, 0, 1000], story="viral")) == []


def test_the_baseline_covers_one_hour_and_counts_empty_windows_as_zero():
    assert detect_surges(build_posts([100, *[0] * 11, 5])) == []
    assert [surge.baseline for surge in detect_surges(build_posts([100, *[0] * 12, 5]))] == [0]


def test_each_event_and_type_has_its_own_baseline():
    steady_counts, surge_counts = [100] * 4, [1, 1, 1, 20]
    surges = detect_surges(
        build_posts(steady_counts, "storm"),
        build_posts(surge_counts, "flood"),
        build_posts(steady_counts, "flood", types=("News",)),
    )
    assert [(surge.event, surge.type) for surge in surges] == [("flood", "Rescue")]


@pytest.mark.parametrize("ages_in_minutes", [[5], [12], [45], [600], [10**6], [45, 3000, 3001, 10**6]])
@pytest.mark.parametrize("first_window_count", [2, 50])
def test_backdated_posts_raise_no_surge_on_a_steady_feed(ages_in_minutes, first_window_count):
    backdated = [
        Observation(START - timedelta(minutes=age), f"old:{age}", None, "old", ["Rescue"])
        for age in ages_in_minutes
    ]
    assert detect_surges(backdated, build_posts([first_window_count, *[50] * 14])) == []
    assert len(detect_surges(backdated, build_posts([first_window_count, 50, 50, 200]))) == 1


def test_late_posts_count_while_their_window_is_open():
    buffer, detector, posts = ReorderBuffer(LATENESS), SurgeDetector(), build_posts([2, 2, 2, 11, 2, 2, 2])

    def observe_posts(*batch):
        assert all(buffer.add_post(post, NOW) for post in batch)
        released = buffer.release_posts(buffer.compute_watermarks(NOW + 2 * LATENESS))
        return [surge for post in released for surge in detector.observe_post(post)]

    assert observe_posts(*posts[:6], *posts[9:-2]) == []
    assert observe_posts(*posts[6:9])[0].key == detect_surges(posts)[0].key
    assert observe_posts(*posts[-2:]) == []
    assert not buffer.add_post(posts[6], NOW)


def test_an_edit_is_not_a_new_story():
    posts = build_posts([2, 2, 2, 10])
    assert detect_surges(posts, [post._replace(story=f"edited {post.key}") for post in posts[6:]]) == []


def test_updates_count_in_the_baseline_but_neither_alert_nor_start_an_event():
    def build_updates(counts):
        return [post._replace(is_update=True) for post in build_posts(counts, story="")]

    assert detect_surges(build_posts([2, 2, 2, 10]), build_updates([0, 0, 0, 50])) == []
    assert detect_surges(build_updates([9, 9, 9]), build_posts([0, 0, 0, 50], types=["News"])) == []
    feeds = build_posts([2], types=["News"]), build_updates([0, 30, 30]), build_posts([0, 0, 0, 30])
    assert detect_surges(*feeds) == []


@given(st.lists(st.integers(0, 30), max_size=8), st.randoms(use_true_random=True))
def test_posts_within_the_allowed_lateness_are_released_in_order(counts, rng):
    feed = [
        post._replace(created_at=post.created_at + timedelta(seconds=rng.uniform(0, 299)))
        for post in build_posts(counts)
    ]
    buffer, released = ReorderBuffer(LATENESS), []
    for post in sorted(feed, key=lambda post: post.created_at + LATENESS * rng.random()):
        assert buffer.add_post(post, NOW)
        released += buffer.release_posts(buffer.compute_watermarks(NOW))
    released += buffer.release_posts(buffer.compute_watermarks(NOW + 2 * LATENESS))  # the feed is idle
    assert released == sorted(feed)


def test_a_future_post_does_not_advance_the_watermark():
    buffer, (first, second, third) = ReorderBuffer(LATENESS), build_posts([1, 1, 1])
    for post in second, first._replace(created_at=datetime(2099, 1, 1, tzinfo=UTC)):
        buffer.add_post(post, NOW)
    assert buffer.release_posts(buffer.compute_watermarks(NOW)) == []
    assert buffer.add_post(third, NOW)
    assert buffer.release_posts(buffer.compute_watermarks(NOW)) == [second]
