"""`tocsin purge`"""

import sys
from typing import Annotated

from typer import BadParameter, Option

from tocsin.cli.options import ArchiveOption, SchemaOption, parse_duration_option


def purge(
    archive: ArchiveOption,
    schema: SchemaOption = None,
    older_than: Annotated[
        int | None,
        Option(
            metavar="SPAN", parser=parse_duration_option, help="Erase posts written longer ago: 12h, 30d."
        ),
    ] = None,
    key: Annotated[
        list[str] | None, Option("--key", metavar="KEY", help="Erase this post and its reposts. Repeatable.")
    ] = None,
    author: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Erase the posts of this handle or id, and their reposts. Repeatable."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the count, and erase nothing.")] = False,
) -> None:
    """Erase posts from the archive, the topics and a replay's files."""
    if [older_than is not None, bool(key), bool(author)].count(True) != 1:
        raise BadParameter("give exactly one of --older-than, --key and --author.")
    if not all(name.removeprefix("@").strip() for name in author or ()):
        raise BadParameter("must not be empty.", param_hint="--author")

    from pydantic import ValidationError

    from tocsin.archive import Archive
    from tocsin.archive.deletions import build_deletion
    from tocsin.archive.purge import purge_by_age, purge_by_author, purge_by_key
    from tocsin.stream.replay.output_directory import refresh_output_directories

    try:
        deletions = list(map(build_deletion, key or ()))
    except ValidationError:
        raise BadParameter(
            "must be a record's `key`, like x:1229269797376096687.", param_hint="--key"
        ) from None
    with Archive(archive, schema, read_only=dry_run, must_exist=True) as open_archive:
        if older_than is not None:
            post_count = purge_by_age(open_archive, older_than, dry_run=dry_run)
        elif author:
            post_count = purge_by_author(open_archive, author, dry_run=dry_run)
        else:
            post_count = purge_by_key(open_archive, deletions, dry_run=dry_run)
        print(f"Posts that would be erased: {post_count:,}." if dry_run else f"Posts erased: {post_count:,}.")
        if not dry_run:
            refresh_output_directories(open_archive)
            if post_count and open_archive.count_pending():
                print("Their tombstones are queued for a worker to send.", file=sys.stderr)
