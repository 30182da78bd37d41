"""Turning a template, or a request that cannot be served, into a response.

Everything that a template prints is escaped.
"""

from dataclasses import dataclass
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from sqlalchemy.orm import Session
from starlette.exceptions import HTTPException

from airflow_provider_healthcheck._airflow.permissions import SignedIn
from airflow_provider_healthcheck.alerts.server.silences import Silence, dags_made_for
from airflow_provider_healthcheck.alerts.server.views import count_undelivered, list_silences
from airflow_provider_healthcheck.backlogs.server.views import count_outstanding
from airflow_provider_healthcheck.board import formatting
from airflow_provider_healthcheck.board.links import Links
from airflow_provider_healthcheck.board.requests import PAGE_HEADERS, MonitorDep, NowDep, ViewerDep
from airflow_provider_healthcheck.board.status_style import arrival_style, gist, reported_status, status_style
from airflow_provider_healthcheck.breakers.server.reset import MayNotRunError
from airflow_provider_healthcheck.breakers.server.views import count_open_breakers
from airflow_provider_healthcheck.dependencies.server.views import count_open_waits
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.events.server.health import NotMigratedError
from airflow_provider_healthcheck.events.server.requests import NotFoundError
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.feeds.server.overview import STRIP_LENGTH
from airflow_provider_healthcheck.feeds.status.model import Status
from airflow_provider_healthcheck.models import explain_fault
from airflow_provider_healthcheck.reports.wording import (
    arrival_words,
    lasting,
    percent,
    points,
    quality_words,
    recovery_words,
)
from airflow_provider_healthcheck.server.actions import RefusedError
from airflow_provider_healthcheck.text import show_invisible

_templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
# For the API's description: what any route may answer, and what an action may also.
REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"description": "Not signed in."},
    403: {"description": "Not allowed."},
    404: {"description": "There is no such thing, or the caller may not read its DAG."},
    503: {"description": "The tables are not migrated."},
}
REFUSABLE: dict[int | str, dict[str, Any]] = {409: {"description": "It makes no sense now. Nothing was changed."}}
_STATUSES: dict[type[Exception], HTTPStatus] = {
    NotFoundError: HTTPStatus.NOT_FOUND,
    RefusedError: HTTPStatus.CONFLICT,
    MayNotRunError: HTTPStatus.FORBIDDEN,
    NotMigratedError: HTTPStatus.SERVICE_UNAVAILABLE,
}
_SIGN_IN = (
    "You are not signed in to Airflow, or your sign-in has run out. Sign in and try again. "
    "A program sends Airflow's token in the header 'Authorization: Bearer'."
)
_TITLES = {
    HTTPStatus.UNAUTHORIZED: "Sign in to see the board",
    HTTPStatus.UNPROCESSABLE_ENTITY: "This address cannot be understood",
    HTTPStatus.SERVICE_UNAVAILABLE: "The tables are not ready",
}


@dataclass(frozen=True)
class Attention:
    open_breakers: int
    backlogs: int
    waits: int
    failed_sends: int
    silences: list[Silence]

    def silence_of(self, **names: str) -> Silence | None:
        """The one that lasts longest of those on any of these, as in ``feed="claims", dag="claims"``."""
        covering = [silence for silence in self.silences if names.get(silence.scope) == silence.name]
        if set(names) == {"dag"}:
            covering += [silence for silence in self.silences if silence.covered_dag == names["dag"]]
        return max(covering, key=lambda silence: silence.until, default=None)


def needing_attention(session: Session, reader: SignedIn, now: datetime) -> Attention:
    return Attention(
        open_breakers=count_open_breakers(session, reader),
        backlogs=count_outstanding(session, reader),
        waits=count_open_waits(session, reader),
        failed_sends=count_undelivered(session, reader.dag_ids, reader.may_edit_connection),
        silences=list_silences(session, reader.dag_ids, now, reader.may_edit_connection),
    )


_templates.globals |= {"Control": Control, "Status": Status, "STRIP_LENGTH": STRIP_LENGTH}
_templates.globals |= {helper.__name__: helper for helper in (status_style, arrival_style, gist, reported_status, zip)}
_templates.filters |= {"visible": show_invisible, "exactly": describe_time, "as_time": datetime.fromisoformat}
_templates.filters |= {name: getattr(formatting, name) for name in formatting.__all__}
_templates.filters |= {
    words.__name__: words for words in (arrival_words, quality_words, recovery_words, lasting, percent, points)
}


def fill_template(template: str, /, **values: Any) -> str:
    return _templates.get_template(template).render(values)


def render(request: Request, template: str, status_code: int = 200, **values: Any) -> HTMLResponse:
    links = Links(request)
    values |= {name: getattr(links, name) for name in ("url", "airflow_url", "asset", "here", "task_url")}
    return HTMLResponse(fill_template(template, **values), status_code, PAGE_HEADERS)


@dataclass
class Page:
    """What every page is drawn with. A route takes it as ``PageDep``."""

    request: Request
    viewer: ViewerDep
    now: NowDep
    monitor: MonitorDep

    @property
    def stale(self) -> bool:
        return not self.monitor.running

    def whole(self, template: str, **values: Any) -> HTMLResponse:
        """For a template that extends ``layout.html``."""
        attention = needing_attention(self.viewer.session, self.viewer, self.now)
        return self.part(template, attention=attention, monitor=self.monitor, **values)

    def part(self, template: str, **values: Any) -> HTMLResponse:
        values["has_own_dag"] = lambda feed: bool(dags_made_for(self.viewer.session, [feed]))
        return render(self.request, template, viewer=self.viewer, now=self.now, stale=self.stale, **values)


PageDep = Annotated[Page, Depends(Page)]


def explain_refusals(app: FastAPI) -> None:
    for error in (*_STATUSES, HTTPException, RequestValidationError):
        app.add_exception_handler(error, _explain)


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        problems = [{"loc": p["loc"], "msg": explain_fault(p), "type": p["type"]} for p in error.errors()]
        text = " ".join(": ".join(map(str, [*problem["loc"][1:2], problem["msg"]])) for problem in problems[:3])
        return _respond(request, HTTPStatus.UNPROCESSABLE_ENTITY, text, problems)
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        text = _SIGN_IN if status is HTTPStatus.UNAUTHORIZED else error.detail
        return _respond(request, status, text, text)
    return _respond(request, _STATUSES[type(error)], str(error), str(error))


def _respond(request: Request, status: HTTPStatus, text: str, detail: object) -> Response:
    if request.url.path.startswith(Links(request).url("api/")) or "text/html" not in request.headers.get("Accept", ""):
        return JSONResponse({"detail": detail}, status)
    return render(
        request,
        "problem.html",
        status,
        title=_TITLES.get(status, status.phrase),
        detail=text,
        signed_in=status is not HTTPStatus.UNAUTHORIZED,
        temporary=status is HTTPStatus.SERVICE_UNAVAILABLE,
    )
