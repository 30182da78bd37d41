"""The breakers that a reader may see, as the board and the command line show them."""

from collections import defaultdict
from collections.abc import Callable, Collection
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.dags import draining_by_dag
from airflow_provider_healthcheck._airflow.task_instances import waiting_by_dag
from airflow_provider_healthcheck.breakers.model import Breaker, BreakerSettings, BreakerState, Failure, Scope
from airflow_provider_healthcheck.breakers.server.connections import affected_dags, hold
from airflow_provider_healthcheck.breakers.server.probes import next_probe_at
from airflow_provider_healthcheck.breakers.server.store import find_breakers
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.server.requests import NotFoundError, Reader
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.db.tables import breaker_table, event_table

row = breaker_table.c


class HeldTasks(Record):
    """The tasks that wait for a connection. It is not empty at once when the breaker closes."""

    waiting: int = 0
    oldest: datetime | None = None
    """Since when the longest has waited."""


class BreakerView(Record):
    key: str
    """``dag:NAME`` or ``connection:NAME``."""
    scope: Scope
    name: str
    state: BreakerState
    draining: bool = False
    """The breaker is open, and the DAG is not paused yet because runs are still in flight."""
    reason: str
    diagnosis: Diagnosis | None
    opened_at: datetime | None
    closed_at: datetime | None
    next_probe_at: datetime | None
    evidence: tuple[Failure, ...]
    backlog: HeldTasks
    dag_ids: tuple[str, ...]
    """Every DAG that it concerns, visible or not. For deciding who may reset it."""
    settings: BreakerSettings | None
    held_by: tuple[str, ...] = ()
    """The connections with an open breaker that this DAG's tasks use."""


def view_breakers(
    session: Session, dag_ids: Collection[str] | None = None, may_edit_connection: Callable[[str], bool] | None = None
) -> list[BreakerView]:
    """
    Open ones first. Given ``dag_ids``, only the breakers, evidence and backlog that concern those DAGs.

    Whoever may edit a connection may reset its breaker, and so sees it too.
    """
    live, backlogs, holding = draining_by_dag(session), held_tasks(session), connections_holding(session, dag_ids)
    views = []
    concerned = [] if dag_ids is None else [(row.scope == Scope.CONNECTION) | row.name.in_(dag_ids)]
    for breaker in find_breakers(session, *concerned):
        if breaker.scope is Scope.CONNECTION:
            view = _view(session, breaker, backlogs[breaker.name], dag_ids)
            views += [view] if _is_visible(view, dag_ids, may_edit_connection) else []
        elif breaker.state is not BreakerState.CLOSED or (breaker.protection and breaker.name in live):
            draining = breaker.state is BreakerState.OPEN and live.get(breaker.name, False)
            more = {"draining": draining, "held_by": tuple(holding.get(breaker.name, ()))}
            views.append(_view(session, breaker, {}, dag_ids).model_copy(update=more))
    return sorted(views, key=lambda view: view.state is BreakerState.CLOSED)


def _is_visible(
    view: BreakerView, dag_ids: Collection[str] | None, may_edit_connection: Callable[[str], bool] | None
) -> bool:
    if dag_ids is None or any(dag_id in dag_ids for dag_id in view.dag_ids):
        return True
    return may_edit_connection is not None and may_edit_connection(view.name)


def breakers_of(session: Session, reader: Reader) -> list[BreakerView]:
    return view_breakers(session, reader.dag_ids, reader.may_edit_connection)


def visible_connections(session: Session, reader: Reader) -> list[str]:
    """Those whose breaker the reader may see."""
    breakers = find_breakers(session, row.scope == Scope.CONNECTION)
    backlogs = held_tasks(session) if breakers else {}
    views = (_view(session, breaker, backlogs[breaker.name], reader.dag_ids) for breaker in breakers)
    return [view.name for view in views if _is_visible(view, reader.dag_ids, reader.may_edit_connection)]


def connections_holding(session: Session, dag_ids: Collection[str] | None) -> dict[str, list[str]]:
    """By DAG, the connections with an open breaker that its tasks have failed on or waited for."""
    blocked = session.scalars(select(row.name).where(row.scope == Scope.CONNECTION, row.state != BreakerState.CLOSED))
    logged, holding = event_table.c, defaultdict(list)
    if names := blocked.all():
        used = (logged.kind.in_([EventKind.TASK_FAILED, EventKind.TASK_HELD]), logged.connection.in_(names))
        query = select(logged.dag_id, logged.connection).distinct().where(*used).order_by(logged.connection)
        for dag_id, name in session.execute(query if dag_ids is None else query.where(logged.dag_id.in_(dag_ids))):
            holding[dag_id].append(name)
    return holding


def dags_that_may_owe_runs(session: Session) -> set[str]:
    return set(session.scalars(select(row.name).where(row.scope == Scope.DAG, row.looks_back)))


def _view(
    session: Session, breaker: Breaker, backlogs: dict[str, HeldTasks], visible: Collection[str] | None
) -> BreakerView:
    shown = [backlog for dag_id, backlog in backlogs.items() if visible is None or dag_id in visible]
    is_dag, is_open = breaker.scope is Scope.DAG, breaker.state is BreakerState.OPEN
    involved = () if is_dag else affected_dags(session, breaker)
    return BreakerView(
        **{name: getattr(breaker, name) for name in ("key", "scope", "name", "state", "reason", "diagnosis")},
        opened_at=breaker.opened_at,
        closed_at=breaker.closed_at,
        next_probe_at=next_probe_at(breaker) if is_dag else breaker.due_at if is_open else None,
        evidence=tuple(failure for failure in breaker.evidence if visible is None or failure.dag_id in visible),
        backlog=HeldTasks(
            waiting=sum(backlog.waiting for backlog in shown),
            oldest=min((backlog.oldest for backlog in shown if backlog.oldest), default=None),
        ),
        dag_ids=(breaker.name,) if is_dag else tuple(sorted({*backlogs, *involved})),
        settings=breaker.protection.breaker if breaker.protection else None,
    )


def held_tasks(session: Session) -> dict[str, dict[str, HeldTasks]]:
    """By connection, then by DAG."""
    query = select(hold.connection, func.count(), func.min(hold.since)).group_by(hold.connection)
    backlogs: dict[str, dict[str, HeldTasks]] = defaultdict(dict)
    for connection, count, oldest, dag_id in session.execute(waiting_by_dag(query, hold.task_instance_id)):
        backlogs[connection][dag_id] = HeldTasks(waiting=count, oldest=oldest)
    return backlogs


def view_breaker(session: Session, reader: Reader, key: str) -> BreakerView:
    found = next((view for view in breakers_of(session, reader) if view.key == key), None)
    if found is None:
        raise NotFoundError(
            f"There is no breaker {key!r} that you may see. Keys look like dag:NAME or connection:NAME."
        )
    return found


def count_open_breakers(session: Session, reader: Reader) -> int:
    """Who may see a connection's breaker depends on its evidence and backlog, which are read only if one is open."""
    opened = session.execute(select(row.scope, row.name).where(row.state != BreakerState.CLOSED)).all()
    if any(scope == Scope.CONNECTION for scope, _ in opened):
        return sum(view.state is not BreakerState.CLOSED for view in breakers_of(session, reader))
    return sum(reader.dag_ids is None or name in reader.dag_ids for _, name in opened)
