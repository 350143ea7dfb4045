"""Each interface's throughput against the peer: `python -m benchmarks.speed DATA`, after `make services`."""

import os
import random
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched, cycle, product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import orjson
import typer
from loky import cpu_count

from benchmarks.parsing import read_raw_tweets
from benchmarks.peer import EncodeFunction, load_cpu_encoder, load_gpu_encoder
from benchmarks.worker import measure_surge, measure_worker
from tests.support.commands import TOCSIN
from tocsin.ingest.files import ReadOptions, read_records
from tocsin.model import Classifier
from tocsin.model.evaluation.report import format_markdown_table
from tocsin.model.text.cleaning import clean_raw_text
from tocsin.schemas.records import Post

ROUND_COUNT = 3
FIRST_TWEET_ID = 1_229_269_797_376_096_687
CACHE_BENCHMARK_EVENT = "trecis2019-A-test.shootingDallas2017.json.gz"


class CommandMeasurement(NamedTuple):
    seconds: float
    peak_megabytes: float


def measure_seconds(function: Callable[..., object], *arguments: object) -> float:
    start_time = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start_time


def measure_command(*arguments: object) -> CommandMeasurement:
    """Run `tocsin` under GNU time, whose peak memory excludes this process's."""
    with TemporaryDirectory() as directory, Path(directory, "output").open("wb") as output:
        command = ["/usr/bin/time", "-f", "%M", "-o", "memory", TOCSIN, *map(str, arguments)]
        run_command = partial(
            subprocess.run, command, stdout=output, stderr=output, cwd=directory, check=True
        )
        seconds = measure_seconds(run_command)
        return CommandMeasurement(seconds, int(Path(directory, "memory").read_text()) / 1024)


def read_texts(paths: Sequence[Path]) -> list[str]:
    return [post.text for post in read_records(paths, ReadOptions()) if isinstance(post, Post)]


def read_distinct_texts(data_directory: Path) -> list[str]:
    paths = [
        *sorted((data_directory / "trecis" / "labelled").iterdir()),
        data_directory / "crisislex" / "T26.jsonl.gz",
    ]
    texts = list({clean_raw_text(text): text for text in read_texts(paths)}.values())
    random.Random(0).shuffle(texts)
    return texts


def write_tweets(texts: Sequence[str], data_directory: Path, path: Path) -> Path:
    """Write each text inside the full JSON of a real v1.1 tweet."""
    tweets = map(orjson.loads, read_raw_tweets(data_directory / "trecis" / "events"))
    templates = [
        tweet for tweet in tweets if not tweet.keys() & {"retweeted_status", "extended_tweet", "full_text"}
    ]
    with path.open("wb") as file:
        for tweet_id, (text, template) in enumerate(zip(texts, cycle(templates)), FIRST_TWEET_ID):
            file.write(
                orjson.dumps(template | {"id": tweet_id, "id_str": str(tweet_id), "text": text}) + b"\n"
            )
    return path


def select_fastest_peer(texts: list[str], device: str) -> tuple[str, EncodeFunction]:
    """Return a description of the peer's fastest settings, and its encoder with those settings."""
    if device == "cuda":
        loaders = {f"batches of {size}": partial(load_gpu_encoder, size) for size in (128, 512, 2048)}
    else:
        loaders = {
            "batches of {}, {} threads, fused norm {}".format(*settings): partial(load_cpu_encoder, *settings)
            for settings in product((4, 8, 16, 32, 64), {1, cpu_count()}, (True, False))
        }

    def measure_settings(description: str) -> float:
        encode_texts = loaders[description]()
        return min(measure_seconds(encode_texts, texts) for _ in range(2))

    fastest = min(loaders, key=measure_settings)
    return fastest, loaders[fastest]()


def measure_rates(
    texts: list[str], path: Path, encode_texts: EncodeFunction, device: str
) -> dict[str, float]:
    """Return median posts per second. Rounds are interleaved, so load variation affects all interfaces."""
    clean_texts, classifier = list(map(clean_raw_text, texts)), Classifier.load(device=device, cache_size=0)
    rounds = [
        {
            "Peer": measure_seconds(encode_texts, clean_texts),
            "`Classifier.predict`": measure_seconds(classifier.predict, texts),
            "`tocsin classify`": measure_command("classify", path, "--device", device).seconds,
            "`tocsin replay`": measure_command("replay", path, "--out", "out", "--device", device).seconds,
            "`tocsin worker`": measure_worker(path, "--device", device).seconds,
        }
        for _ in range(ROUND_COUNT)
    ]
    return {name: len(texts) / median(durations[name] for durations in rounds) for name in rounds[0]}


