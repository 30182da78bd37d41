"""The tasks that wait for a connection."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from airflow.configuration import conf
from sqlalchemy import Select, delete, exists, func, or_, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.events import Event
from airflow_provider_healthcheck.server.airflow_internals.models import DagModel, DagRun
from airflow_provider_healthcheck.server.airflow_internals.runs import TaskInstance, wake_at
from airflow_provider_healthcheck.server.db.tables.breakers import hold_table
from airflow_provider_healthcheck.server.db.writes import upsert

RELEASES_PER_PASS = 500
WAITING = "up_for_reschedule"
_UNDER_WAY = ("scheduled", "queued", "running", WAITING)

hold = hold_table.c


def note_held(session: Session, event: Event) -> None:
    since = datetime.fromisoformat(event.details["since"])
    row = {"task_instance_id": UUID(event.details["task_instance"]), "connection": event.connection, "since": since}
    upsert(session, hold_table, [{**row, "released_at": None}])


def waiting(*columns: Any) -> Select[*tuple[Any, ...]]:
    query = select(*columns).select_from(hold_table).join(TaskInstance, TaskInstance.id == hold.task_instance_id)
    return query.where(TaskInstance.state == WAITING)


def choose_probe(session: Session, connection: str, now: datetime) -> UUID | None:
    """The oldest task that can run now. They take turns, in case one fails for a reason of its own."""
    query = waiting(hold.task_instance_id).join(TaskInstance.dag_run).join(TaskInstance.dag_model)
    query = query.where(hold.connection == connection, DagRun.state == "running", ~DagModel.is_paused)
    chosen: UUID | None = session.scalar(
        query.order_by(hold.probed_at.is_not(None), hold.probed_at, hold.since).limit(1)
    )
    if chosen:
        session.execute(update(hold_table).where(hold.task_instance_id == chosen).values(probed_at=now))
        wake_at(session, chosen, now)
    return chosen


def release_backlog(session: Session, connection: str, now: datetime) -> None:
    """Give each waiting task its time to start: oldest first, evenly spaced after those released already."""
    gap = timedelta(minutes=1) / max(conf.getfloat("healthcheck", "drain_per_minute"), 0.01)
    last = session.scalar(select(func.max(hold.released_at)).where(hold.connection == connection))
    first = max(now, last + gap) if last else now
    query = waiting(hold.task_instance_id).where(hold.connection == connection, hold.released_at.is_(None))
    for place, task_id in enumerate(session.scalars(query.order_by(hold.since).limit(RELEASES_PER_PASS)).all()):
        when = first + place * gap
        session.execute(update(hold_table).where(hold.task_instance_id == task_id).values(released_at=when))
        wake_at(session, task_id, when)


def cancel_releases(session: Session, connection: str) -> None:
    """Those whose turn was still to come will find the breaker open again, and need a new turn."""
    session.execute(update(hold_table).where(hold.connection == connection).values(released_at=None))


def forget_departed(session: Session, now: datetime) -> None:
    task = TaskInstance.__table__.c
    same = (task.id == hold.task_instance_id, task.working_set.is_(True))
    under_way = exists().where(*same, task.state.in_(_UNDER_WAY))
    # A released sensor goes on being rescheduled, for reasons of its own.
    session.execute(delete(hold_table).where(or_(~under_way, hold.released_at < now - timedelta(minutes=1))))
