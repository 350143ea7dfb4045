"""`tocsin rescore`"""

from typing import Annotated

from typer import Option

from tocsin.cli.options import (
    ArchiveOption,
    Device,
    DeviceOption,
    SavedExplainOption,
    SavedModelOption,
    SavedSensitivityOption,
    SchemaOption,
)
from tocsin.schemas.errors import TocsinError


def rescore(
    archive: ArchiveOption,
    schema: SchemaOption = None,
    model: SavedModelOption = None,
    sensitivity: SavedSensitivityOption = None,
    explain: SavedExplainOption = None,
    device: DeviceOption = Device.auto,
    publish: Annotated[
        bool,
        Option(
            "--publish", help="Also have the workers replace each changed post in the topics that have it."
        ),
    ] = False,
) -> None:
    """Score the archived posts again, with another model or other options."""
    from tocsin.archive import Archive
    from tocsin.cli.memory import configure_allocator
    from tocsin.cli.replay_report import print_summary, show_progress
    from tocsin.stream.replay.output_directory import refresh_output_directories
    from tocsin.stream.replay.saved_options import SavedOptions, save_options
    from tocsin.stream.rescoring import rescore_archive
    from tocsin.stream.service.signals import handle_stop_signals

    configure_allocator()
    with handle_stop_signals() as stop_event, Archive(archive, schema, must_exist=True) as open_archive:
        if model is None and open_archive.has_published_posts():
            raise TocsinError(
                "Workers write to this archive, and it does not record their model's directory. "
                "Pass --model DIR, or --model bundled."
            )
        processor = SavedOptions.read(open_archive).load_processor(model, device, sensitivity, explain)
        save_options(open_archive, processor)
        with show_progress() as report_progress:
            counts = rescore_archive(open_archive, processor, stop_event, report_progress, publish=publish)
        is_interrupted = stop_event.is_set()
        refresh_output_directories(open_archive)
    print_summary(f"Posts rescored with {processor.classifier.name}: {counts}.\n")
    if is_interrupted:
        raise TocsinError("Stopped before the last post. Run this again to rescore the others.")
