"""Running the landing controls on a delivery, for ``land`` and for each operator that stands alone."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple

from airflow_provider_healthcheck.core.arrival import file_count_failure
from airflow_provider_healthcheck.core.checks import CheckResult, Control, FoundColumn, Outcome
from airflow_provider_healthcheck.core.declarations.feed import Feed
from airflow_provider_healthcheck.core.declarations.names import LANDING
from airflow_provider_healthcheck.core.declarations.schema import Schema
from airflow_provider_healthcheck.core.declarations.stages import Table
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.feed_state import History, Landed, LandedFile, declared_columns_id
from airflow_provider_healthcheck.core.repeats import previous_digest
from airflow_provider_healthcheck.core.sight import Sight
from airflow_provider_healthcheck.data.file_checks import check_files
from airflow_provider_healthcheck.hooks.error_views import SlotView
from airflow_provider_healthcheck.hooks.sources import Lookout
from airflow_provider_healthcheck.operators.splits import Split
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
        return looking(self.context, self.subject, controls or own, conn_id=conn_id)

    def run(self, lookout: Lookout, sight: Sight, view: SlotView | None = None) -> Checked:
        """One pass over the files, or the table's own queries."""
        if lookout.watch.table:
            return self._check_table(lookout.watch.table)
        if sight.overflow and (failure := file_count_failure(lookout.watch, sight)):
            return Checked([failure], Landed(rows=0))
        return self._check_files(lookout, sight, view)

    def report(self, results: Sequence[CheckResult]) -> dict[str, Any]:
        """Raises unless the results held. With no columns declared, a first good delivery becomes the baseline."""
        summary = report(self.context, self.subject, results)
        learns = self.schema and declared_columns_id(self.schema) is None and not self.subject.backfill
        if learns and all(result.outcome is Outcome.PASSED for result in results):
            for result in results:
                if result.control is Control.SCHEMA and result.columns and result.baseline is None:
                    propose_baseline(self.subject.name, result.columns)
        return summary

    def accept(self, checked: Checked, view: SlotView | None, conn_id: str | None) -> dict[str, Any]:
        """As ``report``, with the source's completeness rules. What passes is recorded for the tasks that follow."""
        summary = self._report_with_count(checked.results, checked.landed.rows)
        record_landed(self.context, self.subject, checked.landed)
        if view:
            Split(
                subject=self.subject,
                view=view,
                source_conn_id=conn_id,
                landed=checked.landed,
                quarantine_files=tuple(checked.quarantine_files),
            ).publish(self.context)
        return summary

    def _report_with_count(self, results: Sequence[CheckResult], rows: int) -> dict[str, Any]:
        if not (rules := [rule for rule in (self.feed.completeness if self.feed else ()) if rule.stage == LANDING]):
            return self.report(results)
        if any(result.outcome is Outcome.FAILED for result in results):
            # The count of a broken delivery means nothing, unless a person lets it go on.
            self.report(results)
            results = []
        from airflow_provider_healthcheck.operators.stage_checks import check_completeness

        with self.looking(None, Control.COMPLETENESS):
            counted = check_completeness(self.subject, rules, LANDING, rows)
        return self.report([*results, counted])

    def _check_files(self, lookout: Lookout, sight: Sight, view: SlotView | None) -> Checked:
        history = read_history(self.subject.name) if self.structure.refuse_repeat else History()
        found = check_files(
            lookout.store,
            sight.files,
            structure=self.structure,
            schema=self.schema,
            baseline=self.baseline(),
            split=view and view.connect(),
            manifest=sight.signals.get("manifest"),
            previous_digest=previous_digest(history, self.subject.slot),
            sums=self.sums,
        )
        landed = Landed(
            files=tuple(LandedFile(url=file.url, size=file.size, version=file.version) for file in sight.files),
            rows=found.rows,
            quarantined=found.bad_rows if view else 0,
            sums={column: str(total) for column, total in found.sums.items()},
            clean_files=tuple(found.clean_files),
            fingerprint=sight.signature,
        )
        results = [result.model_copy(update={"fingerprint": landed.fingerprint}) for result in found.results]
        return Checked(results, landed, found.quarantine_files)

    def _check_table(self, table: Table) -> Checked:
        from airflow_provider_healthcheck.hooks.tables import connect_table

        with connect_table(table, self.subject.slot) as rows:
            found = rows.check(self.schema, self.baseline(), sums=self.sums, allow_empty=self.structure.allow_empty)
        sums = {column: str(total) for column, total in found.sums.items()}
        return Checked(list(found.results), Landed(rows=found.rows, sums=sums))
