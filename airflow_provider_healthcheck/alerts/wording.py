"""An incident's messages."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from airflow_provider_healthcheck.alerts.message import OWNER, RUNBOOK, AlertSubject, Message, MessageKind, stated
from airflow_provider_healthcheck.alerts.problem import Ending, Incident, Problem, affected_by
from airflow_provider_healthcheck.events.model import stable_id
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.text import counted, some_of
from airflow_provider_healthcheck.units import format_duration

_DIGEST_LINES = 40
_LATE_AFTER = timedelta(minutes=5)
WAITING_ON_IT = "Waiting on it"
_RECOVERED = "Recovered"


def next_message(incident: Incident) -> Message | None:
    """What the incident has to say now, if anything."""
    news = incident.news
    if not news and not incident.reminder_due:
        return None
    lead, title = incident.lead, incident.headline.title
    return Message(
        id=incident.next_message_id,
        incident=incident.id,
        kind=MessageKind.NOTICE if lead.is_warning else MessageKind.ALERT if news else MessageKind.REMINDER,
        title=title if news else f"Reminder: {title}",
        facts=lead.facts | _extent(incident, lead),
        subject=lead.subject,
        status=lead.status,
        topic=lead.topic,
    )


def closing_message(incident: Incident, ending: Ending) -> Message:
    told = incident.announced or incident.headline
    unresolved = "Earlier slots were not put right, and stay At Risk on the board."
    return Message(
        id=stable_id(incident.id, MessageKind.RECOVERY, incident.channel),
        incident=incident.id,
        kind=MessageKind.RECOVERY,
        title=f"{_RECOVERED if ending.recovered else 'Closed'}: {told.name}",
        facts=stated(
            {
                "Now": ending.outcome,
                "Was": told.title,
                "Lasted": _in_minutes(ending.at - incident.opened_at),
                "Count": _count(incident),
                "Next step": unresolved if incident.left_behind and not incident.lead.is_warning else None,
            }
        ),
        subject=told.subject,
    )


def _in_minutes(duration: timedelta) -> str:
    return format_duration(timedelta(minutes=max(1, round(duration.total_seconds() / 60))))


def as_of(message: Message, raised_at: datetime, now: datetime) -> Message:
    """A message that has waited says so, as its words are those of the time when it was raised."""
    if now - raised_at <= _LATE_AFTER:
        return message
    age = f"This message dates from {describe_time(raised_at, 'UTC')}, {_in_minutes(now - raised_at)} ago."
    return message.reworded(facts={"Sent late": age} | message.facts)


def already_over(message: Message, closing: Message | None) -> Message:
    """``closing`` ends its incident. Without one, other problems of the incident go on."""
    state = "over" if closing is None or closing.title.startswith(_RECOVERED) else "closed"
    since = closing.facts.get("Now") if closing else "This has ended, but related trouble has not. See the board."
    facts = {label: value for label, value in message.facts.items() if label != "Next step"}
    return message.reworded(title=f"Already {state}: {message.title}", facts=stated({"Now": since}) | facts, over=True)


def digest(messages: Sequence[Message]) -> Message:
    """Many messages as one, so that a bad morning does not flood a channel."""
    kinds = [kind for kind in MessageKind if any(message.kind is kind for message in messages)]
    counts = [_counted_kind(sum(message.kind is kind for message in messages), kind) for kind in kinds]
    ordered = [message for kind in kinds for message in messages if message.kind is kind]
    facts = {f"{number}. {message.title}": _gist(message) for number, message in enumerate(ordered[:_DIGEST_LINES], 1)}
    if rest := ordered[_DIGEST_LINES:]:
        facts[f"And {len(rest):,} more"] = some_of(message.subject.feed or message.title for message in rest)
    facts |= _contacts(ordered[:_DIGEST_LINES])
    identifier = stable_id(*(message.id for message in messages))
    title = f"Feed health: {', '.join(counts)}"
    return Message(id=identifier, incident=identifier, kind=kinds[0], title=title, facts=facts, subject=AlertSubject())


def _contacts(messages: Sequence[Message]) -> dict[str, str]:
    """Each owner and runbook once, with the numbers of the digest's lines that it is for."""
    lines: dict[tuple[str, str], list[str]] = {}
    for number, message in enumerate(messages, 1):
        for label in filter(message.facts.get, (OWNER, RUNBOOK)):
            lines.setdefault((label, message.facts[label]), []).append(str(number))
    return {f"{label} of {', '.join(numbers)}": value for (label, value), numbers in lines.items()}


def _counted_kind(count: int, kind: MessageKind) -> str:
    return f"{count:,} recovered" if kind is MessageKind.RECOVERY else counted(count, kind)


def _gist(message: Message) -> str:
    parts = (
        message.facts.get(label) for label in ("Sent late", "Slot", "Cause", "Found", "Now", WAITING_ON_IT, "Next step")
    )
    return " | ".join(filter(None, parts))


def _extent(incident: Incident, lead: Problem) -> dict[str, str]:
    others = [problem for problem in incident.problems if problem.source != lead.source]
    affected = affected_by(incident.problems)
    shared = incident.home.startswith("connection:") and affected != affected_by([lead])
    label = "Held back, as this explains it" if lead.is_root and not all(p.is_root for p in others) else "Also at risk"
    return stated(
        {
            "Affected": f"{len(affected):,} in all: {some_of(affected)}" if shared else None,
            label: None if shared else some_of(problem.title for problem in reversed(others)),
            "Since": describe_time(incident.opened_at, "UTC") if incident.messages else None,
            "Count": _count(incident),
        }
    )


def _count(incident: Incident) -> str | None:
    return f"{incident.occurrences:,} slots or runs have gone wrong" if incident.occurrences > 1 else None
