"""Choosing which of a slot's tasks to run again. One that succeeded is never among them."""

from sqlalchemy import select
from sqlalchemy.orm import Session

import airflow_provider_healthcheck
from airflow_provider_healthcheck.core.checks import Control
from airflow_provider_healthcheck.core.events import EventKind
from airflow_provider_healthcheck.core.status.model import DagState, SlotStatus, Status
from airflow_provider_healthcheck.server.actions.requests import RefusedError
from airflow_provider_healthcheck.server.airflow_internals.clearing import StoppedTasks
from airflow_provider_healthcheck.server.db.tables.events import event_table
from airflow_provider_healthcheck.server.queries.slots import FeedRow

_REPORTS = (EventKind.ARRIVAL_LOOKED, EventKind.CHECK_FINISHED)

event = event_table.c


def rerun(session: Session, feed: FeedRow, slot: SlotStatus, control: Control | None = None) -> list[str]:
    """Clear the failed tasks of one control or of the whole slot, and the tasks that they held up."""
    run_id, reporters = _reporters(session, feed, slot, control)
    tasks = StoppedTasks(session, feed.dag_id, run_id)
    failed = tasks.failed & reporters
    if control is None and any(c.status is Status.UNCHECKED and not c.task for c in slot.controls.values()):
        failed |= _in_the_way(tasks, reporters)
    if not failed:
        raise RefusedError(
            f"No check of this slot has a failed task in the run {run_id}, so there is nothing to run again. "
            "It may still be running or retrying; if the run was deleted, trigger the DAG for this slot."
        )
    return tasks.clear(failed)


def describe_rerun(feed: FeedRow, cleared: list[str]) -> str:
    once = "" if feed.dag_state == DagState.RUNNABLE else " once the DAG is unpaused and its file imports"
    return f"These tasks will run again{once}: {', '.join(cleared)}."


def _reporters(session: Session, feed: FeedRow, slot: SlotStatus, control: Control | None) -> tuple[str, set[str]]:
    """The latest run that reported, and those of its tasks that did."""
    query = select(event.at, event.run_id, event.task_id, event.control).where(
        event.feed == feed.name, event.slot == slot.slot.at, event.dag_id == feed.dag_id, event.kind.in_(_REPORTS)
    )
    reports = [row for row in session.execute(query) if row.run_id and control in (None, row.control)]
    if not reports:
        raise RefusedError(
            f"No task has looked at this slot, so there is nothing to run again. Trigger the DAG {feed.dag_id} with "
            f'the conf {{"slot": "{slot.slot.local.isoformat()}"}}.'
        )
    run_id = max(reports, key=lambda row: row.at).run_id
    return run_id, {row.task_id for row in reports if row.run_id == run_id}


def _in_the_way(tasks: StoppedTasks, reporters: set[str]) -> set[str]:
    """The failed tasks that kept a check from reporting: the check itself, or a step such as the load before it."""
    later = tasks.downstream(reporters)
    checks = (later - reporters) & tasks.defined_in(airflow_provider_healthcheck.__name__)
    return {task_id for task_id in tasks.failed & later if checks & {task_id, *tasks.downstream([task_id])}}
