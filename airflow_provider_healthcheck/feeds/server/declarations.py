"""Reading feed declarations out of the serialised DAGs, deciding which is in force, and logging each change."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Row, bindparam, case, delete, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.dags import StoredDag, dags_stored_since, stored_dags, with_dag_state
from airflow_provider_healthcheck._airflow.runs import was_ever_scheduled
from airflow_provider_healthcheck._airflow.teams import Teams, is_foreign, is_multi_team, teams_of
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.dependencies.server.store import (
    read_declared_waits,
    review_declared_waits,
    wait_problems,
)
from airflow_provider_healthcheck.events.model import Event, EventKind, stable_id
from airflow_provider_healthcheck.events.server.health import StepCursor
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.feeds.server.versions import blank_feed, lock_feeds, parse_feed
from airflow_provider_healthcheck.feeds.state import BROKEN_FEEDS_ARGUMENT, FEEDS_ARGUMENT, TASK_CHECKS_ARGUMENT
from airflow_provider_healthcheck.feeds.status.model import DagState
from airflow_provider_healthcheck.models import list_problems
from airflow_provider_healthcheck.server.db.tables import claim_table, event_table, feed_table, slot_table
from airflow_provider_healthcheck.server.db.writes import insert_new, upsert
from airflow_provider_healthcheck.server.projections import store_events

DAGS_PER_QUERY = 100
_UNLOADED = (DagState.IMPORT_ERROR, DagState.BROKEN)
_VERSION_KINDS = (EventKind.FEED_DECLARED, EventKind.FEED_RETIRED)
claim = claim_table.c


def settle_claims(session: Session, names: Sequence[str], now: datetime) -> None:
    live = select(claim_table).where(claim_table.c.feed.in_(names), claim_table.c.dag_state != DagState.GONE)
    claims: dict[str, list[Row[Any]]] = {}
    for claim in session.execute(live.order_by(claim_table.c.dag_id)):
        claims.setdefault(claim.feed, []).append(claim)
    insert_new(session, feed_table, [blank_feed(name, rivals[0].dag_id) for name, rivals in claims.items()])
    feeds = lock_feeds(session, names).values()
    teams = teams_of(session, {row.dag_id for rows in (feeds, *claims.values()) for row in rows})
    for feed in feeds:
        # Another team's DAG can neither take a feed's name nor put a clash on it.
        claims[feed.name] = [c for c in claims.get(feed.name, []) if not is_foreign(teams, c.dag_id, to=feed.dag_id)]
    hopeless = wait_problems(session, names)
    settled = ((feed, e) for feed in feeds for e in _settle(session, feed, claims[feed.name], hopeless, now))
    store_events(session, [one for feed, event in settled for one in _with_team(session, feed, event, teams)])


def _with_team(session: Session, feed: Row[Any], event: Event, teams: Teams) -> Iterator[Event]:
    """Airflow forgets the team of a DAG that is deleted, so the log keeps it."""
    if event.kind not in _VERSION_KINDS or event.dag_id not in teams:
        yield event
        return
    team = teams[event.dag_id]
    yield event.model_copy(update={"details": event.details | {"team": team}})
    if feed.retired or feed.dag_id != event.dag_id:
        earlier = read_events(session, event_table.c.feed == feed.name, event_table.c.kind.in_(_VERSION_KINDS))
        if next((one.details["team"] for one in reversed(earlier) if "team" in one.details), team) != team:
            message = "The name has passed to another team, so its scorecard starts afresh."
            yield Event(
                at=event.at, kind=EventKind.FEED_CHANGED_TEAM, feed=feed.name, dag_id=event.dag_id, message=message
            )


def _settle(
    session: Session, feed: Row[Any], claims: list[Row[Any]], hopeless: Mapping[tuple[str, str], str], now: datetime
) -> Iterator[Event]:
    if not claims:
        _set_circumstances(session, feed, DagState.GONE, None, now)
        if feed.declaration and not feed.retired:
            message = f"The feed is no longer declared by DAG {feed.dag_id}."
            yield _version_event(EventKind.FEED_RETIRED, feed, feed.dag_id, now, message)
        return
    # The DAG that had the name keeps it, unless its file is broken and another's is not.
    owner = min(claims, key=lambda claim: (claim.dag_state in _UNLOADED, claim.dag_id != feed.dag_id))
    unreadable = owner.problem or _why_unreadable(owner.declaration)
    problem = unreadable or _clash(owner, claims) or hopeless.get((feed.name, owner.dag_id))
    _set_circumstances(session, feed, owner.dag_state, problem, now)
    if unreadable:
        return
    if feed.retired or any(
        getattr(feed, key) != getattr(owner, key) for key in ("declaration", "task_checks", "dag_id")
    ):
        tasks = {"task_checks": owner.task_checks} if owner.task_checks else {}
        message = f"DAG {owner.dag_id} declared version {feed.version + 1} of the feed."
        yield _version_event(
            EventKind.FEED_DECLARED, feed, owner.dag_id, now, message, declaration=owner.declaration, **tasks
        )
    if feed.started_at is None and _was_ever_unpaused(session, owner):
        subject = {"id": stable_id(EventKind.FEED_STARTED, feed.name), "feed": feed.name, "dag_id": owner.dag_id}
        yield Event(at=now, kind=EventKind.FEED_STARTED, message="The feed is now watched.", **subject)


def _version_event(kind: EventKind, feed: Row[Any], dag_id: str, now: datetime, message: str, **details: Any) -> Event:
    details["version"] = feed.version + 1
    event_id = stable_id("version", feed.name, details["version"])
    return Event(id=event_id, at=now, kind=kind, feed=feed.name, dag_id=dag_id, message=message, details=details)


def _set_circumstances(session: Session, feed: Row[Any], dag_state: str, problem: str | None, now: datetime) -> None:
    if (dag_state, problem) == (feed.dag_state, feed.problem):
        return
    # What a feed with no slot yet shows depends on whether its DAG can run.
    fields = {"dag_state": dag_state, "problem": problem, **({} if feed.latest_slot else {"review_at": now})}
    session.execute(update(feed_table).where(feed_table.c.name == feed.name).values(fields))
    if dag_state != feed.dag_state:
        # A slot that the clock has finished with keeps the cause that it had at the time.
        still_open = (slot_table.c.feed == feed.name, slot_table.c.review_at.is_not(None))
        session.execute(update(slot_table).where(*still_open).values(review_at=now))


def _clash(owner: Row[Any], claims: list[Row[Any]]) -> str | None:
    others = [claim for claim in claims if claim is not owner]
    if not others:
        return None
    names = ", ".join(claim.dag_id for claim in others)
    advice = others[0].problem or "Rename one."
    return f"More than one DAG declares this feed: {owner.dag_id}, whose declaration is used, and {names}. {advice}"


def _why_unreadable(declaration: str) -> str | None:
    try:
        parse_feed(declaration)
    except ValidationError as error:
        key, problem = list_problems(error)[0]
        return (
            f"The API server cannot read this declaration ({'.'.join(map(str, key))}: {problem}). Install the same "
            "version of the provider on every Airflow component."
        )
    return None


def _was_ever_unpaused(session: Session, claim: Row[Any]) -> bool:
    return claim.dag_state == DagState.RUNNABLE or claim.born_unpaused or was_ever_scheduled(session, claim.dag_id)


def sync_declarations(session: Session, now: datetime) -> None:
    changed: set[str] = set()
    waiting: set[str | None] = set()
    for dag_ids in batches(dags_stored_since(session, StepCursor("declarations").read_from(session)), DAGS_PER_QUERY):
        dags = stored_dags(session, dag_ids)
        changed |= _read_claims(session, dag_ids, dags)
        waiting |= read_declared_waits(session, dags)
    changed |= _follow_dag_states(session)
    if is_multi_team():
        # Such a claim waits for the DAG that had the name to be deleted, which changes no state.
        given_up = (feed_table.c.name == claim.feed, feed_table.c.dag_state == DagState.GONE)
        changed.update(session.scalars(select(claim.feed).where(*given_up, claim.dag_state != DagState.GONE)))
    for names in batches(sorted(changed), DAGS_PER_QUERY):
        settle_claims(session, names, now)
    if changed or waiting:
        # Whether a wait can end depends on the declarations that were just settled.
        for names in batches(sorted(filter(None, waiting | review_declared_waits(session))), DAGS_PER_QUERY):
            settle_claims(session, names, now)


def _read_claims(session: Session, dag_ids: Sequence[str], dags: Sequence[StoredDag]) -> set[str]:
    rows = session.execute(select(claim_table).where(claim.dag_id.in_(dag_ids)))
    known = {(row.feed, row.dag_id): (row.declaration, row.problem, row.task_checks) for row in rows}
    edited: list[dict[str, Any]] = []
    for dag in dags:
        declared, broken = dag.default_argument(FEEDS_ARGUMENT), dag.default_argument(BROKEN_FEEDS_ARGUMENT)
        tasks = dag.default_argument(TASK_CHECKS_ARGUMENT)
        for name in declared | broken:
            fields = {"declaration": declared.get(name), "problem": broken.get(name), "task_checks": tasks.get(name)}
            if known.pop((name, dag.dag_id), None) != tuple(fields.values()):
                edited.append({"feed": name, "dag_id": dag.dag_id, "born_unpaused": not dag.born_paused, **fields})
    # The first to be read may load a parser of SQL or a country's holidays, which must not be done under a write lock.
    for declaration in filter(None, (row["declaration"] for row in edited)):
        _why_unreadable(declaration)
    upsert(session, claim_table, edited)
    for name, dag_id in known:
        session.execute(delete(claim_table).where(claim.feed == name, claim.dag_id == dag_id))
    return {row["feed"] for row in edited} | {name for name, _ in known}


def _follow_dag_states(session: Session) -> set[str]:
    claims = with_dag_state(select(claim.feed, claim.dag_id, claim.dag_state, claim.problem), claim.dag_id).subquery().c
    broken = claims.problem.is_not(None) & claims.state.in_([DagState.RUNNABLE.value, DagState.PAUSED.value])
    state = case((broken, DagState.BROKEN.value), else_=claims.state)
    query = select(claims.feed, claims.dag_id, state.label("state"))
    rows = session.execute(query.where(claims.dag_state.is_distinct_from(state))).all()
    states = [{"name": row.feed, "dag": row.dag_id, "dag_state": row.state} for row in rows]
    if rows:
        which = (claim.feed == bindparam("name"), claim.dag_id == bindparam("dag"))
        session.execute(update(claim_table).where(*which), states)
    return {row.feed for row in rows}
