"""Tables 2 and 3 of Wang et al. (2021), on samples: `python -m benchmarks.cled DATA TABLE...`"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import typer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.papers import Experiment, format_metric_cells
from tocsin.model.datasets.runs import Answer
from tocsin.model.evaluation.metrics import JudgedRun, compute_classification_metrics
from tocsin.model.evaluation.report import format_markdown_table
from tocsin.model.text.tokenization import build_content_word_normalizer
from tocsin.model.training.recipes import RECIPES, Recipe

type Evaluator = Callable[[Experiment], JudgedRun]

BASELINE_NAME = "TF-IDF SVM"
TABLE_2_ROWS = BASELINE_NAME, "cled", "cled-cluster", "cled-direct", "cled-transformer"
# The paper's overall accuracy on the full corpus.
PUBLISHED_TABLE_2 = {
    "wos": {"cled": 84.4, "cled-cluster": 85.1},
    "dbpedia": {"cled": 95.3, "cled-cluster": 95.4},
}
PUBLISHED_TABLE_3 = {None: 84.4, "CL": 84.1, "EK": 84.0, "PRE": 84.0, "reference": 84.2, "routing": 84.2}


def get_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise typer.BadParameter(f"unknown recipe {name!r}; choose from {', '.join(RECIPES)}")
    return RECIPES[name]


def build_recipe_evaluator(name: str, recipe: Recipe) -> Evaluator:
    return partial(Experiment.evaluate_recipe, name=name, recipe=recipe)


def evaluate_baseline(experiment: Experiment) -> JudgedRun:
    train_data, taxonomy = experiment.load_dataset(experiment.train_file)
    test_data, _ = experiment.load_dataset(experiment.test_file)
    vectorizer = TfidfVectorizer(
        preprocessor=build_content_word_normalizer().normalize_str, sublinear_tf=True
    )
    svm = make_pipeline(vectorizer, LinearSVC(random_state=0)).fit(
        train_data.texts, train_data.targets.argmax(1)
    )
    leaves = [taxonomy.leaves[index] for index in svm.predict(test_data.texts)]
    run = {
        example.id: Answer((leaf.name,), path=leaf.path)
        for example, leaf in zip(test_data.examples, leaves, strict=True)
    }
    return JudgedRun.from_run(test_data.examples, run, taxonomy, None)


def build_table(
    data_directory: Path,
    work_directory: Path,
    corpus: str,
    evaluators: dict[str, Evaluator],
    published_accuracy: dict[str, float],
) -> str:
    files = (
        data_directory / "htc" / corpus / name
        for name in ("train.jsonl.gz", "test.jsonl.gz", "taxonomy.json")
    )
    experiment = Experiment(*files, edition=None, work_directory=work_directory / corpus)
    rows = []
    for name, evaluate_row in evaluators.items():
        cells = format_metric_cells(evaluate_row(experiment), compute_classification_metrics, percent=True)
        *accuracy_cells, _ = cells.values()
        rows.append([name, *accuracy_cells, str(published_accuracy.get(name, ""))])
    level_headers = [f"Level {level}" for level in range(1, len(accuracy_cells))]
    return format_markdown_table([corpus, *level_headers, "Overall", "Paper, full corpus"], rows)


def main(
    data_directory: Path,
    tables: list[int],
    work: Path = Path("runs/cled"),
    corpus: list[str] = list(PUBLISHED_TABLE_2),  # noqa: B006
    ablate: str = "cled",
) -> None:
    """Table 2 uses each --corpus. Table 3 uses WOS, and ablates the recipe named by --ablate."""
    if 2 in tables:
        evaluators = {
            name: evaluate_baseline
            if name == BASELINE_NAME
            else build_recipe_evaluator(name, get_recipe(name))
            for name in TABLE_2_ROWS
        }
        for name in corpus:
            print(build_table(data_directory, work, name, evaluators, PUBLISHED_TABLE_2[name]), end="\n\n")
    if 3 in tables:
        evaluators, published_accuracy = {}, {}
        for component, accuracy in PUBLISHED_TABLE_3.items():
            name = f"{ablate} without {component}" if component else ablate
            evaluators[name] = build_recipe_evaluator(name, get_recipe(ablate).copy_with(without=component))
            published_accuracy[name] = accuracy
        print(build_table(data_directory, work, "wos", evaluators, published_accuracy))


if __name__ == "__main__":
    typer.run(main)
