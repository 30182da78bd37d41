"""Every feed that a reader may see: the totals, and one page of them, worst first."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, Field
from sqlalchemy import Row, and_, case, func, literal, select, true
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.dependencies.server.views import without_hidden_feeds
from airflow_provider_healthcheck.events.server.requests import Filters, Reader, Text, readable
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.feeds.server.slots import FeedRow, Health, health_of, label_of, load_slots
from airflow_provider_healthcheck.feeds.server.versions import UNRESOLVED_FOR, Contact, contacts_of, parse_feed
from airflow_provider_healthcheck.feeds.status.model import DagState, Shortfall, SlotStatus, Status
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.db.metadata import UtcDateTime
from airflow_provider_healthcheck.server.db.tables import claim_table, feed_table, slot_table
from airflow_provider_healthcheck.units import check_year

STRIP_LENGTH = 12
MOST_UNRESOLVED = 2
_LONG_AGO = literal(datetime(1971, 1, 1, tzinfo=UTC), UtcDateTime)
feed, slot = feed_table.c, slot_table.c
_BY_RANK = list(Status)
# The first part is indexed, and leaves few rows to read.
_RUN_FAILED = slot.awaited_run.is_not(None) & slot.detail.contains(f'"shortfall":"{Shortfall.RUN_FAILED}"')
_RUNNING_LATE = slot.awaited_run.is_not(None) & slot.detail.contains('"running_late":true')
# Few slots are Recovered, and only their details are read.
_SHORTFALL = case(
    (slot.status != Status.RECOVERED, None),
    *((slot.detail.contains(f'"shortfall":"{one}"'), one.value) for one in Shortfall),
)
_Shown = tuple[Status, datetime | None, str | None]
"""A ``Standing`` without its feed."""


class Standing(NamedTuple):
    """A feed's status, now or on some day."""

    feed: FeedRow
    status: Status
    latest_slot: datetime | None
    reason: str | None
    run_failed: bool = False
    """No control is at risk, but a slot's data may not have been loaded."""

    @classmethod
    def now(cls, feed: FeedRow) -> Self:
        return cls(feed, Status(feed.status), None if feed.reason else feed.latest_slot, feed.reason)

    def health(self, stale: bool) -> Health:
        return Health.AT_RISK if self.run_failed else health_of(self.status, stale)


def with_failed_runs(
    session: Session, standings: Sequence[Standing], now: datetime, day: date | None = None
) -> list[Standing]:
    shown = slot.day == day if day else (slot.slot > now - UNRESOLVED_FOR) | (slot.slot == feed.latest_slot)
    failed = set(session.scalars(select(slot.feed).where(slot.feed == feed.name, _RUN_FAILED, shown)))
    calm = {status for status in Status if not status.at_risk} - {Status.NOT_APPLICABLE}
    return [s._replace(run_failed=True) if s.feed.name in failed and s.status in calm else s for s in standings]


class SlotMark(Record):
    slot: datetime
    status: Status
    run_failed: bool = False
    shortfall: Shortfall | None = Field(default=None, description="What is still undone, if it is Recovered.")


class FeedSummary(Record):
    name: str
    dag_id: str
    dag_state: DagState
    domain: str | None
    source_system: str | None
    owner: str | None
    runbook: str | None
    timezone: str
    declared: bool = Field(description="False for a check with no feed, which cannot go Missing without a run.")
    problems: list[str] = Field(description="What is wrong with its declaration.")
    health: Health
    status: Status = Field(description="As last worked out. Trust it only if health is not unknown.")
    label: str
    reason: str | None = Field(description="Why no slot speaks for it, as when it is Not Applicable.")
    next_slot: datetime | None
    latest: SlotStatus | None
    unresolved: list[SlotStatus] = Field(
        description="The worst of the earlier slots that are at risk, or whose run failed."
    )
    unresolved_count: int
    recent: list[SlotMark] = Field(description="Oldest first.")

    @property
    def worst(self) -> SlotStatus | None:
        return min(
            filter(None, [self.latest, *self.unresolved]), key=lambda shown: shown.worst_control.rank, default=None
        )


