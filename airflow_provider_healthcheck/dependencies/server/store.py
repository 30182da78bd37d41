"""Keeping the waits that DAGs declare, with what is wrong with them, and those that tasks are in now."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Row, delete, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.dags import StoredDag, dag_exists
from airflow_provider_healthcheck._airflow.task_instances import unfinished_tasks
from airflow_provider_healthcheck._airflow.teams import teams_of
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.dependencies.needs import Dependency
from airflow_provider_healthcheck.dependencies.waits import (
    WAITS_ARGUMENT,
    Ask,
    DeclaredWait,
    WaitingTask,
    find_problems,
    wait_id,
)
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.log import event_batches
from airflow_provider_healthcheck.feeds.server.versions import parse_feed
from airflow_provider_healthcheck.server.db.tables import dependency_table, event_table, feed_table, wait_table
from airflow_provider_healthcheck.server.db.writes import upsert

_REBUILT_FOR = timedelta(days=30)
declared, feed = dependency_table.c, feed_table.c


@lru_cache(maxsize=20_000)
def parse_wait(declaration: str) -> DeclaredWait:
    return DeclaredWait.model_validate_json(declaration)


def read_declared_waits(session: Session, dags: Sequence[StoredDag]) -> set[str | None]:
    """Returns the feed, or ``None``, of each wait that is new, changed or gone."""
    rows = session.execute(select(dependency_table).where(declared.dag_id.in_([dag.dag_id for dag in dags])))
    known = {(row.dag_id, row.task_id): row for row in rows}
    edited: list[dict[str, Any]] = []
    touched: set[str | None] = set()
    for dag in dags:
        for task_id, text in dag.default_argument(WAITS_ARGUMENT).items():
            if (row := known.pop((dag.dag_id, task_id), None)) and row.declaration == text:
                continue
            with suppress(ValidationError):  # One DAG's nonsense must not keep every other's feeds from being read.
                wait = parse_wait(text)
                edited.append({"dag_id": dag.dag_id, "task_id": task_id, "feed": wait.feed, "declaration": text})
                touched |= {wait.feed, row.feed if row else None}
    upsert(session, dependency_table, edited)
    for dag_id, task_id in known:
        session.execute(delete(dependency_table).where(declared.dag_id == dag_id, declared.task_id == task_id))
    return touched | {row.feed for row in known.values()}


def waits_on(session: Session, name: str) -> list[tuple[Row[Any], Dependency]]:
    """The declared waits that need a feed."""
    mentions = declared.declaration.contains(f'"{name}"', autoescape=True)
    query = select(dependency_table).where(mentions, dag_exists(declared.dag_id))
    rows = session.execute(query.order_by(declared.dag_id, declared.task_id))
    return [(row, need) for row in rows for need in parse_wait(row.declaration).needs if need.feed == name]


def live_feeds(session: Session, names: Collection[str]) -> dict[str, Row[Any]]:
    query = select(feed_table).where(feed.declaration.is_not(None), ~feed.retired)
    return {row.name: row for some in batches(names, 500) for row in session.execute(query.where(feed.name.in_(some)))}


def review_declared_waits(session: Session) -> set[str]:
    """Returns the feeds that have a wait whose problem has changed. To one team, another's feeds do not exist."""
    if not (rows := session.execute(select(dependency_table, dag_exists(declared.dag_id).label("is_live"))).all()):
        return set()
    # A DAG that is gone holds nothing up. It may come back unchanged, so its own problem is still kept true.
    wait_of = {row: parse_wait(row.declaration).model_copy(update={} if row.is_live else {"holds": ()}) for row in rows}
    feeds = live_feeds(session, {need.feed for row in rows for need in parse_wait(row.declaration).needs})
    teams = teams_of(session, {row.dag_id for row in [*rows, *feeds.values()]})
    problems: dict[WaitingTask, str] = {}
    for team in {teams.get(row.dag_id) for row in rows}:
        waits = {WaitingTask(r.dag_id, r.task_id): wait_of[r] for r in rows if teams.get(r.dag_id) == team}
        own = {name: parse_feed(row.declaration) for name, row in feeds.items() if teams.get(row.dag_id) == team}
        problems |= find_problems(waits, own)
    changed = set()
    for row in rows:
        if (problem := problems.get(WaitingTask(row.dag_id, row.task_id))) != row.problem:
            which = (declared.dag_id == row.dag_id, declared.task_id == row.task_id)
            session.execute(update(dependency_table).where(*which).values(problem=problem))
            session.execute(update(wait_table).where(wait_table.c.dag_id == row.dag_id).values(reviewed_at=None))
            changed.add(row.feed)
    return changed - {None}


def wait_problems(session: Session, names: Collection[str]) -> Mapping[tuple[str, str], str]:
    """By feed and DAG."""
    query = select(dependency_table).where(declared.feed.in_(names), declared.problem.is_not(None))
    return {(row.feed, row.dag_id): row.problem for row in session.execute(query.order_by(declared.task_id))}


def record_asks(session: Session, events: Sequence[Event]) -> None:
    """A task's latest try takes the place of the one before."""
    for event in events:
        if event.kind is EventKind.DEPENDENCY_AWAITED and event.task_id:
            ask, key = (
                Ask.model_validate(event.details),
                wait_id(event.dag_id, event.run_id, event.task_id, event.map_index),
            )
            if session.scalar(select(wait_table.c.id).where(wait_table.c.id == key, wait_table.c.since > event.at)):
                continue
            task = event.model_dump(include={"dag_id", "run_id", "task_id"})
            fresh = {"since": event.at, "ask": ask.model_dump_json(), "reviewed_at": None}
            upsert(session, wait_table, [{"id": key, **task, **fresh}])


def rebuild_waits(session: Session, now: datetime) -> None:
    """The loop's next pass answers each again."""
    asks = (event_table.c.kind == EventKind.DEPENDENCY_AWAITED) & (event_table.c.at > now - _REBUILT_FOR)
    for events in event_batches(session, asks):
        tasks = {event.id: (event.dag_id or "", event.run_id or "", event.task_id or "") for event in events}
        going = {task for some in batches(tasks.values(), 200) for task in unfinished_tasks(session, some)}
        record_asks(session, [event for event in events if tasks[event.id] in going])
