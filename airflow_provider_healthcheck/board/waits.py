"""The page and the REST calls for what waits for feeds."""

from fastapi import APIRouter, Response
from pydantic import Field

from airflow_provider_healthcheck._airflow.permissions import SessionDep
from airflow_provider_healthcheck.board.rendering import PageDep
from airflow_provider_healthcheck.board.requests import FeedDep, MonitorDep, ViewerDep
from airflow_provider_healthcheck.dependencies.server.views import Dependant, OpenWait, dependants_of, open_waits
from airflow_provider_healthcheck.events.server.requests import Text, Time
from airflow_provider_healthcheck.feeds.server.slots import find_slot
from airflow_provider_healthcheck.models import Record

api = APIRouter(tags=["Dependencies"])
pages = APIRouter()


class OpenWaits(Record):
    waits: list[OpenWait] = Field(description="Wrong declarations, and then the 200 runs that have waited longest.")


class Dependants(Record):
    dependants: list[Dependant] = Field(description="Soonest first.")


@api.get("/waits")
def list_waits(session: SessionDep, viewer: ViewerDep, monitor: MonitorDep, dag_id: Text | None = None) -> OpenWaits:
    """The runs that wait for feeds, each with the slots that hold it up."""
    return OpenWaits(waits=open_waits(session, viewer, dag_id, stale=not monitor.running))


@api.get("/dependants/{name:path}")
def list_dependants(feed: FeedDep, slot: Time, session: SessionDep, viewer: ViewerDep) -> Dependants:
    """The feeds and DAGs that cannot go on without this slot of a feed, with their due times."""
    return Dependants(
        dependants=dependants_of(session, feed.name, find_slot(session, feed, slot).slot.at, viewer.dag_ids)
    )


@pages.get("/waits")
def waits_page(page: PageDep, session: SessionDep) -> Response:
    return page.whole("waits.html", waits=open_waits(session, page.viewer, stale=page.stale))
