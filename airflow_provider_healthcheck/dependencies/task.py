"""The task's side of a wait for feeds. It asks the server, which alone knows how every slot stands."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from typing import Any, ClassVar
from zoneinfo import ZoneInfo

from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from airflow_provider_healthcheck._airflow.task import is_dag_test, map_index_of
from airflow_provider_healthcheck.dependencies.matching import Period
from airflow_provider_healthcheck.dependencies.needs import Dependency
from airflow_provider_healthcheck.dependencies.waits import (
    NEWS_KEY,
    Ask,
    DeclaredWait,
    News,
    WaitAnswer,
    answer_key,
    wait_id,
)
from airflow_provider_healthcheck.events.model import EventKind, stable_id
from airflow_provider_healthcheck.events.task import emit
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.calendar import SCHEDULED_RUN_TYPES
from airflow_provider_healthcheck.feeds.schedules.local_time import local_day, utc
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.state import FEEDS_ARGUMENT
from airflow_provider_healthcheck.feeds.task.reporting import (
    CheckFailedError,
    StateUnreadableError,
    own_key,
    read_state,
)
from airflow_provider_healthcheck.feeds.task.run_slot import run_slot, zone_of
from airflow_provider_healthcheck.names import FEED_DAG_TAG
from airflow_provider_healthcheck.waits.task.polling import DeferredWait, MakeTrigger, NextPoll, fixed_deadline

log = logging.getLogger(__name__)
POLL_EVERY = timedelta(seconds=5)
RESCHEDULE_AFTER = timedelta(seconds=30)
ASK_AGAIN_AFTER = timedelta(minutes=10)
# Files that are deployed together are not parsed together.
PROBLEM_STANDS_FOR = timedelta(minutes=5)
TEST_WAITS_FOR = timedelta(seconds=30)
_NO_ANSWER = (
    "The API server has not said how the feeds stand. Run 'airflow healthcheck doctor'. "
    "To pass over this task in dag.test(), give mark_success_pattern='wait_.*'."
)


def served_feed(dag: Any) -> Feed | None:
    """The feed of a ``feed_dag``, which declares it before any task can declare another."""
    declared = dag.default_args.get(FEEDS_ARGUMENT) if FEED_DAG_TAG in dag.tags else None
    return Feed.model_validate_json(next(iter(declared.values()))) if declared else None


def describe_wait(task: Any, needs: tuple[Dependency, ...], waiting_feed: Feed | None) -> str:
    """A ``DeclaredWait``, as JSON."""
    dag = task.dag
    feed, cron = waiting_feed or served_feed(dag), getattr(dag.timetable, "expression", None)
    wait = DeclaredWait(
        needs=needs,
        feed=feed.name if feed else None,
        holds=tuple(
            sorted(
                {one.passes_stage for one in task.get_flat_relatives(upstream=False) if hasattr(one, "passes_stage")}
            )
        ),
        cron=cron if feed is None and isinstance(cron, str) and len(cron.split()) == 5 else None,
        timezone=zone_of(dag),
        after_interval=feed is None and _runs_after_its_interval(dag),
    )
    return wait.model_dump_json(exclude_defaults=True)


def _runs_after_its_interval(dag: Any) -> bool:
    return "DataInterval" in type(dag.timetable).__name__


def period_of_run(dag: Any, run: Any) -> Period:
    """For a DAG that serves no feed."""
    clock = run_slot(dag, run, Arrival())
    start, end, named = run.data_interval_start, run.data_interval_end, (run.conf or {}).get("slot")
    if named is None and start and end and start < end and run.run_type != "asset_triggered":
        return Period.of_interval(utc(start), utc(end), clock.timezone)
    dated = _named_time(named, clock.timezone) if named is not None else _date_of(run, clock.timezone)
    has_rhythm = any(getattr(dag.timetable, name, None) for name in ("expression", "delta"))
    if not has_rhythm:
        return Period.around(utc(dated or clock.at), dated.date() if dated else clock.day, by_date=bool(dated))
    if run.run_type in SCHEDULED_RUN_TYPES:
        return Period.up_to(clock)
    firing = _firing_for(dag, utc(dated or clock.at), is_dated=bool(dated))
    if _runs_after_its_interval(dag):
        return Period.of_interval(
            *((firing.at, firing.next) if dated else (firing.previous, firing.at)), firing.timezone
        )
    return Period.up_to(firing)


def _named_time(text: object, timezone: str) -> datetime:
    try:
        when = datetime.fromisoformat(str(text).strip())
    except ValueError:
        message = f"slot: {text!r} is not a date or time. Write 2027-01-04 or 2027-01-04T06:30."
        raise AirflowFailException(message) from None
    return when if when.tzinfo else when.replace(tzinfo=ZoneInfo(timezone))


def _date_of(run: Any, timezone: str) -> datetime | None:
    """On the clock by which its date is read. A run that stage assets set off is for the latest of their slots."""
    slots = []
    for text in [run.partition_key] if run.partition_key else [e.extra.get("slot") for e in run.consumed_asset_events]:
        with suppress(AirflowFailException):  # Another's asset or partition may hold anything.
            slots.append(_named_time(text, timezone))
    given = getattr(run, "partition_date", None) or run.logical_date
    return max(slots) if slots else given and utc(given).astimezone(ZoneInfo(timezone))


def _firing_for(dag: Any, at: datetime, *, is_dated: bool) -> Slot:
    """A run that is off the schedule stands for the scheduled run of its date, or else for the one before it."""

    def slot_at(when: datetime) -> Slot:
        run: Any = SimpleNamespace(run_type="scheduled", logical_date=when)
        return run_slot(dag, run, Arrival())

    own = slot_at(at)
    before = slot_at(own.previous)
    if before.next == at:
        return own
    is_later_today = is_dated and not own.several_a_day and local_day(own.next, own.timezone) == own.day
    return slot_at(own.next) if is_later_today else before


@dataclass
class FeedsWait:
    context: Any
    ask: Ask
    give_up_after: timedelta
    soft_fail: bool
    make_trigger: MakeTrigger

    def poll(self) -> NextPoll | dict[str, Any]:
        ti, now = self.context["ti"], datetime.now(UTC)
        wait = wait_id(ti.dag_id, ti.run_id, ti.task_id, map_index_of(ti))
        began = fixed_deadline(self.context, "healthcheck_wait_began", timedelta())
        try:
            answer = read_state(own_key(answer_key(wait)), WaitAnswer)
        except StateUnreadableError:
            answer = None  # It may have been written at that very moment.
        if answer is None or answer.attempt != self.ask.attempt:
            until = self._ask(now)
        elif answer.is_released:
            return _summarise(answer)
        else:
            until = self._bear(answer, began, now)
        arguments = {"wait_id": wait, "seen": answer and answer.news, "until": until.isoformat()}
        return NextPoll(min(now + RESCHEDULE_AFTER, until), lambda: self.make_trigger(**arguments))

    def _ask(self, now: datetime) -> datetime:
        patience = TEST_WAITS_FOR if is_dag_test() else max(self.give_up_after, ASK_AGAIN_AFTER)
        until = fixed_deadline(self.context, f"healthcheck_asked.{self.ask.attempt}", patience)
        if now >= until:
            raise AirflowFailException(_NO_ANSWER)
        message = f"It needs {'; '.join(need.describe() for need in self.ask.needs)}."
        log.info("%s The API server is asked how they stand.", message)
        details = self.ask.model_dump(mode="json", exclude_defaults=True)
        emit(self.context, EventKind.DEPENDENCY_AWAITED, message=message, details=details)
        return min(now + ASK_AGAIN_AFTER, until)

    def _bear(self, answer: WaitAnswer, began: datetime, now: datetime) -> datetime:
        """When the wait ends, if it has not."""
        log.info("%s", answer.describe())
        if answer.problem:
            until = fixed_deadline(self.context, f"healthcheck_problem.{answer.news}", PROBLEM_STANDS_FOR)
            if datetime.now(UTC) >= until:
                raise AirflowFailException(answer.problem)
        elif now >= (until := max(began, answer.last_due or began) + self.give_up_after):
            message = f"The wait is over. {answer.describe()} Put that right, then clear this task."
            raise AirflowSkipException(message) if self.soft_fail else CheckFailedError(message)
        return until


def attempt_of(ti: Any) -> str:
    """An answer to an earlier try may be out of date."""
    return stable_id(str(ti.id), ti.try_number)


def _summarise(answer: WaitAnswer) -> dict[str, Any]:
    result = {
        feed: {"first": first.isoformat(), "last": last.isoformat(), "slots": count}
        for feed, (first, last, count) in answer.slots.items()
    }
    log.info("%s %s", answer.describe(), result)
    return result


class DeferredFeedsWait(DeferredWait):
    """Ends when the server has news for it. All the waits of a triggerer share one reading of that."""

    _read_at: ClassVar[float] = float("-inf")
    _news: ClassVar[News | None] = None

    def __init__(self, wait: str, seen: str | None, until: str) -> None:
        super().__init__()
        self._wait, self._seen, self._until = wait, seen, datetime.fromisoformat(until)

    async def begin(self) -> datetime | None:
        now = datetime.now(UTC)
        return min(now + POLL_EVERY, self._until) if now < self._until else None

    async def poll(self) -> datetime | None:
        shared = DeferredFeedsWait
        if time.monotonic() - shared._read_at >= POLL_EVERY.total_seconds():
            shared._read_at = time.monotonic()
            try:
                shared._news = await asyncio.to_thread(read_state, NEWS_KEY, News)
            except Exception as error:
                if not self.waits_out(await self.diagnose(error, NEWS_KEY)):
                    return None
            else:
                self.failed_polls = 0
        news = shared._news.waits.get(self._wait) if shared._news else None
        return await self.begin() if news in (None, self._seen) else None
