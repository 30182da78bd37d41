"""A breaker's state, and the failures that are its evidence."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from airflow_provider_healthcheck.core.breakers.settings import Protection
from airflow_provider_healthcheck.core.checks import Record
from airflow_provider_healthcheck.core.errors.diagnosis import Diagnosis

LAST_ERROR_KEY = "healthcheck.last_error"
"""The XCom in which a guarded task leaves its latest ``Failure``."""


class BreakerState(StrEnum):
    CLOSED = "closed"
    OPEN = "open"
    HALF_OPEN = "half_open"


class Scope(StrEnum):
    DAG = "dag"
    CONNECTION = "connection"

    def key(self, name: str) -> str:
        return f"{self}:{name}"


class Failure(Record):
    """It holds none of the error's text, so anyone who may see the DAG may see it."""

    dag_id: str
    run_id: str
    task_id: str | None = None
    map_index: int | None = None
    at: datetime
    since: datetime | None = None
    """When the task began to fail, if it has been retried."""
    exception: str | None = None
    diagnosis: Diagnosis


class Breaker(Record):
    version: int = 1
    scope: Scope
    name: str
    state: BreakerState = BreakerState.CLOSED
    counted_from: datetime | None = None
    """Failures up to this time have been dealt with."""
    opened_at: datetime | None = None
    closed_at: datetime | None = None
    reason: str = ""
    evidence: tuple[Failure, ...] = ()
    due_at: datetime | None = None
    """When a connection's next probe, or a DAG's next rerun, may start."""
    probe: str | None = None
    """The run or the task instance on trial."""
    probed_at: datetime | None = None
    probes: int = 0
    drained_at: datetime | None = None
    """When we last set the DAG draining."""

    protection: Protection | None = None
    callback_version: str | None = None
    """The hash of the DAG version that the settings hold for, when a callback sent them."""

    @property
    def key(self) -> str:
        return self.scope.key(self.name)

    @property
    def looks_back(self) -> bool:
        return self.state is BreakerState.CLOSED and bool(self.protection and self.protection.breaker.lookback)

    @property
    def diagnosis(self) -> Diagnosis | None:
        return self.evidence[-1].diagnosis if self.evidence else None

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)
