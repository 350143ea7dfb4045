"""Translation of Filters to SQL conditions."""

from sqlalchemy import ColumnElement, Connection, FromClause, and_, false, func, or_

from tocsin.archive.bulk import encode_json, is_postgres
from tocsin.archive.filters import Filters
from tocsin.archive.queries.windows import Window
from tocsin.archive.tables import ANY_TYPE, counts

type Conditions = list[ColumnElement[bool]]


def build_label_conditions(connection: Connection, filters: Filters, table: FromClause) -> Conditions:
    """Match `event`, `intent`, `type` and `review`. `table` is `counts`, `entries` or its alias."""
    find_substring = func.strpos if is_postgres(connection) else func.instr
    conditions = [table.c.event == filters.event] if filters.event else []
    if filters.intent:
        conditions.append(find_substring(table.c.intents, encode_json(filters.intent)) > 0)
    if table is counts:
        conditions.append(counts.c.type == (filters.type or ANY_TYPE))
    elif filters.type:
        conditions.append(find_substring(table.c.types, encode_json(filters.type)) > 0)
    if filters.review:
        conditions.append(table.c.review)
    return conditions


def build_entry_conditions(
    connection: Connection, filters: Filters, window: Window, table: FromClause, *, use_time_index: bool
) -> Conditions:
    """Match the labels, every search term and `window`. `table` is `entries` or an alias of it."""
    at = table.c.at if use_time_index else disable_index(table.c.at)
    return [
        *build_label_conditions(connection, filters, table),
        *(table.c.words.contains(term, autoescape=True) for term in filters.search_terms),
        or_(false(), *(and_(at >= times.start, at < times.stop) for times in window.ranges)),
    ]


def disable_index[T](column: ColumnElement[T]) -> ColumnElement[T]:
    """Return an equal expression for which the query planner cannot use the index on `column`."""
    return column + 0
