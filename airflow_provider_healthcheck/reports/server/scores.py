"""One score for each slot that was due. It is written with the slot's status, and outlives the slot and its events."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, delete, exists, literal, select, true
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.teams import is_multi_team
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.feeds.server.slots import SlotKey, among_slots, load_slots
from airflow_provider_healthcheck.feeds.server.versions import Versions, load_versions, lock_feeds
from airflow_provider_healthcheck.feeds.status.model import SLOT_EVENT_KINDS, SlotStatus
from airflow_provider_healthcheck.reports.scores import Score, score_slot
from airflow_provider_healthcheck.server.db.tables import event_table, score_table, slot_table
from airflow_provider_healthcheck.server.db.writes import upsert

UNCOUNTED = "uncounted"
"""The ``arrival`` of a row that only says that its slot has yet to be scored."""
BATCH, BATCHES_A_PASS = 200, 5
score, slot = score_table.c, slot_table.c


def record_scores(
    session: Session,
    statuses: Mapping[SlotKey, SlotStatus | None],
    events: Mapping[SlotKey, Sequence[Event]],
    versions: Mapping[str, Versions],
    now: datetime,
    *,
    whole: Collection[SlotKey],
) -> None:
    """The caller has locked the feeds. ``whole`` are the slots that were known, and still had all their events."""
    if not statuses:
        return
    query = select(score_table).where(*among_slots(score_table, list(statuses)))
    stored = {(row.feed, row.slot): row for row in session.execute(query)}
    rows, gone = [], []
    for key, status in statuses.items():
        before = stored.get(key)
        row = status and _row(key, status, events[key], versions[key[0]], now)
        if before and before.arrival != UNCOUNTED and (before.outlived or key not in whole):
            if row:
                merged = Score.model_validate(before._asdict()).updated_by(Score.model_validate(row))
                rows.append(before._asdict() | merged.model_dump() | {"outlived": True})
        elif row:
            rows += [] if before and before._asdict() == row else [row]
        elif before:
            gone.append(key)
    upsert(session, score_table, rows)
    if gone:
        session.execute(delete(score_table).where(*among_slots(score_table, gone)))


def _row(
    key: SlotKey, status: SlotStatus, events: Sequence[Event], versions: Versions, now: datetime
) -> dict[str, Any] | None:
    name, at = key
    events = [event for event in events if event.kind is not EventKind.STATUS_CHANGED]
    version = versions.for_slot(at, events[0].at if events else None)
    feed = version.feed if version else None
    if not (feed and (scored := score_slot(feed, status, events, now, agreed=not versions.came_later(at)))):
        return None
    labels = {"source_system": feed.source_system, "domain": feed.domain, "outlived": bool(status.summarised)}
    return {"feed": name, "slot": at, "day": status.slot.day, **labels, **scored.model_dump()}


def of_this_team() -> ColumnElement[bool]:
    """What a feed's name scored for another team says nothing of this one's sender."""
    event = event_table.c
    later = exists().where(event.kind == EventKind.FEED_CHANGED_TEAM, event.feed == score.feed, event.at > score.slot)
    return ~later if is_multi_team() else true()


def count_earlier_slots(session: Session, now: datetime) -> None:
    """The loop's step. It does a little in each pass, newest first, so that an upgrade holds up no alert."""
    for _ in range(BATCHES_A_PASS):
        if not count_some(session, now):
            return
        session.commit()


def count_some(session: Session, now: datetime) -> bool:
    waiting = select(score.feed, score.slot).where(score.arrival == UNCOUNTED).order_by(score.day.desc())
    if not (keys := [(row.feed, row.slot) for row in session.execute(waiting.limit(BATCH))]):
        return False
    names = {name for name, _ in keys}
    lock_feeds(session, names)
    events: dict[Any, list[Event]] = defaultdict(list)
    for event in read_events(session, *among_slots(event_table, keys), event_table.c.kind.in_(SLOT_EVENT_KINDS)):
        events[event.feed, event.slot].append(event)
    found = load_slots(session, keys)
    statuses = {key: found.get(key) for key in keys}
    record_scores(session, statuses, events, load_versions(session, names), now, whole=found)
    return True


def has_uncounted(session: Session) -> bool:
    return bool(session.scalar(select(exists().where(score.arrival == UNCOUNTED))))


def forget_scores(session: Session, horizon: datetime | None) -> None:
    """Before a rebuild. Older ones may be all that is left, and any that is lacking is worked out from its slot."""
    newer: ColumnElement[bool] = score.slot >= horizon if horizon else true()
    session.execute(delete(score_table).where(newer))
    lacking = select(slot.feed, slot.slot, slot.day, literal(UNCOUNTED))
    lacking = lacking.where(slot.version > 0, ~exists().where(score.feed == slot.feed, score.slot == slot.slot))
    session.execute(score_table.insert().from_select(["feed", "slot", "day", "arrival"], lacking))
