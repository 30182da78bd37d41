"""Early warning: giving a slot that is still looked for the time by which its feed is usually here."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.status.early import MOST_ARRIVALS, Arrived, is_awaited, marked, usual_by
from airflow_provider_healthcheck.feeds.status.model import SlotStatus
from airflow_provider_healthcheck.server.db.tables import slot_table

stored = slot_table.c


def usually_here_by(session: Session, name: str, slot: Slot) -> datetime | None:
    punctual = (stored.feed == name, stored.slot < slot.at, stored.on_time, stored.arrived_at.is_not(None))
    query = select(stored.slot, stored.arrived_at).where(*punctual).order_by(stored.slot.desc()).limit(MOST_ARRIVALS)
    return usual_by(slot, [Arrived(*row) for row in reversed(session.execute(query).all())])


def with_early_warning(
    session: Session, feed: Feed, status: SlotStatus, before: SlotStatus | None, events: Sequence[Event], now: datetime
) -> SlotStatus:
    """The time is worked out once. The slot then has it as a time to be reviewed, so that no pass looks for it."""
    if feed.arrival is None or not is_awaited(feed.arrival, status, events, now):
        return status
    usual = (before and before.usual_by) or usually_here_by(session, feed.name, status.slot)
    return marked(status, usual, feed.arrival, now) if usual else status
