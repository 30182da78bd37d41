"""Which events the breakers still read, so that no cleaning changes a count of failures or a list of missed runs."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import ColumnElement, and_, case, or_
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.dags import dag_exists
from airflow_provider_healthcheck._airflow.runs import latest_successes
from airflow_provider_healthcheck.breakers.model import Scope
from airflow_provider_healthcheck.breakers.outages import Decisions, outages_in
from airflow_provider_healthcheck.breakers.server.missed_runs import LISTED_FOR, OPENED_OR_CLOSED, TROUBLE, logged
from airflow_provider_healthcheck.breakers.server.store import find_breakers
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.server.db.tables import breaker_table


def is_needed_by_a_breaker(session: Session, before: datetime, now: datetime) -> ColumnElement[bool]:
    """Of an event from before that time."""
    breakers = find_breakers(session, breaker_table.c.scope == Scope.DAG, dag_exists(breaker_table.c.name))
    lookbacks = {one.name: one.protection.breaker.lookback for one in breakers if one.protection}
    reach = {name: now - lookback for name, lookback in lookbacks.items() if lookback and lookback > LISTED_FOR}
    listed_since = now - LISTED_FOR
    still_failing = lookbacks.keys() - latest_successes(session, lookbacks.keys(), before).keys()
    needed = or_(
        logged.at > listed_since,
        logged.dag_id.in_(still_failing),
        *(and_(logged.dag_id == name, logged.at > since) for name, since in reach.items()),
        *_in_long_outages(session, listed_since, min([listed_since, *reach.values()])),
    )
    is_read = or_(TROUBLE, logged.kind.in_(Decisions.KINDS)) & logged.slot.is_(None)
    # An event with no connection makes a comparison null, which would stay null when it is negated.
    return case((is_read & needed, 1), else_=0) == 1


def _in_long_outages(session: Session, began_before: datetime, lasted_until: datetime) -> Iterator[ColumnElement[bool]]:
    changes: dict[tuple[str | None, str | None], list[Event]] = defaultdict(list)
    for event in read_events(session, OPENED_OR_CLOSED):
        changes[event.dag_id, event.connection].append(event)
    for (dag_id, connection), events in changes.items():
        recent = (one for one in outages_in(events) if one.closed_at is None or one.closed_at > lasted_until)
        if (began := min((outage.began_at for outage in recent), default=began_before)) < began_before:
            yield and_(logged.dag_id == dag_id if dag_id else logged.connection == connection, logged.at >= began)
