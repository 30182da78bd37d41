"""What people are told, before any channel gives it a form, and when a failed send is tried next."""

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Annotated, Any, NamedTuple
from urllib.parse import quote, urlencode

from pydantic import AfterValidator

from airflow_provider_healthcheck.errors.retries import back_off
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.text import clip, show_invisible

LONGEST_VALUE = 600
FIRST_WAIT = timedelta(seconds=5)
LONGEST_WAIT = timedelta(minutes=15)
TRIES_BEFORE_FALLBACK = 4
OWNER, RUNBOOK = "Owner", "Runbook"
DAG_ITSELF = "dag itself"
"""What a feed's silence covers of the DAG that was made for it: its failures and its breaker, but no other feed."""


# One line each, so that a file's name can forge neither a mail header nor another fact.
Line = Annotated[str, AfterValidator(lambda text: clip(show_invisible(" ".join(text.split())), LONGEST_VALUE))]
Facts = dict[Line, Line]


class MessageKind(StrEnum):
    ALERT = "alert"
    REMINDER = "reminder"
    RECOVERY = "recovery"
    NOTICE = "notice"
    TEST = "test"


class AlertSubject(Record):
    feed: str | None = None
    slot: datetime | None = None
    control: Control | None = None
    dag_id: str | None = None
    connection: str | None = None

    @property
    def page(self) -> str:
        """Its page on the board."""
        if self.feed:
            return f"feeds/{quote(self.feed, safe='')}" + (
                f"?{urlencode({'slot': self.slot.isoformat()})}" if self.slot else ""
            )
        return f"dags/{quote(self.dag_id, safe='')}" if self.dag_id else "breakers" if self.connection else ""


def scopes(subject: AlertSubject) -> list[tuple[str, str]]:
    """The silences that would cover it, the narrowest first."""
    itself = None if subject.feed else subject.dag_id
    names = {"feed": subject.feed, "dag": subject.dag_id, DAG_ITSELF: itself, "connection": subject.connection}
    return [(scope, name) for scope, name in names.items() if name]


class Message(Record):
    version: int = 1
    id: str
    """The same on every attempt, so that a receiver can drop a repeat."""
    incident: str
    """The same for every message of one incident."""
    kind: MessageKind
    title: Line
    facts: Facts = {}  # noqa: RUF012
    subject: AlertSubject = AlertSubject()
    status: str | None = None
    topic: str | None = None
    """Which of its incident's problems it tells of."""
    over: bool = False
    """That problem ended before the message could be delivered."""

    def text(self, link: str) -> str:
        return "\n".join([self.title, *self.lines(), link])

    def lines(self) -> list[str]:
        return [f"{label}: {value}" for label, value in self.facts.items()]

    def reworded(self, **fields: Any) -> "Message":
        return Message.model_validate({**dict(self), **fields})


def stated(facts: dict[str, str | None]) -> dict[str, str]:
    return {label: value for label, value in facts.items() if value}


class SendError(Exception):
    """A channel did not accept a message. The text is ours, and holds no URL or secret."""

    def __init__(self, reason: str, *, permanent: bool = False, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.permanent = permanent
        self.retry_after = retry_after


class NextTry(NamedTuple):
    target: str
    wait: timedelta


def next_try(channel: str, fallback: str | None, tried: str, attempts: int, error: SendError) -> NextTry:
    """Once the channel has had its tries, it and the fallback take turns until one accepts."""
    if fallback and fallback != tried == channel and (error.permanent or attempts >= TRIES_BEFORE_FALLBACK):
        return NextTry(fallback, timedelta())
    asked = timedelta(seconds=min(error.retry_after or 0, LONGEST_WAIT.total_seconds()))
    return NextTry(channel, max(back_off(FIRST_WAIT, attempts, LONGEST_WAIT), asked))
