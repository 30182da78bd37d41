"""The application that Airflow's API server mounts. A plugin's routes are open unless it closes them itself."""

from fastapi import APIRouter, Depends, FastAPI
from starlette.types import Lifespan

from airflow_provider_healthcheck import __version__
from airflow_provider_healthcheck.server.airflow_internals.permissions import SessionDep, get_user
from airflow_provider_healthcheck.server.queries.monitor import require_tables
from airflow_provider_healthcheck.server.web import assets
from airflow_provider_healthcheck.server.web.api import alerts as alerts_api
from airflow_provider_healthcheck.server.web.api import breakers as breakers_api
from airflow_provider_healthcheck.server.web.api import events as events_api
from airflow_provider_healthcheck.server.web.api import feeds as feeds_api
from airflow_provider_healthcheck.server.web.api import silences as silences_api
from airflow_provider_healthcheck.server.web.guards import refuse_other_sites
from airflow_provider_healthcheck.server.web.pages import alerts, breakers, dags, events, feeds
from airflow_provider_healthcheck.server.web.refusals import REFUSALS, explain_refusals
from airflow_provider_healthcheck.server.web.wizard import api as wizard_api
from airflow_provider_healthcheck.server.web.wizard import pages as wizard

_API = (feeds_api, breakers_api, alerts_api, silences_api, events_api, wizard_api)
_PAGES = (feeds, dags, breakers, alerts, events, wizard)
_DESCRIPTION = (
    "The health of feeds, breakers and alerts, the event log, and the actions of the board. Every route takes "
    "Airflow's own login, and shows only the DAGs that the caller may read. An action needs a reason and the right "
    "to edit the DAG."
)


def create_app(lifespan: Lifespan[FastAPI] | None) -> FastAPI:
    app = FastAPI(
        title="Airflow Healthcheck",
        description=_DESCRIPTION,
        version=__version__,
        lifespan=lifespan,
        dependencies=[Depends(get_user), Depends(refuse_other_sites)],
        # FastAPI's own routes for these would skip the login.
        openapi_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.include_router(assets.router)
    app.include_router(_needing_tables())
    app.add_api_route("/openapi.json", lambda: app.openapi() | {"servers": [{"url": "."}]}, include_in_schema=False)
    explain_refusals(app)
    return app


def _needing_tables() -> APIRouter:
    migrated = False

    def tables(session: SessionDep) -> None:
        nonlocal migrated
        if not migrated:
            require_tables(session)
            migrated = True

    router = APIRouter(dependencies=[Depends(tables)])
    for api in _API:
        router.include_router(api.router, prefix="/api/v1", responses=REFUSALS)
    for pages in _PAGES:
        router.include_router(pages.router, include_in_schema=False)
    return router
