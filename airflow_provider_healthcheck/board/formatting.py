"""How the pages show a time, a number, a status and the flow of a slot's rows from stage to stage.

Every time names its zone.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from airflow_provider_healthcheck.content.results import LEARNED
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.results import CheckResult, Control, NamedCheck, Outcome
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.server.slots import Health, health_of, label_of
from airflow_provider_healthcheck.feeds.status.model import Shortfall, SlotStatus, Status
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.text import counted
from airflow_provider_healthcheck.units import format_duration

__all__ = ["clock", "counted", "day", "indented", "moment", "number", "short_number", "span", "words"]
_LONGEST_GIST = 24
_LONGEST_DETAILS = 5000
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


def clock(instant: datetime, timezone: str) -> str:
    return f"{instant.astimezone(ZoneInfo(timezone)):%H:%M %Z}"


def day(instant: datetime, timezone: str) -> str:
    local = instant.astimezone(ZoneInfo(timezone))
    return f"{local.day} {local:%b}"


def moment(instant: datetime, timezone: str = "UTC") -> str:
    return f"{instant.astimezone(ZoneInfo(timezone)):%a} {day(instant, timezone)}, {clock(instant, timezone)}"


def span(duration: timedelta) -> str:
    """Its two largest units, with seconds only under a minute."""
    seconds = round(abs(duration).total_seconds())
    shown = timedelta(seconds=seconds) if seconds < 60 else timedelta(minutes=seconds // 60)
    return " ".join(format_duration(shown).split()[:2])


def number(value: int) -> str:
    return f"{value:,}"


def short_number(value: int) -> str:
    for size, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if value >= size:
            return f"{value / size:g}{suffix}"
    return str(value)


def words(code: str) -> str:
    return code.replace("_", " ").replace(".", " ").lower()


def indented(details: object) -> str:
    text = json.dumps(details, indent=2, ensure_ascii=False)
    return text if len(text) <= _LONGEST_DETAILS else f"{text[:_LONGEST_DETAILS]}\n… The export has the rest."


class Step(NamedTuple):
    source: str
    target: str | None = None
    """``None`` for a stage that is compared with no other."""
    status: Status = Status.PENDING
    lines: tuple[str, ...] = ("not compared",)
    sent: int | None = None
    """The source's rows, with those that its error view set aside."""


def flow_steps(feed: Feed | None, slot: SlotStatus) -> list[Step]:
    if not slot.rows:
        return []
    steps = {(rule.source, rule.target): Step(rule.source, rule.target) for rule in feed.reconciliation} if feed else {}
    for result in slot.controls[Control.RECONCILIATION].results:
        source = result.source_stage or LANDING
        steps[source, result.stage] = Step(
            source, result.stage, Status(result.outcome), _lines(result), result.source_rows
        )
    compared = {stage for pair in steps for stage in pair}
    return [*steps.values(), *(Step(stage) for stage in slot.rows if stage not in compared)]


def describe_gap(result: CheckResult) -> str | None:
    if result.rows is None or result.source_rows is None:
        return None
    gap = result.rows + (result.quarantined or 0) - result.source_rows
    if gap:
        return f"{counted(abs(gap), 'row')} {'extra' if gap > 0 else 'short'}"
    return None if result.outcome is Outcome.FAILED else "no gap"


def _lines(result: CheckResult) -> tuple[str, ...]:
    verdict = {Outcome.FAILED: "Failed", Outcome.UNCHECKED: "Could Not Check"}.get(result.outcome)
    quarantined = f"{number(result.quarantined)} quarantined" if result.quarantined else None
    return tuple(filter(None, (verdict, describe_gap(result), quarantined)))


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
        return "learning" if verdict.results else ""
    if verdict.shortfall:
        return verdict.shortfall
    if verdict.has_correction:
        return "a correction"
    if verdict.note:
        return f"by {verdict.note.actor}"
    if verdict.diagnosis:
        return words(verdict.diagnosis.cause)
    if verdict.waits_until:
        return f"waits until {clock(verdict.waits_until, slot.slot.timezone)}"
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
        return f"usually by {clock(slot.usual_by, slot.slot.timezone)}"
    if slot.arrived_at is None:
        return f"due {clock(slot.slot.due, slot.slot.timezone)}"
    late = slot.arrived_at - slot.slot.due
    if late > timedelta():
        return f"{span(late)} late"
    return clock(slot.arrived_at, slot.slot.timezone)


def _content_gist(checks: Sequence[NamedCheck]) -> str:
    made = [check for check in checks if check.outcome is not Outcome.NOT_APPLICABLE]
    if not (troubled := [check for check in made if check.outcome is not Outcome.PASSED]):
        return "as usual" if [check.name for check in made] == [LEARNED] else counted(len(made), "check")
    if len(troubled) > 1:
        return f"{len(troubled):,} of {counted(len(made), 'check')}"
    name = troubled[0].name
    if name == LEARNED and troubled[0].outcome is not Outcome.UNCHECKED:
        return "unusual"
    return name if len(name) <= _LONGEST_GIST else f"{name[: _LONGEST_GIST - 1]}…"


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
    return "" if result.rows is None else counted(result.rows, "row")
