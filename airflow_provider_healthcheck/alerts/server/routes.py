"""The channels that feeds and DAGs name, and the problems that end because those are gone."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.dags import dag_exists, existing_dags
from airflow_provider_healthcheck._airflow.runs import latest_successes, wholly_succeeded
from airflow_provider_healthcheck._airflow.teams import teams_connection, teams_of
from airflow_provider_healthcheck.alerts.problem import Ending, Problem, Role
from airflow_provider_healthcheck.alerts.routes import Alerts
from airflow_provider_healthcheck.alerts.signals import routes_of
from airflow_provider_healthcheck.breakers.server.store import find_breakers
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.feeds.declarations.feed import Feed, places
from airflow_provider_healthcheck.feeds.server.versions import UNRESOLVED_FOR, parse_feed
from airflow_provider_healthcheck.feeds.status.model import Status
from airflow_provider_healthcheck.server.db.tables import breaker_table, event_table, feed_table

_UNWATCHED = select(feed_table.c.name, feed_table.c.reason).where(
    feed_table.c.status == Status.NOT_APPLICABLE, feed_table.c.next_slot.is_(None), feed_table.c.version > 0
)
_SELF_ROUTED = (
    EventKind.ALERT_REQUESTED,
    EventKind.DELIVERY_REPORTED,
    EventKind.FIREHOSE_FAILURES,
    EventKind.FIREHOSE_REPLAYED,
)
Users = dict[str, list[str]]
"""Each connection id, with the names of the feeds and DAGs that use it."""


class _Use(NamedTuple):
    name: str
    dag_id: str
    conn_ids: Sequence[str]


def quiet_endings(session: Session, problems: Sequence[Problem], now: datetime) -> Iterator[Ending]:
    if not problems:
        return
    yield from _successful_runs(session, [problem for problem in problems if problem.role is Role.FAILED_RUN])
    unwatched = dict(session.execute(_UNWATCHED).all())
    dag_ids = {problem.subject.dag_id for problem in problems if problem.subject.dag_id and not problem.subject.feed}
    removed = dag_ids - existing_dags(session, dag_ids)
    for problem in problems:
        if problem.subject.feed in unwatched:
            reason = unwatched[problem.subject.feed] or "The feed is no longer watched."
        elif not problem.subject.feed and problem.subject.dag_id in removed:
            reason = "Its DAG no longer exists."
        elif problem.role is not Role.BREAKER and now - problem.at > UNRESOLVED_FOR:
            reason = f"It was not put right, and after {UNRESOLVED_FOR.days} days no more reminders are sent."
        else:
            continue
        yield Ending(source=problem.source, occasion=problem.occasion, at=now, outcome=reason, recovered=False)


def _successful_runs(session: Session, failures: Sequence[Problem]) -> Iterator[Ending]:
    if not failures:
        return
    dag_ids, since = {problem.subject.dag_id for problem in failures}, min(problem.at for problem in failures)
    succeeded_at = latest_successes(session, dag_ids, since)
    put_right = wholly_succeeded(session, dag_ids, {problem.occasion for problem in failures}, since)
    for problem in failures:
        dag_id = problem.subject.dag_id or ""
        if (at := succeeded_at.get(dag_id)) and at > problem.at:
            yield Ending(
                source=problem.source,
                occasion=problem.occasion,
                at=at,
                outcome=f"A run of {dag_id} has succeeded.",
                overtaken=(dag_id, problem.occasion) not in put_right,
            )


def connections_of(feed: Feed) -> tuple[str, ...]:
    parts = (feed, feed.error_view, *(place for _, place in places(feed)))
    return tuple(sorted({conn_id for part in parts if (conn_id := getattr(part, "conn_id", None))}))


def feeds_connections(session: Session, which: ColumnElement[bool]) -> dict[str, tuple[str, ...]]:
    named = (_Use(feed.name, dag_id, connections_of(feed)) for dag_id, feed in _feeds(session, which))
    return {use.name: tuple(use.conn_ids) for use in _within_teams(session, list(named))}


def connections_in_use(session: Session) -> Users:
    return _by_connection(feeds_connections(session, ~feed_table.c.retired).items())


def channels_in_use(session: Session, now: datetime) -> Users:
    named = [_Use(feed.name, dag_id, _channels(feed.alerts)) for dag_id, feed in _feeds(session, ~feed_table.c.retired)]
    declared = set()
    for breaker in find_breakers(session, dag_exists(breaker_table.c.name)):
        if protection := breaker.protection:
            named.append(
                _Use(breaker.name, breaker.name, [*_channels(protection.breaker.alerts), *protection.channels])
            )
            if breaker.callback_version is None:
                declared.add(breaker.name)
    named += (_Use(dag_id, dag_id, seen) for dag_id, seen in _lately_reported(session, now) if dag_id not in declared)
    return _by_connection((use.name, use.conn_ids) for use in _within_teams(session, named))


def _within_teams(session: Session, uses: Sequence[_Use]) -> Iterator[_Use]:
    teams = teams_of(session, {use.dag_id for use in uses})
    for use in uses:
        yield use._replace(conn_ids=[teams_connection(conn_id, teams.get(use.dag_id)) for conn_id in use.conn_ids])


def _lately_reported(session: Session, now: datetime) -> Iterator[tuple[str, list[str]]]:
    """Without ``protect``, a notifier's or a task's channels are known only from what it last logged."""
    logged = event_table.c
    recent = (logged.kind.in_(_SELF_ROUTED), logged.at > now - UNRESOLVED_FOR, dag_exists(logged.dag_id))
    latest = select(func.max(logged.position)).where(*recent).group_by(logged.kind, logged.dag_id, logged.task_id)
    for event in read_events(session, logged.position.in_(latest)):
        channels = [channel for alerts in routes_of(event) for channel in _channels(alerts)]
        yield event.dag_id or "", [*channels, *filter(None, [event.details.get("channel")])]


def _feeds(session: Session, which: ColumnElement[bool]) -> Iterator[tuple[str, Feed]]:
    """Each with its DAG's id."""
    rows = session.execute(select(feed_table.c.dag_id, feed_table.c.declaration).where(which))
    return ((dag_id, parse_feed(declaration)) for dag_id, declaration in rows if declaration)


def _channels(alerts: Alerts | None) -> list[str]:
    return alerts.channels() if alerts else []


def _by_connection(named: Iterable[tuple[str, Iterable[str]]]) -> Users:
    users: dict[str, set[str]] = {}
    for name, conn_ids in named:
        for conn_id in conn_ids:
            users.setdefault(conn_id, set()).add(name)
    return {conn_id: sorted(users[conn_id]) for conn_id in sorted(users)}
