"""Mark as Recovered, Accept schema change, This is the new normal, and the reruns. Each says only what it did."""

from typing import Any

from airflow_provider_healthcheck.content.learned.history import same_change
from airflow_provider_healthcheck.content.server import history
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.results import Control, Outcome
from airflow_provider_healthcheck.feeds.server.schema_changes import Acceptance, edits_to_make, proposed_columns
from airflow_provider_healthcheck.feeds.server.slot_runs import SlotRun, how_to_run
from airflow_provider_healthcheck.feeds.server.slots import FeedRow, declaration_of, find_slot
from airflow_provider_healthcheck.feeds.server.versions import lock_feeds
from airflow_provider_healthcheck.feeds.state import Recovery, can_be_waived, declared_columns_id, waiver_fingerprint
from airflow_provider_healthcheck.feeds.status.model import ControlStatus, DagState, SlotStatus
from airflow_provider_healthcheck.feeds.status.next_steps import is_only_unusual, why_not_accept
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.server.actions import (
    AcceptRequest,
    Acting,
    AdoptRequest,
    Done,
    RecoverRequest,
    RefusedError,
    RerunRequest,
    ReviewedRequest,
)
from airflow_provider_healthcheck.text import counted


def mark_recovered(acting: Acting, feed: FeedRow, request: RecoverRequest) -> Done:
    slot = find_slot(acting.session, feed, request.slot)
    verdict = slot.controls[request.control]
    require_as_seen(verdict, request)
    what = f"{request.control.capitalize()} of {feed.name} for {slot.slot.describe()}"
    if request.control in slot.summarised:
        raise RefusedError(f"{what} is past the retention, and only its summary is left. Check the slot again.")
    failures = [result for result in verdict.results if result.outcome is Outcome.FAILED and not result.advisory]
    if request.continue_run and not failures:
        raise RefusedError(f"{what} is {verdict.label}. Only the findings of a failed check can be waived.")
    if request.continue_run and not all(map(can_be_waived, failures)):
        raise RefusedError("The delivery could not be read, so the run has no rows to go on with.")
    if not (request.continue_run or verdict.status.at_risk):
        raise RefusedError(f"{what} is {verdict.label}. Only a control that is At Risk can be marked as Recovered.")
    cleared = []
    if request.continue_run:
        run = _run_of(acting, feed, slot)
        cleared = run.tasks.clear_stopped(_require_tasks(run.failed_checks(request.control), feed, slot))
    recovery = Recovery(waives=tuple(map(waiver_fingerprint, failures)) if request.continue_run else ())
    details = recovery.model_dump(mode="json") | {"cleared_tasks": cleared}
    acting.log(EventKind.MARKED_RECOVERED, request, control=request.control, details=details, **_subject(feed, slot))
    message = f"{what} is marked as Recovered."
    if not cleared and (undone := find_slot(acting.session, feed, request.slot).controls[request.control].shortfall):
        message += f" {undone.sentence}"
    return done_with(message, feed, cleared)


def accept_schema(acting: Acting, feed: FeedRow, request: AcceptRequest, *, may_rerun: bool = True) -> Done:
    slot = find_slot(acting.session, feed, request.slot)
    verdict = slot.controls[Control.SCHEMA]
    require_as_seen(verdict, request)
    proposal, declaration = proposed_columns(acting.session, feed, slot), declaration_of(feed)
    if not (proposal and proposal.changes):
        raise RefusedError(f"{feed.name} has no change of columns to accept for {slot.slot.describe()}.")
    if refusal := why_not_accept(declaration, proposal.changes):
        raise RefusedError(f"{refusal} Take the column out of the feed's rules first.")
    stopped = any(result.outcome is Outcome.FAILED and not result.waived for result in verdict.results)
    run, cleared = _run_of(acting, feed, slot), []
    if request.check_again or (request.check_again is None and stopped and may_rerun and run.to_check_again):
        cleared = run.tasks.clear_stopped(_require_tasks(run.to_check_again, feed, slot))
    declared = declared_columns_id(declaration.schema if declaration else None)
    acceptance = Acceptance(columns=proposal.columns, declared=declared, changes=tuple(proposal.changes))
    details = acceptance.model_dump(mode="json") | {"cleared_tasks": cleared}
    acting.log(EventKind.SCHEMA_ACCEPTED, request, control=Control.SCHEMA, details=details, **_subject(feed, slot))
    changed = ", ".join(f"{change.column} {change.kind}" for change in proposal.changes)
    message = f"The baseline of {feed.name} now has {changed}."
    if edits := edits_to_make(feed, proposal.columns):
        message += f" That holds until its declared columns are edited. The edit to make: {'; '.join(edits)}."
    if stopped and not cleared:
        message += " This slot was not checked again, so its run has not gone on."
    return done_with(message, feed, cleared)