def iter_secondary_rows(
    texts: list[str], paths: list[Path], data_directory: Path, device: str
) -> Iterator[list[str]]:
    """Measure latency, start-up time, memory, the surge app's rate and the cache's speedup."""
    classifier = Classifier.load(device=device, cache_size=0)
    latency = median(measure_seconds(classifier.predict, [text]) for text in texts[:500])
    yield ["One text in a loaded `Classifier`", f"{latency * 1000:.1f} ms"]
    for arguments in ["classify", "--text", "help"], ["--help"]:
        seconds = median(measure_command(*arguments).seconds for _ in range(7))
        yield [f"`tocsin {' '.join(arguments[:2])}`", f"{seconds:.2f} s"]
    measurements = {
        "replay": [measure_command("replay", path, "--out", "out", "--device", device) for path in paths],
        "worker": [measure_worker(path, "--device", device) for path in paths],
    }
    for name, (small, large) in measurements.items():
        yield [
            f"Peak memory of `{name}`, small and large",
            f"{small.peak_megabytes:.0f} and {large.peak_megabytes:.0f} MB",
        ]
    small_rate, large_rate = (measure_surge(path).rate for path in paths)
    yield ["`tocsin surge`, small and large", f"{small_rate:,.0f} and {large_rate:,.0f} posts a second"]

    event_texts = read_texts([data_directory / "trecis" / "events" / CACHE_BENCHMARK_EVENT])
    duplicate_fraction = 1 - len(set(map(clean_raw_text, event_texts))) / len(event_texts)
    speedup = median(measure_cache_speedup(event_texts, device) for _ in range(5))
    yield [f"Cache speedup on an event with {duplicate_fraction:.0%} duplicates", f"{speedup:.2f}x"]


def measure_cache_speedup(texts: list[str], device: str) -> float:
    def predict_batches(classifier: Classifier) -> None:
        for batch in batched(texts, 64, strict=False):
            classifier.predict(batch)

    uncached, cached = Classifier.load(device=device, cache_size=0), Classifier.load(device=device)
    return measure_seconds(predict_batches, uncached) / measure_seconds(predict_batches, cached)


def format_rate(rate: float, peer_rate: float) -> str:
    return f"{rate:,.0f} ({rate / peer_rate:.2f}x)"


def main(
    data_directory: Path, posts: int = 20_000, device: str = "cpu", paper_model: Path | None = None
) -> None:
    """--paper-model is a model directory trained with the two-step recipe."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # otherwise start-up times include bytecode compilation
    data_directory, sizes = data_directory.resolve(), (posts // 10, posts)
    texts = read_distinct_texts(data_directory)
    peer_settings, encode_texts = select_fastest_peer(list(map(clean_raw_text, texts[-1000:])), device)
    with TemporaryDirectory() as directory:
        paths = [
            write_tweets(texts[:size], data_directory, Path(directory, f"{size}.jsonl")) for size in sizes
        ]
        columns = [
            measure_rates(texts[:size], path, encode_texts, device)
            for size, path in zip(sizes, paths, strict=True)
        ]
        rows = [
            [name, *(format_rate(rates[name], rates["Peer"]) for rates in columns)] for name in columns[0]
        ]
        if paper_model:
            rate = 500 / measure_seconds(Classifier.load(paper_model, device).predict, texts[:500])
            rows.append(["The paper's model, on 500", format_rate(rate, columns[0]["Peer"]), ""])
        header = ["Posts a second", *(f"{size:,} posts" for size in sizes)]
        print(
            f"Fastest peer settings: {peer_settings}\n\n{format_markdown_table(header, rows)}\n", flush=True
        )
        print(
            format_markdown_table(["", "Measured"], iter_secondary_rows(texts, paths, data_directory, device))
        )


if __name__ == "__main__":
    typer.run(main)
