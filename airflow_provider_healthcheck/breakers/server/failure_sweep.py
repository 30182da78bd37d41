"""Logging each failed try that did not report itself, from the end of its log, and each task that then healed."""

import logging
import re
import threading
import time
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import delete
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.logs import Raised, Records, ending_of, failure_was_audited, read_log_tail
from airflow_provider_healthcheck._airflow.task_instances import TaskTry, failed_tries, final_outcomes, find_try
from airflow_provider_healthcheck.breakers.model import (
    LAST_ERROR_KEY,
    Failure,
    Scope,
    failure_details,
    failure_message,
    routing_of,
)
from airflow_provider_healthcheck.breakers.server.store import find_breaker
from airflow_provider_healthcheck.config import installed_rules
from airflow_provider_healthcheck.errors.classify import classify
from airflow_provider_healthcheck.errors.diagnosis import Cause, Diagnosis, diagnose
from airflow_provider_healthcheck.errors.evidence import CAUSED_BY, TRACEBACK, WHILE_HANDLING
from airflow_provider_healthcheck.errors.rule import ErrorRule
from airflow_provider_healthcheck.events.model import Event, EventKind, failure_id, stable_id
from airflow_provider_healthcheck.events.server.health import OVERLAP, StepCursor
from airflow_provider_healthcheck.events.server.log import append_events, unlogged_ids
from airflow_provider_healthcheck.server.db.tables import retrying_table, sweep_table
from airflow_provider_healthcheck.server.db.writes import insert_new, upsert

LINES_READ = 200
OUTPUT_LINES = 8
_KILLED = diagnose(
    Cause.OTHER,
    advice="The task's process was killed. Look for a memory limit, or a restart of the worker.",
    rule="killed",
)
NO_ERROR_LOGGED = diagnose(
    Cause.OTHER,
    advice="The task's log shows no error: it was marked failed, or its worker was lost. See Airflow's audit log.",
    rule="no_error_logged",
)
LOG_UNREADABLE = diagnose(
    Cause.OTHER,
    advice="The API server could not read the task's log, so the cause is not known. Open the log in Airflow.",
    rule="log_unreadable",
)
_PER_PASS = 500
log = logging.getLogger(__name__)
FIRST_SWEEP = timedelta(days=1)
_CURSOR = StepCursor("failures", kept_in=sweep_table.c.reached)
# A worker uploads its log after the task has ended.
LOG_UPLOAD = timedelta(seconds=15)
SECONDS_PER_PASS = 3.0
"""Logs may be remote, and the rest of the loop waits. What is left is taken up by the next pass."""
LONGEST_READ = timedelta(minutes=1)
MOST_READS = 20


class LoggedError(NamedTuple):
    diagnosis: Diagnosis
    exception: str | None = None


def diagnose_log(records: Records, rules: Sequence[ErrorRule]) -> LoggedError | None:
    ending = ending_of(records)
    output = "\n".join(ending.output[-OUTPUT_LINES:])
    if ending.raised:
        diagnosis = classify(_as_traceback(ending.raised), rules)
        if diagnosis.rule is None and re.search(r"exit (code|status)", ending.raised[0].text):
            # A command's exception holds only its exit code. The reason is in what it printed last.
            diagnosis = classify(output, rules)
        return LoggedError(diagnosis, ending.raised[0].name)
    if ending.killed:
        return LoggedError(_KILLED)
    return LoggedError(classify(output, rules), "SystemExit") if ending.exited else None


def _as_traceback(outermost_first: Sequence[Raised]) -> str:
    text = ""
    for error in outermost_first:
        link = f"\n{CAUSED_BY if error.is_cause else WHILE_HANDLING}\n" if text else ""
        text = f"{TRACEBACK}\n{error.name}: {error.text[:5000]}{link}{text}"
    return text


def watch_for_healing(session: Session, event: Event) -> None:
    insert_new(session, retrying_table, [{"task_instance_id": UUID(event.details["task_instance"])}])


def log_healed(session: Session, now: datetime) -> None:
    watched = retrying_table.c.task_instance_id
    if outcomes := final_outcomes(session, watched, _PER_PASS):
        append_events(session, [_healed(task, now) for task in outcomes.values() if task])
        session.execute(delete(retrying_table).where(watched.in_(outcomes)))


def _healed(task: TaskTry, now: datetime) -> Event:
    return Event(
        id=stable_id(EventKind.TASK_HEALED, str(task.id)),
        at=task.end_date or now,
        kind=EventKind.TASK_HEALED,
        dag_id=task.dag_id,
        run_id=task.run_id,
        task_id=task.task_id,
        try_number=task.try_number,
        map_index=task.map_index,
        message=f"Task {task.task_id} succeeded on being tried again.",
    )