def problems_of(feed: FeedRow) -> list[str]:
    problems = [feed.problem] if feed.problem else []
    if feed.dag_state == DagState.IMPORT_ERROR:
        problems.append("Its DAG's file has an import error, so no run can start.")
    if feed.next_slot is None and feed.declaration and not feed.retired:
        declared = parse_feed(feed.declaration)
        problems += filter(None, [declared.active and declared.calendar.ran_out(datetime.now(UTC))])
    return problems


def _problems_for(session: Session, reader: Reader, feed: FeedRow) -> list[str]:
    """A clash names every DAG in it, and the reader may not know of them all."""
    problems = problems_of(feed)
    if feed.problem:
        problems[0] = without_hidden_feeds(session, reader, problems[0])
        rivals = select(claim_table.c.dag_id).where(claim_table.c.feed == feed.name)
        for hidden in session.scalars(rivals.where(~readable(reader, claim_table.c.dag_id))):
            problems[0] = re.sub(rf"(?<= ){re.escape(hidden)}(?=[,.] )", "a DAG that you may not read", problems[0])
    return problems


def summarise(
    session: Session, reader: Reader, standings: Sequence[Standing], now: datetime, stale: bool, day: date | None = None
) -> list[FeedSummary]:
    standings = with_failed_runs(session, standings, now, day)
    troubled = [s.feed.name for s in standings if s.health(stale) is Health.AT_RISK]
    unresolved = _unresolved_slots(session, troubled, now, day)
    keys = {(s.feed.name, s.latest_slot) for s in standings if s.latest_slot}
    details = load_slots(session, keys | {(row.feed, row.slot) for rows in unresolved.values() for row in rows})
    strips = _strips(session, [standing.feed.name for standing in standings], day)
    contacts = contacts_of(session, feed_table.c.name.in_([standing.feed.name for standing in standings]))
    summaries = []
    for standing in standings:
        feed, status, latest_at, reason = standing[:4]
        latest = details.get((feed.name, latest_at)) if latest_at else None
        earlier = [details[feed.name, row.slot] for row in unresolved[feed.name] if row.slot != latest_at]
        in_all = unresolved[feed.name][0].in_all if earlier else 0
        alike = (shown for shown in [latest, *earlier] if shown and shown.status is status)
        worst = min(alike, key=lambda shown: shown.worst_control.rank, default=None)
        summaries.append(
            FeedSummary(
                **{name: getattr(feed, name) for name in _COPIED},
                **contacts.get(feed.name, Contact())._asdict(),
                declared=feed.version > 0 or bool(feed.problem),
                problems=_problems_for(session, reader, feed),
                health=standing.health(stale),
                status=status,
                label=worst.label
                if worst and not stale
                else label_of(status, worst.worst_control.control if worst else None, stale),
                reason=reason,
                latest=latest,
                unresolved=earlier[:MOST_UNRESOLVED],
                unresolved_count=max(len(earlier), in_all - bool(latest and _is_unresolved(latest))),
                recent=strips[feed.name],
            )
        )
    return summaries


_COPIED = ("name", "dag_id", "dag_state", "domain", "source_system", "timezone", "next_slot")


def _is_unresolved(status: SlotStatus) -> bool:
    return status.status.at_risk or status.worst_control.shortfall is Shortfall.RUN_FAILED


def _unresolved_slots(session: Session, names: list[str], now: datetime, day: date | None) -> dict[str, list[Row[Any]]]:
    """Each feed's worst few, with one to spare in case it is the latest."""
    period = slot.day == day if day else slot.slot > now - UNRESOLVED_FOR
    place = func.row_number().over(partition_by=slot.feed, order_by=(slot.status_rank, slot.slot.desc()))
    ranked = (
        select(slot.feed, slot.slot, place.label("place"), func.count().over(partition_by=slot.feed).label("in_all"))
        .where(slot.feed.in_(names), period, (slot.status_rank < Status.PENDING.rank) | _RUN_FAILED)
        .subquery()
    )
    rows = defaultdict(list)
    for row in session.execute(select(ranked).where(ranked.c.place <= MOST_UNRESOLVED + 1).order_by(ranked.c.place)):
        rows[row.feed].append(row)
    return rows


