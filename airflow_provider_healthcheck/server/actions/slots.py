"""Mark as Recovered, Accept schema change and Check again."""

from typing import Any

from airflow_provider_healthcheck.core.checks import Control, Outcome
from airflow_provider_healthcheck.core.events import EventKind
from airflow_provider_healthcheck.core.feed_state import Recovery, declared_columns_id
from airflow_provider_healthcheck.core.status.model import ControlStatus, SlotStatus
from airflow_provider_healthcheck.core.waivers import waiver_fingerprint
from airflow_provider_healthcheck.server.actions.requests import (
    AcceptRequest,
    Acting,
    Done,
    RecoverRequest,
    RefusedError,
    ReviewedRequest,
    SlotRequest,
)
from airflow_provider_healthcheck.server.actions.rerun import describe_rerun, rerun
from airflow_provider_healthcheck.server.queries.schemas import Acceptance, edits_to_make, proposed_columns
from airflow_provider_healthcheck.server.queries.slots import FeedRow, declaration_of, find_slot


def mark_recovered(acting: Acting, feed: FeedRow, request: RecoverRequest) -> Done:
    slot = find_slot(acting.session, feed, request.slot)
    verdict = slot.controls[request.control]
    _require_as_seen(verdict, request)
    what = f"{request.control.capitalize()} of {feed.name} for {slot.slot.describe()}"
    failures = [result for result in verdict.results if result.outcome is Outcome.FAILED]
    if request.continue_run and not failures:
        raise RefusedError(f"{what} is {verdict.label}. Only the findings of a failed check can be waived.")
    if not (request.continue_run or verdict.status.at_risk):
        raise RefusedError(f"{what} is {verdict.label}. Only a control that is At Risk can be marked as Recovered.")
    cleared = rerun(acting.session, feed, slot, request.control) if request.continue_run else []
    recovery = Recovery(waives=tuple(map(waiver_fingerprint, failures)) if request.continue_run else ())
    details = recovery.model_dump(mode="json") | {"cleared_tasks": cleared}
    acting.log(EventKind.MARKED_RECOVERED, request, control=request.control, details=details, **_subject(feed, slot))
    return _done(f"{what} is marked as Recovered.", feed, cleared)


def accept_schema(acting: Acting, feed: FeedRow, request: AcceptRequest) -> Done:
    slot = find_slot(acting.session, feed, request.slot)
    _require_as_seen(slot.controls[Control.SCHEMA], request)
    proposal, declaration = proposed_columns(acting.session, feed, slot), declaration_of(feed)
    if not (proposal and proposal.changes):
        raise RefusedError(f"{feed.name} has no change of columns to accept for {slot.slot.describe()}.")
    cleared = rerun(acting.session, feed, slot) if request.check_again else []
    declared = declared_columns_id(declaration.schema if declaration else None)
    acceptance = Acceptance(columns=proposal.columns, declared=declared, changes=tuple(proposal.changes))
    details = acceptance.model_dump(mode="json") | {"cleared_tasks": cleared}
    acting.log(EventKind.SCHEMA_ACCEPTED, request, control=Control.SCHEMA, details=details, **_subject(feed, slot))
    changed = ", ".join(f"{change.column} {change.kind}" for change in proposal.changes)
    message = f"The baseline of {feed.name} now has {changed}."
    if edits := edits_to_make(feed, proposal.columns):
        message += f" That holds until its declared columns are edited. The edit to make: {'; '.join(edits)}."
    return _done(message, feed, cleared)


def check_again(acting: Acting, feed: FeedRow, request: SlotRequest) -> Done:
    slot = find_slot(acting.session, feed, request.slot)
    cleared = rerun(acting.session, feed, slot)
    acting.log(EventKind.CHECK_REQUESTED, request, details={"cleared_tasks": cleared}, **_subject(feed, slot))
    return _done(f"Checking {feed.name} for {slot.slot.describe()} again.", feed, cleared)


def _require_as_seen(verdict: ControlStatus, request: ReviewedRequest) -> None:
    if request.seen not in (None, verdict.version):
        raise RefusedError("The check has run again since you opened this. Close it, and review the new result.")


def _subject(feed: FeedRow, slot: SlotStatus) -> dict[str, Any]:
    return {"feed": feed.name, "slot": slot.slot.at, "dag_id": feed.dag_id}


def _done(message: str, feed: FeedRow, cleared: list[str]) -> Done:
    return Done(message=f"{message} {describe_rerun(feed, cleared)}" if cleared else message, cleared_tasks=cleared)
