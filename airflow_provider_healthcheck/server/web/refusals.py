"""A request that cannot be served: JSON for the REST API, and a page that says what to do for a person."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from airflow_provider_healthcheck.server.actions.requests import RefusedError
from airflow_provider_healthcheck.server.breakers.reset import CannotResetError
from airflow_provider_healthcheck.server.queries.asking import NotFoundError
from airflow_provider_healthcheck.server.queries.monitor import NotMigratedError
from airflow_provider_healthcheck.server.web.links import Links
from airflow_provider_healthcheck.server.web.rendering import render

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
    CannotResetError: HTTPStatus.CONFLICT,
    NotMigratedError: HTTPStatus.SERVICE_UNAVAILABLE,
}
_TITLES = {
    HTTPStatus.UNAUTHORIZED: "Sign in to see the board",
    HTTPStatus.UNPROCESSABLE_ENTITY: "This address cannot be understood",
    HTTPStatus.SERVICE_UNAVAILABLE: "One step is left: migrate the database",
}


def explain_refusals(app: FastAPI) -> None:
    for error in (*_STATUSES, HTTPException, RequestValidationError):
        app.add_exception_handler(error, _explain)


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        problems = [
            {"loc": p["loc"], "msg": p["msg"].removeprefix("Value error, "), "type": p["type"]} for p in error.errors()
        ]
        text = " ".join(f"{problem['loc'][1:2] and problem['loc'][1]}: {problem['msg']}." for problem in problems[:3])
        return _respond(request, HTTPStatus.UNPROCESSABLE_ENTITY, text, problems)
    if isinstance(error, HTTPException):
        return _respond(request, HTTPStatus(error.status_code), error.detail, error.detail)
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
