"""A feed's landing controls, run with no waiting and nothing stored."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

from airflow_provider_healthcheck.cli.inputs import find_key
from airflow_provider_healthcheck.content.declared.plan import Reach
from airflow_provider_healthcheck.content.learned.history import Learned, remember
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.errors.masking import mask_secrets
from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.results import (
    ArrivalReport,
    ArrivalState,
    CheckResult,
    Control,
    FoundColumn,
    Outcome,
)
from airflow_provider_healthcheck.feeds.arrival import ArrivalProgress, file_count_failure, judge_failure, judge_listing
from airflow_provider_healthcheck.feeds.controls.completeness import unusual_counts
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.stages import Table
from airflow_provider_healthcheck.feeds.landing import (
    Checked,
    DeliveryRules,
    any_failed,
    check_count,
    landing_checks,
    landing_completeness,
    learn_baseline,
)
from airflow_provider_healthcheck.feeds.listing import Watch, list_delivery, watch_feed
from airflow_provider_healthcheck.feeds.schedules.slots import Slot
from airflow_provider_healthcheck.feeds.state import History, PastSlot, worth_keeping
from airflow_provider_healthcheck.feeds.status.model import SlotStatus
from airflow_provider_healthcheck.feeds.status.slot import slot_status
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.stores.base import Entry, Folder, Store
from airflow_provider_healthcheck.stores.open import LOCAL, kind_of, open_store


class SlotCheck(NamedTuple):
    status: SlotStatus
    files: list[str]
    error: str | None = None
    """Why it could not be checked."""


def _diagnose(error: Exception) -> Diagnosis:
    """This loads Airflow, which knows the installation's own error rules."""
    from airflow_provider_healthcheck.breakers.task.failures import diagnose_error

    return diagnose_error(None, error)


def _connect_database(conn_id: str) -> Any:
    from airflow_provider_healthcheck.hooks.tables import connect_database

    return connect_database(conn_id)


class DryRun:
    """Slots checked oldest first build up a baseline and usual counts, as they would have on the server."""

    def __init__(self, feed: Feed, now: datetime | None, *, use_connection: bool) -> None:
        at_landing: dict[str, Any] = {"completeness": landing_completeness(feed), "reconciliation": (), "stages": {}}
        at_landing["checks"] = landing_checks(feed)
        self._declared, self._feed = feed, feed.model_copy(update=at_landing)
        self._pretended_now, self.now = now, now or datetime.now(UTC)
        self._use_connection = use_connection
        self._history, self._learned = History(), Learned()
        self._baseline: tuple[FoundColumn, ...] | None = None

    def check(self, slot: Slot) -> SlotCheck:
        watch = watch_feed(self._feed, slot)
        try:
            return self._check_table(watch, watch.table) if watch.table else self._check_files(watch)
        except Exception as error:
            # This loads Airflow, which knows the secrets to mask.
            from airflow_provider_healthcheck._airflow.task import redact

            diagnosis = _diagnose(error)
            arrival = judge_failure(watch, diagnosis, ArrivalProgress(), self.now).report
            blind = CheckResult(
                control=Control.STRUCTURE, outcome=Outcome.UNCHECKED, found=arrival.cause, diagnosis=diagnosis
            )
            text = mask_secrets(str(redact(f"{type(error).__name__}: {error}")))
            return SlotCheck(self._status(self._feed, slot, arrival, blind), [], text)

    @cached_property
    def _store(self) -> Store:
        return self._connect_store(str(self._feed.source), self._feed.conn_id)

    def _connect_store(self, url: str, conn_id: str | None) -> Store:
        if conn_id is None or not self._use_connection or kind_of(url) == LOCAL:
            return open_store(url)
        from airflow_provider_healthcheck.hooks.storage import connect_store

        return connect_store(url, conn_id)

    def _scan(self, prefix: str, deep: bool) -> Iterator[Entry]:
        """At a pretended time, later files are not there yet."""
        for entry in self._store.scan(prefix, deep):
            if isinstance(entry, Folder) or self._pretended_now is None or entry.modified <= self._pretended_now:
                yield entry

    def _check_files(self, watch: Watch) -> SlotCheck:
        listing = list_delivery(watch, self._scan, whole_files=self._store.whole_files)
        arrival, results = judge_listing(watch, listing, ArrivalProgress(), self.now).report, []
        if arrival.state is ArrivalState.ARRIVED or (
            arrival.state is ArrivalState.GAVE_UP and file_count_failure(watch, listing)
        ):
            checked = self._rules(watch.slot).check_only(self._store, watch, listing)
            results = self._count_and_remember(watch.slot, checked)
        return SlotCheck(self._status(self._feed, watch.slot, arrival, *results), [file.url for file in listing.files])

    def _check_table(self, watch: Watch, table: Table) -> SlotCheck:
        from airflow_provider_healthcheck.hooks.tables import connect_table

        feed, slot = self._feed, watch.slot
        with connect_table(table, slot) as rows:
            at_once = watch.model_copy(update={"settle": timedelta()})
            arrival = judge_listing(at_once, rows.poll(), ArrivalProgress(), self.now).report
            if arrival.state is not ArrivalState.ARRIVED:
                return SlotCheck(self._status(feed, slot, arrival), [])
            checked = self._rules(slot).check_table(rows)
        if table.updated_column:
            return SlotCheck(self._status(feed, slot, arrival, *self._count_and_remember(slot, checked)), [])
        # One poll of a table cannot tell when its rows came.
        untimed = feed.model_copy(update={"arrival": None})
        return SlotCheck(self._status(untimed, slot, *self._count_and_remember(slot, checked)), [])

    def _rules(self, slot: Slot) -> DeliveryRules:
        feed = self._declared
        reach = Reach(self._connect_store, _connect_database, find_key, _diagnose)
        return DeliveryRules.of_slot(
            slot, feed.structure, feed.schema, feed, self._baseline, lambda: self._history, reach, lambda: self._learned
        )

    def _count_and_remember(self, slot: Slot, checked: Checked) -> list[CheckResult]:
        results, rows = checked.results, checked.landed.rows
        if not any_failed(results):
            results = [*results, *check_count(self._feed, slot, rows, lambda: self._history)]
        digest = next((result.digest for result in results if result.digest), None)
        good = {} if any_failed(results) else {LANDING: rows}
        past = PastSlot(slot=slot.at, rows=good, unusual=unusual_counts(results), digest=digest)
        self._history = History(slots=worth_keeping([*self._history.slots, past], slot.at))
        if lesson := checked.lesson_to_keep(passed=not any_failed(results)):
            self._learned = remember(self._learned, lesson)
        if learnt := learn_baseline(self._feed.schema, results):
            self._baseline = learnt.columns
        return results

    def _status(self, feed: Feed, slot: Slot, *reports: Record) -> SlotStatus:
        events = [
            Event(
                at=self.now,
                kind=EventKind.ARRIVAL_LOOKED if isinstance(report, ArrivalReport) else EventKind.CHECK_FINISHED,
                details=report.model_dump(mode="json"),
            )
            for report in reports
        ]
        return slot_status(feed, slot, events, self.now)
