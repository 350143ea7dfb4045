"""Italian tweets of four disasters, labelled for damage reports."""

from collections.abc import Iterator
from pathlib import Path

from tocsin.model.datasets.corpora.base import (
    IRRELEVANT,
    IRRELEVANT_TARGETS,
    PRIORITY,
    Sample,
    build_sample_text,
    read_json_lines,
)

CLASS_TARGETS = {
    "damage": {IRRELEVANT: 0.0, PRIORITY: 0.58},
    "no damage": {IRRELEVANT: 0.0, PRIORITY: 0.32},
    "not relevant": IRRELEVANT_TARGETS,
}


def read_italy(data_directory: Path) -> Iterator[Sample]:
    for row in read_json_lines(data_directory / "pleas" / "italy-damage.jsonl.gz"):
        text, targets = build_sample_text(row["text"]), dict(CLASS_TARGETS[row["class"]])
        yield Sample("italy", str(row["id"]), row["event"], text, targets, lang="it")
