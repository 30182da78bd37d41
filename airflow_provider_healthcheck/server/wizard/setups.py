"""Where each feed's declaration comes from, and whether it can be edited here."""

from collections.abc import Callable, Iterator, Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.checks import Record
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.server.airflow_internals.models import DagModel
from airflow_provider_healthcheck.server.db.tables.feeds import claim_table, feed_table
from airflow_provider_healthcheck.server.monitor.versions import parse_feed
from airflow_provider_healthcheck.server.wizard.publications import Publication, latest_publications, publications

_HELD_ELSEWHERE = "Another DAG declares a feed of this name, and its declaration is the one used. Have it renamed."


class Setup(Record):
    declaration: str
    dag_id: str
    dag_exists: bool
    versions: list[Publication]
    """Newest first; none for a feed that is declared in code."""
    running: bool
    """Whether Airflow has loaded this very declaration."""
    problem: str | None = None

    @property
    def feed(self) -> Feed:
        return parse_feed(self.declaration)


def find_setup(session: Session, name: str) -> Setup | None:
    return next(_setups(session, {name: publications(session, name)}), None)


def published_setups(session: Session) -> list[Setup]:
    """Each with its latest version only."""
    return list(_setups(session, {latest.feed: [latest] for latest, _ in latest_publications(session)}))


def _setups(session: Session, published: Mapping[str, list[Publication]]) -> Iterator[Setup]:
    rows = {row.name: row for row in session.execute(select(feed_table).where(feed_table.c.name.in_(published)))}
    dag_ids = {
        name: name if versions or name not in rows else rows[name].dag_id for name, versions in published.items()
    }
    existing = set(session.scalars(select(DagModel.dag_id).where(DagModel.dag_id.in_(dag_ids.values()))))
    # Not the feed's own problem, which can name a DAG that the reader may not know of.
    claims = session.execute(select(claim_table).where(claim_table.c.feed.in_(published)))
    problems = {(claim.feed, claim.dag_id): claim.problem for claim in claims}
    for name, versions in published.items():
        row = rows.get(name)
        watched = row if row and not row.retired else None
        elsewhere = watched is not None and watched.dag_id != dag_ids[name]
        if declaration := versions[0].declaration if versions else row and row.declaration:
            yield Setup(
                declaration=declaration,
                dag_id=dag_ids[name],
                dag_exists=dag_ids[name] in existing,
                versions=versions,
                running=watched is not None and not elsewhere and watched.declaration == declaration,
                problem=_HELD_ELSEWHERE if elsewhere else problems.get((name, dag_ids[name])),
            )


def why_name_is_taken(session: Session, name: str, may_edit: Callable[[str], bool]) -> str | None:
    """A new feed's name becomes a DAG's id and inherits any history, so neither may be someone else's."""
    if publications(session, name):
        return "A feed with this name is already published. Open it from the Set up page, or choose another name."
    feed = session.execute(select(feed_table).where(feed_table.c.name == name)).first()
    if feed and not feed.retired:
        return "A feed with this name is declared in code. Change it there, or choose another name."
    if feed and not may_edit(feed.dag_id):
        return "A DAG that you may not edit once had a feed with this name. Choose another name."
    if session.scalar(select(DagModel.dag_id).where(DagModel.dag_id == name)):
        return "Airflow already has a DAG with this id. Choose another name."
    return None
