"""Inserts that tolerate a row being there already, in each database's own spelling."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_core import to_json
from sqlalchemy import JSON, Select, Table, Text, cast, func, literal, literal_column, select
from sqlalchemy.dialects import mysql, postgresql, sqlite
from sqlalchemy.orm import Session

Rows = Sequence[Mapping[str, Any]]


def insert_new(session: Session, table: Table, rows: Rows) -> None:
    """Insert the rows whose unique keys are not taken."""
    _insert(session, table, rows, replace=[])


def upsert(session: Session, table: Table, rows: Rows) -> None:
    """Insert the rows, or overwrite the given columns of those with the same primary key."""
    _insert(session, table, rows, replace=[name for name in rows[0] if not table.c[name].primary_key] if rows else [])


def _insert(session: Session, table: Table, rows: Rows, replace: list[str]) -> None:
    if not rows:
        return
    dialect, key = session.get_bind().dialect.name, list(table.primary_key)
    statement: Any
    if dialect == "mysql":
        statement = mysql.insert(table)
        changes = {name: statement.inserted[name] for name in replace} or {key[0].name: key[0]}
        statement = statement.on_duplicate_key_update(changes)
    else:
        statement = (postgresql if dialect == "postgresql" else sqlite).insert(table)
        changes = {name: statement.excluded[name] for name in replace}
        statement = (
            statement.on_conflict_do_update(index_elements=key, set_=changes)
            if changes
            else statement.on_conflict_do_nothing()
        )
    if dialect == "postgresql":
        session.execute(statement.from_select(list(rows[0]), _as_one_value(table, rows, distinct=bool(replace))))
    else:
        session.execute(statement, rows)


def _as_one_value(table: Table, rows: Rows, *, distinct: bool) -> Select[Any]:
    """The rows as a single JSON parameter, which costs a fraction of one parameter for each cell."""
    if distinct:
        # One statement may not update a row twice.
        rows = list({tuple(row[key.name] for key in table.primary_key): row for row in rows}.values())
    given = cast(literal(to_json(rows).decode(), Text), JSON)
    records = func.json_populate_recordset(literal_column(f"CAST(NULL AS {table.name})"), given)
    return select(records.table_valued(*rows[0]))
