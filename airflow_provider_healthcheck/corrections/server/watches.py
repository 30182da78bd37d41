"""Which slots are watched, and until when. That follows from the log and from each feed's latest declaration."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.configuration import conf
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.callbacks import trigger_queue
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.corrections.looks import Look
from airflow_provider_healthcheck.corrections.model import CHANGE_KINDS, CORRECTION_KINDS, LOAD_KINDS, SlotCorrections
from airflow_provider_healthcheck.events.model import Event, EventKind, stable_id
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.feeds.arrival import next_tick
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.deliveries import DeliveryRecord
from airflow_provider_healthcheck.feeds.listing import WrittenFiles, watch_feed
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.server.slots import SlotKey, among_slots, declaration_of, load_slots
from airflow_provider_healthcheck.server.db.tables import event_table, feed_table, watch_table
from airflow_provider_healthcheck.server.db.writes import upsert
from airflow_provider_healthcheck.stores.open import LOCAL, kind_of
from airflow_provider_healthcheck.stores.patterns import Pattern, folder_of

_SLOTS_PER_QUERY = 200
_REPLANNING = CHANGE_KINDS | LOAD_KINDS | {EventKind.FILES_CHECKED, EventKind.MARKED_RECOVERED}
event = event_table.c


def watch_interval() -> timedelta:
    return timedelta(seconds=max(conf.getfloat("healthcheck", "watch_interval"), 1))


def load_corrections(session: Session, keys: list[SlotKey]) -> dict[SlotKey, SlotCorrections]:
    found: dict[Any, SlotCorrections] = {key: SlotCorrections() for key in keys}
    kinds = event.kind.in_([*CORRECTION_KINDS, EventKind.MARKED_RECOVERED])
    for one in read_events(session, *among_slots(event_table, keys), kinds):
        found[one.feed, one.slot].add(one)
    return found


def record_watches(session: Session, events: Sequence[Event]) -> None:
    now = datetime.now(UTC)
    keys = {(one.feed, one.slot) for one in events if one.kind in _REPLANNING and one.feed and one.slot}
    redeclared = {one.feed for one in events if one.kind in (EventKind.FEED_DECLARED, EventKind.FEED_RETIRED)}
    for names in batches(sorted(filter(None, redeclared)), _SLOTS_PER_QUERY):
        session.execute(delete(watch_table).where(watch_table.c.feed.in_(names)))
        keys |= _lately_landed(session, names, now)
    for some in batches(sorted(keys), _SLOTS_PER_QUERY):
        _plan(session, some, now)


def rebuild_watches(session: Session, now: datetime) -> None:
    session.execute(delete(watch_table))
    for names in batches(session.scalars(select(feed_table.c.name)).all(), _SLOTS_PER_QUERY):
        for some in batches(sorted(_lately_landed(session, names, now)), _SLOTS_PER_QUERY):
            _plan(session, some, now)


def _watching(session: Session, names: Collection[str]) -> dict[str, Feed]:
    rows = session.execute(select(feed_table).where(feed_table.c.name.in_(names), ~feed_table.c.retired))
    feeds = filter(None, map(declaration_of, rows))
    return {feed.name: feed for feed in feeds if feed.active and feed.arrival and feed.arrival.watch_for}


def _lately_landed(session: Session, names: Collection[str], now: datetime) -> set[SlotKey]:
    periods = {name: feed.arrival.watch_for for name, feed in _watching(session, names).items() if feed.arrival}
    lately = (event.feed.in_(periods), event.at > now - max(periods.values(), default=timedelta()))
    query = select(event.feed, event.slot).distinct().where(*lately, event.kind == EventKind.FILES_CHECKED)
    return {(row.feed, row.slot) for row in session.execute(query)}


def _plan(session: Session, keys: list[SlotKey], now: datetime) -> None:
    """It drops the answer to any look that is under way, which was about other files."""
    feeds, slots, rows = _watching(session, {name for name, _ in keys}), load_slots(session, keys), []
    for key, found in load_corrections(session, keys).items():
        if key[0] in feeds and key in slots and (row := _row(session, feeds[key[0]], slots[key].slot, found, now)):
            rows.append(row)
    if ended := sorted(set(keys) - {(row["feed"], row["slot"]) for row in rows}):
        session.execute(delete(watch_table).where(*among_slots(watch_table, ended)))
    upsert(session, watch_table, rows)


def shared_folder(source: str) -> str:
    """The folder that every slot's files are under."""
    return folder_of(Pattern(source.partition("{")[0]).prefix)


def _row(session: Session, feed: Feed, slot: Slot, found: SlotCorrections, now: datetime) -> dict[str, Any] | None:
    if not (found.landed and found.checked and feed.arrival and isinstance(feed.source, str)):
        return None
    record = DeliveryRecord.model_validate(found.checked.details)
    watch, until = watch_feed(feed, slot), found.landed.at + feed.arrival.watch_for
    if not all(watch.pattern.matches(file.url) for file in record.files):
        return None  # The source has been edited, and what lies there now says nothing of these files.
    if not watch.dated:
        until = min(until, slot.window_closes)
        # Where metadata can move a file's time, any change then dates the file, and its hash tells which it was.
        written = {file.url: WrittenFiles(content="", at=file.modified) for file in record.files}
        watch = watch.model_copy(update={"written": written})
    reruns = feed.arrival.on_resend == "rerun" and found.may_rerun
    if until <= now and not reruns:
        return None
    shared = shared_folder(feed.source) if kind_of(watch.source) == LOCAL else None
    queue = trigger_queue(session, found.checked.dag_id, found.checked.run_id, found.checked.task_id)
    look = Look(key=stable_id(feed.name, slot.at)[-16:], feed=feed.name, watch=watch, mounted=shared, queue=queue)
    return {
        "feed": feed.name,
        "slot": slot.at,
        "look": look.model_dump_json(exclude_defaults=True),
        "until": until,
        "seen": (found.changes or record).fingerprint,
        "fault": found.fault and found.fault.details["fault"],
        "load_at": now if reruns else None,
        "look_at": min(next_tick(now, watch_interval()), until) if until > now else None,
        "unsettled": None,
        "listed": 0,
        "round": None,
    }
