"""Connections to Postgres or SQLite: URL parsing, transactions, the write lock and error translation."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError

from tocsin.schemas.errors import TocsinError

SQLITE_FILE_NAME = "archive.db"
_SQLITE_BUSY_TIMEOUT_SECONDS = 60
_SQLITE_CHECKPOINT_TIMEOUT_MS = 500
_POSTGRES_DEFAULTS = {
    "application_name": "tocsin",
    "connect_timeout": "10",
    "tcp_user_timeout": "30000",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "client_encoding": "utf8",
}
_WRITE_SETTINGS = {
    "idle_in_transaction_session_timeout": "5s",  # ends a suspended writer's session, releasing the lock
    "enable_seqscan": "off",  # with a LIMIT the planner prefers one, and reads all rows if none matches
    "jit": "off",  # the cost penalty of `enable_seqscan` would trigger it
}
_URL_HINT = "Use postgresql://USER:PASSWORD@HOST/DB."
# SQLSTATE classes: data exception, constraint violation, limit exceeded, exception raised by a trigger.
_DATA_ERROR_PREFIXES = ("22", "23", "54", "P0", "SQLITE_CONSTRAINT", "SQLITE_TOOBIG")
_DISK_FULL_CODES = ("53100", "SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
_INSUFFICIENT_PRIVILEGE_CODE = "42501"


class ArchiveUnavailableError(TocsinError):
    """The database failed for a reason unrelated to the records. Retry the same batch."""


class RecordRejectedError(TocsinError):
    """The database is available, and rejected at least one record of the batch."""


def parse_archive_url(address: str) -> URL:
    """Parse a database URL, a replay's directory or a SQLite path. Errors never include `address`."""
    if "://" not in address:
        path = Path(address)
        if not path.exists() and ("=" in address or "@" in address):  # a mistyped URL may contain a password
            raise TocsinError(f"--archive is not a URL or a directory. {_URL_HINT}")
        return URL.create("sqlite", database=str(path if path.is_file() else path / SQLITE_FILE_NAME))
    try:
        url = make_url(address)
    except ArgumentError, ValueError:
        raise TocsinError(f"The --archive URL is malformed. {_URL_HINT}") from None
    if url.get_backend_name() == "sqlite" and url.database:
        return url
    if url.get_backend_name() not in ("postgres", "postgresql"):
        raise TocsinError(
            "The --archive URL must start with postgresql:// or sqlite:/// and name a database."
        )
    if address.partition("?")[0].count("@") > 1 or "@" in f"{url.host}{url.database}":
        raise TocsinError("The --archive URL contains more than one @. In a password, encode it as %40.")
    return url.set(drivername="postgresql+psycopg", query=_POSTGRES_DEFAULTS | dict(url.query))


class Database:
    def __init__(self, address: str, schema: str | None = None) -> None:
        self.url = parse_archive_url(address)
        is_sqlite = self.url.get_backend_name() == "sqlite"
        self.sqlite_path = Path(self.url.database or "") if is_sqlite else None
        self.name = str(self.sqlite_path or self.url.set(query={}))  # str(URL) masks the password
        self.schema = None if is_sqlite else schema or None
        self._engine = (
            _create_sqlite_engine(self.url) if is_sqlite else _create_postgres_engine(self.url, self.schema)
        )

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise self._translate_error(error) from None  # the original message contains the row values

    @contextmanager
    def begin_snapshot(self) -> Iterator[Connection]:
        """Begin a read transaction whose statements all see the same committed state."""
        with self.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.sqlite_path else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            )
            yield connection

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """Begin a transaction that holds the archive's write lock. The caller commits it.

        Writes are serialized, so they cannot deadlock, and an insert cannot race with its post's deletion.
        """
        with self.connect() as connection:
            self.acquire_write_lock(connection)
            yield connection

    def acquire_write_lock(self, connection: Connection) -> None:
        if self.sqlite_path:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            settings = [func.set_config(name, value, True) for name, value in _WRITE_SETTINGS.items()]
            lock_name = func.concat("tocsin ", func.coalesce(self.schema, func.current_schema()))
            connection.execute(select(*settings, func.pg_advisory_xact_lock(func.hashtext(lock_name))))

    def require_utf8(self) -> None:
        if self.sqlite_path:
            return
        with self.connect() as connection:
            encoding = connection.scalar(select(func.current_setting("server_encoding")))
        if encoding != "UTF8":
            raise TocsinError(
                f"{self.name} has the encoding {encoding}, which cannot store every post. "
                "Use a database made with: CREATE DATABASE name ENCODING 'UTF8' TEMPLATE template0."
            )

    def enable_write_ahead_log(self) -> None:
        """Put SQLite in WAL mode, in which readers do not block the writer."""
        if self.sqlite_path:
            with self.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")

    def erase_deleted_data(self, *, wait_for_readers: bool) -> None:
        """Remove deleted text from SQLite's files. Postgres relies on autovacuum."""
        if not self.sqlite_path:
            return
        with self.connect() as connection:
            connection.exec_driver_sql("VACUUM")  # secure_delete misses the copies that a page split leaves
            if not wait_for_readers:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_SQLITE_CHECKPOINT_TIMEOUT_MS}")
            blocked = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {_SQLITE_BUSY_TIMEOUT_SECONDS * 1000}")
        if blocked:
            raise ArchiveUnavailableError(
                f"Cannot erase deleted text from {self.name}: another process has a read transaction open. "
                "Stop that process, then run this again."
            )

    def _translate_error(self, error: DBAPIError) -> TocsinError:
        code = getattr(error.orig, "sqlstate", None) or getattr(error.orig, "sqlite_errorname", "")
        error_type = type(error.orig).__name__
        if (
            code.startswith(_DATA_ERROR_PREFIXES) or error_type == "DataError"
        ):  # client-side errors have no code
            return RecordRejectedError(f"The archive refused it: {error_type} {code}".strip())
        if code in _DISK_FULL_CODES:
            hint = "Its disk is full or failing: free some space, then run this again."
        elif code == _INSUFFICIENT_PRIVILEGE_CODE:
            hint = (
                "Run `tocsin migrate` as a role that can create tables, and grant this role access to them."
            )
        elif self.sqlite_path:
            hint = "Check that it is Tocsin's SQLite file, in a writable directory."
        else:
            hint = "Check --archive, and that Postgres is running."
        cause = str(error.orig).partition("\n")[0].rstrip(".")
        return ArchiveUnavailableError(f"Cannot use the archive at {self.name}: {cause}. {hint}")


def _create_postgres_engine(url: URL, schema: str | None) -> Engine:
    return create_engine(
        url,
        pool_pre_ping=True,
        isolation_level="READ COMMITTED",  # statements after the lock must see the previous writer's commit
        connect_args={"prepare_threshold": None},  # a plan cached for an empty table is slow once it grows
        execution_options={"schema_translate_map": {None: schema}},
    )


def _create_sqlite_engine(url: URL) -> Engine:
    engine = create_engine(
        url, connect_args={"timeout": _SQLITE_BUSY_TIMEOUT_SECONDS, "isolation_level": None}
    )

    @event.listens_for(engine, "connect")
    def enable_secure_delete(connection: sqlite3.Connection, _: object) -> None:
        connection.execute("PRAGMA secure_delete = ON")

    return engine
