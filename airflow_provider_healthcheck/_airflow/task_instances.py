"""Airflow's task instances: reading, waking and clearing them."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from airflow.models.dag import DagModel
from airflow.models.dagbag import DBDagBag
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.models.taskreschedule import TaskReschedule
from airflow.utils.state import State, TaskInstanceState
from sqlalchemy import Column, ColumnElement, exists, false, or_, select, tuple_, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.runs import PROBE_PREFIX, Run
from airflow_provider_healthcheck._airflow.server import Query
from airflow_provider_healthcheck._airflow.versions import for_servers
from airflow_provider_healthcheck.errors.retries import RESCHEDULE_MARGIN

WAITING = "up_for_reschedule"
UNDER_WAY = ("scheduled", "queued", "running", WAITING)
ENDED = ("success", "failed", "skipped", "upstream_failed", "removed")
TaskKey = tuple[str, str, str]


class TaskOfRun(NamedTuple):
    id: UUID
    task_id: str
    state: str | None
    try_number: int
    operator: str | None


class TaskTry(NamedTuple):
    id: UUID
    dag_id: str
    run_id: str
    task_id: str
    state: str | None
    try_number: int
    max_tries: int
    queued_dttm: datetime | None
    updated_at: datetime | None
    end_date: datetime | None
    log_url: str
    is_latest: bool
    map_index: int | None
    run_type: str


class FailedTry(NamedTuple):
    id: UUID
    updated_at: datetime
    reschedules: int


class Reschedule(NamedTuple):
    id: int
    end_date: datetime
    reschedule_date: datetime


def find_try(session: Session, task_instance_id: UUID) -> TaskTry | None:
    if (task := for_servers.get_try(session, task_instance_id)) is None:
        return None
    is_latest, index, log_url = for_servers.describe_try(session, task)
    ours = {"is_latest": is_latest, "map_index": index if index >= 0 else None, "log_url": log_url}
    fields: dict[str, Any] = {**ours, "run_type": task.dag_run.run_type}
    return TaskTry(**fields, **{name: getattr(task, name) for name in TaskTry._fields if name not in fields})


def tasks_of_run(session: Session, run: Run) -> list[TaskOfRun]:
    """The latest try of each, in the order in which they ended."""
    query = select(*(getattr(TaskInstance, name) for name in TaskOfRun._fields)).order_by(TaskInstance.end_date)
    own = (TaskInstance.dag_id == run.dag_id, TaskInstance.run_id == run.run_id)
    return [TaskOfRun(*row) for row in session.execute(query.where(*own))]


def try_ids_of_run(session: Session, dag_id: str | None, run_id: str | None) -> Sequence[UUID]:
    return session.scalars(for_servers.try_ids(dag_id, run_id)).all()


def started_task_ids(session: Session, run: Run, and_probes_since: datetime | None) -> set[str]:
    probes = TaskInstance.run_id.startswith(PROBE_PREFIX) & (TaskInstance.start_date >= and_probes_since)
    these = (TaskInstance.dag_id == run.dag_id, (TaskInstance.run_id == run.run_id) | probes)
    return set(session.scalars(select(TaskInstance.task_id).where(*these, TaskInstance.try_number > 0)))


def unfinished_tasks(session: Session, tasks: Collection[TaskKey]) -> set[TaskKey]:
    """Of these DAG, run and task ids, those with an instance that is running or will try again."""
    key = (TaskInstance.dag_id, TaskInstance.run_id, TaskInstance.task_id)
    unfinished = TaskInstance.state.is_(None) | TaskInstance.state.not_in(State.finished)
    dag_ids = {dag_id for dag_id, _, _ in tasks}
    query = select(*key).where(TaskInstance.dag_id.in_(dag_ids), tuple_(*key).in_(tasks), unfinished)
    return {(dag_id, run_id, task_id) for dag_id, run_id, task_id in session.execute(query)} if tasks else set()


def failed_tries(session: Session, since: datetime, unless_xcom: str) -> list[FailedTry]:
    """Oldest first. An XCom from before a reschedule does not count: the task may have been failed as it waited."""
    query = for_servers.failed_tries(since, unless_xcom).order_by("updated_at")
    return [FailedTry(*row) for row in session.execute(query)]


def final_outcomes(session: Session, try_ids: Column[Any], limit: int) -> dict[UUID, TaskTry | None]:
    """Of the tries in a column of ours, those whose task is over, each with the later try that succeeded, if any."""
    tries = for_servers.with_latest_tries(try_ids)
    latest = tries.selected_columns
    rows = session.execute(tries.where(or_(latest.latest_id.is_(None), latest.state.in_(ENDED))).limit(limit)).all()
    return {first: find_try(session, last) if state == "success" else None for first, last, state in rows}


def only_waiting(rows: Query, try_id: Column[Any], *, able_to_run: bool = False) -> Query:
    """Narrows a query of ours to the tasks that are up for reschedule."""
    query = rows.select_from(try_id.table).join(TaskInstance, TaskInstance.id == try_id)
    if able_to_run:
        query = query.join(TaskInstance.dag_run).join(TaskInstance.dag_model)
        query = query.where(DagRun.state == "running", ~DagModel.is_paused)
    return query.where(TaskInstance.state == WAITING)


def waiting_by_dag(rows: Query, try_id: Column[Any]) -> Query:
    """The same, also grouped by DAG, whose id becomes the last column."""
    return only_waiting(rows, try_id).add_columns(TaskInstance.dag_id).group_by(TaskInstance.dag_id)


def is_under_way(try_id: ColumnElement[Any]) -> ColumnElement[bool]:
    task = TaskInstance.__table__.c
    return exists().where(task.id == try_id, for_servers.IS_LATEST_TRY, task.state.in_(UNDER_WAY))


def latest_reschedule(session: Session, task_instance_id: UUID) -> Reschedule | None:
    query = select(TaskReschedule.id, TaskReschedule.end_date, TaskReschedule.reschedule_date)
    query = query.where(TaskReschedule.ti_id == task_instance_id).order_by(TaskReschedule.id.desc())
    row = session.execute(query.limit(1)).first()
    return Reschedule(*row) if row else None


def wake_at(session: Session, task_instance_id: UUID, when: datetime) -> None:
    """Move the time at which a rescheduled task runs again."""
    if latest := latest_reschedule(session, task_instance_id):
        when = max(when, latest.end_date + RESCHEDULE_MARGIN)
        session.execute(update(TaskReschedule).where(TaskReschedule.id == latest.id).values(reschedule_date=when))


def skip_waiting_tasks(session: Session, tasks: Collection[tuple[str, str]]) -> None:
    """In every run, skip those that are deferred or up for reschedule. Each is given by its DAG's id and its own."""
    waiting = (TaskInstance.state.in_(("deferred", WAITING)), TaskInstance.dag_id.in_({dag_id for dag_id, _ in tasks}))
    query = select(TaskInstance).where(*waiting, tuple_(TaskInstance.dag_id, TaskInstance.task_id).in_(tasks))
    for task in session.scalars(query.with_for_update(of=TaskInstance)).unique().all():
        task.set_state(TaskInstanceState.SKIPPED, session=session)


