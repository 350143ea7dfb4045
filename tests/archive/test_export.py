import csv
import io
import json
import subprocess
from pathlib import Path

import pytest

from tests.support.archives import build_triage
from tests.support.commands import TOCSIN, parse_json_lines, run_tocsin
from tocsin.schemas.records import serialize_record

pytestmark = pytest.mark.slow

TWEET_ID = "1229269797376096687"


def run_export(address, *options):
    result = run_tocsin("export", "--archive", address, *options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_csv_escapes_formulas_numeric_ids_and_control_characters(archive, address):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "＝1"]
    post = build_triage(TWEET_ID, 'café, "quoted"\n水\x1b', repost_of="007", lon=-31.4, lat=44.2, minute=-1)
    archive.write_batch(
        [post, *(build_triage(id, text, author=text, event=text) for id, text in enumerate(formulas))]
    )
    output = run_export(address)
    assert output.startswith("\ufeffkey,")
    first_row, *formula_rows = csv.DictReader(io.StringIO(output[1:]))
    cells = [first_row[name] for name in ("id", "repost_of", "text", "lon", "place")]
    assert cells == [f"'{TWEET_ID}", "'007", 'café, "quoted"\n水\ufffd', "-31.4", ""]
    expected = [(f"'{formula}",) * 3 for formula in formulas]
    assert [(row["text"], row["author"], row["event"]) for row in formula_rows] == expected


def test_csv_has_no_formula_cell_under_any_list_separator(archive, address):
    prefixes = ["flood here;", "a\t", "\t", "a\n", "a\r", "a|", "a,", "a; ", 'a;"', 'a";', "a;;\n "]
    texts = [f"{prefix}{start}SUM(1)" for prefix in prefixes for start in "=+-@＝"]
    archive.write_batch([build_triage(id, text, place=text) for id, text in enumerate(texts)])
    output = run_export(address)
    assert output.count("SUM(1)") == 2 * len(texts)
    for separator in ",;\t|":
        tables = [csv.reader(io.StringIO(output), delimiter=separator)]
        if separator != ",":
            tables.append(line.split(separator) for line in output.splitlines())
        cells = [cell.lstrip() for table in tables for row in table for cell in row]
        assert [cell for cell in cells if cell.startswith(tuple("=+-@＝"))] == [], separator


def test_jsonl_contains_the_exact_records_oldest_first_and_applies_filters(archive, address):
    posts = [
        build_triage(1, "rain", types=("Weather",), minute=-9000),
        build_triage(2, event="flood", review=True),
    ]
    archive.write_batch(posts[::-1])
    expected_output = b"".join(serialize_record(post) + b"\n" for post in posts)
    assert run_export(address, "--format", "jsonl").encode() == expected_output
    for option, expected_id in [  # one option per run, so that none can mask another
        ("--intent Report", "1"),
        ("--type Weather", "1"),
        ("--search rain", "1"),
        ("--until 2020-02-17", "1"),
        ("--event flood", "2"),
        ("--review", "2"),
        ("--since 2020-02-17", "2"),
        ("--last 24h", "2"),
    ]:
        exported = parse_json_lines(run_export(address, "--format", "jsonl", *option.split()))
        assert [post["id"] for post in exported] == [expected_id], option


def test_geojson_contains_posts_with_coordinates_and_counts_the_others(archive, address):
    assert json.loads(run_export(address, "--format", "geojson")) == {
        "type": "FeatureCollection",
        "features": [],
    }
    archive.write_batch(
        [build_triage(1, lon=-31.4, lat=44.2), build_triage(2), build_triage(3, lon=0, lat=0)]
    )
    result = run_tocsin("export", "--archive", address, "--format", "geojson")
    features = json.loads(result.stdout)["features"]
    assert [feature["geometry"]["coordinates"] for feature in features] == [[-31.4, 44.2], [0, 0]]
    assert features[0]["properties"]["text"] == "post 1"
    assert result.stderr == "Posts exported: 2. Left out, with no coordinates: 1.\n"


def test_closed_pipe_exits_silently_and_full_disk_prints_one_line(archive, address):
    archive.write_batch([build_triage(id) for id in range(3000)])
    command = [TOCSIN, "export", "--archive", address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    with Path("/dev/full").open("w") as full_device:
        result = subprocess.run(command, stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert "No space left" in result.stderr


def test_invalid_filter_is_a_usage_error(tmp_path):
    result = run_tocsin("export", "--archive", tmp_path, "--since", "01/02/2024")
    assert result.returncode == 2
    assert "--since must be a time like 2024-05-17T09:30, got '01/02/2024'" in result.stderr
