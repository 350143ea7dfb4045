"""Board response times, and export time and memory, on an archive of a million synthetic posts.

    python -m benchmarks.board DIRECTORY postgresql://USER:PASSWORD@HOST/DB

It populates DIRECTORY/board_benchmark and the Postgres schema board_benchmark, and reuses them on later runs.
"""

import argparse
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import accumulate, batched
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from tests.support.commands import TOCSIN
from tocsin.archive import Archive
from tocsin.schemas.keys import compute_fingerprint
from tocsin.schemas.records import Triage
from tocsin.schemas.trecis_types import CURRENT_TYPES

ARCHIVE_NAME = "board_benchmark"
END_TIME = datetime(2024, 5, 31, tzinfo=UTC)
TYPE_WEIGHTS = {"SearchAndRescue": 0.02, "CleanUp": 0.02, "Irrelevant": 8, "News": 8, "Sentiment": 6}
REQUEST_PATHS = {
    "first page": "",
    "all time": "?last=all",
    "last 15 minutes": "?last=15m",
    "since and until": "?since=2024-05-10T10:07&until=2024-05-30T11:53",
    "current event": "?event=storm",
    "past event": "?event=quake",
    "intent": "?intent=Request",
    "least urgent intent": "?intent=Other",
    "rare type": "?type=CleanUp&last=all",
    "few matches": "?type=CleanUp&review=true&last=all",
    "review": "?review=true",
    "event, intent and type": "?event=fire&intent=Report&type=Weather",
    "search, common word": "?search=word1&last=all",
    "search, rare word": "?search=word19999&last=all",
    "search, no match": "?search=zebra&last=all",
    "surges, loaded after the page": "surges",
}


def generate_posts(post_count: int) -> Iterator[Triage]:
    """Yield 20% of the posts over 29 days, then 80% over 24 hours. A third of all posts are reposts."""
    rng = random.Random(0)
    intent_by_type = dict(name.split("-")[::-1] for name in CURRENT_TYPES)
    type_names = list(intent_by_type)
    type_weights = list(accumulate(TYPE_WEIGHTS.get(name, 1) for name in type_names))
    words = [f"word{index}" for index in range(20_000)]
    zipf_weights = list(accumulate(1 / (index + 1) for index in range(len(words))))
    scores = {name: round(rng.random(), 4) for name in type_names}
    originals: list[Triage] = []
    for index in range(post_count):
        is_past_event = index < post_count / 5
        days_ago = 30 - 145 * index / post_count if is_past_event else 1.25 * (1 - index / post_count)
        fields = {
            "key": f"x:{10**18 + index}",
            "id": str(10**18 + index),
            "created_at": END_TIME - timedelta(days_ago),
            "event": "quake" if is_past_event else rng.choice(["storm", "storm", "fire"]),
            "author": f"user{index}",
        }
        if originals and rng.random() < 1 / 3:
            original = originals[int(len(originals) * rng.random() ** 3)]
            yield original.model_copy(update=fields | {"repost_of": original.id})
            continue
        type_count = rng.choice([1, 1, 1, 2, 2, 3])
        types = list(dict.fromkeys(rng.choices(type_names, cum_weights=type_weights, k=type_count)))
        intents = list(dict.fromkeys(intent_by_type[name] for name in types))
        text = " ".join(rng.choices(words, cum_weights=zipf_weights, k=16))
        priority = 0.25 + rng.random() ** 3 * (0.25 if intents == ["Other"] else 0.75)
        fields |= {
            "source": "x",
            "text": text,
            "clean_text": text,
            "story": compute_fingerprint(text),
            "scores": scores,
            "type": types[0],
            "types": types,
            "intent": intents[0],
            "intents": intents,
            "model": ARCHIVE_NAME,
            "priority": round(priority, 4),
            "actionable": priority > 0.9,
            "review": rng.random() < 0.05,
        }
        post = Triage.model_validate(fields)
        if len(originals) < 5000:
            originals.append(post)
        yield post


def populate_archive(address: str, post_count: int) -> None:
    with Archive(address, ARCHIVE_NAME) as archive:
        with archive.open_reader() as reader:
            existing_count = reader.get_totals().post_count
        if existing_count > post_count:
            sys.exit(
                f"{ARCHIVE_NAME} has {existing_count:,} posts, more than --posts {post_count}. "
                "Delete it, or increase --posts."
            )
        if existing_count == post_count:
            return
        for batch in batched(generate_posts(post_count), 5000, strict=False):
            archive.write_batch(batch)
        if not archive.sqlite_path:  # instead of waiting for autovacuum
            tables = ", ".join(
                f"{ARCHIVE_NAME}.{name}" for name in ("posts", "tocsin_entries", "tocsin_counts")
            )
            with archive.database.connect() as connection:
                connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(
                    f"VACUUM ANALYZE {tables}"
                )


def measure_requests(address: str) -> dict[str, str]:
    """Return the median time to the last byte, over five requests to each of REQUEST_PATHS."""
    command = [TOCSIN, "board", "--archive", address, "--schema", ARCHIVE_NAME, "--port", "0"]
    client, results = build_opener(ProxyHandler({})), {}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as board:
        try:
            assert board.stderr
            (url,) = re.findall(r"http://\S+", board.stderr.readline())
            for name, path in REQUEST_PATHS.items():
                durations = []
                for _ in range(1 if path == "surges" else 5):  # later requests for surges would hit the cache
                    start_time = time.perf_counter()
                    client.open(url + path).read()
                    durations.append(time.perf_counter() - start_time)
                results[name] = f"{statistics.median(durations) * 1000:,.0f} ms"
        finally:
            board.terminate()
    return results


def measure_export(address: str, *options: str) -> str:
    start_time = time.perf_counter()
    command = [TOCSIN, "export", "--archive", address, "--schema", ARCHIVE_NAME, *options]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak_kib = 0
    while process.poll() is None:  # getrusage would include the memory inherited from this process
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak_kib = max([peak_kib, *map(int, re.findall(r"VmHWM:\s+(\d+)", status))])
        time.sleep(0.05)
    if process.returncode:
        sys.exit(f"tocsin export exited with status {process.returncode}.")
    return f"{time.perf_counter() - start_time:.1f} s, {peak_kib / 1024:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("postgres_url")
    parser.add_argument("--posts", type=int, default=1_000_000)
    arguments = parser.parse_args()
    sqlite_directory = arguments.directory / ARCHIVE_NAME
    sqlite_directory.mkdir(parents=True, exist_ok=True)
    columns = []
    for address in str(sqlite_directory), arguments.postgres_url:
        populate_archive(address, arguments.posts)
        exports = {
            "export, last 3 hours": measure_export(address, "--last", "3h"),
            "export, all": measure_export(address),
        }
        columns.append(measure_requests(address) | exports)
    print(f"| {arguments.posts:,} posts | SQLite | Postgres |\n| --- | ---: | ---: |")
    for name in columns[0]:
        print(f"| {name} | {columns[0][name]} | {columns[1][name]} |")


if __name__ == "__main__":
    main()
