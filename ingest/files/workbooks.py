"""Workbooks in .xlsx format. A small file can describe a huge table, so its expansion is limited."""

import io
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from itertools import chain, islice
from typing import Any, BinaryIO

from tocsin.ingest.files.source import BinaryStream, Frame
from tocsin.ingest.files.tables import MAX_HEADER_SEARCH_ROWS, Header, build_row_frame, select_header
from tocsin.schemas.limits import MAX_RECORD_BYTES, ParseError, build_size_error

MAX_ROWS = 1 << 20  # per sheet, as in Excel
MAX_BUFFERED_BYTES = 64 << 20  # of a piped or compressed workbook, since zipfile must seek
MAX_UNPACKED_BYTES = 256 << 20
MAX_COMPRESSION_RATIO = 100  # real workbooks have 5 to 20
RATIO_EXEMPT_BYTES = 16 << 20
# Column gaps and shared strings add cells and characters that the XML does not contain.
MAX_CONTENT_PER_UNPACKED_BYTE = 16
_MIN_CONTENT_LIMIT = 32 << 20

type NumberedRow = tuple[int, list[str]]


def iter_workbook_frames(stream: BinaryStream, text_column: str | None) -> Iterator[Frame]:
    """Yield the rows of every sheet that has a text column."""
    import openpyxl  # slow to import

    best_header: Header | None = None
    file = stream if stream.seekable() else _buffer_stream(stream)
    try:
        reader = _RowReader(_validate_unpacked_size(file))
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            rows = reader.iter_rows(sheet)
            first_rows = list(islice(rows, MAX_HEADER_SEARCH_ROWS))
            header = select_header(
                ((index, cells, "") for index, (_, cells) in enumerate(first_rows)), text_column
            )
            if not best_header or (header and "text" in header.field_columns):
                best_header = header
            if not header or "text" not in header.field_columns:
                continue
            header.validate_text_column(text_column)
            for row_number, cells in chain(first_rows[header.row_index + 1 :], rows):
                line = f"{sheet.title}:{row_number}"
                if sum(map(len, cells)) > MAX_RECORD_BYTES:
                    yield Frame(line, max(cells, key=len), build_size_error())
                elif any(map(str.strip, cells)):
                    yield build_row_frame(line, "\t".join(cells), cells, header)
    except ParseError:
        raise
    except Exception as error:  # openpyxl propagates any exception of its zip and XML readers
        fix = "extract it if it is a zip archive, or save it again as .xlsx or CSV"
        raise ParseError("bad_file", f"the file is not a valid .xlsx workbook; {fix}") from error
    if best_header:
        best_header.validate_text_column(text_column)


def _build_limit_error(cause: str) -> ParseError:
    return ParseError("too_large", f"the workbook {cause}; save it as CSV")


def _buffer_stream(stream: BinaryStream) -> io.BytesIO:
    content = stream.read(MAX_BUFFERED_BYTES + 1)
    if len(content) > MAX_BUFFERED_BYTES:
        raise _build_limit_error(f"is piped or compressed, and larger than {MAX_BUFFERED_BYTES >> 20} MiB")
    return io.BytesIO(content)


def _validate_unpacked_size(file: BinaryIO) -> int:
    """Return the sum of the sizes that the members declare. zipfile reads no further than those."""
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
    # zipfile decompresses the other methods without a size limit, and .xlsx does not allow them.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise zipfile.BadZipFile
    size = sum(member.file_size for member in members)
    packed_size = file.seek(0, io.SEEK_END)
    limit = min(MAX_UNPACKED_BYTES, max(RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * packed_size))
    if size > limit:
        raise _build_limit_error(f"unpacks to {size >> 20:,} MiB, over its limit of {limit >> 20} MiB")
    return size


class _RowReader:
    """Counts the rows, cells and characters of all sheets against one limit."""

    def __init__(self, unpacked_size: int) -> None:
        self._limit = max(_MIN_CONTENT_LIMIT, MAX_CONTENT_PER_UNPACKED_BYTE * unpacked_size)
        self._content_size = 0

    def iter_rows(self, sheet: Any) -> Iterator[NumberedRow]:
        """Yield the rows that have a cell. openpyxl fills every gap in the row numbers with empty rows."""
        sheet.reset_dimensions()  # some writers declare wrong dimensions
        for row_number, row in enumerate(sheet.iter_rows(values_only=True), 1):
            if row_number > MAX_ROWS:
                raise _build_limit_error(f"has a row number above {MAX_ROWS:,}")
            self._content_size += 1
            if row:
                cells = ["" if value is None else _format_cell(value) for value in row]
                self._content_size += len(cells) + sum(map(len, cells))
                yield row_number, cells
            if self._content_size > self._limit:
                raise _build_limit_error(f"expands to more than {self._limit:,} cells and characters")


def _format_cell(value: object) -> str:
    """Format `value` as in a CSV export. A number beyond spreadsheet precision uses scientific notation."""
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if (
        isinstance(value, int | float)
        and abs(value) >= 1e15
        and (isinstance(value, float) or value % 1000 == 0)
    ):
        return f"{value:.14E}"
    return str(value)
