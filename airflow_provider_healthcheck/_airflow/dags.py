"""Airflow's DAGs: whether each one runs, pausing and resuming it, and its serialised form."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from airflow.configuration import conf
from airflow.models.dag import DagModel, DagTag
from airflow.models.serialized_dag import SerializedDagModel
from sqlalchemy import ColumnElement, Select, case, or_, select, true
from sqlalchemy.orm import Session, aliased

from airflow_provider_healthcheck._airflow import AirflowChangedError
from airflow_provider_healthcheck._airflow.drains import IS_DRAINING, lock_dag_row, unpause
from airflow_provider_healthcheck._airflow.versions import for_servers

_EXISTING = select(DagModel.dag_id).where(~DagModel.is_stale | DagModel.has_import_errors)


@dataclass
class DagStatus:
    dag_id: str
    is_paused: bool
    is_draining: bool
    is_stale: bool
    has_schedule: bool
    takes_manual_runs: bool
    next_run_after: datetime | None

    @property
    def is_running(self) -> bool:
        return not self.is_paused and not self.is_draining


def lock_dag(session: Session, dag_id: str) -> DagStatus | None:
    # The scheduler's session does not flush by itself, and the refresh below would undo its changes.
    session.flush()
    dag = lock_dag_row(session, dag_id)
    if dag is None:
        return None
    # A session holds its rows weakly, and a drain would have to read this one again.
    session.info["healthcheck_locked_dag"] = dag
    return _status(session, dag)


def find_dag(session: Session, dag_id: str) -> DagStatus | None:
    dag = session.get(DagModel, dag_id)
    return _status(session, dag) if dag else None


def _status(session: Session, dag: DagModel) -> DagStatus:
    return DagStatus(
        dag_id=dag.dag_id,
        is_paused=dag.is_paused,
        is_draining=bool(session.scalar(select(IS_DRAINING).where(DagModel.dag_id == dag.dag_id))),
        is_stale=dag.is_stale,
        has_schedule=dag.timetable_summary not in (None, "None"),
        takes_manual_runs=dag.allowed_run_types is None or "manual" in dag.allowed_run_types,
        next_run_after=dag.next_dagrun_create_after,
    )


def drain(session: Session, dag: DagStatus) -> None:
    """Runs in flight finish, no other is scheduled, and then the DAG is paused."""
    _unpause(session, dag, draining=True)


def resume(session: Session, dag: DagStatus) -> None:
    _unpause(session, dag, draining=False)


def _unpause(session: Session, dag: DagStatus, *, draining: bool) -> None:
    unpause(session, session.get_one(DagModel, dag.dag_id), drain_from=datetime.now(UTC) if draining else None)
    session.flush()
    dag.is_paused, dag.is_draining = False, draining


def known_dags(session: Session, dag_ids: Collection[str]) -> set[str]:
    """Those that Airflow has a record of, even if their file is gone."""
    return set(session.scalars(select(DagModel.dag_id).where(DagModel.dag_id.in_(dag_ids))))


def existing_dags(session: Session, dag_ids: Collection[str]) -> set[str]:
    """A DAG whose file does not import still exists."""
    return set(session.scalars(_EXISTING.where(DagModel.dag_id.in_(dag_ids)))) if dag_ids else set()


def tagged_dags(session: Session, dag_ids: Collection[str], tag: str) -> set[str]:
    return set(session.scalars(select(DagTag.dag_id).where(DagTag.dag_id.in_(dag_ids), DagTag.name == tag)))


def dag_exists(dag_id: ColumnElement[str]) -> ColumnElement[bool]:
    """The same, as a condition on a column of ours."""
    return dag_id.in_(_EXISTING)


def in_two_files(session: Session, dag_ids: Collection[str]) -> set[str]:
    """Those that one file took over from another at their latest parse."""
    return for_servers.in_two_files(session, dag_ids)


def draining_by_dag(session: Session) -> dict[str, bool]:
    """For every DAG that is not stale."""
    return dict(session.execute(select(DagModel.dag_id, IS_DRAINING).where(~DagModel.is_stale)).all())


def with_dag_state(rows: Select[*tuple[Any, ...]], dag_id: ColumnElement[str]) -> Select[*tuple[Any, ...]]:
    """Adds to a query of ours the column ``state``: import_error, gone, paused or runnable."""
    state = case(
        (DagModel.has_import_errors == true(), "import_error"),
        (or_(DagModel.dag_id.is_(None), DagModel.is_stale), "gone"),
        (or_(DagModel.is_paused, IS_DRAINING), "paused"),
        else_="runnable",
    )
    return rows.add_columns(state.label("state")).outerjoin(DagModel, DagModel.dag_id == dag_id)


class StoredDag(NamedTuple):
    """A serialised DAG, read without deserialising its tasks."""

    dag_id: str
    version: str
    fields: dict[str, Any]

    def default_argument(self, name: str) -> dict[str, Any]:
        """A mapping of texts from its ``default_args``."""
        return _unwrapped(_unwrapped(self.fields.get("default_args")).get(name))

    @property
    def born_paused(self) -> bool:
        declared = self.fields.get("is_paused_upon_creation")
        return bool(conf.getboolean("core", "dags_are_paused_at_creation") if declared is None else declared)


def _unwrapped(mapping: dict[str, Any] | None) -> dict[str, Any]:
    if mapping and "__var" not in mapping:
        # Read as empty, it would retire every feed and remove every breaker.
        raise AirflowChangedError("Airflow serialises a DAG's default_args in a new form.")
    return dict(mapping["__var"]) if mapping else {}


def dags_stored_since(session: Session, since: datetime | None) -> Sequence[str]:
    query = select(SerializedDagModel.dag_id).distinct()
    return session.scalars(query.where(SerializedDagModel.last_updated > since) if since else query).all()


def stored_dags(session: Session, dag_ids: Sequence[str]) -> list[StoredDag]:
    """The latest version of each."""
    newer = aliased(SerializedDagModel)
    superseded = select(newer.id).where(
        newer.dag_id == SerializedDagModel.dag_id, newer.created_at > SerializedDagModel.created_at
    )
    query = select(SerializedDagModel).where(SerializedDagModel.dag_id.in_(dag_ids), ~superseded.exists())
    found = session.scalars(query).unique()
    return [StoredDag(dag.dag_id, dag.dag_hash, dag.data["dag"] if dag.data else {}) for dag in found]
