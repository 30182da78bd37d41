"""The background work, run by whichever API worker holds the lease: each feature's step, and its reactors.

No transaction here holds two DAGs' locks, or a DAG's and the alerts'. The scheduler locks DAGs in any order, so either
could deadlock with it.
"""

import asyncio
import gc
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import groupby
from typing import Any

from airflow.configuration import conf
from sqlalchemy import bindparam, delete, or_, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.contracts import require_contracts
from airflow_provider_healthcheck._airflow.server import among_ids, transaction
from airflow_provider_healthcheck.alerts.server import incidents
from airflow_provider_healthcheck.alerts.server.incidents import remind
from airflow_provider_healthcheck.alerts.server.notifiers import stand_in_for_notifiers
from airflow_provider_healthcheck.alerts.server.sending import send_due
from airflow_provider_healthcheck.breakers.server import maintain
from airflow_provider_healthcheck.breakers.server.failure_sweep import sweep_failures
from airflow_provider_healthcheck.breakers.server.maintain import maintain_breakers
from airflow_provider_healthcheck.content.server import history
from airflow_provider_healthcheck.corrections.server.looking import watch_for_corrections
from airflow_provider_healthcheck.dependencies.server.answers import answer_waits
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.events.server.collector import collect_events
from airflow_provider_healthcheck.events.server.health import (
    TERM,
    LeaseLostError,
    LoopLease,
    is_migrated,
    loop_interval,
)
from airflow_provider_healthcheck.events.server.log import React, Reactor, due, event_from_row, run_reactor
from airflow_provider_healthcheck.events.server.variables import restore_published
from airflow_provider_healthcheck.feeds.server.declarations import sync_declarations
from airflow_provider_healthcheck.feeds.server.monitor import follow_the_clock
from airflow_provider_healthcheck.reports.server.scores import count_earlier_slots
from airflow_provider_healthcheck.server.db.migrating import migrate_tables
from airflow_provider_healthcheck.server.db.tables import due_table, event_table, step_table
from airflow_provider_healthcheck.server.db.writes import upsert
from airflow_provider_healthcheck.server.metrics import publish_metrics
from airflow_provider_healthcheck.server.projections import PROJECTIONS
from airflow_provider_healthcheck.server.retention import apply_retention

log = logging.getLogger(__name__)
BATCH = 1000
RETRIED_FOR = timedelta(days=7)
# In order: the monitor must not call a slot Missing while the news of its arrival is waiting to be collected.
STEPS: dict[str, Callable[[Session, datetime], None]] = {
    "declarations": sync_declarations,
    "collector": collect_events,
    "monitor": follow_the_clock,
    "corrections": watch_for_corrections,
    "waits": answer_waits,
    "failures": sweep_failures,
    "notifiers": stand_in_for_notifiers,
    "breakers": maintain_breakers,
    "state": restore_published,
    "reminders": remind,
    "scores": count_earlier_slots,
    "retention": apply_retention,
    "airflow": require_contracts,
    "metrics": publish_metrics,
}
SECONDS_BETWEEN_MIGRATIONS = 30
LONGEST_TERM = timedelta(minutes=5)
Begin = Callable[[], AbstractContextManager[Session]]

# Every step runs these, and building a statement costs more than running it.
_IS_READY = or_(due.retry_at.is_(None), due.retry_at <= bindparam("now"))
_REACTORS_DUE = select(due.reactor).where(_IS_READY).distinct()
_NOTE_STEP = update(step_table).where(step_table.c.name == bindparam("step"))


def dispatch_due_events(session: Session) -> None:
    """It commits as it goes, so the caller must hold no lock."""
    now = datetime.now(UTC)
    while names := _reactors_due(session, now):
        # One at a time, since what a reactor logs is due to those after it.
        _dispatch_batch(session, next(reactor for reactor in Reactor if reactor in names), now)


def _reactors_due(session: Session, now: datetime) -> set[str]:
    return set(session.scalars(_REACTORS_DUE, {"now": now}))


def _dispatch_batch(session: Session, reactor: Reactor, now: datetime) -> None:
    query = select(due.event_id, due.failing_since).outerjoin(event_table, event_table.c.id == due.event_id)
    query = query.where(due.reactor == reactor, _IS_READY).order_by(event_table.c.position).limit(BATCH)
    failing_since = dict(session.execute(query, {"now": now}).all())
    logged = select(event_table).where(among_ids(event_table.c.id, failing_since)).order_by(event_table.c.position)
    events = [event_from_row(row) for row in session.execute(logged).all()]
    events = [event for event in events if now - (failing_since[event.id] or now) < RETRIED_FOR]
    if given_up := failing_since.keys() - {event.id for event in events}:
        log.error("The healthcheck %s reactor has given up on the events %s", reactor, ", ".join(given_up))
        session.execute(delete(due_table).where(due.reactor == reactor, due.event_id.in_(given_up)))
        session.commit()

    def transaction_of(event: Event) -> tuple[bool, object]:
        apart = {Reactor.BREAKERS: (event.dag_id, event.connection), Reactor.LEARNING: event.feed}
        return failing_since[event.id] is not None, apart.get(reactor)

    for (retried, _), some in groupby(events, key=transaction_of):
        run_reactor(session, reactor, partial(_handle, reactor, _react_of(reactor, retried)), list(some))
        session.commit()