def adopt_normal(acting: Acting, feed: FeedRow, request: AdoptRequest, *, may_rerun: bool = True) -> Done:
    slot = find_slot(acting.session, feed, request.slot)
    verdict = slot.controls[Control.CONTENT]
    require_as_seen(verdict, request)
    stopped = [r for r in verdict.results if r.outcome is Outcome.FAILED and not (r.waived or r.advisory)]
    run, cleared = _run_of(acting, feed, slot), []
    can_go_on = stopped and all(map(is_only_unusual, stopped)) and may_rerun and run.to_check_again
    rerun = request.check_again or (request.check_again is None and can_go_on)
    to_clear = _require_tasks(run.to_check_again, feed, slot) if rerun else None
    lock_feeds(acting.session, [feed.name])
    if not (alike := same_change(history.learned_by(acting.session, feed.name), slot.slot.at)):
        raise RefusedError(f"The delivery of {feed.name} for {slot.slot.describe()} is not flagged as unusual.")
    if to_clear:
        cleared = run.tasks.clear_stopped(to_clear)
    adoptions = []
    for at in alike:
        details = {"cleared_tasks": cleared if at == slot.slot.at else []}
        fields: dict[str, Any] = _subject(feed, slot) | {"slot": at, "details": details}
        adoptions += acting.log(EventKind.NORMAL_ADOPTED, request, control=Control.CONTENT, **fields)
    history.react(acting.session, adoptions)
    message = f"{feed.name} now takes {counted(len(alike), 'slot')} with this change as normal."
    if stopped and not cleared:
        message += " This slot was not checked again, so its run has not gone on."
    return done_with(message, feed, cleared)


def check_again(acting: Acting, feed: FeedRow, request: RerunRequest) -> Done:
    slot = find_slot(acting.session, feed, request.slot)
    run = _run_of(acting, feed, slot)
    if request.load_again:
        results = [result for verdict in slot.controls.values() for result in verdict.results]
        if not any(result.stage != LANDING and result.outcome is Outcome.FAILED for result in results):
            raise RefusedError("No stage of this slot has failed a check, so there is no cause to load it again.")
        cleared = run.tasks.clear_all(_require_tasks(run.to_load_again, feed, slot))
    else:
        cleared = run.tasks.clear_stopped(_require_tasks(run.to_check_again, feed, slot))
    unsettled = [name for name, verdict in slot.controls.items() if verdict.is_unsettled]
    details = {"cleared_tasks": cleared, "load_again": request.load_again, "controls": unsettled}
    acting.log(EventKind.CHECK_REQUESTED, request, details=details, **_subject(feed, slot))
    asked = "checked and loaded" if request.load_again else "checked"
    return done_with(f"{feed.name} for {slot.slot.describe()} is to be {asked} again.", feed, cleared)


def _run_of(acting: Acting, feed: FeedRow, slot: SlotStatus) -> SlotRun:
    return SlotRun(acting.session, feed.name, feed.dag_id, slot.slot.at, lock=True)


def _require_tasks(task_ids: set[str], feed: FeedRow, slot: SlotStatus) -> set[str]:
    if not task_ids and slot.controls[Control.ARRIVAL].has_correction:
        raise RefusedError("No task of this slot has failed, but it has a correction. Use Load the correction.")
    if not task_ids:
        raise RefusedError(
            "There is nothing to run again: this slot's tasks are still under way or did not fail, or it has no run. "
            + how_to_run(feed.dag_id, slot.slot)
        )
    return task_ids


def require_as_seen(verdict: ControlStatus, request: ReviewedRequest) -> None:
    if request.seen not in (None, verdict.version):
        raise RefusedError("The check has run again since you opened this. Close it, and review the new result.")


def _subject(feed: FeedRow, slot: SlotStatus) -> dict[str, Any]:
    return {"feed": feed.name, "slot": slot.slot.at, "dag_id": feed.dag_id}


def done_with(message: str, feed: FeedRow, cleared: list[str]) -> Done:
    if cleared:
        once = "" if feed.dag_state == DagState.RUNNABLE else " once the DAG is unpaused and its file imports"
        message += f" These tasks will run again{once}: {', '.join(cleared)}."
    return Done(message=message, cleared_tasks=cleared)
