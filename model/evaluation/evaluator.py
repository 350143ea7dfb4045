"""Aligns a run file, or a model's predictions, with labelled examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path

import numpy as np

from tocsin.model import Classifier
from tocsin.model.datasets.examples import Example, Floats
from tocsin.model.datasets.label_names import LabelResolver, infer_taxonomy
from tocsin.model.datasets.labeled_files import LabeledData, require_texts
from tocsin.model.datasets.run_reader import read_run_file, resolve_run_paths
from tocsin.model.datasets.run_writer import write_run_file
from tocsin.model.datasets.runs import Run, build_run
from tocsin.model.datasets.taxonomy_file import read_taxonomy
from tocsin.model.evaluation.metrics import JudgedRun
from tocsin.model.manifest import Manifest, shift_thresholds
from tocsin.model.progress import console, track_progress
from tocsin.schemas import trecis_types
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.records import Prediction
from tocsin.schemas.taxonomy import Taxonomy

TEXTS_PER_PROGRESS_UPDATE = 4096
MIN_PLOTTED_TEXT_LENGTH = 60


def evaluate_run_file(labeled_data: LabeledData, run_file: Path, edition: int | None) -> JudgedRun:
    run = read_run_file(run_file)
    has_paths = any(answer.path for answer in run.values())
    if has_paths and edition:
        raise TocsinError(f"{run_file} contains label paths; omit --edition")
    if not has_paths and not edition:
        raise TocsinError(f"{run_file} contains TREC-IS answers; pass its year with --edition")
    judged_ids = {example.id for example in labeled_data.examples}
    if judged_ids.isdisjoint(run):
        raise TocsinError(
            f"{run_file} contains none of the judged ids (it has {min(run)[:40]!r}, and they include "
            f"{min(judged_ids)[:40]!r}); use the same ids in both files"
        )
    resolver = LabelResolver(_load_taxonomy(labeled_data, edition) or infer_taxonomy(labeled_data.examples))
    if has_paths:
        # An inferred taxonomy lacks the classes that no judged post has, so an unknown label may be valid.
        run = resolve_run_paths(run, resolver, allow_unknown=not labeled_data.taxonomy_file)
    if missing_count := len(judged_ids - run.keys()):
        console.print(
            f"{run_file} has no answer for {missing_count:,} of the {len(judged_ids):,} judged ids; "
            "they count as misses."
        )
    return JudgedRun.from_run(
        resolver.resolve_examples(labeled_data.examples), run, resolver.taxonomy, edition
    )


@dataclass
class EvaluationResult:
    """A model's predictions for labelled examples."""

    examples: Sequence[Example]
    predictions: Sequence[Prediction]
    judged: JudgedRun
    run: Run
    topics_by_event: Mapping[str, str]
    judged_as_served: JudgedRun | None  # if the model serves with other thresholds than those for F1

    def write_run(self, path: Path) -> None:
        write_run_file(
            path, self.run, self.examples, self.predictions, self.judged.edition, self.topics_by_event
        )

    def select_plot_example(self) -> tuple[str, str]:
        """Return a text and its predicted type: preferably correct, long, actionable and high-scoring."""

        def get_sort_key(pair: tuple[Example, Prediction]) -> tuple[bool, bool, bool, float]:
            example, prediction = pair
            return (
                prediction.type in example.labels,
                len(prediction.clean_text) > MIN_PLOTTED_TEXT_LENGTH,
                prediction.actionable,
                prediction.scores[prediction.type],
            )

        example, prediction = max(zip(self.examples, self.predictions, strict=True), key=get_sort_key)
        return example.text, prediction.type


def evaluate_model(
    labeled_data: LabeledData, classifier: Classifier, edition: int | None
) -> EvaluationResult:
    require_texts(labeled_data.examples)
    if edition and not trecis_types.is_ontology(classifier.taxonomy.types):
        raise TocsinError(f"model {classifier.name} does not predict TREC-IS types; omit --edition")
    taxonomy = (_load_taxonomy(labeled_data, edition) if edition else None) or classifier.taxonomy
    examples = LabelResolver(taxonomy).resolve_examples(labeled_data.examples)
    batches = list(batched((example.text for example in examples), TEXTS_PER_PROGRESS_UPDATE, strict=False))
    predictions = [
        prediction for batch in track_progress(batches, "Scoring") for prediction in classifier.predict(batch)
    ]
    judged_as_served = None
    if calibration := classifier.manifest.calibration:
        if calibration.f1_threshold:
            served_run = build_run(examples, predictions, classifier.taxonomy)
            judged_as_served = JudgedRun.from_run(examples, served_run, taxonomy, edition)
        thresholds = shift_thresholds(
            calibration.f1_threshold or calibration.threshold, classifier.sensitivity
        )
        predictions = [_select_types(prediction, thresholds) for prediction in predictions]
    run = build_run(examples, predictions, classifier.taxonomy)
    judged = JudgedRun.from_run(examples, run, taxonomy, edition)
    return EvaluationResult(
        examples, predictions, judged, run, labeled_data.topics_by_event, judged_as_served
    )


def _select_types(prediction: Prediction, thresholds: Floats) -> Prediction:
    """The metrics count each type separately, so this applies the thresholds alone and orders by score."""
    scores = prediction.scores
    passed = [name for name, threshold in zip(scores, thresholds, strict=True) if scores[name] >= threshold]
    types = sorted(passed, key=scores.__getitem__, reverse=True) or [max(scores, key=scores.__getitem__)]
    return prediction.model_copy(update={"types": types, "type": types[0]})


def check_training_overlap(model_directory: Path, examples: Sequence[Example]) -> None:
    fingerprints = np.array([example.fingerprint for example in examples], np.uint64)
    overlap = np.isin(fingerprints, Manifest.read(model_directory).load_fingerprints(model_directory))
    if overlap.any():
        raise TocsinError(
            f"the model was trained on {overlap.sum():,} of these {len(examples):,} posts "
            f"(first at {examples[int(overlap.argmax())].position}), which would inflate its metrics; "
            "evaluate it on other posts, or pass --allow-overlap"
        )


def _load_taxonomy(labeled_data: LabeledData, edition: int | None) -> Taxonomy | None:
    if labeled_data.taxonomy_file:
        return read_taxonomy(labeled_data.taxonomy_file)
    if edition is None:
        return None
    names = trecis_types.get_edition_types(edition)
    # The 2019-A ontology has no Location, so its scorer averages over the other 24 types.
    if edition == 2019 and {example.event for example in labeled_data.examples} <= trecis_types.EVENTS_2019A:
        names = [name for name in names if name != "Report-Location"]
    return Taxonomy.from_paths(tuple(name.split("-")) for name in names)
