"""CSV and TSV tables, and the header rules that workbooks share. Title rows may precede the header."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tocsin.ingest.files.source import Frame
from tocsin.ingest.json_decoding import check_encoding
from tocsin.ingest.platforms.flat import Row, match_columns, normalize_header
from tocsin.schemas.limits import MAX_RECORD_BYTES, ParseError, build_size_error

MAX_HEADER_SEARCH_ROWS = 30
_MAX_REPARSED_ROW_LINES = 100  # otherwise a file of unclosed quotes takes quadratic time
_SINGLE_COLUMN_DELIMITER = "\x1f"  # does not occur in text, so each line is one cell
_DELIMITERS = (_SINGLE_COLUMN_DELIMITER, "\t", ",", ";", "|")
_LEADING_TWEET_ID = re.compile(r"""["']?\d{15,19}["']?[\t,;|]""")

csv.field_size_limit(MAX_RECORD_BYTES)


class Header(NamedTuple):
    row_index: int
    names: list[str]
    field_columns: dict[str, str]  # post field -> column name
    delimiter: str = ""

    def validate_text_column(self, text_column: str | None) -> None:
        """Raise `ParseError` unless exactly one column contains the text."""
        names = [normalize_header(name) for name in self.names]
        text_name = normalize_header(self.field_columns.get("text", ""))
        candidates = [name for name in names if "text" in match_columns([name], text_column)]
        if not text_name:
            expected = f"is named {text_column!r}" if text_column else "has a recognized name for the text"
            raise ParseError(
                "no_text", f"no column {expected}; pass --text-column with one of {_format_names(self.names)}"
            )
        if names.count(text_name) > 1:
            raise ParseError("no_text", f"several columns are named {text_name!r}; rename all but one")
        if len(candidates) > 1 and not text_name.endswith("text"):
            raise ParseError(
                "no_text",
                f"the text could be {_format_names(candidates)}; pass --text-column with one of them",
            )


def _format_names(names: Sequence[str]) -> str:
    return ", ".join(repr(name.strip()[:30]) for name in names[:20] if name.strip())


def select_header(rows: Iterable[tuple[int, list[str], str]], text_column: str | None) -> Header | None:
    """Select the first of the rows with the most recognized column names."""
    headers = [
        Header(row_index, cells, match_columns(cells, text_column), delimiter)
        for row_index, cells, delimiter in rows
        if any(cells)
    ]

    def score_header(header: Header) -> tuple[int, ...]:
        column_count = sum(map(bool, header.names))
        has_text = "text" in header.field_columns
        field_count = len(header.field_columns)
        return has_text and bool(text_column), field_count, has_text, min(column_count, 2), -header.row_index

    return max(headers, key=score_header, default=None)


def find_header(lines: Sequence[str], text_column: str | None) -> Header | None:
    candidates = (
        (row_index, next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True)), delimiter)
        for row_index, line in enumerate(lines[:MAX_HEADER_SEARCH_ROWS])
        for delimiter in _DELIMITERS
        if delimiter in line or delimiter == _SINGLE_COLUMN_DELIMITER
    )
    return select_header(candidates, text_column)


def iter_csv_frames(lines: Iterator[tuple[int, str]], header: Header) -> Iterator[Frame]:
    """A quoted cell may span lines, so after an invalid row, its continuation lines are parsed again."""
    pushed_back: deque[tuple[int, str]] = deque()
    consumed: list[tuple[int, str]] = []

    def iter_row_lines() -> Iterator[str]:
        size, is_reparsed = 0, bool(pushed_back)
        while size <= MAX_RECORD_BYTES and (
            line := pushed_back.popleft() if pushed_back else next(lines, None)
        ):
            consumed.append(line)
            if len(consumed) > 1 and _is_row_start(line[1], header):
                return
            if is_reparsed and len(consumed) > _MAX_REPARSED_ROW_LINES:
                return
            size += len(line[1])
            yield line[1]

    deque(islice(lines, header.row_index + 1), maxlen=0)
    while True:
        consumed.clear()
        try:
            cells = next(
                csv.reader(iter_row_lines(), delimiter=header.delimiter, skipinitialspace=True, strict=True)
            )
        except StopIteration:
            return
        except csv.Error:
            pushed_back.extendleft(reversed(consumed[1:]))
            yield _parse_unquoted_row(*consumed[0], header)
            continue
        if any(map(str.strip, cells)) and cells != header.names:  # concatenated files repeat the header
            raw = "".join(line for _, line in consumed).rstrip("\n")
            yield build_row_frame(consumed[0][0], raw, cells, header)


def _is_row_start(line: str, header: Header) -> bool:
    """Whether a line inside a quoted cell starts a new row, which means that the quote is unclosed."""
    return bool(_LEADING_TWEET_ID.match(line)) or (
        header.delimiter == "\t" and line.count("\t") >= len(header.names) - 1 > 1
    )


def _parse_unquoted_row(line_number: int, line: str, header: Header) -> Frame:
    line = line.rstrip("\n")
    if header.delimiter in ("\t", _SINGLE_COLUMN_DELIMITER):  # such files often use no quoting
        return build_row_frame(line_number, line, line.split(header.delimiter), header)
    error = ParseError("bad_csv", "a quote is unclosed, or is not doubled inside a quoted cell")
    return Frame(line_number, line, build_size_error() if len(line) > MAX_RECORD_BYTES else error)


def build_row_frame(line: int | str, raw: str, cells: Sequence[str], header: Header) -> Frame:
    try:
        if len(raw) > MAX_RECORD_BYTES:
            raise build_size_error()
        check_encoding(raw)
        column_count = max(number for number, name in enumerate(header.names, 1) if name.strip())
        if header.delimiter and any(map(str.strip, cells[column_count:])):
            fix = f"quote any text that contains {header.delimiter!r}"
            raise ParseError(
                "bad_csv", f"the row has {len(cells)} cells but the header has {column_count}; {fix}"
            )
    except ParseError as error:
        return Frame(line, raw, error)
    non_empty = ((name, cell) for name, cell in zip(header.names, cells, strict=False) if cell.strip())
    return Frame(line, raw, Row((name, cell) for name, cell in non_empty if name.strip()))
