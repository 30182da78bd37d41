"""Giving up the worker slot until later."""

from datetime import UTC, datetime, timedelta
from typing import NoReturn

from airflow.sdk.exceptions import AirflowRescheduleException

from airflow_provider_healthcheck.core.budget import RetryBudget

_TIME_TO_EXIT = timedelta(seconds=5)


def reschedule(at: datetime, budget: RetryBudget) -> NoReturn:
    """Never at once: the scheduler fails a task that it has scheduled again before its last process has exited."""
    raise AirflowRescheduleException(max(at, datetime.now(UTC) + min(budget.every, _TIME_TO_EXIT)))
