"""The deliveries of one slot, for the board and the REST API."""

from collections.abc import Collection
from datetime import datetime

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.corrections.model import FileChanges
from airflow_provider_healthcheck.corrections.server.watches import load_corrections
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.results import RowCounts
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.events.server.requests import Reader
from airflow_provider_healthcheck.feeds.deliveries import DELIVERY_KINDS, DeliveredFile, Delivery, deliveries_of
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.db.tables import event_table, watch_table

event, watch = event_table.c, watch_table.c


class DeliveryView(Record):
    number: int
    is_correction: bool
    passed: bool = Field(description="Whether it was handed on to the load.")
    arrived_at: datetime | None
    checked_at: datetime
    rows: RowCounts | None
    quarantine: str | None
    file_count: int
    size: int
    files: list[DeliveredFile]


class SlotDeliveries(Record):
    deliveries: list[DeliveryView] = Field(description="Those that were checked, oldest first.")
    changes: FileChanges | None = Field(description="How the files have since changed, if they have.")
    noticed_at: datetime | None = Field(description="Set while a correction has not been loaded.")
    watched_until: datetime | None = Field(description="Null if the slot is not watched, or no longer.")
    looked_at: datetime | None = Field(description="The latest look or, while the files change, the first to see that.")


def slot_deliveries(
    session: Session, feed: str, slot: datetime, kinds: Collection[EventKind] = DELIVERY_KINDS
) -> list[Delivery]:
    return deliveries_of(read_events(session, event.feed == feed, event.slot == slot, event.kind.in_(kinds)))


def describe_deliveries(
    session: Session, reader: Reader, feed: str, slot: datetime, *, every_file: bool
) -> SlotDeliveries:
    """A DAG that had the feed before may be one that the reader may not read."""

    def may_see(checked: Event | None) -> bool:
        return checked is None or reader.dag_ids is None or checked.dag_id in reader.dag_ids

    found = slot_deliveries(session, feed, slot, DELIVERY_KINDS if every_file else [EventKind.FILES_CHECKED])
    corrections = load_corrections(session, [(feed, slot)])[feed, slot]
    going_on = (watch.feed == feed, watch.slot == slot, watch.look_at.is_not(None))
    until, looked_at = session.execute(select(watch.until, watch.looked_at).where(*going_on)).first() or (None, None)
    return SlotDeliveries(
        deliveries=[
            DeliveryView(
                **delivery.record.model_dump(include={"rows", "quarantine", "file_count", "size"}),
                number=delivery.number,
                is_correction=delivery.is_correction,
                passed=delivery.passed_at is not None,
                arrived_at=delivery.arrived_at,
                checked_at=delivery.checks[-1].at,
                files=delivery.files,
            )
            for delivery in found
            if may_see(delivery.checks[-1])
        ],
        changes=corrections.changes if may_see(corrections.checked) else None,
        noticed_at=corrections.waiting.at if corrections.waiting else None,
        watched_until=until,
        looked_at=looked_at,
    )
