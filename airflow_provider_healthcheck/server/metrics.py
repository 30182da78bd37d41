"""Counters and gauges, through Airflow's own StatsD or OpenTelemetry. Plain StatsD drops tags, so names say it all."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.server import are_metrics_sent, stats
from airflow_provider_healthcheck.alerts.server.store import AlertState, alert
from airflow_provider_healthcheck.alerts.server.views import count_undelivered
from airflow_provider_healthcheck.breakers.model import BreakerState
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.server.health import last_pass, statuses_are_current, step_health
from airflow_provider_healthcheck.events.server.log import reactor_faults
from airflow_provider_healthcheck.feeds.server.overview import Standing, with_failed_runs
from airflow_provider_healthcheck.feeds.status.model import Status
from airflow_provider_healthcheck.server.db.tables import breaker_table, event_table, feed_table, incident_table


@dataclass
class _Counted:
    """How far this process has counted the log, and in which pass."""

    position: int = 0
    at: datetime | None = None


_counted = _Counted()


def publish_metrics(session: Session, now: datetime) -> None:
    if not are_metrics_sent():
        return
    for name, value in _gauges(session, now).items():
        stats.gauge(f"healthcheck.{name}", value)
    for name, count in _new_events(session, now).items():
        stats.incr(f"healthcheck.{name}", count)
    _beat(session, now)


def _gauges(session: Session, now: datetime) -> dict[str, int]:
    feed = feed_table.c
    rows = session.execute(
        select(*(feed[name] for name in ("name", "status", "reason", "latest_slot"))).where(~feed.retired)
    )
    standings = with_failed_runs(session, [Standing.now(row) for row in rows], now)
    by_status = Counter(standing.status for standing in standings if not standing.run_failed)
    counts = {
        "breakers.open": select(func.count()).where(breaker_table.c.state != BreakerState.CLOSED),
        "incidents.open": select(func.count()).select_from(incident_table),
        "alerts.waiting": select(func.count()).where(alert.state == AlertState.WAITING),
    }
    return {
        **{f"feeds.{status}": by_status[status] for status in Status},
        "feeds.at_risk": sum(standing.status.at_risk or standing.run_failed for standing in standings),
        **{name: session.execute(query).scalar_one() for name, query in counts.items()},
        "alerts.undelivered": count_undelivered(session, None),
    }


def _new_events(session: Session, now: datetime) -> Counter[str]:
    """After a restart or another worker's pass it starts from the end, so that nothing is counted twice."""
    logged = event_table.c
    newest = session.scalar(select(func.max(logged.position))) or 0
    continuing = _counted.at is not None and _counted.at == last_pass(session, "metrics")
    query = select(logged.kind, logged.error_kind, func.count()).group_by(logged.kind, logged.error_kind)
    query = query.where(logged.position > (_counted.position if continuing else newest), logged.position <= newest)
    counts: Counter[str] = Counter()
    for kind, error_kind, count in session.execute(query):
        counts[f"events.{kind}"] += count
        if kind == EventKind.TASK_FAILED and error_kind:
            counts[f"errors.{error_kind}"] += count
    _counted.position, _counted.at = newest, now
    return counts


def _beat(session: Session, now: datetime) -> None:
    steps = step_health(session, now)
    if statuses_are_current(steps):
        stats.incr("healthcheck.monitor.heartbeat")
    if succeeded_at := steps["monitor"].succeeded_at:
        stats.gauge("healthcheck.monitor.age_seconds", (now - succeeded_at).total_seconds())
    stats.gauge("healthcheck.monitor.failing_steps", sum(step.error is not None for step in steps.values()))
    stats.gauge("healthcheck.monitor.failing_events", sum(fault.events for fault in reactor_faults(session)))
