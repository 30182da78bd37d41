"""Joining the outcomes of a stage's checks, declared and learned, into its content result."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.events.results import (
    CheckResult,
    Control,
    Finding,
    NamedCheck,
    Outcome,
    worst_outcome,
)
from airflow_provider_healthcheck.feeds.status.model import Status
from airflow_provider_healthcheck.text import counted

CHECK_FAILED = "CHECK_FAILED"
UNUSUAL = "UNUSUAL"
NOTHING_TO_IGNORE = "NOTHING_TO_IGNORE"
LEARNED = "anomalies"
"""The name under which the learned checks are listed."""
MOST_CHECKS_LISTED = 200
Severity = Literal["fail", "warn"]
_SAID = {
    Outcome.FAILED: "failed",
    Outcome.UNCHECKED: "not checked",
    Outcome.WARNING: "warned",
    Outcome.PASSED: "passed",
    Outcome.NOT_APPLICABLE: "not applicable",
}


@dataclass(frozen=True)
class Judged:
    """One check of one stage. The learned checks count as one, named ``LEARNED``."""

    name: str
    outcome: Outcome
    found: str = ""
    findings: tuple[Finding, ...] = ()
    diagnosis: Diagnosis | None = None
    advisory: bool = False
    """Whether the run may go on although it could not be checked."""


def broken(severity: Severity) -> Outcome:
    """The outcome of a check that did not hold."""
    return Outcome.FAILED if severity == "fail" else Outcome.WARNING


def content_result(stage: str, checks: Sequence[Judged], fingerprint: str | None = None) -> CheckResult | None:
    """``None`` without checks. It is Not Applicable if all are, as when the only ones are still learning."""
    if not checks:
        return None
    ranked = sorted(checks, key=lambda check: Status(check.outcome).rank)
    outcome = worst_outcome(check.outcome for check in checks)
    blind = [check for check in ranked if check.outcome is Outcome.UNCHECKED]
    return CheckResult(
        control=Control.CONTENT,
        stage=stage,
        outcome=outcome,
        found=_describe(ranked),
        findings=tuple(finding for check in ranked for finding in check.findings),
        diagnosis=next((check.diagnosis for check in blind if check.diagnosis), None),
        checks=tuple(NamedCheck(name=c.name, outcome=c.outcome, found=c.found) for c in ranked[:MOST_CHECKS_LISTED]),
        fingerprint=fingerprint,
        # A waiver must not carry the run past a check that was never made.
        waivable=all(check.advisory for check in blind),
        advisory=outcome is Outcome.UNCHECKED and all(check.advisory for check in blind),
    )


def _describe(ranked: Sequence[Judged]) -> str:
    worst = ranked[0]
    if worst.found and (len(ranked) == 1 or worst.outcome is Outcome.UNCHECKED):
        return worst.found
    tally = Counter(check.outcome for check in ranked)
    return f"{counted(len(ranked), 'check')}: " + ", ".join(f"{n:,} {_SAID[outcome]}" for outcome, n in tally.items())
