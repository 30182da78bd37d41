"""The row that stands for each feed: which version of its declaration applies to a slot, and which slots it shows."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, bindparam, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.runs import Run, runs_to_do
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.log import Reactor, due
from airflow_provider_healthcheck.events.server.variables import published
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.calendar import NoSlotError, SlotMismatchError, slot_served
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.state import MOVES_KEY, Moves, parse_task_checks
from airflow_provider_healthcheck.feeds.status.model import DagState, Status
from airflow_provider_healthcheck.feeds.status.slot import Addition, StageControl, all_parts
from airflow_provider_healthcheck.server.db.tables import event_table, feed_table, slot_table, version_table
from airflow_provider_healthcheck.server.db.writes import insert_new

# A task can run a new declaration a little before the server has read it.
SYNC_DELAY = timedelta(minutes=1)
DECLARATION_KINDS = frozenset({EventKind.FEED_DECLARED, EventKind.FEED_STARTED, EventKind.FEED_RETIRED})
UNRESOLVED_FOR = timedelta(days=7)
_UNJUDGED_FEEDS = select(event_table.c.feed).where(event_table.c.id == due.event_id, due.reactor == Reactor.STATUSES)
_UNJUDGED = {
    "status": Status.UNCHECKED,
    "status_rank": Status.UNCHECKED.rank,
    "reason": "The API server failed on one of its events, and keeps trying. Run 'airflow healthcheck doctor'.",
}
slot = slot_table.c


@lru_cache(maxsize=20_000)
def parse_feed(declaration: str) -> Feed:
    return Feed.model_validate_json(declaration)


class Contact(NamedTuple):
    owner: str | None = None
    runbook: str | None = None


def contacts_of(session: Session, which: ColumnElement[bool]) -> dict[str, Contact]:
    """By feed, from the newest declarations, which a page need not validate for this."""
    rows = session.execute(select(feed_table.c.name, feed_table.c.declaration).where(which))
    return {name: Contact(*map(json.loads(declaration or "{}").get, Contact._fields)) for name, declaration in rows}


class Version(NamedTuple):
    number: int
    valid_from: datetime
    declaration: str | None
    task_checks: str | None = None

    @property
    def feed(self) -> Feed | None:
        return parse_feed(self.declaration) if self.declaration else None

    @property
    def parts(self) -> list[StageControl]:
        return all_parts(feed, parse_task_checks(self.task_checks)) if (feed := self.feed) else []

    def fires_at(self, slot: datetime) -> bool:
        feed = self.feed
        return feed is not None and feed.active and feed.calendar.is_slot(slot)


@dataclass
class Versions:
    oldest_first: list[Version] = field(default_factory=list)
    moves_since: datetime | None = None

    def was_dropped(self, feed: Feed, slot: datetime) -> bool:
        """Whether, at its time, a holiday still removed this slot instead of moving it."""
        return self.moves_since is not None and slot < self.moves_since and feed.calendar.is_moved(slot)

    def in_force(self, at: datetime) -> Version | None:
        return next((version for version in reversed(self.oldest_first) if version.valid_from <= at), None)

    def for_slot(self, slot: datetime, first_report: datetime | None) -> Version | None:
        """The one in force when it fired or, if that had no such slot, the one that its run must have used."""
        # An edit that follows the run closely is taken for the run's only if nothing before it had the slot.
        served_at = [first_report, first_report + SYNC_DELAY] if first_report else []
        candidates = [*map(self.in_force, [slot, *served_at]), *self.oldest_first]
        return next((version for version in candidates if version and version.fires_at(slot)), None)

    def additions(self, version: Version, slot: Slot) -> list[Addition]:
        """What the feed gained over a slot's own version, while that slot was its latest."""
        since: dict[StageControl, datetime] = {}
        for later in self.oldest_first:
            if later.number > version.number and later.valid_from < slot.next:
                since = {part: since.get(part, later.valid_from) for part in later.parts if part not in version.parts}
        return [Addition(part, at) for part, at in since.items()]

    def switched_off_at(self, since: datetime) -> datetime | None:
        """When the feed was switched off, if it was off at ``since`` or has been after."""
        later = [version for version in self.oldest_first if version.valid_from > since]
        off = (v.valid_from for v in [self.in_force(since), *later] if v and v.feed and not v.feed.active)
        return next(off, None)

    def came_later(self, slot: datetime) -> bool:
        """Whether a change to the feed made this slot after its time had passed."""
        then = [self.in_force(slot), self.in_force(slot + SYNC_DELAY)]
        return all(version and not version.fires_at(slot) for version in then)

    def slots(self, after: datetime, until: datetime) -> Iterator[datetime]:
        """The slots in a period, each by the schedule in force at the time. The first version also covers the past."""
        versions = self.oldest_first
        for index, version in enumerate(versions):
            begin = max(after, version.valid_from) if index else after
            end = min([until, *(following.valid_from for following in versions[index + 1 : index + 2])])
            if begin < end and (feed := version.feed) and feed.active:
                first = max(begin + timedelta.resolution, feed.starts_at or begin)
                yield from (at for at in feed.calendar.between(first, end) if not self.was_dropped(feed, at))


def load_versions(session: Session, names: Collection[str]) -> dict[str, Versions]:
    moves = published(session, MOVES_KEY)
    since = Moves.model_validate_json(moves).since if moves else None
    versions = {name: Versions(moves_since=since) for name in names}
    query = select(version_table).where(version_table.c.feed.in_(names)).order_by(version_table.c.version)
    for row in session.execute(query):
        versions[row.feed].oldest_first.append(Version(row.version, row.valid_from, row.declaration, row.task_checks))
    return versions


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
    declared = {"declaration": declaration, "task_checks": event.details.get("task_checks")}
    return {"feed": event.feed, "version": version, "valid_from": event.at, **declared}


