"""Platt scaling and a threshold for each type, fitted to logits of held-out posts."""

import numpy as np
from scipy.optimize import minimize
from sklearn.metrics import precision_recall_curve

from tocsin.model.datasets.examples import Dataset, Floats
from tocsin.model.manifest import Calibration, sigmoid

SLOPE_L2_PENALTY = 5.0
THRESHOLD_RANGE = (0.02, 0.5)
F1_THRESHOLD_FACTOR = 0.85  # on held-out events, a threshold just below the theoretical one is better


def fit_calibration(logits: Floats, data: Dataset) -> Calibration:
    calibration = Calibration(slope=[], offset=[], threshold=[])
    weights = np.ones(len(data), np.float32)
    for type_logits, targets in zip(logits.T, data.targets.T, strict=True):
        slope, offset = fit_platt_scaling(type_logits, targets, weights)
        calibration.slope.append(slope)
        calibration.offset.append(offset)
        calibration.threshold.append(
            select_f1_threshold(sigmoid(slope * type_logits + offset), targets, weights)
        )
    return calibration


def fit_platt_scaling(logits: Floats, targets: Floats, weights: Floats) -> tuple[float, float]:
    """Return the slope and offset. An L2 penalty toward the identity regularizes fits on few examples."""
    logits, targets, weights = _drop_unlabelled(logits, targets, weights)
    if not targets.any():
        return 1, 0

    def compute_loss(parameters: Floats) -> float:
        z = parameters[0] * logits.astype(float) + parameters[1]
        penalty = SLOPE_L2_PENALTY * (parameters[0] - 1) ** 2 + 0.01 * parameters[1] ** 2
        return weights @ (np.logaddexp(0, z) - targets * z) + penalty

    slope, offset = minimize(compute_loss, [1, 0], bounds=[(0.2, 5), (None, None)]).x
    return float(slope), float(offset)


def select_f1_threshold(scores: Floats, targets: Floats, weights: Floats) -> float:
    scores, targets, weights = _drop_unlabelled(scores, targets, weights)
    if not targets.any():
        return THRESHOLD_RANGE[1]
    precision, recall, _ = precision_recall_curve(targets, scores, sample_weight=weights)
    best_f1 = (2 * precision * recall / (precision + recall).clip(min=1e-9)).max()
    # Calibrated scores give their best F1 at a threshold of half that F1 (Lipton et al., 2014).
    # This has less variance than the threshold at which a rare type's F1 peaks.
    # The base rate is a lower bound, or a poorly separable type would pass on nearly every post.
    threshold = max(F1_THRESHOLD_FACTOR * best_f1 / 2, np.average(targets, weights=weights))
    return float(np.clip(threshold, *THRESHOLD_RANGE))


def _drop_unlabelled(values: Floats, targets: Floats, weights: Floats) -> tuple[Floats, Floats, Floats]:
    is_labelled = np.isfinite(targets) & (weights > 0)
    return values[is_labelled], targets[is_labelled], weights[is_labelled]
