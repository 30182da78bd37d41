"""When a schedule fires in a time zone, given its holidays, and which of those slots a DAG run serves."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any, Protocol
from zoneinfo import ZoneInfo

from airflow_provider_healthcheck.feeds.schedules.cron import looks_like_cron
from airflow_provider_healthcheck.feeds.schedules.describe import describe_schedule
from airflow_provider_healthcheck.feeds.schedules.holidays import DaysOff, Holidays, OnHoliday, days_off
from airflow_provider_healthcheck.feeds.schedules.listed import looks_listed
from airflow_provider_healthcheck.feeds.schedules.local_time import DAY, describe_time, local_day, occurrences, utc
from airflow_provider_healthcheck.feeds.schedules.parse import cron_schedule, read_schedule
from airflow_provider_healthcheck.feeds.schedules.schedule import Schedule, Times, days_of

# 29 February falls on a given day of the week once in 28 years.
MOST_EMPTY_MONTHS = 30 * 12
SCHEDULED_RUN_TYPES = ("scheduled", "backfill")


class NoSlotError(Exception):
    """The run falls on a day when nothing is expected, so its tasks skip."""


class SlotMismatchError(ValueError):
    """The run names a time that is not one of the feed's slots."""


@dataclass(frozen=True)
class Calendar:
    """Every time that goes in or comes out is an aware one; those that come out are in UTC."""

    expression: str
    timezone: str
    holidays: Holidays = ()
    on_holiday: OnHoliday | None = None
    weeks_from: datetime | None = None
    """The local time that every other or Nth week is counted from."""

    @cached_property
    def schedule(self) -> Schedule:
        # A DAG's own cron is taken as Airflow takes it, though a feed might refuse it.
        is_cron = looks_like_cron(self.expression) and not looks_listed(self.expression)
        return (cron_schedule if is_cron else read_schedule)(self.expression)

    @property
    def cron(self) -> str | None:
        return self.schedule.cron

    @property
    def description(self) -> str:
        return describe_schedule(self.schedule)

    @property
    def several_a_day(self) -> bool:
        return self.schedule.several_a_day

    def is_holiday(self, day: date) -> bool:
        return day in self._days_off

    def on(self, day: date) -> tuple[datetime, ...]:
        """The slots of one local day."""
        times = self._month(day.replace(day=1)).get(day)
        return _firings(times, self.timezone, day) if times else ()

    def starting(self, instant: datetime) -> Iterator[datetime]:
        """Every slot at or after a time. Only a list of dates has an end."""
        latest = instant - datetime.resolution
        for day, times in self._days(instant, forward=True):
            for slot in _firings(times, self.timezone, day):
                if slot > latest:
                    yield (latest := slot)

    def between(self, first: datetime, last: datetime) -> Iterator[datetime]:
        """Both ends are included."""
        return takewhile(lambda slot: slot <= last, self.starting(first))

    def following(self, instant: datetime) -> datetime | None:
        return next(self.starting(instant + datetime.resolution), None)

    def preceding(self, instant: datetime) -> datetime | None:
        days = (_firings(times, self.timezone, day) for day, times in self._days(instant, forward=False))
        return next((slot for slots in days for slot in reversed(slots) if slot < instant), None)

    def is_slot(self, instant: datetime) -> bool:
        day = local_day(instant, self.timezone)
        return utc(instant) in self.on(day) or utc(instant) in self.on(day - DAY)

    def after(self, instant: datetime) -> datetime:
        if (slot := self.following(instant)) is None:
            raise NoSlotError(self.ran_out(instant))
        return slot

    def before(self, instant: datetime) -> datetime:
        if (slot := self.preceding(instant)) is None:
            raise NoSlotError(f"Nothing is expected before the first listed date, {self.schedule.listed[0].date()}.")
        return slot

    def at_or_before(self, instant: datetime) -> datetime:
        return self.before(instant + datetime.resolution)

    def around(self, slot: datetime) -> tuple[datetime, datetime]:
        """The slots on either side. Past the ends of a list, a week away stands in."""
        return self.preceding(slot) or slot - 7 * DAY, self.following(slot) or slot + 7 * DAY

    def ran_out(self, now: datetime) -> str | None:
        """What to tell a person, if no slot is left."""
        if not self.schedule.listed or self.following(now):
            return None
        return (
            f"The schedule's list of dates has run out: its last is {self.schedule.listed[-1].date()}, and no later "
            "delivery is watched for. Add the next dates, or set active to false."
        )

    def is_moved(self, slot: datetime) -> bool:
        """Whether the cron has no such slot, which is there only for what a holiday does by default."""
        if not (self.holidays and self.cron) or self.on_holiday:
            return False
        day = local_day(slot, self.timezone)
        return slot in self.on(day) and not self.schedule.is_a_cron_day(day)

    def moved_from(self, day: date) -> tuple[datetime, ...]:
        """The slots that stand in for those which the cron has on a holiday."""
        if not (self.is_holiday(day) and self.schedule.is_a_cron_day(day)):
            return ()
        counted = self.schedule.timings[0].counted_business_days
        way = ("next" if min(counted) > 0 else "previous") if counted else self._way(day)
        target = self._business_day(day, way)
        return () if self.schedule.is_a_cron_day(target) else self.on(target)

    @cached_property
    def _days_off(self) -> DaysOff:
        return days_off(self.holidays)

    @cached_property
    def _months(self) -> dict[date, dict[date, Times]]:
        return {}

    def _month(self, month: date) -> dict[date, Times]:
        """The days that have slots, in order."""
        if month not in self._months:
            days = {day: times for day, times in self._scheduled(month).items() if day not in self._days_off}
            self._months[month] = dict(sorted((self._moved_into(month) | days).items()))
        return self._months[month]

    def _scheduled(self, month: date) -> dict[date, Times]:
        return self.schedule.days_in(month, self._days_off.is_business_day, self.weeks_from)

    def _moved_into(self, month: date) -> dict[date, Times]:
        """Of two that would move to one day, the earlier has it."""
        if not self.holidays or not (self.on_holiday or self.schedule.is_weekly_or_rarer):
            return {}
        first = self._business_day(month - DAY, "previous").replace(day=1)
        last = self._business_day(days_of(month)[-1] + DAY, "next")
        moved: dict[date, Times] = {}
        while first <= last:
            for day, times in sorted(self._scheduled(first).items()):
                if day in self._days_off and (target := self._business_day(day, self._way(day))) != day:
                    moved.setdefault(target, times)
            first = days_of(first)[-1] + DAY
        return {day: times for day, times in moved.items() if day.replace(day=1) == month}

    def _way(self, holiday: date) -> OnHoliday:
        moves = self.schedule.is_weekly_or_rarer and holiday not in self._days_off.listed
        return self.on_holiday or ("next" if moves else "skip")

    def _business_day(self, day: date, way: str) -> date:
        while way != "skip" and not self._days_off.is_business_day(day):
            day += DAY if way == "next" else -DAY
        return day

    def _days(self, instant: datetime, *, forward: bool) -> Iterator[tuple[date, Times]]:
        # A clock change at midnight can push a slot into the next day, so start a day early.
        start = local_day(instant, self.timezone) - (DAY if forward else -DAY)
        for days in self._months_from(start.replace(day=1), forward):
            if forward:
                yield from (item for item in days.items() if item[0] >= start)
            else:
                yield from (item for item in reversed(days.items()) if item[0] <= start)

    def _months_from(self, month: date, forward: bool) -> Iterator[dict[date, Times]]:
        if self.schedule.listed:
            later = [listed for listed in self._listed_months if listed >= month]
            earlier = [listed for listed in reversed(self._listed_months) if listed <= month]
            yield from map(self._month, later if forward else earlier)
            return
        empty = 0
        while empty < MOST_EMPTY_MONTHS:
            yield (days := self._month(month))
            empty = 0 if days else empty + 1
            month = days_of(month)[-1] + DAY if forward else (month - DAY).replace(day=1)
        raise ValueError(f"The schedule {self.expression!r} fires only on holidays. Change it or the holidays.")

    @cached_property
    def _listed_months(self) -> list[date]:
        days = self.schedule.listed_days
        moved = (self._business_day(day, self._way(day)) for day in days if day in self._days_off)
        return sorted({day.replace(day=1) for day in (*days, *moved)})


