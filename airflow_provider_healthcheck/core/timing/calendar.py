"""The firings of a cron schedule in a time zone, at the same instants as Airflow's own cron timetable."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property, lru_cache

from croniter import CroniterBadDateError, croniter

from airflow_provider_healthcheck.core.timing.days_off import Holidays, days_off
from airflow_provider_healthcheck.core.timing.local_time import DAY, instants, local_day, occurrences

MOST_DAYS_OFF_IN_A_ROW = 2000


@dataclass(frozen=True)
class Calendar:
    """Every time that goes in or comes out is an aware one; those that come out are in UTC."""

    cron: str
    timezone: str
    holidays: Holidays = ()

    @cached_property
    def _clock_times(self) -> tuple[time, ...]:
        minutes, hours = croniter(self.cron).expanded[:2]
        return tuple(
            time(int(hour), int(minute))
            for hour in (range(24) if hours == ["*"] else hours)
            for minute in (range(60) if minutes == ["*"] else minutes)
        )

    @property
    def several_a_day(self) -> bool:
        return len(self._clock_times) > 1

    def is_holiday(self, day: date) -> bool:
        return day in days_off(self.holidays)

    def on(self, day: date) -> tuple[datetime, ...]:
        """The slots of one local day."""
        if self.is_holiday(day) or _step_day(self.cron, day - DAY, forward=True) != day:
            return ()
        return _firings(self, day)

    def after(self, instant: datetime) -> datetime:
        return next(slot for day in self._days(instant, forward=True) for slot in self.on(day) if slot > instant)

    def before(self, instant: datetime) -> datetime:
        days = self._days(instant, forward=False)
        return next(slot for day in days for slot in reversed(self.on(day)) if slot < instant)

    def at_or_before(self, instant: datetime) -> datetime:
        return self.before(instant + datetime.resolution)

    def starting(self, instant: datetime) -> Iterator[datetime]:
        """Every slot at or after a time, without end."""
        slot = instant - datetime.resolution
        while True:
            yield (slot := self.after(slot))

    def _days(self, instant: datetime, *, forward: bool) -> Iterator[date]:
        # A clock change at midnight can push a slot into the next day, so start a day early.
        day = local_day(instant, self.timezone) - (DAY if forward else -DAY)
        for _ in range(MOST_DAYS_OFF_IN_A_ROW):
            yield day
            day = _step_day(self.cron, day, forward=forward)
        raise ValueError(f"The schedule {self.cron!r} fires only on holidays. Change it or the holidays.")


def _step_day(cron: str, day: date, *, forward: bool) -> date:
    """The nearest day after or before ``day`` on which the schedule fires."""
    try:
        return _nearest_day(" ".join(cron.split()[2:]), day, forward)
    except CroniterBadDateError:
        raise ValueError(f"The schedule {cron!r} never fires. Check its day and month.") from None


@lru_cache(maxsize=8192)
def _nearest_day(day_fields: str, day: date, forward: bool) -> date:
    if day_fields == "* * *":
        return day + DAY if forward else day - DAY
    days = croniter(f"0 0 {day_fields}", datetime.combine(day, time()))
    found: datetime = days.get_next(datetime) if forward else days.get_prev(datetime)
    return found.date()


@lru_cache(maxsize=4096)
def _firings(calendar: Calendar, day: date) -> tuple[datetime, ...]:
    clocks = calendar._clock_times
    if len({clock.hour for clock in clocks}) == 24:
        # An hourly schedule follows elapsed time: it fires in a repeated hour, and not in a skipped one.
        return tuple(sorted(found for clock in clocks for found in occurrences(day, clock, calendar.timezone)))
    return tuple(sorted({instants(day, clock, calendar.timezone)[-1] for clock in clocks}))


@lru_cache(maxsize=4096)
def shared_calendar(cron: str, timezone: str, holidays: Holidays = ()) -> Calendar:
    """One object for all feeds with the same schedule, so that the cron is expanded once."""
    return Calendar(cron, timezone, holidays)
