"""Which slot a DAG run serves."""

from datetime import date, datetime
from typing import Any, Protocol
from zoneinfo import ZoneInfo

from airflow_provider_healthcheck.core.timing.calendar import Calendar
from airflow_provider_healthcheck.core.timing.local_time import describe_time, local_day, utc

SCHEDULED_RUN_TYPES = ("scheduled", "backfill")


class Run(Protocol):
    run_type: Any
    logical_date: datetime | None
    run_after: datetime
    conf: dict[str, Any] | None


class NoSlotError(Exception):
    """The run falls on a day when nothing is expected, so its tasks skip."""


class SlotMismatchError(ValueError):
    """The run names a time that is not one of the feed's slots."""


def slot_served(calendar: Calendar, run: Run, dag_schedule: str) -> datetime:
    when = utc(run.logical_date or run.run_after)
    if run.run_type in SCHEDULED_RUN_TYPES:
        return _scheduled_slot(calendar, when, dag_schedule)
    if (named := (run.conf or {}).get("slot")) is not None:
        return named_slot(calendar, str(named))
    return calendar.at_or_before(when)


def named_slot(calendar: Calendar, text: str) -> datetime:
    """The slot that a person means by a local date, or by an ISO time with or without an offset."""
    try:
        parsed = datetime.fromisoformat(text.strip())
    except ValueError:
        raise SlotMismatchError(
            f"slot: {text!r} is not a date or time. Write 2027-01-04 or 2027-01-04T06:30."
        ) from None
    when = utc(parsed if parsed.tzinfo else parsed.replace(tzinfo=ZoneInfo(calendar.timezone), fold=1))
    is_date = len(text.strip()) <= len(date.min.isoformat())
    slots = calendar.on(parsed.date() if is_date else local_day(when, calendar.timezone))
    if is_date and len(slots) == 1:
        return slots[0]
    if not is_date and calendar.at_or_before(when) == when:
        return when
    nearest = " and ".join(describe_time(s, calendar.timezone) for s in (calendar.before(when), calendar.after(when)))
    raise SlotMismatchError(f"slot: {text!r} does not name one slot of {calendar.cron!r}. The nearest are {nearest}.")


def _scheduled_slot(calendar: Calendar, when: datetime, dag_schedule: str) -> datetime:
    if calendar.at_or_before(when) == when:
        return when
    day = local_day(when, calendar.timezone)
    slots = calendar.on(day)
    if not slots:
        raise NoSlotError(f"Nothing is expected on {day}{', a holiday' if calendar.is_holiday(day) else ''}.")
    if len(slots) > 1:
        raise SlotMismatchError(
            f"This run is for {describe_time(when, calendar.timezone)}, which is not a slot: the feed's schedule is "
            f"{calendar.cron!r} in {calendar.timezone} and the DAG's is {dag_schedule}. Make them the same, or use "
            "feed_dag."
        )
    return slots[0]
