"""The landing controls inside a task: with the state that the server publishes, and reported to its log."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from airflow_provider_healthcheck.breakers.task.failures import diagnose_error
from airflow_provider_healthcheck.content.declared.plan import Reach
from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.content.learned.profile import Lesson
from airflow_provider_healthcheck.error_views.task.slot_view import SlotView, SplitOutput
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.results import CheckResult, Control, Outcome, RowCounts
from airflow_provider_healthcheck.events.task import emit
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.schema import Schema
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.deliveries import FILES_IN_A_RECORD, DeliveryRecord, content_id, in_pages
from airflow_provider_healthcheck.feeds.landing import (
    Checked,
    DeliveryRules,
    any_failed,
    check_count,
    landing_checks,
    landing_completeness,
    learn_baseline,
)
from airflow_provider_healthcheck.feeds.listing import Listing
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.state import History, is_waived, learned_key
from airflow_provider_healthcheck.feeds.task.poller import Poller
from airflow_provider_healthcheck.feeds.task.reporting import (
    CheckFailedError,
    own_key,
    propose_baseline,
    read_baseline,
    read_history,
    read_state,
    record_landed,
    report,
    unchecked_on_error,
)
from airflow_provider_healthcheck.feeds.task.run_slot import RunSlot, resolve_run_slot
from airflow_provider_healthcheck.feeds.task.source import SourceTask
from airflow_provider_healthcheck.hooks.keys import find_key
from airflow_provider_healthcheck.hooks.storage import connect_store
from airflow_provider_healthcheck.lineage.task.notes import notes_of
from airflow_provider_healthcheck.lineage.task.operator import ReportsLineage
from airflow_provider_healthcheck.text import counted


def reach_of(task: Any) -> Reach:
    def connect_database(conn_id: str) -> Any:
        from airflow_provider_healthcheck.hooks import tables

        return tables.connect_database(conn_id)

    return Reach(connect_store, connect_database, find_key, partial(diagnose_error, task))


@dataclass(frozen=True)
class DeliveryChecks:
    context: Any
    subject: RunSlot
    structure: Structure
    schema: Schema | None
    feed: Feed | None = None
    hashes_files: bool = False
    with_content: bool = True

    def rules(self) -> DeliveryRules:
        baseline = read_baseline(self.subject.name, self.schema) if self.schema else None
        reach = reach_of(self.context.get("task"))
        rules = DeliveryRules.of_slot(
            self.subject.slot, self.structure, self.schema, self.feed, baseline, self._history, reach, self._learned
        )
        return replace(rules if self.with_content else rules.without_content(), hashes_files=self.hashes_files)

    def unchecked_on_error(self, conn_id: str | None, *controls: Control) -> AbstractContextManager[None]:
        """An error in this block makes the controls unchecked."""
        own = [Control.STRUCTURE, Control.SCHEMA] if self.schema else [Control.STRUCTURE]
        own += [Control.CONTENT] if landing_checks(self.feed) else []
        return unchecked_on_error(self.context, self.subject, controls or own, conn_id)

    def run(self, poller: Poller, listing: Listing, view: SlotView | None = None) -> Checked:
        """One pass over the files, or the table's own queries. Without ``view``, no output is kept."""
        rules, watch = self.rules(), poller.watch
        if watch.table:
            from airflow_provider_healthcheck.hooks.tables import connect_table

            with connect_table(watch.table, self.subject.slot) as rows:
                return rules.check_table(rows)
        if view is None:
            return rules.check_only(poller.store, watch, listing)
        split = view.connect()
        checked = rules.check_files(poller.store, watch, listing, split)
        if checked.quarantine_files and not checked.landed.clean_files and self._waived(checked.results):
            checked = rules.check_files(poller.store, watch, listing, replace(split, keep_clean=True))
        if checked.files and checked.quarantine_files and checked.landed.quarantined:
            return checked._replace(kept_quarantine=split.keep_quarantine(content_id(checked.files)[-12:]))
        return checked

    def report(self, results: Sequence[CheckResult]) -> dict[str, Any]:
        """Raises unless the results held. What a good delivery shows for the first time goes into the baseline."""
        summary = report(self.context, self.subject, results)
        if baseline := learn_baseline(self.schema, results):
            propose_baseline(self.context, self.subject, baseline)
        return summary

    def accept(
        self, checked: Checked, view: SlotView | None, conn_id: str | None, explained_by: Sequence[CheckResult] = ()
    ) -> dict[str, Any]:
        """As ``report``, with the source's completeness rules. What passes is recorded for the tasks that follow.

        :param explained_by: The results that say why rows are quarantined, if the checked ones do not.
        """
        if view and checked.quarantine_files:
            output = SplitOutput(subject=self.subject, view=view, source_conn_id=conn_id, landed=checked.landed)
            output.publish(self.context, checked.quarantine_files[0], explained_by or checked.results)
        results = checked.results
        if view and not checked.quarantine_files:
            # A file that is unreadable has no clean rows to hand on.
            results = [result.model_copy(update={"waivable": False}) for result in results]
        passed = False
        try:
            summary, passed = self._report_with_count(results, checked.landed.rows), True
        finally:
            if lesson := checked.lesson_to_keep(passed=passed):
                self._teach(lesson)
        if view and not checked.landed.clean_files:
            raise CheckFailedError(
                f"Feed {self.subject.name!r} cannot go on: a file that is unreadable has no clean rows."
            )
        record_landed(self.context, self.subject, checked.landed)
        return summary

    def record_files(self, checked: Checked, arrived_at: datetime | None, *, passed: bool) -> None:
        files, landed = checked.files, checked.landed
        if not (files and landed.fingerprint):
            return
        for page in in_pages(landed.fingerprint, files[FILES_IN_A_RECORD:]):
            message = f"{counted(len(page.files), 'more file')} of the delivery."
            emit(self.context, EventKind.FILES_LISTED, message=message, **self.subject.event_fields(page))
        read = next((result.read for result in checked.results if result.read), 0)
        rows = RowCounts.of(landed.rows, landed.quarantined, bad=max(read - landed.rows - landed.quarantined, 0))
        record = DeliveryRecord(
            fingerprint=landed.fingerprint,
            files=tuple(files[:FILES_IN_A_RECORD]),
            content=content_id(files),
            passed=passed,
            file_count=len(files),
            size=sum(file.size for file in files),
            arrived_at=arrived_at,
            rows=None if self.structure.is_opaque else rows,
            quarantine=checked.kept_quarantine,
        )
        which = files[0].url + (f" and {counted(len(files) - 1, 'more file')}" if len(files) > 1 else "")
        message = f"{which} {'landed' if passed else 'did not pass'}."
        emit(self.context, EventKind.FILES_CHECKED, message=message, **self.subject.event_fields(record))

    def _report_with_count(self, results: Sequence[CheckResult], rows: int) -> dict[str, Any]:
        if not landing_completeness(self.feed):
            return self.report(results)
        if any_failed(results):
            # The count of a broken delivery means nothing, unless a person lets it go on.
            self.report(results)
            results = []
        with self.unchecked_on_error(None, Control.COMPLETENESS):
            count = check_count(self.feed, self.subject.slot, rows, self._history)
        return self.report([*results, *count])

    def _teach(self, lesson: Lesson) -> None:
        message = f"The delivery was profiled{'' if lesson.is_learned else ', and is unusual'}."
        fields = self.subject.event_fields(lesson)
        emit(self.context, EventKind.CONTENT_PROFILED, control=Control.CONTENT, message=message, **fields)

    def _learned(self) -> Learned:
        return read_state(own_key(learned_key(self.subject.name)), Learned) or Learned()

    def _history(self) -> History:
        return read_history(self.subject.name)

    def _waived(self, results: Sequence[CheckResult]) -> bool:
        if any(result.outcome is Outcome.UNCHECKED and not result.advisory for result in results):
            return False
        waivers = self._history().waivers
        return all(is_waived(r, self.subject.slot.at, waivers) for r in results if r.outcome is Outcome.FAILED)


class FileCheckOperator(ReportsLineage, SourceTask):
    """``source`` may also be a list of URLs, or the output of ``land`` or of an ``ArrivalSensor``.

    :param schema: Without a feed, the files' columns.
    """

    def __init__(self, *, schema: Schema | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.schema = self.control("schema", Schema, schema)

    def checks(self, context: Any) -> DeliveryChecks:
        subject = resolve_run_slot(context, self.feed, self.name)
        return DeliveryChecks(context, subject, self.structure, self.schema, self.feed)

    def poll(self, context: Any, slot: Slot) -> tuple[Poller, Listing]:
        poller = Poller(self.watch_delivered(context, slot))
        return poller, Listing() if self.table else poller.poll()

    def check_only(self, checks: "DeliveryChecks") -> list[CheckResult]:
        """The results of the structure and schema controls."""
        checked = replace(checks, with_content=False).run(*self.poll(checks.context, checks.subject.slot))
        notes_of(self).add_delivery(checked)
        return [result for result in checked.results if result.control is not Control.CONTENT]
