"""Measures the duration of `train` and `evaluate`: `python -m benchmarks.offline DATA`.

The taxonomy is CrisisLex's, which is new to the bundled model. The test posts are from held-out events.
"""

import csv
import random
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
import yaml

from benchmarks.speed import measure_command
from tocsin.ingest.files import ReadOptions, read_rows
from tocsin.model import Classifier
from tocsin.model.datasets.labeled_files import read_labeled_files
from tocsin.model.evaluation.evaluator import evaluate_model
from tocsin.model.evaluation.metrics import compute_metrics
from tocsin.model.evaluation.report import format_markdown_table

TAXONOMY = {
    "Harm": {
        "Affected individuals": "People who are dead, injured, missing or displaced",
        "Infrastructure and utilities": "Damage to buildings and roads, or services that are down",
    },
    "Response": {
        "Caution and advice": "Warnings and guidance",
        "Donations and volunteering": "Requests for and offers of money, goods and help",
    },
    "Sympathy and support": "Thoughts, prayers and thanks",
}


def write_posts(posts: list[dict[str, str]], path: Path) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *((post["text"], post["type"]) for post in posts)])
    return path


def main(data_directory: Path, sizes: list[int] = [300, 3000]) -> None:  # noqa: B006
    types = {*TAXONOMY["Harm"], *TAXONOMY["Response"], "Sympathy and support"}
    posts = [
        row
        for _, row in read_rows(data_directory / "crisislex" / "T26.jsonl.gz", ReadOptions())
        if row["type"] in types
    ]
    random.Random(0).shuffle(posts)
    test_events = sorted({post["event"] for post in posts})[::3]
    train_posts, test_posts = (
        [post for post in posts if (post["event"] in test_events) == is_test] for is_test in (False, True)
    )
    rows = []
    with TemporaryDirectory() as temporary_directory:
        work_directory = Path(temporary_directory)
        (work_directory / "taxonomy.yaml").write_text(yaml.dump(TAXONOMY), "utf-8")
        test_data = read_labeled_files([write_posts(test_posts, work_directory / "test.csv")], ReadOptions())
        for size in sizes:
            train_file, model_directory = (
                write_posts(train_posts[:size], work_directory / "posts.csv"),
                work_directory / str(size),
            )
            elapsed_seconds, _ = measure_command(
                "train", train_file, "--taxonomy", work_directory / "taxonomy.yaml", "--out", model_directory
            )
            result = evaluate_model(test_data, Classifier.load(model_directory), None)
            accuracy = compute_metrics(result.judged)["overall_accuracy"]
            rows.append(
                [
                    f"`train`, {size:,} posts (accuracy {accuracy:.0%} on other events)",
                    f"{elapsed_seconds:.0f} s",
                ]
            )
    for name, post_count in ("2019A-extra", "1,000"), ("2018-test", "17,711"):
        file = data_directory.resolve() / "trecis" / "labelled" / f"{name}.jsonl.gz"
        elapsed_seconds, _ = measure_command("evaluate", file, "--edition", 2021, "--allow-overlap")
        rows.append([f"`evaluate`, {post_count} posts", f"{elapsed_seconds:.1f} s"])
    print(format_markdown_table(["Command", "Time"], rows))


if __name__ == "__main__":
    typer.run(main)
