"""A schedule that is a list of local dates and times."""

import re
from datetime import date, datetime, time
from typing import Any

from airflow_provider_healthcheck.feeds.schedules.clauses import TIME_KINDS, ClauseKind, Clauses
from airflow_provider_healthcheck.feeds.schedules.phrases import scan
from airflow_provider_healthcheck.feeds.schedules.times import times_of
from airflow_provider_healthcheck.units import check_year

MOST_LISTED = 5000
_DATE = r"(\d{4}-\d\d-\d\d)"
_CLOCK = r"\d\d?(?::\d\d){1,2}(?: ?[ap]m)?|\d\d? ?[ap]m"
_EXAMPLE = "Write '2027-01-15 06:00, 2027-02-12 06:00', or '2027-01-15, 2027-02-12 at 6am'"


def as_one_text(given: Any) -> Any:
    """A list of dates, or of times of day, as the text that means the same."""
    if not isinstance(given, list | tuple | date):
        return given
    entries = [_as_text(entry) for entry in ([given] if isinstance(given, date) else given)]
    for entry in entries:
        if not re.fullmatch(rf"{_DATE}.*|{_CLOCK}", entry, re.IGNORECASE):
            raise ValueError(f"{entry!r} is not a date or a time. List local times, such as '2027-01-15 06:00'.")
    return ", ".join(entries)


def _as_text(entry: Any) -> str:
    return re.sub(r"(?<=\d:\d\d):00$", "", str(entry).strip())


def looks_listed(text: str) -> bool:
    return re.match(rf"\s*(?:on )?{_DATE}", text, re.IGNORECASE) is not None


def read_listed(text: str) -> tuple[datetime, ...]:
    """Each date has its own times, or all share those that follow the last, after ``at``."""
    _, *parts = re.split(_DATE, text.lower(), maxsplit=MOST_LISTED + 1)
    if len(parts) > 2 * MOST_LISTED:
        raise ValueError(f"a list holds at most {MOST_LISTED:,} dates")
    days = [_day(written) for written in parts[::2]]
    clocks = [re.sub(r"^t(?=\d)|[,; ]*(?:\band)?(?: on)? ?$", "", rest[:200]).strip(", ") for rest in parts[1::2]]
    if clocks[-1].startswith("at ") and not any(clocks[:-1]):
        clocks = [clocks[-1]] * len(days)
    if any(len(rest) > 200 for rest in parts[1::2]):
        raise ValueError(f"too much follows one of its dates. {_EXAMPLE}")
    if {"to", "through", "until", "-", ".."} & set(clocks):
        raise ValueError("it gives a range of dates; list each date, or write a sentence and set the feed's start")
    if any(clocks) and not all(clocks):
        raise ValueError(f"{days[clocks.index('')]} has no time, and other dates have. {_EXAMPLE}")
    minutes = {clock: _minutes(clock) for clock in set(clocks)}
    listed = zip(days, clocks, strict=True)
    return tuple(sorted({datetime.combine(day, time(*divmod(m, 60))) for day, clock in listed for m in minutes[clock]}))


def _day(written: str) -> date:
    try:
        day = date.fromisoformat(written)
    except ValueError:
        raise ValueError(f"there is no such date as {written}") from None
    check_year(day)
    return day


def _minutes(clock: str) -> frozenset[int]:
    if re.fullmatch(r"\d\d:\d\d(?::\d\d)?(?:z|[+-]\d\d:?\d\d)", clock):
        raise ValueError("listed times are local; leave out the offset and set the feed's timezone")
    clauses = scan(clock) if clock else []
    if any(clause.kind not in TIME_KINDS | {ClauseKind.DAY_PART} for clause in clauses) or "24:00" in clock:
        raise ValueError(f"{clock!r} is not a time of that day. {_EXAMPLE}")
    return times_of(Clauses(clauses))
