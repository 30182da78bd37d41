"""Handing an event to the server. No one channel survives everything, and a fault here never fails a task."""

import logging
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import Variable

from airflow_provider_healthcheck.core.events import EVENT_KEY_PREFIX, Event, EventKind
from airflow_provider_healthcheck.runtime.airflow_internals import (
    can_push_xcom,
    map_index_of,
    push_to_database,
    push_to_database_async,
)

log = logging.getLogger(__name__)

# The collector deletes each copy that it has stored; this is for when there is no collector.
STATE_STORE_RETENTION = timedelta(days=30)


def emit(context: Mapping[str, Any], kind: EventKind, **fields: Any) -> None:
    """Log an event from a task or a callback. ``fields`` are an ``Event``'s; the time and the task are filled in."""
    ti = context.get("ti")
    try:
        event = _event(ti, kind, {**_run_of(context), **fields})
        key, text = EVENT_KEY_PREFIX + event.id, event.model_dump_json(exclude_none=True)
    except Exception:
        log.exception("Could not describe a %s event", kind)
        return
    if ti is not None and can_push_xcom(ti):
        # A reschedule wipes XCom and a clear wipes the state store, so each covers for the other.
        _attempt(lambda: push_to_database(ti, key, text))
        _attempt(lambda: context["task_state_store"].set(key, text, retention=STATE_STORE_RETENTION))
    else:
        _attempt(lambda: Variable.set(key, text, description="An event on its way to the healthcheck log."))


async def emit_from_trigger(ti: Any, kind: EventKind, **fields: Any) -> None:
    """Log an event from a trigger. Under ``dag.test()`` a trigger has no task instance, and nothing is logged."""
    if ti is None:
        return
    try:
        event = _event(ti, kind, fields)
        await push_to_database_async(ti, EVENT_KEY_PREFIX + event.id, event.model_dump_json(exclude_none=True))
    except Exception:
        log.exception("Could not report a %s event", kind)


def _run_of(context: Mapping[str, Any]) -> dict[str, Any]:
    run = context.get("dag_run")
    return {"dag_id": run.dag_id, "run_id": run.run_id} if run else {}


def _event(ti: Any, kind: EventKind, fields: Mapping[str, Any]) -> Event:
    task = {name: getattr(ti, name) for name in ("dag_id", "run_id", "task_id", "try_number")} if ti else {}
    if ti and map_index_of(ti) >= 0:
        task["map_index"] = map_index_of(ti)
    return Event.model_validate({"at": datetime.now(UTC), "kind": kind, **task, **fields})


def _attempt(send: Callable[[], object]) -> None:
    try:
        send()
    except Exception:
        log.exception("Could not hand an event to the healthcheck log")
