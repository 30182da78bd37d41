"""Logging the end of each run that left a slot unfinished, with the task that stopped it, and of its rerun."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import cache, partial
from typing import Any

from sqlalchemy import ColumnElement, Row, and_, exists, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.runs import has_failed_task, whose_run_ended, with_runs_ended_between
from airflow_provider_healthcheck._airflow.task_instances import RunTasks
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.health import StepCursor
from airflow_provider_healthcheck.feeds.schedules.calendar import NoSlotError, SlotMismatchError, slot_served
from airflow_provider_healthcheck.feeds.server.slot_runs import SlotRun
from airflow_provider_healthcheck.feeds.server.versions import UNRESOLVED_FOR, parse_feed
from airflow_provider_healthcheck.feeds.status.model import REPORT_KINDS, RunEnd, Status
from airflow_provider_healthcheck.server.db.tables import event_table, feed_table, slot_table
from airflow_provider_healthcheck.server.projections import store_events

event, feed, slot = event_table.c, feed_table.c, slot_table.c
EndedRun = tuple[Row[*tuple[Any, ...]], datetime]
_IS_HEALTHY = slot.status_rank > Status.PENDING.rank
# The last of a list of dates has no slot after it.
_IS_WATCHED = feed.next_slot.is_not(None) | (
    feed.declaration.is_not(None) & ~feed.retired & (feed.status != Status.NOT_APPLICABLE)
)


def awaited_runs(session: Session, now: datetime) -> list[EndedRun]:
    """Only runs that ended before this pass began, as their last events are then already collected."""

    def is_still_failed(ended: Any) -> ColumnElement[bool]:
        """A slot follows a run that failed after landing, as anyone may clear it, or mark it as a success."""
        own = (event.feed == slot.feed, event.slot == slot.slot, event.run_id == slot.awaited_run)
        logged = exists().where(*own, event.kind == EventKind.RUN_ENDED, ended.is_(None) | (event.at >= ended))
        return and_(_IS_HEALTHY, logged, ended.is_(None) | has_failed_task())

    query = select(slot.feed, slot.slot, slot.dag_id, slot.awaited_run.label("run_id"))
    awaiting = query.where(slot.awaited_run.is_not(None))
    rows = whose_run_ended(session, awaiting, slot.dag_id, slot.awaited_run, now, is_still_failed)
    return [(row, row.slot) for row in rows]


def silent_runs(session: Session, now: datetime) -> Iterator[EndedRun]:
    """The runs that ended before any of their tasks reported on the feed, each with the slot that it served."""

    def has_reported(run_id: Any) -> ColumnElement[bool]:
        return exists().where(event.feed == feed.name, event.run_id == run_id, event.kind.in_(REPORT_KINDS))

    for row in _just_ended(session, now, unless=has_reported):
        if row.run_type == "backfill":
            continue
        try:
            at = slot_served(parse_feed(row.declaration).calendar, row, "")
        except (NoSlotError, SlotMismatchError):
            continue
        if session.scalar(select(exists().where(slot.feed == row.feed, slot.slot == at, slot.arrived_at.is_(None)))):
            yield row, at


def runs_failed_after_landing(session: Session, now: datetime) -> Iterator[EndedRun]:
    """The runs that no control was waiting for any more, and that failed all the same."""
    tasks_of = cache(partial(RunTasks, session))
    for row in _just_ended(session, now, unless=lambda _: ~has_failed_task()):
        served = select(event.slot).where(event.feed == row.feed, event.run_id == row.run_id)
        for at in session.scalars(select(slot.slot).where(slot.feed == row.feed, slot.slot.in_(served), _IS_HEALTHY)):
            run = SlotRun(session, row.feed, row.dag_id, at, row.run_id)
            run.tasks = tasks_of(row.dag_id, row.run_id)
            if run.failed_after_landing:
                yield row, at


def _just_ended(
    session: Session, now: datetime, unless: Callable[[Any], ColumnElement[bool]]
) -> Sequence[Row[*tuple[Any, ...]]]:
    """Each watched feed, with each run of its DAG whose end is not logged. ``unless`` is given a run's id."""

    def is_left_out(run_id: Any, ended: Any) -> ColumnElement[bool]:
        own = (event.feed == feed.name, event.run_id == run_id)
        return unless(run_id) | exists().where(*own, event.kind == EventKind.RUN_ENDED, event.at >= ended)

    since = StepCursor("monitor").read_from(session, now - UNRESOLVED_FOR)
    watched = select(feed.name.label("feed"), feed.dag_id, feed.declaration).where(_IS_WATCHED)
    return session.execute(with_runs_ended_between(watched, feed.dag_id, since, now, is_left_out)).all()


def log_ended_runs(session: Session, runs: list[EndedRun], now: datetime) -> None:
    store_events(session, [_run_ended(session, row, at, now) for row, at in runs])


def _run_ended(session: Session, row: Row[*tuple[Any, ...]], at: datetime, now: datetime) -> Event:
    run = SlotRun(session, row.feed, row.dag_id, at, row.run_id)
    end = RunEnd(failed_task=run.failed_task, failed_after_landing=run.failed_after_landing, deleted=not row.state)
    failed, message = end.failed_task or end.failed_after_landing, f"The run ended ({row.state or 'deleted'})."
    return Event(
        at=now,
        kind=EventKind.RUN_ENDED,
        feed=row.feed,
        slot=at,
        dag_id=row.dag_id,
        run_id=row.run_id,
        message=f"{message} The task {failed.task_id} failed." if failed else message,
        details=end.model_dump(mode="json", exclude_defaults=True),
    )
