"""Turning events into signals, with what only the database knows about them."""

from collections.abc import Iterator, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.alerting.feed_signals import feed_signals
from airflow_provider_healthcheck.core.alerting.problem import Problem, Signal
from airflow_provider_healthcheck.core.alerting.signals import FAILURE_KINDS, SIGNALS, routes_of
from airflow_provider_healthcheck.core.events import Event, EventKind
from airflow_provider_healthcheck.core.status.model import Status
from airflow_provider_healthcheck.server.airflow_internals.models import DagRun
from airflow_provider_healthcheck.server.db.tables.events import event_table
from airflow_provider_healthcheck.server.db.tables.feeds import feed_table
from airflow_provider_healthcheck.server.log import read_events
from airflow_provider_healthcheck.server.monitor.versions import parse_feed

_FAILS_A_TASK = (Status.MISSING, Status.FAILED, Status.UNCHECKED)

logged = event_table.c
_EXPLAINING = logged.kind.in_([EventKind.STATUS_CHANGED, EventKind.TASK_FAILED, EventKind.DELIVERY_REPORTED])


def read_signals(session: Session, events: Sequence[Event]) -> list[Signal]:
    uses = _connections(session, {event.feed for event in events if event.feed and _is_a_routed_status(event)})
    signals: list[Signal] = []
    for event in events:
        if event.kind is EventKind.STATUS_CHANGED:
            signals += feed_signals(event, uses.get(event.feed or "", ()))
        elif event.kind in SIGNALS:
            signals += _other_signals(session, event)
    return signals


def _is_a_routed_status(event: Event) -> bool:
    return event.kind is EventKind.STATUS_CHANGED and bool(event.details.get("alerts"))


def _connections(session: Session, names: set[str]) -> dict[str, tuple[str, ...]]:
    if not names:
        return {}
    rows = session.execute(select(feed_table.c.name, feed_table.c.declaration).where(feed_table.c.name.in_(names)))
    feeds = [parse_feed(row.declaration) for row in rows if row.declaration]
    places = {feed.name: (feed, feed.source, *feed.stages.values()) for feed in feeds}
    return {
        name: tuple(sorted({c for p in some if (c := getattr(p, "conn_id", None))})) for name, some in places.items()
    }


def _other_signals(session: Session, event: Event) -> Iterator[Signal]:
    if event.kind in FAILURE_KINDS:
        if not any(alerts.channels() for alerts in routes_of(event)) or not event.details.get("final", True):
            return
        story = read_events(session, logged.dag_id == event.dag_id, logged.run_id == event.run_id, _EXPLAINING)
        event = _with_its_cause(event, story)
        if event.kind is not EventKind.ALERT_REQUESTED and any(_speaks_for(other, event) for other in story):
            return
    signals = list(SIGNALS[event.kind](event))
    audible = event.kind is EventKind.BREAKER_OPENED or not (routes_of(event) and _is_backfill(session, event))
    yield from (signal for signal in signals if audible or not isinstance(signal, Problem))


def _with_its_cause(event: Event, story: Sequence[Event]) -> Event:
    """A run's failure takes what it lacks from the record that was made where it happened."""
    failures = [e for e in story if e.kind is EventKind.TASK_FAILED and e.details.get("final", True) and e.diagnosis]
    cause = next((e for e in reversed(failures) if event.task_id in (None, e.task_id)), None)
    if cause is None or event.kind is EventKind.TASK_FAILED:
        return event
    described = event.diagnosis and event.task_id
    fields = ["connection", "error"] + ([] if described else ["task_id", "map_index", "diagnosis", "message"])
    return event.model_copy(update={name: getattr(cause, name) for name in fields})


def _speaks_for(other: Event, failure: Event) -> bool:
    """Whether the task failed over something that has its own alert."""
    if not other.details.get("alerts") or failure.task_id not in (None, other.task_id):
        return False
    if other.kind is EventKind.STATUS_CHANGED:
        return other.details["current"]["status"] in _FAILS_A_TASK
    return other.kind is EventKind.DELIVERY_REPORTED and other.diagnosis is not None


def _is_backfill(session: Session, event: Event) -> bool:
    query = select(DagRun.run_type).where(DagRun.dag_id == event.dag_id, DagRun.run_id == event.run_id)
    return session.scalar(query) == "backfill"
