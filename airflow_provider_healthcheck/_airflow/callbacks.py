"""Having a triggerer call a function of ours with no task and no run, as it does for a DAG's deadline."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple
from uuid import UUID

from airflow.configuration import conf
from airflow.models.callback import TERMINAL_STATES, Callback, TriggererCallback
from airflow.models.dag import DagModel
from airflow.models.taskinstance import TaskInstance
from airflow.models.trigger import Trigger
from sqlalchemy import Column, delete, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.server import OWNER, Query


@dataclass
class _Definition:
    path: str
    kwargs: dict[str, Any]

    def serialize(self) -> dict[str, Any]:
        return asdict(self)


class CallbackReply(NamedTuple):
    ended: bool
    output: str | None
    """What the function returned, or ``None`` if it has not."""


def call_in_triggerer(session: Session, path: str, arguments: dict[str, Any], dag_id: str, queue: str | None) -> UUID:
    """In a triggerer of the DAG's team. The function is a coroutine that returns text."""
    callback = TriggererCallback(_Definition(path, arguments))
    callback.bundle_name = session.scalar(select(DagModel.bundle_name).where(DagModel.dag_id == dag_id))
    callback.queue(session=session)
    callback.trigger.queue = queue
    # The trigger has the arguments now. Airflow tags a metric with all of this, and with the result if it is not here.
    callback.data = {"path": path, "kwargs": {}, "result": "", "prefix": OWNER, "dag_id": f"_{OWNER}"}
    session.add(callback)
    session.flush()
    return UUID(str(callback.id))


def read_replies(session: Session, ids: Column[Any]) -> dict[UUID, CallbackReply]:
    """For the callbacks in a column of ours. One that has been deleted has ended with nothing."""
    query: Query = select(ids, Callback.state, Callback.output).outerjoin_from(ids.table, Callback, Callback.id == ids)
    return {
        key: CallbackReply(state is None or state in TERMINAL_STATES, output if state == "success" else None)
        for key, state, output in session.execute(query)
    }


def delete_callbacks(session: Session, ids: Collection[UUID]) -> None:
    triggers = session.scalars(select(Callback.trigger_id).where(Callback.id.in_(ids))).all()
    session.execute(delete(Callback).where(Callback.id.in_(ids)))
    if unfinished := list(filter(None, triggers)):
        session.execute(delete(Trigger).where(Trigger.id.in_(unfinished)))


def trigger_queue(session: Session, dag_id: str | None, run_id: str | None, task_id: str | None) -> str | None:
    """The queue that this task's own trigger would go to."""
    if not conf.getboolean("triggerer", "queues_enabled", fallback=False):
        return None
    own = (TaskInstance.dag_id == dag_id, TaskInstance.run_id == run_id, TaskInstance.task_id == task_id)
    queue: str | None = session.scalar(select(TaskInstance.queue).where(*own).limit(1))
    return queue
