"""What the calendar says about a slot, as far as it bears on what is usual."""

from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from airflow_provider_healthcheck.content.learned.profile import Cadence, Occasion
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.holidays import days_off
from airflow_provider_healthcheck.feeds.schedules.local_time import DAY
from airflow_provider_healthcheck.feeds.schedules.slots import Slot

HOLIDAY, MONTH_END, MONTH_START = "holiday", "month_end", "month_start"
_YEAR_END = ((12, 24), (12, 25), (12, 31), (1, 1))
"""Few senders anywhere have an ordinary day on these."""
IsHoliday = Callable[[date], bool]
HOLIDAY_FACTOR, MONTH_END_FACTOR = 2, 5
"""How many times the rows a holiday, and a month end before one has been seen, may bring."""


def holidays_of(feed: Feed | None) -> IsHoliday:
    listed = [days_off(feed.holidays), days_off(feed.learning.holidays if feed.learning else ())] if feed else []
    return lambda day: any(day in days for days in listed)


def knows_month_ends(now: Occasion, earlier: Iterable[Occasion]) -> bool:
    """Until a whole month end has been seen, a large one cannot be told from a fault."""
    return any(set(one.marks) & set(now.marks) and now.at - one.at > timedelta(days=20) for one in earlier)


def cadence_of(slot: Slot) -> Cadence:
    around = slot.next - slot.previous
    if slot.several_a_day:
        return "hourly"
    return "daily" if around < timedelta(days=10) else "weekly" if around < timedelta(days=45) else "monthly"


def occasion_of(
    at: datetime, like: Slot, is_holiday: IsHoliday = lambda day: False, cadence: Cadence | None = None
) -> Occasion:
    """:param like: Any slot of the same feed."""
    local, cadence = at.astimezone(ZoneInfo(like.timezone)).replace(tzinfo=None), cadence or cadence_of(like)
    day, marks = local.date(), []
    # A delivery often holds the day before, and a weekly one the week before.
    since = (at - like.previous).days if at == like.at else 1
    covered = [day - back * DAY for back in range({"weekly": 8, "monthly": 0}.get(cadence, max(since, 1) + 1))]
    if any(is_holiday(one) or (one.month, one.day) in _YEAR_END for one in covered):
        marks.append(HOLIDAY)
    if cadence in ("hourly", "daily"):
        ahead, back = 3 if day.weekday() == 4 else 1, 3 if day.weekday() == 0 else 1
        marks += [MONTH_END] * ((day + ahead * DAY).month != day.month)
        marks += [MONTH_START] * ((day - back * DAY).month != day.month)
    return Occasion(at=at, local=local, cadence=cadence, marks=tuple(marks))
