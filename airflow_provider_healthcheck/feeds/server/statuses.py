"""Working out slots' statuses, keeping them, and logging each change once."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from sqlalchemy import Row, bindparam, delete, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.results import Control, Outcome
from airflow_provider_healthcheck.events.server.log import append_events, read_events
from airflow_provider_healthcheck.feeds.controls.completeness import unusual_counts
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.server.early import with_early_warning
from airflow_provider_healthcheck.feeds.server.slots import SlotKey, among_slots, load_slots
from airflow_provider_healthcheck.feeds.server.versions import (
    DECLARATION_KINDS,
    Versions,
    apply_declarations,
    blank_feed,
    load_versions,
    lock_feeds,
    parse_feed,
    roll_up,
)
from airflow_provider_healthcheck.feeds.state import Origin, PastSlot, parse_task_checks
from airflow_provider_healthcheck.feeds.status.early import RunningLate
from airflow_provider_healthcheck.feeds.status.model import (
    SLOT_EVENT_KINDS,
    ControlStatus,
    DagState,
    SlotStatus,
    Status,
    StatusChange,
)
from airflow_provider_healthcheck.feeds.status.slot import not_applicable, slot_status
from airflow_provider_healthcheck.feeds.status.summary import as_summary, over_summary, reported_controls
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.reports.server.scores import record_scores
from airflow_provider_healthcheck.server.db.tables import event_table, feed_table, slot_table
from airflow_provider_healthcheck.server.db.writes import insert_new, upsert

_UNREMARKABLE = (Status.PENDING, Status.NOT_APPLICABLE)
SLOTS_PER_QUERY = 200
_READ_KINDS = SLOT_EVENT_KINDS | {EventKind.STATUS_CHANGED}


def undeclared_slot(events: Sequence[Event]) -> Slot | None:
    """The slot as a check with no feed described it, preferring a sensor's, which knows the due time."""
    ordered = sorted(events, key=lambda event: event.kind is not EventKind.ARRIVAL_LOOKED)
    origins = (Origin.model_validate(event.details["origin"]) for event in ordered if event.details.get("origin"))
    return next((origin.undeclared for origin in origins if origin.undeclared), None)


def judge_slot(
    feed_row: Row[Any], versions: Versions, at: datetime, events: Sequence[Event], now: datetime
) -> "SlotVerdict | None":
    """``None`` when no declaration has such a slot, and no check that stands alone described it."""
    dag_state = _dag_state(feed_row, events)
    events = [event for event in events if event.kind is not EventKind.STATUS_CHANGED]
    version = versions.for_slot(at, events[0].at if events else None)
    feed = version.feed if version else None
    slot = feed.slot_at(at) if feed else undeclared_slot(events)
    if slot is None:
        return None
    tasks = parse_task_checks(version.task_checks if version else None)
    added = versions.additions(version, slot) if version else ()
    status = _called_off(feed, slot, versions, events) or slot_status(feed, slot, events, now, dag_state, tasks, added)
    dropped = feed is not None and versions.was_dropped(feed, at)
    if dropped and not any(event.kind is EventKind.CHECK_FINISHED for event in events):
        status = not_applicable(slot, "At the time of this slot, a holiday removed it, so nothing was expected.")
    return SlotVerdict(feed_row, feed, version.number if version else 0, status, dropped or versions.came_later(at))


def _called_off(feed: Feed | None, slot: Slot, versions: Versions, events: Sequence[Event]) -> SlotStatus | None:
    """Nothing more is expected of a slot that was still waiting when its feed was switched off, unless it is rerun."""
    reported = (event.at for event in events if event.task_id)
    if (off_at := versions.switched_off_at(max([slot.at, *reported]))) is None:
        return None
    then = slot_status(feed, slot, [event for event in events if event.task_id or event.at < off_at], off_at)
    late = then.status in (Status.DELAYED, Status.BREACHED) and then.arrived_at is None
    if late or then.status is Status.PENDING:
        return not_applicable(slot, "The feed was switched off while this slot was waiting.")
    return None


def _dag_state(feed_row: Row[Any], events: Sequence[Event]) -> DagState:
    """A slot that went Missing, with no news since, keeps the reason that it had at the time."""
    if events and events[-1].kind is EventKind.STATUS_CHANGED:
        change = StatusChange.model_validate(events[-1].details)
        if change.current.status is Status.MISSING:
            return change.dag_state
    return DagState(feed_row.dag_state)


