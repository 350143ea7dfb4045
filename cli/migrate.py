"""`tocsin migrate`"""

import sys
from typing import Annotated

from typer import Option

from tocsin.cli.options import ArchiveOption, SchemaOption


def migrate(
    archive: ArchiveOption,
    schema: SchemaOption = None,
    sql: Annotated[
        bool, Option("--sql", help="Print the SQL for a new archive, without connecting.")
    ] = False,
) -> None:
    """Create or upgrade the archive's tables, for workers whose role cannot."""
    from tocsin.archive import Archive

    if sql:
        print(Archive.render_schema_sql(archive, schema), end="")
    else:
        result = Archive.migrate_schema(archive, schema)
        state = "is now" if result.changed else "was already"
        print(f"The archive at {result.archive_name} {state} up to date.", file=sys.stderr)
