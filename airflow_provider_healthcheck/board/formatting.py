"""How the pages show a time, a number and a code. Every time names its zone."""

import json
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from airflow_provider_healthcheck.text import counted
from airflow_provider_healthcheck.units import format_duration

__all__ = ["clock", "counted", "day", "indented", "moment", "number", "short_number", "span", "words"]
_LONGEST_DETAILS = 5000


def clock(instant: datetime, timezone: str, beside: datetime | None = None) -> str:
    """The time of day. It names its day too, if it is shown ``beside`` a time that is on another."""
    local = instant.astimezone(ZoneInfo(timezone))
    is_another_day = beside is not None and beside.astimezone(local.tzinfo).date() != local.date()
    return f"{day(instant, timezone)}, {local:%H:%M %Z}" if is_another_day else f"{local:%H:%M %Z}"


def day(instant: datetime, timezone: str) -> str:
    local = instant.astimezone(ZoneInfo(timezone))
    return f"{local.day} {local:%b}"


def moment(instant: datetime, timezone: str = "UTC") -> str:
    return f"{instant.astimezone(ZoneInfo(timezone)):%a} {day(instant, timezone)}, {clock(instant, timezone)}"


def span(duration: timedelta) -> str:
    """Its two largest units, with seconds only under a minute."""
    seconds = round(abs(duration).total_seconds())
    shown = timedelta(seconds=seconds) if seconds < 60 else timedelta(minutes=seconds // 60)
    return " ".join(format_duration(shown).split()[:2])


def number(value: int) -> str:
    return f"{value:,}"


def short_number(value: int) -> str:
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return str(value)


def words(code: str) -> str:
    return code.replace("_", " ").replace(".", " ").lower()


def indented(details: object) -> str:
    text = json.dumps(details, indent=2, ensure_ascii=False)
    return text if len(text) <= _LONGEST_DETAILS else f"{text[:_LONGEST_DETAILS]}\n… The export has the rest."
