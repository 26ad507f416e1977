"""Read-only queries on the databases that the user bound. Needs `sql:NAME`."""

import datetime
from collections.abc import Sequence
from typing import Any

from wit_world.imports import sql

from ._errors import MortiseError, from_host

Param = bool | int | float | str | bytes | datetime.date | None


def query(
    database: str, statement: str, params: Sequence[Param] = (), *, first: int | None = None
) -> list[dict[str, Any]]:
    """Runs one statement, with `params` bound to $1, $2 and so on, and returns a dict for each row.

    `first` stops after that many rows. A result past the host's cap raises, and is never cut quietly.
    """
    with from_host():
        table = sql.query(database, statement, [_to_value(param) for param in params], first)
    if table.truncated and len(table.rows) != first:
        raise MortiseError(
            f"the result is too large after {len(table.rows)} rows; narrow the query"
        )
    if len(set(table.columns)) < len(table.columns):
        raise MortiseError("two columns have the same name; rename one with AS")
    return [dict(zip(table.columns, map(_from_value, row), strict=True)) for row in table.rows]


def databases() -> dict[str, str]:
    """The bound databases that this tool holds or may ask for, each with its dialect."""
    return {database.name: database.dialect for database in sql.databases()}


def _to_value(param: Param) -> sql.Value:
    match param:
        case None:
            return sql.Value_Null()
        case bool():
            return sql.Value_Boolean(param)
        case int():
            return sql.Value_Integer(param)
        case float():
            return sql.Value_Real(param)
        case bytes():
            return sql.Value_Blob(param)
        case _:
            return sql.Value_Text(str(param))


def _from_value(value: sql.Value) -> object:
    return None if isinstance(value, sql.Value_Null) else value.value
