"""Making up for the runs that an outage cost, one at a time: those that a person asked for, and the lookback's."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.dags import lock_dag
from airflow_provider_healthcheck._airflow.logs import audit
from airflow_provider_healthcheck._airflow.runs import Run, unfinished_runs
from airflow_provider_healthcheck._airflow.task_instances import ENDED, WAITING, tasks_of_run
from airflow_provider_healthcheck.breakers.model import BreakerState, Scope, routing_of
from airflow_provider_healthcheck.breakers.rules import MissedRun, RunPlan, choose_rerun, lost_run_fields
from airflow_provider_healthcheck.breakers.server.dags import lock_breaker
from airflow_provider_healthcheck.breakers.server.failed_runs import WAITS_FOR_DELIVERY, current_streak
from airflow_provider_healthcheck.breakers.server.missed_runs import RunsOwed, log_missed
from airflow_provider_healthcheck.breakers.server.store import find_breaker, save_breaker
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.log import append_events, read_events
from airflow_provider_healthcheck.server.db.tables import event_table

# How soon to look again: while runs are being made up, while they wait for the DAG, and while none is planned.
_SOON, _LATER, _IDLE = timedelta(seconds=5), timedelta(minutes=1), timedelta(minutes=15)
logged = event_table.c


def find_prompts(session: Session, since: datetime) -> dict[str, datetime]:
    """The DAGs with a reason to look at their runs again: a person's decision, or a connection that works again."""
    kinds = (EventKind.RERUN_REQUESTED, EventKind.RUNS_DISMISSED, EventKind.BREAKER_CLOSED)
    prompts: dict[str, datetime] = {}
    for event in read_events(session, logged.kind.in_(kinds), logged.at > since):
        if event.kind is not EventKind.BREAKER_CLOSED:
            prompts[str(event.dag_id)] = event.at
        elif event.connection and (breaker := find_breaker(session, Scope.CONNECTION, event.connection)):
            prompts |= dict.fromkeys(breaker.affected, event.at)
    return prompts


def prompt(session: Session, dag_id: str, at: datetime) -> None:
    """This is left to the loop, since whoever locks several DAGs at once can deadlock with the scheduler."""
    known = find_breaker(session, Scope.DAG, dag_id)
    if known and (known.prompted_at is None or known.prompted_at < at) and lock_dag(session, dag_id):
        breaker = find_breaker(session, Scope.DAG, dag_id) or known
        save_breaker(session, breaker.changed(prompted_at=at, may_owe_runs=True, due_at=None))


def look_back(session: Session, dag_id: str, now: datetime) -> None:
    if not (locked := lock_breaker(session, dag_id, now)) or locked[1].state is not BreakerState.CLOSED:
        return
    dag, breaker = locked
    owed = RunsOwed(session, dag, breaker, now)
    fields = (lost_run_fields(dag_id, run.run_id, routing_of(breaker.protection)) for run in owed.lost)
    append_events(session, [Event(at=now, kind=EventKind.RUN_LOST, **each) for each in fields])
    log_missed(session, [run for run in owed.runs if not run.is_queued], now)
    due_at = _make_up_one_run(owed)
    save_breaker(session, breaker.changed(may_owe_runs=bool(owed.runs) or owed.scheduler_owes_one, due_at=due_at))


def _make_up_one_run(owed: RunsOwed) -> datetime:
    """Returns when to look again."""
    session, dag, now = owed.session, owed.dag, owed.now
    planned = [run for run in owed.runs if run.is_queued]
    if not planned:
        return now + (_LATER if owed.scheduler_owes_one else _IDLE)
    if not all(map(owed.is_over, current_streak(session, dag, owed.breaker))):
        planned = [run for run in planned if run.plan is RunPlan.REQUESTED]
    if not (chosen := choose_rerun(planned)) or not dag.is_running or dag.is_stale:
        return now + min(_LATER, max(_SOON, owed.settings.rerun_every))
    if (last := owed.decisions.last_rerun_at) and now < last + owed.settings.rerun_gap:
        return last + owed.settings.rerun_gap
    ours = (run for run in unfinished_runs(session, dag.dag_id) if owed.decisions.reruns[run.run_id])
    if all(_awaits_delivery(session, run) for run in ours):
        _start(owed, chosen)
    return now + _SOON


def _awaits_delivery(session: Session, run: Run) -> bool:
    """It may wait for days, and must not hold up the slots whose files are there."""
    busy = [task for task in tasks_of_run(session, run) if task.state not in (None, *ENDED)]
    return bool(busy) and all(t.operator in WAITS_FOR_DELIVERY and t.state in ("deferred", WAITING) for t in busy)


def _start(owed: RunsOwed, run: MissedRun) -> None:
    owed.start(run)
    attempt = f"Run by the lookback: attempt {run.reruns + 1} of at most {owed.settings.max_reruns}."
    message = f"Run as {run.requested_by} asked." if run.plan is RunPlan.REQUESTED else attempt
    subject: dict[str, Any] = {"dag_id": run.dag_id, "run_id": run.run_id}
    append_events(owed.session, [Event(at=owed.now, kind=EventKind.RUN_RERUN, message=message, **subject)])
    audit(owed.session, "healthcheck_run_rerun", run.dag_id, f"{run.run_id}: {message}")
