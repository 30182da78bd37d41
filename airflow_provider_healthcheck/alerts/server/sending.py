"""Sending the queued messages that are due, and recording how each attempt went.

No transaction is open while a channel is being called.
"""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Self

from sqlalchemy import Row, delete, func, or_, select, update
from sqlalchemy.orm import Session

from airflow_provider_healthcheck._airflow.server import transaction
from airflow_provider_healthcheck._airflow.task_instances import TaskKey, unfinished_tasks
from airflow_provider_healthcheck._airflow.teams import split_team, teams_connection, teams_of
from airflow_provider_healthcheck.alerts.message import (
    OWNER,
    RUNBOOK,
    Message,
    MessageKind,
    SendError,
    next_try,
    scopes,
    stated,
)
from airflow_provider_healthcheck.alerts.problem import Incident, Problem
from airflow_provider_healthcheck.alerts.server.channels import Channel, open_channel
from airflow_provider_healthcheck.alerts.server.silences import silenced_scopes
from airflow_provider_healthcheck.alerts.server.store import (
    IDS_PER_QUERY,
    AlertState,
    alert,
    alert_wait,
    load_incidents,
    lock_alerting,
    queue_row,
    save_incidents,
)
from airflow_provider_healthcheck.alerts.wording import WAITING_ON_IT, already_over, as_of, digest
from airflow_provider_healthcheck.batches import batches
from airflow_provider_healthcheck.dependencies.server.views import dependants_of
from airflow_provider_healthcheck.events.model import Event, EventKind, stable_id
from airflow_provider_healthcheck.events.server.health import TERM
from airflow_provider_healthcheck.events.server.log import append_events
from airflow_provider_healthcheck.feeds.server.slots import load_slots
from airflow_provider_healthcheck.feeds.server.versions import contacts_of
from airflow_provider_healthcheck.feeds.status.early import RUNNING_LATE
from airflow_provider_healthcheck.server.db.tables import alert_table, feed_table, incident_table
from airflow_provider_healthcheck.server.db.writes import insert_new
from airflow_provider_healthcheck.text import some_of

# Longer than any one send. If the sender dies, the message is due again when this runs out.
CLAIM = timedelta(minutes=2)
ABANDONED_AFTER = timedelta(days=7)
KEPT_FOR = timedelta(days=90)
SILENCED = "It is silenced."
RETRYING = "Its task is still trying, and may succeed."
SENDING = "It is being sent."
log = logging.getLogger(__name__)
CHANNELS_AT_ONCE = 4
MOST_SENT_SINGLY = 3
# One slow channel must not keep the next pass from the others.
TURN = timedelta(seconds=30)
Clock = Callable[[], datetime]
_earlier = alert_table.alias().c
# A channel hears an incident's messages in order.
BEHIND_ANOTHER = (
    select(_earlier.id)
    .where(_earlier.incident == alert.incident, _earlier.channel == alert.channel)
    .where(_earlier.state == AlertState.WAITING, _earlier.position < alert.position)
    .exists()
)


@dataclass(frozen=True)
class Queued:
    message: Message
    channel: str
    fallback: str | None
    target: str
    attempts: int
    created_at: datetime
    due_at: datetime
    held: str | None
    error: str | None

    @classmethod
    def of(cls, row: Row[Any]) -> Self:
        fields = (row.channel, row.fallback, row.target, row.attempts, row.created_at, row.due_at, row.held, row.error)
        return cls(Message.model_validate_json(row.message), *fields)


def _outgoing(session: Session, claimed: Sequence[Queued], now: datetime) -> list[Message]:
    """The messages as they must read now. One that was tried before is no longer rewritten with its incident."""
    retried = sorted({queued.message.incident for queued in claimed if queued.attempts})
    topics = {incident.id: {p.topic for p in incident.problems} for incident in load_incidents(session, retried)}
    ended = select(alert.message).where(alert.incident.in_(set(retried) - set(topics)))
    stored = map(Message.model_validate_json, session.scalars(ended))
    closings = {message.incident: message for message in stored if message.kind is MessageKind.RECOVERY}
    messages = []
    for queued in claimed:
        message = as_of(queued.message, queued.created_at if queued.attempts else queued.due_at, now)
        closing = closings.get(message.incident) if message.kind is not MessageKind.RECOVERY else None
        if closing or (message.topic and message.topic not in topics.get(message.incident, {message.topic})):
            message = already_over(message, closing)
        message = _with_contact(session, _with_dependants(session, message))
        if queued.target != queued.channel:
            reason = queued.error or f"{queued.channel} did not accept it."
            message = message.reworded(facts=message.facts | {"Sent here because": reason})
        messages.append(message)
    return messages


