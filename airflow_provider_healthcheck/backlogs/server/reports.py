"""The latest report on each outbox and Firehose stream, whether or not anything is outstanding there."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from pydantic import Field
from sqlalchemy import or_, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.backlogs.model import FIREHOSE_KINDS, of_its_team
from airflow_provider_healthcheck.events.model import Event, EventKind, stable_id
from airflow_provider_healthcheck.events.server.log import event_from_row
from airflow_provider_healthcheck.events.server.requests import Reader, readable
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.names import for_team
from airflow_provider_healthcheck.server.db.tables import event_table, report_table
from airflow_provider_healthcheck.server.db.writes import upsert

REPORT_KINDS = (EventKind.DELIVERY_REPORTED, *FIREHOSE_KINDS)
report = report_table.c


def record_reports(session: Session, events: Sequence[Event]) -> None:
    """``events`` are oldest first, but may be older than what is already kept."""
    rows = {row["key"]: row for row in (_row(e) for e in events if e.dag_id and e.kind in REPORT_KINDS)}
    if rows:
        kept = dict(session.execute(select(report.key, report.at).where(report.key.in_(rows))).all())
        upsert(session, report_table, [row for key, row in rows.items() if row["at"] >= kept.get(key, row["at"])])


def _row(event: Event) -> dict[str, Any]:
    subject, outstanding = _reported(event)
    fields = {"kind": event.kind, "dag_id": event.dag_id, "event_id": event.id, "at": event.at}
    return {"key": stable_id(event.kind, of_its_team(event, subject)), "outstanding": outstanding, **fields}


def _reported(event: Event) -> tuple[object, int]:
    """What it is about, and how much is outstanding. DAGs may share an outbox or a stream."""
    details = event.details
    if event.kind is EventKind.DELIVERY_REPORTED:
        return details["outbox"], details["waiting"]
    if event.kind is EventKind.FIREHOSE_REPLAYED:
        return details["stream"], sum(details["left_out"].values())
    # A clean triage of a later window says nothing about the failures before it, so it replaces none.
    failures = details["records"] + details["undecodable"]
    return (details["stream"], failures > 0), failures


class StreamReports(Record):
    failures: Event = Field(
        description="The latest triage to find failures that were not replayed, or else the latest."
    )
    replay: Event | None = Field(description="The replay since, if there was one.")

    @property
    def needs_replay(self) -> bool:
        if self.replay:
            done = self.replay.details
            return any(done["left_out"].values()) or bool(done.get("refusal") or done.get("outside_window"))
        return bool(self.failures.details["records"] or self.failures.details["undecodable"])


class LatestReports(Record):
    outboxes: list[Event] = Field(description="The latest report on those with documents waiting, or used lately.")
    streams: list[StreamReports] = Field(description="Those with failures, and any triaged in the last 7 days.")


def latest_reports(session: Session, reader: Reader, since: datetime) -> LatestReports:
    wanted = or_(report.at > since, report.outstanding > 0, report.kind == EventKind.FIREHOSE_REPLAYED)
    query = select(event_table).join(report_table, report.event_id == event_table.c.id)
    query = query.where(report.kind.in_(REPORT_KINDS), wanted, readable(reader, report.dag_id))
    events = [
        event_from_row(row).model_copy(update={"error": None})
        for row in session.execute(query.order_by(report.at.desc()))
    ]
    outboxes = [event for event in events if event.kind is EventKind.DELIVERY_REPORTED]
    return LatestReports(outboxes=outboxes, streams=_streams(events))


def _streams(newest_first: list[Event]) -> list[StreamReports]:
    replays = {_stream_of(e): e for e in newest_first if e.kind is EventKind.FIREHOSE_REPLAYED}
    streams: dict[str, StreamReports] = {}
    for triage in (event for event in newest_first if event.kind is EventKind.FIREHOSE_FAILURES):
        name = _stream_of(triage)
        replay = replays.get(name)
        stream = StreamReports(failures=triage, replay=replay if replay and replay.at > triage.at else None)
        if name not in streams or stream.needs_replay:
            streams[name] = stream
    return list(streams.values())


def _stream_of(event: Event) -> str:
    return for_team(event.details["stream"], event.details.get("team"))
