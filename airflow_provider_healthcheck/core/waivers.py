"""Whether a person has let a run continue past a failed check."""

from collections.abc import Iterable
from datetime import datetime

from airflow_provider_healthcheck.core.checks import CheckResult, Outcome
from airflow_provider_healthcheck.core.events import stable_id
from airflow_provider_healthcheck.core.feed_state import Waiver


def waiver_fingerprint(result: CheckResult) -> str:
    """Identifies these findings about these exact files, or these exact counts for a table."""
    findings = sorted((finding.code, finding.message) for finding in result.findings)
    counts = (result.rows, result.source_rows, result.quarantined)
    return stable_id(result.stage, result.source_stage, result.fingerprint, counts, findings)


def is_waived(result: CheckResult, slot: datetime, waivers: Iterable[Waiver]) -> bool:
    return result.outcome is Outcome.FAILED and any(
        (waiver.slot, waiver.control) == (slot, result.control) and waiver_fingerprint(result) in waiver.waives
        for waiver in waivers
    )