def _with_dependants(session: Session, message: Message) -> Message:
    """They are named only on the way out. The board shows what is stored to people who may not read their DAGs."""
    feed, slot = message.subject.feed, message.subject.slot
    if not (feed and slot) or message.over or message.kind is MessageKind.RECOVERY:
        return message
    named = some_of((one.describe() for one in dependants_of(session, feed, slot, None)), most=8)
    return message.reworded(facts=message.facts | {WAITING_ON_IT: named}) if named else message


def _with_contact(session: Session, message: Message) -> Message:
    """A DAG's failures and breaker have the owner and the runbook of its feeds, if those agree."""
    feed, subject = feed_table.c, message.subject
    which = feed.name == subject.feed if subject.feed else (feed.dag_id == subject.dag_id) & ~feed.retired
    if len(contacts := set(contacts_of(session, which).values())) != 1:
        return message
    [(owner, runbook)] = contacts
    return message.reworded(facts=message.facts | stated({OWNER: owner, RUNBOOK: runbook}))


def claim(session: Session, wanted: Sequence[Queued], now: datetime) -> list[Queued]:
    """Those that no other sender has taken and no later event has withdrawn, as they now read."""
    lock_alerting(session)
    seen = {queued.message.id: (queued.attempts, queued.target) for queued in wanted}
    rows = session.execute(select(alert_table).where(alert.id.in_(seen), alert.state == AlertState.WAITING))
    ours = [
        Queued.of(row) for row in sorted(rows, key=lambda r: r.position) if seen[row.id] == (row.attempts, row.target)
    ]
    ids = {queued.message.id for queued in ours}
    _update(session, ours, attempts=alert.attempts + 1, due_at=now + CLAIM, held=SENDING)
    incidents = load_incidents(session, sorted({queued.message.incident for queued in ours}))
    save_incidents(session, [incident.after_telling(now) for incident in incidents if incident.next_message_id in ids])
    return ours


def record_sent(session: Session, sent: Sequence[Queued], now: datetime, caveat: str | None) -> None:
    _update(session, sent, state=AlertState.SENT, sent_at=now, held=None)
    _update(session, [queued for queued in sent if queued.target == queued.channel or caveat], error=caveat)
    append_events(
        session, [_event(q, EventKind.ALERT_SENT, f"Sent to {q.target}: {q.message.title}", now) for q in sent]
    )


def record_failure(session: Session, failed: Sequence[Queued], error: SendError, now: datetime) -> None:
    events = []
    for queued in failed:
        reason = f"{queued.target} did not accept it: {error}"
        target, wait = next_try(queued.channel, queued.fallback, queued.target, queued.attempts + 1, error)
        _update(session, [queued], target=target, due_at=now + wait, error=reason, held=None)
        events.append(_event(queued, EventKind.ALERT_FAILED, f"{queued.message.title}: {reason}", now))
    append_events(session, events)


def prune_send_queue(session: Session, now: datetime) -> None:
    hopeless = (alert.state == AlertState.WAITING, alert.error.is_not(None), alert.created_at < now - ABANDONED_AFTER)
    session.execute(update(alert_table).where(*hopeless).values(state=AlertState.ABANDONED))
    # An open incident's messages say whom its recovery is for.
    finished = alert.state.in_([AlertState.SENT, AlertState.ABANDONED])
    still_open = alert.incident.in_(select(incident_table.c.id))
    session.execute(delete(alert_table).where(finished, alert.due_at < now - KEPT_FOR, ~still_open))


def _update(session: Session, some: Sequence[Queued], **values: Any) -> None:
    session.execute(update(alert_table).where(alert.id.in_([queued.message.id for queued in some])).values(values))


def _event(queued: Queued, kind: EventKind, text: str, now: datetime) -> Event:
    """The id leaves one event for each message and channel, however many attempts fail."""
    message = queued.message
    return Event(
        id=stable_id(kind, message.id, queued.target),
        at=now,
        kind=kind,
        message=text,
        details={"alert": message.id, "incident": message.incident, "kind": message.kind, "channel": queued.target},
        **dict(message.subject),
    )


def ready_to_send(session: Session, now: datetime) -> list[Queued]:
    """With them come the alerts in their first wait, which a digest may take along."""
    soon = or_(alert.due_at <= now, (alert.attempts == 0) & (alert.due_at <= now + alert_wait()))
    query = select(alert_table).where(alert.state == AlertState.WAITING, soon, ~BEHIND_ANOTHER)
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
            unclaimed = (alert.id == queued.message.id, alert.attempts == queued.attempts)
            session.execute(update(alert_table).where(*unclaimed).values(held=reason))
            # Holding one row's lock while asking for the next could deadlock with a transaction that redrafts both.
            session.commit()
        if reason is None:
            free.append(queued)
    return free


def is_silenced(message: Message, silenced: set[tuple[str, str]]) -> bool:
    return message.kind is not MessageKind.RECOVERY and not silenced.isdisjoint(scopes(message.subject))