def _strips(session: Session, names: list[str], day: date | None) -> dict[str, list[SlotMark]]:
    name, earlier = feed_table.c.name, slot_table.alias()
    first = select(earlier.c.slot).where(earlier.c.feed == name, earlier.c.day <= day if day else true())
    first = first.order_by(earlier.c.slot.desc()).offset(STRIP_LENGTH - 1).limit(1)
    # The limit changes no result. It keeps the database from working out a feed's start again for each of its slots.
    starts = select(name, func.coalesce(first.scalar_subquery(), _LONG_AGO).label("at")).where(name.in_(names))
    start = starts.limit(len(names)).subquery()
    run_failed = case((_RUN_FAILED, True), else_=False).label("run_failed")
    query = select(slot.feed, slot.slot, slot.status, run_failed, _SHORTFALL.label("shortfall")).join(
        start, and_(slot.feed == start.c.name, slot.slot >= start.c.at)
    )
    strips = defaultdict(list)
    for row in session.execute(query.where(slot.day <= day if day else true()).order_by(slot.slot)):
        strips[row.feed].append(
            SlotMark(slot=row.slot, status=row.status, run_failed=row.run_failed, shortfall=row.shortfall)
        )
    return strips


class FeedFilters(Filters):
    q: Text | None = Field(default=None, description="Words to find in the name, DAG, domain, source system or owner.")
    domain: Text | None = None
    source_system: Text | None = None
    dag_id: Text | None = None
    status: Status | Health | None = Field(default=None, description="A status, or a group of them such as at_risk.")
    problems: bool = Field(default=False, description="Only feeds whose declaration has a problem.")
    day: Annotated[date, AfterValidator(check_year)] | None = Field(
        default=None, description="Show this date, in each feed's time zone, rather than now."
    )
    limit: int = Field(default=50, ge=1, le=500)
    offset: int = Field(default=0, ge=0)


class Totals(Record):
    """Of the feeds that match every filter but ``status``."""

    feeds: int
    by_health: dict[Health, int]
    by_status: dict[Status, int]
    run_failed: int = Field(description="At risk only as a run failed after landing. They are not in by_status.")
    running_late: int = Field(description="Of those that are pending.")
    with_problems: int


class Overview(Record):
    stale: bool = Field(description="The monitor has stopped, so no feed counts as healthy or pending.")
    totals: Totals
    total: int = Field(description="How many feeds match, over all pages.")
    feeds: list[FeedSummary]
    domains: list[str]
    source_systems: list[str]


def find_feeds(session: Session, reader: Reader, filters: FeedFilters, now: datetime, stale: bool) -> Overview:
    light = [column for column in feed if column is not feed.declaration]
    # Only a feed with no next slot needs its declaration read, to see whether its dates have run out.
    ended = case((feed.next_slot.is_(None), feed.declaration)).label("declaration")
    rows = session.execute(select(*[*light, ended]).where(readable(reader, feed.dag_id))).all()
    # Only a declaration has the owner, so only a search reads it.
    contacts = contacts_of(session, feed.declaration.contains('"owner":')) if filters.q else {}
    matching = [row for row in rows if _matches(row, contacts.get(row.name, Contact()).owner, filters, now)]
    standings = _standings(session, matching, filters.day)
    standings = with_failed_runs(session, standings, now, filters.day)
    chosen = _with_status(session, standings, filters, stale)
    is_now = filters.day is None and not stale
    late = set(session.scalars(select(slot.feed).where(_RUNNING_LATE))) if is_now else set()
    page = sorted(chosen, key=lambda standing: _worst_first(standing, late))[
        filters.offset : filters.offset + filters.limit
    ]
    return Overview(
        stale=stale,
        totals=_totals(standings, stale, late),
        total=len(chosen),
        feeds=summarise(session, reader, page, now, stale, filters.day),
        domains=sorted({row.domain for row in rows if row.domain}, key=str.casefold),
        source_systems=sorted({row.source_system for row in rows if row.source_system}, key=str.casefold),
    )


