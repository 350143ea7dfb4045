"""The `--report` directory: metric tables with bootstrap intervals, and plots."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import orjson

from tocsin.model.evaluation.metrics import (
    Array,
    JudgedRun,
    Metrics,
    compute_binary_metrics,
    compute_bootstrap_intervals,
    compute_metrics,
    compute_type_metrics,
    flatten_metrics,
)
from tocsin.model.evaluation.plots import plot_confusion_matrix
from tocsin.schemas.taxonomy import Label


def write_report(judged: JudgedRun, output_directory: Path) -> None:
    """report.md embeds every PNG file in `output_directory`, so write the attention plots first."""
    metrics, intervals = (
        compute_metrics(judged),
        compute_bootstrap_intervals(judged, _compute_metrics_with_type_f1),
    )
    plot_confusion_matrix(judged).savefig(output_directory / "confusion.png")
    (output_directory / "scores.json").write_bytes(orjson.dumps(metrics, option=orjson.OPT_INDENT_2))

    summary_rows = [
        [name, f"{value:.4f}", _format_interval(*intervals[name])]
        for name, value in flatten_metrics(metrics).items()
    ]
    type_metrics, post_counts = compute_type_metrics(judged), judged.weights @ judged.gold
    type_rows = [
        [
            leaf.path[0],
            leaf.name,
            *_format_metric_cells(post_counts, type_metrics, index),
            _format_interval(*intervals[f"type {index + 1}"]),
        ]
        for index, leaf in enumerate(judged.taxonomy.leaves)
    ]
    intent_rows = [_build_intent_row(judged, intent) for intent in judged.taxonomy.levels[0]]
    columns = ["Posts", "Precision", "Recall", "F1"]
    sections = [
        f"# Evaluation\n\n{len(judged.weights):,} posts. Intervals are 95%, by bootstrap over the posts.",
        format_markdown_table(["Metric", "Value", "Interval"], summary_rows),
        "## By intent\n\nA post has an intent if it has any of its types.",
        format_markdown_table(["Intent", *columns, "Mean F1 of its types"], intent_rows),
        "## By type",
        format_markdown_table(["Intent", "Type", *columns, "Interval of F1"], type_rows),
        "## Plots",
        *(f"![{path.stem}]({path.name})" for path in sorted(output_directory.glob("*.png"))),
    ]
    (output_directory / "report.md").write_text("\n\n".join(sections) + "\n", "utf-8")


def compute_mean_f1_by_intent(judged: JudgedRun) -> Metrics:
    f1 = compute_type_metrics(judged)["f1"]
    return {
        intent.name: float(f1[_get_intent_mask(judged, intent)].mean())
        for intent in judged.taxonomy.levels[0]
    }


def format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _compute_metrics_with_type_f1(judged: JudgedRun) -> Metrics:
    return compute_metrics(judged) | {"type": compute_type_metrics(judged)["f1"].tolist()}


def _get_intent_mask(judged: JudgedRun, intent: Label) -> Array:
    return np.array([leaf.path[0] == intent.name for leaf in judged.taxonomy.leaves])


def _build_intent_row(judged: JudgedRun, intent: Label) -> list[str]:
    mask = _get_intent_mask(judged, intent)
    gold, predicted = (matrix[:, mask].any(1, keepdims=True) for matrix in (judged.gold, judged.predicted))
    cells = _format_metric_cells(
        judged.weights @ gold, compute_binary_metrics(gold, predicted, judged.weights), 0
    )
    return [intent.name, *cells, f"{compute_mean_f1_by_intent(judged)[intent.name]:.3f}"]


def _format_metric_cells(post_counts: Array, metrics: dict[str, Array], index: int) -> list[str]:
    values = (metrics[name][index] for name in ("precision", "recall", "f1"))
    return [f"{post_counts[index]:,.0f}", *(f"{value:.3f}" for value in values)]


def _format_interval(lower: float, upper: float) -> str:
    return f"{lower:.3f} to {upper:.3f}"
