"""Which slots of a feed a run needs, and whether one of them has passed a stage."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, datetime, time
from itertools import islice

from airflow_provider_healthcheck.events.results import CheckResult, Control, Outcome, TaskCheck
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.calendar import Calendar, NoSlotError
from airflow_provider_healthcheck.feeds.schedules.local_time import DAY, instants, local_day
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.status.model import SlotStatus, Status
from airflow_provider_healthcheck.feeds.status.slot import StageControl, declared_parts
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.names import LANDING

MOST_SLOTS = 10_000
TICK = datetime.resolution


class Period(Record):
    """What a run stands for: the time after one instant and up to another, and the dates that go by its name."""

    after: datetime
    until: datetime
    first_day: date
    last_day: date
    by_date: bool
    """False for one of several runs a day, and for a run that only asks how things stand now."""

    @classmethod
    def up_to(cls, slot: Slot) -> "Period":
        """Since the firing before, so that every slot of a feed falls to one run."""
        first = min(local_day(slot.previous, slot.timezone) + DAY, slot.day)
        by_date = not slot.several_a_day
        return cls(after=slot.previous, until=slot.at, first_day=first, last_day=slot.day, by_date=by_date)

    @classmethod
    def of_interval(cls, start: datetime, end: datetime, timezone: str) -> "Period":
        """A data interval holds its start, and not its end."""
        first, following = local_day(start, timezone), local_day(end, timezone)
        days = {"first_day": first, "last_day": max(first, following - DAY)}
        return cls(after=start - TICK, until=end - TICK, by_date=end - start >= DAY * 23 / 24, **days)

    @classmethod
    def around(cls, at: datetime, day: date, *, by_date: bool) -> "Period":
        """For a DAG with no rhythm of its own."""
        return cls(after=at - DAY if by_date else at, until=at, first_day=day, last_day=day, by_date=by_date)

    def span(self, calendar: Calendar, days_before: int | None) -> tuple[datetime, datetime]:
        """The instants after which, and up to which, a feed's slots belong to it."""
        if days_before is None and (calendar.several_a_day or not self.by_date):
            return self.after, self.until
        back = (days_before or 0) * DAY
        first, following = self.first_day - back, self.last_day - back + DAY
        return _midnight(first, calendar.timezone) - TICK, _midnight(following, calendar.timezone) - TICK


def _midnight(day: date, timezone: str) -> datetime:
    return instants(day, time(), timezone)[0]


def slots_needed(feed: Feed, period: Period, days_before: int | None) -> list[datetime]:
    """Those in the period, or else the latest before it. Raises ``NoSlotError`` if the calendar cannot say."""
    after, until = period.span(feed.calendar, days_before)
    if ran_out := feed.calendar.ran_out(after):
        raise NoSlotError(ran_out)
    slots = list(islice(feed.calendar.between(after + TICK, until), MOST_SLOTS + 1))
    if len(slots) > MOST_SLOTS:
        raise NoSlotError(f"It would need more than {MOST_SLOTS:,}. Run the DAG more often.")
    slots = slots or [feed.calendar.at_or_before(until)]
    # A period that is wholly before the feed's start is one for a backfill.
    return [at for at in slots if at >= (feed.starts_at or at)] or slots


def first_run_to_need(runs: Calendar, slot: Slot, days_before: int | None, *, after_interval: bool) -> datetime | None:
    """The other way round. With ``after_interval``, a run starts only when the period that it stands for is over."""
    if days_before is None and (slot.several_a_day or runs.several_a_day):
        return runs.following(slot.at if after_interval else slot.at - TICK)
    day = slot.day + ((days_before or 0) + (after_interval and not runs.several_a_day)) * DAY
    return runs.following(_midnight(day, runs.timezone) - TICK)


def stages_needed(feed: Feed, stage: str | None) -> list[str]:
    return [stage] if stage else list(feed.stages) or [LANDING]


def has_passed(feed: Feed, status: SlotStatus, stage: str, tasks: Sequence[TaskCheck] = ()) -> bool:
    """Only a check's own result counts. A person's mark does not, unless the run then went on past the findings."""
    if nothing_was_sent(feed, status):
        return True
    results = [result for control in status.controls.values() for result in control.results]
    own = [result for result in results if result.stage == stage]
    declared = {part for part in declared_parts(feed) if part.stage == stage}
    made = Counter(result.task_check for result in own)
    if any(made[task.name] < _instances(task, own) for task in tasks if task.stage == stage):
        return False
    # A later delivery, which waits to be loaded or has failed, puts in doubt what was loaded from an earlier one.
    if status.controls[Control.ARRIVAL].status is Status.UNLOADED:
        return False
    doubted = (r for r in results if r.stage == LANDING and status.controls[r.control].status.at_risk)
    return bool(own) and declared <= set(map(StageControl.of, own)) and not any(map(_stops, [*own, *doubted]))


def _instances(task: TaskCheck, results: Sequence[CheckResult]) -> int:
    return max((result.instances or 1 for result in results if result.task_check == task.name), default=1)


def _stops(result: CheckResult) -> bool:
    if result.outcome is Outcome.UNCHECKED:
        return not result.advisory
    return result.outcome is Outcome.FAILED and not result.waived


def nothing_was_sent(feed: Feed, status: SlotStatus) -> bool:
    """An optional delivery that a task looked for to the end."""
    arrival = status.controls[Control.ARRIVAL]
    is_optional = feed.arrival is not None and feed.arrival.optional
    return bool(is_optional and arrival.task and status.status is Status.NOT_APPLICABLE)
