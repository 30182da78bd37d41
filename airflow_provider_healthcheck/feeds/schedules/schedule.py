"""What a schedule says, before a time zone or a holiday is applied: the days of each month, with their times."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property, lru_cache

from croniter import CroniterBadDateError, croniter

from airflow_provider_healthcheck.feeds.schedules.cron import EVERY_WEEKDAY, LAST, Timing, write_cron
from airflow_provider_healthcheck.feeds.schedules.local_time import DAY

Times = frozenset[int]
"""Minutes after midnight."""
IsBusinessDay = Callable[[date], bool]
# Every date has fallen on every day of the week within these years.
_SAMPLE_YEARS = range(2027, 2039)


@dataclass(frozen=True, eq=False)
class Schedule:
    """It fires at each of its timings, or at each listed local time."""

    timings: tuple[Timing, ...] = ()
    listed: tuple[datetime, ...] = ()
    cron: str | None = None
    """The cron that says the same, if there is one."""

    @cached_property
    def listed_days(self) -> dict[date, Times]:
        days: dict[date, Times] = {}
        for at in self.listed:
            days[at.date()] = days.get(at.date(), frozenset()) | {at.hour * 60 + at.minute}
        return days

    @cached_property
    def times(self) -> Times:
        """Those of all its days together."""
        return frozenset[int]().union(*(timing.times for timing in self.timings), *self.listed_days.values())

    @property
    def counts_weeks(self) -> bool:
        return any(timing.weeks > 1 for timing in self.timings)

    @cached_property
    def several_a_day(self) -> bool:
        if self.listed or len(self.times) == 1:
            return len(self.listed) > len(self.listed_days)
        if any(len(timing.times) > 1 for timing in self.timings):
            return True
        weekly = Schedule(tuple(replace(timing, weeks=1) for timing in self.timings))
        months = (date(year, month, 1) for year in _SAMPLE_YEARS for month in range(1, 13))
        return any(len(times) > 1 for month in months for times in weekly.days_in(month, _is_weekday).values())

    @cached_property
    def is_weekly_or_rarer(self) -> bool:
        """Whether it has at most one day a week, on average."""
        if self.listed:
            return (len(self.listed_days) - 1) * 6 <= (self.listed[-1] - self.listed[0]).days
        return sum(map(_days_a_week, self.timings)) <= 1

    def days_in(self, month: date, is_business_day: IsBusinessDay, start: datetime | None = None) -> dict[date, Times]:
        """``month`` is its first day, and ``start`` the local time that weeks are counted from."""
        days = {day: self.listed_days[day] for day in days_of(month) if day in self.listed_days}
        for timing in self.timings:
            for day in self._days(timing, month, is_business_day, start):
                days[day] = days[day] | timing.times if day in days else timing.times
        return days

    def _days(self, timing: Timing, month: date, is_business_day: IsBusinessDay, start: datetime | None) -> list[date]:
        if month.month not in timing.months:
            return []
        if timing.counted_business_days:
            return _business_days(timing, month, is_business_day)
        if timing.weeks > 1 and start:
            return _in_counted_weeks(timing, month, start)
        fields = (self.cron or write_cron(timing)).split()[2:]
        if fields[0] == "*" and not timing.nth_weekdays:
            return [day for day in days_of(month) if _weekday(day) in (timing.weekdays or EVERY_WEEKDAY)]
        return _cron_days(" ".join(fields), month)

    def is_a_cron_day(self, day: date) -> bool:
        return self.cron is not None and day in _cron_days(" ".join(self.cron.split()[2:]), day.replace(day=1))


@lru_cache(maxsize=1024)
def days_of(month: date) -> list[date]:
    return [day for count in range(31) if (day := month + count * DAY).month == month.month]


def _weekday(day: date) -> int:
    return day.isoweekday() % 7


def _is_weekday(day: date) -> bool:
    return day.weekday() < 5


def _monday(day: date) -> date:
    return day - day.weekday() * DAY


def _days_a_week(timing: Timing) -> float:
    if timing.every_day:
        return 7
    if timing.of_the_week:
        return len(timing.business_days)
    a_month = len(timing.business_days or timing.nth_weekdays or timing.month_days) or bool(timing.business_day_nearest)
    return len(timing.weekdays) / timing.weeks + a_month / 4


def _business_days(timing: Timing, month: date, is_business_day: IsBusinessDay) -> list[date]:
    spans = [days_of(month)]
    if timing.of_the_week:
        spans = [[monday + count * DAY for count in range(5)] for monday in set(map(_monday, days_of(month)))]

    def picked(span: list[date]) -> Iterator[date]:
        days = list(filter(is_business_day, span))
        yield from (days[n if n <= LAST else n - 1] for n in timing.counted_business_days if abs(n) <= len(days))

    return [day for span in spans for day in picked(span) if day.month == month.month]


def _in_counted_weeks(timing: Timing, month: date, start: datetime) -> list[date]:
    """Weeks run from Monday, and the first is that of the first slot."""
    earliest = start.date() + DAY * (start.hour * 60 + start.minute > max(timing.times))
    weekdays = timing.weekdays or {_weekday(start.date())}
    first = _monday(next(day for count in range(7) if _weekday(day := earliest + count * DAY) in weekdays))
    interval = timedelta(weeks=timing.weeks)
    return [day for day in days_of(month) if _weekday(day) in weekdays and not (_monday(day) - first) % interval]


@lru_cache(maxsize=8192)
def _cron_days(day_fields: str, month: date) -> list[date]:
    """They are croniter's to say, as in Airflow."""
    firings, days = croniter(f"0 0 {day_fields}", datetime.combine(month - DAY, time())), []
    try:
        while (day := firings.get_next(datetime).date()).replace(day=1) == month:
            days.append(day)
    except CroniterBadDateError:
        pass
    return days
