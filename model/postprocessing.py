"""Raw network outputs to scores, types, priority and `actionable`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tocsin.model.datasets.examples import PRIORITIES, Floats
from tocsin.model.manifest import Manifest, shift_thresholds, sigmoid
from tocsin.model.runtime.base import ModelOutput
from tocsin.schemas.trecis_types import is_ontology

CRITICAL_ABOVE = 0.75  # the TREC-IS boundary between High and Critical
METADATA_TYPES = ("Hashtags", "Location", "MultimediaShare")  # they describe a post's form, not its content

type PredictionFields = dict[str, Any]
type Mask = NDArray[np.bool_]


class Postprocessor:
    def __init__(self, manifest: Manifest, sensitivity: float) -> None:
        self.manifest, self.calibration = manifest, manifest.calibration
        self.types = manifest.taxonomy.types
        self.intents = [leaf.path[0] for leaf in manifest.taxonomy.leaves]
        self.is_irrelevant = np.array([name.casefold() == "irrelevant" for name in self.types])
        self.is_actionable = np.isin(self.types, manifest.taxonomy.actionable) & ~self.is_irrelevant
        self.is_metadata = np.isin(self.types, METADATA_TYPES) & is_ontology(self.types) & ~self.is_actionable
        self.thresholds: Floats = np.ones(len(self.types), np.float32)
        if self.calibration:
            self.thresholds = shift_thresholds(self.calibration.threshold, sensitivity)

    def pool_windows(self, output: ModelOutput, starts: NDArray[np.intp]) -> tuple[Floats, Floats]:
        """Return each text's maximum logits and priority. `starts` holds the first row of each text."""
        logits = np.maximum.reduceat(output.logits, starts)
        if self.manifest.format > 1:  # a post is irrelevant only if all its windows are
            logits[:, self.is_irrelevant] = np.minimum.reduceat(output.logits[:, self.is_irrelevant], starts)
        return logits, np.maximum.reduceat(output.priority, starts)

    def build_fields(self, logits: Floats, priority_logits: Floats) -> list[PredictionFields]:
        """Return, for each row, the fields of a Prediction that depend on the network's output."""
        if self.calibration:
            scores = self.calibration.compute_scores(logits)
            passed = scores >= self.thresholds
        else:
            scores = np.exp(logits.astype(float))
            passed = _select_maximum(scores)
        actionable = (passed & self.is_actionable).any(1)
        priorities = [None] * len(scores)
        if self.manifest.has_priority:
            levels = sigmoid(priority_logits).astype(float).clip(min=PRIORITIES["Low"]).round(4)
            actionable |= levels > CRITICAL_ABOVE
            priorities = levels.tolist()
        selected = self._select_types(scores, passed, actionable)
        ranks, counts = self._rank_types(scores, selected).tolist(), selected.sum(1).tolist()
        rows = zip(scores.round(4).tolist(), ranks, counts, priorities, actionable.tolist(), strict=True)
        return [
            self._build_row(row_scores, ranked[:count], priority, is_actionable)
            for row_scores, ranked, count, priority, is_actionable in rows
        ]

    def _select_types(self, scores: Floats, passed: Mask, actionable: Mask) -> Mask:
        """Irrelevant stands alone. It yields if the post is actionable, or a content type outscores it."""
        excluded = actionable[:, None] & self.is_irrelevant
        passed = passed & ~excluded
        passed |= ~passed.any(1, keepdims=True) & _select_maximum(np.where(excluded, -1, scores))
        best_content_type = _select_maximum(np.where(passed & ~self.is_metadata, scores, -1)) & passed
        is_irrelevant = (best_content_type & self.is_irrelevant).any(1, keepdims=True)
        return np.where(is_irrelevant, self.is_irrelevant, passed & ~self.is_irrelevant)

    def _rank_types(self, scores: Floats, selected: Mask) -> NDArray[np.intp]:
        """Actionable types come first, by score over threshold, as a low threshold means a costly miss."""
        tiers = np.where(selected, self.is_metadata.astype(int) - self.is_actionable, 2)
        return np.lexsort((-np.where(self.is_actionable, scores / self.thresholds, scores), tiers))

    def _build_row(
        self, scores: list[float], columns: list[int], priority: float | None, actionable: bool
    ) -> PredictionFields:
        types = [self.types[column] for column in columns]
        intents = list(dict.fromkeys(self.intents[column] for column in columns))
        return {
            "intent": intents[0],
            "type": types[0],
            "intents": intents,
            "types": types,
            "scores": dict(zip(self.types, scores, strict=True)),
            "priority": priority,
            "actionable": actionable,
        }


def _select_maximum(scores: Floats) -> Mask:
    return np.arange(scores.shape[1]) == scores.argmax(1)[:, None]
