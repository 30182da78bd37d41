"""The checks of ``airflow healthcheck doctor`` as a page and as REST calls, for those who have no shell."""

from fastapi import APIRouter, Depends, HTTPException, Response, status

from airflow_provider_healthcheck._airflow.logs import audit
from airflow_provider_healthcheck._airflow.permissions import SessionDep
from airflow_provider_healthcheck.alerts.server.channels import send_test
from airflow_provider_healthcheck.alerts.server.routes import channels_in_use
from airflow_provider_healthcheck.board.rendering import PageDep
from airflow_provider_healthcheck.board.requests import ActingDep, NowDep, ViewerDep, require
from airflow_provider_healthcheck.events.server.requests import NotFoundError, Text
from airflow_provider_healthcheck.server.actions import Done, Reasoned
from airflow_provider_healthcheck.server.doctor import ROUTE, Examination, examine_installation


def _sees_everything(viewer: ViewerDep) -> None:
    """The checks name every DAG's feeds, connections and channels."""
    require(viewer.sees_everything, "read every DAG, and the events that belong to no DAG")


api = APIRouter(tags=["Doctor"], dependencies=[Depends(_sees_everything)])
pages = APIRouter(dependencies=[Depends(_sees_everything)])


class RouteTestRequest(Reasoned):
    channel: Text


@api.get("/doctor")
def get_examination(session: SessionDep, now: NowDep) -> Examination:
    """Check the tables, Airflow's version, the loop, the declarations, the connections and the channels."""
    return examine_installation(session, now, send_tests=False)


@api.post("/doctor/test-alert", responses={424: {"description": "The channel did not accept it."}})
def send_route_test(request: RouteTestRequest, viewer: ViewerDep, acting: ActingDep) -> Done:
    """Send a test message to a channel that a feed or a DAG names."""
    if request.channel not in channels_in_use(acting.session, acting.now):
        raise NotFoundError(f"No feed or DAG sends alerts to {request.channel!r}.")
    require(viewer.may_edit_connection(request.channel), f"edit the connection {request.channel}")
    audit(acting.session, "healthcheck_test_alert", None, f"{request.channel}: {request.reason}", acting.actor)
    acting.session.commit()
    if not (sent := send_test(request.channel)).accepted:
        raise HTTPException(status.HTTP_424_FAILED_DEPENDENCY, sent.detail)
    return Done(message=sent.detail)


@pages.get("/doctor")
def doctor_page(page: PageDep, session: SessionDep) -> Response:
    # Every page fetches itself again for its masthead. That must not ask a secrets backend for every connection.
    is_visit = "text/html" in page.request.headers.get("Accept", "")
    found = get_examination(session, page.now) if is_visit else Examination(ok=False, checks=[], limits=[])
    return page.whole("doctor.html", checks=found.checks, limits=found.limits, route=ROUTE)
