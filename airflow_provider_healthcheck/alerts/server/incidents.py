"""Opening, refreshing and ending incidents, as events are stored and as time passes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache

from sqlalchemy import delete, or_, select, tuple_
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.runs import find_run
from airflow_provider_healthcheck.alerts.grouping import Grouping
from airflow_provider_healthcheck.alerts.message import Message
from airflow_provider_healthcheck.alerts.problem import Ending, Notice, Problem, Role, Signal
from airflow_provider_healthcheck.alerts.server.routes import feeds_connections, quiet_endings
from airflow_provider_healthcheck.alerts.server.sending import is_silenced, prune_send_queue
from airflow_provider_healthcheck.alerts.server.silences import silenced_scopes
from airflow_provider_healthcheck.alerts.server.store import (
    IDS_PER_QUERY,
    AlertState,
    load_incidents,
    lock_alerting,
    queue_row,
    save_changes,
)
from airflow_provider_healthcheck.alerts.signals import (
    FAILURE_KINDS,
    RUN_EVENT_KINDS,
    SIGNALS,
    RunEvents,
    failure_facts,
    feed_facts,
    feed_signals,
    routes_of,
)
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.breakers.model import BreakerState, Scope
from airflow_provider_healthcheck.breakers.server.store import find_breaker
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.log import LEFT_TO_THE_LOOP, Reactor, due, read_events
from airflow_provider_healthcheck.feeds.status.model import SlotStatus, Status
from airflow_provider_healthcheck.server.db.tables import alert_table, event_table, feed_table, slot_table
from airflow_provider_healthcheck.server.db.writes import insert_new

logged = event_table.c


def read_signals(session: Session, events: Sequence[Event]) -> list[Signal]:
    routed = [event for event in events if event.details.get("alerts")]
    uses = _connections(session, {e.feed for e in routed if e.feed and e.kind is EventKind.STATUS_CHANGED})
    reader, signals = _SignalReader(session), list[Signal]()
    for event in events:
        if event.kind is EventKind.STATUS_CHANGED:
            signals += feed_signals(event, uses.get(event.feed or "", ()))
        elif event.kind in SIGNALS:
            signals += reader.signals_of(event)
    held = {(e.connection, str(e.details["alerts"])): e for e in routed if e.kind is EventKind.TASK_HELD}
    return signals + [signal for event in held.values() for signal in _breaker_behind(session, event)]


def _connections(session: Session, names: set[str]) -> dict[str, tuple[str, ...]]:
    return feeds_connections(session, feed_table.c.name.in_(names)) if names else {}


def _breaker_behind(session: Session, held: Event) -> Iterator[Signal]:
    """A DAG whose tasks wait hears of the breaker too, though another DAG's failures opened it."""
    breaker = find_breaker(session, Scope.CONNECTION, held.connection or "", lock=True)
    if breaker and breaker.state is not BreakerState.CLOSED:
        openings = read_events(session, logged.kind == EventKind.BREAKER_OPENED, logged.connection == breaker.name)
        for opened in openings[-1:]:
            details = opened.details | {"alerts": held.details["alerts"]}
            yield from SIGNALS[opened.kind](opened.model_copy(update={"details": details}))


