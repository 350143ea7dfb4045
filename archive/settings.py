"""Named values that belong to the whole archive."""

from uuid import uuid4

from sqlalchemy import Connection, select

from tocsin.archive.bulk import insert_rows
from tocsin.archive.tables import settings

CHANGE_ID = "change_id"  # replaced whenever stored text is changed or deleted
ERASED_CHANGE_ID = "erased_change_id"  # the CHANGE_ID at the last erasure of SQLite's free space


def get_setting(connection: Connection, key: str) -> str | None:
    return connection.scalar(select(settings.c.value).where(settings.c.key == key))


def set_setting(connection: Connection, key: str, value: str) -> None:
    insert_rows(connection, settings, [{"key": key, "value": value}], replace_existing=True)


def replace_change_id(connection: Connection) -> None:
    set_setting(connection, CHANGE_ID, uuid4().hex)
