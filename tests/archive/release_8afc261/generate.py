"""Regenerates the fixtures in this directory, which were written by release 8afc261 from invented posts.

    RELEASE_VENV/bin/python generate.py postgresql://USER:PASSWORD@HOST/EMPTY_DB

Run it with that release's Python, with `pg_dump` on PATH. Do not edit the fixtures by hand.
"""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tocsin.schemas.records import Triage
from tocsin.stream.archive import Archive

FIXTURE_DIRECTORY = Path(__file__).parent
TOCSIN = Path(sys.executable).with_name("tocsin")
LOCATION = {"coordinates": {"type": "Point", "coordinates": [-31.4, 44.2]}, "place": {"full_name": "Ostrel"}}


def build_tweet(id, text, user_id="7", **fields):
    user = {"id_str": user_id, "screen_name": f"sim_user{user_id}"}
    created_at = f"Mon Feb 17 05:{id:02}:00 +0000 2020"
    return {"id_str": str(id), "text": text, "created_at": created_at, "user": user} | fields


def build_status(text, **fields):
    account = {"id": "9", "username": "sim_sedge", "acct": "sim_sedge@example.org"}
    return {"id": "20", "content": text, "created_at": "2020-02-17T05:20:00Z", "account": account} | fields


def run_tocsin(*arguments, input=b""):
    return subprocess.run([TOCSIN, *arguments], input=input, stdout=subprocess.PIPE, check=True).stdout


def write_archive(address, output_directory):
    """Write the invented event to `address`, and return its JSON Lines export."""
    rescue = build_tweet(1, "three of us trapped on the barn roof, water rising, please send a boat")
    posts = [
        rescue,
        build_tweet(2, "RT", user_id="8", retweeted_status=rescue),
        build_tweet(3, "this post will be deleted"),
        build_tweet(4, 'the café by the bridge is flooded 🌊 it\'s "closed" \\ 100%', **LOCATION),
        build_tweet(5, "shelter open at the school hall", user_id="8", **LOCATION),
        build_tweet(6, "川が氾濫しています。助けてください", lang="ja"),
        build_status("road closed at the ford"),
        {"id": "undated", "text": "sandbags needed at the mill"},
    ]
    changes = [
        {"delete": {"status": {"id_str": "3", "user_id_str": "7"}}},
        {"scrub_geo": {"user_id_str": "7", "up_to_status_id_str": "9"}},
        build_status("road open again at the ford", edited_at="2020-02-17T05:30:00Z"),
    ]
    for lines in [*map(json.dumps, posts), "{broken"], map(json.dumps, changes):
        options = "--archive", address, "--out", output_directory, "--event", "ostrelFlood"
        run_tocsin("replay", "-", *options, input="\n".join(lines).encode())
    export = run_tocsin("export", "--archive", address, "--format", "jsonl")
    with Archive(address) as archive:  # claim the first post, as a worker does
        archive.write([Triage.model_validate_json(export.splitlines()[0])], ["tocsin.raw[0]@0"])
    return export


def main(postgres_url):
    with TemporaryDirectory() as directory:
        export = write_archive(directory, directory)
        dead_letters = Path(directory, "dead.jsonl").read_bytes()
        with closing(sqlite3.connect(Path(directory, "archive.db"))) as connection:
            sqlite_dump = "\n".join(connection.iterdump()) + "\n"
        assert write_archive(postgres_url, directory) == export
    command = ["pg_dump", "--rows-per-insert=1000", "--no-owner", "--no-privileges", postgres_url]
    postgres_dump = subprocess.check_output(command, encoding="utf-8")
    postgres_dump = re.sub(r"(?m)^(--.*|\\.*)?\n", "", postgres_dump)  # comments and psql meta-commands
    (FIXTURE_DIRECTORY / "export.jsonl").write_bytes(export)
    (FIXTURE_DIRECTORY / "dead.jsonl").write_bytes(dead_letters)
    (FIXTURE_DIRECTORY / "sqlite.sql").write_text(sqlite_dump, encoding="utf-8")
    (FIXTURE_DIRECTORY / "postgres.sql").write_text(postgres_dump, encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
