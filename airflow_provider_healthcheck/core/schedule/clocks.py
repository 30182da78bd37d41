"""Times of day as people write them, settled into minutes after midnight."""

import re
from dataclasses import dataclass, replace

from airflow_provider_healthcheck.core.schedule.timing import DAY_MINUTES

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
