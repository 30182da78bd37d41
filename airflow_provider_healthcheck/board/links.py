"""Addresses within the board and within Airflow, and the board's styles and scripts."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

from airflow_provider_healthcheck.breakers.model import Failure
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.feeds.status.model import TaskRef

STATIC_FOLDER = Path(__file__).parent / "static"
_files = StaticFiles(directory=STATIC_FOLDER)
# Part of every address, so that browsers may keep the files for good and still see an upgrade.
VERSION = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(STATIC_FOLDER.iterdir()))).hexdigest()[:12]
router = APIRouter(include_in_schema=False)


@router.get("/static/{version}/{name}")
async def asset(request: Request, name: str) -> Response:
    response = await _files.get_response(name, request.scope)
    response.headers["Cache-Control"] = "private, max-age=31536000, immutable"
    return response


@dataclass(frozen=True)
class Links:
    request: Request

    def url(self, path: str, /, *names: str, **query: object) -> str:
        return _address(self.request.scope["root_path"], path, names, query)

    def airflow_url(self, path: str, /, *names: str, **query: object) -> str:
        return _address(self.request.scope["root_path"].rpartition("/")[0], path, names, query)

    def asset(self, name: str) -> str:
        return self.url("static", VERSION, name)

    def here(self, **changes: object) -> str:
        """This page with some of its query changed; ``None`` removes a key."""
        return "?" + _query({**self.request.query_params, **changes})

    def task_url(self, task: TaskRef | Event | Failure) -> str:
        mapped = ("mapped", str(task.map_index)) if task.map_index not in (None, -1) else ()
        names = (str(task.dag_id), "runs", str(task.run_id), "tasks", str(task.task_id), *mapped)
        return self.airflow_url("dags", *names, try_number=getattr(task, "try_number", None) or None)


def _address(root: str, path: str, names: tuple[str, ...], query: Mapping[str, object]) -> str:
    address, asked = "/".join([root, path, *(quote(name, safe="") for name in names)]), _query(query)
    return f"{address}?{asked}" if asked else address


def _query(query: Mapping[str, object]) -> str:
    return urlencode({name: _as_text(value) for name, value in query.items() if value not in (None, "")})


def _as_text(value: object) -> object:
    return value.astimezone(UTC).isoformat().replace("+00:00", "Z") if isinstance(value, datetime) else value
