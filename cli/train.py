"""`tocsin train`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from tocsin.cli.options import Device, DeviceOption, EncodingOption, LabelColumnOption, TextColumnOption
from tocsin.schemas.errors import require_extra


def train(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Labelled posts: CSV, .xlsx or JSON.")],
    out: Annotated[Path, Option(metavar="DIR", help="The model directory to write.")],
    taxonomy: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="The label taxonomy, as YAML or JSON.", show_default="the bundled model's"
        ),
    ] = None,
    recipe: Annotated[
        str,
        Option(
            metavar="NAME",
            help="default fine-tunes the bundled encoder. From the papers: "
            "two-step, non-le, non-hier, transfer, cled, cled-cluster, cled-direct, cled-transformer, "
            "and cled-no-cl, -ek, -pre, -reference or -routing.",
        ),
    ] = "default",
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="KEY=VALUE",
            envvar="TOCSIN_SET",
            help="Override a recipe field, as in epochs=5. Repeatable.",
        ),
    ] = None,
    device: DeviceOption = Device.auto,
    encoding: EncodingOption = None,
    text_column: TextColumnOption = None,
    label_column: LabelColumnOption = None,
) -> None:
    """Train a model on labelled files. Run it again to resume after an interruption."""
    from tocsin.ingest.files import ReadOptions
    from tocsin.model.datasets.labeled_files import build_training_data, read_labeled_files
    from tocsin.model.training.recipes import build_recipe

    try:
        configured_recipe = build_recipe(recipe, settings or [])
    except ValueError as error:
        raise BadParameter(f"{error}.") from error
    labeled_data = read_labeled_files(
        files, ReadOptions(encoding=encoding, text_column=text_column), label_column
    )
    dataset, label_taxonomy = build_training_data(labeled_data, taxonomy)
    with require_extra("train", "Training"):
        from tocsin.model.training.fitting import train_model
    train_model(dataset, label_taxonomy, configured_recipe, out, device)