class LogReadsHangError(Exception):
    """So many reads of logs have never returned that no other is started."""


class _LogRead(threading.Thread):
    """Nothing can interrupt a read that hangs, so it has a thread of its own, which does not keep the process alive."""

    def __init__(self, task_instance_id: UUID, now: datetime) -> None:
        super().__init__(name="healthcheck-log-read", daemon=True)
        self.task_instance_id, self.given_up_at = task_instance_id, now + LONGEST_READ
        self.found: LoggedError | None = LoggedError(LOG_UNREADABLE)

    def run(self) -> None:
        try:
            self.found = diagnose_log(read_log_tail(self.task_instance_id, LINES_READ), installed_rules())
        except Exception:
            log.exception("Could not read the log of the task instance %s", self.task_instance_id)


_unfinished_reads: dict[UUID, _LogRead] = {}


def sweep_failures(session: Session, now: datetime) -> None:
    reached = _CURSOR.reached(session) or now - FIRST_SWEEP
    failed = failed_tries(session, reached - OVERLAP, unless_xcom=LAST_ERROR_KEY)
    by_event = {failure_id(row.id, row.reschedules): row for row in failed}
    unlogged = {event_id: by_event[event_id] for event_id in unlogged_ids(session, by_event)}
    wanted = {row.id for row in unlogged.values()}
    for task_id in [key for key, read in _unfinished_reads.items() if key not in wanted and not read.is_alive()]:
        del _unfinished_reads[task_id]
    stop_at, left_over = time.monotonic() + SECONDS_PER_PASS, []
    for event_id, row in unlogged.items():
        if time.monotonic() > stop_at:
            left_over.append(row.updated_at)
            break
        task = find_try(session, row.id)
        if task is None or _was_only_cleared(session, task):
            continue
        if event := _failure_event(session, task, event_id, now):
            append_events(session, [event])
            session.commit()
        else:
            left_over.append(row.updated_at)
    upsert(session, sweep_table, [{"name": "failures", "reached": max(reached, min(left_over, default=now))}])
    log_healed(session, now)
    if _reads_hang(now):
        session.commit()
        raise LogReadsHangError


def _failure_event(session: Session, task: TaskTry, event_id: str, now: datetime) -> Event | None:
    """``None`` while the log may yet say more."""
    at = task.updated_at if task.is_latest else task.end_date
    finished, logged = _read_error(task.id, now)
    undiagnosed = logged is None or logged.diagnosis is LOG_UNREADABLE
    if not finished or (undiagnosed and at and now - at < LOG_UPLOAD):
        return None
    diagnosis, exception = logged or LoggedError(NO_ERROR_LOGGED)
    subject = {"dag_id": task.dag_id, "run_id": task.run_id, "task_id": task.task_id, "at": at or now}
    subject |= {"map_index": task.map_index, "diagnosis": diagnosis}
    failure, final = Failure.model_validate({**subject, "exception": exception}), _was_last_try(task)
    details = failure_details(failure, task.id, final=final, run_type=task.run_type) | {"log": task.log_url}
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


def _was_last_try(task: TaskTry) -> bool:
    return task.is_latest or task.try_number > task.max_tries


def _was_only_cleared(session: Session, task: TaskTry) -> bool:
    """Airflow also files as failed a try that was cleared before it ended. Only a real failure is in its audit log."""
    return not task.is_latest and not failure_was_audited(session, task.id)


def _read_error(task_instance_id: UUID, now: datetime) -> tuple[bool, LoggedError | None]:
    """Whether the read is over, and what it found. A slow one goes on between passes."""
    read = _unfinished_reads.get(task_instance_id)
    if read is None:
        if sum(other.is_alive() for other in _unfinished_reads.values()) >= MOST_READS:
            return _reads_hang(now), LoggedError(LOG_UNREADABLE)
        read = _unfinished_reads[task_instance_id] = _LogRead(task_instance_id, now)
        read.start()
        read.join(SECONDS_PER_PASS)
    if read.is_alive():
        return now >= read.given_up_at, LoggedError(LOG_UNREADABLE)
    return True, _unfinished_reads.pop(task_instance_id).found


def _reads_hang(now: datetime) -> bool:
    return sum(read.is_alive() and now >= read.given_up_at for read in _unfinished_reads.values()) >= MOST_READS
