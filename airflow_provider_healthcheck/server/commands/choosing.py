"""Turning what a person types for ``--slot`` into the slots that it may mean."""

from datetime import date, datetime

from sqlalchemy import ColumnElement

from airflow_provider_healthcheck.core.timing.local_time import instants
from airflow_provider_healthcheck.server.actions.requests import RefusedError
from airflow_provider_healthcheck.server.db.tables.feeds import slot_table

MOST_SLOTS = 2000


def slots_meant(text: str, timezone: str) -> ColumnElement[bool]:
    try:
        if len(text) <= len("2027-01-04"):
            return slot_table.c.day == date.fromisoformat(text)
        time = datetime.fromisoformat(text)
    except ValueError:
        raise RefusedError(f"--slot: {text!r} is not a date or time. Write 2027-01-04 or 2027-01-04T06:30.") from None
    return slot_table.c.slot.in_([time] if time.tzinfo else instants(time.date(), time.time(), timezone))
