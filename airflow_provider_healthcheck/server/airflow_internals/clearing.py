"""Running the failed tasks of one run again."""

from collections.abc import Collection

from airflow.models.dagbag import DBDagBag
from airflow.models.dagrun import DagRun, lock_dag_runs
from airflow.models.taskinstance import TaskInstance, clear_task_instances_for_runs
from airflow.utils.state import TaskInstanceState
from sqlalchemy import select
from sqlalchemy.orm import Session


class StoppedTasks:
    """The tasks of a run that failed, or never started because one before them did. It locks the run."""

    def __init__(self, session: Session, dag_id: str, run_id: str) -> None:
        lock_dag_runs(session, {(dag_id, run_id)})
        run = session.scalar(select(DagRun).where(DagRun.dag_id == dag_id, DagRun.run_id == run_id))
        dag = DBDagBag(load_op_links=False).get_dag_for_run(run, session) if run else None
        stopped = [TaskInstanceState.FAILED, TaskInstanceState.UPSTREAM_FAILED]
        self._session = session
        self._tasks = dag.task_dict if dag else {}
        self._instances: list[TaskInstance] = run.get_task_instances(stopped, session=session) if run else []

    @property
    def failed(self) -> set[str]:
        return {instance.task_id for instance in self._instances if instance.state == TaskInstanceState.FAILED}

    def downstream(self, task_ids: Collection[str]) -> set[str]:
        known = (self._tasks[task_id] for task_id in task_ids if task_id in self._tasks)
        return {task_id for task in known for task_id in task.get_flat_relative_ids(upstream=False)}

    def defined_in(self, package: str) -> set[str]:
        """The tasks whose operator comes from a package."""
        return {task_id for task_id, task in self._tasks.items() if task._task_module.startswith(f"{package}.")}

    def clear(self, failed: Collection[str]) -> list[str]:
        """Clear these tasks' failed instances, and what they held up. Returns the ids of the tasks cleared."""
        held_up = self.downstream(failed)
        chosen = [
            instance
            for instance in self._instances
            if instance.task_id in (failed if instance.state == TaskInstanceState.FAILED else held_up)
        ]
        cleared = sorted({instance.task_id for instance in chosen})
        clear_task_instances_for_runs(chosen, session=self._session)
        return cleared
