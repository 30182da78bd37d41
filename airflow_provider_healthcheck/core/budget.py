"""One budget for trying again: how often, how far apart, and for how long."""

import random
from collections.abc import Callable
from datetime import timedelta
from enum import StrEnum
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from airflow_provider_healthcheck.core.declarations.base import Declaration
from airflow_provider_healthcheck.core.declarations.units import Duration, parse_duration

ASAP = timedelta(seconds=30)
RESCHEDULE_MARGIN = timedelta(seconds=10)
"""Airflow fails a task that it schedules again before the task's last process has exited."""
LONGEST_RETRY_AFTER = timedelta(days=1)


class Backoff(StrEnum):
    FIXED = "fixed"
    LINEAR = "linear"
    EXPONENTIAL = "exponential"


def _parse_every(given: Any) -> timedelta:
    return ASAP if str(given).strip().lower() == "asap" else parse_duration(given)


class RetryBudget(Declaration):
    retries: int = Field(default=6, ge=0, strict=True)
    """Tries after the first."""
    every: Annotated[Duration, BeforeValidator(_parse_every)] = ASAP
    """The first wait, or ``"asap"`` for 30 seconds."""
    backoff: Backoff = Backoff.FIXED
    """Left out, waits are fixed if ``every`` is given and double if it is not."""
    jitter: float = Field(default=0.1, ge=0, le=1)
    """Each wait is moved at random by up to this share of itself, so that tasks do not return together."""
    max_wait: Duration = timedelta(hours=1)
    """Growing waits stop growing here."""
    max_total: Duration | None = None
    """No try starts later than this after the first failure."""

    @model_validator(mode="before")
    @classmethod
    def _double_unless_told_how_often(cls, given: Any) -> Any:
        if isinstance(given, dict) and "every" not in given:
            return {"backoff": Backoff.EXPONENTIAL, **given}
        return given

    def to_json(self) -> str:
        return self.model_dump_json()

    def planned_wait(self, failures: int) -> timedelta:
        """The wait after this many failures, counted from 1, before jitter."""
        factor = {Backoff.FIXED: 1, Backoff.LINEAR: failures, Backoff.EXPONENTIAL: 2 ** min(failures - 1, 40)}
        longest = max(self.max_wait, self.every).total_seconds()
        return timedelta(seconds=min(self.every.total_seconds() * factor[self.backoff], longest))

    def wait(
        self,
        failures: int,
        retry_after: float | None = None,
        elapsed: timedelta = timedelta(0),
        chance: Callable[[], float] = random.random,
    ) -> timedelta | None:
        """
        How long to wait after this many failures, counted from 1, or ``None`` when the budget is spent.

        ``retry_after`` is the other system's own figure in seconds; it replaces ours, and jitter never shortens it.
        ``elapsed`` is the time since the first failure.
        """
        if failures > self.retries:
            return None
        if retry_after is None:
            wait = self.planned_wait(failures) * (1 + self.jitter * (2 * chance() - 1))
        else:
            asked = timedelta(seconds=min(max(retry_after, 0), LONGEST_RETRY_AFTER.total_seconds()))
            wait = asked * (1 + self.jitter * chance())
        return wait if self.max_total is None or elapsed + wait <= self.max_total else None
