"""Asking for a ``HealthNotifier``'s alert on its behalf, since Airflow may run a DAG's callback late or never."""

import json
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.dags import stored_dags
from airflow_provider_healthcheck._airflow.runs import Run, runs_failed_between
from airflow_provider_healthcheck._airflow.task_instances import tasks_of_run
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.breakers.model import NOTIFIERS_ARGUMENT
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.health import last_pass
from airflow_provider_healthcheck.events.server.log import append_events, read_events
from airflow_provider_healthcheck.feeds.server.declarations import DAGS_PER_QUERY
from airflow_provider_healthcheck.server.db.tables import event_table

CALLBACK_WAIT = timedelta(minutes=1)


def stand_in_for_notifiers(session: Session, now: datetime) -> None:
    since = last_pass(session, "notifiers") or now
    for runs in batches(runs_failed_between(session, since - CALLBACK_WAIT, now - CALLBACK_WAIT), DAGS_PER_QUERY):
        dags = stored_dags(session, [run.dag_id for run in runs])
        declared = {dag.dag_id: dag.default_argument(NOTIFIERS_ARGUMENT) for dag in dags}
        for run in runs:
            if notifiers := declared.get(run.dag_id):
                append_events(session, _missing_requests(session, run, notifiers))


def _missing_requests(session: Session, run: Run, notifiers: dict[str, str]) -> list[Event]:
    logged, subject = event_table.c, {"dag_id": run.dag_id, "run_id": run.run_id}
    this_attempt = (
        logged.dag_id == run.dag_id,
        logged.run_id == run.run_id,
        logged.at >= (run.start_date or run.end_date),
    )
    requests = read_events(session, *this_attempt, logged.kind == EventKind.ALERT_REQUESTED)
    silent = sorted(notifiers.keys() - {request.details.get("channel") for request in requests})
    task_id = next((task.task_id for task in tasks_of_run(session, run) if task.state == "failed"), None)
    message = f"Task {task_id} failed." if task_id else "The run failed with no failed task."
    fields: dict[str, Any] = {"at": run.end_date, "task_id": task_id, "message": message, **subject}
    return [Event(kind=EventKind.ALERT_REQUESTED, details=json.loads(notifiers[name]), **fields) for name in silent]
