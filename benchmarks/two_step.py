"""Tables 2, 3 and 4 of Miyazaki et al. (2019): `python -m benchmarks.two_step DATA TABLE...`"""

from functools import partial
from pathlib import Path

import numpy as np
import typer
from scipy import stats

from benchmarks.papers import Experiment, format_metric_cells
from tocsin.model.evaluation.metrics import compute_classification_metrics
from tocsin.model.evaluation.report import compute_mean_f1_by_intent, format_markdown_table
from tocsin.model.manifest import Manifest
from tocsin.model.nn.encoders import cache_hidden_states
from tocsin.model.training.recipes import RECIPES, TWO_STEP_RECIPE

TABLE_2_METRICS = "multi_type f1", "any_type f1", "any_type accuracy"
PUBLISHED_TABLE_2 = {
    "two-step": (0.152, 0.595, 0.446),
    "non-le": (0.152, 0.587, 0.439),
    "non-hier": (0.150, 0.570, 0.428),
    "transfer": (0.153, 0.583, 0.436),
}
# Macro F1, by (label_softmax, text_softmax).
PUBLISHED_TABLE_3 = {(True, False): 0.354, (True, True): 0.268, (False, True): 0.030, (False, False): 0.033}
TABLE_4_RECIPES = "two-step", "non-hier"
PUBLISHED_TABLE_4 = {
    "Request": (0.030, 0.037),
    "Report": (0.124, 0.125),
    "CallToAction": (0.180, 0.170),
    "Other": (0.228, 0.216),
}


def build_table_2(experiment: Experiment, seed_count: int) -> str:
    rows = []
    for name, published_values in PUBLISHED_TABLE_2.items():
        for seed in range(seed_count if name == "two-step" else 1):
            judged = experiment.evaluate_recipe(
                f"{name}-{seed}" if seed else name, RECIPES[name].copy_with(seed=seed)
            )
            cells = format_metric_cells(judged, compute_classification_metrics)
            row = [f"`{name}`", str(seed)]
            for metric, published_value in zip(TABLE_2_METRICS, published_values, strict=True):
                row += [cells[metric], f"{published_value:.3f}"]
            rows.append(row)
    return format_markdown_table(
        ["Recipe", "Seed", "Multi-type F1", "Paper", "Any-type F1", "Paper", "Accuracy", "Paper"], rows
    )


def build_table_3(experiment: Experiment, fold_count: int) -> str:
    rows = []
    for (label_softmax, text_softmax), published_f1 in PUBLISHED_TABLE_3.items():
        name, recipe = (
            "two-step",
            TWO_STEP_RECIPE.copy_with(label_softmax=label_softmax, text_softmax=text_softmax),
        )
        if recipe != TWO_STEP_RECIPE:  # otherwise reuse the model of table 2
            name = f"softmax-{label_softmax}-{text_softmax}-{fold_count}"
            recipe = recipe.copy_with(members=fold_count)
        f1 = Manifest.read(experiment.train_recipe(name, recipe)).held_out_f1[:fold_count]
        margin = stats.t.ppf(0.975, fold_count - 1) * stats.sem(f1)
        settings = ["softmax" if enabled else "none" for enabled in (label_softmax, text_softmax)]
        rows.append([*settings, f"{np.mean(f1):.3f} ± {margin:.3f}", f"{published_f1:.3f}"])
    return format_markdown_table(["Label attention", "Hierarchical attention", "Macro F1", "Paper"], rows)


def build_table_4(experiment: Experiment) -> str:
    two_step_cells, non_hier_cells = (
        format_metric_cells(experiment.evaluate_recipe(name, RECIPES[name]), compute_mean_f1_by_intent)
        for name in TABLE_4_RECIPES
    )
    rows = [
        [intent, two_step_cells[intent], f"{two_step_f1:.3f}", non_hier_cells[intent], f"{non_hier_f1:.3f}"]
        for intent, (two_step_f1, non_hier_f1) in PUBLISHED_TABLE_4.items()
    ]
    return format_markdown_table(["Intent", "`two-step`", "Paper", "`non-hier`", "Paper"], rows)


def main(
    data_directory: Path,
    tables: list[int],
    work: Path = Path("runs/two-step"),
    table_3_folds: int = 10,
    seeds: int = 3,
) -> None:
    """Table 2 trains `two-step` with --seeds seeds, and each baseline with one."""
    trecis_directory = data_directory / "trecis"
    experiment = Experiment(
        train_file=trecis_directory / "labelled" / "2018-train.jsonl.gz",
        test_file=trecis_directory / "labelled" / "2018-test.jsonl.gz",
        taxonomy_file=trecis_directory / "ontology" / "ITR-H.types.v2.json",
        edition=2018,
        work_directory=work,
    )
    table_builders = {
        2: partial(build_table_2, seed_count=seeds),
        3: partial(build_table_3, fold_count=table_3_folds),
        4: build_table_4,
    }
    with cache_hidden_states():
        for table in tables:
            print(f"Table {table}\n\n{table_builders[table](experiment)}\n")


if __name__ == "__main__":
    typer.run(main)
