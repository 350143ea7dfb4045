"""Detect the format of a file, and read its records."""

import codecs
import io
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from threading import Event

from tocsin.ingest.context import InputContext
from tocsin.ingest.fields import Record
from tocsin.ingest.files import json_frames, plain, source, tables, workbooks
from tocsin.ingest.files.source import CHUNK_SIZE, STDIN, BinaryStream, Frame
from tocsin.ingest.parser import ParseOptions, build_dead_letter, parse_value
from tocsin.ingest.platforms.flat import Row, standardize_record
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.limits import ParseError
from tocsin.schemas.records import DeadLetter, Parsed

_JSON_START = re.compile(r'\s*+(?:window\.YTD\.|(?:\[\s*+)*+\{\s*+(?:["}]|$)|(?:\[\s*+)++(?:\]\s*+)?$|\[{9})')
_SERVER_SENT_EVENTS_START = re.compile(r"(?>(?::(?:\)|thump)\s*+)*)(?:event: ?[\w._]++\n(?:data:|$)|$)")
_CONTROL_CHARACTER = re.compile(r"[\0-\x08\x0e-\x1a]")
_ZIP_MAGIC = b"PK\x03\x04"


@dataclass(frozen=True)
class ReadOptions(ParseOptions):
    """`ParseOptions`, and the encoding of files that have no byte-order mark."""

    encoding: str | None = None

    def __post_init__(self) -> None:
        try:
            codecs.lookup(self.encoding or "utf-8")
            "".encode(self.encoding or "utf-8")  # rejects binary codecs such as base64
        except LookupError:
            raise TocsinError(f"{self.encoding!r} is no encoding; try --encoding cp1252 or utf-16") from None


def read_records(
    paths: Iterable[str | Path], options: ReadOptions, stop: Event | None = None
) -> Iterator[Parsed]:
    """Yield the records of `paths` in order, until `stop` is set. `-` is standard input.

    A missing file raises immediately. A file with no valid record raises after all others are read.
    """
    return _iter_records([_validate_path(path) for path in paths], options, stop or Event())


def read_rows(path: str | Path, options: ReadOptions) -> Iterator[tuple[str, Record]]:
    """Yield (position, row). Column names are normalized, and the id and text are `id` and `text`."""
    for frame in _iter_frames(_validate_path(path), options):
        position, row = _format_position(str(path), frame), frame.value
        if not isinstance(row, dict):
            raise TocsinError(
                f"{position}: {row.detail if isinstance(row, ParseError) else 'not a JSON object'}"
            )
        yield position, standardize_record(row, options.text_column)


def parse_text_argument(text: str, options: ReadOptions) -> Parsed:
    """Parse `text` as the text of one post, with no format detection."""
    (record,) = parse_value(Row(text=text), text, "--text", options, InputContext())
    if isinstance(record, DeadLetter):
        raise TocsinError(f"{record.detail}; shorten it")
    return record


def _validate_path(path: str | Path) -> str:
    if str(path) != STDIN:
        if not Path(path).exists():
            raise TocsinError(f"there is no file {path}; check the path")
        if Path(path).is_dir():
            raise TocsinError(f"{path} is a directory; name the files in it, as in {Path(path) / '*'}")
        if not os.access(path, os.R_OK):
            raise TocsinError(f"{path} is not readable; check its permissions")
    return str(path)


def _iter_records(paths: list[str], options: ReadOptions, stop: Event) -> Iterator[Parsed]:
    failures = []
    for path in paths:
        has_valid_record, first_error, context = False, None, InputContext()
        for frame in _iter_frames(path, options, stop):
            position = _format_position(path, frame)
            records: Iterable[Parsed]
            if isinstance(frame.value, ParseError):
                records = [build_dead_letter(frame.value, frame.raw, position)]
            else:
                records = parse_value(frame.value, frame.raw, position, options, context)
            for record in records:
                if isinstance(record, DeadLetter):
                    first_error = first_error or f"{position}: {record.detail}"
                else:
                    has_valid_record = True
                if frame.line or has_valid_record:  # a rejected file raises below, with no dead letter
                    yield record
        if stop.is_set():
            return
        if not has_valid_record and (first_error or path != STDIN):
            failures.append(first_error or f"{path}: it holds no records")
    if failures:
        others = f" (and from {len(failures) - 1} more)" if len(failures) > 1 else ""
        raise TocsinError(f"nothing could be read from {failures[0]}{others}")


