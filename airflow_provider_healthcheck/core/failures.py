"""How a task's failure is put in the log, whether the task or the server reports it."""

from datetime import datetime

from airflow_provider_healthcheck.core.breakers.model import Failure
from airflow_provider_healthcheck.core.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.core.events import Event, EventKind, stable_id


def failure_id(task_instance_id: object, reschedules: int) -> str:
    """Each try is a task instance of its own, and fails at most once between reschedules."""
    return stable_id(EventKind.TASK_FAILED, str(task_instance_id), reschedules)


def name_diagnosis(diagnosis: Diagnosis) -> str:
    return f"{diagnosis.kind}: {diagnosis.cause.replace('_', ' ')}"


def failure_message(failure: Failure, final: bool) -> str:
    raised = f" with {failure.exception}" if failure.exception else ""
    outcome = "" if final else " It will be tried again."
    return f"Task {failure.task_id} failed{raised} ({name_diagnosis(failure.diagnosis)}).{outcome}"


def failure_of(event: Event) -> Failure:
    since = event.details.get("since")
    return Failure.model_validate(
        {**dict(event), "exception": event.details.get("exception"), "since": since and datetime.fromisoformat(since)}
    )