def _changed_fields(event: Event) -> dict[str, Any]:
    if event.kind is EventKind.FEED_STARTED:
        return {"started_at": event.at}
    declaration = event.details.get("declaration")
    fields = {"version": event.details["version"], "dag_id": event.dag_id, "retired": declaration is None}
    if declaration:
        labels = parse_feed(declaration).model_dump(include={"domain", "source_system", "timezone"})
        fields |= {"declaration": declaration, "task_checks": event.details.get("task_checks"), **labels}
    return fields


def roll_up(session: Session, feeds: Sequence[Row[Any]], now: datetime) -> None:
    if not feeds:
        return
    shown = _shown_slots(session, [feed.name for feed in feeds], now)
    rows = [{"feed": feed.name, **_summary(feed, shown.get(feed.name, []), now)} for feed in feeds]
    beginning = _first_runs(session, [feed for feed in feeds if feed.name not in shown], now)
    rows = [row | beginning.get(row["feed"], {}) for row in rows]
    unjudged = set(session.scalars(_UNJUDGED_FEEDS))
    rows = [row | _UNJUDGED if row["feed"] in unjudged and not Status(row["status"]).at_risk else row for row in rows]
    session.execute(update(feed_table).where(feed_table.c.name == bindparam("feed")), rows)


def _shown_slots(session: Session, names: list[str], now: datetime) -> dict[str, list[Row[Any]]]:
    """Each feed's, latest first."""
    name = feed_table.c.name
    newest = select().where(slot.feed == name, slot.slot <= now).order_by(slot.slot.desc()).limit(1)
    of_newest = (newest.add_columns(column).label(column.name) for column in (slot.slot, slot.status))
    latest = session.execute(select(name.label("feed"), *of_newest).where(name.in_(names))).all()
    recent = select(slot.feed, slot.slot, slot.status).where(slot.feed.in_(names))
    unresolved = recent.where(slot.slot > now - UNRESOLVED_FOR, slot.status_rank < Status.PENDING.rank)
    rows = {*(row for row in latest if row.slot), *session.execute(unresolved)}
    shown: dict[str, list[Row[Any]]] = {}
    for row in sorted(rows, key=lambda row: row.slot, reverse=True):
        shown.setdefault(row.feed, []).append(row)
    return shown


def _first_runs(session: Session, feeds: Sequence[Row[Any]], now: datetime) -> dict[str, dict[str, Any]]:
    """Once it is unpaused, a DAG runs for a slot that has passed. That slot is not listed until a task reports."""
    running = [row for row in feeds if row.declaration and not row.retired and row.dag_state == DagState.RUNNABLE]
    runs = defaultdict[str, list[Run]](list)
    for run in runs_to_do(session, {row.dag_id for row in running}, now) if running else ():
        runs[run.dag_id].append(run)
    summaries = {}
    for row in running:
        feed = parse_feed(row.declaration)
        if feed.active and (at := max(_slots_served(feed, runs[row.dag_id]), default=None)):
            when = describe_time(at, feed.timezone)
            reason = f"Its DAG has a run to do for the slot of {when}, which has not reported yet."
            # No event would tell of a run that ends in silence, so each pass looks again.
            pending = {"status": Status.PENDING, "status_rank": Status.PENDING.rank, "review_at": now}
            summaries[row.name] = pending | {"reason": reason}
    return summaries


def _slots_served(feed: Feed, runs: Sequence[Run]) -> Iterator[datetime]:
    for run in runs:
        with suppress(NoSlotError, SlotMismatchError):
            yield slot_served(feed.calendar, run, "")


def _summary(row: Row[Any], slots: list[Row[Any]], now: datetime) -> dict[str, Any]:
    feed = parse_feed(row.declaration) if row.declaration else None
    expected = feed is not None and feed.active and not row.retired
    upcoming = _next_slot(feed, now) if feed and expected else None
    worst = min(slots, key=lambda shown: Status(shown.status).rank) if slots and (expected or not feed) else None
    status = Status(worst.status) if worst else Status.NOT_APPLICABLE
    ages_out = [s.slot + UNRESOLVED_FOR for s in slots[1:]]
    reason = None if worst else _why_not_applicable(row, feed, upcoming)
    if feed and expected and upcoming is None and status.rank > Status.PENDING.rank:
        status, reason = Status.UNCHECKED, "No delivery is being watched for, as its schedule has no slot left."
    return {
        "status": status,
        "status_rank": status.rank,
        "reason": reason,
        "worst_slot": worst.slot if worst else None,
        "latest_slot": slots[0].slot if slots else None,
        "next_slot": upcoming,
        "review_at": min(ages_out, default=None),
    }


def _next_slot(feed: Feed, after: datetime) -> datetime | None:
    return next(feed.calendar.starting(max(after + timedelta.resolution, feed.starts_at or after)), None)


def _why_not_applicable(row: Row[Any], feed: Feed | None, upcoming: datetime | None) -> str:
    if feed is None:
        return "Its declaration has never been readable."
    if row.retired:
        return "The feed is no longer declared."
    if upcoming is None:
        return "The feed is switched off."
    if row.started_at is None:
        return f"Its DAG, {row.dag_id}, has never been unpaused. Unpause it to start watching the feed."
    return f"Its first slot is {describe_time(upcoming, feed.timezone)}."
