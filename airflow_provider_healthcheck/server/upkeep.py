"""Deleting old events that nothing rests on, and working every projection out again from the log.

It logs no change and sends no alert.
"""

import os
from collections import Counter
from datetime import datetime
from typing import Any, TextIO

from sqlalchemy import ColumnElement, and_, case, delete, exists, func, or_, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.alerts.server.silences import rebuild_silences
from airflow_provider_healthcheck.backlogs.server.reports import REPORT_KINDS, record_reports
from airflow_provider_healthcheck.backlogs.server.store import (
    forget_settled,
    has_backlog,
    is_needed_by_a_backlog,
    rebuild_backlogs,
)
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.breakers.server.maintain import rebuild_breakers
from airflow_provider_healthcheck.breakers.server.retention import is_needed_by_a_breaker
from airflow_provider_healthcheck.content.server.history import is_a_lesson_in_use, rebuild_histories
from airflow_provider_healthcheck.corrections.server.watches import rebuild_watches
from airflow_provider_healthcheck.dependencies.server.store import rebuild_waits
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.health import last_pass
from airflow_provider_healthcheck.events.server.log import append_events, event_batches, read_events
from airflow_provider_healthcheck.feeds.server import state
from airflow_provider_healthcheck.feeds.server.declarations import settle_claims
from airflow_provider_healthcheck.feeds.server.statuses import add_undeclared_feeds, review_slots
from airflow_provider_healthcheck.feeds.server.versions import DECLARATION_KINDS, apply_declarations
from airflow_provider_healthcheck.feeds.state import PAST_SLOTS_FOR, baseline_key, history_key, learned_key
from airflow_provider_healthcheck.feeds.status.model import SLOT_EVENT_KINDS
from airflow_provider_healthcheck.reports.server.scores import count_some, forget_scores
from airflow_provider_healthcheck.server.db.tables import (
    claim_table,
    due_table,
    event_table,
    feed_table,
    published_table,
    report_table,
    slot_table,
    version_table,
)
from airflow_provider_healthcheck.server.projections import PROJECTIONS

YOUNGEST = PAST_SLOTS_FOR
"""Checks compare a delivery with slots this old."""
_KEPT_FOR_GOOD = [
    *(kind for kind in EventKind if kind.startswith(("feed.", "breaker."))),
    EventKind.BASELINE_SET,
    EventKind.SCHEMA_ACCEPTED,
    EventKind.NORMAL_ADOPTED,
    EventKind.SILENCED,
    EventKind.UNSILENCED,
    EventKind.RUNS_DISMISSED,
    EventKind.BACKLOG_DISMISSED,
    EventKind.LOG_CLEANED,
]
event = event_table.c
BATCH = 2000
_STATE_KINDS = (EventKind.BASELINE_SET, EventKind.SCHEMA_ACCEPTED, EventKind.MARKED_RECOVERED)


def count_cleanable(session: Session, before: datetime, now: datetime) -> Counter[str]:
    query = select(event.kind, func.count()).where(is_cleanable(session, before, now)).group_by(event.kind)
    return Counter(dict(session.execute(query).all()))


def clean_log(session: Session, before: datetime, *, export: TextIO | None, actor: str, now: datetime) -> Counter[str]:
    """Each batch is on disk in the export before it is deleted, so stopping halfway loses nothing."""
    while count_some(session, now):
        session.commit()
    log_cleaning(session, before, now, actor=actor)
    old_slot = (slot_table.c.slot < before, ~_slot_in_use(slot_table.c.feed, slot_table.c.slot, before))
    session.execute(delete(slot_table).where(*old_slot))
    deleted: Counter[str] = Counter()
    for events in event_batches(session, is_cleanable(session, before, now)):
        if export:
            export.writelines(old.model_dump_json(exclude_none=True) + "\n" for old in events)
            export.flush()
            os.fsync(export.fileno())
        session.execute(delete(event_table).where(event.id.in_([old.id for old in events])))
        session.commit()
        deleted.update(old.kind.value for old in events)
    forget_settled(session)
    return deleted


def log_cleaning(session: Session, before: datetime, now: datetime, **fields: Any) -> None:
    message = f"Events from before {before:%Y-%m-%d %H:%M} UTC are being deleted."
    details = {"before": before.isoformat()}
    append_events(session, [Event(at=now, kind=EventKind.LOG_CLEANED, message=message, details=details, **fields)])


