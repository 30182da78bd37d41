"""Keeping the breakers up to date: on each pass of the loop, on new events, and afresh from the log."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import delete, or_, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.drains import follow_drain, kept_drains
from airflow_provider_healthcheck._airflow.runs import Run, find_run, runs_failed_between
from airflow_provider_healthcheck._airflow.variables import delete_variables, variable_keys
from airflow_provider_healthcheck.breakers.model import Breaker, BreakerState, Failure, Scope, failure_of
from airflow_provider_healthcheck.breakers.rules import BLOCKED_PREFIX
from airflow_provider_healthcheck.breakers.server.connections import (
    affected_dags,
    await_next_probe,
    forget_departed,
    forget_old_failures,
    maintain_open_connection,
    note_connection_failure,
    note_held,
    release_held_tasks,
)
from airflow_provider_healthcheck.breakers.server.dags import note_failed_run, note_lasting_failure
from airflow_provider_healthcheck.breakers.server.failed_runs import run_failed_id
from airflow_provider_healthcheck.breakers.server.failure_sweep import watch_for_healing
from airflow_provider_healthcheck.breakers.server.lookback import find_prompts, look_back, prompt
from airflow_provider_healthcheck.breakers.server.missed_runs import LISTED_FOR
from airflow_provider_healthcheck.breakers.server.probes import maintain_open_dag
from airflow_provider_healthcheck.breakers.server.store import (
    adopt_callback_settings,
    changed_protections,
    closed,
    find_breaker,
    find_breakers,
    save_breaker,
    set_protection,
)
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.health import OVERLAP, LeaseLostError, last_pass
from airflow_provider_healthcheck.events.server.log import read_events, unlogged_ids
from airflow_provider_healthcheck.server.db.tables import breaker_table, event_table, hold_table, published_table

# A run of a DAG with only the callback is judged once its tasks' logs have been read, which can take a while.
_JUDGED_WITHIN = timedelta(minutes=10)
row = breaker_table.c
_CHANGES = (EventKind.BREAKER_OPENED, EventKind.BREAKER_PROBING, EventKind.BREAKER_CLOSED)


def react(session: Session, events: Sequence[Event]) -> None:
    now = datetime.now(UTC)
    for event in events:
        if event.kind is EventKind.TASK_HELD:
            note_held(session, event)
        elif event.kind is EventKind.TASK_FAILED and "task_instance" in event.details:
            _react_to_failure(session, event, now)
        elif event.kind is EventKind.BREAKER_DECLARED and event.dag_id:
            adopt_callback_settings(session, event.dag_id, event.details["protection"])
            if (run := find_run(session, event.dag_id, event.run_id)) and run.state == "failed":
                note_failed_run(session, run, now, timed_out=event.details["timed_out"])


def maintain_breakers(session: Session, now: datetime) -> None:
    """Each breaker has a transaction of its own: it holds up the scheduler least, and its fault stops no other."""
    faults: list[Exception] = []
    reached = last_pass(session, "breakers")

    def by_itself(work: Callable[..., None], *arguments: object) -> None:
        try:
            work(session, *arguments)
            session.commit()
        except LeaseLostError:
            raise
        except Exception as error:
            session.rollback()
            faults.append(error)

    for declared in changed_protections(session, reached and reached - OVERLAP):
        by_itself(set_protection, *declared)
    for dag_id in kept_drains(session):
        by_itself(follow_drain, dag_id)
    for run in _unnoted_failed_runs(session, (reached or now) - _JUDGED_WITHIN):
        by_itself(note_failed_run, run, now)
    for breaker in find_breakers(session, row.state != BreakerState.CLOSED):
        by_itself(maintain_open_dag if breaker.scope is Scope.DAG else maintain_open_connection, breaker.name, now)
    for dag_id, at in find_prompts(session, (reached or now) - OVERLAP).items():
        by_itself(prompt, dag_id, at)
    for breaker in find_breakers(session, row.looks_back, or_(row.due_at.is_(None), row.due_at <= now)):
        by_itself(look_back, breaker.name, now)
    forget_departed(session, now)
    forget_old_failures(session, now)
    blocked = select(row.name).where(row.scope == Scope.CONNECTION, row.state != BreakerState.CLOSED)
    unreleased = select(hold_table.c.connection).where(hold_table.c.released_at.is_(None)).distinct()
    for connection in session.scalars(unreleased.where(hold_table.c.connection.not_in(blocked))).all():
        by_itself(release_held_tasks, connection, now)
    if faults:
        session.commit()
        # The step then shows as failing, and its next pass reads from where this one did.
        raise ExceptionGroup("Some breakers could not be maintained", faults)


def _react_to_failure(session: Session, event: Event, now: datetime) -> None:
    if event.connection:
        note_connection_failure(session, event.connection, event, now)
    if event.details["final"] or event.dag_id is None:
        return
    watch_for_healing(session, event)
    breaker = find_breaker(session, Scope.DAG, event.dag_id) if "since" in event.details else None
    watches_time = breaker and breaker.protection and breaker.protection.breaker.persists_for
    if watches_time and (run := find_run(session, event.dag_id, event.run_id)) and run.state == "running":
        note_lasting_failure(session, run, failure_of(event), now)


def _unnoted_failed_runs(session: Session, since: datetime) -> list[Run]:
    """Those that the scheduler's listener did not see, such as runs marked failed, or could not judge yet."""
    watched = select(row.name).where(row.scope == Scope.DAG)
    failed = runs_failed_between(session, since, dag_ids=watched)
    runs = {run_failed_id(run): run for run in failed}
    return [runs[event_id] for event_id in unlogged_ids(session, runs)]


