"""Reads labelled files: tables, JSON, the WOS and DBpedia downloads, and TREC-IS files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tocsin.ingest.files import ReadOptions, read_rows
from tocsin.ingest.files.source import open_text
from tocsin.ingest.platforms.flat import normalize_header
from tocsin.model.datasets import trecis_files
from tocsin.model.datasets.examples import Dataset, Example, parse_priority
from tocsin.model.datasets.label_names import PATH_SEPARATOR, LabelResolver
from tocsin.model.datasets.taxonomy_file import read_taxonomy
from tocsin.model.manifest import BUNDLED_DIRECTORY, Manifest
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.keys import compute_fingerprint
from tocsin.schemas.taxonomy import Taxonomy
from tocsin.schemas.text import sanitize_text

LABEL_COLUMNS = ("labels", "label", "categories", "category", "types", "type", "class_label", "class")
_NUMBERED_LABEL_COLUMN = re.compile(r"label_?\d")
_LEVEL_COLUMN = re.compile(r"(?:l|level_?)(\d)")

type _PositionedRows = Iterator[tuple[str, dict[str, Any]]]


@dataclass
class LabeledData:
    """One example per judgment, with its labels as spelled in the file."""

    examples: list[Example] = field(default_factory=list)
    topics_by_event: dict[str, str] = field(default_factory=dict)  # TREC-IS topic numbers
    taxonomy_file: Path | None = None


def read_labeled_files(
    paths: Iterable[Path], read_options: ReadOptions, label_column: str | None = None
) -> LabeledData:
    data = LabeledData()
    assessor_files, event_files = [], []
    for path in paths:
        match trecis_files.detect_file_type(path):
            case "ontology":
                data.taxonomy_file = path
            case "topics":
                data.topics_by_event |= trecis_files.read_topics_by_event(path)
            case "events":
                event_files.append(path)
            case "assessor":
                assessor_files.append(path)
            case None:
                data.examples += _parse_examples(path, _iter_rows(path, read_options), label_column)
    data.examples = _disambiguate_ids(data.examples)
    texts_by_id = trecis_files.read_texts_by_id(event_files, read_options)
    for path in assessor_files:
        rows = trecis_files.iter_judgments(path, texts_by_id)
        data.examples += _parse_examples(path, rows, label_column=None, require_text=False)
    if not data.examples:
        raise TocsinError("none of the files contains labels; add a labelled file or an assessor file")
    return data


def build_training_data(labeled_data: LabeledData, taxonomy_file: Path | None) -> tuple[Dataset, Taxonomy]:
    taxonomy_file = taxonomy_file or labeled_data.taxonomy_file
    taxonomy = read_taxonomy(taxonomy_file) if taxonomy_file else Manifest.read(BUNDLED_DIRECTORY).taxonomy
    require_texts(labeled_data.examples)
    return Dataset.from_examples(
        LabelResolver(taxonomy).resolve_examples(labeled_data.examples), taxonomy
    ), taxonomy


def require_texts(examples: Sequence[Example]) -> None:
    """An assessor file may omit texts, which a model needs and a run file does not."""
    if positions := [example.position for example in examples if not example.text]:
        raise TocsinError(
            f"{positions[0]} has no text ({len(positions):,} in total); add the matching event files"
        )


def _disambiguate_ids(examples: list[Example]) -> list[Example]:
    """Add a text hash to missing ids and reused row numbers, so that distinct posts are not merged."""
    first_text_by_id: dict[str, str] = {}
    return [
        example
        if example.id
        and (example.has_global_id or first_text_by_id.setdefault(example.id, example.text) == example.text)
        else replace(example, id=f"{example.id}~{compute_fingerprint(example.text)}")
        for example in examples
    ]


def _iter_rows(path: Path, read_options: ReadOptions) -> _PositionedRows:
    class_path = path.with_name("Y.txt")
    if path.name == "X.txt" and class_path.exists():
        return _iter_wos_rows(path, class_path)
    return read_rows(path, read_options)


def _iter_wos_rows(text_path: Path, class_path: Path) -> _PositionedRows:
    """The WOS download has parallel files of abstracts and class indices."""
    with open_text(text_path, errors="replace") as text_file, open_text(class_path) as class_file:
        texts, class_indices = (file.read().rstrip().split("\n") for file in (text_file, class_file))
    if len(texts) != len(class_indices):
        raise TocsinError(
            f"{text_path} has {len(texts)} lines and {class_path} has {len(class_indices)}; "
            "download both again"
        )
    for line_number, (text, class_index) in enumerate(zip(texts, class_indices, strict=True), 1):
        yield f"{text_path}:{line_number}", {"id": f"wos-{line_number}", "text": text, "y": class_index}


def _parse_examples(
    path: Path, rows: _PositionedRows, label_column: str | None, require_text: bool = True
) -> list[Example]:
    examples = []
    for position, row in rows:
        text = row.get("text") or ""
        if require_text and not (isinstance(text, str) and text.strip()):
            raise TocsinError(f"{position}: no text; fill it in, or name its column with --text-column")
        try:
            example = Example(
                id=str(row.get("id") or ""),
                text=sanitize_text(text),
                labels=_parse_labels(row, label_column),
                position=position,
                priority=_parse_priority_cell(row.get("priority")),
                event=str(row.get("event") or "").strip(),
                weight=_parse_weight(row.get("weight")),
                keywords=_parse_list(row.get("keywords"), ";"),
            )
        except ValueError as error:
            raise TocsinError(f"{position}: {error}") from error
        examples.append(example)
    if not examples:
        raise TocsinError(f"{path}:1: the file contains no examples")
    return examples


def _parse_labels(row: dict[str, Any], label_column: str | None) -> tuple[str, ...]:
    if label_column:
        cell = row.get(normalize_header(label_column))
    elif "y" in row and ("domain" in row or len(row) == 3):
        cell = f"#{str(row['y']).strip()}"  # WOS class names are ambiguous, and its class indices are not
    elif isinstance(row.get("path"), list):
        cell = PATH_SEPARATOR.join(map(str, row["path"]))
    elif columns := sorted(filter(_LEVEL_COLUMN.fullmatch, row)):
        cell = PATH_SEPARATOR.join(_parse_list([row[column] or "" for column in columns]))
    elif columns := sorted(filter(_NUMBERED_LABEL_COLUMN.fullmatch, row)):
        cell = ";".join(_parse_list([row[column] or "" for column in columns]))
    else:
        cell = next((row[column] for column in LABEL_COLUMNS if column in row), None)
    labels = _parse_list(cell)
    if not labels and cell != []:
        raise ValueError("no label; fill it in, or name its column with --label-column")
    return labels


def _parse_list(cell: object, separator: str | None = None) -> tuple[str, ...]:
    text = "" if cell is None else str(cell)
    items = cell if isinstance(cell, list) else text.split(separator) if separator else [text]
    return tuple(filter(None, (str(item).strip() for item in items)))


def _parse_priority_cell(cell: object) -> float | None:
    """Unlike a run's priority, which is rescaled, a gold priority must be in [0, 1]. It may be missing."""
    text = "" if cell is None else str(cell).strip()
    if text.lower() in ("", "unknown"):
        return None
    if not 0 <= (priority := parse_priority(text)) <= 1:
        raise ValueError(f"priority must be from 0 to 1, got {text[:40]!r}")
    return priority


def _parse_weight(cell: object) -> int:
    match = re.fullmatch(r"([1-9]\d{0,5})(?:[.,]0*)?", "1" if cell in (None, "") else str(cell).strip())
    if not match:
        raise ValueError(f"weight must be an integer from 1 to 999999, got {str(cell)[:40]!r}")
    return int(match[1])
