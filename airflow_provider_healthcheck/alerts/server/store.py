"""Reading and writing incidents, and the messages that follow from them."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import lru_cache
from typing import Any

from airflow.configuration import conf
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.alerts.grouping import Change
from airflow_provider_healthcheck.alerts.message import Message, MessageKind
from airflow_provider_healthcheck.alerts.problem import Incident, Role
from airflow_provider_healthcheck.alerts.wording import closing_message, next_message
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.server.db.tables import alert_lock_table, alert_table, incident_table
from airflow_provider_healthcheck.server.db.writes import insert_new, upsert

# Time for the runs that a root cause held up to catch up, before their feeds speak for themselves.
RELEASE_WAIT = timedelta(minutes=15)
IDS_PER_QUERY = 500

alert = alert_table.c


class AlertState(StrEnum):
    WAITING = "waiting"
    SENT = "sent"
    ABANDONED = "abandoned"


def alert_wait() -> timedelta:
    return timedelta(seconds=conf.getfloat("healthcheck", "alert_wait"))


def lock_alerting(session: Session) -> None:
    upsert(session, alert_lock_table, [{"id": 1, "taken_at": datetime.now(UTC)}])


def load_incidents(session: Session, ids: Sequence[str] | None = None) -> list[Incident]:
    query = select(incident_table.c.state).order_by(incident_table.c.id)
    queries = (
        [query] if ids is None else [query.where(incident_table.c.id.in_(some)) for some in batches(ids, IDS_PER_QUERY)]
    )
    return [_parse(state) for query in queries for state in session.scalars(query)]


@lru_cache(maxsize=2048)
def _parse(state: str) -> Incident:
    return Incident.model_validate_json(state)


def save_incidents(session: Session, incidents: Sequence[Incident]) -> None:
    upsert(
        session, incident_table, [{"id": i.id, "state": i.model_dump_json(exclude_defaults=True)} for i in incidents]
    )


def save_changes(session: Session, changes: Sequence[Change], now: datetime) -> None:
    """An incident's next message is a draft until it is first attempted: it is rewritten, or withdrawn, with it."""
    for some in batches(changes, IDS_PER_QUERY):
        ids = [change.incident.next_message_id for change in some]
        drafted = dict(session.execute(select(alert.id, alert.due_at).where(alert.id.in_(ids))).all())
        session.execute(delete(alert_table).where(alert.id.in_(drafted)))
        closed = [change.incident.id for change in some if change.ending]
        session.execute(delete(incident_table).where(incident_table.c.id.in_(closed)))
        save_incidents(session, [change.incident for change in some if not change.ending])
        rows = (_row(change, drafted.get(change.incident.next_message_id), now) for change in some)
        insert_new(session, alert_table, [row for row in rows if row])


def _row(change: Change, drafted_for: datetime | None, now: datetime) -> dict[str, Any] | None:
    incident = change.incident
    if change.ending:
        message = closing_message(incident, change.ending) if incident.messages else None
    else:
        message = next_message(incident)
    if message is None:
        return None
    due = now
    if message.kind in (MessageKind.ALERT, MessageKind.NOTICE):
        due = drafted_for or now + (RELEASE_WAIT if change.released else alert_wait())
        if not change.released and any(problem.role is not Role.BLIND for problem in incident.problems):
            # A task has polled since, so there is no catching up to wait for.
            due = min(due, now + alert_wait())
    # A recovery is of use only to those who were told: PagerDuty, for one, must get its own.
    fallback = None if change.ending else incident.causes[0].fallback
    return queue_row(message, incident.channel, fallback, now, due)


def queue_row(message: Message, channel: str, fallback: str | None, now: datetime, due: datetime) -> dict[str, Any]:
    return {
        "id": message.id,
        "incident": message.incident,
        "dag_id": message.subject.dag_id,
        "message": message.model_dump_json(),
        "channel": channel,
        "fallback": fallback if fallback != channel else None,
        "target": channel,
        "state": AlertState.WAITING,
        "created_at": now,
        "due_at": due,
        "attempts": 0,
    }
