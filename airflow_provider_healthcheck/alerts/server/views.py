"""What the board shows of alerting. ``dag_ids`` are the DAGs that the viewer may read, or ``None`` for all.

What is about a connection shows if it has hit one of those DAGs, or if ``may_see`` says so.
"""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, and_, func, or_, select, true
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.alerts.message import Message, MessageKind
from airflow_provider_healthcheck.alerts.server.sending import BEHIND_ANOTHER, SENDING, SILENCED, is_silenced
from airflow_provider_healthcheck.alerts.server.silences import Silence, silenced_scopes, silences_in_force
from airflow_provider_healthcheck.alerts.server.store import AlertState, alert
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.server.requests import NotFoundError
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.db.tables import alert_table, event_table

DagIds = Collection[str] | None
MaySee = Callable[[str], bool]

_BEHIND = "It follows an earlier message about the same trouble, which has not been delivered yet."
_ROWS = select(alert_table, BEHIND_ANOTHER.label("behind"))
UNDELIVERED = and_(alert.state.in_([AlertState.WAITING, AlertState.ABANDONED]), alert.error.is_not(None))


class AlertView(Record):
    id: str
    kind: MessageKind
    title: str
    feed: str | None
    slot: datetime | None
    dag_id: str | None
    connection: str | None
    state: str
    """``waiting``, ``held``, ``failing``, ``sent`` or ``abandoned``."""
    channel: str
    fallback: str | None
    sent_to: str | None
    """The channel that accepted it, which may be the fallback."""
    created_at: datetime
    sent_at: datetime | None
    next_attempt_at: datetime | None
    attempts: int
    detail: str | None
    """Why it is held or was not accepted."""
    held: str | None
    """Why no attempt is planned, even for one that is failing."""


def _no_other(_connection: str) -> bool:
    return False


def find_alerts(
    session: Session, dag_ids: DagIds, may_see: MaySee = _no_other, *, undelivered: bool = False, limit: int = 100
) -> list[AlertView]:
    """Newest first. ``undelivered`` keeps those that are failing or abandoned."""
    wanted = _visible(session, dag_ids, may_see, UNDELIVERED if undelivered else true())
    return _views(session, _ROWS.where(wanted).order_by(alert.position.desc()).limit(limit))


def find_alert(session: Session, dag_ids: DagIds, alert_id: str, may_see: MaySee = _no_other) -> AlertView:
    found = _views(session, _ROWS.where(_visible(session, dag_ids, may_see, alert.id == alert_id)))
    if not found:
        raise NotFoundError(f"There is no alert {alert_id!r} that you may see.")
    return found[0]


def count_undelivered(session: Session, dag_ids: DagIds, may_see: MaySee = _no_other) -> int:
    return session.execute(select(func.count()).where(_visible(session, dag_ids, may_see, UNDELIVERED))).scalar_one()


def list_silences(session: Session, dag_ids: DagIds, now: datetime, may_see: MaySee = _no_other) -> list[Silence]:
    return [
        silence
        for silence in silences_in_force(session, now)
        if dag_ids is None
        or silence.dag_id in dag_ids
        or (silence.dag_id is None and _concerns(session, dag_ids, may_see, silence.name))
    ]


def dags_hit_by(session: Session, connection: str) -> set[str]:
    """Those with a task that has failed on it, or waited for it."""
    logged = event_table.c
    hit = (logged.kind.in_([EventKind.TASK_FAILED, EventKind.TASK_HELD]), logged.connection == connection)
    return set(session.scalars(select(logged.dag_id).where(*hit, logged.dag_id.is_not(None)).distinct()))


def _concerns(session: Session, dag_ids: Collection[str], may_see: MaySee, connection: str) -> bool:
    return may_see(connection) or not dags_hit_by(session, connection).isdisjoint(dag_ids)


def _visible(session: Session, dag_ids: DagIds, may_see: MaySee, wanted: ColumnElement[bool]) -> ColumnElement[bool]:
    """An alert of no DAG is about a connection's breaker."""
    if dag_ids is None:
        return wanted
    concerns = cache(partial(_concerns, session, dag_ids, may_see))
    rows = session.execute(select(alert.id, alert.message).where(alert.dag_id.is_(None), wanted)).all()
    shown = [row.id for row in rows if concerns(Message.model_validate_json(row.message).subject.connection or "")]
    return and_(wanted, or_(alert.dag_id.in_(dag_ids), alert.id.in_(shown)))


def _views(session: Session, query: Select[*tuple[Any, ...]]) -> list[AlertView]:
    silenced = silenced_scopes(session, datetime.now(UTC))
    return [_view(row, silenced) for row in session.execute(query)]


def _why_held(row: Row[Any], message: Message, silenced: set[tuple[str, str]]) -> str | None:
    if row.behind:
        return _BEHIND
    # The sender looks at a failing alert only when its next attempt is due.
    if row.error:
        return SILENCED if is_silenced(message, silenced) else None
    return None if row.held == SENDING else row.held


def _view(row: Row[Any], silenced: set[tuple[str, str]]) -> AlertView:
    message, waiting = Message.model_validate_json(row.message), row.state == AlertState.WAITING
    held = _why_held(row, message, silenced) if waiting else None
    return AlertView(
        **{
            name: getattr(row, name)
            for name in ("id", "dag_id", "channel", "fallback", "created_at", "sent_at", "attempts")
        },
        kind=message.kind,
        title=message.title,
        feed=message.subject.feed,
        slot=message.subject.slot,
        connection=message.subject.connection,
        state="failing" if waiting and row.error else "held" if held else row.state,
        sent_to=row.target if row.sent_at else None,
        next_attempt_at=row.due_at if waiting and not held and row.held != SENDING else None,
        detail=row.error or held,
        held=held,
    )
