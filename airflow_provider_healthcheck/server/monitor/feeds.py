"""The row that stands for each feed, kept from the log's declaration events."""

from collections.abc import Collection, Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import Row, bindparam, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.events import Event, EventKind
from airflow_provider_healthcheck.core.status.model import DagState, Status
from airflow_provider_healthcheck.server.db.tables.feeds import feed_table, version_table
from airflow_provider_healthcheck.server.db.writes import insert_new
from airflow_provider_healthcheck.server.monitor.versions import parse_feed

DECLARATION_KINDS = frozenset({EventKind.FEED_DECLARED, EventKind.FEED_STARTED, EventKind.FEED_RETIRED})


def blank_feed(name: str, dag_id: str, timezone: str = "UTC") -> dict[str, Any]:
    return {
        "name": name,
        "dag_id": dag_id,
        "dag_state": DagState.RUNNABLE,
        "version": 0,
        "timezone": timezone,
        "retired": False,
        "status": Status.NOT_APPLICABLE,
        "status_rank": Status.NOT_APPLICABLE.rank,
    }


def lock_feeds(session: Session, names: Collection[str]) -> dict[str, Row[Any]]:
    """Whoever works out a status holds its feed's row first, so that a change is seen, and logged, by one only."""
    query = select(feed_table).where(feed_table.c.name.in_(names)).order_by(feed_table.c.name).with_for_update()
    return {row.name: row for row in session.execute(query)}


def apply_declarations(session: Session, events: Sequence[Event]) -> None:
    """``events`` are oldest first, and each of a ``DECLARATION_KINDS``."""
    changes: dict[str, dict[str, Any]] = {}
    for event in events:
        changes.setdefault(event.feed or "", {"feed": event.feed}).update(_changed_fields(event), list_at=event.at)
    insert_new(session, feed_table, [blank_feed(event.feed or "", event.dag_id or "") for event in events])
    insert_new(session, version_table, [_version(e) for e in events if e.kind is not EventKind.FEED_STARTED])
    for _, alike in groupby(sorted(changes.values(), key=sorted), key=sorted):
        session.execute(update(feed_table).where(feed_table.c.name == bindparam("feed")), list(alike))


def _version(event: Event) -> dict[str, Any]:
    version, declaration = event.details["version"], event.details.get("declaration")
    return {"feed": event.feed, "version": version, "valid_from": event.at, "declaration": declaration}


def _changed_fields(event: Event) -> dict[str, Any]:
    if event.kind is EventKind.FEED_STARTED:
        return {"started_at": event.at}
    declaration = event.details.get("declaration")
    fields = {"version": event.details["version"], "dag_id": event.dag_id, "retired": declaration is None}
    if declaration:
        labels = parse_feed(declaration).model_dump(include={"domain", "source_system", "timezone"})
        fields |= {"declaration": declaration, **labels}
    return fields