def cleaned_until(session: Session) -> datetime | None:
    cleanings = read_events(session, event.kind == EventKind.LOG_CLEANED)
    return max((datetime.fromisoformat(cleaning.details["before"]) for cleaning in cleanings), default=None)


def is_cleanable(session: Session, before: datetime, now: datetime) -> ColumnElement[bool]:
    unneeded = and_(
        event.id.not_in(select(report_table.c.event_id).where(report_table.c.kind.in_(REPORT_KINDS))),
        event.id.not_in(select(due_table.c.event_id)),
        ~is_a_lesson_in_use(),
        ~is_needed_by_a_backlog(),
        ~is_needed_by_a_breaker(session, before, now),
        or_(event.slot.is_(None), and_(event.slot < before, ~_slot_in_use(event.feed, event.slot, before))),
    )
    # PostgreSQL guesses that each subquery rules out half the rows, but that a CASE rules out none, which is nearer the
    # truth. Expecting few, it would test and sort every old event again for each batch.
    return and_(event.at < before, event.kind.not_in(_KEPT_FOR_GOOD), case((unneeded, 1), else_=0) != 0)


def _slot_in_use(feed: ColumnElement[str], slot: ColumnElement[datetime], before: datetime) -> ColumnElement[bool]:
    """A slot's events go all together or not at all, and a feed keeps its latest slot however old."""
    newer = event_table.alias()
    touched = exists().where(newer.c.feed == feed, newer.c.slot == slot, newer.c.at >= before)
    is_latest = exists().where(feed_table.c.name == feed, feed_table.c.latest_slot == slot)
    return or_(touched, is_latest, has_backlog(feed, slot))


def rebuild_projections(session: Session, now: datetime) -> int:
    """All in the caller's transaction, so the board never shows half of it. Returns the number of slots."""
    horizon = cleaned_until(session)
    # An older slot's summary may be all that is left of it.
    session.execute(delete(slot_table).where(slot_table.c.slot >= horizon) if horizon else delete(slot_table))
    forget_scores(session, horizon)
    for table in (version_table, feed_table, report_table):
        session.execute(delete(table))
    session.execute(delete(due_table).where(due_table.c.reactor.in_(PROJECTIONS)))
    feeds_own = [published_table.c.key.startswith(key("")) for key in (baseline_key, history_key, learned_key)]
    session.execute(delete(published_table).where(or_(*feeds_own)))
    _rebuild_feeds(session, now)
    slots = _rebuild_slots(session, horizon, now)
    for events in event_batches(session, event.kind.in_(_STATE_KINDS)):
        state.react(session, events)
    for names in batches(session.scalars(select(feed_table.c.name)).all(), BATCH):
        state.publish_counts(session, names)
    rebuild_histories(session)
    rebuild_breakers(session, now)
    rebuild_silences(session)
    rebuild_backlogs(session)
    rebuild_waits(session, now)
    rebuild_watches(session, now)
    return slots


def _rebuild_feeds(session: Session, now: datetime) -> None:
    for events in event_batches(session, event.kind.in_(DECLARATION_KINDS)):
        apply_declarations(session, events)
    for events in event_batches(session, event.kind.in_([*SLOT_EVENT_KINDS, *REPORT_KINDS, EventKind.RECORDS_SPLIT])):
        add_undeclared_feeds(session, events)
        record_reports(session, events)
    for names in batches(session.scalars(select(claim_table.c.feed).distinct()).all(), BATCH):
        settle_claims(session, names, now)


def _rebuild_slots(session: Session, horizon: datetime | None, now: datetime) -> int:
    """Those that the log mentions. The monitor's next pass lists the rest, which are only pending."""
    mentioned = (
        select(event.feed, event.slot).distinct().where(event.kind.in_([*SLOT_EVENT_KINDS, EventKind.STATUS_CHANGED]))
    )
    if horizon:
        # Slots that were cleaned away must not come back as Missing.
        session.execute(update(feed_table).where(feed_table.c.started_at < horizon).values(listed_until=horizon))
        mentioned = mentioned.where(or_(event.slot >= horizon, event.kind.not_in(_KEPT_FOR_GOOD)))
    keys = [(row.feed, row.slot) for row in session.execute(mentioned.where(event.slot.is_not(None)))]
    # What has fallen due since the monitor last ran is left for it to find, and so to alert on.
    review_slots(session, keys, last_pass(session, "monitor") or now, announce=False)
    return len(keys)
