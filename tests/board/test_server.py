from urllib.parse import urlsplit

import pytest

from tests.board.serving import fetch_text, serve_board
from tests.support.archives import build_triage
from tests.support.commands import run_tocsin
from tocsin.archive import Archive

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def archive_directory(tmp_path_factory):
    archive_directory = tmp_path_factory.mktemp("replay")
    with Archive(str(archive_directory)) as archive:
        archive.write_batch([build_triage(1)])
    return archive_directory


@pytest.fixture(scope="module")
def url(archive_directory):
    with serve_board(archive_directory) as board_url:
        yield board_url


def test_listens_on_loopback_and_rejects_other_host_headers(url):
    assert url.startswith("http://127.0.0.1:")
    expected = {
        "localhost:1": 200,
        "[::1]:1": 200,
        "example.org": 400,
        "localhost.example.org": 400,
        "[": 400,
    }
    assert {host: fetch_text(url, Host=host)[0] for host in expected} == expected


def test_non_loopback_host_requires_a_token(archive_directory):
    result = run_tocsin("board", "--archive", archive_directory, "--host", "0.0.0.0")
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "TOCSIN_TOKEN" in result.stderr


def test_token_is_required_on_every_route_except_healthz(archive_directory):
    with serve_board(archive_directory, "--token", "hunter2") as url:
        for path in "/", "/copies?story=story-1", "/surges", "/ages?shown=1":
            assert fetch_text(url, path)[0] == fetch_text(url, path, Authorization="Bearer wrong")[0] == 401
            assert fetch_text(url, path, Authorization="Basic é")[0] == 401
            assert fetch_text(url, path, Authorization="Bearer hunter2")[0] == 200
        assert fetch_text(url, "/healthz") == (200, "ok")


@pytest.mark.parametrize(
    ("query", "expected_status", "expected_text"),
    [
        ("since=yesterday", 400, "since must be a time like"),
        ("since=2021-01-01&until=2020-01-01", 400, "earlier than until"),
        ("last=-1h", 400, "last must be like"),
        ("since=0001-01-01T00:00%2B05:00", 400, "since must be a time like"),
        ("limit=x&search=%00&since=1000-01-01&until=9000-01-01", 200, "post 1"),
        ("type=Unknown", 200, "No post matches"),
    ],
)
def test_invalid_or_unusual_query_gets_an_explanatory_page(url, query, expected_status, expected_text):
    status, body = fetch_text(url, f"/?{query}")
    assert status == expected_status
    assert expected_text in body


def test_missing_archive_or_port_in_use_prints_one_line_and_creates_nothing(archive_directory, url, tmp_path):
    missing_archive = run_tocsin("board", "--archive", tmp_path)
    port_in_use = run_tocsin("board", "--archive", archive_directory, "--port", urlsplit(url).port)
    for result, expected_text in (missing_archive, "There is no archive"), (port_in_use, "--port"):
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert expected_text in result.stderr
    assert list(tmp_path.iterdir()) == []
