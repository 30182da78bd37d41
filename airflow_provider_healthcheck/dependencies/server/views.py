"""What a reader is shown: the runs that are held up, and who waits for a slot that is in trouble."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any

from pydantic import Field
from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.dags import dag_exists
from airflow_provider_healthcheck._airflow.teams import teams_of
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.dependencies.matching import first_run_to_need, has_passed, stages_needed
from airflow_provider_healthcheck.dependencies.needs import Dependency
from airflow_provider_healthcheck.dependencies.server.store import live_feeds, parse_wait, waits_on
from airflow_provider_healthcheck.dependencies.waits import DeclaredWait, HoldUp, WaitAnswer
from airflow_provider_healthcheck.events.server.requests import Reader, readable
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.calendar import shared_calendar
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.server.slots import label_of, load_slots
from airflow_provider_healthcheck.feeds.server.versions import parse_feed
from airflow_provider_healthcheck.feeds.state import parse_task_checks
from airflow_provider_healthcheck.feeds.status.model import SlotStatus, Status
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.db.tables import dependency_table, feed_table, wait_table

MOST_SHOWN = 200


class Dependant(Record):
    """A feed, or else a DAG, that cannot go on without a slot."""

    dag_id: str
    feed: str | None = None
    slot: datetime | None = Field(default=None, description="Its slot, or the time of the DAG's run.")
    due: datetime | None = None
    timezone: str = "UTC"
    through: str | None = Field(default=None, description="The feed in between, if it does not wait directly.")

    def describe(self) -> str:
        due = f"{'due' if self.feed else 'runs'} {describe_time(self.due, self.timezone)}" if self.due else None
        when = ", ".join(filter(None, [due or "no fixed time", self.through and f"through {self.through}"]))
        return f"{self.feed or f'DAG {self.dag_id}'} ({when})"


def dependants_of(session: Session, name: str, at: datetime, dag_ids: Collection[str] | None) -> list[Dependant]:
    """Soonest first. They are of the feed's own team, and nothing is reached through a DAG not in ``dag_ids``."""
    if not waits_on(session, name) or not (origin := live_feeds(session, [name]).get(name)):
        return []
    found: dict[tuple[str, str | None], Dependant] = {}
    troubled = [(origin, parse_feed(origin.declaration).slot_at(at))]
    for source, slot in troubled:
        waits = [pair for pair in _unmet(session, source, slot) if dag_ids is None or pair[0].dag_id in dag_ids]
        feeds, through = live_feeds(session, {row.feed for row, _ in waits} - {None}), source.name
        for row, need in waits:
            if (row.dag_id, row.feed) in found or row.feed == name:
                continue
            one = Dependant(dag_id=row.dag_id, feed=row.feed, through=None if through == name else through)
            if row.feed is None:
                found[row.dag_id, None] = one.model_copy(update=_run_of(parse_wait(row.declaration), slot, need))
            elif row.feed in feeds and (own := _slot_of(parse_feed(feeds[row.feed].declaration), slot, need)):
                times = {"slot": own.at, "due": own.due, "timezone": own.timezone}
                found[row.dag_id, row.feed] = one.model_copy(update=times)
                troubled.append((feeds[row.feed], own))
    return sorted(found.values(), key=lambda one: (one.due is None, one.due or at))


def _unmet(session: Session, source: Row[Any], slot: Slot) -> Iterator[tuple[Row[Any], Dependency]]:
    waits, feed = waits_on(session, source.name), parse_feed(source.declaration)
    teams = teams_of(session, {source.dag_id, *(row.dag_id for row, _ in waits)})
    status = next(iter(load_slots(session, [(source.name, slot.at)]).values()), None) if waits else None
    tasks = parse_task_checks(source.task_checks)
    for row, need in waits:
        is_met = status and all(has_passed(feed, status, stage, tasks) for stage in stages_needed(feed, need.stage))
        if not is_met and teams.get(row.dag_id) == teams.get(source.dag_id):
            yield row, need


def _slot_of(waiter: Feed, slot: Slot, need: Dependency) -> Slot | None:
    at = first_run_to_need(waiter.calendar, slot, need.days_before, after_interval=False)
    return waiter.slot_at(at) if at and waiter.active else None


def _run_of(wait: DeclaredWait, slot: Slot, need: Dependency) -> dict[str, Any]:
    at = None
    # Airflow takes some schedules and zones that a feed's calendar does not.
    with suppress(ValueError, KeyError):
        if wait.cron:
            runs = shared_calendar(wait.cron, wait.timezone)
            at = first_run_to_need(runs, slot, need.days_before, after_interval=wait.after_interval)
    return {"slot": at, "due": at, "timezone": wait.timezone}


