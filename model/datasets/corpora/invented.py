"""Invented, model-labelled posts: one file a language, one `TYPES|PRIORITY|text` line a post."""

from collections.abc import Iterator
from pathlib import Path

from tocsin.ingest.files.source import open_text
from tocsin.model.datasets.corpora.base import (
    GOODS,
    IRRELEVANT,
    IRRELEVANT_TARGETS,
    PRIORITY,
    RESCUE,
    Sample,
    build_sample_text,
)
from tocsin.model.datasets.examples import PRIORITIES
from tocsin.schemas.trecis_types import ACTIONABLE_TYPES

ALL_CLEAR, JOKE = "invented:all-clear", "invented:joke"
CODES = {
    "SAR": RESCUE,
    "GOODS": GOODS,
    "INFO": "InformationWanted",
    "MOVE": "MovePeople",
    "VOL": "Volunteer",
    "DON": "Donations",
    "SERV": "ServiceAvailable",
    "THREAT": "EmergingThreats",
    "NEW": "NewSubEvent",
    "FIRST": "FirstPartyObservation",
    "OFFICIAL": "Official",
    "FACT": "Factoid",
    "NEWS": "News",
    "WEATHER": "Weather",
    "ADVICE": "Advice",
    "CLEAN": "CleanUp",
    "SENT": "Sentiment",
    "DISC": "Discussion",
    "IRR": IRRELEVANT,
    "SAFE": ALL_CLEAR,
    "JOKE": JOKE,
}
# A line lists at most three types, so only these are negative when they are absent.
_EXHAUSTIVE = (*ACTIONABLE_TYPES, "InformationWanted", "Volunteer", "Donations", IRRELEVANT, ALL_CLEAR, JOKE)
_PRIORITIES = {name[0]: value for name, value in PRIORITIES.items()}


def read_invented(set_directory: Path) -> Iterator[Sample]:
    for path in sorted(set_directory.glob("*.txt")):
        with open_text(path) as lines:
            for number, line in enumerate(lines, 1):
                codes, level, text = line.split("|", 2)
                targets = _build_targets([CODES[code] for code in codes.split(",")], _PRIORITIES[level])
                id = f"{path.stem}:{number}"
                text = build_sample_text(text)
                yield Sample(
                    "invented", id, set_directory.name, text, targets, has_spans=True, lang=path.stem
                )


def _build_targets(labels: list[str], priority: float) -> dict[str, float]:
    targets = dict.fromkeys(_EXHAUSTIVE, 0.0)
    if labels[0] in (IRRELEVANT, JOKE):
        return targets | IRRELEVANT_TARGETS | {labels[0]: 1.0}
    if labels[0] == ALL_CLEAR:
        return targets | {ALL_CLEAR: 1.0, PRIORITY: PRIORITIES["Low"]}
    if priority > PRIORITIES["Low"]:  # the assessors give these two to many reports of damage
        del targets["EmergingThreats"], targets["NewSubEvent"]
    return targets | dict.fromkeys(labels, 1.0) | {PRIORITY: priority}
