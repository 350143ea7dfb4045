"""The TREC-IS metrics as the track's notebooks compute them, and accuracy by level for label paths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tocsin.model.datasets.examples import PRIORITIES, Example, encode_multi_hot, get_priority_level
from tocsin.model.datasets.runs import Answer, Run
from tocsin.schemas import trecis_types
from tocsin.schemas.taxonomy import Taxonomy

type Array = NDArray[Any]
type Metrics = dict[str, Any]
NEGATIVE_TYPES = ("Irrelevant", "Unknown")
MIN_PRIORITY = PRIORITIES["Low"]
NDCG_CUTOFF = 100
BOOTSTRAP_SAMPLE_COUNT = 500
NO_ANSWER = Answer(())


@dataclass(frozen=True)
class JudgedRun:
    """A run aligned with the judgments, one row per post. Metrics are sums over rows, scaled by `weights`."""

    taxonomy: Taxonomy
    edition: int | None
    gold: Array  # [posts, types]
    predicted: Array  # [posts, types]
    top_predicted: Array  # [posts, types], one-hot: the first type of each answer
    correct_by_level: Array  # [posts, levels]
    gold_priority: Array
    predicted_priority: Array  # NaN where the run has no answer
    priority_range: tuple[float, float]  # over the whole run, including unjudged posts
    events: Array
    weights: Array

    @classmethod
    def from_run(
        cls, judgments: Sequence[Example], run: Run, taxonomy: Taxonomy, edition: int | None
    ) -> Self:
        examples, types, paths = merge_judgments(judgments, edition), taxonomy.types, taxonomy.paths_by_type
        answers = [run.get(example.id, NO_ANSWER) for example in examples]
        predicted_types = [trecis_types.map_to_edition(answer.types, types) for answer in answers]
        # At levels deeper than a path's length, its last label is compared.
        correct_by_level = [
            [
                bool(answer.path)
                and any(paths[name][:depth][-1] == answer.path[:depth][-1] for name in example.labels)
                for depth in range(1, len(taxonomy.levels) + 1)
            ]
            for example, answer in zip(examples, answers, strict=True)
        ]
        run_priorities = [answer.priority for answer in run.values()]
        top_predicted = encode_multi_hot((names[:1] for names in predicted_types), types) > 0
        return cls(
            taxonomy,
            edition,
            gold=encode_multi_hot((example.labels for example in examples), types) > 0,
            predicted=top_predicted if edition == 2018 else encode_multi_hot(predicted_types, types) > 0,
            top_predicted=top_predicted,
            correct_by_level=np.array(correct_by_level),
            gold_priority=np.array([example.priority or MIN_PRIORITY for example in examples]),
            predicted_priority=np.array(
                [np.nan if answer is NO_ANSWER else answer.priority for answer in answers]
            ),
            priority_range=(min(run_priorities), max(run_priorities)),
            events=np.array([example.event for example in examples]),
            weights=np.array([example.weight for example in examples], float),
        )

    def select_rows(self, indices: Array) -> Self:
        arrays: dict[str, Any] = {
            name: value[indices] for name, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        return replace(self, **arrays)

    def get_type_mask(self, names: Sequence[str]) -> Array:
        """Return a boolean mask over the taxonomy's types that selects `names`."""
        return np.isin(self.taxonomy.types, names)


def merge_judgments(judgments: Sequence[Example], edition: int | None) -> list[Example]:
    """Return one example per post.

    Edition 2021 takes the union of its labels and its maximum priority, with weight 1.
    The others take its last judgment, with the sum of the weights.
    """
    merged: dict[str, Example] = {}
    for example in judgments:
        previous = merged.get(example.id, replace(example, weight=0))
        if edition == 2021:
            labels = tuple(dict.fromkeys(previous.labels + example.labels))
            priority = max(previous.priority or 0, example.priority or 0)
            merged[example.id] = replace(example, labels=labels, priority=priority, weight=1)
        else:
            merged[example.id] = replace(example, weight=previous.weight + example.weight)
    return list(merged.values())


def compute_metrics(judged: JudgedRun) -> Metrics:
    metrics = compute_classification_metrics(judged)
    return metrics | compute_priority_metrics(judged) if judged.edition else metrics


def compute_classification_metrics(judged: JudgedRun) -> Metrics:
    by_type = compute_type_metrics(judged)
    if judged.edition is None:
        return {
            "level_accuracy": np.average(judged.correct_by_level, 0, judged.weights).tolist(),
            "overall_accuracy": float(np.average(judged.correct_by_level.all(1), weights=judged.weights)),
            "f1_all": float(by_type["f1"].mean()),
        }
    if judged.edition == 2018:
        is_correct = (judged.top_predicted & judged.gold).any(1)
        is_positive = (judged.top_predicted & ~judged.get_type_mask(NEGATIVE_TYPES)).any(1)
        any_type = compute_binary_metrics(is_correct == is_positive, is_positive, judged.weights)
        return {
            "any_type": {name: float(value) for name, value in any_type.items()},
            "multi_type": {name: float(values.mean()) for name, values in by_type.items()},
        }
    actionable = judged.get_type_mask(trecis_types.ACTIONABLE_TYPES)
    return {
        "f1_all": float(by_type["f1"].mean()),
        "f1_actionable": float(by_type["f1"][actionable].mean()),
        "accuracy_all": float(by_type["accuracy"].mean()),
        "accuracy_actionable": float(by_type["accuracy"][actionable].mean()),
    }