def clear_tasks(session: Session, tasks: Collection[TaskOfRun]) -> None:
    for_servers.clear(session, [session.get_one(TaskInstance, task.id) for task in tasks])


def _lock_run(session: Session, dag_id: str, run_id: str) -> None:
    if session.get_bind().dialect.name == "sqlite":
        # SQLite ignores FOR UPDATE. Any write takes its one lock, even a write of no row.
        session.execute(update(DagRun.__table__).where(false()).values(run_id=run_id))
    for_servers.lock_run(session, dag_id, run_id)


class RunTasks:
    """The tasks of a run, how each ended, and which come after which."""

    def __init__(self, session: Session, dag_id: str, run_id: str, *, lock: bool = False) -> None:
        if lock:
            _lock_run(session, dag_id, run_id)
        run = session.scalar(select(DagRun).where(DagRun.dag_id == dag_id, DagRun.run_id == run_id))
        dag = DBDagBag(load_op_links=False).get_dag_for_run(run, session) if run else None
        self._session = session
        self._tasks = dag.task_dict if dag else {}
        self._instances: list[TaskInstance] = run.get_task_instances(session=session) if run else []

    def ended_as(self, *states: str) -> set[str]:
        """The tasks that have an instance in one of these states."""
        return {instance.task_id for instance in self._instances if instance.state in states}

    @property
    def unfinished(self) -> set[str]:
        return {instance.task_id for instance in self._instances if instance.state not in ENDED}

    def first_failure(self, task_ids: Collection[str]) -> TaskTry | None:
        failed = [one for one in self._instances if one.task_id in task_ids and one.state == "failed"]
        return find_try(self._session, min(failed, key=lambda one: one.task_id).id) if failed else None

    def downstream(self, task_ids: Collection[str]) -> set[str]:
        known = (self._tasks[task_id] for task_id in task_ids if task_id in self._tasks)
        return {task_id for task in known for task_id in task.get_flat_relative_ids(upstream=False)}

    def directly_after(self, task_ids: Collection[str]) -> set[str]:
        known = (self._tasks[task_id] for task_id in task_ids if task_id in self._tasks)
        return {task_id for task in known for task_id in task.downstream_task_ids}

    def assets_of_tasks_from(self, package: str) -> dict[str, set[str]]:
        """For each task whose operator comes from a package, the names of the assets that it updates."""
        tasks = (task for task in self._tasks.values() if task._task_module.startswith(f"{package}."))
        return {task.task_id: {getattr(outlet, "name", "") for outlet in task.outlets} for task in tasks}

    def clear_stopped(self, task_ids: Collection[str]) -> list[str]:
        """Clear these tasks' failed or skipped instances, and what they held up. Returns the ids of those cleared."""
        skipped = set(task_ids) - self.ended_as("failed")
        by_state: dict[str | None, Collection[str]] = {
            "failed": task_ids,
            "upstream_failed": self.downstream(task_ids),
            "skipped": skipped | self.downstream(skipped),
        }
        return self._clear([one for one in self._instances if one.task_id in by_state.get(one.state, ())])

    def clear_all(self, task_ids: Collection[str]) -> list[str]:
        """However they ended."""
        return self._clear([one for one in self._instances if one.task_id in task_ids and one.state != "removed"])

    def _clear(self, instances: list[TaskInstance]) -> list[str]:
        cleared = sorted({instance.task_id for instance in instances})
        for_servers.forget_state(self._session, instances)
        for_servers.clear(self._session, instances)
        return cleared
