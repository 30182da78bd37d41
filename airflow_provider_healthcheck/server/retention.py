"""Deleting the events that have outlived ``[healthcheck] retention``, a small batch in each pass of the loop."""

from datetime import UTC, datetime, time, timedelta

from airflow.configuration import conf
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.backlogs.server.store import forget_settled
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.breakers.server.missed_runs import LISTED_FOR
from airflow_provider_healthcheck.events.model import EventKind, stable_id
from airflow_provider_healthcheck.events.server.health import StepCursor
from airflow_provider_healthcheck.feeds.server.slots import among_slots
from airflow_provider_healthcheck.feeds.server.statuses import summarise_slots
from airflow_provider_healthcheck.reports.server.scores import has_uncounted
from airflow_provider_healthcheck.server.db.tables import event_table, sweep_table
from airflow_provider_healthcheck.server.db.writes import upsert
from airflow_provider_healthcheck.server.upkeep import YOUNGEST, is_cleanable, log_cleaning
from airflow_provider_healthcheck.units import parse_duration

SHORTEST = max(YOUNGEST, LISTED_FOR)
BATCH = 200
"""So many of the oldest events, and with them the rest of their slots'."""
_CURSOR = StepCursor("retention", kept_in=sweep_table.c.reached)
_ACTIONS = [kind for kind in EventKind if kind.startswith("action.")]
event = event_table.c


class RetentionOptionError(ValueError):
    """Its message is for the operator."""


def retention() -> timedelta | None:
    if not (text := (conf.get("healthcheck", "retention", fallback="") or "").strip()):
        return None
    try:
        age = parse_duration(text)
    except ValueError as error:
        raise RetentionOptionError(f"Nothing is deleted. In [healthcheck] retention, {error}") from None
    if age < SHORTEST:
        raise RetentionOptionError(f"Nothing is deleted. [healthcheck] retention must be {SHORTEST.days}d or more.")
    return age


def apply_retention(session: Session, now: datetime) -> None:
    """The limit moves once a day, so most passes have nothing to look for."""
    if (age := retention()) is None:
        return
    before = datetime.combine((now - age).astimezone(UTC), time(), UTC)
    # A slot's score is worked out from its events.
    if _CURSOR.reached(session) == before or has_uncounted(session):
        return
    # People's actions are few, and are the record of who decided what.
    old = is_cleanable(session, before, now) & event.kind.not_in(_ACTIONS)
    oldest = session.execute(select(event.id, event.feed, event.slot).where(old).order_by(event.at).limit(BATCH)).all()
    if oldest:
        log_cleaning(session, before, now, id=stable_id(EventKind.LOG_CLEANED, before))
    ids = [row.id for row in oldest if not (row.feed and row.slot)]
    if slots := sorted({(row.feed, row.slot) for row in oldest if row.feed and row.slot}):
        summarise_slots(session, slots)
        ids += session.scalars(select(event.id).where(*among_slots(event_table, slots), old))
    for some in batches(ids, 1000):
        session.execute(delete(event_table).where(event.id.in_(some)))
    if len(oldest) < BATCH:
        forget_settled(session)
        upsert(session, sweep_table, [{"name": _CURSOR.step, "reached": before}])