def _reason_to_hold(
    queued: Queued, draft_of: Incident | None, silenced: set[tuple[str, str]], trying: set[TaskKey], now: datetime
) -> str | None:
    if draft_of is None:
        return SILENCED if is_silenced(queued.message, silenced) else None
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
    if message.status == RUNNING_LATE and not _is_running_late(session, message):
        # It was silenced or refused for so long that it is no warning now.
        session.execute(delete(alert_table).where(alert.id == message.id))
        session.commit()
        return []
    if message.kind is not MessageKind.RECOVERY or queued.attempts:
        return [queued]
    sent = select(alert.target).where(alert.incident == message.incident, alert.state == AlertState.SENT)
    told = set(session.scalars(sent))
    for channel in sorted(told - {queued.channel}):
        copy = message.model_copy(update={"id": stable_id(message.incident, message.kind, channel)})
        insert_new(session, alert_table, [queue_row(copy, channel, None, now, now)])
    if queued.channel not in told:
        session.execute(delete(alert_table).where(alert.id == message.id))
    session.commit()
    return [queued] if queued.channel in told else []


def _is_running_late(session: Session, message: Message) -> bool:
    feed, slot = message.subject.feed, message.subject.slot
    return bool(feed and slot and any(status.running_late for status in load_slots(session, [(feed, slot)]).values()))


def _clock_from(now: datetime) -> Clock:
    began = time.monotonic()
    return lambda: now + timedelta(seconds=time.monotonic() - began)


def send_at_once(queued: Queued, now: datetime) -> None:
    """The queue does not show it as due, so the loop will not race for it."""
    with transaction(TERM) as session:
        [(target, waiting)] = _by_target(session, [replace(queued, due_at=now)]).items()
    _serve(target, waiting, now, _clock_from(now))


def _by_target(session: Session, waiting: Sequence[Queued]) -> dict[str, list[Queued]]:
    """A channel is looked up as the team that the message is about would find it, and no digest mixes teams."""
    teams = teams_of(session, {queued.message.subject.dag_id for queued in waiting})
    by_target: dict[str, list[Queued]] = {}
    for queued in waiting:
        subject = queued.message.subject
        team = teams.get(subject.dag_id) or split_team(subject.connection or "")[1]
        by_target.setdefault(teams_connection(queued.target, team), []).append(queued)
    return by_target


def send_due(now: datetime) -> None:
    clock = _clock_from(now)
    with transaction(TERM) as session:
        by_target = _by_target(session, ready_to_send(session, now))
    due = {target: waiting for target, waiting in by_target.items() if any(q.due_at <= now for q in waiting)}
    with ThreadPoolExecutor(CHANNELS_AT_ONCE) as pool:
        list(pool.map(lambda target: _serve(target, due[target], now, clock), due))


def _serve(target: str, waiting: list[Queued], now: datetime, clock: Clock) -> None:
    due = [queued for queued in waiting if queued.due_at <= now]
    try:
        channel = open_channel(target)
    except SendError as error:
        _fail_unsent(due, error, clock)
        return
    if _quota_spent(channel, waiting[0].target, now):
        return
    digested = channel.read_by_people and len(waiting) > MOST_SENT_SINGLY
    parcels = list(batches(waiting, IDS_PER_QUERY) if digested else batches(due, 1))
    deadline = clock() + TURN
    while parcels and clock() < deadline:
        failure = _send(channel, parcels.pop(0), clock)
        if failure and not failure.permanent:
            # It is down, and waiting out a timeout for each of the rest would only delay their fallback.
            _fail_unsent([queued for parcel in parcels for queued in parcel], failure, clock)
            return


def _send(channel: Channel, parcel: Sequence[Queued], clock: Clock) -> SendError | None:
    with transaction(TERM) as session:
        ours = claim(session, parcel, clock())
        messages = _outgoing(session, ours, clock())
    if not ours:
        return None
    try:
        caveat = channel.deliver(messages[0] if len(messages) == 1 else digest(messages))
    except SendError as error:
        log.warning("The alert channel %s did not accept a message: %s", ours[0].target, error)
        with transaction(TERM) as session:
            record_failure(session, ours, error, clock())
        return error
    with transaction(TERM) as session:
        record_sent(session, ours, clock(), caveat)
    return None


def _fail_unsent(unsent: Sequence[Queued], error: SendError, clock: Clock) -> None:
    for some in batches(unsent, IDS_PER_QUERY):
        with transaction(TERM) as session:
            record_failure(session, claim(session, some, clock()), error, clock())


def _quota_spent(channel: Channel, target: str, now: datetime) -> bool:
    if channel.quota is None:
        return False
    posts, period = channel.quota
    # The alerts of one digest share their time.
    recent = select(func.count(alert.sent_at.distinct())).where(alert.target == target, alert.sent_at > now - period)
    with transaction(TERM) as session:
        return session.execute(recent).scalar_one() >= posts