class _SignalReader:
    """Asks about each run once, since a mapped task can fail a thousand times in it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._run_events, self._is_backfill = cache(self._read_run_events), cache(self._read_is_backfill)

    def signals_of(self, event: Event) -> Iterable[Signal]:
        routed = any(alerts.channels() for alerts in routes_of(event))
        if event.kind in FAILURE_KINDS:
            if not routed or not event.details.get("final", True):
                return ()
            run_events = self._run_events(event.dag_id, event.run_id)
            event = run_events.with_its_cause(event)
            if event.kind is not EventKind.ALERT_REQUESTED and run_events.is_told_otherwise(event):
                return ()
        silent = routed and event.run_id and self._is_backfill(event.dag_id, event.run_id)
        return (signal for signal in SIGNALS[event.kind](event) if not silent or isinstance(signal, Ending))

    def _read_run_events(self, dag_id: str | None, run_id: str | None) -> RunEvents:
        run = (logged.dag_id == dag_id, logged.run_id == run_id)
        return RunEvents(read_events(self._session, *run, logged.kind.in_(RUN_EVENT_KINDS)))

    def _read_is_backfill(self, dag_id: str | None, run_id: str) -> bool:
        run = find_run(self._session, dag_id, run_id)
        return run is not None and run.is_backfill


def refreshed(session: Session, problems: Sequence[Problem]) -> Iterator[Problem]:
    for some in batches([problem for problem in problems if problem.subject.slot], IDS_PER_QUERY):
        yield from _refreshed_slots(session, some)
    for problem in problems:
        if problem.role is Role.FAILED_RUN and "Diagnosis" not in problem.facts and problem.task:
            yield from _diagnosed(session, problem, problem.task.task_id)


def _refreshed_slots(session: Session, problems: Sequence[Problem]) -> Iterator[Problem]:
    slot, keys = slot_table.c, {(problem.subject.feed, problem.subject.slot) for problem in problems}
    query = select(slot.feed, slot.slot, slot.detail).where(slot.feed.in_({feed for feed, _ in keys}))
    rows = session.execute(query.where(slot.slot.in_({at for _, at in keys}), tuple_(slot.feed, slot.slot).in_(keys)))
    statuses = {(row.feed, row.slot): SlotStatus.model_validate_json(row.detail) for row in rows}
    for problem in problems:
        status, control = statuses.get((problem.subject.feed, problem.subject.slot)), problem.subject.control
        if status and control and (current := status.controls[control]).status == problem.status:
            facts = feed_facts(problem.subject.feed, status.slot.at, status.slot.timezone, current)
            # A delivery that nobody could look for, and that is now found absent, is the sender's to answer for.
            seen = problem.task is None and current.task is not None and current.status is not Status.UNCHECKED
            role = Role.FINDING if seen else problem.role
            if (facts, role) != (problem.facts, problem.role):
                yield Problem.model_validate({**dict(problem), "facts": facts, "role": role})


def _diagnosed(session: Session, problem: Problem, task_id: str) -> Iterator[Problem]:
    run = (logged.dag_id == problem.subject.dag_id, logged.run_id == problem.occasion, logged.task_id == task_id)
    for event in read_events(session, *run, logged.kind == EventKind.TASK_FAILED)[-1:]:
        facts = failure_facts(event, problem.alerts.include_error)
        yield Problem.model_validate({**dict(problem), "facts": facts})


def react(session: Session, events: Sequence[Event]) -> None:
    _follow(session, read_signals(session, events))


def react_late(session: Session, events: Sequence[Event]) -> None:
    """For events that are tried again: what has been said since about the same thing stands."""
    dag_ids, connections = {e.dag_id for e in events if e.dag_id}, {e.connection for e in events if e.connection}
    since = read_events(
        session,
        logged.kind.in_(LEFT_TO_THE_LOOP[Reactor.ALERTS]),
        logged.at > min(event.at for event in events),
        or_(logged.dag_id.in_(dag_ids), logged.connection.in_(connections)),
        logged.id.not_in([event.id for event in events]),
        logged.id.not_in(select(due.event_id).where(due.reactor == Reactor.ALERTS)),
    )
    newer = read_signals(session, since)
    _follow(session, [old for old in read_signals(session, events) if not any(_replaces(new, old) for new in newer)])


def _replaces(new: Signal, old: Signal) -> bool:
    if isinstance(new, Notice) or isinstance(old, Notice) or new.source != old.source or new.at <= old.at:
        return False
    elsewhere = isinstance(new, Problem) and isinstance(old, Problem) and new.channel != old.channel
    return not elsewhere and (new.occasion == old.occasion or None in (new.occasion, old.occasion))


def _queue_notices(session: Session, notices: list[Notice], now: datetime) -> None:
    """Of a notice that several feeds share, the one that is kept is not about a silenced feed, if that can be."""
    if notices and (silenced := silenced_scopes(session, now)):
        audible = {notice.message.id for notice in notices if not is_silenced(notice.message, silenced)}
        notices = [n for n in notices if n.message.id not in audible or not is_silenced(n.message, silenced)]
        alert = alert_table.c
        unsent = (alert.state == AlertState.WAITING, alert.attempts == 0)
        for identifier, text in session.execute(select(alert.id, alert.message).where(*unsent)).all():
            if identifier in audible and is_silenced(Message.model_validate_json(text), silenced):
                session.execute(delete(alert_table).where(alert.id == identifier, *unsent))
    insert_new(session, alert_table, [queue_row(*notice, now, now) for notice in notices])


def _follow(session: Session, signals: Sequence[Signal]) -> None:
    now = datetime.now(UTC)
    _queue_notices(session, [signal for signal in signals if isinstance(signal, Notice)], now)

    def apply(grouping: Grouping) -> None:
        for signal in signals:
            if isinstance(signal, Problem):
                grouping.report(signal)
            elif isinstance(signal, Ending):
                grouping.end(signal)

    if signals:
        _change_incidents(session, apply, now)


def remind(session: Session, now: datetime) -> None:
    """Ends the problems that end without an event, keeps the words of the rest current, and queues reminders."""

    def apply(grouping: Grouping) -> None:
        problems = list(grouping.problems())
        for problem in refreshed(session, grouping.about_to_speak()):
            grouping.refresh(problem)
        for ending in quiet_endings(session, problems, now):
            grouping.end(ending)
        grouping.remind()

    _change_incidents(session, apply, now)
    prune_send_queue(session, now)


def _change_incidents(session: Session, apply: Callable[[Grouping], None], now: datetime) -> None:
    silenced = silenced_scopes(session, now)

    def attempt() -> Grouping:
        grouping = Grouping(load_incidents(session), now, silenced)
        apply(grouping)
        return grouping

    # Most news changes nothing, and should not queue behind the lock.
    if attempt().changes():
        lock_alerting(session)
        save_changes(session, attempt().changes(), now)
