"""A wait for feeds: what its DAG declares, what its task asks, what the server answers, and what makes it hopeless."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from airflow_provider_healthcheck.dependencies.matching import Period, stages_needed
from airflow_provider_healthcheck.dependencies.needs import Dependency
from airflow_provider_healthcheck.events.model import stable_id
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.feeds.state import STATE_PREFIX
from airflow_provider_healthcheck.models import Record, suggest
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.text import counted

WAITS_ARGUMENT = "healthcheck_waits"
"""The key in a DAG's ``default_args`` that maps a task's id to its ``DeclaredWait``."""
NEWS_KEY = f"{STATE_PREFIX}waits"
_NAMED = 5


def wait_id(dag_id: str | None, run_id: str | None, task_id: str | None, map_index: int | None) -> str:
    return stable_id("wait", dag_id, run_id, task_id, -1 if map_index is None else map_index)


def answer_key(wait: str) -> str:
    return f"{STATE_PREFIX}wait.{wait}"


class DeclaredWait(Record):
    needs: tuple[Dependency, ...]
    feed: str | None = None
    """The feed whose slots the DAG's runs serve."""
    holds: tuple[tuple[str, str], ...] = ()
    """Each feed and stage whose task comes after this one."""
    cron: str | None = None
    """With no feed, the DAG's schedule, if cron can say it."""
    timezone: str = "UTC"
    after_interval: bool = False


class Ask(Record):
    """The details of a ``dependency.awaited`` event."""

    attempt: str
    needs: tuple[Dependency, ...]
    period: Period
    feed: str | None = None
    slot: datetime | None = None


class HoldUp(Record):
    """The first slot of a feed that has not passed."""

    feed: str
    stage: str
    slot: datetime
    timezone: str
    due: datetime
    outstanding: int
    needed: int

    def describe(self) -> str:
        share = f" ({self.outstanding:,} of {counted(self.needed, 'slot')} to go)" if self.needed > 1 else ""
        return f"the {describe_time(self.slot, self.timezone)} slot of {self.feed} to pass {self.stage}{share}"


class WaitAnswer(Record):
    attempt: str
    hold_ups: tuple[HoldUp, ...] = ()
    slots: dict[str, tuple[datetime, datetime, int]] = {}  # noqa: RUF012
    """For each feed, the first and the last slot that are needed, and how many."""
    last_due: datetime | None = None
    problem: str | None = None

    @property
    def is_released(self) -> bool:
        return not (self.hold_ups or self.problem)

    @property
    def news(self) -> str:
        """Changes when the task has something else to say or to do."""
        return stable_id(self.attempt, self.problem, [(one.feed, one.slot) for one in self.hold_ups])[:12]

    def describe(self) -> str:
        if self.problem or not self.hold_ups:
            return self.problem or "Every slot that it needs has passed."
        rest = f", and for {counted(len(self.hold_ups) - _NAMED, 'more feed')}" if self.hold_ups[_NAMED:] else ""
        return f"It waits for {', and for '.join(one.describe() for one in self.hold_ups[:_NAMED])}{rest}."


class News(Record):
    """Each wait's ``WaitAnswer.news``. It names nothing, as a triggerer reads only Variables that have no team."""

    waits: dict[str, str] = {}  # noqa: RUF012


def why_unknown(need: Dependency, feed: Feed | None) -> str | None:
    if feed is None:
        return f"It waits for the feed {need.feed!r}, which no DAG declares. Correct the name, or deploy the feed."
    known = [LANDING, *feed.stages]
    if need.stage and need.stage not in known:
        return f"It waits for the stage {need.stage!r}, which {need.feed} lacks. {suggest(need.stage, known)}"
    return None


class WaitingTask(NamedTuple):
    dag_id: str
    task_id: str


def find_problems(waits: Mapping[WaitingTask, DeclaredWait], feeds: Mapping[str, Feed]) -> dict[WaitingTask, str]:
    """The waits that can never end. All the waits and the feeds are one team's."""
    holders: dict[tuple[str, str], list[WaitingTask]] = {}
    for task, wait in waits.items():
        for place in wait.holds:
            holders.setdefault(place, []).append(task)
    # To wait for an earlier date makes no circle.
    behind = {
        task: {
            holder: need.feed
            for need in wait.needs
            if need.feed in feeds and not need.days_before
            for stage in stages_needed(feeds[need.feed], need.stage)
            for holder in holders.get((need.feed, stage), ())
        }
        for task, wait in waits.items()
    }
    problems = {}
    for task, wait in waits.items():
        unknown = (why_unknown(need, feeds.get(need.feed)) for need in wait.needs)
        if problem := next(filter(None, unknown), None) or describe_circle(_circle_from(task, behind)):
            problems[task] = problem
    return problems


def _circle_from(start: WaitingTask, behind: Mapping[WaitingTask, Mapping[WaitingTask, str]]) -> Sequence[str]:
    """The feeds on the shortest way back to it."""
    seen, ways = {start}, [(start, list[str]())]
    for task, way in ways:
        for holder, feed in behind[task].items():
            if holder == start:
                return [*way, feed]
            if holder not in seen:
                seen.add(holder)
                ways.append((holder, [*way, feed]))
    return ()


def describe_circle(feeds: Iterable[str]) -> str | None:
    if not (names := [repr(name) for name in feeds]):
        return None
    chain = f"{names[-1]} waits for {', which waits for '.join(names)}"
    return f"Its feeds wait in a circle, so none can pass: {chain}. Remove one of the waits, or give it days_before."
