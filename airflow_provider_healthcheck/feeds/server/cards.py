"""One control of one slot, with the actions that can help as its run stands now."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.content.learned.history import same_change
from airflow_provider_healthcheck.content.server.history import learned_by
from airflow_provider_healthcheck.dependencies.server.views import Dependant, dependants_of
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.results import CheckResult, Control, Outcome
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.events.server.requests import Reader
from airflow_provider_healthcheck.feeds.controls.column_changes import ColumnChange
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.server.schema_changes import proposed_columns
from airflow_provider_healthcheck.feeds.server.slot_runs import SlotRun, how_to_run
from airflow_provider_healthcheck.feeds.server.slots import FeedRow, declaration_of
from airflow_provider_healthcheck.feeds.state import can_be_waived
from airflow_provider_healthcheck.feeds.status.early import ASK_IN_TIME
from airflow_provider_healthcheck.feeds.status.model import (
    ACTION_KINDS,
    ControlStatus,
    DagState,
    Note,
    Shortfall,
    SlotStatus,
    Status,
)
from airflow_provider_healthcheck.feeds.status.next_steps import (
    ADOPT_IT,
    Action,
    Adviser,
    is_unusual,
    needs_loading_again,
    why_not_accept,
)
from airflow_provider_healthcheck.feeds.status.slot import AFTER_FAILED_RUN
from airflow_provider_healthcheck.server.db.tables import event_table, slot_table

HOUR = timedelta(hours=1)
# So many deliveries in a row, each late by much the same, look like a difference between clocks.
_ALIKE_DELIVERIES = 3
_WIDEST_ZONE_GAP = 26 * HOUR
_RERUNS = frozenset({Action.CHECK_AGAIN, Action.LOAD_AGAIN, Action.LOAD_CORRECTION, Action.CONTINUE})
event, slot = event_table.c, slot_table.c


class ActionTaken(NamedTuple):
    what: str
    note: Note


@dataclass(frozen=True)
class Card:
    slot: Slot
    verdict: ControlStatus
    """Its next step names no action that is not among ``actions``."""
    actions: frozenset[Action]
    under_way: str | None = None
    """Says so, if its check is being run again."""
    taken: Sequence[ActionTaken] = ()
    changes: Sequence[ColumnChange] = ()
    """How the delivery's columns differ from today's baseline."""
    error: str | None = None
    zone_hint: str | None = None
    usual_by: datetime | None = None
    running_late: bool = False
    dependants: Sequence[Dependant] = ()
    owner: str | None = None
    runbook: str | None = None

    @property
    def reruns(self) -> list[Action]:
        """The actions that need the right to clear tasks."""
        return sorted(self.actions & _RERUNS)


def card_of(session: Session, reader: Reader, feed: FeedRow, slot: SlotStatus, control: Control) -> Card:
    verdict, declaration = slot.controls[control], declaration_of(feed)
    proposal = proposed_columns(session, feed, slot) if control is Control.SCHEMA else None
    changes = proposal.changes if proposal else None
    adviser = Adviser(declaration, bool(slot.controls[Control.STRUCTURE].results), changes)
    step, actions, under_way = _step_today(verdict, adviser), set[Action](), None
    if verdict.is_unsettled or _is_excused(verdict) or Action.named_in(step) & _RERUNS:
        run = SlotRun(session, feed.name, feed.dag_id, slot.slot.at)
        is_busy = verdict.task is not None and verdict.task.task_id in run.tasks.unfinished
        actions = set() if is_busy else _reruns(verdict, step, run)
        is_of_the_wait = control is Control.ARRIVAL and verdict.shortfall is not Shortfall.RUN_FAILED
        is_polling = is_of_the_wait and (slot.awaited_run or slot.arrived_at)
        under_way = _describe_rerun(feed) if is_busy and not is_polling else None
        step = _fit_to_run(step, verdict, actions, run, how_to_run(feed.dag_id, slot.slot))
    if changes and not why_not_accept(declaration, changes):
        actions.add(Action.ACCEPT)
    if any(map(is_unusual, verdict.results)):
        if same_change(learned_by(session, feed.name), slot.slot.at):
            actions.add(Action.ADOPT)
        else:
            step = step.replace(ADOPT_IT, "").strip()
    if verdict.status.at_risk:
        actions.add(Action.RECOVER)
    running_late = slot.running_late and control is Control.ARRIVAL
    step = ASK_IN_TIME if running_late else step
    is_trouble = verdict.is_unsettled or running_late
    return Card(
        slot=slot.slot,
        verdict=verdict.model_copy(update={"next_step": step}),
        actions=frozenset(actions),
        under_way=under_way,
        owner=declaration.owner if declaration else None,
        runbook=declaration.runbook if declaration else None,
        usual_by=slot.usual_by if control is Control.ARRIVAL else None,
        running_late=running_late,
        dependants=dependants_of(session, feed.name, slot.slot.at, reader.dag_ids) if is_trouble else (),
        taken=_actions_taken(session, feed, slot.slot, verdict),
        changes=changes or (),
        error=_error(session, reader, verdict),
        zone_hint=_zone_hint(session, feed, slot) if control is Control.ARRIVAL and not slot.on_time else None,
    )


def _unsettled(verdict: ControlStatus) -> list[CheckResult]:
    """The results that did not simply pass and were not waived, worst first."""
    results = [result for result in verdict.results if result.outcome is not Outcome.PASSED and not result.waived]
    return sorted(results, key=lambda result: Status(result.outcome).rank)


def _is_excused(verdict: ControlStatus) -> bool:
    return verdict.status is Status.RECOVERED and any(Status(result.outcome).at_risk for result in _unsettled(verdict))


def _step_today(verdict: ControlStatus, adviser: Adviser) -> str:
    """The baseline and the declaration may have moved on since the slot was judged."""
    result = next(iter(_unsettled(verdict)), None)
    if result is None or not verdict.next_step or verdict.shortfall is Shortfall.NOT_CHECKED:
        return verdict.next_step
    if verdict.shortfall is Shortfall.RUN_FAILED:
        has_drifted = verdict.status is Status.ACCEPTABLE_DRIFT and not verdict.note
        return f"{AFTER_FAILED_RUN} {adviser.after(result)}" if has_drifted else AFTER_FAILED_RUN
    if verdict.shortfall:
        return adviser.after_mark(result)
    return adviser.after(result) if verdict.status is Status(result.outcome) else verdict.next_step


def _reruns(verdict: ControlStatus, step: str, run: SlotRun) -> set[Action]:
    if verdict.has_correction:
        return {Action.LOAD_CORRECTION} if run.to_load_correction else set()
    results = _unsettled(verdict)
    possible = {
        Action.CHECK_AGAIN: run.to_check_again and not any(map(needs_loading_again, results)),
        Action.LOAD_AGAIN: Action.LOAD_AGAIN in step and run.to_load_again,
        Action.CONTINUE: any(map(can_be_waived, results)) and run.failed_checks(verdict.control),
    }
    return {action for action, is_possible in possible.items() if is_possible}


def _fit_to_run(step: str, verdict: ControlStatus, actions: set[Action], run: SlotRun, how_to_start: str) -> str:
    """The status cannot know that a task is running again, or that its run was deleted."""
    named = Action.named_in(step) & _RERUNS
    if missing := named - actions:
        if Action.CHECK_AGAIN in missing:
            step = step.replace(", then use Check again", "")
        kept = [sentence for sentence in re.split(r"(?<=\.) ", step) if not Action.named_in(sentence) & missing]
        if not named & actions:
            no_task = f"This slot has no failed task to run again. {how_to_start}"
            blocked = "An earlier task of this slot has failed, so put that right first."
            waiting = "Wait for the run, which is still going."
            kept.append(waiting if run.tasks.unfinished else blocked if run.to_check_again else no_task)
        return " ".join(kept)
    if not named and Action.CHECK_AGAIN in actions and verdict.diagnosis:
        return f"{step} Then use Check again."
    return f"{step} {how_to_start}" if step.endswith("run this slot.") else step


def _describe_rerun(feed: FeedRow) -> str:
    if feed.dag_state == DagState.RUNNABLE:
        return "This card shows the last result until the new one comes."
    return "It waits until the DAG is unpaused and its file imports."


def _actions_taken(session: Session, feed: FeedRow, at: Slot, verdict: ControlStatus) -> list[ActionTaken]:
    """Oldest first."""
    events = read_events(session, event.feed == feed.name, event.slot == at.at, event.kind.in_(ACTION_KINDS))
    own = [one for one in events if _concerns(one, verdict)]
    return [ActionTaken(_what_was_done(one), Note.of(one)) for one in sorted(own, key=lambda one: one.at)]


def _concerns(action: Event, verdict: ControlStatus) -> bool:
    """A rerun is of the whole slot, so it shows on each control that it was to put right, and that has had trouble."""
    if action.control is not None:
        return action.control is verdict.control
    troubled = verdict.status.rank <= Status.RECOVERED.rank or verdict.shortfall
    # 0.1.0 did not log the controls.
    return bool(troubled) and verdict.control in action.details.get("controls", list(Control))


def _what_was_done(logged: Event) -> str:
    if logged.kind is EventKind.CORRECTION_REQUESTED:
        return "asked for the correction to be loaded"
    if logged.kind is EventKind.CHECK_REQUESTED:
        return "asked for another load" if logged.details.get("load_again") else "asked for another check"
    if logged.kind is EventKind.MARKED_RECOVERED:
        return "waived the findings" if logged.details.get("waives") else "marked it"
    return "made it the new normal" if logged.kind is EventKind.NORMAL_ADOPTED else "accepted the columns"


def _error(session: Session, reader: Reader, verdict: ControlStatus) -> str | None:
    task = verdict.task
    raised = verdict.diagnosis or verdict.status is Status.UNCHECKED or verdict.shortfall is Shortfall.RUN_FAILED
    if not (task and raised and reader.may_read_logs(task.dag_id)):
        return None
    same = (event.dag_id == task.dag_id, event.run_id == task.run_id, event.task_id == task.task_id)
    query = select(event.feed.is_not(None), event.at, event.error).where(*same, event.error.is_not(None))
    # A check's own report has the error that it met, and the task's failure only what it then raised.
    errors = session.execute(query.where(event.try_number == task.try_number)).all()
    return str(max(errors).error) if errors else None


def _zone_hint(session: Session, feed: FeedRow, status: SlotStatus) -> str | None:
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
