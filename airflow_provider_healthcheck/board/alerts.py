"""The page and REST calls for alerts and silences."""

from functools import cache, partial
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Response, status
from pydantic import Field

from airflow_provider_healthcheck._airflow.permissions import SessionDep, SignedIn
from airflow_provider_healthcheck.alerts.message import AlertSubject
from airflow_provider_healthcheck.alerts.server import views
from airflow_provider_healthcheck.alerts.server.actions import end_silence, make_due, silence, try_now
from airflow_provider_healthcheck.alerts.server.silences import Silence
from airflow_provider_healthcheck.alerts.server.views import find_alerts
from airflow_provider_healthcheck.board.breakers import EditableBreakerDep, editable_breaker
from airflow_provider_healthcheck.board.rendering import REFUSABLE, PageDep
from airflow_provider_healthcheck.board.requests import ActingDep, EditableFeedDep, NowDep, ViewerDep, require
from airflow_provider_healthcheck.breakers.model import Scope
from airflow_provider_healthcheck.events.server.requests import Filters, Text, require_dag
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.actions import Done, Reasoned, SilenceRequest

api = APIRouter(tags=["Alerts"])
silences_api = APIRouter(tags=["Silences"])
pages = APIRouter()


class AlertQuery(Filters):
    undelivered: bool = Field(default=False, description="Only those whose sending is failing or was given up.")
    limit: int = Field(default=100, ge=1, le=1000)


class AlertList(Record):
    alerts: list[views.AlertView]


@api.get("/alerts")
def list_alerts(query: Annotated[AlertQuery, Query()], session: SessionDep, viewer: ViewerDep) -> AlertList:
    """The latest alerts, newest first, each with how its sending went."""
    return AlertList(alerts=find_alerts(session, viewer.dag_ids, viewer.may_edit_connection, **dict(query)))


def _may_send(viewer: SignedIn, dag_id: str | None, connection: str | None) -> bool:
    if dag_id or not connection:
        return bool(dag_id and viewer.may_edit(dag_id))
    if viewer.may_edit_connection(connection):
        return True
    hit = views.dags_hit_by(viewer.session, connection)
    return bool(hit) and all(map(viewer.may_edit, hit))


def _editable_alert(alert_id: Text, session: SessionDep, viewer: ViewerDep) -> views.AlertView:
    alert = views.find_alert(session, viewer.dag_ids, alert_id, viewer.may_edit_connection)
    right = f"DAG {alert.dag_id}" if alert.dag_id else f"connection {alert.connection}, or the DAGs that it has hit"
    require(_may_send(viewer, alert.dag_id, alert.connection), f"edit the {right}")
    return alert


@api.post("/alerts/{alert_id}/try-now", responses=REFUSABLE | {424: {"description": "It was tried, and failed again."}})
def try_alert_now(
    alert: Annotated[views.AlertView, Depends(_editable_alert)], request: Reasoned, acting: ActingDep, viewer: ViewerDep
) -> Done:
    """Send a failing alert at once. If its channel accepts it, the caller's other failing alerts to it follow."""
    tried = try_now(acting, alert, request)
    if tried.sent_to is None:
        if tried.attempts > alert.attempts and tried.next_attempt_at:
            raise HTTPException(status.HTTP_424_FAILED_DEPENDENCY, f"It is still not delivered. {tried.detail}")
        make_due(acting.session, [alert.id], acting.now)
        return Done(message="It is not delivered yet, as its channel is busy. The Alerts page will show how it goes.")
    may_send = cache(partial(_may_send, viewer))
    failing = find_alerts(acting.session, viewer.dag_ids, viewer.may_edit_connection, undelivered=True, limit=1000)
    alike = [
        other.id for other in failing if other.channel == tried.sent_to and may_send(other.dag_id, other.connection)
    ]
    make_due(acting.session, alike, acting.now)
    return Done(message=f"{tried.sent_to} accepted it.")


