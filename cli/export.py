"""`tocsin export`"""

import sys
from enum import StrEnum
from typing import Annotated

from typer import BadParameter, Option

from tocsin.cli.options import ArchiveOption, SchemaOption
from tocsin.cli.output import handle_output_errors


class ExportFormat(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    geojson = "geojson"


def export(
    archive: ArchiveOption,
    schema: SchemaOption = None,
    format: Annotated[
        ExportFormat, Option(help="GeoJSON includes only the posts with coordinates.")
    ] = ExportFormat.csv,
    event: Annotated[str | None, Option(help="Only posts of this event.")] = None,
    intent: Annotated[str | None, Option(help="Only posts with this intent, such as Request.")] = None,
    type: Annotated[str | None, Option(help="Only posts with this type, such as SearchAndRescue.")] = None,
    review: Annotated[bool, Option("--review", help="Only posts that need review.")] = False,
    search: Annotated[str | None, Option(metavar="WORDS", help="Only posts with all these words.")] = None,
    last: Annotated[
        str | None, Option(metavar="SPAN", help="Only this period before the newest post: 15m, 6h, 7d.")
    ] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="From this time, in UTC: 2024-05-17T09:30.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Up to, but not including, this time.")] = None,
) -> None:
    """Write the archive's posts to standard output, oldest first."""
    from tocsin.archive import Archive
    from tocsin.archive.export import export_posts
    from tocsin.archive.filters import Filters, InvalidFilterError

    labels = {"event": event, "intent": intent, "type": type, "review": review}
    try:
        filters = Filters.from_values(
            {**labels, "search": search, "last": last, "since": since, "until": until}
        )
    except InvalidFilterError as error:
        raise BadParameter(f"--{error}") from None
    with (
        Archive(archive, schema, read_only=True) as opened_archive,
        handle_output_errors(),
        open(sys.stdout.fileno(), "w", encoding="utf-8", newline="", closefd=False) as output,
    ):
        counts = export_posts(opened_archive, filters, format, output)
    message = f"Posts exported: {counts.written:,}."
    if counts.without_coordinates:
        message += f" Left out, with no coordinates: {counts.without_coordinates:,}."
    print(message, file=sys.stderr)
