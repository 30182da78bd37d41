"""Running the landing controls on a delivery, for ``land`` and for each operator that stands alone."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from airflow_provider_healthcheck.core.checks import CheckResult, Control, Finding, FoundColumn, Outcome
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.declarations.names import LANDING
from airflow_provider_healthcheck.core.declarations.schema import Schema
from airflow_provider_healthcheck.core.declarations.stages import Table
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.delivery import any_failed, as_declared, previous_digest
from airflow_provider_healthcheck.core.feed_state import History, Landed, LandedFile, declared_columns_id
from airflow_provider_healthcheck.core.waiting.sight import Sight
from airflow_provider_healthcheck.core.waiting.verdict import file_count_failure
from airflow_provider_healthcheck.core.waiting.watch import Watch
from airflow_provider_healthcheck.core.waivers import is_waived
from airflow_provider_healthcheck.data.file_checks import check_files
from airflow_provider_healthcheck.data.splitting.target import SplitTarget
from airflow_provider_healthcheck.hooks.lookout import Lookout
from airflow_provider_healthcheck.operators.files.slot_view import SlotView
from airflow_provider_healthcheck.operators.files.splits import Split
from airflow_provider_healthcheck.runtime.exceptions import CheckFailedError
from airflow_provider_healthcheck.runtime.reporting import looking, record_landed, report
from airflow_provider_healthcheck.runtime.state import propose_baseline, read_baseline, read_history
from airflow_provider_healthcheck.runtime.subject import Subject


class Checked(NamedTuple):
    results: list[CheckResult]
    landed: Landed
    quarantine_files: Sequence[str] = ()


@dataclass(frozen=True)
class DeliveryChecks:
    context: Any
    subject: Subject
    structure: Structure
    schema: Schema | None
    feed: Feed | None = None

    @property
    def sums(self) -> list[str]:
        """The columns whose totals ``verify`` will need."""
        rules = self.feed.reconciliation if self.feed else ()
        return list(dict.fromkeys(column for rule in rules if rule.source == LANDING for column in rule.sums))

    def baseline(self) -> tuple[FoundColumn, ...] | None:
        return read_baseline(self.subject.name, self.schema) if self.schema else None

    def looking(self, conn_id: str | None, *controls: Control) -> AbstractContextManager[None]:
        """An error in this block makes the controls unchecked."""
        own = [Control.STRUCTURE, Control.SCHEMA] if self.schema else [Control.STRUCTURE]
        return looking(self.context, self.subject, controls or own, conn_id)

    def run(self, lookout: Lookout, sight: Sight, view: SlotView | None = None) -> Checked:
        """One pass over the files, or the table's own queries."""
        if lookout.watch.table:
            return self._check_table(lookout.watch.table)
        if refusal := _refusal(lookout.watch, sight):
            return Checked([refusal], Landed(rows=0))
        checked = self._check_files(lookout, sight, view.connect() if view else None)
        if view and checked.quarantine_files and not checked.landed.clean_files and self._waived(checked.results):
            return self._check_files(lookout, sight, replace(view.connect(), keep_clean=True))
        return checked

    def report(self, results: Sequence[CheckResult]) -> dict[str, Any]:
        """Raises unless the results held. With no columns declared, a first good delivery becomes the baseline."""
        summary = report(self.context, self.subject, results)
        learns = self.schema and declared_columns_id(self.schema) is None
        if learns and all(result.outcome is Outcome.PASSED for result in results):
            for result in results:
                if result.control is Control.SCHEMA and result.columns and result.baseline is None:
                    propose_baseline(self.context, self.subject, result.columns)
        return summary

    def accept(self, checked: Checked, view: SlotView | None, conn_id: str | None) -> dict[str, Any]:
        """As ``report``, with the source's completeness rules. What passes is recorded for the tasks that follow."""
        if view and checked.quarantine_files:
            Split(subject=self.subject, view=view, source_conn_id=conn_id, landed=checked.landed).publish(self.context)
        summary = self._report_with_count(checked.results, checked.landed.rows)
        if view and not checked.landed.clean_files:
            raise CheckFailedError(
                f"Feed {self.subject.name!r} cannot go on: a file that is unreadable has no clean rows."
            )
        record_landed(self.context, self.subject, checked.landed)
        return summary

    def _report_with_count(self, results: Sequence[CheckResult], rows: int) -> dict[str, Any]:
        if not (rules := [rule for rule in (self.feed.completeness if self.feed else ()) if rule.stage == LANDING]):
            return self.report(results)
        if any_failed(results):
            # The count of a broken delivery means nothing, unless a person lets it go on.
            self.report(results)
            results = []
        from airflow_provider_healthcheck.operators.stages.checks import check_completeness

        with self.looking(None, Control.COMPLETENESS):
            counted = check_completeness(self.subject, rules, LANDING, rows)
        return self.report([*results, counted])

    def _waived(self, results: Sequence[CheckResult]) -> bool:
        waivers = read_history(self.subject.name).waivers
        return all(is_waived(r, self.subject.slot.at, waivers) for r in results if r.outcome is Outcome.FAILED)

    def _check_files(self, lookout: Lookout, sight: Sight, split: SplitTarget | None) -> Checked:
        history = read_history(self.subject.name) if self.structure.refuse_repeat else History()
        found = check_files(
            lookout.store,
            sight.files,
            structure=self.structure,
            schema=self.schema,
            baseline=self.baseline(),
            split=split,
            manifest=sight.signals.get("manifest"),
            previous_digest=previous_digest(history, self.subject.slot),
            sums=self.sums,
        )
        landed = Landed(
            files=tuple(LandedFile(url=file.url, size=file.size, version=file.version) for file in sight.files),
            rows=found.rows,
            quarantined=found.bad_rows if split else 0,
            sums={column: str(total) for column, total in found.sums.items()},
            clean_files=tuple(found.clean_files),
            fingerprint=sight.signature,
        )
        results = [result.model_copy(update={"fingerprint": landed.fingerprint}) for result in found.results]
        return Checked(as_declared(results, self.schema), landed, found.quarantine_files)

    def _check_table(self, table: Table) -> Checked:
        from airflow_provider_healthcheck.hooks.tables import connect_table

        with connect_table(table, self.subject.slot) as rows:
            found = rows.check(self.schema, self.baseline(), sums=self.sums, allow_empty=self.structure.allow_empty)
        sums = {column: str(total) for column, total in found.sums.items()}
        return Checked(as_declared(found.results, self.schema), Landed(rows=found.rows, sums=sums))


def _refusal(watch: Watch, sight: Sight) -> CheckResult | None:
    """Why the files are not worth reading."""
    if sight.overflow:
        return file_count_failure(watch, sight)
    if watch.min_files and not sight.files and watch.named is None:
        return _failure("FILE_COUNT", "0 file(s)", f"No delivery matches {watch.source}. {sight.passed_over}".strip())
    if watch.manifest is None or "manifest" in sight.signals or len(sight.files) < watch.min_files:
        return None
    message = f"The manifest {watch.manifest.name} is not beside {watch.source}. Wait for it with an ArrivalSensor."
    return _failure("MANIFEST", "No manifest", message)


def _failure(code: str, found: str, message: str) -> CheckResult:
    finding = Finding(control=Control.STRUCTURE, code=code, message=message)
    return CheckResult(control=Control.STRUCTURE, outcome=Outcome.FAILED, found=found, findings=(finding,))
