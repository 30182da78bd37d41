"""The breakers, and the backlogs of records."""

from fastapi import APIRouter, Response

from airflow_provider_healthcheck.server.airflow_internals.permissions import SessionDep
from airflow_provider_healthcheck.server.breakers.views import list_breakers
from airflow_provider_healthcheck.server.queries.backlogs import list_backlogs
from airflow_provider_healthcheck.server.web.api.breakers import may_reset
from airflow_provider_healthcheck.server.web.rendering import PageDep

router = APIRouter()


@router.get("/breakers")
def breakers_page(page: PageDep, session: SessionDep) -> Response:
    return page.whole("breakers.html", breakers=list_breakers(session, page.viewer.dag_ids), may_reset=may_reset)


@router.get("/backlogs")
def backlogs_page(page: PageDep, session: SessionDep) -> Response:
    return page.whole("backlogs.html", backlogs=list_backlogs(session, page.viewer, page.now))
