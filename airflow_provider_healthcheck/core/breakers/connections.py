"""When a connection counts as blocked, and what tasks are told about it."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from airflow_provider_healthcheck.core.breakers.model import Failure
from airflow_provider_healthcheck.core.checks import Record
from airflow_provider_healthcheck.core.errors.diagnosis import Cause, Diagnosis, ErrorKind
from airflow_provider_healthcheck.core.feed_state import STATE_PREFIX

CONNECTION_PREFIX = f"{STATE_PREFIX}connection."
BLOCKED_PREFIX = f"{CONNECTION_PREFIX}blocked."
FAILING_PREFIX = f"{CONNECTION_PREFIX}failing."
TASKS_TO_OPEN = 3
WINDOW = timedelta(minutes=10)

_CONNECTION_WIDE = {Cause.AUTH, Cause.BILLING, Cause.CAPACITY, Cause.UNAVAILABLE, Cause.CONNECTION}
# These share a cause with an outage, but concern one request.
_ONE_REQUEST_RULES = {"job_too_big", "report_cancelled", "session_expired", "mentions_expiry"}
_LONGEST_PROBE_FACTOR = 8


class Blocked(Record):
    """Published by the server while a connection's breaker is not closed."""

    version: int = 1
    opened_at: datetime
    cause: Cause
    probe: str | None = None
    """The one task instance that may go ahead."""


class RecentFailures(Record):
    """Kept by the tasks themselves, so that others stop in the seconds before the server hears of it."""

    version: int = 1
    failures: tuple[Failure, ...] = ()


def is_connection_wide(diagnosis: Diagnosis) -> bool:
    return diagnosis.cause in _CONNECTION_WIDE and diagnosis.rule not in _ONE_REQUEST_RULES


def latest_of_each_task(failures: Sequence[Failure], now: datetime) -> list[Failure]:
    recent = sorted((failure for failure in failures if now - failure.at <= WINDOW), key=lambda failure: failure.at)
    latest = {(f.dag_id, f.run_id, f.task_id, f.map_index): f for f in recent}
    return sorted(latest.values(), key=lambda failure: failure.at)


def is_blocked(failures: Sequence[Failure], now: datetime) -> bool:
    """One blocker is enough. An outage must be seen by several tasks: a lone one is left to its own guardrails."""
    recent = latest_of_each_task(failures, now)
    return len(recent) >= TASKS_TO_OPEN or any(failure.diagnosis.kind is ErrorKind.BLOCKER for failure in recent)


def probe_wait(diagnosis: Diagnosis, probes: int, first_wait: timedelta) -> timedelta | None:
    """It doubles with each failed probe, up to a limit. Rejected credentials are never probed: that locks accounts."""
    if diagnosis.cause is Cause.AUTH:
        return None
    return first_wait * min(1 << min(probes, 10), _LONGEST_PROBE_FACTOR)