def _matches(row: Row[Any], owner: str | None, filters: FeedFilters, now: datetime) -> bool:
    if any(getattr(filters, name) not in (None, getattr(row, name)) for name in ("domain", "source_system", "dag_id")):
        return False
    if filters.problems and not problems_of(row):
        return False
    if filters.q:
        text = " ".join(filter(None, (row.name, row.dag_id, row.domain, row.source_system, owner))).casefold()
        return all(word in text for word in filters.q.casefold().split())
    long_retired = row.retired and not (row.latest_slot and row.latest_slot > now - UNRESOLVED_FOR)
    return filters.day is not None or not long_retired


def _with_status(session: Session, standings: list[Standing], filters: FeedFilters, stale: bool) -> list[Standing]:
    if filters.status is not Status.ON_TIME:
        return [s for s in standings if filters.status in (None, s.health(stale), s.run_failed or s.status)]
    # It is the arrival's status. A feed shows its worst, which is Passed as soon as another control has run.
    latest = and_(slot.feed == feed.name, slot.slot == feed.latest_slot)
    shown = select(slot.feed, slot.on_time).where(slot.day == filters.day if filters.day else latest)
    slots = session.execute(shown).all()
    on_time = {row.feed for row in slots if row.on_time} - {row.feed for row in slots if not row.on_time}
    return [s for s in standings if s.status.healthy and not s.run_failed and s.feed.name in on_time]


def _standings(session: Session, rows: list[Row[Any]], day: date | None) -> list[Standing]:
    if day is None:
        return [Standing.now(row) for row in rows]
    query = select(slot.feed, func.min(slot.status_rank), func.max(slot.slot)).where(slot.day == day)
    that_day: dict[str, _Shown] = {
        name: (_BY_RANK[rank], latest, None) for name, rank, latest in session.execute(query.group_by(slot.feed))
    }
    day_off = (Status.NOT_APPLICABLE, None, f"It has no slot on {day}.")
    that_day = _slots_to_come(session, day) | that_day
    return [Standing(row, *that_day.get(row.name, day_off)) for row in rows]


def _slots_to_come(session: Session, day: date) -> dict[str, _Shown]:
    """A slot is stored only once it has begun."""
    end_of_day_anywhere = datetime.combine(day, time(), UTC) + timedelta(days=2)
    expected = select(feed_table).where(feed.next_slot < end_of_day_anywhere, feed.started_at.is_not(None))
    coming: dict[str, _Shown] = {}
    for row in session.execute(expected):
        declared = parse_feed(row.declaration)
        if first := next((at for at in declared.calendar.on(day) if at >= row.next_slot), None):
            due = describe_time(declared.slot_at(first).due, row.timezone)
            coming[row.name] = (Status.PENDING, None, f"Its slot has not begun. It is due {due}.")
    return coming


def _worst_first(standing: Standing, late: set[str]) -> tuple[bool, bool, int, bool, str]:
    status, name = standing.status, standing.feed.name
    return (
        not (status.at_risk or standing.run_failed),
        not problems_of(standing.feed),
        status.rank,
        name not in late,
        name,
    )


def _totals(standings: list[Standing], stale: bool, late: set[str]) -> Totals:
    by_health = Counter(standing.health(stale) for standing in standings)
    by_status = Counter(s.status for s in standings if s.health(stale) is not Health.UNKNOWN and not s.run_failed)
    return Totals(
        feeds=len(standings),
        by_health={health: by_health[health] for health in Health},
        by_status={status: by_status[status] for status in Status},
        run_failed=sum(standing.run_failed for standing in standings),
        running_late=sum(s.feed.name in late and s.status is Status.PENDING for s in standings),
        with_problems=sum(bool(problems_of(standing.feed)) for standing in standings),
    )
