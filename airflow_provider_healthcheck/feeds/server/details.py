"""Everything about one feed."""

from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import Select, select, true
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.events.server.requests import Filters, Reader, Time
from airflow_provider_healthcheck.feeds.server.overview import FeedSummary, Standing, summarise
from airflow_provider_healthcheck.feeds.server.schema_changes import (
    SchemaHistory,
    schema_history,
)
from airflow_provider_healthcheck.feeds.server.slots import FeedRow, declaration_of, latest_slots
from airflow_provider_healthcheck.feeds.status.model import SlotStatus
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.reports.scores import Punctuality
from airflow_provider_healthcheck.reports.server.scores import UNCOUNTED, of_this_team
from airflow_provider_healthcheck.server.db.tables import score_table, slot_table

ON_TIME_SLOTS = 100
slot, score = slot_table.c, score_table.c


class SlotQuery(Filters):
    before: Time | None = Field(default=None, description="The next_before of the page before.")
    limit: int = Field(default=30, ge=1, le=200)


class OnTime(Record):
    """Of the latest hundred slots whose arrival the scorecard judged. A breach is late even once it is recovered."""

    on_time: int
    slots: int


class FeedDetail(Record):
    stale: bool = Field(description="The monitor has stopped, so a status may be out of date.")
    feed: FeedSummary
    declaration: dict[str, Any] | None
    punctuality: OnTime
    slots: list[SlotStatus] = Field(description="Newest first.")
    next_before: datetime | None
    schema_history: SchemaHistory


def describe_feed(
    session: Session, reader: Reader, feed: FeedRow, query: SlotQuery, now: datetime, stale: bool
) -> FeedDetail:
    found = latest_slots(session, feed, query.limit + 1, slot.slot < query.before if query.before else true())
    slots, declaration = found[: query.limit], declaration_of(feed)
    return FeedDetail(
        stale=stale,
        feed=summarise(session, reader, [Standing.now(feed)], now, stale)[0],
        declaration=declaration.model_dump(mode="json", exclude_defaults=True) if declaration else None,
        punctuality=_punctuality(session, feed),
        slots=slots,
        next_before=slots[-1].slot.at if len(found) > len(slots) else None,
        schema_history=schema_history(session, feed, slots),
    )


def latest_arrivals(session: Session, feed: FeedRow) -> list[SlotStatus]:
    return latest_slots(session, feed, SlotQuery().limit, slot.arrived_at.is_not(None))


def latest_counted(session: Session, feed: FeedRow) -> SlotStatus | None:
    return next(iter(latest_slots(session, feed, 1, slot.landed_rows.is_not(None))), None)


def newer_before(session: Session, feed: FeedRow, query: SlotQuery) -> datetime | None:
    """The ``before`` of the page before this one, or ``None`` if that is the first."""
    if query.before is None:
        return None
    newer = select(slot.slot).where(slot.feed == feed.name, slot.slot >= query.before).order_by(slot.slot)
    before: datetime | None = session.scalar(newer.offset(query.limit).limit(1))
    return before


def _punctuality(session: Session, feed: FeedRow) -> OnTime:
    judged = (score.feed == feed.name, score.arrival.not_in([Punctuality.NOT_JUDGED, UNCOUNTED]), of_this_team())
    known: Select[Any] = select(score.arrival == Punctuality.ON_TIME).where(*judged).order_by(score.slot.desc())
    if not feed.version:  # A check with no feed has no scores.
        known = select(slot.on_time).where(slot.feed == feed.name, slot.on_time.is_not(None)).order_by(slot.slot.desc())
    outcomes = session.scalars(known.limit(ON_TIME_SLOTS)).all()
    return OnTime(on_time=sum(outcomes), slots=len(outcomes))
