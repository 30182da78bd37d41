"""The flow of a slot's rows from stage to stage."""

from typing import NamedTuple

from airflow_provider_healthcheck.board.formatting import number
from airflow_provider_healthcheck.events.results import CheckResult, Control, Outcome
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.status.model import SlotStatus, Status
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.text import counted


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
