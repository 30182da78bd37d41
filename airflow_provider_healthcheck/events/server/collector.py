"""Copying the events that tasks, triggers and callbacks left in Airflow's tables into the log, if they are believed.

A task speaks for its own DAG and that DAG's feeds, and never for a person.
"""

import json
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache, partial
from typing import TypeVar
from uuid import UUID

from pydantic import ValidationError
from sqlalchemy import (
    ColumnElement,
    Exists,
    SQLColumnExpression,
    delete,
    exists,
    func,
    or_,
    select,
    tuple_,
)
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.dags import dag_exists
from airflow_provider_healthcheck._airflow.runs import find_run
from airflow_provider_healthcheck._airflow.task_instances import try_ids_of_run
from airflow_provider_healthcheck._airflow.teams import is_foreign, teams_connection, teams_of
from airflow_provider_healthcheck._airflow.variables import StoredVariable, delete_read_variables, variable_pages
from airflow_provider_healthcheck._airflow.xcoms import (
    TaskValue,
    delete_keyed_xcoms,
    delete_task_state,
    keyed_xcom_pages,
    task_state_pages,
    xcom_pages,
)
from airflow_provider_healthcheck.backlogs.server.reports import REPORT_KINDS
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.events.model import (
    EVENT_KEY_PREFIX,
    Event,
    EventKind,
    sign,
    signer_of,
    storable_name,
    with_own_id,
)
from airflow_provider_healthcheck.events.server.health import StepCursor
from airflow_provider_healthcheck.server.db.tables import (
    claim_table,
    event_table,
    feed_table,
    set_aside_table,
    sweep_table,
)
from airflow_provider_healthcheck.server.db.writes import insert_new
from airflow_provider_healthcheck.server.projections import store_events
from airflow_provider_healthcheck.text import counted

log = logging.getLogger(__name__)
TASKS_KINDS = frozenset(
    {
        EventKind.ARRIVAL_LOOKED,
        EventKind.LOAD_AWAITED,
        EventKind.CHECK_FINISHED,
        EventKind.FILES_CHECKED,
        EventKind.FILES_LISTED,
        EventKind.BASELINE_SET,
        EventKind.CONTENT_PROFILED,
        EventKind.DEPENDENCY_AWAITED,
        EventKind.TASK_FAILED,
        EventKind.TASK_HELD,
        EventKind.RUN_LOST,
        EventKind.BREAKER_DECLARED,
        EventKind.JOB_INTENDED,
        EventKind.JOB_STARTED,
        EventKind.JOB_CHANGED,
        EventKind.JOB_ENDED,
        EventKind.RECORDS_SPLIT,
        EventKind.DELIVERY_REPORTED,
        EventKind.FIREHOSE_FAILURES,
        EventKind.FIREHOSE_REPLAYED,
        EventKind.ALERT_REQUESTED,
    }
)
"""Every other kind is a person's or the server's own."""
WAITS_FOR_DECLARATION = timedelta(days=7)
# A refused Variable stays where it is, and is read again after this long, perhaps by a newer version.
REFUSAL_KEPT_FOR = timedelta(hours=1)
SHOWN_FOR = timedelta(days=1)
_LARGEST_INTEGER = 2**31 - 1
_PER_QUERY = 500
_UNDECLARED = "The DAG does not declare that feed, or another DAG has the name. Declare it there, or rename one."
aside = set_aside_table.c
BATCH = 2000
_Entry = TypeVar("_Entry", TaskValue, StoredVariable)


class RefusedEventError(Exception):
    """Its message is for the operator."""


def read_task_event(text: object, **origin: str) -> Event:
    """``origin`` is the DAG and the run that Airflow has filed it under."""
    try:
        event = Event.model_validate_json(str(text))
    except ValidationError:
        raise RefusedEventError("It is not an event that this version of the provider can read.") from None
    if event.kind not in TASKS_KINDS:
        raise RefusedEventError(f"A task may not report {event.kind}.")
    if event.actor is not None or not origin.items() <= vars(event).items():
        event = event.model_copy(update={**origin, "actor": None})
    names, numbers = (event.id, event.dag_id, event.run_id, event.task_id), (event.try_number, event.map_index)
    too_large = any(abs(number or 0) > _LARGEST_INTEGER for number in (*numbers, event.version))
    if too_large or any(name and storable_name(name) != name for name in names):
        raise RefusedEventError("It has an id or a number that the log cannot hold.")
    return with_own_id(event)


def refuse(session: Session, key: str, dag_id: str | None, error: RefusedEventError, now: datetime) -> None:
    row = {"key": storable_name(key), "at": now, "dag_id": dag_id, "reason": str(error)}
    log.warning("%s is left where it is. %s", row["key"], error)
    insert_new(session, set_aside_table, [row])


