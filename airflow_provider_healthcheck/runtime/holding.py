"""Keeping a task from a connection that is blocked. It is rescheduled, so it holds no worker and spends no retry."""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from airflow_provider_healthcheck.core.breakers.connections import Blocked
from airflow_provider_healthcheck.core.errors.diagnosis import Cause
from airflow_provider_healthcheck.core.events import EventKind, stable_id
from airflow_provider_healthcheck.runtime.connections import find_blockages
from airflow_provider_healthcheck.runtime.emit import emit
from airflow_provider_healthcheck.runtime.protection import protection_of, routing_of
from airflow_provider_healthcheck.runtime.streak import read_streak, write_streak

log = logging.getLogger(__name__)

# The server wakes a held task when its turn comes. It looks again by itself only in case that news was lost.
_HELD_FOR = timedelta(minutes=15)
_UNTIL_THE_SERVER_DECIDES = timedelta(seconds=20)


class Hold(NamedTuple):
    wait: timedelta
    reason: str


def hold_before_start(context: Mapping[str, Any], conn_ids: Sequence[str]) -> Hold | None:
    blockages = _blockages(conn_ids)
    open_now = {conn_id: blocked for conn_id, blocked in blockages.items() if blocked}
    if any(blocked.probe == str(context["ti"].id) for blocked in open_now.values()):
        # A probe passes its other breakers too, or two would hold each other's for ever; but it risks no account.
        open_now = {conn_id: blocked for conn_id, blocked in open_now.items() if blocked.cause is Cause.AUTH}
        if not open_now:
            log.info("This task is let through to see whether its connection works again")
            return None
    if open_now:
        return _hold(context, *min(open_now.items()))
    if blockages:
        _keep_streak(context)
        return Hold(_UNTIL_THE_SERVER_DECIDES, f"Other tasks have just failed on the connection {min(blockages)}.")
    return None


def hold_after_failure(context: Mapping[str, Any], conn_id: str) -> Hold | None:
    """A probe, or a task that was under way when the breaker opened, joins the others."""
    blocked = _blockages([conn_id]).get(conn_id)
    return _hold(context, conn_id, blocked) if blocked else None


@contextmanager
def _never_failing(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception(consequence)


def _blockages(conn_ids: Sequence[str]) -> dict[str, Blocked | None]:
    with _never_failing("Could not read the state of the connection breakers, so the task is not held"):
        return find_blockages(conn_ids)
    return {}


def _hold(context: Mapping[str, Any], conn_id: str, blocked: Blocked) -> Hold:
    ti = context["ti"]
    reason = f"The breaker of the connection {conn_id} is open ({blocked.cause}). The task waits until it closes."
    with _never_failing("Could not tell the server that the task waits, so it will look again by itself"):
        since = ti.get_first_reschedule_date(context) or datetime.now(UTC)
        details = {"task_instance": str(ti.id), "since": since.isoformat()}
        emit(
            context,
            EventKind.TASK_HELD,
            id=stable_id(EventKind.TASK_HELD, str(ti.id), conn_id, blocked.opened_at.timestamp()),
            connection=conn_id,
            message=reason,
            details=details | routing_of(protection_of(context["dag"])),
        )
    _keep_streak(context)
    return Hold(_HELD_FOR * random.uniform(1, 1.5), reason)


def _keep_streak(context: Mapping[str, Any]) -> None:
    """Being held neither spends the guardrails' retries nor gives them back, and its time does not count."""
    with _never_failing("Could not keep the count of the task's retries"):
        if (streak := read_streak(context)).failures:
            write_streak(context, streak.model_copy(update={"since": None}))
