"""The event log as a page, as JSON and as a CSV file that a spreadsheet opens as text."""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import StreamingResponse

from airflow_provider_healthcheck._airflow.permissions import SessionDep
from airflow_provider_healthcheck.board.exports import BYTE_ORDER_MARK, csv_lines
from airflow_provider_healthcheck.board.rendering import PageDep
from airflow_provider_healthcheck.board.requests import PAGE_HEADERS, MonitorDep, ViewerDep
from airflow_provider_healthcheck.errors.diagnosis import ErrorKind, Side
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server import search
from airflow_provider_healthcheck.events.server.health import MonitorHealth
from airflow_provider_healthcheck.events.server.search import EventFilters, EventPage, EventQuery, find_events
from airflow_provider_healthcheck.feeds.server.slots import zones_of

_SUBJECT = ("feed", "slot", "control", "dag_id", "run_id", "task_id", "try_number", "map_index", "connection")
_DIAGNOSIS = {"error_kind": "kind", "cause": "cause", "side": "side", "advice": "advice"}
COLUMNS = ("at", "kind", *_SUBJECT, "actor", "message", *_DIAGNOSIS, "error", "details", "id", "version")
api = APIRouter(tags=["Events"])
pages = APIRouter()


def as_csv(pages: Iterable[list[Event]]) -> Iterator[str]:
    yield BYTE_ORDER_MARK + csv_lines([COLUMNS])
    for events in pages:
        yield csv_lines(map(_row, events))


def _row(event: Event) -> list[object]:
    fields = event.model_dump(mode="json")
    diagnosis = fields["diagnosis"] or {}
    fields |= {column: diagnosis.get(key) for column, key in _DIAGNOSIS.items()}
    fields["details"] = json.dumps(fields["details"], ensure_ascii=False) if fields["details"] else None
    return [fields[column] for column in COLUMNS]


class CsvResponse(StreamingResponse):
    media_type = "text/csv"


@api.get("/events")
def list_events(query: Annotated[EventQuery, Query()], session: SessionDep, viewer: ViewerDep) -> EventPage:
    """One page of the log, newest first. Error text is given only to those who may read the DAG's task logs."""
    return search.find_events(session, viewer, query)


@api.get("/events.csv", response_class=CsvResponse)
def export_events(filters: Annotated[EventFilters, Query()], session: SessionDep, viewer: ViewerDep) -> CsvResponse:
    """Every event that matches, streamed. A cell that a spreadsheet would run as a formula starts with a quote."""
    headers = PAGE_HEADERS | {"Content-Disposition": 'attachment; filename="healthcheck-events.csv"'}
    return CsvResponse(as_csv(search.every_event(session, viewer, filters)), headers=headers)


@api.get("/monitor")
def get_monitor(monitor: MonitorDep) -> MonitorHealth:
    """Whether the collector and the monitor are running. Poll it from outside: a dead API server cannot say so."""
    return monitor


@pages.get("/events")
def events_page(query: Annotated[EventQuery, Query()], page: PageDep, session: SessionDep) -> Response:
    choices = {"kinds": EventKind, "error_kinds": ErrorKind, "sides": Side}
    exported = query.model_dump(exclude={"limit", "cursor"})
    log = find_events(session, page.viewer, query)
    zones = zones_of(session, {event.feed for event in log.events})
    newer = search.newer_cursor(session, page.viewer, query)
    return page.whole("events.html", query=query, log=log, newer=newer, zones=zones, exported=exported, **choices)
