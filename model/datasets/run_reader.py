"""Reads run files: label paths, or the format of any TREC-IS edition."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tocsin.ingest.files.json_frames import iter_json_frames
from tocsin.ingest.files.source import iter_lines, open_text
from tocsin.model.datasets.examples import parse_priority
from tocsin.model.datasets.label_names import LabelResolver
from tocsin.model.datasets.runs import Answer, Run
from tocsin.schemas import trecis_types
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.limits import ParseError

_COLUMN_NAMES = ("topic", "Q0", "id", "rank", "priority", "types", "tag")


def read_run_file(path: Path) -> Run:
    """If an id is repeated, its last record is kept."""
    run = {}
    for line_number, record in _iter_records(path):
        position = f"{path}:{line_number}"
        try:
            post_id, answer = _parse_record(record)
        except (ValueError, KeyError, TypeError) as error:
            cause = f"missing field {error}" if isinstance(error, KeyError) else error
            raise TocsinError(f"{position}: invalid run record: {cause}") from error
        run[post_id.strip()] = replace(answer, position=position)
    if not run:
        raise TocsinError(f"{path} contains no answers; pass a run file to --run")
    return run


def resolve_run_paths(run: Run, resolver: LabelResolver, allow_unknown: bool) -> Run:
    """Respell each answer's path with the taxonomy's names."""
    resolved_run = {}
    for post_id, answer in run.items():
        path = resolver.resolve_path(answer.path, answer.position, allow_unknown)
        resolved_run[post_id] = replace(answer, types=path[-1:], path=path)
    return resolved_run


def _iter_records(path: Path) -> Iterator[tuple[int | str, object]]:
    """Yield each line number with a line of text, a decoded JSON value or a ParseError."""
    with open_text(path, errors="replace") as file:
        text = file.read()
    lines = iter_lines([text])
    if text.lstrip().startswith(("{", "[")):
        yield from ((frame.line, frame.value) for frame in iter_json_frames(lines))
    else:
        yield from ((line_number, line) for line_number, line in lines if line.strip())


def _parse_record(record: object) -> tuple[str, Answer]:
    if isinstance(record, ParseError):
        raise ValueError(record.detail)
    if not isinstance(record, dict):
        return _parse_columns(str(record))
    if "path" in record or "tweet_id" not in record:
        return _parse_path_record(record)
    return _parse_2021_record(record)


def _parse_columns(line: str) -> tuple[str, Answer]:
    columns = [column.strip('"') for column in line.split()]
    if len(columns) < len(_COLUMN_NAMES):
        raise ValueError(f"expected JSON, or the columns `{' '.join(_COLUMN_NAMES)}`")
    _, _, post_id, _, priority, *type_columns, _ = columns
    names = re.findall(r"[\w-]+", " ".join(type_columns))
    return post_id, Answer(_parse_types(names), parse_priority(priority))


def _parse_path_record(record: dict[str, Any]) -> tuple[str, Answer]:
    if not (isinstance(record["path"], list) and record["path"]):
        raise ValueError("`path` must be a list of labels")
    path = tuple(map(str, record["path"]))
    return str(record["id"]), Answer((path[-1],), path=path)


def _parse_2021_record(record: dict[str, Any]) -> tuple[str, Answer]:
    flags, scores, all_types = (
        record["info_type_labels"],
        record["info_type_scores"],
        trecis_types.CURRENT_TYPES,
    )
    if not len(flags) == len(scores) == len(all_types):
        raise ValueError(f"expected {len(all_types)} scores and labels, got {len(scores)} and {len(flags)}")
    ranking = sorted(zip(scores, all_types, flags, strict=True), reverse=True)
    names = [name for _, name, flag in ranking if int(flag)]
    return str(record["tweet_id"]), Answer(_parse_types(names), parse_priority(str(record["priority"])))


def _parse_types(names: Iterable[str]) -> tuple[str, ...]:
    types = tuple(map(trecis_types.strip_intent, names))
    if unknown_types := set(types) - trecis_types.KNOWN_TYPES:
        raise ValueError(f"{min(unknown_types)[:60]} is not a TREC-IS type")
    return types
