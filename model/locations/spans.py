"""Location spans, as character offsets, as inline markup and as one BIO tag for each token."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

MARKUP_KINDS = {"a": "address", "s": "street", "b": "site", "l": "locality", "r": "region", "c": "country"}
TAGS = ["O", *(f"{prefix}-{kind}" for kind in MARKUP_KINDS.values() for prefix in "BI")]
MARKUP = re.compile(r"\{([asblrc]):([^{}]*)\}")
_MARKUP_LETTERS = {kind: letter for letter, kind in MARKUP_KINDS.items()}

type Offsets = Sequence[tuple[int, int]]


class Span(NamedTuple):
    start: int
    end: int
    kind: str


def format_markup(text: str, spans: Iterable[Span]) -> str:
    """Return the text with each span as `{l:Ostrel}`. A span that overlaps an earlier one is dropped."""
    parts, position = [], 0
    for start, end, kind in sorted(spans):
        if start >= position:
            parts += [text[position:start], f"{{{_MARKUP_LETTERS[kind]}:{text[start:end]}}}"]
            position = end
    return "".join([*parts, text[position:]])


def strip_markup(marked_text: str) -> str:
    return MARKUP.sub(r"\2", marked_text)


def parse_markup(marked_text: str) -> tuple[str, list[Span]]:
    spans, removed_length = [], 0
    for match in MARKUP.finditer(marked_text):
        start = match.start() - removed_length
        spans.append(Span(start, start + len(match[2]), MARKUP_KINDS[match[1]]))
        removed_length += len(match[0]) - len(match[2])
    return strip_markup(marked_text), spans


def encode_tags(spans: Iterable[Span], offsets: Offsets) -> list[int]:
    """Return an index into TAGS for each token."""
    tags = [0] * len(offsets)
    for span in spans:
        indexes = [
            index for index, (start, end) in enumerate(offsets) if start < span.end and end > span.start
        ]
        for index in indexes:
            tags[index] = TAGS.index(f"{'B' if index == indexes[0] else 'I'}-{span.kind}")
    return tags


def decode_spans(tags: Iterable[int], offsets: Offsets) -> list[Span]:
    """An I tag continues the previous token's span, whatever its kind, or else starts one."""
    spans: list[Span] = []
    is_open = False
    for tag, (start, end) in zip(tags, offsets, strict=True):
        prefix, _, kind = TAGS[tag].partition("-")
        if not kind or start == end:
            is_open = False
        elif is_open and (prefix == "I" or start < spans[-1].end):
            spans[-1] = spans[-1]._replace(end=end)
        else:
            spans.append(Span(start, end, kind))
            is_open = True
    return spans
