"""Running replays, and reading their output directories."""

import json
import sqlite3
import subprocess
from contextlib import closing, contextmanager, suppress

from tests.support.commands import TOCSIN, run_tocsin
from tests.support.layouts import build_tweet
from tocsin.schemas.records import Triage

FIRST_ID = 1229269797376096687


def build_numbered_tweet(index, text=None, **fields):
    return build_tweet(str(FIRST_ID + index), text or f"water in house {index}", **fields)


def build_deletion_notice(index):
    return {"delete": {"status": {"id_str": str(FIRST_ID + index), "user_id_str": "7"}}}


def encode_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def run_replay(output_directory, *arguments, input=""):
    result = run_tocsin("replay", *(arguments or "-"), "--out", output_directory, "--json", input=input)
    assert result.returncode == 0, result.stderr
    counts = json.loads(result.stdout)
    assert counts.pop("seconds") > 0
    return counts


def read_output_files(output_directory):
    return {path.name: path.read_bytes() for path in output_directory.rglob("*.jsonl")}


def read_archived_records(output_directory):
    with closing(sqlite3.connect(output_directory / "archive.db")) as database:
        return [record for (record,) in database.execute("SELECT record FROM posts")]


def assert_files_match_the_archive(output_directory):
    actual = [
        (path.stem, line)
        for path in (output_directory / "topics").iterdir()
        for line in path.read_text(encoding="utf-8").split("\n")
        if line and path.stem != "surges"
    ]
    expected = [
        (topic, record)
        for record in read_archived_records(output_directory)
        for topic in Triage.model_validate_json(record).topics
    ]
    assert sorted(actual) == sorted(expected) != []


def is_in_any_file(output_directory, text):
    for path in output_directory.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):  # a running replay renames its temporary files
            if text.encode() in path.read_bytes():
                return True
    return False


@contextmanager
def start_piped_replay(output_directory):
    """Start a replay of standard input, which stays open."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [TOCSIN, "replay", "-", "--out", output_directory, "--json"], text=True, bufsize=1, **pipes
    ) as process:
        try:
            yield process
        finally:
            process.kill()
