"""How a feed stands on the Set up pages: who declares it, whether it can run, and whether a name is free."""

import json
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from typing import Any

from sqlalchemy import Row, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.dags import in_two_files, known_dags
from airflow_provider_healthcheck.feeds.status.model import DagState
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.db.tables import claim_table, feed_table
from airflow_provider_healthcheck.wizard.changes import KeyChange, differences
from airflow_provider_healthcheck.wizard.server.publications import (
    Publication,
    latest_publications,
    loader_feeds,
    publications,
)

_HELD_ELSEWHERE = "Another DAG declares a feed of this name, and its declaration is the one used."
_TAKING_TURNS = "Another DAG file makes a DAG with this id, and Airflow uses whichever of the two it parsed last."
_DAG_PROBLEMS = {
    DagState.IMPORT_ERROR: "The DAG file that loads it has an import error, which Airflow's home page shows.",
    DagState.BROKEN: "Its DAG could not be made from its settings.",
    DagState.GONE: "No DAG file loads it any more. An administrator has to bring back load_published_feeds().",
}


class SetupState(StrEnum):
    IN_CODE = "in_code"
    MOVED = "moved"
    """It was published once, and is now left to code."""
    CANNOT_RUN = "cannot_run"
    WAITING = "waiting"
    SWITCHED_OFF = "switched_off"
    PAUSED = "paused"
    WATCHED = "watched"


class Rival(Record):
    """Code that declares a feed which is also published."""

    dag_id: str
    changes: list[KeyChange] | None
    """From the published version, or ``None`` if its declaration is not known."""


class Setup(Record):
    name: str
    declaration: str
    dag_id: str
    dag_exists: bool
    versions: list[Publication]
    """Newest first; none for a feed that was never published."""
    state: SetupState
    running: bool
    """Whether Airflow has loaded this very declaration."""
    problem: str | None = None
    also_in_code: bool = False

    @property
    def is_published(self) -> bool:
        return self.state not in (SetupState.IN_CODE, SetupState.MOVED)

    @property
    def given(self) -> dict[str, Any]:
        """Not a ``Feed``: a declaration that is no longer valid must still open, so that it can be put right."""
        given: dict[str, Any] = json.loads(self.declaration)
        return {"timezone": "UTC", "active": True} | given


def find_setup(session: Session, name: str) -> Setup | None:
    return next(_setups(session, {name: publications(session, name)}), None)


def published_setups(session: Session) -> list[Setup]:
    """Each with its latest version only."""
    return list(_setups(session, {latest.feed: [latest] for latest in latest_publications(session)}))


def _setups(session: Session, histories: Mapping[str, list[Publication]]) -> Iterator[Setup]:
    rows = {row.name: row for row in session.execute(select(feed_table).where(feed_table.c.name.in_(histories)))}
    published = loader_feeds(session)
    dag_ids = {name: name if name in published or name not in rows else rows[name].dag_id for name in histories}
    existing, contested = known_dags(session, dag_ids.values()), in_two_files(session, histories)
    claims: dict[str, dict[str, Row[Any]]] = {name: {} for name in histories}
    for claim in session.execute(select(claim_table).where(claim_table.c.feed.in_(histories))):
        claims[claim.feed][claim.dag_id] = claim
    for name, versions in histories.items():
        row, own = rows.get(name), claims[name].pop(dag_ids[name], None)
        in_code = None if name in published else row and row.declaration
        if not (declaration := in_code or (versions and versions[0].declaration)):
            continue
        watched = row if row and not row.retired else None
        elsewhere = watched is not None and watched.dag_id != dag_ids[name]
        running = watched is not None and not elsewhere and watched.declaration == declaration
        rivalled = name in contested or any(claim.dag_state != DagState.GONE for claim in claims[name].values())
        # Not the feed's own problem, which can name a DAG that the reader may not know of.
        problem = own.problem if own else None
        if name in published:
            problem = _why_it_cannot_run(own, elsewhere=elsewhere, contested=name in contested)
            state = SetupState.CANNOT_RUN if problem else _loaded_state(own if running else None, declaration)
        else:
            state = SetupState.MOVED if versions else SetupState.IN_CODE
        yield Setup(
            name=name,
            declaration=declaration,
            dag_id=dag_ids[name],
            dag_exists=dag_ids[name] in existing,
            versions=versions,
            state=state,
            running=running,
            problem=problem,
            also_in_code=name in published and rivalled,
        )


def _why_it_cannot_run(own: Row[Any] | None, *, elsewhere: bool, contested: bool) -> str | None:
    if contested:
        return _TAKING_TURNS
    if own and (problem := _DAG_PROBLEMS.get(own.dag_state)):
        return problem if own.dag_state == DagState.GONE else own.problem or problem
    return _HELD_ELSEWHERE if elsewhere else None


def _loaded_state(loaded: Row[Any] | None, declaration: str) -> SetupState:
    if loaded is None:
        return SetupState.WAITING
    if not json.loads(declaration).get("active", True):
        return SetupState.SWITCHED_OFF
    return SetupState.PAUSED if loaded.dag_state == DagState.PAUSED else SetupState.WATCHED


def rivals(session: Session, setup: Setup) -> list[Rival]:
    claim = claim_table.c
    others = (claim.feed == setup.name, claim.dag_id != setup.dag_id, claim.dag_state != DagState.GONE)
    return [
        Rival(dag_id=row.dag_id, changes=row.declaration and differences(setup.declaration, row.declaration))
        for row in session.execute(select(claim_table).where(*others).order_by(claim.dag_id))
    ]


def why_name_is_taken(session: Session, name: str, may_edit: Callable[[str], bool]) -> str | None:
    """A new feed's name becomes a DAG's id and inherits any history, so neither may be someone else's."""
    if name in loader_feeds(session):
        return "A feed with this name is already published. Open it from the Set up page, or choose another name."
    feed = session.execute(select(feed_table).where(feed_table.c.name == name)).first()
    if feed and not feed.retired:
        return "A feed with this name is declared in code. Change it there, or choose another name."
    if feed and not may_edit(feed.dag_id):
        return "A DAG that you may not edit once had a feed with this name. Choose another name."
    if known_dags(session, [name]):
        return "Airflow already has a DAG with this id. Choose another name."
    return None
