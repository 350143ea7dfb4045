"""Labelled examples to a model directory: fitting, cross-validated calibration and saving."""

import shutil
from pathlib import Path

import numpy as np
import orjson
import torch

from tocsin.model.datasets.examples import Dataset, Example, Floats
from tocsin.model.manifest import Calibration, compute_checksum
from tocsin.model.nn.encoders import cache_hidden_states
from tocsin.model.nn.tensors import use_mixed_precision
from tocsin.model.runtime.base import submit_rows
from tocsin.model.runtime.devices import select_device
from tocsin.model.runtime.torch_runtime import TorchRuntime
from tocsin.model.text.tokenization import encode_first_windows
from tocsin.model.training.calibration import fit_calibration
from tocsin.model.training.initialization import Model, initialize_model
from tocsin.model.training.recipes import Recipe
from tocsin.model.training.saving import save_model
from tocsin.model.training.trainer import Trainer
from tocsin.schemas.errors import TocsinError
from tocsin.schemas.taxonomy import Taxonomy

CHECKPOINT_DIRECTORY = ".tocsin-checkpoints"
CALIBRATION_FOLDS = 3
MIN_EXAMPLES = 10
DESCRIPTION_REPEATS = 3
MIN_EXAMPLES_PER_EPOCH = 128


def train_model(
    data: Dataset, taxonomy: Taxonomy, recipe: Recipe, output_directory: Path, device: str = "auto"
) -> None:
    """Resumes from a checkpoint if the same call was interrupted."""
    if len(data) < MIN_EXAMPLES:
        raise TocsinError(f"training needs at least {MIN_EXAMPLES} examples, got {len(data)}; label more")
    fitter = Fitter(
        taxonomy, recipe, output_directory / CHECKPOINT_DIRECTORY, torch.device(select_device(device))
    )
    with cache_hidden_states():
        calibration = fitter.fit_cross_calibration(data) if recipe.multi_label else None
        model = fitter.fit(data, "Training")
    save_model(model, data, calibration, output_directory)
    shutil.rmtree(output_directory / CHECKPOINT_DIRECTORY)


class Fitter:
    def __init__(
        self, taxonomy: Taxonomy, recipe: Recipe, checkpoint_directory: Path, device: torch.device
    ) -> None:
        self.taxonomy, self.recipe, self.checkpoint_directory, self.device = (
            taxonomy,
            recipe,
            checkpoint_directory,
            device,
        )
        checkpoint_directory.mkdir(parents=True, exist_ok=True)

    def fit(self, data: Dataset, title: str) -> Model:
        if self.recipe.multi_label:  # a type with no examples is trained on its description
            counts = zip(self.taxonomy.leaves, np.nansum(data.targets, 0), strict=True)
            described = [Example("", leaf.text, (leaf.name,)) for leaf, count in counts if not count]
            data += Dataset.from_examples(described * DESCRIPTION_REPEATS, self.taxonomy)
            if not self.recipe.folds:  # a small dataset is repeated, to get enough optimizer steps
                data = sum([data] * (MIN_EXAMPLES_PER_EPOCH // len(data)), start=data)
        model = initialize_model(data, self.taxonomy, self.recipe, self.device)
        if self.recipe.pretrain_on_intents:
            model.network.head.load_state_dict(self._pretrain_readers(data), strict=False)
        model.held_out_f1 = tuple(Trainer(model, data).fit(self._get_checkpoint_path(data), title))
        return model

    def fit_cross_calibration(self, data: Dataset) -> Calibration:
        """Folds are whole events if there are enough, since the model will serve on unseen events."""
        if len(set(data.events)) >= 2 * CALIBRATION_FOLDS:
            folds = data.assign_event_folds(CALIBRATION_FOLDS)
        else:
            folds = data.assign_folds(CALIBRATION_FOLDS, self.recipe.seed)
        logits = np.zeros_like(data.targets)
        for fold in range(CALIBRATION_FOLDS):
            held_out = folds == fold
            model = self.fit(data[~held_out], f"Calibrating {fold + 1}/{CALIBRATION_FOLDS}")
            logits[held_out], _ = self.compute_outputs(model, data[held_out])
        return fit_calibration(logits, data)

    def compute_outputs(self, model: Model, data: Dataset) -> tuple[Floats, Floats]:
        rows = encode_first_windows(model.tokenizer, data.texts, self.recipe)
        runtime = TorchRuntime(model.network, self.device)
        with use_mixed_precision(self.device):
            logits, priority, _ = submit_rows(runtime, rows, explain=False).result()
        return logits, priority

    def _pretrain_readers(self, data: Dataset) -> dict[str, torch.Tensor]:
        roots = Taxonomy(labels=tuple(self.taxonomy.levels[0]))
        has_intent = np.array(
            [[leaf.path[0] == name for name in roots.types] for leaf in self.taxonomy.leaves]
        )
        by_intent = Dataset(data.examples, (data.targets @ has_intent).clip(max=1), data.priority)
        fitter = Fitter(
            roots, self.recipe.copy_with(pretrain_on_intents=False), self.checkpoint_directory, self.device
        )
        model = fitter.fit(by_intent, "Intents")
        return {name: value for name, value in model.network.head.state_dict().items() if "read_" in name}

    def _get_checkpoint_path(self, data: Dataset) -> Path:
        """The name is a checksum of every input, so a different call never resumes from it."""
        settings = orjson.dumps([self.recipe.model_dump(), self.taxonomy.model_dump(), data.examples])
        name = compute_checksum(settings) + compute_checksum(data.targets.tobytes() + data.priority.tobytes())
        return self.checkpoint_directory / f"{name}.safetensors"
