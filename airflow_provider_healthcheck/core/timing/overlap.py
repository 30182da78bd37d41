"""How many of a feed's slots can be waited for at once."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import pairwise
from math import ceil

from airflow_provider_healthcheck.core.declarations.arrival import DEFAULT_WITHIN, Arrival
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.timing.calendar import Calendar
from airflow_provider_healthcheck.core.timing.local_time import DAY

_SAMPLE_DAY = datetime(2027, 3, 2, tzinfo=UTC)


def most_slots_waiting(feed: Feed) -> int:
    """An upper bound, which is the same whenever it is worked out."""
    arrival = feed.arrival or Arrival()
    until_due = DAY if arrival.by is not None else DEFAULT_WITHIN if arrival.within is None else arrival.within
    stage_waits = sum((stage.ready_within or timedelta() for stage in feed.stages.values()), timedelta())
    wait = until_due + max(arrival.missing_delay, arrival.give_up_after or timedelta()) + stage_waits
    a_day, shortest_gap = _density(feed.calendar)
    return min(ceil(wait / shortest_gap), ceil(wait / DAY) * a_day) + 1


@lru_cache(maxsize=4096)
def _density(calendar: Calendar) -> tuple[int, timedelta]:
    """The slots in a day that has any, and the least time between two."""
    plain = Calendar(calendar.cron, "UTC")
    slots = plain.on(plain.after(_SAMPLE_DAY).date())
    return len(slots), min(later - earlier for earlier, later in pairwise([*slots, slots[0] + DAY]))