def rebuild_breakers(session: Session, now: datetime) -> None:
    """A probe under way is forgotten, and settings that only a callback sent come back when it is next called."""
    session.execute(delete(breaker_table))
    session.execute(delete(hold_table))
    session.execute(delete(published_table).where(published_table.c.key.startswith(BLOCKED_PREFIX)))
    delete_variables(session, variable_keys(session, BLOCKED_PREFIX))
    breakers: dict[str, Breaker] = {}
    for event in read_events(session, event_table.c.kind.in_(_CHANGES)):
        key = event.details["key"]
        scope, _, name = key.partition(":")
        breakers[key] = _after(session, breakers.get(key) or Breaker(scope=Scope(scope), name=name), event)
    for breaker in breakers.values():
        save_breaker(session, breaker)
        if breaker.scope is Scope.CONNECTION and breaker.state is BreakerState.OPEN:
            await_next_probe(session, breaker, now)
            held = (event_table.c.kind == EventKind.TASK_HELD, event_table.c.at >= breaker.opened_at)
            for event in read_events(session, *held, event_table.c.connection == breaker.name):
                note_held(session, event)
    forget_departed(session, now)
    for declared in changed_protections(session, since=None):
        set_protection(session, *declared)
    for dag_id, at in find_prompts(session, now - LISTED_FOR).items():
        prompt(session, dag_id, at)


def _after(session: Session, breaker: Breaker, event: Event) -> Breaker:
    if event.kind is EventKind.BREAKER_CLOSED:
        affected = affected_dags(session, breaker, event.at) if breaker.scope is Scope.CONNECTION else ()
        return closed(breaker.changed(affected=affected), event.at)
    if event.kind is EventKind.BREAKER_PROBING:
        return breaker.changed(probed_at=event.at, drained_at=event.at, counted_from=event.at)
    return breaker.changed(
        state=BreakerState.OPEN,
        reason=event.details["reason"],
        evidence=tuple(map(Failure.model_validate, event.details["evidence"])),
        probed_at=None,
        **dict.fromkeys(["opened_at", "drained_at", "counted_from"], event.at),
    )
