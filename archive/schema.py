"""Schema migration with Alembic."""

from io import StringIO
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Connection, MetaData, Table, Text, inspect, select
from sqlalchemy.dialects import postgresql
from sqlalchemy.schema import CreateSchema

from tocsin.archive.database import Database
from tocsin.archive.repairs import complete_withdrawals
from tocsin.archive.tables import metadata
from tocsin.schemas.errors import TocsinError

REVISIONS = ["0001", "0002", "0003"]  # listed here so that opening a current archive does not import Alembic
_version_table = Table("tocsin_version", MetaData(), Column("version_num", Text))


def migrate_schema(database: Database) -> bool:
    """Create or upgrade the tables, and return whether they changed. A current archive is only read."""
    database.require_utf8()
    with database.connect() as connection:
        if _read_revision(connection, database) == REVISIONS[-1]:
            return False
    with database.begin_write() as connection:
        revision = _read_revision(connection, database)
        if revision == REVISIONS[-1]:  # another process migrated while this one waited for the lock
            return False
        if revision is None:
            _prepare_schema(connection, database)
        _run_upgrade(database, connection=connection)
        if revision in ("0001", "0002"):
            complete_withdrawals(database, connection)
        connection.commit()
    return True


def require_schema(database: Database, *, allow_outdated: bool) -> None:
    """Raise unless the archive exists, at the latest revision unless `allow_outdated`. Creates nothing."""
    if database.sqlite_path and not database.sqlite_path.is_file():
        raise TocsinError(
            f"There is no archive at {database.name}. Set --archive to a replay's --out directory."
        )
    with database.connect() as connection:
        revision = _read_revision(connection, database)
    if revision is None:
        raise TocsinError(
            f"{database.name} does not have Tocsin's tables. Check --schema, or run `tocsin migrate`."
        )
    if revision != REVISIONS[-1] and not allow_outdated:
        raise TocsinError(f"An earlier Tocsin wrote the archive at {database.name}. Run `tocsin migrate`.")


def render_schema_sql(database: Database) -> str:
    """Return the DDL for a new archive, without connecting."""
    sql = StringIO()
    if database.schema:
        statement = CreateSchema(database.schema, if_not_exists=True)
        sql.write(f"{statement.compile(dialect=postgresql.dialect(paramstyle='named'))};\n\n")
    _run_upgrade(database, dialect_name=database.url.get_backend_name(), output_buffer=sql)
    return sql.getvalue()


def _read_revision(connection: Connection, database: Database) -> str | None:
    if not inspect(connection).has_table(_version_table.name, database.schema):
        return None
    revision = connection.scalar(select(_version_table))
    if revision and revision not in REVISIONS:
        raise TocsinError(
            f"A newer Tocsin wrote the archive at {database.name} (revision {revision}). Upgrade Tocsin."
        )
    return revision


def _prepare_schema(connection: Connection, database: Database) -> None:
    """Check that no table name is in use, and create the Postgres schema if it is missing."""
    inspector = inspect(connection)
    for name in metadata.tables:
        if inspector.has_table(name, database.schema):
            hint = "Choose another file." if database.sqlite_path else "Use a separate schema: --schema NAME."
            raise TocsinError(f"{database.name} has a table named {name} that Tocsin did not create. {hint}")
    if database.schema and not inspector.has_schema(database.schema):
        connection.execute(CreateSchema(database.schema))


def _run_upgrade(database: Database, **context: Any) -> None:
    from alembic import command
    from alembic.config import Config

    context |= {"version_table": _version_table.name, "version_table_schema": database.schema}
    config = Config(attributes={"context": context})
    script_directory = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(script_directory).replace("%", "%%"))
    command.upgrade(config, "head", sql="connection" not in context)
