"""Open a file or standard input: the only module that decompresses and decodes files."""

import codecs
import gzip
import io
import select
import sys
import zlib
from collections.abc import Iterable, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from tocsin.schemas.errors import TocsinError
from tocsin.schemas.limits import MAX_RECORD_BYTES

STDIN = "-"
CHUNK_SIZE = 1 << 16
# A compressed file may expand to an allowance, plus a multiple of its size. Real feeds expand 5 to 20 times.
_BYTE_ALLOWANCE, _MAX_BYTES_PER_COMPRESSED_BYTE = 64 << 20, 1100  # above gzip's maximum ratio
_LINE_ALLOWANCE, _MAX_LINES_PER_COMPRESSED_BYTE = 1 << 20, 50
_POLL_INTERVAL_SECONDS = 0.1
_MAX_MAGIC_BYTES = 4
_BOM_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}

type BinaryStream = io.BufferedReader[Any]


class Frame(NamedTuple):
    """One record of a file. `value` is its decoded JSON, its `Row`, or its `ParseError`."""

    line: int | str
    raw: str
    value: object


class FileReadError(TocsinError):
    """A file cannot be opened, decompressed or decoded. `__cause__` is the original error."""


class ExpansionError(OSError):
    """A compressed file expands beyond its limit."""


class ReadCancelled(Exception):
    """The `stop` event was set during a read, so an incomplete line is not an error."""


class _CancellableFile(io.FileIO):
    stop: Event | None = None
    byte_count = 0

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer)
        size = count = self._read_when_ready(view)
        # A pipe may deliver a magic number or byte-order mark in parts, and peek() reads only once.
        while not self.byte_count and count and size < _MAX_MAGIC_BYTES and b"\n" not in bytes(view[:size]):
            size += (count := self._read_when_ready(view[size:]))
        self.byte_count += size
        return size

    def _read_when_ready(self, view: memoryview) -> int:
        while not (self.stop and self.stop.is_set()):
            is_pollable = not self.seekable() and sys.platform != "win32"
            if not is_pollable or select.select([self], [], [], _POLL_INTERVAL_SECONDS)[0]:
                return super().readinto(view) or 0
        raise ReadCancelled


class _ExpansionLimiter(io.RawIOBase):
    """Reads `stream`, which decompresses `file`."""

    def __init__(self, stream: io.BufferedIOBase, file: _CancellableFile) -> None:
        self._stream, self._file = stream, file
        self._byte_count = self._line_count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read1(len(buffer))
        self._byte_count += len(chunk)
        self._line_count += max(chunk.count(b"\n"), chunk.count(b"\r"))
        compressed_size = self._file.byte_count
        if (
            self._byte_count > _BYTE_ALLOWANCE + _MAX_BYTES_PER_COMPRESSED_BYTE * compressed_size
            or self._line_count > _LINE_ALLOWANCE + _MAX_LINES_PER_COMPRESSED_BYTE * compressed_size
        ):
            raise ExpansionError(f"the file expands more than {self._byte_count // compressed_size:,} times")
        buffer[: len(chunk)] = chunk
        return len(chunk)


@contextmanager
def open_binary(path: str | Path, stop: Event | None = None) -> Iterator[BinaryStream]:
    """Open `path` (`-` is standard input), decompressing gzip and zstd.

    An I/O or decompression error in the block raises `FileReadError`. Once `stop` is set, reads raise
    `ReadCancelled`.
    """
    try:
        file = _CancellableFile(0, closefd=False) if path == STDIN else _CancellableFile(path)
        file.stop = stop
        with io.BufferedReader(file, CHUNK_SIZE) as stream:
            magic = stream.peek(_MAX_MAGIC_BYTES)
            if magic.startswith(b"\x1f\x8b"):
                yield io.BufferedReader(_ExpansionLimiter(gzip.GzipFile(fileobj=stream), file), CHUNK_SIZE)
            elif magic.startswith(b"\x28\xb5\x2f\xfd"):
                yield io.BufferedReader(_ExpansionLimiter(zstd.ZstdFile(stream), file), CHUNK_SIZE)
            else:
                yield stream
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        cause = getattr(error, "strerror", None) or error
        raise FileReadError(f"cannot read {path}: {cause}; check the path and the file") from error


@contextmanager
def open_text(
    path: str | Path, encoding: str | None = None, errors: str = "strict", stop: Event | None = None
) -> Iterator[io.TextIOWrapper[BinaryStream]]:
    """Open `path` as `open_binary` does, and decode it with universal newlines.

    A byte-order mark is removed, and overrides `encoding` (default UTF-8). `errors` is as for `open`.
    A decoding error in the block raises `FileReadError`.
    """
    encoding = encoding or "utf-8"
    with open_binary(path, stop) as stream:
        for bom, bom_encoding in _BOM_ENCODINGS.items():
            if stream.peek(len(bom)).startswith(bom):
                stream.read(len(bom))
                encoding = bom_encoding
                break
        try:
            yield io.TextIOWrapper(stream, encoding, errors)
        except UnicodeError as error:
            raise FileReadError(f"{path} is not {encoding.upper()}; save it as UTF-8") from error


def iter_lines(chunks: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield (line number, line with its newline).

    A line longer than `MAX_RECORD_BYTES` is yielded in several fragments with the same number.
    """
    pending: list[str] = []
    line_number, pending_size, is_fragmented = 1, 0, False
    for chunk in chunks:
        *line_ends, remainder = chunk.split("\n")
        for line_end in line_ends:
            yield line_number, "".join([*pending, line_end, "\n"])
            line_number, pending, pending_size, is_fragmented = line_number + 1, [], 0, False
        pending.append(remainder)
        pending_size += len(remainder)
        if pending_size > MAX_RECORD_BYTES:
            yield line_number, "".join(pending)
            pending, pending_size, is_fragmented = [], 0, True
    if pending_size or is_fragmented:
        yield line_number, "".join([*pending, "\n"])


def truncate_long_lines(fragments: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """Keep only the first fragment of each line of `iter_lines`."""
    previous_number = 0
    for line_number, fragment in fragments:
        if line_number != previous_number:
            yield line_number, fragment
        previous_number = line_number
