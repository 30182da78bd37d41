"""A schedule as sets of values: what a sentence or a cron means, whatever its spelling."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from croniter import croniter

LAST = -1
DAY_MINUTES = 24 * 60
EVERY_WEEKDAY = frozenset(range(7))
BUSINESS_DAYS = frozenset(range(1, 6))
EVERY_MONTH_DAY = frozenset(range(1, 32))
EVERY_MONTH = frozenset(range(1, 13))


class NthWeekday(NamedTuple):
    position: int
    weekday: int


@dataclass(frozen=True)
class Timing:
    """Times are minutes after midnight, Sunday is 0, and an empty set of days is no restriction.

    As in croniter, `month_days` and `weekdays` add up, and any other pair of day fields must both hold.
    """

    times: frozenset[int]
    month_days: frozenset[int] = frozenset()
    business_day_nearest: int | None = None
    weekdays: frozenset[int] = frozenset()
    nth_weekdays: frozenset[NthWeekday] = frozenset()
    months: frozenset[int] = EVERY_MONTH

    @property
    def minutes(self) -> frozenset[int]:
        return frozenset(time % 60 for time in self.times)

    @property
    def hours(self) -> frozenset[int]:
        return frozenset(time // 60 for time in self.times)

    @property
    def every_day(self) -> bool:
        return not (self.month_days or self.business_day_nearest or self.weekdays or self.nth_weekdays)


def runs(values: Iterable[int]) -> list[list[int]]:
    """The values in order, with three or more neighbours grouped and LAST at the end."""
    ordered = sorted(values, key=lambda value: (value == LAST, value))
    groups = [[value for _, value in run] for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])]
    return [part for group in groups for part in ([group] if len(group) > 2 else [[value] for value in group])]


def write_cron(timing: Timing) -> str:
    months = "*" if timing.months == EVERY_MONTH else _listed(timing.months)
    day = f"{timing.business_day_nearest}W" if timing.business_day_nearest else _listed(timing.month_days)
    weekday = ",".join(map(_nth_field, in_month_order(timing.nth_weekdays))) or _listed(timing.weekdays)
    return f"{_stepped(timing.minutes, 60)} {_stepped(timing.hours, 24)} {day or '*'} {months} {weekday or '*'}"


def in_month_order(nth_weekdays: Iterable[NthWeekday]) -> list[NthWeekday]:
    return sorted(nth_weekdays, key=lambda nth: (nth.position == LAST, nth))


def _nth_field(nth: NthWeekday) -> str:
    return f"L{nth.weekday}" if nth.position == LAST else f"{nth.weekday}#{nth.position}"


def _listed(values: frozenset[int]) -> str:
    parts = (f"{run[0]}-{run[-1]}" if len(run) > 1 else "L" if run == [LAST] else str(run[0]) for run in runs(values))
    return ",".join(parts)


def _stepped(values: frozenset[int], size: int) -> str:
    if len(values) == size:
        return "*"
    ordered = sorted(values)
    step, *others = {later - earlier for earlier, later in pairwise(ordered)} or {1}
    if others or step == 1:
        return _listed(values)
    if ordered[0] == 0 and step * len(values) == size:
        return f"*/{step}"
    return f"{ordered[0]}-{ordered[-1]}/{step}" if len(values) > 4 else _listed(values)


def read_cron(cron: str) -> Timing:
    schedule = croniter(cron)
    minutes, hours, days, months, weekdays = map(_restriction, schedule.expanded)
    nearest = min(schedule.nearest_weekday, default=None)
    nth = frozenset(
        NthWeekday(_number(position), weekday)
        for weekday, positions in schedule.nth_weekday_of_month.items()
        for position in positions
    )
    if not (nth or nearest) and (days >= EVERY_MONTH_DAY or weekdays == EVERY_WEEKDAY):
        days = weekdays = frozenset()
    return Timing(
        times=frozenset(hour * 60 + minute for hour in hours or range(24) for minute in minutes or range(60)),
        month_days=frozenset() if nearest or days >= EVERY_MONTH_DAY else days,
        business_day_nearest=nearest,
        weekdays=frozenset() if nth or weekdays == EVERY_WEEKDAY else weekdays,
        nth_weekdays=nth,
        months=months or EVERY_MONTH,
    )


def _restriction(field: Iterable[Any]) -> frozenset[int]:
    return frozenset() if "*" in field else frozenset(map(_number, field))


def _number(value: int | str) -> int:
    return LAST if value == "l" else int(value)
