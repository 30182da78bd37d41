"""One thing that is wrong, and the incident under which a channel hears of it."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, NamedTuple, Self

from airflow_provider_healthcheck.alerts.message import AlertSubject, Facts, Line, Message, scopes
from airflow_provider_healthcheck.alerts.routes import Alerts
from airflow_provider_healthcheck.breakers.model import Scope
from airflow_provider_healthcheck.errors.retries import back_off
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.feeds.status.model import Status, TaskRef
from airflow_provider_healthcheck.models import Record

LONGEST_REMINDER_GAP = timedelta(days=1)


class Role(StrEnum):
    """In the order in which they explain an incident."""

    BREAKER = "breaker"
    FAILED_RUN = "failed_run"
    FINDING = "finding"
    BLIND = "blind"
    """Nobody looked, which a breaker or a failed run may explain."""


def run_source(dag_id: str | None) -> str:
    return f"runs:{dag_id}"


def control_source(feed: str | None, control: Control) -> str:
    return f"feed:{feed}:{control}"


def warning_source(feed: str | None) -> str:
    """It is also the home, so that a warning that lasts keeps no other incident of its feed open."""
    return f"warning:{feed}"


def breaker_source(key: str) -> str:
    return f"breaker:{key}"


class Problem(Record):
    source: str
    """What keeps going wrong: one control of a feed, a DAG's runs, a breaker, an outbox or a stream."""
    occasion: str = ""
    """Which slot or run."""
    home: str
    """Whose incident it is when nothing else explains it."""
    role: Role
    rank: int = 0
    """Lower is worse."""
    at: datetime
    title: Line
    facts: Facts
    subject: AlertSubject
    status: str | None = None
    channel: str
    beside: tuple[str, ...] = ()
    """The other channels of its route, each of which has its own copy."""
    alerts: Alerts
    task: TaskRef | None = None
    heals_until: datetime | None = None
    """Up to this time it is not announced while its task is still trying."""
    dead_connection: str | None = None
    uses: tuple[str, ...] = ()
    """The connections that looking for it needs."""
    settled: bool = True
    """False for a late delivery that may still come, which a later healthy slot therefore does not end."""
    requested: bool = False
    """A notifier asked for it, so nothing else speaks in its place."""
    about: str = ""
    """What tells one piece of news from another, where a source has several."""

    @property
    def identity(self) -> tuple[str, str]:
        return self.source, self.occasion

    @property
    def fallback(self) -> str | None:
        return self.alerts.fallback_for((self.channel, *self.beside))

    @property
    def is_warning(self) -> bool:
        return self.status == Status.WARNING

    @property
    def is_root(self) -> bool:
        return self.role in (Role.BREAKER, Role.FAILED_RUN) or self.dead_connection is not None

    @property
    def topic(self) -> str:
        """However many feeds and tasks meet a dead connection, that is one piece of news."""
        return "connection" if self._is_behind_a_connection else self.source + self.about

    @property
    def topic_rank(self) -> int:
        return 0 if self._is_behind_a_connection else self.rank

    @property
    def _is_behind_a_connection(self) -> bool:
        return self.dead_connection is not None and self.role is not Role.BREAKER

    @property
    def scopes(self) -> list[tuple[str, str]]:
        return scopes(self.subject.model_copy(update={"connection": self.dead_connection}))

    @property
    def suspects(self) -> list[str]:
        """The sources whose problems it may follow from, the most telling first."""
        breakers = [*map(Scope.CONNECTION.key, self.uses), Scope.DAG.key(self.subject.dag_id or "")]
        return [*map(breaker_source, breakers), run_source(self.subject.dag_id)]

    def explains(self, failure: "Problem") -> bool:
        """Whether that run failed because of this very finding."""
        if failure.role is not Role.FAILED_RUN or failure.requested or self.role is Role.FAILED_RUN:
            return False
        if self.task is None or not self.settled:
            return False
        return self.task.run_id == failure.occasion and (failure.task or self.task).task_id == self.task.task_id

    def follows_from(self, root: "Problem") -> bool:
        if self.is_root or not self.subject.feed or root.role not in (Role.BREAKER, Role.FAILED_RUN):
            return False
        late = self.subject.control is Control.ARRIVAL
        same_run = root.role is Role.FAILED_RUN and self.task is not None and self.task.run_id == root.occasion
        if root.subject.dag_id == self.subject.dag_id and (self.role is Role.BLIND or (same_run and late)):
            return True
        return self.role is Role.BLIND and root.role is Role.BREAKER and root.dead_connection in self.uses