@lru_cache(maxsize=4096)
def _firings(times: Times, timezone: str, day: date) -> tuple[datetime, ...]:
    if len(times) >= 24 and len({minute // 60 for minute in times}) == 24:
        # An hourly schedule follows elapsed time: it fires in a repeated hour, and not in a skipped one.
        return tuple(sorted(at for minute in times for at in occurrences(day, time(*divmod(minute, 60)), timezone)))
    return tuple(sorted({_once(day, minute, ZoneInfo(timezone)) for minute in times}))


def _once(day: date, minute: int, zone: ZoneInfo) -> datetime:
    """The later of a time that the clock repeats. One that it jumps over moves forward with it."""
    local = datetime(day.year, day.month, day.day, minute // 60, minute % 60, tzinfo=zone)
    return max(local.astimezone(UTC), local.replace(fold=1).astimezone(UTC))


@lru_cache(maxsize=4096)
def shared_calendar(
    schedule: str,
    timezone: str,
    holidays: Holidays = (),
    on_holiday: OnHoliday | None = None,
    start: datetime | None = None,
) -> Calendar:
    """One object for all feeds with the same schedule, so that each month is worked out once."""
    read = read_schedule(schedule)
    weeks_from = start.astimezone(ZoneInfo(timezone)).replace(tzinfo=None) if start and read.counts_weeks else None
    if read.counts_weeks and weeks_from is None:
        raise ValueError("It does not say which weeks. Give the feed a start: the date of one of its deliveries.")
    return Calendar(read.cron or schedule, timezone, holidays, on_holiday, weeks_from)


class ScheduledRun(Protocol):
    @property
    def run_type(self) -> Any: ...
    @property
    def logical_date(self) -> datetime | None: ...
    @property
    def run_after(self) -> datetime: ...
    @property
    def conf(self) -> dict[str, Any] | None: ...


def slot_served(calendar: Calendar, run: ScheduledRun, dag_schedule: str) -> datetime:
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
    if not is_date and calendar.is_slot(when):
        return when
    nearest = [describe_time(s, calendar.timezone) for s in (calendar.preceding(when), calendar.following(when)) if s]
    raise SlotMismatchError(
        f"slot: {text!r} does not name one slot of {calendar.cron or calendar.description!r}. The nearest "
        f"{'are' if nearest[1:] else 'is'} {' and '.join(nearest)}."
    )


def _scheduled_slot(calendar: Calendar, when: datetime, dag_schedule: str) -> datetime:
    if calendar.is_slot(when):
        return when
    day = local_day(when, calendar.timezone)
    slots = calendar.on(day)
    if not slots and _keeps_the_same_days(calendar, dag_schedule):
        # Such a DAG has no run on the day that the slot moved to.
        slots = calendar.moved_from(day)
        clock = when.astimezone(zone := ZoneInfo(calendar.timezone)).time()
        slots = tuple(slot for slot in slots if slot.astimezone(zone).time() == clock) or slots
    if not slots:
        holiday = ", a holiday" if calendar.is_holiday(day) else ""
        raise NoSlotError(calendar.ran_out(when) or f"Nothing is expected on {day}{holiday}.")
    if len(slots) > 1:
        raise SlotMismatchError(
            f"This run is for {describe_time(when, calendar.timezone)}, which is not a slot: the feed's schedule is "
            f"{calendar.cron or calendar.description!r} in {calendar.timezone} and the DAG's is {dag_schedule!r}. "
            "Make them the same, or use feed_dag."
        )
    return slots[0]


def _keeps_the_same_days(calendar: Calendar, dag_schedule: str) -> bool:
    with suppress(ValueError):
        timings = (*read_schedule(dag_schedule).timings, *calendar.schedule.timings)
        return calendar.cron is not None and len({replace(timing, times=frozenset()) for timing in timings}) == 1
    return False
