"""From times of day as people write them to the exact minutes that they name."""

import re
from dataclasses import dataclass, replace

from airflow_provider_healthcheck.feeds.schedules.clauses import TIME_KINDS, Clause, ClauseKind, Clauses, span
from airflow_provider_healthcheck.feeds.schedules.cron import DAY_MINUTES

_HOURS_OF = {
    "am": range(12),
    "pm": range(12, 24),
    "morning": range(12),
    "afternoon": range(12, 19),
    "evening": range(16, 24),
    "night": (*range(18, 24), *range(6)),
}
DAY_PART = r"(?:morning|afternoon|evening|night)"
CLOCK = rf"(?:noon|midnight|\d\d?(?::\d\d)?(?: oclock)?(?: [ap]m)?(?: (?:in the|at) {DAY_PART})?)"
_HALF_DAY = DAY_MINUTES // 2
_DAY = range(DAY_MINUTES)


@dataclass(frozen=True)
class Clock:
    """One written time. With no `parts` (am, evening...) it may still take them from its neighbours."""

    text: str
    hour: int
    minute: int
    parts: frozenset[str]

    @property
    def on_24_hour_dial(self) -> bool:
        return self.hour > 12 or self.text.startswith("0")

    @property
    def bare(self) -> bool:
        return not self.parts and not self.on_24_hour_dial

    def settled(self) -> int:
        dial = 1 <= self.hour <= 12 and self.parts
        for hour in (self.hour % 12, self.hour % 12 + 12) if dial else (self.hour % 24,):
            if all(hour in _HOURS_OF[part] for part in self.parts):
                return hour * 60 + self.minute
        raise ValueError(f"'{self.text}' is not a time that is {' and '.join(sorted(self.parts))}")

    def last_before(self, time: int) -> int:
        return (time - 1 - (time - 1 - self.settled()) % _HALF_DAY) % DAY_MINUTES

    def first_after(self, time: int) -> int:
        return (time + 1 + (self.settled() - time - 1) % _HALF_DAY) % DAY_MINUTES


def read_clocks(text: str) -> tuple[Clock, ...]:
    return tuple(_read_clock(written) for written in re.findall(CLOCK, text))


def _read_clock(text: str) -> Clock:
    if text in ("noon", "midnight"):
        return Clock(text, 12, 0, frozenset({"pm" if text == "noon" else "am"}))
    hour, minute, *_ = (*map(int, re.findall(r"\d+", text)), 0)
    parts = frozenset(_HOURS_OF.keys() & text.split())
    if minute > 59 or hour * 60 + minute > DAY_MINUTES or (hour > 12 and "pm" in parts and ":" not in text):
        raise ValueError(f"'{text}' is not a time of day")
    return Clock(text, hour, minute, parts)


def write_clock(time: int) -> str:
    return f"{time // 60 % 12 or 12}:{time % 60:02} {'AM' if time < _HALF_DAY else 'PM'}"


def settle_list(clocks: tuple[Clock, ...], day_part: str | None) -> list[int]:
    """A time without am or pm is the last such before the next that has one: "6, 7 and 8 pm"."""
    clocks = _within(clocks, day_part)
    if any(clock.on_24_hour_dial and not clock.parts for clock in clocks) or not any(c.bare for c in clocks):
        return [clock.settled() for clock in clocks]
    if all(clock.bare for clock in clocks):
        times = [clock.settled() for clock in clocks]
        if times != sorted(set(times)):
            raise _unclear(clocks[-1])
        return times
    return _settle_backwards(clocks)


def _settle_backwards(clocks: tuple[Clock, ...]) -> list[int]:
    times: list[int] = []
    for clock in reversed(clocks):
        if clock.bare and (not times or times[0] == 0):
            raise _unclear(clock)
        times.insert(0, clock.last_before(times[0]) if clock.bare else clock.settled())
    return times


def settle_range(clocks: tuple[Clock, ...], day_part: str | None) -> tuple[int, int]:
    start, end = _within(clocks, day_part)
    office_hours = start.bare and end.bare and 7 <= start.hour <= 9 and 3 <= end.hour <= 6
    if office_hours or (start.parts and end.bare):
        return start.settled(), end.first_after(start.settled())
    first, last = settle_list((start, end), None)
    return first, last


def _within(clocks: tuple[Clock, ...], day_part: str | None) -> tuple[Clock, ...]:
    return tuple(replace(clock, parts=clock.parts | {day_part}) for clock in clocks) if day_part else clocks


def _unclear(clock: Clock) -> ValueError:
    return ValueError(f"'{clock.text}' could be am or pm here; say which")


def times_of(clauses: Clauses) -> frozenset[int]:
    """Minutes after midnight. Like cron's presets, a schedule with no time fires at midnight."""
    times = set(_included(clauses))
    for clause in clauses.exclusions():
        if clause.kind in TIME_KINDS:
            times = _without(times, clause)
    return frozenset(times)


