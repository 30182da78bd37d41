"""The slot of a check that has no feed: the run itself, on the DAG's schedule and clock."""

from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from airflow_provider_healthcheck.core.declarations.arrival import Arrival
from airflow_provider_healthcheck.core.timing.calendar import Calendar, shared_calendar
from airflow_provider_healthcheck.core.timing.local_time import DAY, utc
from airflow_provider_healthcheck.core.timing.serving import SCHEDULED_RUN_TYPES, Run
from airflow_provider_healthcheck.core.timing.slots import Slot, plan_slot

_ANY_TIME = datetime(1900, 1, 1, tzinfo=UTC)
# Long enough for a file that set off a run just before midnight, and too short for that of the day before.
_TRIGGER_DELAY = timedelta(hours=12)


def run_slot(dag: Any, run: Run, arrival: Arrival) -> Slot:
    at = utc(run.logical_date or run.run_after)
    zone = getattr(dag.timetable, "timezone", None) or dag.timezone
    timezone = zone if isinstance(zone, str) else getattr(zone, "key", "UTC")
    cron = getattr(dag.timetable, "expression", None)
    if isinstance(cron, str) and len(cron.split()) == 5:
        return _on_calendar(shared_calendar(cron, timezone), at, arrival)
    delta = getattr(dag.timetable, "delta", None)
    step = delta if isinstance(delta, timedelta) else DAY
    slot = plan_slot(at, at - step, at + step, timezone=timezone, arrival=arrival, several_a_day=step < DAY)
    if slot.several_a_day and run.run_type not in SCHEDULED_RUN_TYPES:
        # The scheduled run before it, whose window it shares, was at most one step earlier.
        return slot.model_copy(update={"window_opens": min(slot.window_opens, slot.previous)})
    return slot


def oldest_stand_in(dag: Any, run: Any, slot: Slot, *, has_feed: bool) -> datetime:
    """How old the files may be that an operator takes when the slot's window holds none."""
    if has_feed or run.run_type in SCHEDULED_RUN_TYPES:
        # A late run writes its files after its window.
        return utc(run.start_date or run.run_after)
    if _has_time_schedule(dag.timetable):
        return slot.window_opens
    if dag.schedule is None and run.run_type == "manual":
        # Nothing is ever due here, and a person asks about what is there.
        return _ANY_TIME
    return slot.at - _TRIGGER_DELAY


def _has_time_schedule(timetable: Any) -> bool:
    """Airflow says of a DAG that only assets set off, too, that it can be scheduled."""
    timed = getattr(timetable, "timetable", timetable)
    return bool(timed.can_be_scheduled) and not getattr(timed, "asset_triggered", False)


def _on_calendar(calendar: Calendar, at: datetime, arrival: Arrival) -> Slot:
    """A run that is off the schedule shares the window of the scheduled run before it."""
    plan = partial(plan_slot, timezone=calendar.timezone, arrival=arrival, several_a_day=calendar.several_a_day)
    fired = calendar.at_or_before(at)
    scheduled = plan(fired, calendar.before(fired), calendar.after(fired))
    if fired == at:
        return scheduled
    own = plan(at, fired, scheduled.next)
    closes = max(scheduled.window_closes, own.give_up_at)
    return own.model_copy(update={"window_opens": scheduled.window_opens, "window_closes": closes})
