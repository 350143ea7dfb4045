"""`tocsin replay`"""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from tocsin.cli.options import (
    DatesOption,
    Device,
    DeviceOption,
    EncodingOption,
    EventOption,
    JsonOption,
    PartitionsOption,
    PrefixOption,
    ReplicationOption,
    SavedExplainOption,
    SavedModelOption,
    SavedSensitivityOption,
    SchemaOption,
    TextColumnOption,
)
from tocsin.schemas.errors import TocsinError

if TYPE_CHECKING:
    from tocsin.schemas.records import Parsed
    from tocsin.stream.processor import RecordCounts


def replay(
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="JSON, CSV, .xlsx or plain text; - is standard input.")
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Output directory for the archive and topic files.")
    ] = None,
    # Not read from the environment, so that a test run cannot write to production by accident.
    archive: Annotated[
        str | None,
        Option(metavar="URL", allow_from_autoenv=False, help="Archive to Postgres, not to DIR/archive.db."),
    ] = None,
    kafka: Annotated[
        str | None,
        Option(metavar="HOST:PORT", allow_from_autoenv=False, help="Only feed the workers' input topic."),
    ] = None,
    speed: Annotated[
        float | None,
        Option(metavar="X", help="Sort the posts by time, and replay them at X times real time."),
    ] = None,
    event: EventOption = None,
    encoding: EncodingOption = None,
    text_column: TextColumnOption = None,
    dates: DatesOption = None,
    explain: SavedExplainOption = None,
    sensitivity: SavedSensitivityOption = None,
    model: SavedModelOption = None,
    device: DeviceOption = Device.auto,
    schema: SchemaOption = None,
    prefix: PrefixOption = "tocsin",
    partitions: PartitionsOption = None,
    replication: ReplicationOption = None,
    json: JsonOption = False,
) -> None:
    """Run files through the whole pipeline, or feed them to Kafka."""
    if bool(out) == bool(kafka) or (kafka and archive):
        raise BadParameter(
            "give --out DIR (optionally with --archive) to score locally, or only --kafka to feed workers."
        )
    if speed is not None and not speed > 0:
        raise BadParameter(f"must be greater than 0, got {speed:g}; 1 is real time.", param_hint="--speed")

    from tocsin.cli import replay_report as report
    from tocsin.ingest.files import ReadOptions, read_records
    from tocsin.stream.processor import Processor, RecordCounts
    from tocsin.stream.replay.pacing import pace_records
    from tocsin.stream.service.signals import handle_stop_signals

    start_time = time.monotonic()
    read_options = ReadOptions(event=event, encoding=encoding, text_column=text_column, dates=dates)
    read_errors: list[TocsinError] = []
    with handle_stop_signals() as stop_event:
        records = _defer_read_errors(read_records(files, read_options, stop_event), read_errors)
        if speed:
            records = pace_records(records, speed, stop_event, _print_notice)
        if kafka:
            from tocsin.stream.kafka.config import TopicConfig
            from tocsin.stream.kafka.connection import Connection
            from tocsin.stream.kafka.feed import produce_records

            counts, new_post_count = RecordCounts(), None
            topics = TopicConfig(prefix, partitions, replication)
            produce_records(_count_records(records, counts), Connection.from_servers(kafka), topics)
            summary = f"Sent to {topics.get_name('raw')}: {counts}\n"
        elif out:
            from tocsin.archive import Archive
            from tocsin.cli.memory import configure_allocator
            from tocsin.stream.replay.embedded import Replay
            from tocsin.stream.replay.output_directory import lock_output_directory, translate_write_errors
            from tocsin.stream.replay.saved_options import ModelNotFoundError, SavedOptions, save_options

            configure_allocator()
            with translate_write_errors(out), ExitStack() as cleanup:
                with lock_output_directory(out, stop_event, _print_notice):
                    open_archive = cleanup.enter_context(Archive(archive or str(out.absolute()), schema))
                processor: Processor | ModelNotFoundError
                try:
                    processor = SavedOptions.read(open_archive).load_processor(
                        model, device, sensitivity, explain
                    )
                    if save_options(open_archive, processor):
                        _print_notice(
                            "The model or its options changed. Earlier posts keep their scores: "
                            "`tocsin rescore` updates them."
                        )
                except ModelNotFoundError as error:
                    processor = error
                job = Replay(out, open_archive, processor)
                with report.show_progress() as report_progress:
                    job.run(records, report_progress)
                counts, new_post_count = job.counts, job.new_post_count
                summary = "" if json else report.format_summary(job, out, open_archive)
    if json:
        seconds = round(time.monotonic() - start_time, 3)
        summary = (
            dumps({"posts": counts.posts, "new": new_post_count, **vars(counts), "seconds": seconds}) + "\n"
        )
    if json or counts.posts or not read_errors:
        report.print_summary(summary)
    if read_errors:
        raise read_errors[0]


def _defer_read_errors(records: Iterable[Parsed], errors: list[TocsinError]) -> Iterator[Parsed]:
    """Append a read error to `errors`, so that the command fails only after storing the other files."""
    try:
        yield from records
    except TocsinError as error:
        errors.append(error)


def _count_records(records: Iterable[Parsed], counts: RecordCounts) -> Iterator[Parsed]:
    for record in records:
        counts.add_records([record])
        yield record


def _print_notice(message: str) -> None:
    print(message, file=sys.stderr)
