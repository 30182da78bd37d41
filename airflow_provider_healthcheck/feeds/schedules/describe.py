"""A schedule in words that read back as the same schedule."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from airflow_provider_healthcheck.feeds.schedules.cron import (
    BUSINESS_DAYS,
    DAY_MINUTES,
    EVERY_MONTH,
    LAST,
    Timing,
    in_month_order,
    read_cron,
    runs,
)
from airflow_provider_healthcheck.feeds.schedules.schedule import Schedule
from airflow_provider_healthcheck.feeds.schedules.times import write_clock
from airflow_provider_healthcheck.feeds.schedules.words import MONTH_NAMES, WEEKDAY_NAMES, ordinal

_POSITIONS = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", LAST: "last"}
_MOST_TIMES_LISTED = 12
_MOST_DATES_LISTED = 4


@lru_cache(maxsize=2048)
def describe(cron: str) -> str:
    return describe_schedule(Schedule((read_cron(cron),)))


def describe_schedule(schedule: Schedule) -> str:
    """A long list of dates is only summed up."""
    listed = [f"{at:%Y-%m-%d %H:%M}" for at in schedule.listed]
    if len(listed) > _MOST_DATES_LISTED:
        return f"{len(listed):,} listed times, from {listed[0]} to {listed[-1]}"
    text = f"on {_joined(listed)}" if listed else " and ".join(map(_timing, schedule.timings))
    return text[0].upper() + text[1:]


def _timing(timing: Timing) -> str:
    times, days = _times(timing), _days(timing)
    if times.startswith("at ") and "minute" not in times and "," not in days:
        return f"{days} {times}"
    return times if days == "every day" else f"{times}, {days}"


def _times(timing: Timing) -> str:
    times = sorted(timing.times)
    is_grid = len(times) == len(timing.minutes) * len(timing.hours)
    if len(times) > 3 and (interval := _interval(times, is_grid)):
        return interval
    if len(times) <= _MOST_TIMES_LISTED or not is_grid:
        return f"at {_joined(map(write_clock, times))}"
    hours = "every hour" if len(timing.hours) == 24 else f"{_plural('hour', timing.hours)} {_listed(timing.hours, str)}"
    return f"at {_plural('minute', timing.minutes)} {_listed(timing.minutes, str)} of {hours}"


def _interval(times: Sequence[int], is_grid: bool) -> str | None:
    """Words for times that are evenly spaced, all day or but for one pause."""
    gaps = [(time - times[index - 1]) % DAY_MINUTES for index, time in enumerate(times)]
    step, count = Counter(gaps).most_common(1)[0]
    if not is_grid and 60 % step:
        return None
    size, unit = (step, "minute") if step % 60 else (step // 60, "hour")
    every = f"every {unit}" if size == 1 else f"every {size} {unit}s"
    if count == len(times) - 1:
        first = next(index for index, gap in enumerate(gaps) if gap != step)
        return f"{every} from {write_clock(times[first])} through {write_clock(times[first - 1])}"
    if count < len(times):
        return None
    if times[0] == 0:
        return every
    if step == 60:
        return f"{every} at minute {times[0]}"
    return f"{every} starting at {write_clock(times[0]) if step > 60 else f'minute {times[0]}'}"


def _days(timing: Timing) -> str:
    months = "" if timing.months == EVERY_MONTH else _listed(timing.months, lambda month: MONTH_NAMES[month - 1])
    in_months = f" in {months}" if months else ""
    if timing.business_days:
        span = f"the week{in_months}" if timing.of_the_week else months or "every month"
        return f"on {_business_days(timing)} of {span}"
    if timing.weeks > 1:
        days = f" on {_weekdays(timing.weekdays)}".replace("weekday", "weekdays") if timing.weekdays else ""
        return f"every {timing.weeks} weeks{days}{in_months}"
    dated, named = _dated_days(timing), _nth_weekdays(timing)
    if dated and (named or timing.weekdays):
        second = _second_day_field(timing, named)
        return f"on {dated} of the month{second}" + (f", in {months}" if months else "")
    if dated or named:
        return f"on {dated or named} of {months or 'every month'}"
    return f"every {_weekdays(timing.weekdays)}{in_months}"


def _business_days(timing: Timing) -> str:
    ordered = sorted(timing.business_days)
    forward = [ordinal(n) for n in ordered if n > 0]
    back = ["last" if n == LAST else f"{ordinal(-n)} to last" for n in ordered if n < 0]
    return " and ".join(f"the {_joined(names)} business day" for names in (forward, back) if names)


def _second_day_field(timing: Timing, named: str) -> str:
    if named:
        return f", only if it is {named}"
    weekdays = _weekdays(timing.weekdays)
    return f", only if it falls on a {weekdays}" if timing.business_day_nearest else f" and every {weekdays}"


def _dated_days(timing: Timing) -> str:
    if nearest := timing.business_day_nearest:
        special = {1: "the first business day", 31: "the last business day"}
        return special.get(nearest, f"the business day nearest the {ordinal(nearest)}")
    if not timing.month_days:
        return ""
    return "the " + _listed(timing.month_days, lambda day: "last day" if day == LAST else ordinal(day))


def _nth_weekdays(timing: Timing) -> str:
    ordered = in_month_order(timing.nth_weekdays)
    return _joined(f"the {_POSITIONS[nth.position]} {WEEKDAY_NAMES[nth.weekday]}" for nth in ordered)


def _weekdays(weekdays: frozenset[int]) -> str:
    if weekdays == BUSINESS_DAYS:
        return "weekday"
    # Sunday goes last, next to Saturday, unless it starts a run.
    ordered = weekdays if {0, 1} <= weekdays and 6 not in weekdays else {day or 7 for day in weekdays}
    return _listed(ordered, lambda day: WEEKDAY_NAMES[day % 7]) or "day"


def _listed(values: Iterable[int], name: Callable[[int], str]) -> str:
    return _joined(name(run[0]) + (f" through {name(run[-1])}" if len(run) > 1 else "") for run in runs(values))


def _joined(words: Iterable[str]) -> str:
    *others, last = list(words) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def _plural(unit: str, values: frozenset[int]) -> str:
    return unit if len(values) == 1 else f"{unit}s"
