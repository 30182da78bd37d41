"""How the pages draw a status, and the few words under it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from airflow_provider_healthcheck.board.flow import describe_gap
from airflow_provider_healthcheck.board.formatting import clock, number, span, words
from airflow_provider_healthcheck.content.results import LEARNED
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.results import CheckResult, Control, NamedCheck, Outcome
from airflow_provider_healthcheck.feeds.server.slots import Health, health_of, label_of
from airflow_provider_healthcheck.feeds.status.model import Shortfall, SlotStatus, Status
from airflow_provider_healthcheck.text import clip, counted

_LONGEST_GIST = 24


_DRAWN = {
    Status.MISSING: ("bad", "missing", "Missing"),
    Status.FAILED: ("bad", "cross", "Failed"),
    Status.BREACHED: ("bad", "warning", "Breached"),
    Status.UNCHECKED: ("blind", "question", "Could Not Check"),
    Status.DELAYED: ("warn", "clock", "Delayed"),
    Status.UNLOADED: ("warn", "again", "Not Loaded"),
    Status.PENDING: ("idle", "pending", "Pending"),
    Status.WARNING: ("warn", "warning", "Warning"),
    Status.RECOVERED: ("noted", "again", "Recovered"),
    Status.ACCEPTABLE_DRIFT: ("noted", "drift", "Acceptable Drift"),
    Status.PASSED: ("good", "check", "Passed"),
    Status.ON_TIME: ("good", "check", "On Time"),
    Status.NOT_APPLICABLE: ("idle", "dash", "Not Applicable"),
}


@dataclass(frozen=True)
class StatusStyle:
    tone: str
    icon: str
    word: str
    label: str
    health: Health


def status_style(
    status: Status, control: Control | None = None, stale: bool = False, shortfall: Shortfall | None = None
) -> StatusStyle:
    health = health_of(status, stale)
    tone, icon, word = ("idle", "question", "Unknown") if health is Health.UNKNOWN else _DRAWN[status]
    if shortfall and health is Health.HEALTHY:
        tone, icon = "warn", "warning"
    return StatusStyle(tone, icon, word, label_of(status, control, stale), health)


def arrival_style(style: StatusStyle, running_late: bool) -> StatusStyle:
    """A slot that is running late is still Pending, since nothing is overdue."""
    if running_late and style.health is Health.PENDING:
        return replace(style, tone="warn", icon="clock", word="Running late", label="Pending (running late)")
    return style


def reported_status(event: Event) -> Status | None:
    """The status that a check found, or that a control changed to."""
    if event.kind is EventKind.CHECK_FINISHED and "outcome" in event.details:
        return Status(event.details["outcome"])
    if event.kind is EventKind.STATUS_CHANGED and "current" in event.details:
        return Status(event.details["current"]["status"])
    return None


def gist(slot: SlotStatus, control: Control, stale: bool = False) -> str:
    """The few words under a cell's status."""
    verdict = slot.controls[control]
    if health_of(verdict.status, stale) is Health.UNKNOWN:
        return f"was {status_style(verdict.status).word}"
    if verdict.status is Status.NOT_APPLICABLE:
        return "learning" if verdict.results else "starts next slot" if verdict.added_at else ""
    if verdict.shortfall:
        return verdict.shortfall
    if verdict.has_correction:
        return "a correction"
    if verdict.note:
        return f"by {verdict.note.actor}"
    if verdict.diagnosis:
        return words(verdict.diagnosis.cause)
    if verdict.waits_until:
        return f"waits until {_time_in(slot, verdict.waits_until)}"
    if control is Control.ARRIVAL:
        return _arrival_gist(slot)
    if checks := verdict.checks:
        return _content_gist(checks)
    was_split = any(result.quarantined for result in verdict.results)
    if control is Control.STRUCTURE and verdict.status.healthy and slot.landing and was_split:
        # A resubmission may have mended some since.
        left = slot.landing.quarantined
        return f"{number(left)} quarantined" if left else counted(slot.landing.passed, "row")
    worst = min(verdict.results, key=lambda result: not result.findings, default=None)
    return _result_gist(worst) if worst else ""


def _arrival_gist(slot: SlotStatus) -> str:
    if slot.usual_by and not slot.running_late:
        return f"usually by {_time_in(slot, slot.usual_by)}"
    if slot.arrived_at is None:
        return f"due {_time_in(slot, slot.slot.due)}"
    late = slot.arrived_at - slot.slot.due
    if late > timedelta():
        return "within grace" if slot.arrived_at <= slot.slot.breached_at else f"{span(late)} late"
    return _time_in(slot, slot.arrived_at)


def _time_in(slot: SlotStatus, instant: datetime) -> str:
    return clock(instant, slot.slot.timezone, beside=slot.slot.at)


def _content_gist(checks: Sequence[NamedCheck]) -> str:
    made = [check for check in checks if check.outcome is not Outcome.NOT_APPLICABLE]
    if not (troubled := [check for check in made if check.outcome is not Outcome.PASSED]):
        return "as usual" if [check.name for check in made] == [LEARNED] else counted(len(made), "check")
    if len(troubled) > 1:
        return f"{len(troubled):,} of {counted(len(made), 'check')}"
    name = troubled[0].name
    if name == LEARNED and troubled[0].outcome is not Outcome.UNCHECKED:
        return "unusual"
    return clip(name, _LONGEST_GIST)


def _result_gist(result: CheckResult) -> str:
    if gap := describe_gap(result):
        return gap
    if result.quarantined and result.outcome is not Outcome.FAILED:
        return f"{number(result.quarantined)} quarantined"
    if result.findings and result.outcome is Outcome.PASSED:
        return "bad rows set aside"
    if result.findings and result.control is not Control.COMPLETENESS:
        return words(result.findings[0].code)
    if result.columns is not None:
        return counted(len(result.columns), "column")
    # A row with a bad value fails the schema. Its structure passed like the others'.
    rows = result.read if result.control is Control.STRUCTURE and result.read else result.rows
    return "" if rows is None else counted(rows, "row")
