"""The slot that a run serves: a declared feed's, or the run itself for a check that stands alone."""

import logging
import re
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from airflow_provider_healthcheck.events.model import storable_name
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.listing import Render
from airflow_provider_healthcheck.feeds.schedules.calendar import (
    SCHEDULED_RUN_TYPES,
    Calendar,
    NoSlotError,
    ScheduledRun,
    SlotMismatchError,
)
from airflow_provider_healthcheck.feeds.schedules.local_time import DAY, utc
from airflow_provider_healthcheck.feeds.schedules.slots import Slot, plan_slot
from airflow_provider_healthcheck.feeds.state import Origin
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.names import LONGEST_NAME

_ANY_TIME = datetime(1900, 1, 1, tzinfo=UTC)
# Long enough for a file that set off a run just before midnight, and too short for that of the day before.
_TRIGGER_DELAY = timedelta(hours=12)
log = logging.getLogger(__name__)
SHORTEST_DAY = timedelta(hours=23)
_DATES = ("logical_date", "data_interval_start", "data_interval_end", "partition_date")
_SPELLINGS = {
    "ds": "%Y-%m-%d",
    "ds_nodash": "%Y%m%d",
    "ts": "%Y-%m-%dT%H:%M:%S+00:00",
    "ts_nodash": "%Y%m%dT%H%M%S",
    "ts_nodash_with_tz": "%Y%m%dT%H%M%S+0000",
}
_CHOSEN_BY_THE_RUN = re.compile(r"\{\{[^}]*\b(dag_run|run_id|ti|task_instance|triggering_asset_events|partition_key)\b")


def zone_of(dag: Any) -> str:
    zone = getattr(dag.timetable, "timezone", None) or dag.timezone
    return zone if isinstance(zone, str) else getattr(zone, "key", "UTC")


def run_slot(dag: Any, run: ScheduledRun, arrival: Arrival) -> Slot:
    at = utc(run.logical_date or run.run_after)
    timezone = zone_of(dag)
    cron = getattr(dag.timetable, "expression", None)
    calendar = getattr(dag.timetable, "calendar", None)
    if isinstance(calendar, Calendar):
        if calendar.preceding(at + datetime.resolution):
            return _on_calendar(calendar, at, arrival)
    elif isinstance(cron, str) and len(cron.split()) == 5:
        return _on_calendar(Calendar(cron, timezone), at, arrival)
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
    return bool(timed.can_be_scheduled) and not getattr(timed, "asset_condition", None)


def _on_calendar(calendar: Calendar, at: datetime, arrival: Arrival) -> Slot:
    """A run that is off the schedule shares the window of the scheduled run before it."""
    plan = partial(plan_slot, timezone=calendar.timezone, arrival=arrival, several_a_day=calendar.several_a_day)
    fired = calendar.at_or_before(at)
    scheduled = plan(fired, *calendar.around(fired))
    if fired == at:
        return scheduled
    own = plan(at, fired, calendar.around(at)[1])
    closes = max(scheduled.window_closes, own.give_up_at)
    return own.model_copy(update={"window_opens": scheduled.window_opens, "window_closes": closes})


class RunSlot(Record):
    """It can be handed to a trigger as JSON."""

    name: str
    slot: Slot
    backfill: bool = False
    declared: bool = True

    def event_fields(self, report: Record | None = None) -> dict[str, Any]:
        """The fields that tie an event to this slot, with a report as its details."""
        origin = Origin(backfill=self.backfill, undeclared=None if self.declared else self.slot)
        details = report.model_dump(mode="json", exclude_defaults=True) if report else {}
        details["origin"] = origin.model_dump(mode="json", exclude_defaults=True)
        return {"feed": self.name, "slot": self.slot.at, "details": details}


def resolve_run_slot(
    context: Mapping[str, Any], feed: Feed | None, name: str | None = None, arrival: Arrival | None = None
) -> RunSlot:
    """``name`` and ``arrival`` are a stand-alone check's own. The task skips when nothing is expected."""
    backfill = context["dag_run"].run_type == "backfill"
    if feed is not None:
        subject = RunSlot(name=feed.name, slot=_feed_slot(context, feed), backfill=backfill)
    else:
        name = name or f"{context['ti'].dag_id}.{context['ti'].task_id}"
        slot = run_slot(context["dag"], context["dag_run"], arrival or Arrival())
        subject = RunSlot(name=storable_name(name)[:LONGEST_NAME], slot=slot, backfill=backfill, declared=False)
    log.info("This run serves the %s slot of %s", subject.slot.describe(), subject.name)
    return subject


def _feed_slot(context: Mapping[str, Any], feed: Feed) -> Slot:
    if not feed.active:
        raise AirflowSkipException(f"Feed {feed.name!r} is not active.")
    try:
        return feed.slot_for(context)
    except NoSlotError as reason:
        raise AirflowSkipException(f"Feed {feed.name!r}: {reason}") from None
    except SlotMismatchError as error:
        raise AirflowFailException(f"Feed {feed.name!r}: {error}") from None


def own_renderer(fill: Callable[[str, Any], Any], context: Any, slot: Slot, pattern: Any, written: Any) -> Render:
    """``pattern`` is what ``written`` became in this run, and ``fill`` is the task's ``render_template``."""
    chosen = _is_the_runs_own(written, pattern, slot)

    def render(other: Slot, template: str) -> str:
        is_pattern = template == pattern
        if is_pattern and other is slot:
            return template
        if other is not slot and ((is_pattern and chosen) or _is_same_delivery(other, slot)):
            return ""
        if is_pattern and not isinstance(written, str):
            return template
        return str(fill(written if is_pattern else template, _as_in_run_of(other, context, slot)))

    return render


def _is_the_runs_own(written: Any, pattern: Any, slot: Slot) -> bool:
    """A path that the run or another task chose, or that spells out the run's date, needs no window."""
    if not isinstance(written, str):
        # A function, a DAG's parameter, or an item of a list that a group is mapped over, is still the author's own.
        if written is None or (not callable(written) and any(written.iter_references())):
            return True
        written = str(pattern)
    elif _CHOSEN_BY_THE_RUN.search(written):
        return True
    return not slot.several_a_day and re.search(slot.day.strftime(r"%Y[-/_]?%m[-/_]?%d"), written) is not None


def _is_same_delivery(other: Slot, slot: Slot) -> bool:
    """A manual run of a daily DAG has a scheduled run within hours of it, which is no rival for the day's file."""
    return not slot.several_a_day and abs(other.at - slot.at) < SHORTEST_DAY


def _as_in_run_of(other: Slot, context: Any, slot: Slot) -> dict[str, Any]:
    """The context with its dates moved to another slot, to see whether a template follows them."""
    if other is slot:
        return dict(context)
    moved = {key: context[key] + (other.at - slot.at) for key in _DATES if context.get(key)}
    stamp = utc(other.at)
    spelt = {key: stamp.strftime(spelling) for key, spelling in _SPELLINGS.items() if key in context}
    return {**context, **other.template_values(), **moved, **spelt}
