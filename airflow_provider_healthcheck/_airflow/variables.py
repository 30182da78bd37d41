"""Airflow's Variables and connections, as its servers reach them."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from airflow.models import connection
from airflow.models.variable import Variable
from airflow.sdk import Connection
from airflow.utils.sqlalchemy import build_upsert_stmt
from sqlalchemy import ColumnElement, delete, exists, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.lent_connections import CONNECTION_FIELDS
from airflow_provider_healthcheck._airflow.server import KeyTest, pages
from airflow_provider_healthcheck._airflow.teams import split_team


class StoredVariable(NamedTuple):
    id: int
    key: str
    text: str
    description: str
    team: str | None


def set_variable(session: Session, key: str, text: str, description: str, team: str | None = None) -> None:
    """``Variable.set`` would ask every secrets backend first, and leave the session in any process that ran a task."""
    variable = Variable(key=key, val=text)
    fields = {
        "val": variable._val,
        "is_encrypted": variable.is_encrypted,
        "description": description,
        "team_name": team,
    }
    session.execute(
        build_upsert_stmt(session.get_bind().dialect.name, Variable, ["key"], {"key": key, **fields}, fields)
    )


def variable_keys(session: Session, prefix: str) -> Sequence[str]:
    return session.scalars(select(Variable.key).where(Variable.key.startswith(prefix))).all()


def variable_teams(session: Session, prefix: str) -> dict[str, str | None]:
    return dict(session.execute(select(Variable.key, Variable.team_name).where(Variable.key.startswith(prefix))).all())


def variable_exists(key: ColumnElement[str]) -> ColumnElement[bool]:
    return exists().where(Variable.key == key)


def variable_pages(session: Session, wanted: KeyTest, size: int) -> Iterator[list[StoredVariable]]:
    for rows in pages(session, select(Variable.id, Variable).where(wanted(Variable.key)), Variable.id, -1, size):
        yield [StoredVariable(one.id, one.key, str(one.val), one.description or "", one.team_name) for _, one in rows]


def delete_variables(session: Session, keys: Collection[str]) -> None:
    if keys:
        session.execute(delete(Variable).where(Variable.key.in_(keys)))


def delete_read_variables(session: Session, variables: Collection[StoredVariable]) -> None:
    """By id, so that one which has since been made again under the same key stays."""
    session.execute(delete(Variable).where(Variable.id.in_([variable.id for variable in variables])))


def find_connection(name: str) -> Connection:
    """
    ``name`` is as ``teams_connection`` gives it.

    The Task SDK's lookup skips the database in a command such as ``airflow healthcheck doctor``.
    """
    conn_id, team = split_team(name)
    found = connection.Connection.get_connection_from_secrets(conn_id, team_name=team)
    return Connection(**{field: getattr(found, field) for field in CONNECTION_FIELDS})
