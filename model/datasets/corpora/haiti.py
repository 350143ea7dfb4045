"""Ushahidi's reports of emergencies after the Haiti earthquake."""

from collections.abc import Iterator
from pathlib import Path

from tocsin.model.datasets.corpora.base import (
    IRRELEVANT,
    PRIORITY,
    RESCUE,
    Sample,
    build_sample_text,
    read_json_lines,
)


def read_haiti(data_directory: Path) -> Iterator[Sample]:
    for row in read_json_lines(data_directory / "pleas" / "haiti-emergencies.jsonl.gz"):
        targets = {IRRELEVANT: 0.0}
        if "People trapped" in row["categories"]:
            targets |= {RESCUE: 1.0, PRIORITY: 1.0}
        elif "Medical Emergency" in row["categories"]:
            targets[PRIORITY] = 0.85
        yield Sample("haiti", str(row["id"]), row["event"], build_sample_text(row["text"]), targets)
