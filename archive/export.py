"""Export to CSV, JSON Lines or GeoJSON."""

import csv
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TextIO

import orjson

from tocsin.archive.archive import Archive
from tocsin.archive.bulk import encode_json
from tocsin.archive.filters import Filters

_CSV_COLUMNS = (
    *("key", "created_at", "priority", "actionable", "review", "intent", "type", "text", "author", "url"),
    *("event", "intents", "types", "lang", "lon", "lat", "place"),
    *("source", "id", "repost_of", "story", "model"),
)
_FORMULA_START = r"[=+\-@＝＋－＠]"
_FORMULA_PATTERN = re.compile(rf"[\t\r]|\s*{_FORMULA_START}")
# A spreadsheet whose list separator is not a comma ignores the quoting, and starts a cell inside the field.
_INNER_CELL_PATTERN = re.compile(rf'([;|\t\r\n][\s";|]*+)({_FORMULA_START})?')
_NUMBER_PATTERN = re.compile(r"[0-9]+([eE][0-9]+)?")  # a spreadsheet would round it, or drop leading zeros
_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


@dataclass
class ExportCounts:
    written: int = 0
    without_coordinates: int = 0  # omitted from GeoJSON


def export_posts(archive: Archive, filters: Filters, output_format: str, output: TextIO) -> ExportCounts:
    """Write the posts that match `filters` to `output`, oldest first."""
    with archive.open_reader() as reader:
        return _WRITERS[output_format](reader.iter_records(filters), output)


def _write_jsonl(records: Iterable[str], output: TextIO) -> ExportCounts:
    counts = ExportCounts()
    for record in records:
        output.write(f"{record}\n")
        counts.written += 1
    return counts


def _write_csv(records: Iterable[str], output: TextIO) -> ExportCounts:
    counts = ExportCounts()
    output.write("\ufeff")  # without a byte-order mark, Excel decodes the file in the local code page
    writer = csv.writer(output)
    writer.writerow(_CSV_COLUMNS)
    for post in map(orjson.loads, records):
        writer.writerow([_format_cell(post[column]) for column in _CSV_COLUMNS])
        counts.written += 1
    return counts


def _format_cell(value: Any) -> Any:
    if isinstance(value, list):
        value = ", ".join(value)
    if not isinstance(value, str):
        return value
    value = _CONTROL_CHARACTER_PATTERN.sub("\ufffd", value)
    value = _INNER_CELL_PATTERN.sub(lambda cell: f"{cell[1]}'{cell[2]}" if cell[2] else cell[0], value)
    return f"'{value}" if _FORMULA_PATTERN.match(value) or _NUMBER_PATTERN.fullmatch(value) else value


def _write_geojson(records: Iterable[str], output: TextIO) -> ExportCounts:
    counts = ExportCounts()
    output.write('{"type":"FeatureCollection","features":[')
    for post in map(orjson.loads, records):
        if post["lon"] is None or post["lat"] is None:
            counts.without_coordinates += 1
            continue
        point = {"type": "Point", "coordinates": [post["lon"], post["lat"]]}
        feature = {"type": "Feature", "id": post["key"], "geometry": point, "properties": post}
        output.write((",\n" if counts.written else "\n") + encode_json(feature))
        counts.written += 1
    output.write("\n]}\n")
    return counts


_WRITERS: dict[str, Callable[[Iterable[str], TextIO], ExportCounts]] = {
    "csv": _write_csv,
    "jsonl": _write_jsonl,
    "geojson": _write_geojson,
}
