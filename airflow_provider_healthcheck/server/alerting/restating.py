"""Bringing a problem's words up to date: a cause can change, or be learnt, while the status stays the same."""

from collections.abc import Iterator, Sequence

from sqlalchemy import select, tuple_
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.alerting.feed_signals import feed_facts
from airflow_provider_healthcheck.core.alerting.problem import Problem, Role
from airflow_provider_healthcheck.core.alerting.signals import failure_facts
from airflow_provider_healthcheck.core.batches import batches
from airflow_provider_healthcheck.core.events import EventKind
from airflow_provider_healthcheck.core.status.model import SlotStatus, Status
from airflow_provider_healthcheck.server.alerting.store import IDS_PER_QUERY
from airflow_provider_healthcheck.server.db.tables.events import event_table
from airflow_provider_healthcheck.server.db.tables.feeds import slot_table
from airflow_provider_healthcheck.server.log import read_events


def restated(session: Session, problems: Sequence[Problem]) -> Iterator[Problem]:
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
        facts = failure_facts(event, problem.alerts.include_error)
        yield Problem.model_validate({**dict(problem), "facts": facts})
