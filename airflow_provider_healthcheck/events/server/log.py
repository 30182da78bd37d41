"""Adding to the log, reading it back, and knowing which events a reactor has yet to handle.

An event that a reactor fails on stays due, and shows as a fault until it is handled.
"""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import ColumnElement, Row, func, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.server import among_ids
from airflow_provider_healthcheck.alerts.signals import SIGNALS
from airflow_provider_healthcheck.batches import batches, failing_items
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.db.tables import due_table, event_table
from airflow_provider_healthcheck.server.db.writes import insert_new, upsert

_IDS_PER_QUERY = 1000
log = logging.getLogger(__name__)
SHORTEST_WAIT, LONGEST_WAIT = timedelta(seconds=5), timedelta(minutes=5)
React = Callable[[Session, Sequence[Event]], None]
due = due_table.c


def append_events(session: Session, events: Iterable[Event]) -> list[Event]:
    """
    Add the events that are not there yet, due to the breakers and the alerts. Returns those added.

    Events that bear on a status, a feed's state, a report or a silence go through ``store_events`` instead.
    """
    fresh: dict[str, Event] = {}
    for event in events:
        fresh.setdefault(event.id, event)
    added = sorted((fresh[key] for key in unlogged_ids(session, fresh)), key=lambda event: event.at)
    if added:
        insert_new(session, event_table, [event_row(event) for event in added])
        mark_due(session, added)
    return added


def unlogged_ids(session: Session, ids: Collection[str]) -> list[str]:
    logged: set[str] = set()
    for some in batches(ids, _IDS_PER_QUERY):
        logged.update(session.scalars(select(event_table.c.id).where(among_ids(event_table.c.id, some))).all())
    return [event_id for event_id in ids if event_id not in logged]


def read_events(session: Session, *conditions: ColumnElement[bool]) -> list[Event]:
    """Oldest first."""
    query = select(event_table).where(*conditions).order_by(event_table.c.at, event_table.c.position)
    return [event_from_row(row) for row in session.execute(query).all()]


def event_batches(session: Session, which: ColumnElement[bool]) -> Iterator[list[Event]]:
    """Any number of events, a batch at a time, in the order in which they were stored."""
    query, after = select(event_table).where(which).order_by(event_table.c.position).limit(_IDS_PER_QUERY), -1
    while rows := session.execute(query.where(event_table.c.position > after)).all():
        yield [event_from_row(row) for row in rows]
        after = rows[-1].position


def event_row(event: Event) -> dict[str, Any]:
    diagnosis = event.diagnosis
    return vars(event) | {
        "diagnosis": diagnosis and diagnosis.model_dump_json(exclude_none=True),
        "error_kind": diagnosis and diagnosis.kind,
        "side": diagnosis and diagnosis.side,
        "details": to_json(event.details).decode(),
    }


def event_from_row(row: Row[Any]) -> Event:
    fields = dict(zip(row._fields, row, strict=True))
    details = from_json(fields.pop("details"))
    event = Event.model_validate(fields | {"diagnosis": row.diagnosis and from_json(row.diagnosis)})
    # They were bounded when they were stored, and doing that again costs more than the rest of reading.
    event.details.update(details)
    return event


class Reactor(StrEnum):
    """What acts on events, in order."""

    STATUSES = "statuses"
    STATE = "state"
    REPORTS = "reports"
    BACKLOGS = "backlogs"
    SILENCES = "silences"
    WATCHES = "watches"
    BREAKERS = "breakers"
    ALERTS = "alerts"
    LEARNING = "learning"


LEFT_TO_THE_LOOP = {
    Reactor.BREAKERS: {EventKind.TASK_HELD, EventKind.TASK_FAILED, EventKind.BREAKER_DECLARED},
    Reactor.ALERTS: {EventKind.TASK_HELD, EventKind.STATUS_CHANGED, *SIGNALS},
    Reactor.LEARNING: {EventKind.CONTENT_PROFILED},
}
"""These take locks that must not be mixed with those of whoever logs the event, or too long for its transaction."""


class ReactorFault(Record):
    reactor: str
    error: str
    """Its class; the API server's log has the rest."""
    events: int
    since: datetime


def mark_due(session: Session, events: Sequence[Event]) -> None:
    pairs = ((event, reactor) for event in events for reactor, kinds in LEFT_TO_THE_LOOP.items() if event.kind in kinds)
    insert_new(session, due_table, [{"event_id": event.id, "reactor": reactor} for event, reactor in pairs])


def run_reactor(session: Session, reactor: Reactor, react: React, events: Sequence[Event]) -> list[Event]:
    """Returns the events that it failed on. They stay due, and cost the events beside them nothing."""

    def attempt(some: list[Event]) -> Exception | None:
        try:
            with session.begin_nested():
                react(session, some)
        except OperationalError:
            # The database is in trouble, not the event: fail the whole transaction so that it is tried again.
            raise
        except Exception as error:
            return error
        return None

    failed = []
    for event, error in failing_items(events, attempt):
        log.error("The healthcheck %s reactor failed on the event %s", reactor, event.id, exc_info=error)
        _keep_due(session, reactor, event, error)
        failed.append(event)
    return failed


def _keep_due(session: Session, reactor: Reactor, event: Event, error: Exception) -> None:
    now = datetime.now(UTC)
    since = session.scalar(select(due.failing_since).where(due.event_id == event.id, due.reactor == reactor)) or now
    retry_at = now + min(max(now - since, SHORTEST_WAIT), LONGEST_WAIT)
    fault = {"failing_since": since, "retry_at": retry_at, "error": type(error).__name__}
    upsert(session, due_table, [{"event_id": event.id, "reactor": reactor, **fault}])


def reactor_faults(session: Session) -> list[ReactorFault]:
    query = select(due.reactor, due.error, func.count().label("events"), func.min(due.failing_since).label("since"))
    rows = session.execute(query.where(due.error.is_not(None)).group_by(due.reactor, due.error).order_by("since"))
    return [ReactorFault(**row._asdict()) for row in rows]
