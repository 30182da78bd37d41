"""The tests in dbt's ``run_results.json``, each as a check. Their messages can quote rows, so none is read."""

import re
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from airflow_provider_healthcheck.content.results import CHECK_FAILED, Judged, Severity, broken
from airflow_provider_healthcheck.events.results import Control, Finding, Outcome
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.text import counted

LARGEST_FILE = 200_000_000
_LONGEST_NAME = 200
_NOT_MADE = {"error": "dbt could not run it.", "skipped": "dbt skipped it."}


class DbtResultsError(Exception):
    """Its message says why no test can be shown."""


class _Node(Record):
    unique_id: str
    status: str
    failures: int | None = None


class _Metadata(Record):
    generated_at: datetime


class _RunResults(Record):
    metadata: _Metadata
    results: list[_Node]


def read_dbt_tests(path: str, since: datetime, severity: Severity) -> list[Judged]:
    """``since`` is when the task began. An older file is another run's."""
    try:
        with Path(path).open("rb") as file:
            text = file.read(LARGEST_FILE + 1)
    except (OSError, ValueError):
        raise DbtResultsError(f"dbt left no results that can be read at {path}.") from None
    if len(text) > LARGEST_FILE:
        raise DbtResultsError(f"{path} is over {LARGEST_FILE // 10**6} MB, so it was not read.")
    try:
        run = _RunResults.model_validate_json(text)
    except ValidationError:
        raise DbtResultsError(f"{path} is not dbt's run_results.json.") from None
    written = run.metadata.generated_at
    if written.replace(tzinfo=written.tzinfo or UTC) < since:
        raise DbtResultsError(f"{path} is from before this task began, so dbt did not get as far as its tests.")
    if not (tests := [node for node in run.results if node.unique_id.startswith(("test.", "unit_test."))]):
        raise DbtResultsError("dbt ran no tests.")
    return [_judge(test, severity) for test in tests]


def _judge(test: _Node, severity: Severity) -> Judged:
    # test.<package>.<name>[.<hash>], or unit_test.<package>.<model>.<name>
    name = re.sub(r"^\w+\.\w+\.|\.[0-9a-f]{10}$", "", test.unique_id)[:_LONGEST_NAME]
    if test.status == "pass":
        return Judged(name, Outcome.PASSED)
    if test.status not in ("fail", "warn"):
        return Judged(name, Outcome.UNCHECKED, _NOT_MADE.get(test.status, "dbt gave no verdict."), advisory=True)
    bad_rows = test.failures if test.unique_id.startswith("test.") else None
    message = f"The dbt test {name} " + (f"found {counted(bad_rows, 'failure')}." if bad_rows else "did not hold.")
    finding = Finding(control=Control.CONTENT, code=CHECK_FAILED, check=name, bad_rows=bad_rows, message=message)
    return Judged(name, broken(severity if test.status == "fail" else "warn"), findings=(finding,))
