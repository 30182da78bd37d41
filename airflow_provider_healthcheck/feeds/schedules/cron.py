"""Cron expressions, and the sets of values that one means whatever its spelling."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from croniter import CroniterError, croniter

LAST = -1
DAY_MINUTES = 24 * 60
EVERY_WEEKDAY = frozenset(range(7))
BUSINESS_DAYS = frozenset(range(1, 6))
EVERY_MONTH_DAY = frozenset(range(1, 32))
EVERY_MONTH = frozenset(range(1, 13))
PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_CRON_SHAPE = re.compile(r"@[a-z_]*$|.*\*|[\d,/-]+ [\d,/-]+ [\d?lw,/-]+ \S+ \S+", re.IGNORECASE)
_RANDOM_OR_HASHED = re.compile(r"(?<![a-z])[rh](?![a-z])", re.IGNORECASE)
_EQUAL_RANGE = re.compile(r"\b(\w+)-\1\b", re.IGNORECASE)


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
    business_days: frozenset[int] = frozenset()
    """Positions in the month, or in the week. -1 is the last, and -2 the one before."""
    of_the_week: bool = False
    weeks: int = 1
    """2 for every other week. With no weekday named, it is that of the feed's start."""

    @property
    def counted_business_days(self) -> frozenset[int]:
        """Cron spells the first and the last business day 1W and 31W."""
        if self.business_day_nearest in (1, 31) and not (self.weekdays or self.nth_weekdays):
            return frozenset({1 if self.business_day_nearest == 1 else LAST})
        return self.business_days

    @property
    def fits_cron(self) -> bool:
        """Cron pairs each of its minutes with each of its hours."""
        return len(self.times) == len(self.minutes) * len(self.hours) and not self.business_days and self.weeks == 1

    @property
    def by_date(self) -> bool:
        return bool(self.month_days or self.business_day_nearest or self.nth_weekdays or self.business_days)

    @property
    def minutes(self) -> frozenset[int]:
        return frozenset(time % 60 for time in self.times)

    @property
    def hours(self) -> frozenset[int]:
        return frozenset(time // 60 for time in self.times)

    @property
    def every_day(self) -> bool:
        return not (self.by_date or self.weekdays or self.weeks > 1)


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


def looks_like_cron(text: str) -> bool:
    return _CRON_SHAPE.match(text) is not None


def checked_cron(text: str) -> str:
    """The five fields of a cron or preset, in the spelling croniter reads."""
    if text.startswith("@"):
        return _preset(text)
    fields = text.split()
    if len(fields) != 5:
        raise ValueError(f"a cron has five fields (minute, hour, day of month, month, day of week), not {len(fields)}")
    cron = _respell_quartz(*fields)
    _refuse_surprises(cron)
    _require_a_firing(cron)
    return cron


def _preset(text: str) -> str:
    if text.lower() not in PRESETS:
        raise ValueError(f"the presets are {', '.join(PRESETS)}")
    return PRESETS[text.lower()]


def _respell_quartz(minute: str, hour: str, day: str, month: str, weekday: str) -> str:
    day = {"?": "*", "LW": "31W"}.get(day.upper(), day)
    weekday = "*" if weekday == "?" else re.sub(r"\b([0-7])[lL]\b", r"L\1", weekday)
    return f"{minute} {hour} {day} {month} {weekday}"


def _refuse_surprises(cron: str) -> None:
    if _RANDOM_OR_HASHED.search(cron):
        raise ValueError("a random (R) or hashed (H) field names no fixed time; write the value")
    if equal := _EQUAL_RANGE.search(cron):
        raise ValueError(f"Airflow reads the range {equal[0]} as every value; write {equal[1]} or *")


def _require_a_firing(cron: str) -> None:
    try:
        croniter.expand(cron, strict=True)
        # Only these two forms can rule out every day without croniter's strict check noticing.
        if "#" in cron or re.search(r"[lw]\d|\dw", cron, re.IGNORECASE):
            croniter(cron, datetime(2000, 1, 1, tzinfo=UTC)).get_next()
    except CroniterError as error:
        raise ValueError(f"it is not a cron that ever fires ({error})") from None
