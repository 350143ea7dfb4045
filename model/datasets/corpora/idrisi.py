"""IDRISI: English and Arabic crisis tweets with location spans."""

from collections.abc import Iterator
from pathlib import Path

from tocsin.model.datasets.corpora.base import (
    GOODS,
    IRRELEVANT,
    PRIORITY,
    RESCUE,
    Sample,
    build_sample_text,
    encode_classes,
    read_json_lines,
)
from tocsin.model.datasets.examples import PRIORITIES
from tocsin.model.locations.spans import Span, format_markup

# Model labels, by id, for the tweets that may ask for something.
REQUESTS_FILE = Path(__file__).with_name("idrisi-requests.jsonl")
CLASS_PRIORITIES = {
    "missing_or_found_people": 0.62,
    "injured_or_dead_people": 0.6,
    "displaced_people_and_evacuations": 0.58,
    "infrastructure_and_utility_damage": 0.55,
    "requests_or_urgent_needs": 0.5,
    "caution_and_advice": 0.5,
    "rescue_volunteering_or_donation_effort": 0.36,
}
_PLACE_TYPES = {
    "country": ("Country", "CTRY"),
    "region": ("State", "County", "Island", "Continent", "PROV"),
    "locality": ("City/town", "District", "Neighborhood", "CITY", "DIST", "NBHD"),
    "street": ("Road/street", "ST"),
}
_KINDS = {place_type: kind for kind, place_types in _PLACE_TYPES.items() for place_type in place_types}


def read_idrisi(data_directory: Path, lang: str, split: str) -> Iterator[Sample]:
    requests = {row["id"]: row for row in read_json_lines(REQUESTS_FILE)}
    for row in read_json_lines(data_directory / "places" / f"spans-{lang}-{split}.jsonl.gz"):
        targets = {RESCUE: 0.0}
        if row["class"] in CLASS_PRIORITIES:
            targets |= {IRRELEVANT: 0.0, PRIORITY: CLASS_PRIORITIES[row["class"]]}
            targets |= encode_classes("idrisi", CLASS_PRIORITIES, [row["class"]])
        if (request := requests.get(row["id"])) and request["labels"]:
            targets |= dict.fromkeys(request["labels"], 1.0) | {PRIORITY: PRIORITIES[request["priority"]]}
        elif request:
            targets[GOODS] = 0.0
        spans = [Span(p["start"], p["end"], _KINDS.get(p["type"], "site")) for p in row["places"]]
        text = build_sample_text(format_markup(row["text"], spans))
        yield Sample("idrisi", row["id"], row["event"], text, targets, has_spans=True, lang=lang)
