"""When a feed's delivery is usually here, from its own arrivals, and whether a slot is running late."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from math import ceil
from statistics import median
from typing import NamedTuple
from zoneinfo import ZoneInfo

from airflow_provider_healthcheck.events.model import Event, EventKind, stable_id
from airflow_provider_healthcheck.events.results import ArrivalState, Control
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.status.model import SlotEvents, SlotStatus, Status
from airflow_provider_healthcheck.models import Record

RUNNING_LATE = "running_late"
ASK_IN_TIME = "Ask the sender about it, while it can still come on time."
MOST_ARRIVALS = 200
FEWEST_ARRIVALS = 10
FALSE_ALARMS = 0.025
"""The share of punctual deliveries that the time is set to come before."""
_RECENT = 7
_FEWEST_ALIKE = 3
_SLACK = 60


class Arrived(NamedTuple):
    slot: datetime
    at: datetime


def usual_by(slot: Slot, punctual: Sequence[Arrived]) -> datetime | None:
    """``punctual`` are the earlier slots that came on time, oldest first. ``None`` while they are too few."""
    zone = ZoneInfo(slot.timezone)
    own, past = slot.at.astimezone(zone), [(one.slot.astimezone(zone), one.at - one.slot) for one in punctual]
    if not slot.several_a_day:
        # A schedule that was moved to another time of day starts afresh.
        past = [(local, taken) for local, taken in past if local.time() == own.time()]
    if len(past) < FEWEST_ARRIVALS:
        return None
    seconds = [taken.total_seconds() for _, taken in past]
    kinds = [_kind(local, slot) for local, _ in past]
    habits = _habits(seconds, kinds)
    plain = [taken - habits.get(kind, 0) for taken, kind in zip(seconds, kinds, strict=True)]
    offsets = [(local.utcoffset() or timedelta()).total_seconds() for local in [*(local for local, _ in past), own]]

    def expected(n: int) -> float:
        """From those just before. When the clocks go forward, a sender whose own clock does not is later by as much."""
        recent = slice(max(n - _RECENT, 0), n)
        return median(plain[recent]) + offsets[n] - min(offsets[n], *offsets[recent])

    misses = sorted(plain[n] - expected(n) for n in range(3, len(plain)))
    beyond = FALSE_ALARMS * (len(misses) + 1)
    # A short history has not yet shown how late a punctual delivery can be.
    margin = max(misses[-max(int(beyond), 1)], 0) * max(1, beyond**-0.5)
    after = expected(len(plain)) + habits.get(_kind(own, slot), 0) + margin
    return datetime.fromtimestamp(60 * ceil((slot.at.timestamp() + max(after, 0) + _SLACK) / 60), UTC)


def _kind(local: datetime, slot: Slot) -> int:
    return local.hour if slot.several_a_day else local.weekday()


def _habits(seconds: Sequence[float], kinds: Sequence[int]) -> dict[int, float]:
    """How much later than its neighbours each weekday's, or each hour's, delivery tends to be."""
    gaps: dict[int, list[float]] = {}
    for n, kind in enumerate(kinds):
        gaps.setdefault(kind, []).append(seconds[n] - median(seconds[max(n - _RECENT, 0) : n + _RECENT + 1]))
    # A few deliveries are only weak evidence of a habit.
    return {kind: median(own) * len(own) / (len(own) + 1) for kind, own in gaps.items() if len(own) >= _FEWEST_ALIKE}


def is_awaited(arrival: Arrival, status: SlotStatus, events: Iterable[Event], now: datetime) -> bool:
    """Whether a task is looking for a delivery that must come, and has seen none, ahead of the due time."""
    if arrival.optional or status.arrived_at or not status.awaited_run or now > status.slot.due:
        return False
    polls = SlotEvents.of(event for event in events if event.kind is EventKind.ARRIVAL_LOOKED).polls
    # Files that are only settling have an arrival time.
    latest = [poll.report for poll in polls[-1:]]
    is_absent = any(one.state is ArrivalState.WAITING and not (one.arrived_at or one.untimed) for one in latest)
    return is_absent and status.controls[Control.ARRIVAL].status is Status.PENDING


def marked(status: SlotStatus, usual: datetime, arrival: Arrival, now: datetime) -> SlotStatus:
    # A file that came at the last moment is seen only by the next poll.
    late_from = usual + arrival.poll_every
    changes = (time for time in (status.changes_at, late_from) if time and time > now)
    update = {"usual_by": usual, "running_late": now >= late_from, "changes_at": min(changes, default=None)}
    return status.model_copy(update=update)


class RunningLate(Record):
    """The details of an ``arrival.running_late`` event."""

    slot: Slot
    usual_by: datetime | None
    alerts: dict[str, object] | None = None

    def as_event(self, feed: str, dag_id: str, now: datetime) -> Event:
        """Its id leaves one for a slot, however often that is judged."""
        usual, due = self.slot.describe(self.usual_by), self.slot.describe(self.slot.due)
        return Event(
            id=stable_id(EventKind.RUNNING_LATE, feed, self.slot.at),
            at=now,
            kind=EventKind.RUNNING_LATE,
            feed=feed,
            slot=self.slot.at,
            control=Control.ARRIVAL,
            dag_id=dag_id,
            message=f"It is usually here by {usual}, and has not come. It is due {due}.",
            details=self.model_dump(mode="json", exclude_defaults=True),
        )
