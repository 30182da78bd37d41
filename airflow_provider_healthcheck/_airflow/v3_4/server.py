"""Airflow 3.4's tables and scheduler. Every try is a row of ``task_instance``, and has XComs of its own."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from uuid import UUID

from airflow.api_fastapi.auth.managers.models.resource_details import AccessView
from airflow.models.dag import DagModel
from airflow.models.dagrun import lock_dag_runs
from airflow.models.dagwarning import DagWarning, DagWarningType
from airflow.models.log import Log
from airflow.models.task_coordinates import get_public_map_index
from airflow.models.task_state_store import TaskStateStoreModel
from airflow.models.taskinstance import TaskInstance, clear_task_instances_for_runs
from airflow.models.taskreschedule import TaskReschedule
from airflow.models.xcom import XComModelV1, XComModelV2
from airflow.utils.state import DagSchedulingState
from sqlalchemy import Column, ColumnElement, Select, and_, delete, exists, func, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.server import KeyTest, Query

LIMITS: dict[str, str] = {}
"""What the provider cannot do on this version as it does on the newest."""
PHRASES = {
    "audit log wording": {
        "jobs/scheduler_job_runner.py": ['event="drain_completed"'],
        "api_fastapi/core_api/routes/public/dags.py": ["def bulk_dags"],
    },
    "XComs": {"models/xcom.py": ['"id": uuid6.uuid7()']},
    "permissions": {"api_fastapi/auth/managers/base_auth_manager.py": ["def authorize_view(self, *, access_view"]},
}
"""For each contract, what this module takes for granted in Airflow's source."""
KEYED_XCOMS: Any = XComModelV1.__table__
"""The XComs that are filed under a task and not under a try. Here, those from before the upgrade to 3.4."""
XCOM: Any = XComModelV2
"""Where tasks push theirs."""
# The table, where the model would hide earlier tries.
_tries = TaskInstance.__table__
IS_LATEST_TRY: ColumnElement[bool] = _tries.c.working_set.is_(True)
IS_DRAINING: ColumnElement[bool] = DagModel.is_draining.is_(True)
"""By Airflow's own account."""
_SAME_TASK = ("dag_id", "run_id", "task_id", "region_id", "region_index")


def changes(contract: str) -> Iterator[str]:
    """The part of a contract that takes more than ``PHRASES``."""
    if contract == "XComs" and XCOM.__table__.c.id.default.arg(None).version != 7:
        yield "a new XCom's id is not a UUIDv7"


def get_try(session: Session, try_id: UUID) -> Any:
    """Airflow's own object for any try, as its log reader takes it."""
    return session.get(TaskInstance, try_id)


def describe_try(session: Session, task: Any) -> tuple[bool, int, str]:
    """Whether it is the latest, its map index, and the address of its log."""
    return bool(task.working_set), get_public_map_index(task, session=session), task.log_url


def try_ids(dag_id: str | None, run_id: str | None) -> Any:
    return select(_tries.c.id).where(_tries.c.dag_id == dag_id, _tries.c.run_id == run_id)


def failed_tries(since: datetime, unless_xcom: str) -> Any:
    """The ``id``, ``updated_at`` and ``reschedules`` of each."""
    task = _tries.c
    reschedules = select(func.count()).where(TaskReschedule.ti_id == task.id).scalar_subquery()
    pushed = exists().where(XComModelV2.task_instance_id == task.id, XComModelV2.key == unless_xcom)
    query = select(task.id, task.updated_at, reschedules.label("reschedules"))
    return query.where(task.state == "failed", task.updated_at > since, ~pushed | (reschedules > 0))


def with_latest_tries(ids: Column[Any]) -> Query:
    """Each try in a column of ours, with the ``latest_id`` and the ``state`` of its task, which may be gone."""
    earlier, latest = _tries.alias("earlier"), _tries.alias("latest")
    same_task = and_(*(earlier.c[name] == latest.c[name] for name in _SAME_TASK), latest.c.working_set.is_(True))
    query = select(ids, latest.c.id.label("latest_id"), latest.c.state).select_from(ids.table)
    return query.outerjoin(earlier, earlier.c.id == ids).outerjoin(latest, same_task)


def is_audit_of(try_id: UUID) -> ColumnElement[bool]:
    """Whether an entry of the audit log concerns this try, which is not the latest."""
    return Log.task_instance_id == try_id


def is_xcom_of_task() -> ColumnElement[bool]:
    """Joins ``XCOM`` to ``TaskInstance``."""
    return XComModelV2.task_instance_id == TaskInstance.id


def recent_xcoms(wanted: KeyTest, since: datetime | None) -> tuple[Query, Any, UUID] | None:
    """For the XComs that are not in ``KEYED_XCOMS``: a query, its key, and the key to start after."""
    xcom, task = XComModelV2, _tries.c
    query = select(xcom.id, xcom.key, xcom.value, task.dag_id, task.run_id).where(task.id == xcom.task_instance_id)
    # The ids are UUIDv7, which start with the time: the only index on this table that can find recent rows.
    return query.where(wanted(xcom.key)), xcom.id, UUID(int=int(since.timestamp() * 1000) << 80 if since else 0)


def lock_run(session: Session, dag_id: str, run_id: str) -> None:
    lock_dag_runs(session, {(dag_id, run_id)})


def clear(session: Session, tasks: list[TaskInstance]) -> None:
    clear_task_instances_for_runs(tasks, session=session)


def forget_state(session: Session, tasks: list[TaskInstance]) -> None:
    """As a clear in Airflow's own pages does."""
    for task in tasks:
        session.execute(delete(TaskStateStoreModel).filter_by(**{name: getattr(task, name) for name in _SAME_TASK}))


def unpause(dag: DagModel, *, draining: bool) -> bool:
    """False if a drain is asked for and Airflow has none, so that the caller has to keep it."""
    dag.set_scheduling_state(DagSchedulingState.DRAINING if draining else DagSchedulingState.ACTIVE)
    return True


def schedule_nothing_for(dag_ids: Callable[[Session], Select[Any] | None]) -> None:
    """Called once in the scheduler, with the drains that we keep. Airflow is given those to keep instead."""


@contextmanager
def savepoint(session: Session) -> Iterator[Session]:
    """Within the scheduler's transaction, which a fault of ours must not spoil."""
    with session.begin_nested():
        yield session


def in_two_files(session: Session, dag_ids: Collection[str]) -> set[str]:
    duplicate = DagWarning.warning_type == DagWarningType.DUPLICATE_DAG_ID.value
    return set(session.scalars(select(DagWarning.dag_id).where(duplicate, DagWarning.dag_id.in_(dag_ids))))


def sees_beyond_dags(auth_manager: Any, user: Any) -> bool:
    return bool(auth_manager.authorize_view(access_view=AccessView.AUDIT_LOGS_ALL, user=user))
