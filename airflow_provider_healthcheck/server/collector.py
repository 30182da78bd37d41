"""Copying the events that tasks, triggers and callbacks left in Airflow's tables into the log."""

import json
import logging
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any
from uuid import UUID

from pydantic import ValidationError
from sqlalchemy import Exists, SQLColumnExpression, case, delete, exists, func, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.events import EVENT_KEY_PREFIX, Event
from airflow_provider_healthcheck.server.airflow_internals.models import TaskStateStoreModel, Variable, XComModelV2
from airflow_provider_healthcheck.server.db.tables.events import event_table
from airflow_provider_healthcheck.server.health import last_pass
from airflow_provider_healthcheck.server.log import store_events

log = logging.getLogger(__name__)

BATCH = 2000
# How far behind the last pass to read again, for late commits and for API servers whose clocks differ.
OVERLAP = timedelta(minutes=2)


def collect_events(session: Session, now: datetime) -> None:
    """Each batch is committed by itself, so a long backlog holds no long transaction."""
    since = last_pass(session, "collector")
    _collect_xcoms(session, since and since - OVERLAP)
    _collect_task_state(session)
    _collect_variables(session)


def _collect_xcoms(session: Session, since: datetime | None) -> None:
    # The ids are UUIDv7, which start with the time: the only index on this table that can find recent rows.
    after = UUID(int=int(since.timestamp() * 1000) << 80 if since else 0)
    query = select(XComModelV2.id, XComModelV2.key, XComModelV2.value).order_by(XComModelV2.id).limit(BATCH)
    query = query.where(XComModelV2.key.startswith(EVENT_KEY_PREFIX), ~_is_stored(XComModelV2.key))
    while rows := session.execute(query.where(XComModelV2.id > after)).all():
        store_events(session, _all(_parse((row.key, row.value) for row in rows)))
        session.commit()
        if len(rows) < BATCH:
            break
        after = rows[-1].id


def _collect_task_state(session: Session) -> None:
    state, after = TaskStateStoreModel, -1
    # A custom state backend leaves a reference here instead of the text. The XCom copy serves then.
    ours = (state.key.startswith(EVENT_KEY_PREFIX), state.value.startswith('"'))
    news = case((~_is_stored(state.key), state.value)).label("news")
    query = select(state.id, state.key, news).where(*ours).order_by(state.id).limit(BATCH)
    while rows := session.execute(query.where(state.id > after)).all():
        events = _parse((row.key, json.loads(row.news)) for row in rows if row.news)
        store_events(session, _all(events))
        session.execute(delete(state).where(state.id.in_([r.id for r in rows if not r.news or r.key in events])))
        session.commit()
        if len(rows) < BATCH:
            break
        after = rows[-1].id


def _collect_variables(session: Session) -> None:
    variables = session.scalars(select(Variable).where(Variable.key.startswith(EVENT_KEY_PREFIX)).limit(BATCH))
    if events := _parse((variable.key, variable.val) for variable in variables):
        store_events(session, _all(events))
        session.execute(delete(Variable).where(Variable.key.in_(events)))


def _is_stored(key: SQLColumnExpression[str]) -> Exists:
    return exists().where(event_table.c.id == func.substr(key, len(EVENT_KEY_PREFIX) + 1))


def _parse(found: Iterable[tuple[str, Any]]) -> dict[str, list[Event]]:
    """Each line is an event. Only a triggerer sends more than one."""
    events = {}
    for key, text in found:
        try:
            events[key] = [Event.model_validate_json(line) for line in str(text).split("\n")]
        except ValidationError:
            _warn_once(key)
    return events


def _all(events: Mapping[str, list[Event]]) -> list[Event]:
    return [event for batch in events.values() for event in batch]


@lru_cache(maxsize=10_000)
def _warn_once(key: str) -> None:
    log.warning("%s is not an event that this version of the provider can read. It is left where it is.", key)
