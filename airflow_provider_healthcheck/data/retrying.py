"""Calling someone else's code again while its errors are transient, within one retry budget."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import msgspec

from airflow_provider_healthcheck.core.budget import RetryBudget
from airflow_provider_healthcheck.core.errors.classify import classify
from airflow_provider_healthcheck.core.errors.custom import ErrorRule
from airflow_provider_healthcheck.core.errors.diagnosis import Diagnosis, ErrorKind
from airflow_provider_healthcheck.core.errors.exceptions import RetriesSpentError

log = logging.getLogger(__name__)

LONGEST_SLEEP = 10.0
"""Seconds. Giving up a worker and getting another costs about as much as a shorter wait."""

Result = TypeVar("Result")


class Pause(Exception):
    """A wait too long to sleep through. The caller saves its place and comes back."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class RejectedError(Exception):
    """What was passed is at fault. The cause is the original error."""


class Streak(msgspec.Struct):
    """The transient failures since anything last got through."""

    failures: int = 0
    since: float = 0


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
        streak = self.streak
        streak.since = streak.since if streak.failures else time.time()
        streak.failures += 1
        wait = self.budget.wait(streak.failures, diagnosis.retry_after, timedelta(seconds=time.time() - streak.since))
        if wait is None:
            tries = streak.failures
            self.start_afresh()
            raise RetriesSpentError(
                f"The guardrails ran out after {tries} failed {'try' if tries == 1 else 'tries in a row'} "
                f"({diagnosis.cause}).",
                cause=diagnosis.cause,
                side=diagnosis.side,
            ) from error
        log.info("%s (%s); trying again in %.1f s", type(error).__name__, diagnosis.cause, wait.total_seconds())
        wait_for(wait.total_seconds())


def wait_for(seconds: float) -> None:
    if seconds > LONGEST_SLEEP:
        raise Pause(seconds)
    time.sleep(seconds)
