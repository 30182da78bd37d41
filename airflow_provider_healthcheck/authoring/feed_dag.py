"""A DAG that runs at a feed's slots."""

from collections.abc import Sequence
from typing import Any

import pendulum
from airflow.sdk import DAG, conf
from jinja2 import pass_context

from airflow_provider_healthcheck.authoring.circuit_breaker import CircuitBreaker
from airflow_provider_healthcheck.authoring.guardrails import Guardrails
from airflow_provider_healthcheck.authoring.land import require_feed
from airflow_provider_healthcheck.authoring.protect import protect_when_loaded
from airflow_provider_healthcheck.authoring.timetable import FeedTimetable
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.timing.overlap import most_slots_waiting
from airflow_provider_healthcheck.runtime.declare import declare


def feed_dag(
    feed: Feed,
    *,
    guardrails: Guardrails | None = None,
    breaker: CircuitBreaker | None = None,
    skip: Sequence[Any] = (),
    **dag_arguments: Any,
) -> DAG:
    """A DAG named for the feed, with one run for each slot, guardrails on every task, and a breaker.

    ``guardrails``, ``breaker`` and ``skip`` are those of ``protect``. Other arguments are the DAG's.
    Templates get ``feed_slot()``, the slot's local time.
    """
    calendar = require_feed(feed, "feed_dag").calendar
    timetable = FeedTimetable(calendar.cron, feed.timezone, feed.holidays, feed.starts_at)
    defaults: dict[str, Any] = {
        "dag_id": feed.name,
        "schedule": timetable if feed.active else None,
        "catchup": False,
        "start_date": feed.starts_at if dag_arguments.get("catchup") else None,
        "max_active_runs": max(most_slots_waiting(feed) + 1, conf.getint("core", "max_active_runs_per_dag")),
    }
    macros = {"feed_slot": pass_context(lambda context: feed.slot(context))}
    macros |= dag_arguments.pop("user_defined_macros", None) or {}
    dag = DAG(**defaults | dag_arguments, user_defined_macros=macros)
    dag.tags.add("feed")
    dag.timezone = pendulum.timezone(feed.timezone)
    declare(dag, feed)
    return protect_when_loaded(dag, guardrails=guardrails, breaker=breaker, skip=skip, alerts=feed.alerts)
