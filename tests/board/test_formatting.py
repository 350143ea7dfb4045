import pytest

from tocsin.board.formatting import format_age

NOW = 1_700_000_000


@pytest.mark.parametrize(
    ("post_age", "newest_age", "expected"),
    [(30, 0, "30 s ago"), (5400, 60, "90 min ago"), (10**6 + 180, 10**6, "3 min before the newest")],
)
def test_age_is_relative_to_now_unless_the_newest_post_is_a_day_old(post_age, newest_age, expected):
    assert format_age(NOW - post_age, NOW - newest_age, NOW) == expected