def admit(session: Session, events: Sequence[Event], now: datetime) -> None:
    """Log them, but for results on a feed that is not their DAG's. Those wait: its declaration may be on its way."""
    if teams := teams_of(session, {event.dag_id for event in events}):
        events = [_within_team(event, teams.get(event.dag_id)) for event in events]
    waiting = _not_their_own(session, events)
    store_events(session, [event for event in events if event.id not in waiting])
    rows = [
        {"key": EVENT_KEY_PREFIX + event.id, "dag_id": event.dag_id, "feed": event.feed}
        | {"at": now, "reason": _UNDECLARED, "event": event.model_dump_json(exclude_none=True)}
        for event in waiting.values()
    ]
    insert_new(session, set_aside_table, rows)


def _within_team(event: Event, team: str | None) -> Event:
    """What it says of a connection, an outbox or a stream holds for its own team alone."""
    details = {key: value for key, value in event.details.items() if key != "team"}
    if team and event.kind in REPORT_KINDS:
        details["team"] = team
    connection = event.connection and teams_connection(event.connection, team)
    return event.model_copy(update={"connection": connection, "details": details})


def admit_waiting(session: Session, now: datetime) -> None:
    refusal_is_old = aside.event.is_(None) & (aside.at < now - REFUSAL_KEPT_FOR)
    session.execute(delete(set_aside_table).where(or_(refusal_is_old, aside.at < now - WAITS_FOR_DECLARATION)))
    # One result answers for all of its DAG's on that feed.
    samples = select(func.min(aside.key)).where(aside.event.is_not(None)).group_by(aside.feed, aside.dag_id)
    for keys in batches(session.scalars(samples).all(), _PER_QUERY):
        events = _parsed(session.scalars(select(aside.event).where(aside.key.in_(keys))))
        still_waiting = _not_their_own(session, events)
        if ready := [(event.feed, event.dag_id) for event in events if event.id not in still_waiting]:
            theirs = tuple_(aside.feed, aside.dag_id).in_(ready)
            store_events(session, _parsed(session.scalars(select(aside.event).where(theirs))))
            session.execute(delete(set_aside_table).where(theirs))


def describe_set_aside(session: Session, now: datetime) -> list[str]:
    """What has lately been kept out of the log, and why."""
    alike = (aside.dag_id, aside.feed, aside.reason)
    query = select(*alike, func.count(), func.min(aside.key)).where(aside.at > now - SHOWN_FOR).group_by(*alike)
    lines = []
    for dag_id, feed, reason, count, key in session.execute(query):
        source = f"from DAG {dag_id}" if dag_id else "in Variables"
        which = f"on the feed {feed}" if feed else f"such as {key}"
        lines.append(f"Not logged: {counted(count, 'event')} {source}, {which}. {reason}")
    return sorted(lines)


def _parsed(texts: Iterable[str]) -> list[Event]:
    return [Event.model_validate_json(text) for text in texts]


def _not_their_own(session: Session, events: Collection[Event]) -> dict[str, Event]:
    """
    A feed's results come from the DAG whose declaration is in force, or one that declares the very same.

    A check with no feed has its name for as long as its DAG exists. Another team's DAG is never believed.
    """
    feed, claim = feed_table.c, claim_table.c
    names = {event.feed for event in events if event.feed}
    if not names:
        return {}
    owners = dict(session.execute(select(feed.name, feed.dag_id).where(feed.name.in_(names))).all())
    strangers = [event for event in events if event.feed and owners.get(event.feed) != event.dag_id]
    if not strangers:
        return {}
    alike = select(claim.feed, claim.dag_id).where(claim.feed == feed.name, claim.declaration == feed.declaration)
    sharing = set(map(tuple, session.execute(alike.where(feed.name.in_(names)))))
    in_use = or_(dag_exists(feed.dag_id), feed.declaration.is_not(None) & ~feed.retired)
    taken = set(session.scalars(select(feed.name).where(feed.name.in_(names), in_use)))
    teams = teams_of(session, {*owners.values(), *(event.dag_id for event in strangers)})
    return {
        event.id: event
        for event in strangers
        if is_foreign(teams, event.dag_id, to=owners.get(event.feed))
        or ((event.feed, event.dag_id) not in sharing and (event.feed in taken or not _stands_alone(event)))
    }


def _stands_alone(event: Event) -> bool:
    origin = event.details.get("origin")
    return isinstance(origin, dict) and bool(origin.get("undeclared"))


