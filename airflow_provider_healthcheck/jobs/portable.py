"""A job as plain JSON, so that another task or the triggerer can check on it."""

import hashlib
import inspect
import json
import pkgutil
from typing import Any, TypedDict

from airflow_provider_healthcheck.jobs.base import Job
from airflow_provider_healthcheck.runtime.airflow_internals import redact

_FUNCTION = "__function__"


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
