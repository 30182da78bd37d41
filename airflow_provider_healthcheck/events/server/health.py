"""Which API worker runs the loop, and whether its steps are working, so that a stopped monitor never shows green.

Only work that is committed keeps a lease, so a worker that hangs loses it.
"""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, NamedTuple

from airflow.configuration import conf
from sqlalchemy import Column, bindparam, delete, or_, select, update
from sqlalchemy.event import listen
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.server import transaction
from airflow_provider_healthcheck.events.server.log import ReactorFault, reactor_faults
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.db.manager import HealthcheckDBManager
from airflow_provider_healthcheck.server.db.tables import lease_table, step_table
from airflow_provider_healthcheck.server.db.writes import insert_new
from airflow_provider_healthcheck.text import counted

TERM = timedelta(seconds=20)
lease = lease_table.c
_RENEW = update(lease_table).where(lease.name == bindparam("lease"), lease.holder == bindparam("held_by"))
STATUS_STEPS = ("declarations", "collector", "monitor")
"""The steps without which a status on the board may be out of date."""
SHORTEST_SILENCE = timedelta(minutes=1)
OVERLAP = timedelta(minutes=2)
"""A step reads this much again, for late commits and for clocks that differ."""
_LONG_AGO = datetime(1971, 1, 1, tzinfo=UTC)


class LeaseLostError(Exception):
    """Another worker has taken over, so what this one was about to commit may be out of date."""


class LoopLease:
    def __init__(self, name: str) -> None:
        self.term = TERM
        self._name = name
        self._holder = uuid.uuid4().hex

    def hold(self, now: datetime) -> bool:
        """Take the lease if it is free, or keep it. False while another worker has it."""
        term = {"holder": self._holder, "expires_at": now + self.term}
        with transaction(self.term) as session:
            free = or_(lease.holder == self._holder, lease.expires_at < now)
            session.execute(update(lease_table).where(lease.name == self._name, free).values(term))
            insert_new(session, lease_table, [{"name": self._name, **term}])
            return bool(session.scalar(select(lease.holder).where(lease.name == self._name)) == self._holder)

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """A session in which each commit of any work renews the lease, or is refused with ``LeaseLostError``."""
        with transaction(self.term) as session:
            listen(session, "after_begin", lambda session, *_: session.info.update(has_worked=True))
            listen(session, "before_commit", self._renew)
            yield session

    def release(self) -> None:
        with transaction() as session:
            session.execute(delete(lease_table).where(lease.holder == self._holder))

    def _renew(self, session: Session) -> None:
        if session.in_nested_transaction():
            return
        # The lease's row is locked last, and only until the commit, so that no standby waits for it.
        session.flush()
        if session.info.get("has_worked"):
            renewal = {"lease": self._name, "held_by": self._holder, "expires_at": datetime.now(UTC) + self.term}
            if not session.connection().execute(_RENEW, renewal).rowcount:
                raise LeaseLostError
            session.info["has_worked"] = False


class StepHealth(Record):
    name: str
    succeeded_at: datetime | None = None
    error: str | None = None
    """The class of the error that ended its latest pass; the API server's log has the rest."""
    stale: bool


def loop_interval() -> timedelta:
    return timedelta(seconds=conf.getfloat("healthcheck", "loop_interval"))


def is_migrated(session: Session) -> bool:
    return bool(HealthcheckDBManager(session).get_current_revision() == _latest_revision())


class StepCursor(NamedTuple):
    """How far a step of the loop has read."""

    step: str
    kept_in: Column[Any] = step_table.c.succeeded_at

    def reached(self, session: Session) -> datetime | None:
        at: datetime | None = session.scalar(select(self.kept_in).where(self.kept_in.table.c.name == self.step))
        return at

    def read_from(self, session: Session, at_first: datetime = _LONG_AGO) -> datetime:
        return (self.reached(session) or at_first) - OVERLAP


def last_pass(session: Session, step: str) -> datetime | None:
    """When the step's last finished pass began."""
    return StepCursor(step).reached(session)


def step_health(session: Session, now: datetime) -> dict[str, StepHealth]:
    oldest = now - max(SHORTEST_SILENCE, 6 * loop_interval())
    steps = {name: StepHealth(name=name, stale=True) for name in STATUS_STEPS}
    for row in session.execute(select(step_table)):
        steps[row.name] = StepHealth(**row._asdict(), stale=row.succeeded_at is None or row.succeeded_at < oldest)
    return steps


def statuses_are_current(steps: dict[str, StepHealth]) -> bool:
    return not any(steps[name].stale for name in STATUS_STEPS)


@cache
def _latest_revision() -> str | None:
    revision: str | None = HealthcheckDBManager(None).get_script_object().get_current_head()
    return revision


class NotMigratedError(Exception):
    def __str__(self) -> str:
        remedy = "Run 'airflow db migrate'."
        if conf.getboolean("healthcheck", "auto_migrate"):
            remedy = "The API server migrates them itself. If this stays, read its log, or run 'airflow db migrate'."
        return (
            f"The provider's tables are missing or out of date. {remedy} Tasks run meanwhile, "
            "and what they report is collected as soon as the tables are there."
        )


class MonitorHealth(Record):
    running: bool
    """Whether statuses are current."""
    healthy: bool
    """Whether everything works, alerts and breakers included."""
    problem: str | None = None
    steps: tuple[StepHealth, ...]
    faults: tuple[ReactorFault, ...]


def require_tables(session: Session) -> None:
    if not is_migrated(session):
        raise NotMigratedError


def monitor_health(session: Session, now: datetime) -> MonitorHealth:
    steps, faults = step_health(session, now), tuple(reactor_faults(session))
    problems = [explain_step(steps[name]) for name in STATUS_STEPS if steps[name].stale]
    problems += [explain_step(step) for step in steps.values() if step.stale or step.error]
    problem = next(iter([*problems, *map(explain_reactor_fault, faults)]), None)
    running = statuses_are_current(steps)
    return MonitorHealth(
        running=running, healthy=not problem, problem=problem, steps=tuple(steps.values()), faults=faults
    )


def explain_reactor_fault(fault: ReactorFault) -> str:
    return (
        f"The {fault.reactor} reactor has failed with {fault.error} on {counted(fault.events, 'event')} since "
        f"{describe_time(fault.since, 'UTC')}, and keeps trying. Read the API server's log."
    )


def explain_step(step: StepHealth) -> str:
    since = f"since {describe_time(step.succeeded_at, 'UTC')}" if step.succeeded_at else "yet"
    if step.error:
        return f"The {step.name} step fails with {step.error}, and has not finished {since}. Read the API server's log."
    return f"The {step.name} step has not run {since}. It runs in Airflow's API server: start it, or read its log."
