"""The problems that one channel hears about as one story."""

from datetime import datetime, timedelta
from typing import Any, Self

from airflow_provider_healthcheck.core.alerting.problem import Problem, Role
from airflow_provider_healthcheck.core.checks import Record

LONGEST_REMINDER_GAP = timedelta(days=1)
_ROLES = list(Role)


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
    def next_message_id(self) -> str:
        return f"{self.id}-{self.messages + 1}"

    def after_telling(self, now: datetime) -> Self:
        told = dict(self.told)
        for cause in self.causes:
            if is_news(cause, told):
                told[cause.topic] = cause.topic_rank
        reminders = 0 if self.news else self.reminders + 1
        first_gap = self.causes[0].alerts.remind_after
        gap = first_gap and min(first_gap * 2 ** min(reminders, 12), max(first_gap, LONGEST_REMINDER_GAP))
        return self.changed(
            told=told,
            messages=self.messages + 1,
            reminders=reminders,
            remind_at=now + gap if gap else None,
            reminder_due=False,
        )


def is_news(problem: Problem, told: dict[str, int]) -> bool:
    return problem.topic not in told or problem.topic_rank < told[problem.topic]
