"""CrisisLexT26: tweets of 26 events, in several languages."""

from collections.abc import Iterator
from pathlib import Path

from tocsin.model.datasets.corpora.base import (
    IRRELEVANT,
    IRRELEVANT_TARGETS,
    PRIORITY,
    RESCUE,
    Sample,
    build_sample_text,
    encode_classes,
    read_json_lines,
)

CLASS_PRIORITIES = {
    "Affected individuals": 0.58,
    "Infrastructure and utilities": 0.55,
    "Caution and advice": 0.5,
    "Donations and volunteering": 0.38,
    "Other Useful Information": 0.36,
    "Sympathy and support": 0.25,
}
SOURCES = ("Media", "Outsiders", "Eyewitness", "Government", "NGOs")


def read_crisislex(data_directory: Path) -> Iterator[Sample]:
    for row in read_json_lines(data_directory / "crisislex" / "T26.jsonl.gz"):
        targets = {RESCUE: 0.0}
        if row["informativeness"] == "Not related":
            targets |= IRRELEVANT_TARGETS
        elif row["type"] in CLASS_PRIORITIES:
            is_informative = row["informativeness"] == "Related and informative"
            targets |= {IRRELEVANT: 0.0, PRIORITY: CLASS_PRIORITIES[row["type"]] if is_informative else 0.27}
            targets |= encode_classes(
                "crisislex", [*CLASS_PRIORITIES, *SOURCES], [row["type"], row["source"]]
            )
        yield Sample("crisislex", row["id"], row["event"], build_sample_text(row["text"]), targets)