class Silences(Record):
    silences: list[Silence]


def _dag(dag_id: Text, viewer: ViewerDep) -> AlertSubject:
    require_dag(viewer, dag_id)
    require(viewer.may_edit(dag_id), f"edit the DAG {dag_id}")
    return AlertSubject(dag_id=dag_id)


def _breaker(breaker: EditableBreakerDep) -> AlertSubject:
    return AlertSubject(dag_id=breaker.name) if breaker.scope is Scope.DAG else AlertSubject(connection=breaker.name)


def _silenced_breaker(key: Text, session: SessionDep, viewer: ViewerDep) -> AlertSubject:
    """A connection's silence can outlast its breaker's evidence, which is what ties the breaker to any DAG."""
    scope, _, name = key.partition(":")
    if scope == Scope.CONNECTION and name and viewer.may_edit_connection(name):
        return AlertSubject(connection=name)
    return _breaker(editable_breaker(key, session, viewer))


DagSubject = Annotated[AlertSubject, Depends(_dag)]
BreakerSubject = Annotated[AlertSubject, Depends(_breaker)]


@silences_api.get("/silences")
def list_silences(session: SessionDep, viewer: ViewerDep, now: NowDep) -> Silences:
    """The silences in force, the one that ends soonest first."""
    return Silences(silences=views.list_silences(session, viewer.dag_ids, now, viewer.may_edit_connection))


@silences_api.post("/feeds/{name:path}/silence", responses=REFUSABLE)
def silence_feed(feed: EditableFeedDep, request: SilenceRequest, acting: ActingDep) -> Done:
    """Send no alert about this feed, or the DAG that was made for it, until a time. Its statuses go on changing."""
    return silence(acting, AlertSubject(feed=feed.name, dag_id=feed.dag_id), request, feed.timezone)


@silences_api.post("/feeds/{name:path}/unsilence", responses=REFUSABLE)
def unsilence_feed(feed: EditableFeedDep, request: Reasoned, acting: ActingDep) -> Done:
    """End this feed's silence now."""
    return end_silence(acting, AlertSubject(feed=feed.name, dag_id=feed.dag_id), request)


@silences_api.post("/dags/{dag_id}/silence", responses=REFUSABLE)
def silence_dag(subject: DagSubject, request: SilenceRequest, acting: ActingDep) -> Done:
    """Send no alert about this DAG, its feeds or its breaker until a time."""
    return silence(acting, subject, request)


@silences_api.post("/dags/{dag_id}/unsilence", responses=REFUSABLE)
def unsilence_dag(subject: DagSubject, request: Reasoned, acting: ActingDep) -> Done:
    """End this DAG's silence now."""
    return end_silence(acting, subject, request)


@silences_api.post("/breakers/{key:path}/silence", responses=REFUSABLE)
def silence_breaker(subject: BreakerSubject, request: SilenceRequest, acting: ActingDep) -> Done:
    """Send no alert about the DAG or the connection that this breaker guards until a time."""
    return silence(acting, subject, request)


@silences_api.post("/breakers/{key:path}/unsilence", responses=REFUSABLE)
def unsilence_breaker(
    subject: Annotated[AlertSubject, Depends(_silenced_breaker)], request: Reasoned, acting: ActingDep
) -> Done:
    """End the silence on what this breaker guards now."""
    return end_silence(acting, subject, request)


@pages.get("/alerts")
def alerts_page(page: PageDep, session: SessionDep) -> Response:
    alerts = partial(find_alerts, session, page.viewer.dag_ids, page.viewer.may_edit_connection)
    undelivered = alerts(undelivered=True)
    listed = {alert.id for alert in undelivered}
    latest = [alert for alert in alerts() if alert.id not in listed]
    may_send = cache(partial(_may_send, page.viewer))
    return page.whole("alerts.html", undelivered=undelivered, latest=latest, may_send=may_send)
