"""All that a person needs to understand one control of one slot."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.core.checks import Control
from airflow_provider_healthcheck.core.status.model import ControlStatus, SlotStatus, Status
from airflow_provider_healthcheck.core.timing.slots import Slot
from airflow_provider_healthcheck.server.airflow_internals.alerting import unfinished_tasks
from airflow_provider_healthcheck.server.db.tables.events import event_table
from airflow_provider_healthcheck.server.db.tables.feeds import slot_table
from airflow_provider_healthcheck.server.queries.asking import Reader
from airflow_provider_healthcheck.server.queries.columns import ColumnChange
from airflow_provider_healthcheck.server.queries.schemas import proposed_columns
from airflow_provider_healthcheck.server.queries.slots import FeedRow

HOUR = timedelta(hours=1)
# So many deliveries in a row, each late by much the same, look like a difference between clocks.
_ALIKE_DELIVERIES = 3
_WIDEST_ZONE_GAP = 26 * HOUR


@dataclass(frozen=True)
class Card:
    slot: Slot
    verdict: ControlStatus
    can_check_again: bool
    changes: Sequence[ColumnChange] = ()
    """A change of columns that could be accepted."""
    error: str | None = None
    zone_hint: str | None = None


def card_of(session: Session, reader: Reader, feed: FeedRow, slot: SlotStatus, control: Control) -> Card:
    verdict = slot.controls[control]
    proposal = proposed_columns(session, feed, slot) if control is Control.SCHEMA else None
    if proposal and not proposal.changes and verdict.next_step:
        since = "These columns have since been accepted." + (" Use Check again." if verdict.status.at_risk else "")
        verdict = verdict.model_copy(update={"next_step": since})
    return Card(
        slot=slot.slot,
        verdict=verdict,
        can_check_again=_can_check_again(session, slot, verdict),
        changes=proposal.changes if proposal else (),
        error=_error(session, reader, feed, slot.slot, verdict),
        zone_hint=_zone_hint(session, feed, slot) if control is Control.ARRIVAL and not slot.on_time else None,
    )


def _can_check_again(session: Session, slot: SlotStatus, verdict: ControlStatus) -> bool:
    """Not while its task is still looking or about to retry, and not if no run ever looked."""
    if verdict.status not in (Status.FAILED, Status.UNCHECKED, Status.MISSING):
        return False
    if task := verdict.task:
        return not unfinished_tasks(session, [(task.dag_id, task.run_id, task.task_id)])
    return any(other.task for other in slot.controls.values())


def _error(session: Session, reader: Reader, feed: FeedRow, slot: Slot, verdict: ControlStatus) -> str | None:
    task, event = verdict.task, event_table.c
    if not (verdict.diagnosis and task and reader.may_read_logs(task.dag_id)):
        return None
    same = (event.feed == feed.name, event.slot == slot.at, event.dag_id == task.dag_id, event.task_id == task.task_id)
    errors = session.execute(select(event.at, event.error).where(*same, event.error.is_not(None))).all()
    return str(max(errors).error) if errors else None


def _zone_hint(session: Session, feed: FeedRow, status: SlotStatus) -> str | None:
    slot = slot_table.c
    arrived = (slot.feed == feed.name, slot.slot <= status.slot.at, slot.arrived_at.is_not(None))
    query = select(slot.arrived_at, slot.due_at, slot.on_time).where(*arrived).order_by(slot.slot.desc())
    late = [row.arrived_at - row.due_at for row in session.execute(query.limit(_ALIKE_DELIVERIES)) if not row.on_time]
    if len(late) < _ALIKE_DELIVERIES or max(late) - min(late) > HOUR or not HOUR / 2 < min(late) < _WIDEST_ZONE_GAP:
        return None
    hours = round(sorted(late)[len(late) // 2] / HOUR)
    return (
        f"The last {len(late)} deliveries each came about {hours} hour{'s' if hours > 1 else ''} after the due time, "
        f"which is read in {status.slot.timezone}. If the sender keeps another clock, change the feed's timezone."
    )
