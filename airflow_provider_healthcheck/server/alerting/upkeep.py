"""What happens to problems and messages without any event saying so."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select, tuple_, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.alerting.feed_signals import feed_facts
from airflow_provider_healthcheck.core.alerting.problem import Ending, Problem, Role
from airflow_provider_healthcheck.core.alerting.signals import READ_THE_LOG, advice, event_facts
from airflow_provider_healthcheck.core.batches import batches
from airflow_provider_healthcheck.core.events import EventKind
from airflow_provider_healthcheck.core.status.model import SlotStatus, Status
from airflow_provider_healthcheck.server.airflow_internals.models import DagModel, DagRun
from airflow_provider_healthcheck.server.alerting.store import IDS_PER_QUERY, AlertState, alert
from airflow_provider_healthcheck.server.db.tables.alerts import alert_table, incident_table
from airflow_provider_healthcheck.server.db.tables.events import event_table
from airflow_provider_healthcheck.server.db.tables.feeds import feed_table, slot_table
from airflow_provider_healthcheck.server.log import read_events
from airflow_provider_healthcheck.server.monitor.rollup import UNRESOLVED_FOR

ABANDONED_AFTER = timedelta(days=7)
KEPT_FOR = timedelta(days=90)


def quiet_endings(session: Session, problems: Sequence[Problem], now: datetime) -> Iterator[Ending]:
    if not problems:
        return
    yield from _successful_runs(session, [problem for problem in problems if problem.role is Role.FAILED_RUN])
    unwatched = dict(session.execute(_UNWATCHED).all())
    removed = set(session.scalars(_REMOVED))
    for problem in problems:
        if problem.subject.feed in unwatched:
            reason = unwatched[problem.subject.feed] or "The feed is no longer watched."
        elif not problem.subject.feed and problem.subject.dag_id in removed:
            reason = "Its DAG no longer exists."
        elif problem.role is not Role.BREAKER and now - problem.at > UNRESOLVED_FOR:
            reason = f"It was not put right, and after {UNRESOLVED_FOR.days} days no more reminders are sent."
        else:
            continue
        yield Ending(source=problem.source, occasion=problem.occasion, at=now, outcome=reason, recovered=False)


_UNWATCHED = select(feed_table.c.name, feed_table.c.reason).where(
    feed_table.c.status == Status.NOT_APPLICABLE, feed_table.c.next_slot.is_(None), feed_table.c.version > 0
)
_REMOVED = select(DagModel.dag_id).where(DagModel.is_stale, ~DagModel.has_import_errors)


def _successful_runs(session: Session, failures: Sequence[Problem]) -> Iterator[Ending]:
    if not failures:
        return
    query = select(DagRun.dag_id, func.max(DagRun.end_date)).group_by(DagRun.dag_id)
    query = query.where(DagRun.dag_id.in_({problem.subject.dag_id for problem in failures}), DagRun.state == "success")
    query = query.where(DagRun.run_type != "backfill", DagRun.end_date > min(problem.at for problem in failures))
    succeeded_at = dict(session.execute(query).all())
    for problem in failures:
        if (at := succeeded_at.get(problem.subject.dag_id or "")) and at > problem.at:
            outcome = f"A run of {problem.subject.dag_id} has succeeded."
            yield Ending(source=problem.source, occasion=problem.occasion, at=at, outcome=outcome)


def restated(session: Session, problems: Sequence[Problem]) -> Iterator[Problem]:
    """A cause can change, or be learnt, while the status stays the same."""
    for some in batches([problem for problem in problems if problem.subject.slot], IDS_PER_QUERY):
        yield from _restated_slots(session, some)
    for problem in problems:
        if problem.role is Role.FAILED_RUN and "Diagnosis" not in problem.facts and problem.task:
            yield from _diagnosed(session, problem, problem.task.task_id)


def _restated_slots(session: Session, problems: Sequence[Problem]) -> Iterator[Problem]:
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
            yield Problem.model_validate(
                {**dict(problem), "facts": facts, "role": Role.FINDING if seen else problem.role}
            )


def _diagnosed(session: Session, problem: Problem, task_id: str) -> Iterator[Problem]:
    logged = event_table.c
    run = (logged.dag_id == problem.subject.dag_id, logged.run_id == problem.occasion, logged.task_id == task_id)
    for event in read_events(session, *run, logged.kind == EventKind.TASK_FAILED)[-1:]:
        facts = event_facts(event, advice(event) or READ_THE_LOG, problem.alerts.include_error)
        yield Problem.model_validate({**dict(problem), "facts": facts})


def prune_outbox(session: Session, now: datetime) -> None:
    hopeless = (alert.state == AlertState.WAITING, alert.error.is_not(None), alert.created_at < now - ABANDONED_AFTER)
    session.execute(update(alert_table).where(*hopeless).values(state=AlertState.ABANDONED))
    # An open incident's messages say whom its recovery is for.
    finished = alert.state.in_([AlertState.SENT, AlertState.ABANDONED])
    still_open = alert.incident.in_(select(incident_table.c.id))
    session.execute(delete(alert_table).where(finished, alert.due_at < now - KEPT_FOR, ~still_open))
