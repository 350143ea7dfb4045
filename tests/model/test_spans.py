import re

from hypothesis import given
from hypothesis import strategies as st

from tocsin.model.locations.spans import (
    MARKUP_KINDS,
    TAGS,
    Span,
    decode_spans,
    encode_tags,
    format_markup,
    parse_markup,
)

PHRASES = st.lists(st.text("aé屋9", min_size=1, max_size=4), min_size=1, max_size=3).map(" ".join)


def test_markup_gives_offsets_into_the_plain_text():
    assert parse_markup("at {a:3 Eel Row}, #{l:Ostrel}Flood {x:y}") == (
        "at 3 Eel Row, #OstrelFlood {x:y}",
        [Span(3, 12, "address"), Span(15, 21, "locality")],
    )


@given(st.lists(st.tuples(PHRASES, st.sampled_from([None, *MARKUP_KINDS])), max_size=6))
def test_markup_and_tags_round_trip(parts):
    marked_text = " ".join(f"{{{letter}:{phrase}}}" if letter else phrase for phrase, letter in parts)
    text, spans = parse_markup(marked_text)
    assert [text[start:end] for start, end, _ in spans] == [phrase for phrase, letter in parts if letter]
    assert format_markup(text, spans) == marked_text
    offsets = [(0, 0), *(token.span() for token in re.finditer(r"\S{1,2}", text)), (0, 0)]
    assert decode_spans(encode_tags(spans, offsets), offsets) == spans


def test_an_inside_tag_after_a_gap_starts_a_span():
    tags = [TAGS.index(tag) for tag in ("I-street", "I-address", "O", "I-region")]
    spans = decode_spans(tags, [(0, 1), (2, 3), (4, 5), (6, 7)])
    assert spans == [Span(0, 3, "street"), Span(6, 7, "region")]
