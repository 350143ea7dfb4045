import codecs
import gzip
import os
from compression import zstd
from threading import Event

import pytest

from tocsin.ingest.files import ReadOptions, read_records, source
from tocsin.ingest.files.source import FileReadError, open_text

TEXT = "café\r\n助けて\rlast\n"


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstd.compress], ids=["none", "gzip", "zstd"])
@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (TEXT.encode(), None),
        (TEXT.encode("gb18030"), "gb18030"),
        (TEXT.encode("utf-8-sig"), "cp1252"),
        (codecs.BOM_UTF16_LE + TEXT.encode("utf-16-le"), None),
        (codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"), "utf-16"),
    ],
    ids=["utf-8", "explicit encoding", "bom overrides encoding", "utf-16-le", "utf-16-be"],
)
def test_open_text_decompresses_decodes_and_translates_newlines(tmp_path, compress, content, encoding):
    (tmp_path / "file").write_bytes(compress(content))
    with open_text(tmp_path / "file", encoding) as file:
        assert list(file) == ["café\n", "助けて\n", "last\n"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read .*file: No such file"),
        (b"caf\xe9\n", "file is not UTF-8"),
        (gzip.compress(b"text")[:-9], "cannot read .*file: Compressed file ended"),
        (zstd.compress(b"text")[:4] + b"\xff" * 20, "cannot read .*file: Unable to decompress"),
    ],
    ids=["missing", "invalid bytes", "truncated gzip", "corrupt zstd"],
)
def test_read_errors_name_the_file_and_the_cause(tmp_path, content, message):
    if content:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(FileReadError, match=message), open_text(tmp_path / "file") as file:
        file.read()


@pytest.fixture
def pipe():
    """(path of the read end, unbuffered write end)."""
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor, "rb"), os.fdopen(write_descriptor, "wb", buffering=0) as writer:
        yield f"/dev/fd/{read_descriptor}", writer


def test_a_byte_order_mark_is_detected_across_short_reads(monkeypatch, tmp_path):
    read = source._CancellableFile._read_when_ready
    monkeypatch.setattr(source._CancellableFile, "_read_when_ready", lambda self, view: read(self, view[:1]))
    (tmp_path / "file").write_bytes("café".encode("utf-8-sig"))
    with open_text(tmp_path / "file") as file:
        assert file.read() == "café"


def test_an_open_pipe_yields_complete_lines_and_drops_an_incomplete_one_on_stop(pipe):
    path, writer = pipe
    stop = Event()
    records = read_records([path], ReadOptions(), stop)
    writer.write(b"Calls on Monday\nid,text\n1,first\n")
    assert next(records).text == "first"
    writer.write(b"2,second\n3,incompl")
    assert next(records).text == "second"
    stop.set()
    assert list(records) == []
