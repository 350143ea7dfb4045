"""Bulk statements. On Postgres all values are bound as one parameter, so there is no limit on batch size."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

import orjson
from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Insert,
    Row,
    Select,
    Table,
    Text,
    Update,
    any_,
    bindparam,
    cast,
    column,
    func,
    select,
    update,
)
from sqlalchemy.dialects import postgresql, sqlite

type Rows = Sequence[dict[str, Any]]  # JSON-serializable values; every row has the same columns

_FETCH_SIZE = 1000


def encode_json(value: object) -> str:
    return orjson.dumps(value).decode()


def is_postgres(connection: Connection) -> bool:
    return connection.dialect.name == "postgresql"


def build_in_condition(
    connection: Connection, target: ColumnElement[str], values: Iterable[str]
) -> ColumnElement[bool]:
    if is_postgres(connection):
        return target == any_(cast(list(values), postgresql.ARRAY(Text)))
    return target.in_(select(build_value_table(connection, values)))


def build_value_table(connection: Connection, values: Iterable[str]) -> FromClause:
    """Return a table with `values` in its column `value`."""
    if is_postgres(connection):
        return func.unnest(cast(list(values), postgresql.ARRAY(Text))).table_valued("value").render_derived()
    return func.json_each(encode_json(list(values))).table_valued("value")


def insert_rows(
    connection: Connection,
    table: Table,
    rows: Rows,
    *,
    skip_existing: bool = False,
    replace_existing: bool = False,
    increment_column: str | None = None,
) -> None:
    """On a primary key conflict, skip the row, replace the existing one, or add to its `increment_column`."""
    if not rows:
        return
    names = list(rows[0])
    statement = postgresql.insert(table) if is_postgres(connection) else sqlite.insert(table)
    if skip_existing:
        statement = statement.on_conflict_do_nothing()
    elif replace_existing:
        values = {name: statement.excluded[name] for name in names if not table.c[name].primary_key}
        statement = statement.on_conflict_do_update(index_elements=table.primary_key, set_=values)
    elif increment_column:
        total = table.c[increment_column] + statement.excluded[increment_column]
        statement = statement.on_conflict_do_update(
            index_elements=table.primary_key, set_={increment_column: total}
        )
    if is_postgres(connection):
        connection.execute(statement.from_select(names, _build_recordset(table, rows)))
    else:
        _execute_many(connection, statement, names, rows)


def update_rows(connection: Connection, table: Table, rows: Rows, key: str = "key") -> None:
    """Set the given columns of the existing rows that have the same value in the column `key`."""
    if not rows:
        return
    names = [name for name in rows[0] if name != key]
    if is_postgres(connection):
        recordset = _build_recordset(table, rows)
        values = {name: recordset.c[name] for name in names}
        connection.execute(update(table).where(table.c[key] == recordset.c[key]).values(values))
    else:
        _execute_many(connection, update(table).where(table.c[key] == bindparam(key)), names, rows)


def stream_rows(connection: Connection, query: Select[*tuple[Any, ...]]) -> Iterator[Row[*tuple[Any, ...]]]:
    """Iterate over the result of `query` in constant memory."""
    return iter(connection.execute(query, execution_options={"yield_per": _FETCH_SIZE}))


def _build_recordset(table: Table, rows: Rows) -> FromClause:
    # Not COPY or a pipeline: a client suspended inside either never times out, and keeps the write lock.
    columns = [
        column(target.name, Text if target.type.python_type is str else target.type)
        for target in table.c[*rows[0]]
    ]
    recordset = func.json_to_recordset(cast(cast(encode_json(rows), Text), postgresql.JSON))
    return recordset.table_valued(*columns).render_derived(with_types=True)


def _execute_many(connection: Connection, statement: Insert | Update, names: list[str], rows: Rows) -> None:
    # Calls the driver directly: SQLAlchemy's parameter binding costs more than SQLite's write.
    compiled = statement.compile(connection, column_keys=names)
    get_parameters = itemgetter(*compiled.positiontup or ())
    connection.exec_driver_sql(str(compiled), list(map(get_parameters, rows)))