def _format_position(path: str, frame: Frame) -> str:
    name = "stdin" if path == STDIN else path
    return f"{name}:{frame.line}" if frame.line else name


def _iter_frames(path: str, options: ReadOptions, stop: Event | None = None) -> Iterator[Frame]:
    """A file-level error ends the file with one frame, whose line number is 0."""
    try:
        # Invalid bytes become surrogates, so that only the record that contains them is rejected.
        with source.open_text(path, options.encoding, "surrogateescape", stop) as file:
            if file.buffer.peek(len(_ZIP_MAGIC)).startswith(_ZIP_MAGIC):
                yield from workbooks.iter_workbook_frames(file.buffer, options.text_column)
            else:
                yield from _iter_text_frames(path, file, options)
    except source.ReadCancelled:
        return
    except ParseError as error:
        yield Frame(0, "", error)
    except source.FileReadError as error:
        if isinstance(error.__cause__, UnicodeError):
            detail = "the rest of the file cannot be decoded; check --encoding"
            yield Frame(0, "", ParseError("bad_encoding", detail))
        elif isinstance(error.__cause__, source.ExpansionError):
            yield Frame(0, "", ParseError("too_large", f"{error.__cause__}; decompress it first"))
        else:
            detail = f"the rest of the file is corrupt ({error.__cause__}); copy or download it again"
            yield Frame(0, "", ParseError("bad_file", detail))


def _iter_text_frames(
    path: str, file: io.TextIOWrapper[BinaryStream], options: ReadOptions
) -> Iterator[Frame]:
    head = _read_head(path, file)
    fragments = source.iter_lines(chain([head], iter(partial(file.readline, CHUNK_SIZE), "")))
    suffix = Path(path.lower().removesuffix(".gz").removesuffix(".zst")).suffix
    if not head.strip() and len(head) < CHUNK_SIZE:
        return iter(())
    if _JSON_START.match(head) or suffix in (".json", ".jsonl", ".ndjson", ".js"):
        return json_frames.iter_json_frames(fragments)
    if len(_CONTROL_CHARACTER.findall(head[:2000])) > 2 + len(head[:2000]) / 50:
        fix = "save it as JSON, CSV or .xlsx (optionally with gzip or zstd), or pass --encoding utf-16-le"
        raise ParseError("bad_file", f"the file is not text; {fix}")
    lines = source.truncate_long_lines(fragments)
    if _SERVER_SENT_EVENTS_START.match(head):
        return plain.iter_event_frames(lines)
    header = tables.find_header(head.split("\n"), options.text_column)
    if header and (suffix in (".csv", ".tsv", ".tab") or options.text_column or _is_table(header, head)):
        header.validate_text_column(options.text_column)
        return tables.iter_csv_frames(lines, header)
    return plain.iter_text_frames(lines)


def _read_head(path: str, file: io.TextIOWrapper[BinaryStream]) -> str:
    """Read the text that format detection uses. On a pipe, block only for the first non-blank line."""
    if path != STDIN and Path(path).is_file():
        return file.read(CHUNK_SIZE)
    buffered = file.buffer.peek(CHUNK_SIZE)
    # A trailing CR is not a line end yet: the decoder waits for a possible LF.
    unread_line_count = buffered.count(b"\n") or buffered[:-1].count(b"\r")
    head = ""
    while len(head) < CHUNK_SIZE and (unread_line_count > 0 or "\n" not in head.lstrip()):
        if not (line := file.readline(CHUNK_SIZE)):
            break
        head += line
        unread_line_count -= 1
    return head


def _is_table(header: tables.Header, head: str) -> bool:
    """Without a file suffix, one known column name in a line of prose must not count as a header."""
    lines = head.split("\n")
    is_first_row = not "".join(lines[: header.row_index]).strip()
    if len(header.names) == 1:
        return is_first_row and "text" in header.field_columns
    next_line = "".join(lines[header.row_index + 1 : header.row_index + 2])
    has_short_names = all(len(name.split()) <= 3 for name in header.names)
    is_aligned = (
        not lines[header.row_index + 2 :] or next_line.count(header.delimiter) >= len(header.names) - 1
    )
    return len(header.field_columns) > 1 or (
        is_first_row
        and has_short_names
        and is_aligned
        and not {"id", "text"}.isdisjoint(header.field_columns)
    )
