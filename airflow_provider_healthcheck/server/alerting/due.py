"""Which waiting messages may go out now."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, or_, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.alerting.incident import Incident
from airflow_provider_healthcheck.core.alerting.message import MessageKind, scopes
from airflow_provider_healthcheck.core.alerting.problem import Problem
from airflow_provider_healthcheck.core.events import stable_id
from airflow_provider_healthcheck.server.airflow_internals.alerting import TaskKey, unfinished_tasks
from airflow_provider_healthcheck.server.alerting.outbox import Queued
from airflow_provider_healthcheck.server.alerting.silences import silenced_scopes
from airflow_provider_healthcheck.server.alerting.store import AlertState, alert, alert_wait, load_incidents, outbox_row
from airflow_provider_healthcheck.server.db.tables.alerts import alert_table
from airflow_provider_healthcheck.server.db.writes import insert_new

SILENCED = "It is silenced."
RETRYING = "Its task is still trying, and may succeed."


def ready_to_send(session: Session, now: datetime) -> list[Queued]:
    """With them come the alerts in their first wait, which a digest may take along."""
    earlier = alert_table.alias()
    overtaking = select(earlier.c.id).where(
        earlier.c.incident == alert.incident,
        earlier.c.state == AlertState.WAITING,
        earlier.c.position < alert.position,
        earlier.c.channel == alert.channel,
    )
    soon = or_(alert.due_at <= now, (alert.attempts == 0) & (alert.due_at <= now + alert_wait()))
    query = select(alert_table).where(alert.state == AlertState.WAITING, soon, ~overtaking.exists())
    waiting = [Queued.of(row) for row in session.execute(query.order_by(alert.position)).all()]
    if not waiting:
        return []
    return [queued for one in _not_held(session, waiting, now) for queued in _addressed(session, one, now)]


def _not_held(session: Session, waiting: Sequence[Queued], now: datetime) -> list[Queued]:
    incidents = load_incidents(session, sorted({queued.message.incident for queued in waiting}))
    drafts = {incident.next_message_id: incident for incident in incidents}
    silenced = silenced_scopes(session, now)
    trying = unfinished_tasks(session, {task for i in drafts.values() for p in i.news if (task := _may_heal(p, now))})
    free = []
    for queued in waiting:
        reason = _reason_to_hold(queued, drafts.get(queued.message.id), silenced, trying, now)
        if reason != queued.held:
            session.execute(update(alert_table).where(alert.id == queued.message.id).values(held=reason))
            # Holding one row's lock while asking for the next could deadlock with a transaction that redrafts both.
            session.commit()
        if reason is None:
            free.append(queued)
    return free


def _reason_to_hold(
    queued: Queued, draft_of: Incident | None, silenced: set[tuple[str, str]], trying: set[TaskKey], now: datetime
) -> str | None:
    if queued.message.kind is MessageKind.RECOVERY:
        return None
    if draft_of is None:
        return SILENCED if silenced.intersection(scopes(queued.message.subject)) else None
    audible = [p for p in draft_of.news or draft_of.causes if not silenced.intersection(p.scopes)]
    if not audible:
        return SILENCED
    return RETRYING if all(_may_heal(problem, now) in trying for problem in audible) else None


def _may_heal(problem: Problem, now: datetime) -> TaskKey | None:
    task = problem.task
    return (
        (task.dag_id, task.run_id, task.task_id) if task and problem.heals_until and now < problem.heals_until else None
    )


def _addressed(session: Session, queued: Queued, now: datetime) -> list[Queued]:
    """A recovery goes to whoever was told of the trouble, which may have been the fallback, or nobody."""
    message = queued.message
    if message.kind is not MessageKind.RECOVERY or queued.attempts:
        return [queued]
    sent = select(alert.target).where(alert.incident == message.incident, alert.state == AlertState.SENT)
    told = set(session.scalars(sent))
    for channel in sorted(told - {queued.channel}):
        copy = message.model_copy(update={"id": stable_id(message.incident, message.kind, channel)})
        insert_new(session, alert_table, [outbox_row(copy, channel, None, now, now)])
    if queued.channel not in told:
        session.execute(delete(alert_table).where(alert.id == message.id))
    session.commit()
    return [queued] if queued.channel in told else []
