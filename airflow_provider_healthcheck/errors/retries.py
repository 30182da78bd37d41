"""Trying again after a transient error: the one count of retries, the one back-off, and their budget."""

import logging
import random
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any, TypeVar

import msgspec
from pydantic import BeforeValidator, Field, model_validator

from airflow_provider_healthcheck.errors.classify import classify
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis, ErrorKind, RetriesSpentError
from airflow_provider_healthcheck.errors.rule import ErrorRule
from airflow_provider_healthcheck.models import Declaration
from airflow_provider_healthcheck.units import Duration, parse_duration

ASAP = timedelta(seconds=30)
RESCHEDULE_MARGIN = timedelta(seconds=10)
"""Airflow fails a task that it schedules again before the task's last process has exited."""
LONGEST_RETRY_AFTER = timedelta(days=1)
LONGEST_SLEEP = 10.0
"""Seconds. Giving up a worker and getting another costs about as much as a shorter wait."""
MOST_FAILED_POLLS = 5
_KEY = "healthcheck.guardrails"
log = logging.getLogger(__name__)
Result = TypeVar("Result")


class Backoff(StrEnum):
    FIXED = "fixed"
    LINEAR = "linear"
    EXPONENTIAL = "exponential"


def back_off(first: timedelta, failures: int, longest: timedelta, backoff: Backoff = Backoff.EXPONENTIAL) -> timedelta:
    """The wait after this many failures, counted from 1. It grows to ``longest``, and is never less than ``first``."""
    factor = {Backoff.FIXED: 1, Backoff.LINEAR: failures, Backoff.EXPONENTIAL: 2 ** min(failures - 1, 40)}[backoff]
    return max(first, timedelta(seconds=min(first.total_seconds() * factor, longest.total_seconds())))


def is_waited_out(diagnosis: Diagnosis, failed_polls: int) -> bool:
    """A short outage does not end a long wait. Any other failed poll does."""
    return diagnosis.kind is ErrorKind.TRANSIENT and failed_polls < MOST_FAILED_POLLS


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
    """The longest that a growing wait becomes."""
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
        return back_off(self.every, failures, self.max_wait, self.backoff)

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


@dataclass
class Streak:
    """The count of retries: the failures since anything last got through, and when the first of them was."""

    failures: int = 0
    since: datetime | None = None

    def add(self, budget: RetryBudget, now: datetime, retry_after: float | None = None) -> timedelta | None:
        """Count a failure, and return the wait before the next try, or ``None`` when the budget is spent."""
        self.since = self.since if self.failures and self.since else now
        self.failures += 1
        return budget.wait(self.failures, retry_after, now - self.since)


def read_streak(context: Mapping[str, Any]) -> Streak:
    """A task's streak. A reschedule that we did not ask for is a sensor's poke that worked, and ends it."""
    stored = context["task_state_store"].get(_KEY) or {}
    (failed_try, failed_reschedule), (try_number, reschedules) = stored.get("latest", (0, 0)), _position(context)
    poked_since = failed_try == try_number and reschedules > failed_reschedule + 1
    # Not every clear empties the store, but every one raises max_tries.
    cleared_since = "clearing" in stored and stored["clearing"] != context["ti"].max_tries
    return Streak() if poked_since or cleared_since else msgspec.convert(stored, Streak)


def write_streak(context: Mapping[str, Any], streak: Streak) -> None:
    when = {"latest": _position(context), "clearing": context["ti"].max_tries}
    context["task_state_store"].set(_KEY, {"version": 1, **msgspec.to_builtins(streak), **when})


def _position(context: Mapping[str, Any]) -> list[int]:
    return [context["ti"].try_number, context.get("task_reschedule_count", 0)]


class Pause(Exception):
    """A wait too long to sleep through. The caller saves its place and comes back."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class RejectedError(Exception):
    """What was passed is at fault. The cause is the original error."""


@dataclass
class Retrier:
    budget: RetryBudget
    streak: Streak = field(default_factory=Streak)
    rules: Sequence[ErrorRule] = ()
    data_errors: tuple[type[Exception], ...] = ()

    def attempt(self, call: Callable[[], Result], before: Callable[[], None] = lambda: None) -> Result:
        """Raises ``RejectedError``, ``Pause``, ``RetriesSpentError``, or a blocker or unknown error as it came."""
        while True:
            before()
            try:
                result = call()
            except Exception as error:
                diagnosis = classify(error, self.rules, now=datetime.now(UTC))
                if diagnosis.kind is ErrorKind.DATA or isinstance(error, self.data_errors):
                    raise RejectedError from error
                if diagnosis.kind is not ErrorKind.TRANSIENT:
                    raise
                self.wait_out(error, diagnosis)
            else:
                self.start_afresh()
                return result

    def start_afresh(self) -> None:
        self.streak.failures = 0

    def wait_out(self, error: Exception, diagnosis: Diagnosis) -> None:
        wait = self.streak.add(self.budget, datetime.now(UTC), diagnosis.retry_after)
        if wait is None:
            tries = self.streak.failures
            self.start_afresh()
            raise RetriesSpentError(
                f"The guardrails ran out after {tries} failed {'try' if tries == 1 else 'tries in a row'} "
                f"({diagnosis.cause}).",
                cause=diagnosis.cause,
                side=diagnosis.side,
            ) from error
        log.info("%s (%s); trying again in %.1f s", type(error).__name__, diagnosis.cause, wait.total_seconds())
        sleep_or_pause(wait.total_seconds())


def sleep_or_pause(seconds: float) -> None:
    if seconds > LONGEST_SLEEP:
        raise Pause(seconds)
    time.sleep(seconds)
