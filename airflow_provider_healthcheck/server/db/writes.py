"""Inserts that tolerate a row being there already, in each database's own spelling."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Table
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
    session.execute(statement, rows)
