"""Tweets parsed and cleaned per second, on one core: `python -m benchmarks.parsing DATA`.

DATA/trecis/events contains the track's event files. The v1.1 tweets inside their envelopes are the input.
"""

import argparse
import time
from pathlib import Path

from tocsin.ingest.files import ReadOptions, read_rows
from tocsin.ingest.parser import parse_message
from tocsin.model.text.cleaning import clean_raw_text
from tocsin.schemas.records import Post

TARGET_TWEETS_PER_SECOND = 20_000


def read_raw_tweets(events_directory: Path) -> list[bytes]:
    envelopes = (
        row for path in sorted(events_directory.iterdir()) for _, row in read_rows(path, ReadOptions())
    )
    tweets = ((row.get("all_properties") or row["metadata"]).get("srcjson", "") for row in envelopes)
    return [tweet.encode() for tweet in tweets if '"created_at"' in tweet]


def measure_cpu_seconds(tweets: list[bytes]) -> float:
    start_time = time.process_time()
    for tweet in tweets:
        (post,) = parse_message(tweet, "benchmark")
        assert isinstance(post, Post)
        clean_raw_text(post.text)
    return time.process_time() - start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    tweets = read_raw_tweets(arguments.data / "trecis" / "events")
    durations = sorted(measure_cpu_seconds(tweets) for _ in range(arguments.rounds))
    rate = len(tweets) / durations[len(durations) // 2]
    mean_size = sum(map(len, tweets)) / len(tweets)
    print(
        f"{len(tweets):,} tweets of {mean_size:,.0f} bytes: {rate:,.0f} per second (median), "
        f"target {TARGET_TWEETS_PER_SECOND:,}"
    )
    raise SystemExit(rate < TARGET_TWEETS_PER_SECOND)


if __name__ == "__main__":
    main()
