"""The monitor's pass: everything that changes because time went by, or because a run ended in silence."""

import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import Row, bindparam, select, update
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.task_instances import skip_waiting_tasks
from airflow_provider_healthcheck.alerts.routes import routes
from airflow_provider_healthcheck.batches import batches, failing_items
from airflow_provider_healthcheck.events.model import Event, EventKind, stable_id
from airflow_provider_healthcheck.events.server.health import LeaseLostError
from airflow_provider_healthcheck.events.server.log import append_events
from airflow_provider_healthcheck.feeds.server.ended_runs import (
    awaited_runs,
    log_ended_runs,
    runs_failed_after_landing,
    silent_runs,
)
from airflow_provider_healthcheck.feeds.server.statuses import SLOTS_PER_QUERY, review_slots
from airflow_provider_healthcheck.feeds.server.versions import (
    UNRESOLVED_FOR,
    Versions,
    load_versions,
    lock_feeds,
    parse_feed,
    roll_up,
)
from airflow_provider_healthcheck.names import arrival_task_id, land_task_id, verify_task_id, wait_task_id
from airflow_provider_healthcheck.server.db.tables import feed_table, slot_table

log = logging.getLogger(__name__)

MOST_NEW_SLOTS_A_FEED = 500
_REVIEW_QUIETLY = datetime(1971, 1, 1, tzinfo=UTC)
"""A migration's ``review_at``, for a slot that the rules now judge differently. That is no news, and must not alert."""
Item = TypeVar("Item")

feed, slot = feed_table.c, slot_table.c


def follow_the_clock(session: Session, now: datetime) -> None:
    log_ended = partial(log_ended_runs, session, now=now)
    faults = each_committed(session, awaited_runs(session, now), log_ended)
    listing = session.scalars(select(feed.name).where(feed.list_at <= now).order_by(feed.name)).all()
    keys = select(slot.feed, slot.slot).order_by(slot.feed)
    outdated = session.execute(keys.where(slot.review_at == _REVIEW_QUIETLY)).all()
    due = session.execute(keys.where(slot.review_at > _REVIEW_QUIETLY, slot.review_at <= now)).all()
    ageing = session.scalars(select(feed.name).where(feed.review_at <= now).order_by(feed.name)).all()
    faults += [
        *each_committed(session, listing, lambda names: _list_slots(session, names, now)),
        *each_committed(session, list(silent_runs(session, now)), log_ended),
        *each_committed(session, list(runs_failed_after_landing(session, now)), log_ended),
        *each_committed(session, outdated, partial(review_slots, session, now=now, announce=False)),
        *each_committed(session, due, partial(review_slots, session, now=now)),
        *each_committed(
            session, ageing, lambda names: roll_up(session, list(lock_feeds(session, names).values()), now)
        ),
    ]
    unscheduled = _without_next_slot(session)
    faults += each_committed(session, unscheduled, partial(_stop_switched_off, session))
    faults += each_committed(session, unscheduled, partial(_log_run_out, session, now=now))
    if faults:
        # The rest were kept, but the board must not claim that everything is current.
        raise ExceptionGroup("Some statuses could not be worked out", faults)


def each_committed(session: Session, items: Sequence[Item], work: Callable[[list[Item]], None]) -> list[Exception]:
    """Commit a batch at a time. An item that raises is singled out, so that it cannot hold up the others."""

    def attempt(batch: list[Item]) -> Exception | None:
        try:
            work(batch)
            session.commit()
        except (OperationalError, LeaseLostError):
            raise
        except Exception as error:
            session.rollback()
            error.add_note(f"While reviewing {batch[0]}")
            return error
        return None

    return [error for batch in batches(items, SLOTS_PER_QUERY) for _, error in failing_items(batch, attempt)]


def _list_slots(session: Session, names: list[str], now: datetime) -> None:
    feeds, versions = lock_feeds(session, names), load_versions(session, names)
    keys, progress = [], []
    for name, row in feeds.items():
        fired = _fired(row, versions[name], now)
        keys += [(name, at) for at in fired]
        until = fired[-1] if len(fired) == MOST_NEW_SLOTS_A_FEED else now
        progress.append({"feed": name, "listed_until": row.started_at and until, "list_at": _next_listing(row, until)})
    session.execute(update(feed_table).where(feed.name == bindparam("feed")), progress)
    review_slots(session, keys, now)
    reviewed = {name for name, _ in keys}
    roll_up(session, [row for name, row in feeds.items() if name not in reviewed], now)


def _fired(row: Row[Any], versions: Versions, now: datetime) -> list[datetime]:
    if row.started_at is None or row.declaration is None:
        return []
    # A start in the past reaches back only as far as an unresolved slot would show.
    first = max(parse_feed(row.declaration).starts_at or row.started_at, row.started_at - UNRESOLVED_FOR)
    return list(islice(versions.slots(row.listed_until or first - timedelta.resolution, now), MOST_NEW_SLOTS_A_FEED))


def _next_listing(row: Row[Any], after: datetime) -> datetime | None:
    if row.started_at is None or row.declaration is None or row.retired:
        return None
    return parse_feed(row.declaration).calendar.following(after)


def _without_next_slot(session: Session) -> Sequence[Row[*tuple[Any, ...]]]:
    unscheduled = select(feed.name, feed.dag_id, feed.declaration, feed.started_at).where(feed.next_slot.is_(None))
    return session.execute(unscheduled.where(feed.declaration.is_not(None), ~feed.retired)).all()


def _log_run_out(session: Session, rows: Sequence[Row[*tuple[Any, ...]]], now: datetime) -> None:
    """Once for each last date."""
    events = []
    for row in rows:
        declared, kind = parse_feed(row.declaration), EventKind.FEED_RAN_OUT
        if row.started_at and declared.active and (message := declared.calendar.ran_out(now)):
            subject = {"id": stable_id(kind, row.name, declared.calendar.at_or_before(now)), "dag_id": row.dag_id}
            details = routes(declared.alerts)
            events.append(Event(at=now, kind=kind, feed=row.name, message=message, details=details, **subject))
    append_events(session, events)


def _stop_switched_off(session: Session, rows: Sequence[Row[*tuple[Any, ...]]]) -> None:
    """Their tasks skip when they next run, but one that waits may not run for a day."""
    tasks = [
        (row.dag_id, task_id)
        for row in rows
        if not (declared := parse_feed(row.declaration)).active
        for task_id in (
            *(of(row.name) for of in (wait_task_id, arrival_task_id, land_task_id)),
            *(verify_task_id(row.name, stage) for stage in declared.stages),
        )
    ]
    if tasks:
        skip_waiting_tasks(session, tasks)
