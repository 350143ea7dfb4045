"""Messages to responders in Haiti, Pakistan and Superstorm Sandy, as sent and in English."""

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

CLASSES = "aid_related direct_report food water shelter medical_help buildings death missing_people".split()  # noqa: SIM905


def read_messages(data_directory: Path, split: str) -> Iterator[Sample]:
    """Yield each message in English, and then as sent if that differs. Both have the same id."""
    for row in read_json_lines(data_directory / "pleas" / f"messages-{split}.jsonl.gz"):
        labels = row["labels"]
        targets = {GOODS: float("request" in labels)} | encode_classes("messages", CLASSES, labels)
        if "search_and_rescue" not in labels:  # too noisy to use as a positive label
            targets[RESCUE] = 0.0
        if "request" in labels:
            targets |= {IRRELEVANT: 0.0, PRIORITY: 0.7}
        elif not labels:
            targets[PRIORITY] = 0.3
        english, original = build_sample_text(row["text"]), build_sample_text(row["original"] or "")
        yield Sample("messages", row["id"], row["event"], english, targets)
        if original and original != english:
            yield Sample("messages", row["id"], row["event"], original, dict(targets), english=english)
