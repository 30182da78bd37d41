"""What a person does about alerts: silencing them, and trying a failing one again without sitting out its wait."""

from collections.abc import Collection
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, or_, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.alerts.message import AlertSubject, scopes
from airflow_provider_healthcheck.alerts.server.sending import SENDING, Queued, send_at_once
from airflow_provider_healthcheck.alerts.server.silences import dags_made_for, silences_in_force
from airflow_provider_healthcheck.alerts.server.store import AlertState, alert, lock_alerting
from airflow_provider_healthcheck.alerts.server.views import AlertView, find_alert
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.feeds.schedules.local_time import describe_time
from airflow_provider_healthcheck.server.actions import Acting, Done, Reasoned, RefusedError, SilenceRequest
from airflow_provider_healthcheck.server.db.tables import alert_table

LONGEST_SILENCE = timedelta(days=90)
_NOT_FAILING: dict[str, str] = {
    AlertState.SENT: "It has already been sent.",
    AlertState.ABANDONED: "It was given up after a week, and is too old to send.",
}


def try_now(acting: Acting, failing: AlertView, request: Reasoned) -> AlertView:
    """Makes one attempt, and returns the alert as that leaves it."""
    session = acting.session
    if failing.state != "failing" or failing.held:
        reason = failing.held or _NOT_FAILING.get(failing.state, "No attempt to send it has failed.")
        raise RefusedError(reason)
    row = session.execute(select(alert_table).where(alert.id == failing.id, _unclaimed(acting.now))).first()
    if row is None:
        raise RefusedError("It is being sent at this moment.")
    subject = {name: getattr(failing, name) for name in ("feed", "slot", "dag_id", "connection")}
    acting.log(EventKind.SEND_REQUESTED, request, details={"alert": failing.id, "channel": failing.channel}, **subject)
    session.commit()
    send_at_once(Queued.of(row), acting.now)
    return find_alert(session, None, failing.id)


def make_due(session: Session, alert_ids: Collection[str], now: datetime) -> None:
    lock_alerting(session)
    session.execute(update(alert_table).where(alert.id.in_(alert_ids), _unclaimed(now)).values(due_at=now))


def _unclaimed(now: datetime) -> ColumnElement[bool]:
    """One that a sender has claimed is left to it, or it would go out twice."""
    return (alert.state == AlertState.WAITING) & or_(alert.held.is_(None), alert.held != SENDING, alert.due_at <= now)


def silence(acting: Acting, subject: AlertSubject, request: SilenceRequest, timezone: str = "UTC") -> Done:
    until = describe_time(request.until, timezone)
    if request.until <= acting.now:
        raise RefusedError(f"{until} has already passed. Choose a later time for the silence to end.")
    if request.until > acting.now + LONGEST_SILENCE:
        raise RefusedError(f"A silence can last up to {LONGEST_SILENCE.days} days, and {until} is further off.")
    acting.log(EventKind.SILENCED, request, details={"until": request.until.isoformat()}, **_fields(subject))
    also = " and its DAG" if subject.feed and dags_made_for(acting.session, [subject.feed]) else ""
    return Done(message=f"Alerts about {scopes(subject)[0][1]}{also} are silenced until {until}.")


def end_silence(acting: Acting, subject: AlertSubject, request: Reasoned) -> Done:
    scope, name = scopes(subject)[0]
    if not any((found.scope, found.name) == (scope, name) for found in silences_in_force(acting.session, acting.now)):
        raise RefusedError(f"There is no silence on the {scope} {name}.")
    acting.log(EventKind.UNSILENCED, request, details={"until": acting.now.isoformat()}, **_fields(subject))
    return Done(message=f"The silence on {name} has ended.")


def _fields(subject: AlertSubject) -> dict[str, str | None]:
    return {"feed": subject.feed, "dag_id": subject.dag_id, "connection": subject.connection}