def compute_type_metrics(judged: JudgedRun) -> dict[str, Array]:
    return compute_binary_metrics(judged.gold, judged.predicted, judged.weights)


def compute_binary_metrics(gold: Any, predicted: Any, weights: Array) -> dict[str, Array]:
    """Return precision, recall, F1 and accuracy for each column of the boolean arrays."""
    true_positives, gold_count, predicted_count = (
        weights @ (gold & predicted),
        weights @ gold,
        weights @ predicted,
    )
    return {
        "precision": _divide_or_zero(true_positives, predicted_count),
        "recall": _divide_or_zero(true_positives, gold_count),
        "f1": _divide_or_zero(2 * true_positives, gold_count + predicted_count),
        "accuracy": 1 - (gold_count + predicted_count - 2 * true_positives) / weights.sum(),
    }


def compute_priority_metrics(judged: JudgedRun) -> Metrics:
    minimum, maximum = judged.priority_range
    scaled_priority = _divide_or_zero(judged.predicted_priority - minimum, np.array(maximum - minimum))
    squared_errors = (np.fmax(scaled_priority, MIN_PRIORITY) - judged.gold_priority) ** 2
    mse_by_type = _divide_or_zero(
        (judged.weights * squared_errors) @ judged.gold, judged.weights @ judged.gold
    )
    metrics = {"priority_mse": float(mse_by_type.mean())}
    if judged.edition == 2018:
        return metrics
    actionable = judged.get_type_mask(trecis_types.ACTIONABLE_TYPES)
    priority = np.fmax(judged.predicted_priority, MIN_PRIORITY)
    covariance = np.cov(priority, judged.gold_priority, aweights=judged.weights, ddof=0)
    metrics |= {
        "priority_mse_actionable": float(mse_by_type[actionable].mean()),
        "priority_correlation": float(
            _divide_or_zero(covariance[0, 1], np.sqrt(covariance.diagonal().prod()))
        ),
    }
    if judged.edition == 2019:
        return metrics
    gold, predicted = get_priority_level(judged.gold_priority), get_priority_level(priority)
    f1_by_type = np.array(
        [_compute_macro_f1(gold[mask], predicted[mask], judged.weights[mask]) for mask in judged.gold.T]
    )
    event_masks = (judged.events == event for event in np.unique(judged.events))
    return metrics | {
        "priority_f1_all": float(f1_by_type.mean()),
        "priority_f1_actionable": float(f1_by_type[actionable].mean()),
        "ndcg_at_100": float(np.mean([compute_ndcg(gold[mask], predicted[mask]) for mask in event_masks])),
    }


def _compute_macro_f1(gold: Array, predicted: Array, weights: Array) -> float:
    if not len(gold):
        return 0
    classes = np.union1d(gold, predicted)
    return compute_binary_metrics(gold[:, None] == classes, predicted[:, None] == classes, weights)[
        "f1"
    ].mean()


def compute_ndcg(gold_levels: Array, predicted_levels: Array) -> float:
    """Return the exact mean over all orders of tied posts. TREC-IS estimates it from 100 shuffles."""
    gains = 2.0 ** (gold_levels + 1) - 1
    mean_gain_by_level = _divide_or_zero(np.bincount(predicted_levels, gains), np.bincount(predicted_levels))
    expected_gains, ideal_gains = mean_gain_by_level[np.sort(predicted_levels)][::-1], np.sort(gains)[::-1]
    discounts = 1 / np.log2(np.arange(min(len(gains), NDCG_CUTOFF)) + 2)
    return (expected_gains[:NDCG_CUTOFF] @ discounts) / (ideal_gains[:NDCG_CUTOFF] @ discounts)


def _divide_or_zero(numerator: Array, denominator: Array) -> Array:
    return np.where(denominator > 0, numerator / np.where(denominator > 0, denominator, 1), 0)


def flatten_metrics(metrics: Metrics) -> dict[str, float]:
    """Name a nested value `NAME KEY`, and a list item `NAME N`, with N starting at 1."""
    flattened: dict[str, float] = {}
    for name, value in metrics.items():
        if isinstance(value, list | dict):
            items = value.items() if isinstance(value, dict) else enumerate(value, 1)
            flattened |= {f"{name} {key}": item for key, item in items}
        else:
            flattened[name] = value
    return flattened


def format_metrics(metrics: Metrics) -> str:
    return "\n".join(f"{name:<26}{value:.4f}" for name, value in flatten_metrics(metrics).items())


def compute_bootstrap_intervals(
    judged: JudgedRun, metric_function: Callable[[JudgedRun], Metrics] = compute_metrics
) -> dict[str, tuple[float, float]]:
    """Return the 95% confidence interval of each metric, by resampling the posts."""
    rng, post_count = np.random.default_rng(0), len(judged.weights)
    samples = [
        flatten_metrics(metric_function(judged.select_rows(rng.integers(post_count, size=post_count))))
        for _ in range(BOOTSTRAP_SAMPLE_COUNT)
    ]
    bounds = np.percentile([list(sample.values()) for sample in samples], [2.5, 97.5], axis=0)
    return {name: (lower, upper) for name, (lower, upper) in zip(samples[0], bounds.T.tolist(), strict=True)}
