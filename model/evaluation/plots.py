"""Matplotlib figures, built from arrays."""

from collections.abc import Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tocsin.model.evaluation.metrics import Array, JudgedRun

MAX_TICK_LABELS = 40
type TokenWeights = tuple[Sequence[str], Array]

matplotlib.rcParams["text.parse_math"] = False  # dollar signs in a post are not math delimiters


def _create_figure(width: float, height: float) -> Figure:
    return Figure((width, height), dpi=120, layout="constrained")


def plot_confusion_matrix(judged: JudgedRun) -> Figure:
    """If the top prediction is one of a post's several gold types, only that gold type is counted."""
    is_correct = (judged.top_predicted & judged.gold).any(1, keepdims=True)
    counts = (
        np.where(is_correct, judged.top_predicted, judged.gold).T * judged.weights
    ) @ judged.top_predicted
    leaves = judged.taxonomy.leaves
    order = sorted(range(len(leaves)), key=lambda index: leaves[index].path)
    fractions = (counts / counts.sum(1, keepdims=True).clip(min=1))[np.ix_(order, order)]
    intents, starts, sizes = np.unique(
        [leaves[index].path[0] for index in order], return_index=True, return_counts=True
    )

    figure = _create_figure(10, 9)
    axes = figure.subplots()
    figure.colorbar(
        axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1), shrink=0.6, label="Fraction of the row"
    )
    if len(leaves) <= MAX_TICK_LABELS:
        names = [leaves[index].name for index in order]
        _set_tick_labels(axes, names, names)
    else:
        axes.set_xticks(starts + sizes / 2 - 0.5, intents, rotation=90)
        axes.set_yticks(starts + sizes / 2 - 0.5, intents)
    for start in starts[1:]:
        axes.axhline(start - 0.5, color="gray", linewidth=0.5)
        axes.axvline(start - 0.5, color="gray", linewidth=0.5)
    axes.set(xlabel="Top prediction", ylabel="Gold type", title="Confusion matrix, grouped by intent")
    return figure


def plot_attention_steps(steps: dict[str, TokenWeights]) -> Figure:
    """Draw one bar chart per attention step. The keys of `steps` are the titles."""
    figure = _create_figure(max(8, 0.32 * max(len(tokens) for tokens, _ in steps.values())), 3 * len(steps))
    subplots = figure.subplots(len(steps), squeeze=False)[:, 0]
    for axes, (title, (tokens, weights)) in zip(subplots, steps.items(), strict=True):
        axes.bar(range(len(tokens)), weights, color=np.where(weights < 0, "tab:gray", "tab:blue"))
        axes.set_xticks(range(len(tokens)), tokens, rotation=60, ha="right", rotation_mode="anchor")
        axes.set_title(title, loc="left")
        axes.set_ylabel("Weight")
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def plot_couplings(parent: str, children: Sequence[str], concepts: Sequence[str], couplings: Array) -> Figure:
    figure = _create_figure(4 + 0.25 * len(concepts), 2.5 + 0.25 * len(children))
    axes = figure.subplots()
    figure.colorbar(axes.imshow(couplings, cmap="Blues", vmin=0, aspect="auto"), label="Coupling")
    _set_tick_labels(axes, concepts, children)
    axes.set_title(f"Routing of the concepts of {parent} to its classes")
    return figure


def plot_concept_map(parent: str, children: Sequence[str], concepts: Sequence[str], points: Array) -> Figure:
    """`points` contains the coordinates of `concepts`, followed by those of `children`."""
    figure = _create_figure(11, 8)
    axes = figure.subplots()
    series = [
        (concepts, points[: len(concepts)], "Concept", "o", "tab:blue", 5),
        (children, points[len(concepts) :], "Class", "^", "tab:red", -11),
    ]
    for names, coordinates, legend_label, marker, color, y_offset in series:
        axes.scatter(coordinates[:, 0], coordinates[:, 1], marker=marker, color=color, label=legend_label)
        for name, point in zip(names, coordinates, strict=True):
            axes.annotate(
                name, point, (0, y_offset), textcoords="offset points", ha="center", color=color, size=8
            )
    axes.set(xticks=[], yticks=[], title=f"Concepts and classes of {parent} (t-SNE)")
    axes.margins(0.08)
    axes.legend()
    return figure


def _set_tick_labels(axes: Axes, column_labels: Sequence[str], row_labels: Sequence[str]) -> None:
    axes.set_xticks(range(len(column_labels)), column_labels, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(row_labels)), row_labels)
