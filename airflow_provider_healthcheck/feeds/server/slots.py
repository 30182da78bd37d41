"""Finding a feed, and reading the statuses that the monitor keeps for its slots."""

from collections.abc import Collection
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Row, select, tuple_
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.events.server.requests import NotFoundError, Reader
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.feeds.server.versions import parse_feed
from airflow_provider_healthcheck.feeds.status.model import SlotStatus, Status
from airflow_provider_healthcheck.server.db.tables import feed_table, slot_table

FeedRow = Row[Any]
SlotKey = tuple[str, datetime]
slot = slot_table.c


class Health(StrEnum):
    AT_RISK = "at_risk"
    PENDING = "pending"
    HEALTHY = "healthy"
    NOT_APPLICABLE = "not_applicable"
    UNKNOWN = "unknown"


def health_of(status: Status, stale: bool = False) -> Health:
    """Without the monitor, bad news still stands but good news may have been overtaken."""
    if status.at_risk:
        return Health.AT_RISK
    if status is Status.NOT_APPLICABLE:
        return Health.NOT_APPLICABLE
    if stale:
        return Health.UNKNOWN
    return Health.HEALTHY if status.healthy else Health.PENDING


def label_of(status: Status, control: Control | None = None, stale: bool = False) -> str:
    return "Unknown" if health_of(status, stale) is Health.UNKNOWN else status.label(control)


def find_feed(session: Session, reader: Reader, name: str) -> FeedRow:
    feed = session.execute(select(feed_table).where(feed_table.c.name == name)).first()
    if feed is None or (reader.dag_ids is not None and feed.dag_id not in reader.dag_ids):
        raise NotFoundError(f"There is no feed named {name!r} in a DAG that you may read.")
    return feed


def feeds_declared_by(session: Session, dag_id: str) -> set[str]:
    feed = feed_table.c
    return set(session.scalars(select(feed.name).where(feed.dag_id == dag_id, feed.version > 0, ~feed.retired)))


def zones_of(session: Session, names: Collection[str | None]) -> dict[str, str]:
    query = select(feed_table.c.name, feed_table.c.timezone).where(feed_table.c.name.in_(names))
    return dict(session.execute(query).all())


def declaration_of(feed: FeedRow) -> Feed | None:
    return parse_feed(feed.declaration) if feed.declaration else None


def find_slot(session: Session, feed: FeedRow, at: datetime) -> SlotStatus:
    found = latest_slots(session, feed, 1, slot.slot == at)
    if not found:
        latest = f" Its latest is {describe_time(feed.latest_slot, feed.timezone)}." if feed.latest_slot else ""
        raise NotFoundError(f"Feed {feed.name!r} has no slot at {describe_time(at, feed.timezone)}.{latest}")
    return found[0]


def latest_slots(session: Session, feed: FeedRow, limit: int, *conditions: ColumnElement[bool]) -> list[SlotStatus]:
    """Newest first."""
    query = select(slot.detail).where(slot.feed == feed.name, *conditions).order_by(slot.slot.desc()).limit(limit)
    return [SlotStatus.model_validate_json(detail) for detail in session.scalars(query)]


def among_slots(table: Any, keys: Collection[SlotKey]) -> list[Any]:
    # The two plain lists let every database use the index; the pairs then make the match exact.
    names, times = {name for name, _ in keys}, {at for _, at in keys}
    lists = [table.c.feed.in_(names), table.c.slot.in_(times)]
    # With one feed or one time they are exact already, and the pairs cost much to send and to plan.
    return lists if 1 in (len(names), len(times)) else [*lists, tuple_(table.c.feed, table.c.slot).in_(keys)]


def load_slots(session: Session, keys: Collection[SlotKey]) -> dict[SlotKey, SlotStatus]:
    rows = session.execute(select(slot.feed, slot.slot, slot.detail).where(*among_slots(slot_table, keys)))
    return {(row.feed, row.slot): SlotStatus.model_validate_json(row.detail) for row in rows}
