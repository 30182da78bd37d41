"""Airflow's sessions, migrations, metrics and listeners, as its servers reach them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from airflow._shared.observability.metrics import stats
from airflow._shared.observability.metrics.base_stats_logger import NoStatsLogger
from airflow.listeners.listener import get_listener_manager
from airflow.models.base import StringID
from airflow.settings import get_engine
from airflow.utils.db_manager import BaseDBManager
from airflow.utils.session import create_session
from sqlalchemy import ColumnElement, Row, Select, SQLColumnExpression, bindparam, func, select
from sqlalchemy import Connection as DatabaseConnection
from sqlalchemy.event import listen
from sqlalchemy.orm import Session, SessionTransaction

__all__ = ["BaseDBManager", "StringID", "get_engine", "stats"]
OWNER = "healthcheck"
"""Who Airflow says did what the provider did."""
Query = Select[*tuple[Any, ...]]
KeyTest = Callable[[SQLColumnExpression[str]], ColumnElement[bool]]
"""Makes a condition on a column of keys."""


@contextmanager
def transaction(longest_idle: timedelta | None = None) -> Iterator[Session]:
    """
    A session of our own, committed at the end. Airflow's default one is shared with whatever called us.

    PostgreSQL ends a transaction that has been idle for ``longest_idle``, so that a worker which hangs frees its locks.
    """

    def limit_idling(_session: Session, begun: SessionTransaction, connection: DatabaseConnection) -> None:
        if longest_idle and not begun.nested and connection.dialect.name == "postgresql":
            milliseconds = longest_idle // timedelta(milliseconds=1)
            connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = {milliseconds}")

    with create_session(scoped=False) as session:
        listen(session, "after_begin", limit_idling)
        yield session


@contextmanager
def migration_lock() -> Iterator[bool]:
    """
    The lock that ``airflow db migrate`` takes, if it is free. Airflow's own way to take it waits, and then raises.

    SQLite has none. There, the second of two migrations fails on its first statement.
    """
    from airflow.utils.db import DBLocks

    with get_engine().connect() as holder:
        if holder.dialect.name == "postgresql":
            yield bool(holder.scalar(select(func.pg_try_advisory_xact_lock(DBLocks.MIGRATIONS.value))))
        elif holder.dialect.name == "mysql":
            try:
                yield holder.scalar(select(func.get_lock(str(DBLocks.MIGRATIONS), 0))) == 1
            finally:
                holder.execute(select(func.release_lock(str(DBLocks.MIGRATIONS))))
        else:
            yield True


def pages(
    session: Session, query: Query, key: SQLColumnExpression[Any], after: object, size: int
) -> Iterator[Sequence[Row[*tuple[Any, ...]]]]:
    """Each is committed by itself, so a long backlog holds no long transaction. Rows left behind hold up no others."""
    while rows := session.execute(query.where(key > after).order_by(key).limit(size)).all():
        yield rows
        session.commit()
        if len(rows) < size:
            return
        after = rows[-1].id


def among_ids(column: SQLColumnExpression[Any], ids: Iterable[int | str]) -> ColumnElement[bool]:
    """For many ids, never a user's text. SQLAlchemy quotes them in the statement, far cheaper than a parameter each."""
    return column.in_(bindparam(None, list(ids), expanding=True, literal_execute=True))


def are_metrics_sent() -> bool:
    """Unless StatsD or OpenTelemetry is switched on, Airflow throws them away."""
    return not isinstance(stats._get_backend(), NoStatsLogger)


def remove_listener(plugin_listeners: list[Any], listener: Any) -> None:
    plugin_listeners.clear()
    registry = get_listener_manager().pm
    if registry.is_registered(listener):
        registry.unregister(listener)