def collect_events(session: Session, now: datetime) -> None:
    admit_waiting(session, now)
    _collect_xcoms(session, StepCursor("collector").read_from(session), now)
    _collect_task_state(session, now)
    _collect_variables(session, now)


def _collect_xcoms(session: Session, since: datetime, now: datetime) -> None:
    def is_new(key: SQLColumnExpression[str]) -> ColumnElement[bool]:
        return key.startswith(EVENT_KEY_PREFIX) & ~_is_stored(key) & ~_is_set_aside(key)

    def read(row: TaskValue) -> list[Event]:
        return [read_task_event(row.value, dag_id=row.dag_id, run_id=row.run_id)]

    for rows in keyed_xcom_pages(session, EVENT_KEY_PREFIX, _is_unrefused_event, BATCH):
        delete_keyed_xcoms(session, _take(session, rows, read, now))
    for rows in xcom_pages(session, is_new, since, BATCH):
        _take(session, rows, read, now)


def _collect_task_state(session: Session, now: datetime) -> None:
    def read(row: TaskValue) -> list[Event]:
        return [read_task_event(json.loads(row.value), dag_id=row.dag_id, run_id=row.run_id)] if row.value else []

    for rows in task_state_pages(session, _is_unrefused_event, lambda key: ~_is_stored(key), BATCH):
        delete_task_state(session, _take(session, rows, read, now))


def _collect_variables(session: Session, now: datetime) -> None:
    # The migration leaves this row, for the events that were on their way before Variables were signed.
    upgraded = sweep_table.c.name == "unsigned_variables"
    trusting = bool(session.scalar(select(exists().where(upgraded))))
    read = partial(_read_variable, session, cache(partial(_signers, session)), trusting)
    for rows in variable_pages(session, _is_unrefused_event, BATCH):
        delete_read_variables(session, _take(session, rows, read, now))
    if trusting:
        session.execute(delete(sweep_table).where(upgraded))


def _read_variable(
    session: Session, signers: Callable[[str | None, str | None], dict[str, UUID]], trusting: bool, row: StoredVariable
) -> Iterator[Event]:
    """Any task can write any Variable, so each line must be signed by a task of the run that it names."""
    signatures, refusal = set(row.description.split()), None
    named = {signature.partition(":")[0] for signature in signatures}
    # Only a triggerer sends more than one line. They are many DAGs', so a bad one must cost the others nothing.
    for line in row.text.split("\n"):
        try:
            event = read_task_event(line)
            if row.team and row.team != teams_of(session, [event.dag_id]).get(event.dag_id):
                raise RefusedEventError("It was written by a team other than its DAG's. Delete the Variable.")
            tasks = signers(event.dag_id, event.run_id)
            signed = any(sign(line, tasks[name]) in signatures for name in named if name in tasks)
            if not (signed or trusting or _tells_of_a_failed_run(session, event)):
                raise RefusedEventError("No task of the run that it names has signed it. Delete the Variable.")
            yield event
        except RefusedEventError as error:
            refusal = error
    if refusal:
        raise refusal


def _signers(session: Session, dag_id: str | None, run_id: str | None) -> dict[str, UUID]:
    ids = try_ids_of_run(session, dag_id, run_id)
    return {signer_of(task_instance_id): task_instance_id for task_instance_id in ids}


def _tells_of_a_failed_run(session: Session, event: Event) -> bool:
    """A DAG's callback may have no task to sign with. It is believed only where Airflow says the same."""
    if event.kind is not EventKind.ALERT_REQUESTED or event.feed:
        return False
    run = find_run(session, event.dag_id or "", event.run_id)
    return run is not None and run.state == "failed"


def _take(
    session: Session, rows: Sequence[_Entry], read: Callable[[_Entry], Iterable[Event]], now: datetime
) -> list[_Entry]:
    """Returns the rows that were taken whole."""
    events, taken = list[Event](), []
    for row in rows:
        try:
            events.extend(read(row))
            taken.append(row)
        except RefusedEventError as error:
            refuse(session, row.key, getattr(row, "dag_id", None), error, now)
    admit(session, events, now)
    return taken


def _is_stored(key: SQLColumnExpression[str]) -> Exists:
    return exists().where(event_table.c.id == func.substr(key, len(EVENT_KEY_PREFIX) + 1))


def _is_set_aside(key: SQLColumnExpression[str]) -> Exists:
    return exists().where(set_aside_table.c.key == key)


def _is_unrefused_event(key: SQLColumnExpression[str]) -> ColumnElement[bool]:
    return key.startswith(EVENT_KEY_PREFIX) & ~_is_set_aside(key).where(set_aside_table.c.event.is_(None))
