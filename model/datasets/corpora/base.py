"""The record that every adapter yields."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from tocsin.ingest.files.source import open_text
from tocsin.model.text.cleaning import clean_raw_text, has_link
from tocsin.model.text.tokenization import LINK_MARKER
from tocsin.schemas.trecis_types import CURRENT_TYPES, strip_intent

TYPES = [strip_intent(name) for name in CURRENT_TYPES]
RESCUE, GOODS, IRRELEVANT, PRIORITY = "SearchAndRescue", "GoodsServices", "Irrelevant", "priority"
IRRELEVANT_TARGETS = dict.fromkeys(TYPES, 0.0) | {IRRELEVANT: 1.0, PRIORITY: 0.25}


@dataclass
class Sample:
    corpus: str
    id: str
    event: str
    text: str  # the model input; if `has_spans`, locations are marked as in `{l:Ostrel}`
    # By type, `priority`, or `corpus:class` for a corpus's own classes. A missing key is unlabelled.
    targets: dict[str, float] = field(default_factory=dict)
    has_spans: bool = False
    lang: str | None = None
    english: str | None = None  # a translation, which gives the target of the sentence embedding


def read_json_lines(path: Path) -> Iterator[dict[str, Any]]:
    with open_text(path) as lines:
        yield from map(orjson.loads, lines)


def build_sample_text(raw_text: str) -> str:
    return clean_raw_text(raw_text) + LINK_MARKER * has_link(raw_text)


def encode_classes(corpus: str, classes: Iterable[str], positives: Iterable[str]) -> dict[str, float]:
    """Return auxiliary targets for a corpus's own classes."""
    return {f"{corpus}:{name}": 0.0 for name in classes} | {
        f"{corpus}:{name}": 1.0 for name in set(positives).intersection(classes)
    }
