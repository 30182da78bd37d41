"""Whether a delivery's bad rows fail it."""

from collections.abc import Sequence

from airflow_provider_healthcheck.core.checks import Control, Finding
from airflow_provider_healthcheck.core.declarations.error_view import ErrorView
from airflow_provider_healthcheck.core.declarations.units import RowLimit
from airflow_provider_healthcheck.core.plurals import counted
from airflow_provider_healthcheck.data.reading.tally import Tally


def within_max_bad(limit: RowLimit, good: int, bad: int) -> bool:
    """A share is of all rows read. Bad rows with no good one are always too many."""
    return not bad or (good > 0 and bad <= limit.rows_of(good + bad))


def check_bad_rows(tallies: Sequence[Tally], view: ErrorView | None) -> tuple[list[Finding], list[Finding]]:
    """The findings that fail their control, and those that only say what was set aside."""
    findings = [finding for tally in tallies for finding in tally.row_findings()]
    if view is None:
        return findings, []
    good, bad = sum(tally.rows for tally in tallies), sum(tally.bad_rows for tally in tallies)
    if within_max_bad(view.max_bad, good, bad):
        return [], findings
    problem = f"more than max_bad ({view.max_bad})" if good else "so no good row is left"
    message = f"{bad:,} of {counted(good + bad)} went to the quarantine, {problem}. Take them to the sender."
    controls = {finding.control for finding in findings if finding.code != "RESCUED"}
    limits = [Finding(control=control, code="TOO_MANY_BAD_ROWS", message=message) for control in Control]
    return [finding for finding in limits if finding.control in controls], findings
