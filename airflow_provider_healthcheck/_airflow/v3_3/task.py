"""What Airflow 3.3 lacks for tasks and triggers, such as a retry that reschedules."""

from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any

from airflow.sdk import RetryDecision, TaskInstanceState
from airflow.sdk.execution_time.comms import PutVariable, RescheduleTask

XCOMS_OUTLIVE_A_TRY = False
# A busy scheduler fails a task that it has queued again before it hears that the worker let it go.
SHORTEST_DEFERRAL = timedelta(seconds=10)


class _FreeWait(timedelta):
    """Marks a retry as a reschedule. The delay is the only part of a decision that reaches the runner's last step."""


def reschedule(wait: timedelta, reason: str) -> RetryDecision:
    _honour_free_waits()
    return RetryDecision.retry(_FreeWait(seconds=wait.total_seconds()), reason)


def is_reschedule(decision: RetryDecision) -> bool:
    return isinstance(decision.retry_delay, _FreeWait)


@cache
def _honour_free_waits() -> None:
    """
    End the try as ``AirflowRescheduleException`` does, in a task's process whose guardrails have asked for it.

    Raising that from around ``execute`` would miss errors in templates and hooks, and every task that has guardrails
    only as its ``retry_policy``.
    """
    from airflow.sdk.execution_time import task_runner

    retry_or_fail = task_runner._finalize_task_failure

    def finalize(ti: Any, *arguments: Any, **options: Any) -> Any:
        if not isinstance(wait := options.get("retry_delay_override"), _FreeWait):
            return retry_or_fail(ti, *arguments, **options)
        ti.end_date = now = datetime.now(UTC)
        return RescheduleTask(reschedule_date=now + wait, end_date=now), TaskInstanceState.UP_FOR_RESCHEDULE

    task_runner._finalize_task_failure = finalize


def region_index_of(ti: Any) -> int:
    """The number that Airflow 3.4 will give this instance."""
    return -1 if ti.map_index is None else int(ti.map_index)


async def set_variable_async(key: str, text: str, description: str) -> None:
    from airflow.sdk.execution_time.task_runner import SUPERVISOR_COMMS

    await SUPERVISOR_COMMS.asend(PutVariable(key=key, value=text, description=description))
