"""The server's watch for corrections, with the test's process as its triggerer."""

from collections.abc import Callable
from datetime import datetime

from sqlalchemy import exists, func, select

from airflow_provider_healthcheck._airflow.server import transaction
from airflow_provider_healthcheck._airflow.testing import run_callbacks
from airflow_provider_healthcheck.corrections.server.watches import watch_interval
from airflow_provider_healthcheck.feeds.server.slots import SlotKey
from airflow_provider_healthcheck.server.db.tables import look_table, watch_table

watch = watch_table.c


def take_looks(run_step: Callable[[], None]) -> None:
    """One run of the server's step asks for the looks that are due, and the next reads their answers."""
    is_answered = True
    while is_answered:
        run_step()
        with transaction() as session:
            is_answered = run_callbacks(session, look_table.c.callback_id)


def is_watch_due(now: datetime) -> bool:
    with transaction() as session:
        return bool(session.scalar(select(exists().where((watch.look_at <= now) | (watch.load_at <= now)))))


def next_look(changed_at: datetime) -> datetime | None:
    """The next that could find anything, if no file has changed since ``changed_at``. The clock skips the others."""
    may_find = (watch.look_at <= changed_at + watch_interval()) | watch.unsettled.is_not(None)
    with transaction() as session:
        at: datetime | None = session.scalar(select(func.min(watch.look_at)).where(may_find))
    return at


def loads_to_come() -> dict[SlotKey, datetime]:
    """When the server will next try to load each correction by itself."""
    with transaction() as session:
        rows = session.execute(select(watch.feed, watch.slot, watch.load_at).where(watch.load_at.is_not(None)))
        return {(row.feed, row.slot): row.load_at for row in rows}
