"""What the routes are handed: the caller, the time, the monitor's health and the feed named in the address."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import Depends, HTTPException, status

from airflow_provider_healthcheck.server.actions.requests import Acting
from airflow_provider_healthcheck.server.airflow_internals.permissions import SessionDep, SignedIn, signed_in
from airflow_provider_healthcheck.server.queries.asking import Text
from airflow_provider_healthcheck.server.queries.monitor import MonitorHealth, monitor_health
from airflow_provider_healthcheck.server.queries.slots import FeedRow, find_feed


async def _now() -> datetime:
    return datetime.now(UTC)


ViewerDep = Annotated[SignedIn, Depends(signed_in)]
NowDep = Annotated[datetime, Depends(_now)]


def _monitor(session: SessionDep, now: NowDep) -> MonitorHealth:
    return monitor_health(session, now)


def _feed(name: Text, session: SessionDep, viewer: ViewerDep) -> FeedRow:
    return find_feed(session, viewer, name)


async def _acting(session: SessionDep, viewer: ViewerDep, now: NowDep) -> Acting:
    return Acting(session, viewer.name, now)


MonitorDep = Annotated[MonitorHealth, Depends(_monitor)]
FeedDep = Annotated[FeedRow, Depends(_feed)]
ActingDep = Annotated[Acting, Depends(_acting)]


def require(allowed: bool, right: str) -> None:
    if not allowed:
        raise HTTPException(status.HTTP_403_FORBIDDEN, f"This takes the right to {right}. Ask an administrator.")


def _editable_feed(feed: FeedDep, viewer: ViewerDep) -> FeedRow:
    require(viewer.may_edit(feed.dag_id), f"edit the DAG {feed.dag_id}")
    return feed


EditableFeedDep = Annotated[FeedRow, Depends(_editable_feed)]
