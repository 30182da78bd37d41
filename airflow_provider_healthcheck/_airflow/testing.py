"""Airflow inside a test's process: its database, and as much of a scheduler as one run needs.

No server runs this, so its tests hold it to each version of Airflow, where the other modules have contracts.
"""

import asyncio
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from airflow import settings
from airflow.configuration import AIRFLOW_HOME
from airflow.dag_processing.bundles.manager import DagBundlesManager
from airflow.dag_processing.dagbag import BundleDagBag, DagBag, sync_bag_to_db
from airflow.models.base import Base
from airflow.models.callback import Callback
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.models.trigger import Trigger
from airflow.sdk.definitions.dag import _run_task
from airflow.triggers.callback import CallbackTrigger
from airflow.utils.db import initdb
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from sqlalchemy import Column, Engine, MetaData, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.runs import latest_dag
from airflow_provider_healthcheck._airflow.versions import for_servers, for_tasks

BUNDLE = "dags-folder"
_KEPT = {"dag_bundle", "log_template", "slot_pool", "alembic_version"}


@contextmanager
def scratch_database(home: Path) -> Iterator[Engine]:
    engine = settings.get_engine()
    # The tables are emptied for each test, so this must be certain.
    if engine.url.database != str(home / "airflow.db") or str(home) != AIRFLOW_HOME:
        raise RuntimeError(
            "Airflow's home or database was changed after the healthcheck plugin had made a scratch one, so no test "
            "is run. Do not set AIRFLOW_HOME or AIRFLOW__DATABASE__SQL_ALCHEMY_CONN in your tests."
        )
    (home / "dags").mkdir(exist_ok=True)
    initdb()
    DagBundlesManager().sync_bundles_to_db()
    yield engine
    if settings.async_engine:
        # Left to the interpreter's exit, closing these connections prints a traceback.
        asyncio.run(settings.async_engine.dispose())


def empty_database(engine: Engine, ours: MetaData) -> None:
    if settings.Session:
        settings.Session.remove()
    with engine.begin() as connection:
        for table in [*ours.sorted_tables, *reversed(Base.metadata.sorted_tables)]:
            if table.name not in _KEPT:
                connection.execute(table.delete())


def parse_dags(path: Path) -> list[Any]:
    """The DAGs of a file or a folder, which can import what is beside them."""
    bag = BundleDagBag(dag_folder=path, bundle_path=path if path.is_dir() else path.parent, bundle_name=BUNDLE)
    _raise_import_errors(bag)
    return list(bag.dags.values())


def register_dag(*dags: Any) -> None:
    """Serialise DAGs into the database, as the DAG processor would."""
    bag = DagBag(dag_folder=Path(AIRFLOW_HOME, "dags"), collect_dags=False)
    for dag in dags:
        dag.relative_fileloc = f"{dag.dag_id}.py"
        dag.validate()
        bag.bag_dag(dag)
    sync_bag_to_db(bag, BUNDLE, None)
    _raise_import_errors(bag)


def _raise_import_errors(bag: DagBag) -> None:
    for file, error in bag.import_errors.items():
        raise ValueError(f"Airflow cannot load {file}.\n{error}")


def leave_task() -> None:
    """Airflow takes a process that has run a task for a task's, and then keeps it away from the database."""
    if runner := sys.modules.get("airflow.sdk.execution_time.task_runner"):
        vars(runner).pop("SUPERVISOR_COMMS", None)


def run_callbacks(session: Session, ids: Column[Any]) -> bool:
    """Does a triggerer's work for the callbacks in a column of ours. Returns whether there were any."""

    async def events_of(trigger: CallbackTrigger) -> list[Any]:
        return [event async for event in trigger.run()]

    waiting = select(Trigger).join(Callback).where(Callback.id.in_(select(ids)))
    triggers = {trigger.id: CallbackTrigger(**trigger.kwargs) for trigger in session.scalars(waiting)}
    for key, trigger in triggers.items():
        for event in asyncio.run(events_of(trigger)):
            Trigger.submit_event(key, event, session=session)
        session.commit()
    return bool(triggers)


class LocalRun:
    """A run whose tasks are run here, one at a time. Unlike ``dag.test()``, it can stop while a task waits."""

    def __init__(self, dag: Any, run_id: str) -> None:
        self._dag, self._run_id = dag, run_id

    @classmethod
    def start(cls, session: Session, dag: Any, at: datetime, conf: dict[str, str]) -> "LocalRun":
        stored, run_id = latest_dag(session, dag.dag_id), f"test__{at.isoformat()}"
        stored.create_dagrun(
            run_id=run_id,
            logical_date=at,
            data_interval=stored.timetable.infer_manual_data_interval(run_after=at),
            run_after=at,
            start_date=datetime.now(UTC),
            conf=conf,
            run_type=DagRunType.MANUAL,
            triggered_by=DagRunTriggeredByType.TEST,
            state=DagRunState.RUNNING,
            session=session,
        )
        return cls(dag, run_id)

    def _row(self, session: Session) -> DagRun:
        own = (DagRun.dag_id == self._dag.dag_id, DagRun.run_id == self._run_id)
        return session.scalars(select(DagRun).where(*own).execution_options(populate_existing=True)).one()

    def state(self, session: Session) -> str:
        return str(self._row(session).state)

    def clear(self, session: Session) -> None:
        for_servers.clear(session, self._row(session).get_task_instances(session=session))
        session.flush()
        self.resume(session)

    def resume(self, session: Session) -> None:
        """Clearing a run's tasks leaves it queued for the scheduler."""
        if (run := self._row(session)).state == DagRunState.QUEUED:
            run.set_state(DagRunState.RUNNING)

    def run_ready_tasks(self, session: Session) -> bool:
        """Whether it ran any, or the run has just ended."""
        run = self._row(session)
        if run.state != DagRunState.RUNNING:
            return False
        run.dag = latest_dag(session, run.dag_id)
        before = self.task_states(session)
        ready, _ = run.update_state(session=session, execute_callbacks=False)
        run.schedule_tis(ready, session=session)
        session.commit()
        session.expire_all()
        has_moved = bool(ready) or run.state != DagRunState.RUNNING or self.task_states(session) != before
        for instance in sorted(ready, key=lambda instance: instance.task_id):
            if instance.state == "scheduled":
                try:
                    _run_task(ti=instance, task=self._dag.task_dict[instance.task_id], run_triggerer=True)
                finally:
                    leave_task()
                session.commit()
        return has_moved

    def task_states(self, session: Session) -> dict[Any, str | None]:
        """By the task's id, or by its id and index if it is mapped."""
        tasks = self._row(session).get_task_instances(session=session)
        indexed = ((one, for_tasks.region_index_of(one)) for one in tasks)
        return {(one.task_id, index) if index >= 0 else one.task_id: one.state for one, index in indexed}

    def xcoms(self, session: Session) -> dict[tuple[str, str, int], Any]:
        """By the task's id, the key and the index."""
        tasks = {task.id: task for task in self._row(session).get_task_instances(session=session)}
        pushed = select(TaskInstance.id, for_servers.XCOM.key, for_servers.XCOM.value)
        rows = session.execute(pushed.where(for_servers.is_xcom_of_task(), TaskInstance.id.in_(tasks)))
        return {(tasks[row.id].task_id, row.key, for_tasks.region_index_of(tasks[row.id])): row.value for row in rows}
