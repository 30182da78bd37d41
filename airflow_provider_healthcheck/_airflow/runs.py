"""Airflow's DAG runs: finding them, starting them, and those that a timetable calls for."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from airflow.api.common.trigger_dag import trigger_dag
from airflow.models.dag import DagModel
from airflow.models.dagbag import DBDagBag
from airflow.models.dagrun import DagRun
from airflow.models.taskinstance import TaskInstance
from airflow.utils.state import DagRunState
from airflow.utils.types import DagRunTriggeredByType, DagRunType
from sqlalchemy import ColumnElement, Row, Select, and_, exists, func, or_, select
from sqlalchemy.orm import Session, object_session

from airflow_provider_healthcheck._airflow.server import OWNER, Query
from airflow_provider_healthcheck._airflow.versions import for_servers
from airflow_provider_healthcheck.batches import batches

PROBE_PREFIX = "healthcheck_probe__"
savepoint = for_servers.savepoint
_FAILED = DagRun.state == "failed"
_UNFINISHED = DagRun.state.in_(["queued", "running"])
_SUCCEEDED = (DagRun.state == "success", DagRun.run_type != "backfill")


class Run(NamedTuple):
    dag_id: str
    run_id: str
    run_type: str
    state: str
    logical_date: datetime | None
    run_after: datetime
    start_date: datetime | None
    end_date: datetime | None
    clear_number: int
    conf: dict[str, Any] | None

    @property
    def is_backfill(self) -> bool:
        return self.run_type == "backfill"

    @property
    def is_probe(self) -> bool:
        return self.run_id.startswith(PROBE_PREFIX)


def _runs(session: Session, *conditions: Any, order: Any = None, limit: int | None = None) -> list[Run]:
    query = select(*(getattr(DagRun, name) for name in Run._fields)).where(*conditions)
    return [Run(*row) for row in session.execute(query.order_by(order).limit(limit))]


def find_run(session: Session, dag_id: str | None, run_id: str | None) -> Run | None:
    return next(iter(_runs(session, DagRun.dag_id == dag_id, DagRun.run_id == run_id)), None)


def runs_failed_between(
    session: Session, after: datetime, until: datetime | None = None, dag_ids: Select[Any] | None = None
) -> list[Run]:
    """In the order in which they ended."""
    conditions = [DagRun.end_date <= until] if until else []
    conditions += [] if dag_ids is None else [DagRun.dag_id.in_(dag_ids)]
    return _runs(session, _FAILED, DagRun.end_date > after, *conditions, order=DagRun.end_date)


def runs_failed_in_a_row(session: Session, dag_id: str, after: datetime | None, limit: int) -> list[Run]:
    """The latest that failed since the last success, oldest first. Backfills count for neither."""
    last_success = session.scalar(select(func.max(DagRun.end_date)).where(DagRun.dag_id == dag_id, *_SUCCEEDED))
    recent = [DagRun.end_date > since for since in (last_success, after) if since]
    failed = (DagRun.dag_id == dag_id, _FAILED, DagRun.run_type != "backfill")
    return _runs(session, *failed, *recent, order=DagRun.end_date.desc(), limit=limit)[::-1]


def failed_runs_due_since(session: Session, dag_id: str, since: datetime, limit: int) -> list[Run]:
    """The latest first."""
    due = (DagRun.dag_id == dag_id, DagRun.run_after >= since)
    return _runs(session, _FAILED, *due, order=DagRun.run_after.desc(), limit=limit)


def failed_runs_among(session: Session, dag_id: str, run_ids: Collection[str]) -> list[Run]:
    own = (DagRun.dag_id == dag_id, _FAILED)
    return [run for some in batches(run_ids, 1000) for run in _runs(session, *own, DagRun.run_id.in_(some))]


def unfinished_runs(session: Session, dag_id: str) -> list[Run]:
    return _runs(session, DagRun.dag_id == dag_id, _UNFINISHED)


def runs_to_do(session: Session, dag_ids: Collection[str], now: datetime) -> list[Run]:
    """Those that have not ended, and those that the scheduler is due to make, which have no id yet."""
    # Read first, so that a run which the scheduler makes meanwhile is not missed.
    upcoming: Query = select(DagModel.dag_id, DagModel.next_dagrun, DagModel.next_dagrun_create_after)
    rows = session.execute(upcoming.where(DagModel.dag_id.in_(dag_ids), DagModel.next_dagrun_create_after <= now))
    due = [Run(dag_id, "", "scheduled", "queued", at, after, None, None, 0, None) for dag_id, at, after in rows]
    return due + _runs(session, DagRun.dag_id.in_(dag_ids), _UNFINISHED)


def was_ever_scheduled(session: Session, dag_id: str) -> bool:
    return bool(_runs(session, DagRun.dag_id == dag_id, DagRun.run_type == "scheduled", limit=1))


def latest_successes(session: Session, dag_ids: Collection[str | None], after: datetime) -> dict[str, datetime | None]:
    succeeded = (DagRun.dag_id.in_(dag_ids), DagRun.end_date > after, *_SUCCEEDED)
    query = select(DagRun.dag_id, func.max(DagRun.end_date)).where(*succeeded).group_by(DagRun.dag_id)
    return dict(session.execute(query).all())


def wholly_succeeded(
    session: Session, dag_ids: Collection[str | None], run_ids: Collection[str | None], after: datetime
) -> set[tuple[str, str]]:
    """DAG and run ids. A run can succeed around a failed task, as when its last task only tidies up."""
    these = (DagRun.dag_id.in_(dag_ids), DagRun.run_id.in_(run_ids), DagRun.end_date > after)
    runs = _runs(session, *these, *_SUCCEEDED, ~has_failed_task())
    return {(run.dag_id, run.run_id) for run in runs}


def has_failed_task() -> ColumnElement[bool]:
    """For a query that is joined to runs."""
    task = TaskInstance.__table__.c
    own = (task.dag_id == DagRun.dag_id, task.run_id == DagRun.run_id, for_servers.IS_LATEST_TRY)
    return exists().where(*own, task.state == "failed")


def whose_run_ended(
    session: Session,
    rows: Select[*tuple[Any, ...]],
    dag_id: ColumnElement[str],
    run_id: ColumnElement[str],
    before: datetime,
    unless: Callable[[Any], ColumnElement[bool]],
) -> Sequence[Row[*tuple[Any, ...]]]:
    """
    Of a query of ours, the rows whose run has ended, with its ``state``. ``unless`` is given the run's end.

    Both are ``None`` if it was deleted.
    """
    ended = or_(DagRun.id.is_(None), and_(DagRun.state.in_(["success", "failed"]), DagRun.end_date < before))
    query = rows.add_columns(DagRun.state).outerjoin(DagRun, and_(DagRun.dag_id == dag_id, DagRun.run_id == run_id))
    return session.execute(query.where(ended, ~unless(DagRun.end_date))).all()


def with_runs_ended_between(
    rows: Select[*tuple[Any, ...]],
    dag_id: ColumnElement[str],
    after: datetime,
    until: datetime,
    unless: Callable[[Any, Any], ColumnElement[bool]],
) -> Select[*tuple[Any, ...]]:
    """Joins a query of ours to its DAGs' runs. ``unless`` is given a run's id and its end."""
    columns = (DagRun.run_id, DagRun.run_type, DagRun.state, DagRun.logical_date, DagRun.run_after, DagRun.conf)
    ended = (DagRun.state.in_(["success", "failed"]), DagRun.end_date > after, DagRun.end_date < until)
    query = rows.add_columns(*columns).join(DagRun, DagRun.dag_id == dag_id)
    return query.where(*ended, ~unless(DagRun.run_id, DagRun.end_date))


class FailingRun(NamedTuple):
    """What the scheduler tells a listener."""

    session: Session | None
    """The scheduler's own. Making, committing or closing one in a listener would crash it."""
    run: Run
    timed_out: bool
    default_args: dict[str, Any]
    has_failure_callback: bool


