"""Holidays: the days on which a feed has no slots."""

from collections.abc import Container, Iterable
from datetime import date, datetime
from functools import cache
from typing import Any

Holidays = str | tuple[date, ...]


_ADVICE = "Give a country ('US'), a region ('US-CA'), a market ('NYSE') or a list of dates, such as 2027-01-04."


def parse_holidays(given: Any) -> Holidays:
    if isinstance(given, str) and not given[:1].isdigit():
        days_off(given)
        return given
    if isinstance(given, Iterable) and not isinstance(given, str):
        return tuple(map(_parse_day, given))
    return () if given is None else (_parse_day(given),)


def _parse_day(given: Any) -> date:
    try:
        return datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise ValueError(f"{given!r} is not a date. {_ADVICE}") from None


@cache
def days_off(declared: Holidays) -> Container[date]:
    """The days of a country (``US``), a region (``US-CA``), a market (``NYSE``) or a list."""
    if not isinstance(declared, str):
        return frozenset(declared)
    import holidays

    code, _, region = declared.upper().partition("-")
    try:
        return holidays.country_holidays(code, subdiv=region or None)
    except NotImplementedError:
        raise ValueError(f"{declared!r} is not a holiday calendar. {_ADVICE}") from None
