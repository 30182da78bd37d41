"""A job, its intent and its id as plain JSON, and where a task keeps them so that others can check on it.

The task state store survives retries and reschedules, but a clear may delete it. So while the job may be alive, a
Variable holds a copy, which is how a cleared task learns of the job that it started before.
"""

import hashlib
import inspect
import json
import logging
import pkgutil
import random
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, TypedDict

from airflow.sdk import Context, Variable
from pydantic import AwareDatetime

from airflow_provider_healthcheck._airflow.task import redact, region_index_of
from airflow_provider_healthcheck.events.model import stable_id
from airflow_provider_healthcheck.jobs.base import Job
from airflow_provider_healthcheck.jobs.model import Intent, JobWait
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.waits.task.polling import TaskMemory

HANDLE_KEY = "job"
_FUNCTION = "__function__"
log = logging.getLogger(__name__)
VARIABLE_PREFIX = "healthcheck.job."
FORGOTTEN_AFTER = timedelta(days=30)
_RECORD_KEY = "job"
_WAIT_KEY = "job_watch"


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


class JobSpec(TypedDict):
    type: str
    settings: dict[str, Any]


class _NotPortableError(Exception):
    pass


def to_spec(job: Job, dag_file: str) -> JobSpec | None:
    """None if the job cannot leave its DAG: its code is in the DAG file, or a setting is not JSON or holds a secret."""
    try:
        return JobSpec(type=_import_path(type(job), dag_file), settings=_encode(job.check_settings(), dag_file))
    except _NotPortableError:
        return None


def from_spec(spec: JobSpec) -> Job:
    """A job that can check and cancel, but not start."""
    job_type = pkgutil.resolve_name(spec["type"])
    if not (isinstance(job_type, type) and issubclass(job_type, Job)):
        raise TypeError(f"{spec['type']} is not a Job.")
    job = object.__new__(job_type)
    vars(job).update(_decode(spec["settings"]))
    return job


def fingerprint(job: Job) -> str:
    """Differs when the job asks for different work."""
    return hashlib.sha256(json.dumps(job.serialize(), default=_stable_text, skipkeys=True).encode()).hexdigest()[:16]


def _stable_text(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    text = getattr(value, "__qualname__", None) or str(value)
    return type(value).__qualname__ if " at 0x" in text else text


def _import_path(code: Any, dag_file: str) -> str:
    module = inspect.getmodule(code)
    if module is None or module.__name__ == "__main__" or "<" in code.__qualname__:
        raise _NotPortableError
    if getattr(module, "__file__", None) == dag_file or module.__name__.startswith("unusual_prefix_"):
        raise _NotPortableError
    return f"{module.__name__}:{code.__qualname__}"


def _encode(value: Any, dag_file: str, name: str | None = None) -> Any:
    if isinstance(value, str) and redact(value, name) != value:
        raise _NotPortableError
    if value is None or type(value) in (str, int, float, bool):
        return value
    if type(value) in (list, tuple, set, frozenset):
        return [_encode(item, dag_file, name) for item in value]
    if type(value) is dict and all(type(key) is str for key in value):
        return {key: _encode(item, dag_file, key) for key, item in value.items()}
    if inspect.isfunction(value):
        return {_FUNCTION: _import_path(value, dag_file)}
    raise _NotPortableError


def _decode(value: Any) -> Any:
    if isinstance(value, list):
        return [_decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    return pkgutil.resolve_name(value[_FUNCTION]) if _FUNCTION in value else {k: _decode(v) for k, v in value.items()}


class JobRecord(Record):
    version: Literal[1] = 1
    job_id: str | None = None
    intent: Intent | None = None
    fingerprint: str = ""
    inherited: bool = False
    """The job is from before a clear, and it is not yet settled whether it is to be reattached to."""
    missed_at: AwareDatetime | None = None
    """When a search for a start with no reply first found nothing."""
    waits: int = 0
    first_wait_at: AwareDatetime | None = None
    cancellations: int = 0


class JobRecords:
    def __init__(self, context: Context) -> None:
        self._store = TaskMemory(context)
        ti: Any = context["ti"]
        self._task_prefix = f"{VARIABLE_PREFIX}{stable_id(ti.dag_id, ti.task_id)[:16]}."
        self.variable = self._task_prefix + stable_id(ti.run_id, ti.map_index, region_index_of(ti))[:16]
        self._description = f"The outside job of {ti.dag_id}.{ti.task_id} in run {ti.run_id}, until it is seen to end."

    def load(self) -> JobRecord | None:
        """What this task has stored since it was last cleared."""
        stored = self._store.get(_RECORD_KEY)
        record = JobRecord.model_validate(stored) if stored else None
        if record and record.intent and not record.job_id:
            copy = _read(self.variable)
            if copy and copy.intent == record.intent and copy.job_id:
                record = record.model_copy(update={"job_id": copy.job_id})
                self._set(_RECORD_KEY, record)
        return record

    def load_inherited(self) -> JobRecord | None:
        return _read(self.variable)

    def save(self, record: JobRecord) -> None:
        """In an order that a crash between the two writes cannot spoil: the Variable never lacks a stored id."""
        if record.job_id:
            self._copy(record)
            self._set(_RECORD_KEY, record)
        else:
            self._set(_RECORD_KEY, record)
            self._copy(record)

    def load_wait(self, job_id: str) -> JobWait | None:
        stored = self._store.get(_WAIT_KEY)
        return JobWait.model_validate(stored) if stored and stored["job_id"] == job_id else None

    def save_wait(self, wait: JobWait) -> None:
        self._set(_WAIT_KEY, wait)

    def prune(self, now: datetime) -> None:
        """Nobody sees the end of a job that is never checked, so each start drops a few old Variables."""
        try:
            keys = list(Variable.keys(self._task_prefix))
            for key in random.sample(keys, min(len(keys), 3)):
                if (
                    (record := _read(key))
                    and record.job_id
                    and record.intent
                    and record.intent.at < now - FORGOTTEN_AFTER
                ):
                    _delete(key)
        except Exception:
            log.warning("Could not drop the Variables of old jobs", exc_info=True)

    def _copy(self, record: JobRecord) -> None:
        if record.intent:
            Variable.set(self.variable, record.model_dump_json(indent=2), description=self._description)
        else:
            _delete(self.variable)

    def _set(self, key: str, value: Record) -> None:
        self._store.set(key, value.model_dump(mode="json"))


def release(variable: str, job_id: str) -> None:
    """Forget a job that has ended. A Variable that stays only costs the next clear one check."""
    try:
        if (record := _read(variable)) and record.job_id == job_id:
            _delete(variable)
    except Exception:
        log.warning("Could not delete the Variable %s", variable, exc_info=True)


def _exists(key: str) -> bool:
    # Variable.get reports a failed look-up as "not found", which here would mean a second job. This raises instead.
    return key in Variable.keys(key)


def _read(key: str) -> JobRecord | None:
    return JobRecord.model_validate_json(Variable.get(key)) if _exists(key) else None


def _delete(key: str) -> None:
    if _exists(key):
        Variable.delete(key)
