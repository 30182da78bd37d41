"""Rules about a delivery's results that hold in a task and in a dry run alike."""

from collections.abc import Sequence

from airflow_provider_healthcheck.core.checks import CheckResult, Control, Outcome
from airflow_provider_healthcheck.core.declarations.schema import Schema
from airflow_provider_healthcheck.core.feed_state import History
from airflow_provider_healthcheck.core.timing.slots import Slot


def previous_digest(history: History, slot: Slot) -> str | None:
    """That of the latest earlier slot, so that a rerun is not taken for a repeat of itself."""
    return next((past.digest for past in reversed(history.slots) if past.slot < slot.at and past.digest), None)


def any_failed(results: Sequence[CheckResult]) -> bool:
    return any(result.outcome is Outcome.FAILED for result in results)


def as_declared(results: Sequence[CheckResult], schema: Schema | None) -> list[CheckResult]:
    """With no schema that control is off, and parts whose columns disagree are a fault of structure."""
    return list(results) if schema else [as_one(results, Control.STRUCTURE)]


def as_one(results: Sequence[CheckResult], control: Control) -> CheckResult:
    """One control's result, which fails with any other. It alone is reported, so a rerun can clear all of it."""
    own = next((result for result in results if result.control is control), None)
    failed = [result for result in results if result is not own and result.outcome is Outcome.FAILED]
    if own and not failed:
        return own
    findings = (*(finding for result in failed for finding in result.findings), *(own.findings if own else ()))
    return (own or failed[0]).model_copy(update={"control": control, "outcome": Outcome.FAILED, "findings": findings})
