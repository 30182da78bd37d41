"""Turning a template into a response. Everything that a template prints is escaped."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from airflow_provider_healthcheck.core.checks import Control
from airflow_provider_healthcheck.core.status.model import Status
from airflow_provider_healthcheck.core.timing.local_time import describe_time
from airflow_provider_healthcheck.core.visible import show_invisible
from airflow_provider_healthcheck.server.queries.attention import needing_attention
from airflow_provider_healthcheck.server.queries.summaries import STRIP_LENGTH
from airflow_provider_healthcheck.server.web import formatting
from airflow_provider_healthcheck.server.web.dependencies import MonitorDep, NowDep, ViewerDep
from airflow_provider_healthcheck.server.web.guards import PAGE_HEADERS
from airflow_provider_healthcheck.server.web.links import Links
from airflow_provider_healthcheck.server.web.looks import gist, holds_up_its_run, look, reported_status

_templates = Environment(
    loader=FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {"Control": Control, "Status": Status, "STRIP_LENGTH": STRIP_LENGTH}
_templates.globals |= {helper.__name__: helper for helper in (look, gist, holds_up_its_run, reported_status, zip)}
_templates.filters |= {"visible": show_invisible, "exactly": describe_time, "as_time": datetime.fromisoformat}
_templates.filters |= {name: getattr(formatting, name) for name in formatting.__all__}


def render(request: Request, template: str, status_code: int = 200, **values: Any) -> HTMLResponse:
    links = Links(request)
    values |= {name: getattr(links, name) for name in ("url", "airflow_url", "asset", "here", "task_url")}
    return HTMLResponse(_templates.get_template(template).render(values), status_code, PAGE_HEADERS)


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
        return render(self.request, template, viewer=self.viewer, now=self.now, stale=self.stale, **values)


PageDep = Annotated[Page, Depends(Page)]
