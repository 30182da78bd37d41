"""The connections that feeds and DAGs name: their alerts' channels, and what they read through."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.alerting.signals import routes_of
from airflow_provider_healthcheck.core.declarations.alerts import Alerts
from airflow_provider_healthcheck.core.declarations.consistency import places
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.events import EventKind
from airflow_provider_healthcheck.server.alerting.endings import EXISTING_DAGS
from airflow_provider_healthcheck.server.breakers.store import find_breakers
from airflow_provider_healthcheck.server.db.tables.breakers import breaker_table
from airflow_provider_healthcheck.server.db.tables.events import event_table
from airflow_provider_healthcheck.server.db.tables.feeds import feed_table
from airflow_provider_healthcheck.server.log import read_events
from airflow_provider_healthcheck.server.monitor.rollup import UNRESOLVED_FOR
from airflow_provider_healthcheck.server.monitor.versions import parse_feed

_SELF_ROUTED = (
    EventKind.ALERT_REQUESTED,
    EventKind.DELIVERY_REPORTED,
    EventKind.FIREHOSE_FAILURES,
    EventKind.FIREHOSE_REPLAYED,
)

Users = dict[str, list[str]]
"""Each connection id, with the names of the feeds and DAGs that use it."""


def connections_of(feed: Feed) -> tuple[str, ...]:
    parts = (feed, feed.error_view, *(place for _, place in places(feed)))
    return tuple(sorted({conn_id for part in parts if (conn_id := getattr(part, "conn_id", None))}))


def connections_in_use(session: Session) -> Users:
    return _by_connection((feed.name, connections_of(feed)) for feed in _feeds(session))


def channels_in_use(session: Session, now: datetime) -> Users:
    named = [(feed.name, _channels(feed.alerts)) for feed in _feeds(session)]
    declared = set()
    for breaker in find_breakers(session, breaker_table.c.name.in_(EXISTING_DAGS)):
        if protection := breaker.protection:
            named.append((breaker.name, [*_channels(protection.breaker.alerts), *protection.channels]))
            if breaker.callback_version is None:
                declared.add(breaker.name)
    return _by_connection([*named, *(seen for seen in _lately_reported(session, now) if seen[0] not in declared)])


def _lately_reported(session: Session, now: datetime) -> Iterator[tuple[str, list[str]]]:
    """Without ``protect``, a notifier's or a task's channels are known only from what it last logged."""
    logged = event_table.c
    recent = (logged.kind.in_(_SELF_ROUTED), logged.at > now - UNRESOLVED_FOR, logged.dag_id.in_(EXISTING_DAGS))
    latest = select(func.max(logged.position)).where(*recent).group_by(logged.kind, logged.dag_id, logged.task_id)
    for event in read_events(session, logged.position.in_(latest)):
        channels = [channel for alerts in routes_of(event) for channel in _channels(alerts)]
        yield event.dag_id or "", [*channels, *filter(None, [event.details.get("channel")])]


def _feeds(session: Session) -> Iterator[Feed]:
    return map(parse_feed, filter(None, session.scalars(select(feed_table.c.declaration).where(~feed_table.c.retired))))


def _channels(alerts: Alerts | None) -> list[str]:
    return list(alerts.channels().values()) if alerts else []


def _by_connection(named: Iterable[tuple[str, Iterable[str]]]) -> Users:
    users: dict[str, set[str]] = {}
    for name, conn_ids in named:
        for conn_id in conn_ids:
            users.setdefault(conn_id, set()).add(name)
    return {conn_id: sorted(users[conn_id]) for conn_id in sorted(users)}
