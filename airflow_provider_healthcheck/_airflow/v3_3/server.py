"""Airflow 3.3's tables and scheduler. Earlier tries are in a table of their own, and each try wipes the XComs."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any
from uuid import UUID

from airflow.models.asset import AssetPartitionDagRun
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.models.taskinstance import TaskInstance, clear_task_instances
from airflow.models.taskinstancehistory import TaskInstanceHistory
from airflow.models.taskreschedule import TaskReschedule
from airflow.models.xcom import XComModel
from sqlalchemy import Column, ColumnElement, Select, and_, event, exists, false, func, select, true, union_all
from sqlalchemy.orm import ORMExecuteState, Session, joinedload

from airflow_provider_healthcheck._airflow.server import KeyTest, Query

LIMITS = {
    "drains": "Airflow's own pages show a DAG as active until the runs that its breaker waits for have ended.",
    "clearing": "Every kind of clear makes a task forget its deadline and its progress.",
    "short waits": "A deferred wait lasts at least 10 seconds.",
    "DAG ids": "The wizard is not told when a Python file takes the DAG id of a published feed.",
    "permissions": "Events of no DAG are shown to those who may edit connections, and not only to administrators.",
}
PHRASES = {
    "task hooks": {
        "sdk/execution_time/task_runner.py": ["def _finalize_task_failure", "retry_delay_override=decision.retry_delay"]
    },
    "scheduler listener": {
        "jobs/job.py": ["on_starting(component=self)"],
        "jobs/scheduler_job_runner.py": [
            "self._create_dagruns_for_dags(guard, session)",
            "DagModel.dags_needing_dagruns(session)",
            "select(AssetPartitionDagRun)",
        ],
    },
}
KEYED_XCOMS: Any = XComModel.__table__
XCOM: Any = XComModel
IS_LATEST_TRY: ColumnElement[bool] = true()
IS_DRAINING: ColumnElement[bool] = false()
_latest = TaskInstance.__table__
_earlier = TaskInstanceHistory.__table__
# What the scheduler reads to find the DAGs that are due a run, and the column that names the DAG.
_RUN_MAKERS = {DagModel: DagModel.dag_id, AssetPartitionDagRun: AssetPartitionDagRun.target_dag_id}


def changes(contract: str) -> Iterator[str]:
    return iter(())


def _same_task(one: Any, other: Any, *more: str) -> ColumnElement[bool]:
    names = ("dag_id", "task_id", "run_id", "map_index", *more)
    return and_(*(getattr(one, name) == getattr(other, name) for name in names))


def get_try(session: Session, try_id: UUID) -> Any:
    # The log reader asks for its run once the session is closed.
    with_run = [joinedload(TaskInstanceHistory.dag_run)]
    return session.get(TaskInstance, try_id) or session.get(TaskInstanceHistory, try_id, options=with_run)


def describe_try(session: Session, task: Any) -> tuple[bool, int, str]:
    return isinstance(task, TaskInstance), task.map_index, TaskInstance.log_url.fget(task)


def try_ids(dag_id: str | None, run_id: str | None) -> Any:
    ids = (_latest.c.id, _earlier.c.task_instance_id)
    return union_all(*(select(id).where(id.table.c.dag_id == dag_id, id.table.c.run_id == run_id) for id in ids))


def failed_tries(since: datetime, unless_xcom: str) -> Any:
    def failed(id: Any, at: Any, counted: Any, *pushed_in_time: Any) -> Query:
        task, reschedules = id.table.c, counted.scalar_subquery()
        # An earlier try's XCom stays until a later one starts.
        its_own = XComModel.timestamp >= func.coalesce(task.queued_dttm, XComModel.timestamp)
        pushed = exists().where(_same_task(XComModel, task), XComModel.key == unless_xcom, its_own, *pushed_in_time)
        query = select(id.label("id"), at.label("updated_at"), reschedules.label("reschedules"))
        return query.where(task.state == "failed", at > since, ~pushed | (reschedules > 0))

    latest, earlier, count = _latest.c, _earlier.c, select(func.count())
    # Airflow deletes the reschedules of a try that is over, but the audit log still has them.
    audited = count.where(_same_task(Log, earlier, "try_number"), Log.event == "up_for_reschedule")
    return union_all(
        failed(latest.id, latest.updated_at, count.where(TaskReschedule.ti_id == latest.id)),
        failed(earlier.task_instance_id, earlier.end_date, audited, XComModel.timestamp <= earlier.end_date),
    )


def with_latest_tries(ids: Column[Any]) -> Query:
    itself, later = _latest.alias("itself"), _latest.alias("later")
    latest_id, state = (func.coalesce(itself.c[name], later.c[name]) for name in ("id", "state"))
    query = select(ids, latest_id.label("latest_id"), state.label("state")).select_from(ids.table)
    query = query.outerjoin(itself, itself.c.id == ids).outerjoin(_earlier, _earlier.c.task_instance_id == ids)
    return query.outerjoin(later, _same_task(later.c, _earlier.c))


def is_audit_of(try_id: UUID) -> ColumnElement[bool]:
    return and_(_earlier.c.task_instance_id == try_id, _same_task(Log, _earlier.c, "try_number"))


def is_xcom_of_task() -> ColumnElement[bool]:
    return _same_task(XComModel, TaskInstance)


def recent_xcoms(wanted: KeyTest, since: datetime | None) -> tuple[Query, Any, UUID] | None:
    return None


def lock_run(session: Session, dag_id: str, run_id: str) -> None:
    session.execute(select(DagRun.id).where(DagRun.dag_id == dag_id, DagRun.run_id == run_id).with_for_update())


def clear(session: Session, tasks: list[TaskInstance]) -> None:
    for run in sorted({(task.dag_id, task.run_id) for task in tasks}):
        lock_run(session, *run)
    clear_task_instances(tasks, session)


def forget_state(session: Session, tasks: list[TaskInstance]) -> None:
    """No clear empties the store here, so a task ignores what it saved before one."""


def unpause(dag: DagModel, *, draining: bool) -> bool:
    dag.is_paused = False
    return not draining


def schedule_nothing_for(dag_ids: Callable[[Session], Select[Any] | None]) -> None:
    """
    Narrow the scheduler's search for DAGs that are due a run, as Airflow 3.4 does for those that are draining.

    No column of the DAG would do instead: pausing strands its runs, and the DAG processor rewrites the others.
    """
    from airflow.jobs.scheduler_job_runner import SchedulerJobRunner

    create_runs = SchedulerJobRunner._create_dagruns_for_dags

    def create_runs_of_the_rest(self: Any, guard: Any, session: Session) -> None:
        if (draining := dag_ids(session)) is None:
            return create_runs(self, guard, session)

        def narrow(state: ORMExecuteState) -> None:
            query = state.statement
            # Only those searches have a limit. It would starve other DAGs if their results were sifted instead.
            is_search = isinstance(query, Select) and query._has_row_limiting_clause
            if is_search and (dag_id := _RUN_MAKERS.get(query.column_descriptions[0]["expr"])) is not None:
                state.statement = query.where(dag_id.not_in(draining))

        event.listen(session, "do_orm_execute", narrow)
        try:
            return create_runs(self, guard, session)
        finally:
            event.remove(session, "do_orm_execute", narrow)

    SchedulerJobRunner._create_dagruns_for_dags = create_runs_of_the_rest


@contextmanager
def savepoint(session: Session) -> Iterator[Session]:
    """The scheduler takes the end of a savepoint in its own session for a commit, so a second one shares its work."""
    session.flush()
    ours = Session(session.connection(), join_transaction_mode="create_savepoint", autoflush=False)
    with ours, ours.begin():
        yield ours


def in_two_files(session: Session, dag_ids: Collection[str]) -> set[str]:
    return set()


def sees_beyond_dags(auth_manager: Any, user: Any) -> bool:
    """There is no permission for it. Such events are about connections and channels."""
    return bool(auth_manager.is_authorized_connection(method="PUT", user=user))
