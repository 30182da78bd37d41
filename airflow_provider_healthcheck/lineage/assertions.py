"""Results as OpenLineage's assertions. They take names, codes and counts from a result, and none of its sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from airflow_provider_healthcheck.events.results import CheckResult, Control, Outcome

_STATUSES = {
    Outcome.PASSED: "pass",
    Outcome.ACCEPTABLE_DRIFT: "pass",
    Outcome.WARNING: "fail",
    Outcome.FAILED: "fail",
    Outcome.UNCHECKED: "error",
}


def assertions_of(feed: str, result: CheckResult, severities: Mapping[str, str]) -> Iterator[dict[str, Any]]:
    """One for the control, or one for each of its checks. ``severities`` are those declared, by a check's name.

    What was not applicable has none: a reader that knows only ``success`` would take it for a pass or a failure.
    """
    judged: list[tuple[str | None, Outcome]] = [(check.name, check.outcome) for check in result.checks]
    for check, outcome in judged or [(None, result.outcome)]:
        if outcome is Outcome.NOT_APPLICABLE:
            continue
        findings = [finding for finding in result.findings if check in (None, finding.check)]
        only_warns = outcome is Outcome.WARNING or result.advisory or severities.get(check or "") == "warn"
        facts = {
            "outcome": outcome.value,
            "codes": sorted({finding.code for finding in findings}),
            "columns": sorted({finding.column for finding in findings if finding.column}),
            "waived": result.waived and outcome is Outcome.FAILED,
        }
        yield {
            "assertion": check or result.control.value,
            "name": ".".join(filter(None, [feed, result.stage, result.control.value, check or result.source_stage])),
            "success": _STATUSES[outcome] == "pass",
            "status": _STATUSES[outcome],
            "severity": "warn" if only_warns else "error",
            "params": {key: fact for key, fact in facts.items() if fact},
        }


def rows_read(stage: str, results: Sequence[CheckResult]) -> int | None:
    """The stage's rows, good and bad. Files that are broken have no count that means anything."""
    own = [result for result in results if result.stage == stage]
    if any(result.control is Control.STRUCTURE and result.outcome is Outcome.FAILED for result in own):
        return None
    counts = [result.source_rows for result in results if result.source_stage == stage]
    for result in own:
        # A reconciliation's quarantined rows are its source's.
        set_aside = 0 if result.source_stage else result.quarantined or 0
        counts.append(None if result.rows is None else result.read or result.rows + set_aside)
    return max((count for count in counts if count is not None), default=None)
