"""Where each feed's declaration comes from, and whether it can be edited here."""

from collections.abc import Iterator, Mapping

from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.checks import Record
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.server.airflow_internals.models import DagModel
from airflow_provider_healthcheck.server.db.tables.feeds import feed_table
from airflow_provider_healthcheck.server.monitor.versions import parse_feed
from airflow_provider_healthcheck.server.wizard.publications import Publication, latest_publications, publications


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
    for name, versions in published.items():
        row = rows.get(name)
        if declaration := versions[0].declaration if versions else row and row.declaration:
            yield Setup(
                declaration=declaration,
                dag_id=dag_ids[name],
                dag_exists=dag_ids[name] in existing,
                versions=versions,
                running=row is not None and not row.retired and row.declaration == declaration,
                problem=row.problem if row else None,
            )


def why_name_is_taken(session: Session, name: str) -> str | None:
    """A new feed's name becomes a DAG's id, and must not take over someone else's."""
    if publications(session, name):
        return "A feed with this name is already published. Open it from the Set up page, or choose another name."
    if session.scalar(select(feed_table.c.name).where(feed_table.c.name == name, ~feed_table.c.retired)):
        return "A feed with this name is declared in code. Change it there, or choose another name."
    if session.scalar(select(DagModel.dag_id).where(DagModel.dag_id == name)):
        return "Airflow already has a DAG with this id. Choose another name."
    return None
