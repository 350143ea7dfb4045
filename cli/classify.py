"""`tocsin classify`"""

import sys
from typing import Annotated

from typer import Argument, BadParameter, Option

from tocsin.cli.options import (
    DatesOption,
    Device,
    DeviceOption,
    EncodingOption,
    EventOption,
    ExplainOption,
    ModelOption,
    SensitivityOption,
    TextColumnOption,
)
from tocsin.cli.output import handle_output_errors

MAX_WARNING_COUNT = 20


def classify(
    files: Annotated[
        list[str] | None,
        Argument(metavar="[FILE]...", help="JSON, CSV, .xlsx or plain text. Default: standard input."),
    ] = None,
    text: Annotated[str | None, Option("--text", help="Score this one text.")] = None,
    event: EventOption = None,
    encoding: EncodingOption = None,
    text_column: TextColumnOption = None,
    dates: DatesOption = None,
    explain: ExplainOption = False,
    sensitivity: SensitivityOption = 0.0,
    model: ModelOption = None,
    device: DeviceOption = Device.auto,
) -> None:
    """Score posts, and print one JSON line for each, in input order."""
    if text is not None and files:
        raise BadParameter("give either --text or files, not both.")

    from tocsin.cli.memory import configure_allocator
    from tocsin.ingest.files import ReadOptions, parse_text_argument, read_records
    from tocsin.schemas.records import DeadLetter, Scored, Triage, serialize_record
    from tocsin.stream.pipeline import run_pipeline
    from tocsin.stream.processor import Processor, RecordCounts, ScoringOptions
    from tocsin.stream.service.signals import handle_stop_signals

    counts = RecordCounts()

    def print_batch(batch: list[Scored]) -> None:
        with handle_output_errors():
            sys.stdout.buffer.writelines(
                serialize_record(record) + b"\n" for record in batch if isinstance(record, Triage)
            )
        dead_letters = [record for record in batch if isinstance(record, DeadLetter)]
        for letter in dead_letters[: max(0, MAX_WARNING_COUNT - counts.rejected)]:
            print(f"tocsin: rejected {letter.position}: {letter.detail}", file=sys.stderr)
        counts.add_records(batch)

    configure_allocator()
    read_options = ReadOptions(event=event, encoding=encoding, text_column=text_column, dates=dates)
    with handle_stop_signals() as stop_event:
        records = (
            read_records(files or ["-"], read_options, stop_event)
            if text is None
            else [parse_text_argument(text, read_options)]
        )
        processor = Processor.load(ScoringOptions(model, device, sensitivity, explain))
        if text is None and not files and sys.stdin.isatty():
            print("Type one post per line. Press Ctrl-D to finish.", file=sys.stderr)
        run_pipeline(records, processor.process_batch, print_batch)
    if counts.rejected or counts.deleted or counts.skipped:
        print(f"tocsin: {counts}", file=sys.stderr)
