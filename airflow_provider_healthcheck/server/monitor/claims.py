"""Reading feed declarations out of the serialised DAGs, whether or not they ever run."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from airflow.configuration import conf
from sqlalchemy import bindparam, case, delete, or_, select, true, update
from sqlalchemy.orm import Session, aliased

from airflow_provider_healthcheck.core.batches import batches
from airflow_provider_healthcheck.core.feed_state import BROKEN_FEEDS_ARGUMENT, FEEDS_ARGUMENT
from airflow_provider_healthcheck.core.status.model import DagState
from airflow_provider_healthcheck.server.airflow_internals.models import (
    DagModel,
    SerializedDagModel,
    default_argument,
    serialized_attribute,
)
from airflow_provider_healthcheck.server.db.tables.feeds import claim_table
from airflow_provider_healthcheck.server.db.writes import upsert
from airflow_provider_healthcheck.server.health import last_pass
from airflow_provider_healthcheck.server.monitor.declarations import settle_claims

# A file's DAGs are stamped as they are written and committed together, which can be a while later.
OVERLAP = timedelta(minutes=2)
DAGS_PER_QUERY = 100

claim = claim_table.c


def sync_declarations(session: Session, now: datetime) -> None:
    changed: set[str] = set()
    for dag_ids in batches(recently_serialized(session, last_pass(session, "declarations")), DAGS_PER_QUERY):
        changed |= _read_claims(session, dag_ids)
    changed |= _follow_dag_states(session)
    for names in batches(sorted(changed), DAGS_PER_QUERY):
        settle_claims(session, names, now)


def recently_serialized(session: Session, since: datetime | None) -> Sequence[str]:
    """The DAGs whose definition may have changed since a pass."""
    query = select(SerializedDagModel.dag_id).distinct()
    return session.scalars(query.where(SerializedDagModel.last_updated > since - OVERLAP) if since else query).all()


def latest_serialized(session: Session, dag_ids: Sequence[str]) -> Sequence[SerializedDagModel]:
    newer = aliased(SerializedDagModel)
    superseded = select(newer.id).where(
        newer.dag_id == SerializedDagModel.dag_id, newer.created_at > SerializedDagModel.created_at
    )
    query = select(SerializedDagModel).where(SerializedDagModel.dag_id.in_(dag_ids), ~superseded.exists())
    return session.scalars(query).unique().all()


def _read_claims(session: Session, dag_ids: Sequence[str]) -> set[str]:
    rows = session.execute(select(claim_table).where(claim.dag_id.in_(dag_ids)))
    known = {(row.feed, row.dag_id): (row.declaration, row.problem) for row in rows}
    edited: list[dict[str, Any]] = []
    for dag in latest_serialized(session, dag_ids):
        declared, broken = default_argument(dag, FEEDS_ARGUMENT), default_argument(dag, BROKEN_FEEDS_ARGUMENT)
        for name in declared | broken:
            if known.pop((name, dag.dag_id), None) != (declared.get(name), broken.get(name)):
                fields = {"declaration": declared.get(name), "problem": broken.get(name)}
                edited.append({"feed": name, "dag_id": dag.dag_id, "born_unpaused": not _born_paused(dag), **fields})
    upsert(session, claim_table, edited)
    for name, dag_id in known:
        session.execute(delete(claim_table).where(claim.feed == name, claim.dag_id == dag_id))
    return {row["feed"] for row in edited} | {name for name, _ in known}


def _born_paused(dag: SerializedDagModel) -> bool:
    declared = serialized_attribute(dag, "is_paused_upon_creation")
    return bool(conf.getboolean("core", "dags_are_paused_at_creation") if declared is None else declared)


def _follow_dag_states(session: Session) -> set[str]:
    state = case(
        (DagModel.has_import_errors == true(), DagState.IMPORT_ERROR.value),
        (or_(DagModel.dag_id.is_(None), DagModel.is_stale), DagState.GONE.value),
        (claim.problem.is_not(None), DagState.IMPORT_ERROR.value),
        (or_(DagModel.is_paused, DagModel.is_draining), DagState.PAUSED.value),
        else_=DagState.RUNNABLE.value,
    )
    query = select(claim.feed, claim.dag_id, state.label("state")).outerjoin(DagModel, DagModel.dag_id == claim.dag_id)
    rows = session.execute(query.where(claim.dag_state.is_distinct_from(state))).all()
    states = [{"name": row.feed, "dag": row.dag_id, "dag_state": row.state} for row in rows]
    if rows:
        which = (claim.feed == bindparam("name"), claim.dag_id == bindparam("dag"))
        session.execute(update(claim_table).where(*which), states)
    return {row.feed for row in rows}