def _included(clauses: Clauses) -> list[int]:
    if clauses.get(ClauseKind.TIMES):
        return _listed(clauses)
    if clauses.get(ClauseKind.WINDOW):
        return _in_window(clauses)
    if day_part := clauses.get(ClauseKind.DAY_PART):
        raise ValueError(f"'{day_part}' names no exact time; add one, such as 'at 6:30'")
    return _all_day(clauses) if clauses.has(TIME_KINDS) else [0]


def _listed(clauses: Clauses) -> list[int]:
    times = settle_list(clauses.get(ClauseKind.TIMES), clauses.get(ClauseKind.DAY_PART))
    step = clauses.get(ClauseKind.STEP)
    if clauses.has(TIME_KINDS - {ClauseKind.TIMES, ClauseKind.STEP}) or (
        step and set(times) != set(_cycle(step, times[0]))
    ):
        raise ValueError("it gives both fixed times and an interval or range; keep one, or say 'starting at'")
    return times


def _step(clauses: Clauses) -> int:
    # "Every 15 minutes of every hour" is one interval.
    steps = clauses.every(ClauseKind.STEP)
    if len(steps) == 2 and max(steps) == 60:
        return int(min(steps))
    if not clauses.has({ClauseKind.STEP, ClauseKind.MINUTES, ClauseKind.HOURS}):
        raise ValueError("it says when to start but not how often; add an interval, such as 'every hour'")
    return int(clauses.get(ClauseKind.STEP) or 60)


def _cycle(step: int, start: int) -> list[int]:
    require_even(step)
    return list(range(start % step, DAY_MINUTES, step))


def require_even(step: int) -> None:
    if (60 % step and step % 60) or DAY_MINUTES % step:
        every, restart = (f"{step} minutes", "hour") if step % 60 else (f"{step // 60} hours", "day")
        raise ValueError(f"it starts again each {restart}, so it cannot fire evenly every {every}; list the times")


def _all_day(clauses: Clauses) -> list[int]:
    step, hours = _step(clauses), clauses.get(ClauseKind.HOURS)
    times = _at_minutes(_cycle(step, _start(clauses, step)), step, clauses.get(ClauseKind.MINUTES))
    if hours and step > 60:
        raise ValueError("it gives both hours and an interval of hours; keep one")
    return [time for time in times if not hours or time // 60 in hours]


def _start(clauses: Clauses, step: int) -> int:
    if not clauses.get(ClauseKind.START):
        return 0
    (start,) = settle_list(clauses.get(ClauseKind.START), None)
    if start >= step and step < DAY_MINUTES // 2:
        raise ValueError(
            f"starting at {write_clock(start)} could stop at midnight or go round the clock; "
            f"add an end ('from ... to ...') or start at {write_clock(start % step)}"
        )
    return start


def _at_minutes(times: list[int], step: int, minutes: frozenset[int] | None) -> list[int]:
    """Moves an interval's times to the stated minutes past the hour."""
    if minutes is None or minutes == {time % 60 for time in times}:
        return times
    if times[0] % 60 == 0:
        if step % 60 == 0:
            return [time + minute for time in times for minute in minutes]
        offset = min(minutes) % step
        if minutes in ({step}, {offset}, set(range(offset, 60, step))):
            return [time + offset for time in times]
    raise ValueError("the minutes past the hour do not fit the interval; keep one of them")


def _in_window(clauses: Clauses) -> list[int]:
    if clauses.has({ClauseKind.START, ClauseKind.HOURS}):
        raise ValueError("it gives a range of times and other hours as well; keep one")
    first, last = settle_range(clauses.get(ClauseKind.WINDOW), clauses.get(ClauseKind.DAY_PART))
    window, step = span(first, last, _DAY), _step(clauses)
    if first == last:
        return _at_minutes(_cycle(step, first), step, clauses.get(ClauseKind.MINUTES))
    times = _at_minutes(window[::step], step, clauses.get(ClauseKind.MINUTES))
    if overrun := [time for time in times if time not in window]:
        raise ValueError(
            f"{write_clock(overrun[0])} is past the end of the range; "
            f"give the first and last times, such as 'from {write_clock(times[0])} to {write_clock(overrun[0])}'"
        )
    return times


def _without(times: set[int], clause: Clause) -> set[int]:
    if clause.kind is ClauseKind.TIMES:
        dropped = set(settle_list(clause.value, None))
    elif clause.kind is ClauseKind.WINDOW:
        dropped = set(span(*settle_range(clause.value, None), _DAY))
    elif clause.kind is ClauseKind.HOURS:
        dropped = {time for time in times if time // 60 in clause.value}
    else:
        raise ValueError(f"{clause.kind.value} cannot be an exception")
    if not times & dropped or times <= dropped:
        raise ValueError("the exception leaves out all of its times, or none")
    return times - dropped
