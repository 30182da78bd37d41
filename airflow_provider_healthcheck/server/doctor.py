"""Examining the installation, for ``airflow healthcheck doctor`` and for the board."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.contracts import CONTRACTS, LIMITS, queries_contract
from airflow_provider_healthcheck._airflow.variables import find_connection
from airflow_provider_healthcheck.alerts.message import SendError
from airflow_provider_healthcheck.alerts.server.channels import open_channel, send_test
from airflow_provider_healthcheck.alerts.server.routes import channels_in_use, connections_in_use
from airflow_provider_healthcheck.alerts.server.views import count_undelivered
from airflow_provider_healthcheck.breakers.model import BreakerState, Scope
from airflow_provider_healthcheck.breakers.server.store import find_breaker
from airflow_provider_healthcheck.events.server.collector import describe_set_aside
from airflow_provider_healthcheck.events.server.health import (
    NotMigratedError,
    explain_reactor_fault,
    explain_step,
    is_migrated,
    step_health,
)
from airflow_provider_healthcheck.events.server.log import reactor_faults
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.feeds.server.overview import problems_of
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.db.tables import feed_table
from airflow_provider_healthcheck.server.retention import RetentionOptionError, retention
from airflow_provider_healthcheck.text import counted, some_of

ROUTE = "route "
"""What the name of a channel's check starts with."""
_MOST_NAMED = 3


class DoctorCheck(Record):
    name: str
    ok: bool = Field(description="No problem was found.")
    detail: str
    tried: bool = Field(default=True, description="False if it is defined, but nothing has shown that it works.")


class Limit(Record):
    name: str
    detail: str


class Examination(Record):
    ok: bool
    checks: list[DoctorCheck]
    limits: list[Limit] = Field(description="What this version of Airflow does not offer. They are not checks.")


def examine_installation(session: Session, now: datetime, *, send_tests: bool) -> Examination:
    """It ends the session's transaction, so that none is open while a channel is called."""
    migrated = is_migrated(session)
    checks = [_check("tables", migrated, "They are up to date." if migrated else str(NotMigratedError()))]
    checks += _internals(session)
    checks += [*_examine(session, now), _retention()] if migrated else []
    routes = channels_in_use(session, now) if migrated else {}
    session.rollback()
    checks += [_route(channel, users, send=send_tests) for channel, users in routes.items()]
    limits = [Limit(name=f"Airflow's {name}", detail=detail) for name, detail in LIMITS.items()]
    return Examination(ok=all(check.ok for check in checks), checks=checks, limits=limits)


def _check(name: str, ok: bool, detail: str) -> DoctorCheck:
    return DoctorCheck(name=name, ok=ok, detail=detail)


def _untried(name: str, detail: str) -> DoctorCheck:
    return DoctorCheck(name=name, ok=True, detail=detail, tried=False)


def _retention() -> DoctorCheck:
    try:
        age = retention()
    except RetentionOptionError as error:
        return _check("event log", False, str(error))
    kept = f"for {age.days:,} days" if age else "for ever. Set [healthcheck] retention to limit that"
    return _check("event log", True, f"Events are kept {kept}.")


def _internals(session: Session) -> list[DoctorCheck]:
    contracts = (*CONTRACTS, queries_contract(session))
    broken = [_check(f"Airflow's {one.name}", False, breach) for one in contracts if (breach := one.breach())]
    # A query that failed has spoilt the transaction.
    session.rollback()
    return broken or [_check("Airflow's internals", True, f"All {len(contracts)} checks of this version pass.")]


def _examine(session: Session, now: datetime) -> Iterator[DoctorCheck]:
    for step in step_health(session, now).values():
        if step.stale or step.error or step.succeeded_at is None:
            yield _check(step.name, False, explain_step(step))
        else:
            yield _check(step.name, True, f"It last ran at {describe_time(step.succeeded_at, 'UTC')}.")
    yield from (
        _check(f"reactor {fault.reactor}", False, explain_reactor_fault(fault)) for fault in reactor_faults(session)
    )
    yield from (_check("events", False, line) for line in describe_set_aside(session, now))
    feeds = session.execute(select(feed_table).where(~feed_table.c.retired).order_by(feed_table.c.name)).all()
    yield from (_check(f"feed {feed.name}", False, problem) for feed in feeds for problem in problems_of(feed))
    yield from (_connection(session, conn_id, users) for conn_id, users in connections_in_use(session).items())
    if undelivered := count_undelivered(session, None):
        yield _check(
            "alerts", False, f"No channel has accepted {counted(undelivered, 'message')}. See the Alerts page."
        )


def _connection(session: Session, conn_id: str, users: list[str]) -> DoctorCheck:
    """It never signs in: this machine may not be where tasks run, and a wrong password could lock the account."""
    name = f"connection {conn_id}"
    try:
        kind = find_connection(conn_id).conn_type
    except Exception as error:
        return _check(name, False, f"It cannot be found or read here ({type(error).__name__}). {_used_by(users)}")
    breaker = find_breaker(session, Scope.CONNECTION, conn_id)
    if breaker and breaker.state is not BreakerState.CLOSED:
        return _check(name, False, f"Its breaker is open. {breaker.reason}")
    return _untried(name, f"It is defined, of type {kind}, and was not tried. {_used_by(users)}")


def _route(channel: str, users: list[str], *, send: bool) -> DoctorCheck:
    name = ROUTE + channel
    if send:
        probe = send_test(channel)
        return _check(name, probe.accepted, f"{probe.detail} {_used_by(users)}")
    try:
        open_channel(channel)
    except SendError as error:
        return _check(name, False, f"It cannot take alerts: {error} {_used_by(users)}")
    return _untried(name, f"It is defined as a channel; no test was sent. {_used_by(users)}")


def _used_by(users: list[str]) -> str:
    return f"Used by {some_of(users, _MOST_NAMED)}."