@dataclass(frozen=True)
class SlotVerdict:
    feed_row: Row[Any]
    feed: Feed | None
    version: int
    status: SlotStatus
    came_later: bool

    def row(self) -> dict[str, Any]:
        status = self.status
        return {
            "feed": self.feed_row.name,
            "slot": status.slot.at,
            "day": status.slot.day,
            "dag_id": self.feed_row.dag_id,
            "version": self.version,
            "status": status.status,
            "status_rank": status.status.rank,
            "worst_control": status.worst_control.control,
            "due_at": status.slot.due,
            "arrived_at": status.arrived_at,
            "on_time": status.on_time,
            "landed_rows": status.rows.get(LANDING),
            "detail": status.model_dump_json(exclude_defaults=True),
            "counts": self._counts(),
            "awaited_run": status.awaited_run,
            "review_at": status.changes_at,
        }

    def changes(self, before: SlotStatus | None, now: datetime) -> Iterator[Event]:
        for control, current in self.status.controls.items():
            previous = before.controls[control].status if before else None
            if current.status is not previous and (previous or current.status not in _UNREMARKABLE):
                yield self._change(previous, current, now)
        if self.status.running_late and self._watched and not self.status.backfill:
            late = RunningLate(slot=self.status.slot, usual_by=self.status.usual_by, alerts=self._routes)
            yield late.as_event(self.feed_row.name, self.feed_row.dag_id, now)

    def _change(self, previous: Status | None, current: ControlStatus, now: datetime) -> Event:
        change = StatusChange(
            previous=previous,
            current=current.model_copy(update={"results": ()}),
            timezone=self.status.slot.timezone,
            # Nobody could have delivered on time for a slot that did not yet exist.
            watched=self._watched and not (self.came_later and current.control is Control.ARRIVAL),
            backfill=self.status.backfill,
            dag_state=self.feed_row.dag_state,
            alerts=self._routes,
        )
        return Event(
            at=now,
            kind=EventKind.STATUS_CHANGED,
            feed=self.feed_row.name,
            slot=self.status.slot.at,
            control=current.control,
            connection=current.connection,
            diagnosis=current.diagnosis,
            message=f"{current.control.capitalize()} is {current.label}. {current.cause}".strip(),
            details=change.model_dump(mode="json", exclude_defaults=True),
            **(vars(current.task) if current.task else {}) | {"dag_id": self.feed_row.dag_id},
        )

    @cached_property
    def _routes(self) -> dict[str, Any] | None:
        """Those of the newest declaration: a corrected address should reach an incident that is already open."""
        latest = self.feed_row.declaration and parse_feed(self.feed_row.declaration)
        return latest.alerts.model_dump(mode="json", exclude_defaults=True) if latest and latest.alerts else None

    @cached_property
    def _watched(self) -> bool:
        slot, started = self.status.slot, self.feed_row.started_at
        if self.feed is None:
            return True
        if started is None or self.feed_row.retired or slot.at < (self.feed.starts_at or started):
            return False
        # With a start in the past, slots that were over before anyone watched are shown but not announced.
        return bool(max(slot.missing_at, slot.next) > started)

    def _counts(self) -> str | None:
        results = [result for control in self.status.controls.values() for result in control.results]
        doubted = {r.stage for r in results if r.outcome is Outcome.FAILED and not self._excused(r.control)}
        rows = {stage: count for stage, count in self.status.rows.items() if stage not in doubted}
        digest = next((result.digest for result in results if result.digest), None)
        past = PastSlot(slot=self.status.slot.at, rows=rows, unusual=unusual_counts(results), digest=digest)
        return past.model_dump_json() if rows or digest or past.unusual else None

    def _excused(self, control: Control) -> bool:
        return self.status.controls[control].status.healthy


def react(session: Session, events: Sequence[Event]) -> None:
    declarations = [event for event in events if event.kind in DECLARATION_KINDS]
    apply_declarations(session, declarations)
    keys = {
        (event.feed, event.slot) for event in events if event.kind in SLOT_EVENT_KINDS and event.feed and event.slot
    }
    if new := [e.feed for e in declarations if e.kind is EventKind.FEED_DECLARED and e.details["version"] == 1]:
        keys |= _reported_early(session, new)
    if edited := {e.feed for e in declarations if e.kind is EventKind.FEED_DECLARED and e.details["version"] > 1}:
        keys |= _with_other_parts(session, set(filter(None, edited)))
    add_undeclared_feeds(session, events)
    review_slots(session, keys, datetime.now(UTC))