class ShownHoldUp(HoldUp):
    readable: bool = Field(description="Whether the reader may see that feed.")
    status: Status | None = Field(description="Null if the feed is not readable, or nothing is known of the slot.")
    label: str


class OpenWait(Record):
    dag_id: str
    task_id: str
    run_id: str | None = Field(default=None, description="Null for a wrong declaration that no run waits on now.")
    since: datetime | None = None
    problem: str | None = None
    hold_ups: list[ShownHoldUp] = []  # noqa: RUF012


def _held(session: Session, reader: Reader, dag_id: str | None) -> Iterator[tuple[Row[Any], WaitAnswer]]:
    wait = wait_table.c
    query = select(wait_table).where(readable(reader, wait.dag_id), wait.answer.is_not(None)).order_by(wait.since)
    for row in session.execute(query.where(wait.dag_id == dag_id) if dag_id else query).all():
        if not (answer := WaitAnswer.model_validate_json(row.answer)).is_released:
            yield row, answer


def count_open_waits(session: Session, reader: Reader) -> int:
    return len(_wrong(session, reader, None)) + sum(not answer.problem for _, answer in _held(session, reader, None))


def _wrong(session: Session, reader: Reader, dag_id: str | None) -> Sequence[Row[Any]]:
    declared = dependency_table.c
    query = select(dependency_table).where(declared.problem.is_not(None), readable(reader, declared.dag_id))
    query = query.where(dag_exists(declared.dag_id)).order_by(declared.dag_id, declared.task_id)
    return session.execute(query.where(declared.dag_id == dag_id) if dag_id else query).all()


def open_waits(session: Session, reader: Reader, dag_id: str | None = None, stale: bool = False) -> list[OpenWait]:
    """Wrong declarations, and then the runs that have waited longest."""
    held = list(islice(_held(session, reader, dag_id), MOST_SHOWN))
    keys = {(one.feed, one.slot) for _, answer in held for one in answer.hold_ups}
    feeds = live_feeds(session, {name for name, _ in keys})
    visible = {name: row for name, row in feeds.items() if reader.dag_ids is None or row.dag_id in reader.dag_ids}
    statuses = {key: one for some in batches(keys, 200) for key, one in load_slots(session, some).items()}

    def shown(one: HoldUp) -> ShownHoldUp:
        row = visible.get(one.feed)
        status = statuses.get((one.feed, one.slot)) if row else None
        label = _standing(row, one, status, stale) if row else "You may not read this feed."
        return ShownHoldUp(**dict(one), readable=bool(row), status=status.status if status else None, label=label)

    running = {(row.dag_id, row.task_id) for row, answer in held if answer.problem}
    wrong = [
        OpenWait(dag_id=row.dag_id, task_id=row.task_id, problem=without_hidden_feeds(session, reader, row.problem))
        for row in _wrong(session, reader, dag_id)
        if (row.dag_id, row.task_id) not in running
    ]
    return wrong + [
        OpenWait(
            **{name: getattr(row, name) for name in ("dag_id", "task_id", "run_id", "since")},
            problem=answer.problem and without_hidden_feeds(session, reader, answer.problem),
            hold_ups=list(map(shown, answer.hold_ups)),
        )
        for row, answer in held
    ]


def _standing(feed: Row[Any], hold_up: HoldUp, status: SlotStatus | None, stale: bool) -> str:
    if status is None:
        is_coming = feed.next_slot is not None and feed.started_at is not None and hold_up.slot >= feed.next_slot
        return "The slot has not begun." if is_coming else "Nothing is known of the slot. Run it in the feed's DAG."
    if status.status.at_risk or status.status is Status.PENDING:
        return label_of(status.status, status.worst_control.control, stale)
    return f"No check has shown that it passed {hold_up.stage}. Run that check for the slot."


def without_hidden_feeds(session: Session, reader: Reader, problem: str) -> str:
    """A circle names every feed in it, and the reader may not know of them all."""
    feed = feed_table.c
    named = select(feed.name).where(feed.name.in_(re.findall(r"'([\w.-]+)'", problem)), ~readable(reader, feed.dag_id))
    for name in session.scalars(named):
        problem = problem.replace(repr(name), "a feed that you may not read")
    return problem
