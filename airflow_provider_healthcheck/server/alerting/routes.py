"""The channels that feeds and protected DAGs name."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.breakers.model import Breaker
from airflow_provider_healthcheck.server.db.tables.breakers import breaker_table
from airflow_provider_healthcheck.server.db.tables.feeds import feed_table
from airflow_provider_healthcheck.server.monitor.versions import parse_feed


def channels_in_use(session: Session) -> dict[str, list[str]]:
    """Each connection id, with the names of the feeds and DAGs that route to it."""
    declared = select(feed_table.c.declaration).where(feed_table.c.declaration.is_not(None), ~feed_table.c.retired)
    breakers = map(Breaker.model_validate_json, session.scalars(select(breaker_table.c.record)).all())
    routes = [(feed.name, feed.alerts) for feed in map(parse_feed, session.scalars(declared))]
    routes += [(breaker.name, breaker.protection.breaker.alerts) for breaker in breakers if breaker.protection]
    users: dict[str, set[str]] = {}
    for name, alerts in routes:
        for channel in alerts.channels().values() if alerts else ():
            users.setdefault(channel, set()).add(name)
    return {channel: sorted(users[channel]) for channel in sorted(users)}
