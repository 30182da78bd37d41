"""Holidays: the days on which a feed has no slots."""

from collections.abc import Container
from datetime import date
from functools import cache

Holidays = str | tuple[date, ...]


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
        raise ValueError(
            f"{declared!r} is not a holiday calendar. Give a country ('US'), a region ('US-CA'), a market ('NYSE') "
            "or a list of dates."
        ) from None