def _react_of(reactor: Reactor, retried: bool) -> React:
    if reactor is Reactor.ALERTS:
        return incidents.react_late if retried else incidents.react
    if reactor is Reactor.LEARNING:
        return history.react
    return maintain.react if reactor is Reactor.BREAKERS else PROJECTIONS[reactor]


def _handle(reactor: Reactor, react: React, session: Session, events: Sequence[Event]) -> None:
    handled = among_ids(due.event_id, (event.id for event in events))
    session.execute(delete(due_table).where(due.reactor == reactor, handled))
    react(session, events)


def run_step(name: str, now: datetime, begin: Begin = transaction) -> bool:
    """Run one step and then the reactors on what is due, and record how it went."""
    with _noting_faults(name, begin), begin() as session:
        STEPS[name](session, now)
        _note_success(session, name, now)
        # Asked before the commit, so that an idle step is one transaction.
        any_due = _reactors_due(session, datetime.now(UTC))
        session.commit()
        if any_due:
            dispatch_due_events(session)
            session.commit()
        return True
    return False


def _note_success(session: Session, name: str, now: datetime) -> None:
    success = {"succeeded_at": now, "error": None}
    # SQLAlchemy compiles an upsert afresh each time, which costs more than most idle steps do.
    if not session.connection().execute(_NOTE_STEP, {"step": name, **success}).rowcount:
        upsert(session, step_table, [{"name": name, **success}])


@contextmanager
def _noting_faults(name: str, begin: Begin) -> Iterator[None]:
    try:
        yield
    except LeaseLostError:
        raise
    except Exception as error:
        log.exception("The healthcheck %s step failed", name)
        with begin() as session:
            upsert(session, step_table, [{"name": name, "error": type(error).__name__}])


class Loop:
    """The steps and the sender have a lease each, so that neither keeps the other's when that one hangs."""

    def __init__(self) -> None:
        self._steps, self._sender = LoopLease("loop"), LoopLease("sender")
        self._migrated = False
        self._migrate_at = time.monotonic()

    def run_pass(self) -> None:
        self._migrate()
        began, now, failed = time.monotonic(), datetime.now(UTC), set()
        # Taken only here: a pass that another worker has interrupted must not go on with its old time.
        if not self._take(self._steps, now):
            return
        try:
            for name in STEPS:
                blind = name == "monitor" and "collector" in failed
                if not blind and not run_step(name, now, self._steps.transaction):
                    failed.add(name)
        except LeaseLostError:
            log.warning("Another API worker has taken over the healthcheck loop. This one's pass is dropped.")
        finally:
            # Otherwise two workers would take a slow step from each other for ever, and neither would finish it.
            self._steps.term = min(max(TERM, 2 * timedelta(seconds=time.monotonic() - began)), LONGEST_TERM)

    def send_alerts(self) -> None:
        """A sender that has lost its lease may finish: each message is claimed by one sender only."""
        now = datetime.now(UTC)
        if self._take(self._sender, now):
            with suppress(LeaseLostError), _noting_faults("sender", self._sender.transaction):
                send_due(now)
                with self._sender.transaction() as session:
                    _note_success(session, "sender", datetime.now(UTC))

    def stop(self) -> None:
        if self._migrated:
            self._steps.release()
            self._sender.release()

    def _migrate(self) -> None:
        is_wanted = not self._has_tables() and conf.getboolean("healthcheck", "auto_migrate")
        if is_wanted and time.monotonic() >= self._migrate_at:
            self._migrate_at = time.monotonic() + SECONDS_BETWEEN_MIGRATIONS
            migrate_tables()

    def _has_tables(self) -> bool:
        if not self._migrated:
            with transaction() as session:
                self._migrated = is_migrated(session)
        return self._migrated

    def _take(self, lease: LoopLease, now: datetime) -> bool:
        return self._has_tables() and lease.hold(now)


@asynccontextmanager
async def background_work(_app: Any) -> AsyncIterator[None]:
    """The API server's lifespan. Alerts go out on a thread of their own, so a slow channel never delays a status."""
    # As Airflow does in its other long-lived processes. Otherwise the garbage collector walks every module and route
    # about once a second under load, and whichever request it lands on waits 200 ms.
    gc.freeze()
    loop, stopping = Loop(), asyncio.Event()
    workers = [asyncio.create_task(_repeat(work, stopping)) for work in (loop.run_pass, loop.send_alerts)]
    try:
        yield
    finally:
        stopping.set()
        await asyncio.gather(*workers)
        await _attempt(loop.stop)


async def _repeat(work: Callable[[], None], stopping: asyncio.Event) -> None:
    while not stopping.is_set():
        await _attempt(work)
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), loop_interval().total_seconds())


async def _attempt(work: Callable[[], None]) -> None:
    try:
        await asyncio.to_thread(work)
    except Exception:
        log.exception("The healthcheck background loop could not finish a pass")
