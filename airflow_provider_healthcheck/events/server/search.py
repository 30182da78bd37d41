"""The event log, newest first, a page at a time."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator
from sqlalchemy import ColumnElement, Row, and_, case, or_, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.breakers.server.views import visible_connections
from airflow_provider_healthcheck.errors.diagnosis import ErrorKind, Side
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.server.log import event_from_row
from airflow_provider_healthcheck.events.server.requests import Filters, Reader, Text, Time, readable
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.db.tables import event_table

HIDDEN_ERROR = "(Hidden: it takes the right to read this DAG's task logs.)"
LARGEST_PAGE = 1000
_EPOCH = datetime.fromtimestamp(0, UTC)
_OF_BREAKERS = [kind for kind in EventKind if kind.startswith("breaker.")]

event = event_table.c
# A profile can be 100 KB, so it is listed only for someone who asks for that kind.
_DETAILS = case((event.kind == EventKind.CONTENT_PROFILED, "{}"), else_=event.details).label("details")
_WITHOUT_PROFILES = [_DETAILS if column is event.details else column for column in event]


class EventFilters(Filters):
    feed: Text | None = None
    slot: Time | None = None
    dag_id: Text | None = None
    kind: EventKind | None = None
    error_kind: ErrorKind | None = None
    side: Side | None = None
    since: Time | None = Field(default=None, description="From this time on. In UTC unless it has an offset.")
    until: Time | None = Field(default=None, description="Before this time.")

    @field_validator("until")
    @classmethod
    def _after_since(cls, until: datetime | None, info: ValidationInfo) -> datetime | None:
        if until and (since := info.data.get("since")) and since >= until:
            raise ValueError(
                f"The period must end after it starts, but it is from {since:%Y-%m-%d %H:%M} "
                f"to before {until:%Y-%m-%d %H:%M} UTC."
            )
        return until


class EventQuery(EventFilters):
    limit: int = Field(default=50, ge=1, le=LARGEST_PAGE)
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,17}-[0-9]{1,18}$")] | None = Field(
        default=None, description="The next_cursor of the page before."
    )


class EventPage(Record):
    events: list[Event]
    next_cursor: str | None


def find_events(session: Session, reader: Reader, query: EventQuery) -> EventPage:
    columns = event if query.kind is EventKind.CONTENT_PROFILED else _WITHOUT_PROFILES
    found = select(*columns).where(_visible(session, reader), *_matching(query))
    rows = session.execute(found.order_by(event.at.desc(), event.position.desc()).limit(query.limit + 1)).all()
    page, may_read_logs = rows[: query.limit], cache(reader.may_read_logs)
    events = [_within_reach(event_from_row(row), reader) for row in page]
    return EventPage(
        events=[_hide_error(e) if e.error and e.dag_id and not may_read_logs(e.dag_id) else e for e in events],
        next_cursor=_cursor(page[-1]) if len(rows) > len(page) else None,
    )


def newer_cursor(session: Session, reader: Reader, query: EventQuery) -> str | None:
    """The cursor of the page before this one, or ``None`` if that is the first."""
    if query.cursor is None:
        return None
    at, position = _read_cursor(query.cursor)
    matching = _matching(query.model_copy(update={"cursor": None}))
    newer = select(event.at, event.position).where(_visible(session, reader), *matching)
    newer = newer.where(event.at >= at, or_(event.at > at, event.position >= position))
    row = session.execute(newer.order_by(event.at, event.position).offset(query.limit).limit(1)).first()
    return _cursor(row) if row else None


def every_event(session: Session, reader: Reader, filters: EventFilters) -> Iterator[list[Event]]:
    """Holds no connection between pages, as whoever takes them may be slow."""
    query = EventQuery(**dict(filters), limit=LARGEST_PAGE)
    while True:
        with session:
            page = find_events(session, reader, query)
        yield page.events
        if page.next_cursor is None:
            return
        query = query.model_copy(update={"cursor": page.next_cursor})


def _visible(session: Session, reader: Reader) -> ColumnElement[bool]:
    beyond_dags: ColumnElement[bool] = event.dag_id.is_(None)
    if not reader.sees_beyond_dags:
        connections = visible_connections(session, reader)
        beyond_dags = and_(beyond_dags, event.kind.in_(_OF_BREAKERS), event.connection.in_(connections))
    return or_(readable(reader, event.dag_id), beyond_dags)


def _within_reach(shown: Event, reader: Reader) -> Event:
    """The opening of a connection's breaker holds the failures and the routes of every DAG that it concerns."""
    if shown.dag_id or "evidence" not in shown.details or reader.dag_ids is None or reader.sees_beyond_dags:
        return shown
    details = {key: value for key, value in shown.details.items() if key != "alerts"}
    details["evidence"] = [failure for failure in details["evidence"] if failure["dag_id"] in reader.dag_ids]
    return shown.model_copy(update={"details": details})


def _matching(query: EventQuery) -> Iterator[ColumnElement[bool]]:
    for name in ("feed", "slot", "dag_id", "kind", "error_kind", "side"):
        if (value := getattr(query, name)) is not None:
            yield event[name] == value
    if query.since:
        yield event.at >= query.since
    if query.until:
        yield event.at < query.until
    if query.cursor:
        at, position = _read_cursor(query.cursor)
        yield event.at <= at
        yield or_(event.at < at, event.position < position)


def _read_cursor(cursor: str) -> tuple[datetime, int]:
    microseconds, position = map(int, cursor.split("-"))
    return _EPOCH + timedelta(microseconds=microseconds), position


def _cursor(row: Row[*tuple[Any, ...]]) -> str:
    return f"{(row.at - _EPOCH) // timedelta.resolution}-{row.position}"


def _hide_error(shown: Event) -> Event:
    return shown.model_copy(update={"error": HIDDEN_ERROR})