class Ending(Record):
    """A source is well again. With an occasion, only for that slot or run."""

    source: str
    occasion: str | None = None
    at: datetime
    outcome: Line
    recovered: bool = True
    """False when it is only no longer followed."""
    healthy: bool = False
    """The slot is good, and so ends the settled problems of earlier slots too."""
    overtaken: bool = False
    """That occasion was not put right, only followed by a success."""


class Notice(NamedTuple):
    """Told once, with no incident."""

    message: Message
    channel: str
    fallback: str | None


Signal = Problem | Ending | Notice


_ROLES = list(Role)
_KINDS = {"dag": "DAG", "warning": "content of"}


class Headline(Record):
    """What a message says is in trouble."""

    name: str
    title: str
    subject: AlertSubject


def _named(kind: str, name: str) -> str:
    """Only a feed goes by its bare name, which its DAG often shares."""
    return name if kind == "feed" else f"{_KINDS.get(kind, kind)} {name}"


def affected_by(problems: Iterable[Problem]) -> list[str]:
    return sorted({name for problem in problems if (name := problem.subject.feed or problem.subject.dag_id)})


class Incident(Record):
    version: int = 1
    id: str
    home: str
    channel: str
    opened_at: datetime
    problems: tuple[Problem, ...] = ()
    occurrences: int = 0
    """How many slots or runs have gone wrong, counting those no longer kept."""
    told: dict[str, int] = {}  # noqa: RUF012
    """The worst rank announced for each topic."""
    announced: Headline | None = None
    """What its recovery answers. The problem that ends last is often not the one that was told."""
    messages: int = 0
    reminders: int = 0
    remind_at: datetime | None = None
    reminder_due: bool = False
    left_behind: int = 0
    """Slots that a later healthy one ended without their being put right."""

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)

    @property
    def causes(self) -> list[Problem]:
        """The problems that are not consequences, the most telling first."""
        roots = [problem for problem in self.problems if problem.is_root]
        latest_first = sorted(roots or self.problems, key=lambda problem: problem.at, reverse=True)
        return sorted(latest_first, key=lambda p: (min(_ROLES.index(p.role), _ROLES.index(Role.FINDING)), p.rank))

    @property
    def news(self) -> list[Problem]:
        """The causes that are worse than anything announced."""
        causes = self.causes
        if causes and causes[0].role is Role.BREAKER:
            causes = causes[:1]
        return [cause for cause in causes if is_news(cause, self.told)]

    @property
    def lead(self) -> Problem:
        """What its next message is about."""
        return (self.news or self.causes)[0]

    @property
    def headline(self) -> Headline:
        lead = self.lead
        name, title = self._home_name, lead.title
        if lead.dead_connection and lead.role is not Role.BREAKER:
            if affected_by(self.problems) != affected_by([lead]):
                title = f"Connection {lead.dead_connection} is failing"
            else:
                name = lead.subject.feed or (_named("dag", lead.subject.dag_id) if lead.subject.dag_id else name)
        return Headline(name=name, title=title, subject=lead.subject)

    @property
    def _home_name(self) -> str:
        return _named(*self.home.split(":", 1))

    def _all_announced(self) -> Headline:
        """Once a connection has been named, or two of its users, only the connection answers for them all."""
        before, latest = self.announced, self.headline
        if before is None or latest.name in (before.name, self._home_name):
            return latest
        return before.model_copy(update={"name": self._home_name})

    @property
    def next_message_id(self) -> str:
        return f"{self.id}-{self.messages + 1}"

    def after_telling(self, now: datetime) -> Self:
        told = dict(self.told)
        for cause in self.causes:
            if is_news(cause, told):
                told[cause.topic] = cause.topic_rank
        reminders = 0 if self.news else self.reminders + 1
        first_gap = None if self.causes[0].is_warning else self.causes[0].alerts.remind_after
        gap = first_gap and back_off(first_gap, reminders + 1, LONGEST_REMINDER_GAP)
        return self.changed(
            told=told,
            announced=self._all_announced(),
            messages=self.messages + 1,
            reminders=reminders,
            remind_at=now + gap if gap else None,
            reminder_due=False,
        )


def is_news(problem: Problem, told: dict[str, int]) -> bool:
    return problem.topic not in told or problem.topic_rank < told[problem.topic]
