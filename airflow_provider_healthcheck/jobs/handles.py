"""How the task that starts a job tells the task that checks it."""

from collections.abc import Sequence
from typing import Any, Literal

from airflow_provider_healthcheck.core.checks import Record

HANDLE_KEY = "job"


class JobHandle(Record):
    version: Literal[1] = 1
    job_id: str
    map_index: int = -1
    url: str | None = None
    variable: str | None = None
    spec: dict[str, Any] | None = None
    """None if the job cannot leave its DAG."""


def pull_handles(ti: Any, task_id: str, **where: Any) -> list[JobHandle]:
    pulled = ti.xcom_pull(task_ids=task_id, key=HANDLE_KEY, **where)
    return [
        JobHandle.model_validate(value) for value in (pulled if isinstance(pulled, Sequence) else [pulled]) if value
    ]
