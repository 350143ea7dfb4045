"""`tocsin evaluate`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from tocsin.cli.options import (
    Device,
    DeviceOption,
    EncodingOption,
    JsonOption,
    LabelColumnOption,
    ModelOption,
    SensitivityOption,
    TextColumnOption,
)
from tocsin.schemas.errors import require_extra


def evaluate(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...", help="Labelled files, or TREC-IS assessor, event, topic and ontology files."
        ),
    ],
    model: ModelOption = None,
    run: Annotated[
        Path | None, Option(metavar="FILE", help="Score this run file instead of a model.")
    ] = None,
    edition: Annotated[
        int | None, Option(metavar="YEAR", min=2018, max=2021, help="Use the TREC-IS metrics of this year.")
    ] = None,
    taxonomy: Annotated[
        Path | None, Option(metavar="FILE", help="The taxonomy for --run or --edition.")
    ] = None,
    write_run: Annotated[
        Path | None, Option(metavar="FILE", help="Write the model's predictions as a run file.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="DIR", help="Write tables, intervals and plots.")] = None,
    allow_overlap: Annotated[
        bool, Option("--allow-overlap", help="Allow posts from the model's training data.")
    ] = False,
    json: JsonOption = False,
    device: DeviceOption = Device.auto,
    sensitivity: SensitivityOption = 0.0,
    encoding: EncodingOption = None,
    text_column: TextColumnOption = None,
    label_column: LabelColumnOption = None,
) -> None:
    """Score a model, or a run file, against labelled files."""
    if run and (model or write_run):
        raise BadParameter("--run cannot be combined with --model or --write-run.")

    import orjson

    from tocsin.ingest.files import ReadOptions
    from tocsin.model import Classifier
    from tocsin.model.datasets.labeled_files import read_labeled_files
    from tocsin.model.evaluation.evaluator import check_training_overlap, evaluate_model, evaluate_run_file
    from tocsin.model.evaluation.metrics import compute_metrics, format_metrics
    from tocsin.model.manifest import BUNDLED_DIRECTORY

    if report:
        with require_extra("train", "--report"):
            from tocsin.model.evaluation.attention_plots import write_attention_plots
            from tocsin.model.evaluation.report import write_report
        report.mkdir(parents=True, exist_ok=True)

    labeled_data = read_labeled_files(
        files, ReadOptions(encoding=encoding, text_column=text_column), label_column
    )
    labeled_data.taxonomy_file = taxonomy or labeled_data.taxonomy_file
    served_metrics = None
    if run:
        judged = evaluate_run_file(labeled_data, run, edition)
    else:
        model_directory = model or BUNDLED_DIRECTORY
        if not allow_overlap:
            check_training_overlap(model_directory, labeled_data.examples)
        result = evaluate_model(labeled_data, Classifier.load(model_directory, device, sensitivity), edition)
        judged = result.judged
        served_metrics = result.judged_as_served and compute_metrics(result.judged_as_served)
        if write_run:
            result.write_run(write_run)
        if report:
            write_attention_plots(model_directory, *result.select_plot_example(), report)
    if report:
        write_report(judged, report)
    metrics = compute_metrics(judged)
    if json:
        print(orjson.dumps(metrics | {"serving": served_metrics} if served_metrics else metrics).decode())
    elif served_metrics:
        print(f"At the thresholds for F1, which --write-run and --report use:\n{format_metrics(metrics)}\n")
        print(f"At the thresholds that classify, replay and worker use:\n{format_metrics(served_metrics)}")
    else:
        print(format_metrics(metrics))
