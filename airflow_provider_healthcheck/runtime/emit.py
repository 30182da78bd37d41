"""Handing an event to the server. No one channel survives everything, and a fault here never fails a task."""

import asyncio
import logging
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import Variable

from airflow_provider_healthcheck.core.events import EVENT_KEY_PREFIX, Event, EventKind
from airflow_provider_healthcheck.runtime.airflow_internals import (
    can_push_xcom,
    is_api_outage,
    map_index_of,
    push_to_database,
    push_to_database_async,
)

log = logging.getLogger(__name__)

# The collector deletes each copy that it has stored; this is for when there is no collector.
STATE_STORE_RETENTION = timedelta(days=30)
# Airflow gives up on a call within seconds, but lets the task live for minutes. It could not end meanwhile anyway.
LONGEST_OUTAGE = timedelta(minutes=5)
SECONDS_BETWEEN_ATTEMPTS = 2.0


def emit(context: Mapping[str, Any], kind: EventKind, **fields: Any) -> None:
    """Log an event from a task or a callback. ``fields`` are an ``Event``'s; the time and the task are filled in."""
    ti = context.get("ti")
    try:
        event = _event(ti, kind, {**_run_of(context), **fields})
        key, text = EVENT_KEY_PREFIX + event.id, event.model_dump_json(exclude_none=True)
    except Exception:
        log.exception("Could not describe a %s event", kind)
        return
    # A reschedule wipes XCom and a clear wipes the state store, so each covers for the other.
    own_channels = (
        lambda: push_to_database(ti, key, text),
        lambda: context["task_state_store"].set(key, text, retention=STATE_STORE_RETENTION),
    )
    # Both refuse a try that Airflow has given up for dead, though what it did still happened.
    if not (ti is not None and can_push_xcom(ti) and _hand_over(own_channels)):
        _attempt(lambda: Variable.set(key, text, description="An event on its way to the healthcheck log."))


def _hand_over(channels: Sequence[Callable[[], object]]) -> bool:
    """Send by every channel, waiting out an outage. True if any took it."""
    for pause in _pauses():
        time.sleep(pause)
        errors = [_attempt(send) for send in channels]
        if not all(errors):
            return True
        if not any(map(is_api_outage, errors)):
            break
    return False


async def emit_from_trigger(ti: Any, kind: EventKind, **fields: Any) -> None:
    """Log an event from a trigger. Under ``dag.test()`` a trigger has no task instance, and nothing is logged."""
    if ti is None:
        return
    fields = {"id": uuid.uuid4().hex, "at": datetime.now(UTC), **fields}
    for pause in _pauses():
        await asyncio.sleep(pause)
        try:
            event = _event(ti, kind, fields)
            await push_to_database_async(ti, EVENT_KEY_PREFIX + event.id, event.model_dump_json(exclude_none=True))
            return
        except Exception as error:
            log.exception("Could not report a %s event", kind)
            if not is_api_outage(error):
                return


def _pauses() -> Iterator[float]:
    """The wait before each attempt."""
    give_up_at = time.monotonic() + LONGEST_OUTAGE.total_seconds()
    yield 0
    while time.monotonic() < give_up_at:
        yield SECONDS_BETWEEN_ATTEMPTS


def _run_of(context: Mapping[str, Any]) -> dict[str, Any]:
    run = context.get("dag_run")
    return {"dag_id": run.dag_id, "run_id": run.run_id} if run else {}


def _event(ti: Any, kind: EventKind, fields: Mapping[str, Any]) -> Event:
    task = {name: getattr(ti, name) for name in ("dag_id", "run_id", "task_id", "try_number")} if ti else {}
    if ti and map_index_of(ti) >= 0:
        task["map_index"] = map_index_of(ti)
    return Event.model_validate({"at": datetime.now(UTC), "kind": kind, **task, **fields})


def _attempt(send: Callable[[], object]) -> Exception | None:
    try:
        send()
    except Exception as error:
        log.exception("Could not hand an event to the healthcheck log")
        return error
    return None
