"""The tables and files that hold a slot's rows. Each is measured once, however many rules ask."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from decimal import Decimal
from functools import cached_property, partial
from typing import TYPE_CHECKING

from airflow_provider_healthcheck.content.check import Check
from airflow_provider_healthcheck.content.declared.plan import StageChecks
from airflow_provider_healthcheck.content.results import content_result
from airflow_provider_healthcheck.error_views.task.slot_view import SlotView
from airflow_provider_healthcheck.errors.classify import classify
from airflow_provider_healthcheck.errors.diagnosis import Cause
from airflow_provider_healthcheck.errors.rule import ErrorRule
from airflow_provider_healthcheck.events.results import CheckResult, Control, Finding, Outcome
from airflow_provider_healthcheck.feeds.declarations.schema import Column, Schema, column_key
from airflow_provider_healthcheck.feeds.declarations.stages import Table
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.landing import Checked, DeliveryRules
from airflow_provider_healthcheck.feeds.listing import Listing, Watch
from airflow_provider_healthcheck.feeds.state import Landed, LandedFile
from airflow_provider_healthcheck.feeds.task.poller import Poller
from airflow_provider_healthcheck.formats.drift import ANY_TYPE
from airflow_provider_healthcheck.hooks.keys import find_key
from airflow_provider_healthcheck.hooks.tables import connect_database
from airflow_provider_healthcheck.names import LANDING
from airflow_provider_healthcheck.stores.base import Store, StoredFile
from airflow_provider_healthcheck.stores.local import LocalStore
from airflow_provider_healthcheck.tables.columns import TableColumn
from airflow_provider_healthcheck.tables.database import Database
from airflow_provider_healthcheck.tables.engines import CannotMeasureError
from airflow_provider_healthcheck.tables.measures import Measures, Total
from airflow_provider_healthcheck.tables.rows import Rows
from airflow_provider_healthcheck.tables.sender import Sender, Spelt, has_two_readings
from airflow_provider_healthcheck.tables.slot_rows import SlotRows

if TYPE_CHECKING:
    from airflow_provider_healthcheck.tables.scratch import Scratch

_STATS_AT_ONCE = 8


class TableAbsentError(Exception):
    """A table that is named after the slot does not exist until it is loaded, so it can be waited for."""

    def __init__(self, watch: Watch) -> None:
        super().__init__(f"Could not read {watch.source}.")
        self.watch = watch


class Connections(ExitStack):
    """What one poll of the stages has open. Tables on one connection share it, so they can be compared there."""

    def __init__(self, error_rules: tuple[ErrorRule, ...] = ()) -> None:
        super().__init__()
        self.error_rules = error_rules
        self._databases: dict[str, Database] = {}
        self.last_used: str | None = None
        """The connection to blame if the poll fails now."""

    def database(self, conn_id: str) -> Database:
        self.last_used = conn_id
        if conn_id not in self._databases:
            self._databases[conn_id] = self.enter_context(connect_database(conn_id))
        return self._databases[conn_id]

    @cached_property
    def scratch(self) -> "Scratch":
        from airflow_provider_healthcheck.tables.scratch import open_scratch

        return self.enter_context(open_scratch())


class Place(ABC):
    def __init__(self, watch: Watch, connections: Connections, sender: Sender | None = None) -> None:
        self.watch = watch
        self.connections = connections
        self._sender = sender
        self.sums: Sequence[str] = ()
        """Every column that some rule totals. Set it before measuring."""
        self.checks: StageChecks | None = None
        """Set these before measuring too, since files are read once."""

    @property
    @abstractmethod
    def measures(self) -> Measures:
        """The count, and the totals of those of ``sums`` that exist here."""

    @property
    @abstractmethod
    def rows(self) -> Rows:
        """The rows themselves, for a comparison by key."""

    @property
    @abstractmethod
    def signature(self) -> str:
        """What a ``Poller`` sees here as long as nothing changes."""

    @property
    def faults(self) -> Sequence[Finding]:
        """Why the measures cannot be relied on."""
        return ()

    @property
    def note(self) -> str:
        """What a person should know to read the count rightly."""
        return ""

    @property
    def set_aside(self) -> int:
        """The rows that the error view took out."""
        return 0

    def content(self, stage: str) -> CheckResult | None:
        """What the checks come to, unless the rows could not all be read."""
        return None

    def unclear(self, names: Iterable[str] | None) -> list[TableColumn]:
        """Of these columns, or of all, those whose text does not show whether a load has converted it."""
        is_in_doubt = self._sender and any(map(has_two_readings, self._sender.columns.values()))
        if not (is_in_doubt and self.measures.rows) or self.faults:
            return []
        columns = self.rows.columns if names is None else filter(None, map(self.rows.find, names))
        return [column for column in dict.fromkeys(columns) if self.rows.spelt(column) is Spelt.UNCLEAR]

    def assume(self, columns: Iterable[TableColumn], spelt: Spelt) -> None:
        """Read unclear columns in this way from now on."""
        if self._sender:
            self._sender.spelt |= {column.name: spelt for column in columns}
            vars(self).pop("measures", None)

    def measure_rows(self) -> Measures:
        return self.rows.measure([name for name in self.sums if self.rows.find(name)])


class TablePlace(Place):
    def __init__(self, table: Table, watch: Watch, connections: Connections, sender: Sender) -> None:
        super().__init__(watch, connections, sender)
        self._table = table

    @cached_property
    def rows(self) -> Rows:
        rows = SlotRows(self.connections.database(self._table.conn_id), self._table, self.watch.slot)
        rows.sender = self._sender
        return rows

    @cached_property
    def measures(self) -> Measures:
        rows = self.rows
        try:
            return self.measure_rows()
        except Exception as error:
            cause = classify(error, self.connections.error_rules).cause
            if rows.label != self._table.name and cause is Cause.NOT_FOUND:
                raise TableAbsentError(self.watch) from error
            raise

    @property
    def signature(self) -> str:
        return Listing(rows=self.measures.rows).signature

    def content(self, stage: str) -> CheckResult | None:
        from airflow_provider_healthcheck.content.declared.tables import check_table

        return content_result(stage, check_table(self.checks, self.rows, self._table.conn_id) if self.checks else ())


class FilesPlace(Place):
    """The files that count are those that the arrival sensor would count."""

    def __init__(
        self, rules: DeliveryRules, watch: Watch, connections: Connections, sender: Sender | None = None
    ) -> None:
        super().__init__(watch, connections, sender)
        # Engines write parts with no rows, and the stage's own rules say how many rows there must be in all.
        lenient = rules.structure.model_copy(update={"allow_empty": True, "refuse_repeat": False})
        self.rules = replace(rules, structure=lenient, find_key=find_key)
        self._poller = Poller(watch)

    @property
    def store(self) -> Store:
        self.connections.last_used = self.watch.conn_id
        return self._poller.store

    @cached_property
    def measures(self) -> Measures:
        if self.rules.structure.is_opaque:
            raise CannotMeasureError("Opaque files have no rows to count or compare.")
        count = self._checked.landed.rows
        return self.measure_rows() if self.sums and count and not self.faults else Measures(count)

    @cached_property
    def rows(self) -> Rows:
        if clean := self._checked.landed.clean_files:
            return self.read_clean(LocalStore(), clean)
        return self.read([file.url for file in self._checked.landed.files])

    @property
    def signature(self) -> str:
        return self._listing.signature

    @property
    def faults(self) -> Sequence[Finding]:
        failed = [result for result in self._checked.results if result.outcome is Outcome.FAILED]
        return [finding for result in failed if result.control is not Control.CONTENT for finding in result.findings]

    def content(self, stage: str) -> CheckResult | None:
        if self.checks and not (self._listing.files or self._listing.overflow):
            from airflow_provider_healthcheck.content.declared.files import judge_no_rows

            return content_result(stage, judge_no_rows(self.checks))
        if (apart := self.checks and self.checks.where(self._is_in_doubt)) and not self.faults:
            from airflow_provider_healthcheck.content.declared.files import judge_no_rows
            from airflow_provider_healthcheck.content.declared.tables import check_table

            judged = check_table(apart, self.rows, None) if self._checked.landed.rows else judge_no_rows(apart)
            return content_result(stage, [*self._checked.judged, *judged])
        result = next((result for result in self._checked.results if result.control is Control.CONTENT), None)
        return result and result.model_copy(update={"stage": stage})

    @property
    def note(self) -> str:
        return (
            "" if self._listing.files else f"No file counts at {self.watch.source}. {self._listing.passed_over}".strip()
        )

    @property
    def set_aside(self) -> int:
        return self._checked.landed.quarantined

    def read(self, urls: Sequence[str]) -> Rows:
        files, types = [self.store.stat(url) for url in urls], _types_in_force(self.rules)
        return self.connections.scratch.add_files(
            self.store,
            files,
            self.rules.structure,
            types,
            self.watch.source,
            baseline=self.rules.baseline,
            find_key=find_key,
            sender=self._sender,
        )

    def _is_in_doubt(self, check: Check) -> bool:
        """Whether it needs a column that can be read only once all its values have been seen."""
        return bool(self._sender and any(map(self._sender.is_in_doubt, check.column_names)))

    def read_clean(self, store: Store, urls: Sequence[str]) -> Rows:
        files = [store.stat(url) for url in urls]
        return self.connections.scratch.add_files(
            store, files, Structure(), None, self.watch.source, blank_is_null=True
        )

    @cached_property
    def _listing(self) -> Listing:
        self.connections.last_used = self.watch.conn_id
        return self._poller.poll()

    @cached_property
    def _checked(self) -> Checked:
        if not (self._listing.files or self._listing.overflow):
            return Checked([], Landed(rows=0))
        checks = self.checks.where(lambda check: not self._is_in_doubt(check)) if self.checks else self.rules.checks
        rules = replace(self.rules, checks=checks)
        if not rules.error_view:
            return rules.check_files(self.store, self.watch, self._listing)
        folder = self.connections.scratch.folder / "split"
        return rules.check_aside(self.store, self.watch, self._listing, str(folder))


def _types_in_force(rules: DeliveryRules) -> Schema | None:
    """The declared columns, less those for which a person has accepted another type."""
    if not (rules.baseline and rules.schema and rules.schema.columns):
        return rules.schema
    accepted = {(column_key(column.name), column.type) for column in rules.baseline}
    columns = {
        name: column
        if (column_key(name), column.type or ANY_TYPE) in accepted or column.optional
        else Column(width=column.width)
        for name, column in rules.schema.columns.items()
        if column.width or column.optional or (column_key(name), column.type or ANY_TYPE) in accepted
    }
    return Schema(columns=columns)


class LandedPlace(Place):
    """The source with the count and totals that ``land`` took before anything was loaded."""

    def __init__(self, record: Landed, source: Place) -> None:
        super().__init__(source.watch, source.connections)
        self._record, self._source = record, source

    @cached_property
    def measures(self) -> Measures:
        totals = {name: Total(Decimal(amount)) for name, amount in self._record.sums.items()}
        if self._record.rows and not self.faults and any(name not in totals for name in self.sums):
            totals = {**self.measure_rows().totals, **totals}
        return Measures(self._record.rows, totals)

    @cached_property
    def rows(self) -> Rows:
        source, clean = self._source, self._record.clean_files
        if not isinstance(source, FilesPlace):
            return source.rows
        if view := source.rules.error_view:
            written = SlotView.place(view, self.watch.slot.render(view.path), LANDING, self.watch)
            return source.read_clean(written.connect().store, clean)
        if self.note:
            raise CannotMeasureError("Rows cannot be compared with files that are gone. Archive them after this task.")
        return source.read([file.url for file in self._record.files])

    @property
    def signature(self) -> str:
        return self._record.fingerprint or ""

    @cached_property
    def faults(self) -> Sequence[Finding]:
        return [
            Finding(
                control=Control.RECONCILIATION,
                code="FILE_CHANGED",
                file=file.url,
                message=f"{file.url} has changed since it was checked, so what was loaded may not be what was counted.",
            )
            for file, now in self._files_now.items()
            if now and (now.size, now.version) != (file.size, file.version)
        ]

    @property
    def note(self) -> str:
        # Loads often archive what they have read, and the count of it still stands.
        gone = sum(now is None for now in self._files_now.values())
        return f"{gone:,} of the landed files have since been moved or deleted." if gone else ""

    @property
    def set_aside(self) -> int:
        return self._record.quarantined

    @cached_property
    def _files_now(self) -> dict[LandedFile, StoredFile | None]:
        if not isinstance(self._source, FilesPlace):
            return {}
        with ThreadPoolExecutor(_STATS_AT_ONCE) as pool:
            found = pool.map(partial(_stat, self._source.store), self._record.files)
            return dict(zip(self._record.files, found, strict=True))


def _stat(store: Store, file: LandedFile) -> StoredFile | None:
    try:
        return store.stat(file.url)
    except FileNotFoundError:
        return None
