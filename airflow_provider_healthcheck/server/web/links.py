"""Addresses within the board and within Airflow, under whatever path Airflow is served from."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

from fastapi import Request

from airflow_provider_healthcheck.core.breakers.model import Failure
from airflow_provider_healthcheck.core.events import Event
from airflow_provider_healthcheck.core.status.model import TaskRef
from airflow_provider_healthcheck.server.web.assets import VERSION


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
