"""Reading feed declarations out of the serialised DAGs, whether or not they ever run."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from airflow.configuration import conf
from sqlalchemy import case, delete, or_, select, update
from sqlalchemy.orm import Session, aliased

from airflow_provider_healthcheck.core.batches import batches
from airflow_provider_healthcheck.core.feed_state import FEEDS_ARGUMENT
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
    rows = session.execute(select(claim.feed, claim.dag_id, claim.declaration).where(claim.dag_id.in_(dag_ids)))
    known = {(row.feed, row.dag_id): row.declaration for row in rows}
    edited = []
    for dag in latest_serialized(session, dag_ids):
        for name, declaration in default_argument(dag, FEEDS_ARGUMENT).items():
            if known.pop((name, dag.dag_id), None) != declaration:
                fields = {"declaration": declaration, "born_unpaused": not _born_paused(dag)}
                edited.append({"feed": name, "dag_id": dag.dag_id, **fields})
    upsert(session, claim_table, edited)
    for name, dag_id in known:
        session.execute(delete(claim_table).where(claim.feed == name, claim.dag_id == dag_id))
    return {row["feed"] for row in edited} | {name for name, _ in known}


def _born_paused(dag: SerializedDagModel) -> bool:
    declared = serialized_attribute(dag, "is_paused_upon_creation")
    return bool(conf.getboolean("core", "dags_are_paused_at_creation") if declared is None else declared)


def _follow_dag_states(session: Session) -> set[str]:
    state = case(
        (DagModel.has_import_errors, DagState.IMPORT_ERROR.value),
        (or_(DagModel.dag_id.is_(None), DagModel.is_stale), DagState.GONE.value),
        (or_(DagModel.is_paused, DagModel.is_draining), DagState.PAUSED.value),
        else_=DagState.RUNNABLE.value,
    )
    query = select(claim.feed, claim.dag_id, state.label("state")).outerjoin(DagModel, DagModel.dag_id == claim.dag_id)
    rows = session.execute(query.where(claim.dag_state.is_distinct_from(state))).all()
    for dag_id, now_in in {(row.dag_id, row.state) for row in rows}:
        session.execute(update(claim_table).where(claim.dag_id == dag_id).values(dag_state=now_in))
    return {row.feed for row in rows}