def failing_run(dag_run: Any, message: str) -> FailingRun:
    dag, run = dag_run.get_dag(), Run(*(getattr(dag_run, name) for name in Run._fields))
    return FailingRun(
        object_session(dag_run), run, message == "timed_out", dag.default_args, dag.has_on_failure_callback
    )


def latest_dag(session: Session, dag_id: str) -> Any:
    return DBDagBag(load_op_links=False).get_latest_version_of_dag(dag_id, session=session)


def start_manual_run(session: Session, dag_id: str, run_id: str, now: datetime, conf: dict[str, Any] | None) -> None:
    by: dict[str, Any] = {"triggered_by": DagRunTriggeredByType.OPERATOR, "triggering_user_name": OWNER}
    # A run dated after the DAG's end would have no tasks.
    end = latest_dag(session, dag_id).end_date
    date = None if end and end < now else now
    trigger_dag(dag_id, run_id=run_id, logical_date=date, run_after=now, conf=conf or {}, session=session, **by)


class DueRun(NamedTuple):
    """A run that a timetable calls for."""

    run_id: str
    logical_date: datetime | None
    run_after: datetime
    data_interval: Any
    partition_key: str | None
    partition_date: datetime | None


class DagDefinition:
    """The latest version of a DAG, which is deserialised when it is first needed."""

    def __init__(self, session: Session, dag_id: str) -> None:
        self._session, self._dag_id = session, dag_id

    @cached_property
    def _dag(self) -> Any:
        return latest_dag(self._session, self._dag_id)

    def with_dependants(self, task_ids: Iterable[str]) -> set[str]:
        """These tasks, all downstream of them, and the setups and teardowns that they need."""
        present = [task_id for task_id in task_ids if self._dag.has_task(task_id)]
        return set(self._dag.partial_subset(present, include_downstream=True, include_upstream=False).task_dict)

    def runs_never_made(self, since: datetime, until: datetime) -> list[DueRun]:
        """With the one that was already due at ``since``. There are none with catch-up, where Airflow makes them."""
        if self._dag.catchup or not self._dag.timetable.periodic:
            return []
        own = DagRun.dag_id == self._dag_id
        # A data interval starts before its run is due, so the search starts at the last run that was made.
        earlier = (own, DagRun.run_type == "scheduled", DagRun.run_after <= since)
        before = _runs(self._session, *earlier, order=DagRun.run_after.desc(), limit=1)
        start = (before[0].logical_date if before else None) or since
        due = list(self._due_between(start, until))
        due = [run for run in due if run.run_after <= since][-1:] + [run for run in due if run.run_after > since]
        made = _runs(self._session, own, DagRun.logical_date.between(start, until) | (DagRun.run_after >= start))
        dates, ids = {run.logical_date for run in made} - {None}, {run.run_id for run in made}
        return [run for run in due if run.logical_date not in dates and run.run_id not in ids]

    def _due_between(self, start: datetime, until: datetime) -> Iterator[DueRun]:
        dag = self._dag
        for info in dag.iter_dagrun_infos_between(
            max(start, dag.start_date or start), min(until, dag.end_date or until)
        ):
            if info.run_after <= until:
                when = {name: getattr(info, name) for name in ("run_after", "data_interval", "partition_key")}
                run_id = str(dag.timetable.generate_run_id(run_type=DagRunType.SCHEDULED, **when))
                yield DueRun(run_id, info.logical_date, partition_date=info.partition_date, **when)

    def was_latest_at(self, run: Run | DueRun, time: datetime) -> bool:
        """Whether the run was due by then, and the one after it was not."""
        later = self._due_between(run.logical_date or run.run_after, time)
        return run.run_after <= time and not any(due.run_after > run.run_after for due in later)

    def start(self, run: DueRun) -> None:
        """As the scheduler would have."""
        self._dag.create_dagrun(
            **run._asdict(),
            run_type=DagRunType.SCHEDULED,
            triggered_by=DagRunTriggeredByType.TIMETABLE,
            triggering_user_name=OWNER,
            state=DagRunState.QUEUED,
            session=self._session,
        )
