"""Logging every failed try that did not report itself, from the end of its log."""

import logging
import time
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Row, exists, func, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.batches import batches
from airflow_provider_healthcheck.core.breakers.model import LAST_ERROR_KEY, Failure, Scope
from airflow_provider_healthcheck.core.events import Event, EventKind
from airflow_provider_healthcheck.core.failures import failure_details, failure_id, failure_message
from airflow_provider_healthcheck.runtime.protection import installed_rules, routing_of
from airflow_provider_healthcheck.server.airflow_internals.models import XComModelV2
from airflow_provider_healthcheck.server.airflow_internals.runs import (
    Log,
    TaskInstance,
    TaskReschedule,
    read_log_tail,
    shown_map_index,
)
from airflow_provider_healthcheck.server.breakers.store import find_breaker
from airflow_provider_healthcheck.server.db.tables.breakers import sweep_table
from airflow_provider_healthcheck.server.db.tables.events import event_table
from airflow_provider_healthcheck.server.db.writes import upsert
from airflow_provider_healthcheck.server.failures.healing import log_healed
from airflow_provider_healthcheck.server.failures.log_tail import LINES_READ, NO_ERROR_LOGGED, LoggedError, diagnose_log
from airflow_provider_healthcheck.server.log import store_events

log = logging.getLogger(__name__)

FIRST_LOOK_BACK = timedelta(days=1)
# How far behind to read again, for late commits and for logs that were not there yet.
OVERLAP = timedelta(minutes=2)
# A worker uploads its log after the task has ended.
LOG_UPLOAD = timedelta(seconds=15)
SECONDS_PER_PASS = 3.0
"""Logs may be remote, and the rest of the loop waits. What is left is taken up by the next pass."""


def sweep_failures(session: Session, now: datetime) -> None:
    reached = session.scalar(select(sweep_table.c.reached)) or now - FIRST_LOOK_BACK
    stop_at, unfinished = time.monotonic() + SECONDS_PER_PASS, None
    for event_id, row in _unlogged(session, reached - OVERLAP).items():
        if time.monotonic() > stop_at:
            unfinished = row.updated_at
            break
        if (task := session.get(TaskInstance, row.id)) and (event := _failure_event(session, task, event_id, now)):
            store_events(session, [event])
            session.commit()
    upsert(session, sweep_table, [{"name": "failures", "reached": max(reached, unfinished) if unfinished else now}])
    log_healed(session, now)


def _unlogged(session: Session, since: datetime) -> dict[str, Row[Any]]:
    # The table, not the model, which would hide earlier tries.
    task = TaskInstance.__table__.c
    reported = exists().where(XComModelV2.task_instance_id == task.id, XComModelV2.key == LAST_ERROR_KEY)
    reschedules = select(func.count()).where(TaskReschedule.ti_id == task.id).scalar_subquery()
    query = select(task.id, task.updated_at, reschedules.label("reschedules")).order_by(task.updated_at)
    # A report from before a reschedule is about an earlier failure: the task may have been marked failed as it waited.
    query = query.where(task.state == "failed", task.updated_at > since, ~reported | (reschedules > 0))
    rows = {failure_id(row.id, row.reschedules): row for row in session.execute(query)}
    for ids in batches(list(rows), 1000):
        for logged in session.scalars(select(event_table.c.id).where(event_table.c.id.in_(ids))):
            del rows[logged]
    return rows


def _failure_event(session: Session, task: TaskInstance, event_id: str, now: datetime) -> Event | None:
    if _was_only_cleared(session, task):
        return None
    at = task.updated_at if task.working_set else task.end_date
    logged = _read_error(task)
    if logged is None and at and now - at < LOG_UPLOAD:
        return None
    diagnosis, exception = logged or LoggedError(NO_ERROR_LOGGED)
    subject = {"dag_id": task.dag_id, "run_id": task.run_id, "task_id": task.task_id, "at": at or now}
    subject |= {"map_index": shown_map_index(session, task), "diagnosis": diagnosis}
    failure, final = Failure.model_validate({**subject, "exception": exception}), _was_last_try(task)
    details = failure_details(failure, task.id, final=final, run_type=task.dag_run.run_type) | {"log": task.log_url}
    breaker = find_breaker(session, Scope.DAG, task.dag_id)
    return Event.model_validate(
        {
            **subject,
            "id": event_id,
            "kind": EventKind.TASK_FAILED,
            "try_number": task.try_number,
            "message": failure_message(failure, final),
            "details": details | routing_of(breaker.protection if breaker else None),
        }
    )


def _was_last_try(task: TaskInstance) -> bool:
    return bool(task.working_set) or task.try_number > task.max_tries


def _was_only_cleared(session: Session, task: TaskInstance) -> bool:
    """Airflow also files as failed a try that was cleared before it ended. Only a real failure is in its audit log."""
    audited = exists().where(Log.task_instance_id == task.id, Log.event.in_(["failed", "up_for_retry"]))
    return not task.working_set and not session.scalar(select(audited))


def _read_error(task: TaskInstance) -> LoggedError | None:
    try:
        return diagnose_log(read_log_tail(task, LINES_READ), installed_rules())
    except Exception:
        log.exception("Could not read the log of %s", task)
        return None
