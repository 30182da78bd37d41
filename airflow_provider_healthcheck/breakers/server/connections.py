"""Opening, probing and closing a connection's breaker, and releasing the tasks that wait for it."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from airflow.configuration import conf
from sqlalchemy import Select, delete, func, or_, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.task_instances import (
    UNDER_WAY,
    WAITING,
    TaskTry,
    find_try,
    is_under_way,
    latest_reschedule,
    only_waiting,
    wake_at,
)
from airflow_provider_healthcheck._airflow.variables import delete_variables, variable_keys
from airflow_provider_healthcheck.breakers.model import Breaker, BreakerState, Scope, failure_of, name_diagnosis
from airflow_provider_healthcheck.breakers.rules import (
    BLOCKED_PREFIX,
    FAILING_PREFIX,
    WINDOW,
    Blocked,
    ConnectionFailure,
    is_blocked,
    latest_of_each_task,
    probe_wait,
)
from airflow_provider_healthcheck.breakers.server.store import announce, closed, find_breaker, save_breaker
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.events.server.variables import publish, withdraw
from airflow_provider_healthcheck.server.db.tables import event_table, hold_table
from airflow_provider_healthcheck.server.db.writes import upsert

RELEASES_PER_PASS = 500
hold = hold_table.c
MOST_EVIDENCE = 20
# A probe that has run this long without failing has got through; one that has not started by then gives way.
LONGEST_PROBE = timedelta(minutes=5)
# What a probe reported has certainly been collected this long after it stopped.
SETTLED_AFTER = timedelta(seconds=10)


def note_held(session: Session, event: Event) -> None:
    since = datetime.fromisoformat(event.details["since"])
    row = {"task_instance_id": UUID(event.details["task_instance"]), "connection": event.connection, "since": since}
    upsert(session, hold_table, [{**row, "released_at": None}])


def _held_for(connection: str) -> Select[Any]:
    return select(hold.task_instance_id).where(hold.connection == connection)


def _choose_probe(session: Session, connection: str, now: datetime) -> UUID | None:
    """The oldest task that can run now. They take turns, in case one fails for a reason of its own."""
    query = only_waiting(_held_for(connection), hold.task_instance_id, able_to_run=True)
    chosen: UUID | None = session.scalar(
        query.order_by(hold.probed_at.is_not(None), hold.probed_at, hold.since).limit(1)
    )
    if chosen:
        session.execute(update(hold_table).where(hold.task_instance_id == chosen).values(probed_at=now))
        wake_at(session, chosen, now)
    return chosen


def release_held_tasks(session: Session, connection: str, now: datetime) -> None:
    """Give each waiting task its time to start: oldest first, evenly spaced after those released already."""
    gap = timedelta(minutes=1) / max(conf.getfloat("healthcheck", "drain_per_minute"), 0.01)
    last = session.scalar(select(func.max(hold.released_at)).where(hold.connection == connection))
    first = max(now, last + gap) if last else now
    query = only_waiting(_held_for(connection), hold.task_instance_id).where(hold.released_at.is_(None))
    for place, task_id in enumerate(session.scalars(query.order_by(hold.since).limit(RELEASES_PER_PASS)).all()):
        when = first + place * gap
        session.execute(update(hold_table).where(hold.task_instance_id == task_id).values(released_at=when))
        wake_at(session, task_id, when)


def _cancel_releases(session: Session, connection: str) -> None:
    """Those whose turn was still to come will find the breaker open again, and need a new turn."""
    session.execute(update(hold_table).where(hold.connection == connection).values(released_at=None))


def forget_departed(session: Session, now: datetime) -> None:
    under_way = is_under_way(hold.task_instance_id)
    # A released sensor goes on being rescheduled, for reasons of its own.
    session.execute(delete(hold_table).where(or_(~under_way, hold.released_at < now - timedelta(minutes=1))))


def note_connection_failure(session: Session, connection: str, event: Event, now: datetime) -> None:
    breaker = find_breaker(session, Scope.CONNECTION, connection, lock=True)
    breaker = breaker or Breaker(scope=Scope.CONNECTION, name=connection)
    if breaker.state is BreakerState.CLOSED:
        _open_if_blocked(session, breaker, event.at, now)
    elif breaker.probe == event.details["task_instance"] and breaker.probed_at and event.at > breaker.probed_at:
        # The latest diagnosis decides on probing, so a server that comes back and rejects us is not tried again.
        evidence = (*breaker.evidence, failure_of(event))[-MOST_EVIDENCE:]
        await_next_probe(session, breaker.changed(evidence=evidence), now)


def maintain_open_connection(session: Session, connection: str, now: datetime) -> None:
    breaker = find_breaker(session, Scope.CONNECTION, connection, lock=True)
    if breaker is None or breaker.state is BreakerState.CLOSED:
        return
    if breaker.state is BreakerState.HALF_OPEN:
        got_through = _probe_got_through(session, breaker, now)
        if got_through:
            close_connection_breaker(session, breaker, now, "A waiting task was tried, and got through.")
        elif got_through is not None:
            await_next_probe(session, breaker, now)
    elif breaker.due_at and breaker.due_at <= now and (probe := _choose_probe(session, connection, now)):
        breaker = breaker.changed(state=BreakerState.HALF_OPEN, probe=str(probe), probed_at=now, due_at=None)
        _publish(session, breaker)
        announce(session, breaker, EventKind.BREAKER_PROBING, now, "One waiting task is let through.")


def close_connection_breaker(
    session: Session, breaker: Breaker, now: datetime, reason: str, actor: str | None = None
) -> None:
    withdraw(session, BLOCKED_PREFIX + breaker.name)
    _forget_failures(session, lambda failure: failure.connection == breaker.name)
    breaker = breaker.changed(affected=affected_dags(session, breaker))
    announce(session, closed(breaker, now), EventKind.BREAKER_CLOSED, now, reason, actor)


def affected_dags(session: Session, breaker: Breaker, until: datetime | None = None) -> tuple[str, ...]:
    """Those whose tasks failed on the connection, or were held for it, in its latest outage."""
    if breaker.state is BreakerState.CLOSED or breaker.opened_at is None:
        return breaker.affected
    column, began = event_table.c, min([breaker.opened_at, *(failure.at for failure in breaker.evidence)])
    during = [column.at >= began, *([column.at <= until] if until else [])]
    troubled = (column.kind.in_([EventKind.TASK_FAILED, EventKind.TASK_HELD]), column.connection == breaker.name)
    logged = session.scalars(select(column.dag_id).distinct().where(*troubled, *during))
    return tuple(sorted({*filter(None, logged), *(failure.dag_id for failure in breaker.evidence)}))


def forget_old_failures(session: Session, now: datetime) -> None:
    _forget_failures(session, lambda failure: now - failure.at > WINDOW)


def _forget_failures(session: Session, is_over: Callable[[ConnectionFailure], bool]) -> None:
    failures = {key: ConnectionFailure.from_key(key) for key in variable_keys(session, FAILING_PREFIX)}
    delete_variables(session, [key for key, failure in failures.items() if failure and is_over(failure)])


def _open_if_blocked(session: Session, breaker: Breaker, at: datetime, now: datetime) -> None:
    since = max(at - WINDOW, breaker.counted_from or at - WINDOW)
    column = event_table.c
    events = read_events(
        session, column.kind == EventKind.TASK_FAILED, column.at > since, column.connection == breaker.name
    )
    failures = latest_of_each_task([failure_of(event) for event in events])
    if not is_blocked([ConnectionFailure.of(breaker.name, failure) for failure in failures], at):
        return
    # Blockers last, since the last diagnosis is the breaker's.
    evidence = tuple(sorted(failures, key=lambda failure: failure.diagnosis.kind == "blocker"))[-MOST_EVIDENCE:]
    routes = {str(alerts): alerts for event in events if (alerts := event.details.get("alerts"))}
    tasks = "A task" if len(failures) == 1 else f"{len(failures)} tasks"
    reason = f"{tasks} failed on it ({name_diagnosis(evidence[-1].diagnosis)})."
    routing = {"alerts": list(routes.values())} if routes else {}
    breaker = breaker.changed(opened_at=now, reason=reason, evidence=evidence)
    _cancel_releases(session, breaker.name)
    breaker = await_next_probe(session, breaker, now)
    message = f"Protected tasks that use the connection {breaker.name} now wait. {reason}"
    announce(session, breaker, EventKind.BREAKER_OPENED, now, message, routing=routing)


def await_next_probe(session: Session, breaker: Breaker, now: datetime) -> Breaker:
    probes = breaker.probes + (breaker.state is BreakerState.HALF_OPEN)
    first_wait = timedelta(seconds=conf.getfloat("healthcheck", "connection_probe_seconds"))
    wait = probe_wait(breaker.evidence[-1].diagnosis, probes, first_wait)
    breaker = breaker.changed(
        state=BreakerState.OPEN, probe=None, probes=probes, due_at=None if wait is None else now + wait
    )
    _publish(session, breaker)
    return save_breaker(session, breaker)


def _probe_got_through(session: Session, breaker: Breaker, now: datetime) -> bool | None:
    """``None`` while it is too early to say."""
    task, began = find_try(session, UUID(breaker.probe)), breaker.probed_at or now
    if task is None or task.state not in ("success", "deferred", *UNDER_WAY):
        return False
    if task.state in ("success", "deferred"):
        return True
    if task.state == WAITING and (poke := latest_reschedule(session, task.id)) and poke.end_date > began:
        return _was_a_clean_poke(session, breaker, task, began) if now - poke.end_date > SETTLED_AFTER else None
    if task.state == "running":
        return now - max(began, task.queued_dttm or began) > LONGEST_PROBE or None
    return False if now - began > LONGEST_PROBE else None


def _was_a_clean_poke(session: Session, breaker: Breaker, task: TaskTry, began: datetime) -> bool:
    """A sensor is rescheduled when all is well. So is a task that failed otherwise, or was held again."""
    column, kinds = event_table.c, [EventKind.TASK_FAILED, EventKind.TASK_HELD]
    since_then = read_events(session, column.dag_id == task.dag_id, column.at > began, column.kind.in_(kinds))
    return all(event.details["task_instance"] != breaker.probe for event in since_then)


def _publish(session: Session, breaker: Breaker) -> None:
    cause = breaker.evidence[-1].diagnosis.cause
    blocked = Blocked.model_validate({"opened_at": breaker.opened_at, "cause": cause, "probe": breaker.probe})
    publish(session, BLOCKED_PREFIX + breaker.name, blocked.model_dump_json())
