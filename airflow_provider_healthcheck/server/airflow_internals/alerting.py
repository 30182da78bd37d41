"""The non-public Airflow names that alerting and metrics rely on."""

from collections.abc import Collection

# The API server configures this copy of the module, and not the Task SDK's.
from airflow._shared.observability.metrics import stats
from airflow.models.connection import Connection
from airflow.models.taskinstance import TaskInstance
from airflow.utils.state import State
from sqlalchemy import select, tuple_
from sqlalchemy.orm import Session

__all__ = ["Connection", "find_connection", "stats", "unfinished_tasks"]

TaskKey = tuple[str, str, str]


def find_connection(conn_id: str) -> Connection:
    """The Task SDK's lookup skips the database in a command such as ``airflow healthcheck doctor``."""
    return Connection.get_connection_from_secrets(conn_id)


def unfinished_tasks(session: Session, tasks: Collection[TaskKey]) -> set[TaskKey]:
    """Of these DAG, run and task ids, those with an instance that is running or will try again."""
    key = (TaskInstance.dag_id, TaskInstance.run_id, TaskInstance.task_id)
    unfinished = TaskInstance.state.is_(None) | TaskInstance.state.not_in(State.finished)
    dag_ids = {dag_id for dag_id, _, _ in tasks}
    query = select(*key).where(TaskInstance.dag_id.in_(dag_ids), tuple_(*key).in_(tasks), unfinished)
    return {(dag_id, run_id, task_id) for dag_id, run_id, task_id in session.execute(query)} if tasks else set()
