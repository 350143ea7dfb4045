"""Small files that describe huge contents are refused without being expanded."""

import csv
import gzip
import io
import zipfile
from compression import zstd

import openpyxl
import pytest

from tocsin.schemas.errors import TocsinError


def build_workbook(extra_rows="", compression=zipfile.ZIP_DEFLATED):
    """A sheet with a header, followed by the XML `extra_rows`."""
    workbook, original, modified = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    workbook.active.append(["text"])
    workbook.save(original)
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(modified, "w", compression) as target:
        for name in source.namelist():
            target.writestr(
                name, source.read(name).replace(b"</sheetData>", f"{extra_rows}</sheetData>".encode())
            )
    return modified.getvalue()


def build_row(row_number, text="help", column="A"):
    return f'<row r="{row_number}"><c r="{column}{row_number}" t="inlineStr"><is><t>{text}</t></is></c></row>'


def test_a_row_number_above_the_limit_of_excel_is_refused(load_records):
    with pytest.raises(TocsinError, match="row number above 1,048,576; save it as CSV"):
        load_records(build_workbook(build_row(2_000_000_000)))
    assert [post.text for post in load_records(build_workbook(build_row(1_048_576)))] == ["help"]


def test_a_workbook_with_a_huge_cell_is_refused_before_it_is_unpacked(load_records, monkeypatch):
    content = build_workbook(build_row(2, "a" * (17 << 20)))
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(TocsinError, match="unpacks to 17 MiB, over its limit of 16 MiB"):
        load_records(content)


@pytest.mark.slow
def test_a_workbook_with_huge_column_gaps_is_refused(load_records):
    with pytest.raises(TocsinError, match="cells and characters"):
        load_records(build_workbook("".join(build_row(n, "", "XFD") for n in range(2, 3000))))


def test_a_workbook_may_be_gzipped_but_its_members_must_be_deflated(load_records):
    assert [post.text for post in load_records(gzip.compress(build_workbook(build_row(2))))] == ["help"]
    with pytest.raises(TocsinError, match="not a valid"):
        load_records(build_workbook(build_row(2), zipfile.ZIP_BZIP2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compress", "padding", "mebibytes"), [(gzip.compress, b"\n", 4), (zstd.compress, b"a", 80)]
)
def test_a_compressed_file_is_read_only_up_to_its_expansion_limit(load_records, compress, padding, mebibytes):
    post, *_, letter = load_records(compress(b"help\n" + padding * (mebibytes << 20)))
    assert (post.text, letter.reason) == ("help", "too_large")
    assert letter.detail.endswith("decompress it first")


def test_unclosed_quotes_do_not_make_a_table_take_quadratic_time(load_records, monkeypatch):
    parsed_lines, create_reader = [], csv.reader

    def create_counting_reader(lines, **options):
        return create_reader((parsed_lines.append(line) or line for line in lines), **options)

    monkeypatch.setattr(csv, "reader", create_counting_reader)
    *letters, post = load_records("id,text\n" + 'x","y\n' * 1000 + "1,help\n")
    assert (len(letters), post.text) == (1000, "help")
    assert len(parsed_lines) < 110 * 1000
