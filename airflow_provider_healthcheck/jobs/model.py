"""What is known about an outside job, and when to check it again."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, Self

from pydantic import AwareDatetime, Field, JsonValue

from airflow_provider_healthcheck.errors.classify import classify
from airflow_provider_healthcheck.errors.diagnosis import Cause, Diagnosis, ErrorKind
from airflow_provider_healthcheck.errors.retries import RetryBudget
from airflow_provider_healthcheck.errors.rule import ErrorRule
from airflow_provider_healthcheck.models import Record

State = str | int | float | bool

MOST_DOUBTS = 3
"""Checks in a row that may fail in a way that waiting is not known to cure."""

_LATE = timedelta(minutes=1)


class Phase(StrEnum):
    RUNNING = "running"
    UNKNOWN = "unknown"
    SUCCEEDED = "succeeded"
    ERRORED = "errored"
    CANCELLED = "cancelled"


class JobStatus(Record):
    """A job's state, as one poll found it. ``States.judge`` makes one from a service's own word."""

    phase: Phase
    """One of ``running``, ``unknown``, ``succeeded``, ``errored`` and ``cancelled``."""
    state: str
    """The service's own word."""
    message: str = ""
    """What the service says about it."""

    @property
    def ended(self) -> bool:
        return self.phase not in (Phase.RUNNING, Phase.UNKNOWN)


@dataclass(frozen=True, kw_only=True)
class States:
    """
    A service's words for a job's state. Without ``running``, every word that is not listed means running.

    :param succeeded: The states in which the job has ended well.
    :param failed: The states in which it has failed.
    :param cancelled: The states in which it has been cancelled.
    :param running: The states in which it is still going. If given, a state that is in no list is reported as unknown.
    """

    succeeded: Collection[State]
    failed: Collection[State] = ()
    cancelled: Collection[State] = ()
    running: Collection[State] | None = None

    def __post_init__(self) -> None:
        for name, states in vars(self).items():
            if isinstance(states, State):
                raise TypeError(f"{name} must be a list of states, as in {name}=[{states!r}].")
        if not self.succeeded:
            raise ValueError("succeeded must list at least one state, or the job could never pass.")
        listed = [state for states in self._by_phase().values() for state in states]
        if twice := sorted({state for state in listed if listed.count(state) > 1}):
            raise ValueError(f"A state can have one meaning, but {', '.join(map(repr, twice))} is in two lists.")

    def judge(self, state: State, message: Any = None) -> JobStatus:
        unlisted = Phase.RUNNING if self.running is None else Phase.UNKNOWN
        phase = next((phase for phase, states in self._by_phase().items() if _word(state) in states), unlisted)
        return JobStatus(phase=phase, state=_word(state), message=str(message or ""))

    def _by_phase(self) -> dict[Phase, set[str]]:
        lists = {
            Phase.SUCCEEDED: self.succeeded,
            Phase.ERRORED: self.failed,
            Phase.CANCELLED: self.cancelled,
            Phase.RUNNING: self.running or (),
        }
        return {phase: {_word(state) for state in states} for phase, states in lists.items()}


def _word(state: State) -> str:
    return str(state).lower() if isinstance(state, bool) else str(state)


class Intent(Record):
    """The decision to start a job, stored before the service hears of it."""

    key: str = Field(default_factory=lambda: uuid.uuid4().hex)
    """32 hex digits, unique to this start."""
    at: AwareDatetime
    """When the start was decided."""
    baseline: JsonValue = None
    """Whatever the job's ``prepare`` returned."""


class RetrySettings(Record):
    """The part of a task's guardrails that a job goes by."""

    budget: RetryBudget
    rules: tuple[ErrorRule, ...] = ()

    def diagnose(self, error: BaseException, now: datetime) -> Diagnosis:
        return classify(error, self.rules, now=now)


class FailedCheck(Record):
    diagnosis: Diagnosis
    text: str

    @property
    def doubtful(self) -> bool:
        # A service that is eventually consistent may not know a job that it has only just accepted.
        return self.diagnosis.kind in (ErrorKind.UNKNOWN, ErrorKind.DATA) or self.diagnosis.cause is Cause.NOT_FOUND

    @property
    def blocking(self) -> bool:
        return self.diagnosis.kind is ErrorKind.BLOCKER and not self.doubtful


class JobWait(Record):
    """The wait for one job. It travels between worker and triggerer, and outlives both."""

    job_id: str
    began: AwareDatetime
    due: AwareDatetime | None
    """The time of the next check, or None once the wait is over."""
    checks: int = 0
    status: JobStatus | None = None
    """The last that was seen."""
    failure: FailedCheck | None = None
    """Set if the latest check failed."""
    doubts: int = 0

    @classmethod
    def begin(cls, job_id: str, now: datetime) -> Self:
        return cls(job_id=job_id, began=now, due=now)

    def saw(self, status: JobStatus, budget: RetryBudget, now: datetime) -> Self:
        due = None if status.ended else self._next_due(budget, now, None)
        return self._checked(due=due, status=status, failure=None, doubts=0)

    def failed(self, failure: FailedCheck, budget: RetryBudget, now: datetime) -> Self:
        doubts = self.doubts + 1 if failure.doubtful else 0
        hopeless = failure.blocking or doubts >= MOST_DOUBTS
        due = None if hopeless else self._next_due(budget, now, failure.diagnosis.retry_after)
        return self._checked(due=due, failure=failure, doubts=doubts)

    def caught_up(self, budget: RetryBudget, now: datetime) -> Self:
        """Count the checks that fell due while nobody kept count, so that a restart cannot renew the budget.

        The last check is always left to be made.
        """
        wait = self
        while wait.due and (due := wait._next_due(budget, wait.due, None)) and due < now - _LATE:
            wait = wait._checked(due=due)
        return wait

    def _next_due(self, budget: RetryBudget, now: datetime, retry_after: float | None) -> datetime | None:
        """Checks keep their interval: no jitter, and ``Retry-After`` can only put one off."""
        asked = max(retry_after or 0, budget.planned_wait(self.checks + 1).total_seconds())
        wait = budget.wait(self.checks + 1, asked, elapsed=now - self.began, chance=lambda: 0)
        return None if wait is None else now + wait

    def _checked(self, **changes: Any) -> Self:
        return self.model_copy(update={"checks": self.checks + 1, **changes})
