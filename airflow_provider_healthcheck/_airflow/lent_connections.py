"""A team's own connection, for that team's triggerer. Airflow gives a callback only the connections of no team.

It travels under Airflow's Fernet key, as it is stored, since Airflow logs the arguments of a callback that fails.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from airflow.models.connection import Connection as StoredConnection
from airflow.models.crypto import get_fernet
from airflow.sdk import Connection
from airflow.sdk.execution_time.context import _preset_connections
from sqlalchemy import select
from sqlalchemy.orm import Session

CONNECTION_FIELDS = ("conn_id", "conn_type", "host", "schema", "login", "password", "port", "extra")
WITHHELD = "withheld"
"""In place of the connection, where there is no key to encrypt it with."""


def lend_connection(session: Session, conn_id: str, team: str) -> str | None:
    """``None`` unless Airflow's database has it as that team's."""
    query = select(StoredConnection).where(StoredConnection.conn_id == conn_id, StoredConnection.team_name == team)
    if (stored := session.scalar(query)) is None:
        return None
    if not get_fernet().is_encrypted:
        return WITHHELD
    return str(
        get_fernet().encrypt(json.dumps({name: getattr(stored, name) for name in CONNECTION_FIELDS}).encode()).decode()
    )


@contextmanager
def using_lent(lent: str | None) -> Iterator[None]:
    """Hooks that are made in this block, on this thread, find the connection."""
    connection = Connection(**json.loads(get_fernet().decrypt(lent.encode()))) if lent else None
    token = _preset_connections.set({connection.conn_id: connection} if connection else None)
    try:
        yield
    finally:
        _preset_connections.reset(token)
