"""Shared by the two papers' benchmarks: cached training and evaluation, and metric formatting."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

from tocsin.ingest.files import ReadOptions
from tocsin.model import Classifier
from tocsin.model.datasets.examples import Dataset
from tocsin.model.datasets.labeled_files import build_training_data, read_labeled_files
from tocsin.model.evaluation.evaluator import evaluate_model, evaluate_run_file
from tocsin.model.evaluation.metrics import JudgedRun, Metrics, compute_bootstrap_intervals, flatten_metrics
from tocsin.model.manifest import MANIFEST_FILE
from tocsin.model.nn.tensors import use_mixed_precision
from tocsin.model.runtime.devices import select_device
from tocsin.model.training.fitting import train_model
from tocsin.model.training.recipes import Recipe
from tocsin.schemas.taxonomy import Taxonomy


@dataclass
class Experiment:
    """Caches models and run files in `work_directory`, so tables share them and a command can resume."""

    train_file: Path
    test_file: Path
    taxonomy_file: Path
    edition: int | None
    work_directory: Path

    def load_dataset(self, path: Path) -> tuple[Dataset, Taxonomy]:
        return build_training_data(read_labeled_files([path], ReadOptions()), self.taxonomy_file)

    def train_recipe(self, name: str, recipe: Recipe) -> Path:
        model_directory = self.work_directory / name
        if not (model_directory / MANIFEST_FILE).exists():
            train_model(*self.load_dataset(self.train_file), recipe, model_directory)
        return model_directory

    def evaluate_recipe(self, name: str, recipe: Recipe) -> JudgedRun:
        test_data, run_file = (
            read_labeled_files([self.test_file], ReadOptions()),
            self.work_directory / f"{name}.run",
        )
        test_data.taxonomy_file = self.taxonomy_file
        if not run_file.exists():
            classifier = Classifier.load(self.train_recipe(name, recipe))
            with use_mixed_precision(torch.device(select_device("auto"))):
                evaluate_model(test_data, classifier, self.edition).write_run(run_file)
        return evaluate_run_file(test_data, run_file, self.edition)


def format_metric_cells(
    judged: JudgedRun, metric_function: Callable[[JudgedRun], Metrics], percent: bool = False
) -> dict[str, str]:
    """Format each metric with the half-width of its 95% interval."""
    intervals = compute_bootstrap_intervals(judged, metric_function)
    scale, decimals = (100, 1) if percent else (1, 3)
    cells = {}
    for name, value in flatten_metrics(metric_function(judged)).items():
        lower, upper = intervals[name]
        cells[name] = f"{value * scale:.{decimals}f} ± {(upper - lower) / 2 * scale:.{decimals}f}"
    return cells
