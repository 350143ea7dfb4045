import pytest
from hypothesis import given
from hypothesis import strategies as st

from tocsin.model.text.cleaning import clean_raw_text, has_link


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("RT @fire: go  now\n@police https://example.org/a_(b)", "go now"),
        ("so RT @fire: go", "so RT : go"),
        ("RT @fire.example.org: go", "go"),
        ("tell @fire.bsky.social, @Fire.org and @fire.de.", "tell , and ."),
        ("tell @fire@social.example.org now", "tell now"),
        ("tell @fire@social.example.org. Now", "tell . Now"),
        ("@fire.please help", ".please help"),
        ("@fire.Help us", ".Help us"),
        ("@fire.we are trapped", ".we are trapped"),
        ("@fire.come quickly", ".come quickly"),
        ("@fire...please...help", "...please...help"),
        ("@fire-please help", "-please help"),
        ("write to help@example.org #flood 🙏", "write to help@example.org #flood 🙏"),
        ("survivors.Help at gate 3 @ noon", "survivors.Help at gate 3 @ noon"),
        ("see http://t.…", "see"),
        ("see htt…", "see"),
        ("to the hosp…", "to the hosp…"),
        ("awww.so sad", "awww.so sad"),
        ("https://example.org/a助けて", "助けて"),
        ("&gt; 2 m &amp;lt; food&notes", "> 2 m &lt; food&notes"),
        ("stair\0well \ud83d &#0;", "stairwell \ufffd \ufffd"),
    ],
)
def test_raw_text_is_cleaned(text, expected):
    assert clean_raw_text(text) == expected


def test_link_is_detected_and_email_address_is_not():
    assert has_link("see pic.twitter.com/a")
    assert not has_link("write to help@example.org")


@given(st.text(st.characters() | st.sampled_from("@.&#; \0\ud83d")))
def test_clean_text_is_valid_utf8_with_no_nul_and_single_spaces(text):
    cleaned = clean_raw_text(text)
    assert b"\0" not in cleaned.encode()
    assert cleaned == " ".join(cleaned.split())


@pytest.mark.parametrize(
    "pattern", ["@a.", "@a", ".a", "@a-", "htt", "ht ", "&#1", "RT ", "www.", "http://("]
)
def test_repeated_pattern_does_not_cause_quadratic_backtracking(pattern):
    """A quadratic pattern would exceed the test timeout on these inputs."""
    assert clean_raw_text(f"@{pattern * 300_000} end").endswith("end")
