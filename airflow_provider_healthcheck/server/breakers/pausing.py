"""Telling from Airflow's audit log what people have done to a DAG that a breaker stopped."""

from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.breakers.model import Breaker
from airflow_provider_healthcheck.server.airflow_internals.models import DagModel
from airflow_provider_healthcheck.server.airflow_internals.runs import Log

_PAUSED_BY_API = ('"is_paused": true', '"scheduling_state": "paused"')
_RESUMED_BY_API = ('"is_paused": false', '"scheduling_state": "active"')


def is_running(dag: DagModel) -> bool:
    return not dag.is_paused and not dag.is_draining


def person_paused(session: Session, dag: DagModel, breaker: Breaker) -> bool:
    """True unless the pause is the end of our own drain, and nobody has asked for one since."""
    if not dag.is_paused:
        return False
    entries = _audit_since(session, dag.dag_id, breaker.drained_at)
    asked = any(_is(entry, "cli_dag_pause", _PAUSED_BY_API) for entry in entries)
    return asked or all(entry.event != "drain_completed" for entry in entries)


def who_resumed(session: Session, breaker: Breaker) -> str | None:
    entries = _audit_since(session, breaker.name, breaker.opened_at)
    resumed = (entry for entry in reversed(entries) if _is(entry, "cli_dag_unpause", _RESUMED_BY_API))
    return next((entry.owner for entry in resumed), None)


def _is(entry: Log, command: str, api_arguments: tuple[str, ...]) -> bool:
    by_api = entry.event == "patch_dag" and any(argument in (entry.extra or "") for argument in api_arguments)
    return by_api or entry.event == command


def _audit_since(session: Session, dag_id: str, since: datetime | None) -> list[Log]:
    events = ("drain_completed", "patch_dag", "cli_dag_pause", "cli_dag_unpause")
    query = select(Log).where(Log.dag_id == dag_id, Log.event.in_(events), Log.dttm >= since)
    return list(session.scalars(query.order_by(Log.dttm)))
