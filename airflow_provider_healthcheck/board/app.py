"""The application that Airflow's API server mounts. A plugin's routes are open unless it closes them itself."""

from fastapi import APIRouter, Depends, FastAPI
from starlette.types import Lifespan

from airflow_provider_healthcheck import __version__
from airflow_provider_healthcheck._airflow.permissions import SessionDep, get_user
from airflow_provider_healthcheck.board import (
    alerts,
    backlogs,
    breakers,
    corrections,
    doctor,
    events,
    feeds,
    links,
    reports,
    waits,
)
from airflow_provider_healthcheck.board.rendering import REFUSALS, explain_refusals
from airflow_provider_healthcheck.board.requests import refuse_other_sites
from airflow_provider_healthcheck.events.server.health import require_tables
from airflow_provider_healthcheck.wizard.server import routes

_FEATURES = (waits, feeds, corrections, breakers, backlogs, alerts, events, reports, doctor, routes)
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
    app.include_router(links.router)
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
    router.include_router(alerts.silences_api, prefix="/api/v1", responses=REFUSALS)
    for feature in _FEATURES:
        router.include_router(feature.api, prefix="/api/v1", responses=REFUSALS)
        router.include_router(feature.pages, include_in_schema=False)
    return router
