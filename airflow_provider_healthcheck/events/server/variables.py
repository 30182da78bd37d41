"""Keeping the ``healthcheck.state.*`` Variables equal to what the log says, and each within its team."""

from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, case, delete, select, true
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.teams import all_teams, is_multi_team, split_team, teams_of
from airflow_provider_healthcheck._airflow.variables import (
    delete_variables,
    set_variable,
    variable_exists,
    variable_pages,
    variable_teams,
)
from airflow_provider_healthcheck.events.server.health import last_pass
from airflow_provider_healthcheck.feeds.state import STATE_PREFIX, baseline_key, history_key, learned_key
from airflow_provider_healthcheck.names import for_team
from airflow_provider_healthcheck.server.db.tables import feed_table, published_table
from airflow_provider_healthcheck.server.db.writes import upsert

_DESCRIPTION = "Published by the healthcheck provider from its event log. Do not edit: if deleted, it comes back."
_PER_QUERY = 200


class Placement(NamedTuple):
    """Where a published text is put."""

    key: str
    team: str | None


def publish(session: Session, key: str, text: str, *, feed: str | None = None) -> None:
    """For the team of the feed's DAG, or else the one that the key names."""
    upsert(session, published_table, [{"key": key, "value": text}])
    if not is_multi_team():
        set_variable(session, key, text, _DESCRIPTION)
    elif place := _place(key, _feeds_places(session, feed) if feed else {}, all_teams(session)):
        set_variable(session, place.key, text, _DESCRIPTION, place.team)


def withdraw(session: Session, key: str) -> None:
    """For a key that names its team, if it has one."""
    session.execute(delete(published_table).where(published_table.c.key == key))
    delete_variables(session, [key])


def published(session: Session, key: str) -> str | None:
    text: str | None = session.scalar(select(published_table.c.value).where(published_table.c.key == key))
    return text


def restore_published(session: Session, now: datetime) -> None:
    if is_multi_team():
        last = last_pass(session, "state")
        _restore_for_teams(session, thorough=last is None or last.minute // 10 != now.minute // 10)
        return
    missing = select(published_table).where(~variable_exists(published_table.c.key))
    for row in session.execute(missing).all():
        set_variable(session, row.key, row.value, _DESCRIPTION)


def _restore_for_teams(session: Session, *, thorough: bool) -> None:
    """Airflow lets a task overwrite another team's Variable, though not read it, so the texts are compared too.

    What feeds have learned is large, so unless it is ``thorough`` it only sees that each of those is in its place.
    """

    def is_compared(key: Any) -> ColumnElement[bool]:
        return true() if thorough else ~key.startswith(learned_key(""))

    pages = variable_pages(session, lambda key: key.startswith(STATE_PREFIX) & is_compared(key), _PER_QUERY)
    stored = {Placement(*place): hash("") for place in variable_teams(session, learned_key("")).items()}
    stored |= {Placement(one.key, one.team): hash(one.text) for page in pages for one in page}
    texts = select(published_table.c.key, case((is_compared(published_table.c.key), published_table.c.value), else_=""))
    feeds, teams = _feeds_places(session), all_teams(session)
    for key, text in session.execute(texts).all():
        place = _place(key, feeds, teams)
        if Placement(key, None) in stored and place != Placement(key, None):
            # From before its DAG had a team, and so open to all.
            delete_variables(session, [key])
        if place and stored.get(place) != hash(text):
            _write_again(session, key, place)


def _write_again(session: Session, key: str, place: Placement) -> None:
    """Under the row's lock, since a person may just have accepted a schema or reset a breaker."""
    text = session.scalar(select(published_table.c.value).where(published_table.c.key == key).with_for_update())
    if text is not None:
        set_variable(session, place.key, text, _DESCRIPTION, place.team)
    session.commit()


def _feeds_places(session: Session, name: str | None = None) -> dict[str, Placement | None]:
    """By published key. A feed whose DAG has been deleted has no place, as its team is no longer known."""
    query = select(feed_table.c.name, feed_table.c.dag_id)
    owners = dict(session.execute(query.where(feed_table.c.name == name) if name else query).all())
    teams = teams_of(session, set(owners.values()))
    return {
        key: Placement(for_team(key, teams[dag_id]), teams[dag_id]) if dag_id in teams else None
        for feed, dag_id in owners.items()
        for key in (baseline_key(feed), history_key(feed), learned_key(feed))
    }


def _place(key: str, feeds: dict[str, Placement | None], teams: set[str]) -> Placement | None:
    if key.startswith((baseline_key(""), history_key(""), learned_key(""))):
        return feeds.get(key)
    team = split_team(key)[1]
    return Placement(key, team) if team is None or team in teams else None
