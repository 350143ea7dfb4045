"""FIRE 2017 IRMiDis: tweets of the Nepal earthquake in English, Hindi and Nepali."""

from collections.abc import Iterator
from pathlib import Path

from tocsin.model.datasets.corpora.base import GOODS, RESCUE, Sample, build_sample_text, read_json_lines


def read_nepal(data_directory: Path) -> Iterator[Sample]:
    for row in read_json_lines(data_directory / "pleas" / "nepal-needs.jsonl.gz"):
        targets = {"nepal:need": float(row["need"]), "nepal:availability": float(row["availability"])}
        if not row["need"]:  # `need` includes news of shortages, so it is not a positive label
            targets |= {GOODS: 0.0, RESCUE: 0.0}
        yield Sample("nepal", row["id"], row["event"], build_sample_text(row["text"]), targets)