def add_undeclared_feeds(session: Session, events: Sequence[Event]) -> None:
    """A check that stands alone gets its row on the board when it first reports."""
    rows = {
        event.feed: blank_feed(event.feed, event.dag_id, slot.timezone)
        for event in events
        if event.kind in SLOT_EVENT_KINDS and event.feed and event.dag_id and (slot := undeclared_slot([event]))
    }
    insert_new(session, feed_table, list(rows.values()))


def review_slots(session: Session, keys: Collection[SlotKey], now: datetime, *, announce: bool = True) -> None:
    for batch in batches(sorted(keys), SLOTS_PER_QUERY):
        feeds = lock_feeds(session, {name for name, _ in batch})
        changes = _review(session, feeds, [key for key in batch if key[0] in feeds], now)
        roll_up(session, list(feeds.values()), now)
        if announce:
            append_events(session, changes)


def _review(session: Session, feeds: dict[str, Row[Any]], keys: list[SlotKey], now: datetime) -> list[Event]:
    versions = load_versions(session, feeds)
    slot_events: dict[Any, list[Event]] = {key: [] for key in keys}
    for event in read_events(session, *among_slots(event_table, keys), event_table.c.kind.in_(_READ_KINDS)):
        slot_events[event.feed, event.slot].append(event)
    before = load_slots(session, keys)
    rows: list[dict[str, Any]] = []
    changes: list[Event] = []
    judged: dict[SlotKey, SlotStatus | None] = {}
    for name, at in keys:
        summary = kept if (kept := before.get((name, at))) and kept.summarised else None
        if summary and not reported_controls(slot_events[name, at]):
            continue
        if verdict := judge_slot(feeds[name], versions[name], at, slot_events[name, at], now):
            if summary:
                status = over_summary(summary, verdict.status, reported_controls(slot_events[name, at]))
                verdict = replace(verdict, status=status)
            if verdict.feed:
                verdict = replace(
                    verdict,
                    status=with_early_warning(session, verdict.feed, verdict.status, kept, slot_events[name, at], now),
                )
            rows.append(verdict.row())
            judged[name, at] = verdict.status
            changes += verdict.changes(kept, now)
        elif kept:
            judged[name, at] = None
            session.execute(delete(slot_table).where(*among_slots(slot_table, [(name, at)])))
    upsert(session, slot_table, rows)
    whole = {key for key, status in before.items() if not status.summarised}
    record_scores(session, judged, slot_events, versions, now, whole=whole)
    return changes


def summarise_slots(session: Session, keys: list[SlotKey]) -> None:
    """For slots whose events are about to be deleted. Their feeds stay locked until that is committed."""
    lock_feeds(session, {name for name, _ in keys})
    rows = [
        {"name": name, "at": at, "detail": as_summary(status).model_dump_json(exclude_defaults=True)}
        for (name, at), status in load_slots(session, keys).items()
    ]
    if rows:
        which = (slot_table.c.feed == bindparam("name"), slot_table.c.slot == bindparam("at"))
        session.execute(update(slot_table).where(*which).values(awaited_run=None, review_at=None), rows)


def _reported_early(session: Session, names: Sequence[str | None]) -> set[SlotKey]:
    """Slots that tasks reported on before the server knew the feeds."""
    query = select(event_table.c.feed, event_table.c.slot).distinct()
    rows = session.execute(query.where(event_table.c.feed.in_(names), event_table.c.slot.is_not(None)))
    return {(row.feed, row.slot) for row in rows}


def _with_other_parts(session: Session, names: Collection[str]) -> set[SlotKey]:
    """The latest slot of each feed whose newest version has gained or lost a part."""
    versions, feed = load_versions(session, names), feed_table.c
    changed = [
        name for name, own in versions.items() if len({frozenset(one.parts) for one in own.oldest_first[-2:]}) > 1
    ]
    latest = select(feed.name, feed.latest_slot).where(feed.name.in_(changed), feed.latest_slot.is_not(None))
    return {(row.name, row.latest_slot) for row in session.execute(latest)}
