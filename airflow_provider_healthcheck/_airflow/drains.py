"""The drains that the provider keeps itself, because Airflow 3.3 has none.

Such a DAG is unpaused and has a row in our table. The scheduler makes no run for it, and the loop pauses it when its
last run has ended. After an upgrade, a drain that is still under way is handed to Airflow.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from sqlalchemy import Select, delete, exists, inspect, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.logs import DRAIN_ENDED, audit, pause_requests
from airflow_provider_healthcheck._airflow.server import transaction
from airflow_provider_healthcheck._airflow.versions import for_servers
from airflow_provider_healthcheck.server.db.tables import drain_table

kept = drain_table.c
IS_DRAINING = for_servers.IS_DRAINING | (~DagModel.is_paused & exists().where(kept.dag_id == DagModel.dag_id))


def lock_dag_row(session: Session, dag_id: str) -> DagModel | None:
    query = select(DagModel).where(DagModel.dag_id == dag_id).with_for_update(of=DagModel, key_share=True)
    return session.scalars(query.execution_options(populate_existing=True)).unique().one_or_none()


def unpause(session: Session, dag: DagModel, *, drain_from: datetime | None) -> None:
    _forget(session, dag.dag_id)
    if not for_servers.unpause(dag, draining=drain_from is not None):
        session.execute(drain_table.insert().values(dag_id=dag.dag_id, since=drain_from))


def _forget(session: Session, dag_id: str) -> None:
    session.execute(delete(drain_table).where(kept.dag_id == dag_id))


def kept_drains(session: Session) -> Sequence[str]:
    return session.scalars(select(kept.dag_id)).all()


def follow_drain(session: Session, dag_id: str) -> None:
    """End it if its runs have, or if a person has since paused or unpaused the DAG."""
    dag = lock_dag_row(session, dag_id)
    if (since := session.scalar(select(kept.since).where(kept.dag_id == dag_id))) is None:
        return
    asked = any(request.is_certain for request in pause_requests(session, dag_id, since))
    if dag is None or dag.is_paused or asked or for_servers.unpause(dag, draining=True):
        _forget(session, dag_id)
    elif not session.scalar(select(exists().where(DagRun.dag_id == dag_id, DagRun.state.in_(["queued", "running"])))):
        _forget(session, dag_id)
        dag.is_paused = True
        audit(session, DRAIN_ENDED, dag_id, "The DAG's runs have ended, and it is now paused.")


def prepare_scheduler() -> None:
    """Before it makes its first run. The provider's tables may not be there yet, and that must not stop it."""
    migrated = False

    def draining(session: Session) -> Select[Any] | None:
        nonlocal migrated
        migrated = migrated or inspect(session.connection()).has_table(drain_table.name)
        return select(kept.dag_id) if migrated else None

    for_servers.schedule_nothing_for(draining)
    with transaction() as session:
        for dag_id in kept_drains(session) if draining(session) is not None else ():
            follow_drain(session, dag_id)
            session.commit()
