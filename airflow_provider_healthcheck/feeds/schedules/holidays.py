"""A feed's days off: calendars by name, dates that its author listed, or both."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache, lru_cache
from typing import Any, Literal

Holidays = str | tuple[date | str, ...]
OnHoliday = Literal["skip", "next", "previous"]
_ADVICE = "Give a country ('US'), a region ('US-CA'), a market ('NYSE'), dates such as 2027-01-04, or a list of these."


def parse_holidays(given: Any) -> Holidays:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(_parse_entry, given))
    if given is None:
        return ()
    entry = _parse_entry(given)
    return entry if isinstance(entry, str) else (entry,)


def _parse_entry(given: Any) -> date | str:
    if given is False:
        raise ValueError("YAML reads NO as false. For Norway, write 'NO' in quotes.")
    if isinstance(given, str) and not given[:1].isdigit():
        _named(given)
        return given
    try:
        return datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise ValueError(f"{given!r} is not a date. {_ADVICE}") from None


@cache
def _named(name: str) -> Container[date]:
    import holidays

    code, _, region = name.upper().partition("-")
    try:
        return holidays.country_holidays(code, subdiv=region or None)
    except NotImplementedError:
        raise ValueError(f"{name!r} is not a holiday calendar. {_ADVICE}") from None


@dataclass(frozen=True)
class DaysOff:
    calendars: tuple[Container[date], ...]
    listed: frozenset[date]

    def __contains__(self, day: date) -> bool:
        return day in self.listed or any(day in calendar for calendar in self.calendars)

    def is_business_day(self, day: date) -> bool:
        return day.weekday() < 5 and day not in self


@lru_cache(maxsize=4096)
def days_off(declared: Holidays) -> DaysOff:
    entries = [declared] if isinstance(declared, str) else declared
    named = tuple(_named(entry) for entry in entries if isinstance(entry, str))
    return DaysOff(named, frozenset(entry for entry in entries if isinstance(entry, date)))
