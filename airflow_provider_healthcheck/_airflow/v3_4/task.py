"""What tasks and triggers do in Airflow 3.4's own way."""

from datetime import timedelta
from typing import Any

from airflow.sdk import RetryAction, RetryDecision, Variable

# Airflow wants a bound, but counts a sensor's pokes and our holds against it. The guardrails' budget is the real one.
_NO_BOUND = 2**31
XCOMS_OUTLIVE_A_TRY = True
"""Whether they are still there after a retry or a clear."""
SHORTEST_DEFERRAL = timedelta(0)


def reschedule(wait: timedelta, reason: str) -> RetryDecision:
    """A retry policy's decision to run the task again without spending one of its retries."""
    return RetryDecision.reschedule(wait, max_reschedules=_NO_BOUND, reason=reason)


def is_reschedule(decision: RetryDecision) -> bool:
    return decision.action is RetryAction.RESCHEDULE


def region_index_of(ti: Any) -> int:
    """Tells apart the instances of one task in a run."""
    return int(ti.region_index)


async def set_variable_async(key: str, text: str, description: str) -> None:
    await Variable.aset(key, text, description)
