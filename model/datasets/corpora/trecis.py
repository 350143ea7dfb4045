"""The tweets that the TREC Incident Streams assessors judged."""

from collections.abc import Iterator
from pathlib import Path

from tocsin.model.datasets.corpora.base import PRIORITY, TYPES, Sample, build_sample_text, read_json_lines
from tocsin.model.datasets.examples import PRIORITIES
from tocsin.schemas.trecis_types import map_to_edition

EDITIONS = ("2018-train", "2018-test", "2019A-test", "2019A-extra", "2019B-test")


def read_trecis(data_directory: Path, edition: str) -> Iterator[Sample]:
    for row in read_json_lines(data_directory / "trecis" / "labelled" / f"{edition}.jsonl.gz"):
        labels = map_to_edition(row["labels"], TYPES)
        targets = {name: float(name in labels) for name in TYPES} | {PRIORITY: PRIORITIES[row["priority"]]}
        if edition.startswith("2018"):
            del targets["Location"]  # not in that ontology
        yield Sample(
            f"trecis-{edition[:4]}", row["id"], row["event"], build_sample_text(row["text"]), targets
        )
