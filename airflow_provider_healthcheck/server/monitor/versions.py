"""Which version of a feed's declaration applies to a slot."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.server.db.tables.feeds import version_table

# A task can run a new declaration a little before the server has read it.
SYNC_DELAY = timedelta(minutes=1)


@lru_cache(maxsize=20_000)
def parse_feed(declaration: str) -> Feed:
    return Feed.model_validate_json(declaration)


class Version(NamedTuple):
    number: int
    valid_from: datetime
    declaration: str | None

    @property
    def feed(self) -> Feed | None:
        return parse_feed(self.declaration) if self.declaration else None

    def fires_at(self, slot: datetime) -> bool:
        feed = self.feed
        return feed is not None and feed.active and feed.calendar.at_or_before(slot) == slot


@dataclass
class Versions:
    oldest_first: list[Version] = field(default_factory=list)

    def in_force(self, at: datetime) -> Version | None:
        return next((version for version in reversed(self.oldest_first) if version.valid_from <= at), None)

    def for_slot(self, slot: datetime, first_report: datetime | None) -> Version | None:
        """The one in force when it fired or, if that had no such slot, the one that its run must have used."""
        served_by = self.in_force(first_report + SYNC_DELAY) if first_report else None
        candidates = [self.in_force(slot), served_by, *self.oldest_first]
        return next((version for version in candidates if version and version.fires_at(slot)), None)

    def slots(self, after: datetime, until: datetime) -> Iterator[datetime]:
        """The slots in a period, each by the schedule in force at the time. The first version also covers the past."""
        versions = self.oldest_first
        for index, version in enumerate(versions):
            begin = max(after, version.valid_from) if index else after
            end = min([until, *(following.valid_from for following in versions[index + 1 : index + 2])])
            if begin < end and (feed := version.feed) and feed.active:
                first = max(begin + timedelta.resolution, feed.starts_at or begin)
                yield from takewhile(end.__ge__, feed.calendar.starting(first))


def load_versions(session: Session, names: Collection[str]) -> dict[str, Versions]:
    versions = {name: Versions() for name in names}
    query = select(version_table).where(version_table.c.feed.in_(names)).order_by(version_table.c.version)
    for row in session.execute(query):
        versions[row.feed].oldest_first.append(Version(row.version, row.valid_from, row.declaration))
    return versions
