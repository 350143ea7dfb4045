"""Exports the students as model directories, and gives them a calibration and thresholds."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from tocsin.model.datasets.corpora.base import GOODS, RESCUE, TYPES, Sample
from tocsin.model.datasets.examples import Dataset, Example, Floats
from tocsin.model.locations.spans import strip_markup
from tocsin.model.manifest import Calibration, Manifest, sigmoid
from tocsin.model.nn.network import Network
from tocsin.model.runtime.base import submit_rows
from tocsin.model.runtime.devices import open_runtime
from tocsin.model.text.tokenization import encode_first_windows
from tocsin.model.training.bundle.splits import Split, SplitSample
from tocsin.model.training.calibration import fit_platt_scaling, select_f1_threshold
from tocsin.model.training.initialization import Model
from tocsin.model.training.saving import save_model
from tocsin.schemas.taxonomy import Taxonomy

# The cost of missing a post of each type, in false alarms. The optimal threshold is 1 / (1 + cost).
MISS_COSTS = {
    RESCUE: 24,
    GOODS: 7,
    "MovePeople": 4,
    "EmergingThreats": 4,
    "NewSubEvent": 4,
    "ServiceAvailable": 3,
}
DEFAULT_MISS_COST = 1.25
TRECIS_WEIGHTS = {"trecis-2018": 0.25, "trecis-2019": 1.0}  # the assessors of 2018 had an older ontology
REFERENCE_QUANTILE = 0.95


def export_student(
    network: Network,
    tokenizer: Tokenizer,
    taxonomy: Taxonomy,
    samples: Sequence[Sample],
    output_directory: Path,
) -> None:
    examples = [
        Example(sample.id, strip_markup(sample.text), (), priority=0.25)
        for sample in samples
        if sample.corpus not in ("parallel", "paragraphs")
    ]
    model = Model(network, tokenizer, taxonomy, {})
    save_model(model, Dataset.from_examples(examples, taxonomy), None, output_directory)


def publish_models(
    directories: Sequence[Path], samples: Sequence[SplitSample], output_directory: Path
) -> None:
    """Calibrate each model on what the earlier models scored for posts that were held out from them.

    The validation model, which only guides the choice of settings, is calibrated on its own held-out posts.
    """
    languages = sorted({sample.lang for _, sample in samples if sample.corpus == "invented" and sample.lang})
    reference = [
        sample for split, sample in samples if split == Split.HELD_OUT and sample.corpus == "crisislex"
    ]
    held_out: list[Sample] = []
    centered_logits = np.zeros((0, len(TYPES)), np.float32)
    for split, directory in zip(Split, directories, strict=False):
        # A model that lacks the events rich in a type scores it low everywhere, so logits are pooled
        # relative to each model's level on the same reference posts.
        level = np.quantile(compute_logits(directory, reference), REFERENCE_QUANTILE, axis=0)
        level[np.isin(TYPES, (RESCUE, GOODS))] = 0  # the same invented posts and messages anchor these
        unseen = [s for sample_split, s in samples if sample_split == split + 1 < Split.HELD_OUT]
        unseen = [sample for sample in unseen if sample.corpus != "invented"]
        pool_size = len(held_out) or len(unseen)
        if unseen:
            held_out += unseen
            centered_logits = np.vstack([centered_logits, compute_logits(directory, unseen) - level])
        manifest = Manifest.read(directory)
        manifest.languages = languages
        manifest.calibration = _fit_calibration(centered_logits[:pool_size] + level, held_out[:pool_size])
        manifest.write(directory, "trecis" if split == Split.FINAL else directory.name)
    shutil.copytree(directories[-1], output_directory, dirs_exist_ok=True)


def compute_logits(directory: Path, samples: Sequence[Sample]) -> Floats:
    """Run the int8 graph that serves."""
    manifest = Manifest.read(directory)
    texts = [strip_markup(sample.text) for sample in samples]
    rows = encode_first_windows(manifest.load_tokenizer(directory), texts, manifest.recipe)
    return submit_rows(open_runtime(directory, manifest, "cpu"), rows, explain=False).result().logits


def _fit_calibration(logits: Floats, samples: Sequence[Sample]) -> Calibration:
    """The request types are scaled on every corpus of real posts, and the other types on TREC-IS."""
    trecis_weights = np.array([TRECIS_WEIGHTS.get(sample.corpus, 0) for sample in samples], np.float32)
    slopes, offsets, f1_thresholds = [], [], []
    for name, type_logits in zip(TYPES, logits.T, strict=True):
        targets = np.array([sample.targets.get(name, np.nan) for sample in samples], np.float32)
        weights = np.ones_like(targets) if name in (RESCUE, GOODS) else trecis_weights
        slope, offset = fit_platt_scaling(type_logits, targets, weights)
        slopes.append(slope)
        offsets.append(offset)
        f1_thresholds.append(
            select_f1_threshold(sigmoid(slope * type_logits + offset), targets, trecis_weights)
        )
    thresholds = [round(1 / (1 + MISS_COSTS.get(name, DEFAULT_MISS_COST)), 4) for name in TYPES]
    return Calibration(slope=slopes, offset=offsets, threshold=thresholds, f1_threshold=f1_thresholds)
