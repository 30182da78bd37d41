"""How a task's failure is put in the log, whether the task or the server reports it."""

from typing import Any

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


def failure_details(failure: Failure, task_instance_id: object, *, final: bool, run_type: str) -> dict[str, Any]:
    details = failure.model_dump(mode="json", include={"exception", "since"}, exclude_none=True)
    return {**details, "task_instance": str(task_instance_id), "final": final, "backfill": run_type == "backfill"}


def failure_of(event: Event) -> Failure:
    return Failure.model_validate({**dict(event), **{key: event.details.get(key) for key in ("exception", "since")}})
