"""Evidence words for a type, from the hierarchical attention weights."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from tocsin.model.text.tokenization import STOP_WORDS, UNSPACED_SCRIPT, WORD
from tocsin.schemas.records import Evidence

MAX_WORDS = 3
MIN_RELATIVE_WEIGHT = 0.2
_JAPANESE_PARTICLE = re.compile("[\u3041-\u309f]{1,2}")


def extract_evidence(
    clean_text: str, offsets: Sequence[tuple[int, int]], attention: Iterable[float]
) -> list[Evidence]:
    """Sum the attention over each word's tokens, and return the words with the highest sums."""
    spans = list(_iter_word_spans(clean_text, offsets))
    ends = [end for _, end in spans]
    weights: dict[tuple[int, int], float] = defaultdict(float)
    for (start, end), weight in zip(offsets, attention, strict=False):
        index = bisect_right(ends, start)
        if index < len(spans) and spans[index][0] < end:
            weights[spans[index]] += abs(float(weight))  # without a softmax, a weight can be negative
    # Contextual states give stop words high weights, but they explain nothing to a reader.
    candidates = [span for span in weights if not _is_stop_word(clean_text[slice(*span)])] or list(weights)
    top_spans = sorted(candidates, key=weights.__getitem__, reverse=True)[:MAX_WORDS]
    total = sum(weights.values())
    return [
        Evidence(
            word=clean_text[start:end], start=start, end=end, weight=round(weights[start, end] / total, 3)
        )
        for start, end in top_spans
        if weights[start, end] > MIN_RELATIVE_WEIGHT * weights[top_spans[0]]
    ]


def _iter_word_spans(clean_text: str, offsets: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """In a script without spaces, the tokens serve as words."""
    last = max(end for _, end in offsets)
    for match in WORD.finditer(clean_text):
        if match.start() >= last:
            return
        if UNSPACED_SCRIPT.search(match[0]):
            inner = {bound for pair in offsets for bound in pair if match.start() < bound < match.end()}
            yield from pairwise(sorted(inner.union(match.span())))
        else:
            yield match.span()


def _is_stop_word(word: str) -> bool:
    return word.lower() in STOP_WORDS or _JAPANESE_PARTICLE.fullmatch(word) is not None
