"""Places whose rows are in files, and the source as ``land`` found it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, partial
from typing import TYPE_CHECKING

from airflow_provider_healthcheck.core.checks import Control, Finding, FoundColumn, Outcome
from airflow_provider_healthcheck.core.declarations.error_view import ErrorView
from airflow_provider_healthcheck.core.declarations.names import LANDING
from airflow_provider_healthcheck.core.declarations.schema import Schema, column_key
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.feed_state import Landed, LandedFile
from airflow_provider_healthcheck.core.reconciliation import Measures, Total
from airflow_provider_healthcheck.core.waiting.sight import Sight
from airflow_provider_healthcheck.core.waiting.watch import Watch
from airflow_provider_healthcheck.data.files import Store, StoredFile
from airflow_provider_healthcheck.data.stores.local import LocalStore
from airflow_provider_healthcheck.data.tables.errors import CannotMeasureError
from airflow_provider_healthcheck.data.tables.rows import Rows
from airflow_provider_healthcheck.hooks.lookout import Lookout
from airflow_provider_healthcheck.operators.files.slot_view import SlotView
from airflow_provider_healthcheck.operators.stages.places import Connections, Place

if TYPE_CHECKING:
    from airflow_provider_healthcheck.data.file_checks import FileReport

_STATS_AT_ONCE = 8


@dataclass(frozen=True)
class Reading:
    """How a place's files are read."""

    structure: Structure
    schema: Schema | None = None
    baseline: tuple[FoundColumn, ...] | None = None
    error_view: ErrorView | None = None

    @property
    def types(self) -> Schema | None:
        """The declared columns, less those for which a person has accepted another type."""
        if not (self.baseline and self.schema and self.schema.columns):
            return self.schema
        accepted = {(column_key(column.name), column.type) for column in self.baseline}
        return Schema(columns={n: c for n, c in self.schema.columns.items() if (column_key(n), c.type) in accepted})


class FilesPlace(Place):
    """The files that count are those that the arrival sensor would count."""

    def __init__(self, reading: Reading, watch: Watch, connections: Connections) -> None:
        super().__init__(watch, connections)
        self.reading = reading
        self._lookout = Lookout(watch)

    @property
    def store(self) -> Store:
        self.connections.last_used = self.watch.conn_id
        return self._lookout.store

    @cached_property
    def measures(self) -> Measures:
        count = self._report.rows if self._report else 0
        return self.measure_rows() if self.sums and count and not self.faults else Measures(count)

    @cached_property
    def rows(self) -> Rows:
        if self._report and self._report.clean_files:
            return self.read_clean(LocalStore(), self._report.clean_files)
        return self.read([file.url for file in self._sight.files])

    @property
    def signature(self) -> str:
        return self._sight.signature

    @property
    def faults(self) -> Sequence[Finding]:
        sight = self._sight
        if sight.overflow:
            return [Finding(control=Control.STRUCTURE, code="FILE_COUNT", message=sight.overflow)]
        if awaited := [role for role in self.watch.signals if sight.files and role not in sight.signals]:
            message = f"The {awaited[0]} of {self.watch.source} is not there, so its files may be incomplete."
            return [Finding(control=Control.STRUCTURE, code="FILE_COUNT", message=message)]
        results = self._report.results if self._report else []
        return [finding for result in results if result.outcome is Outcome.FAILED for finding in result.findings]

    @property
    def note(self) -> str:
        return "" if self._sight.files else f"No file counts at {self.watch.source}. {self._sight.passed_over}".strip()

    @property
    def set_aside(self) -> int:
        return self._report.bad_rows if self._report and self.reading.error_view else 0

    def read(self, urls: Sequence[str]) -> Rows:
        files, reading = [self.store.stat(url) for url in urls], self.reading
        return self.connections.scratch.add_files(
            self.store, files, reading.structure, reading.types, self.watch.source
        )

    def read_clean(self, store: Store, urls: Sequence[str]) -> Rows:
        files = [store.stat(url) for url in urls]
        return self.connections.scratch.add_files(
            store, files, Structure(), None, self.watch.source, blank_is_null=True
        )

    @cached_property
    def _sight(self) -> Sight:
        self.connections.last_used = self.watch.conn_id
        return self._lookout.look()

    @cached_property
    def _report(self) -> "FileReport | None":
        from airflow_provider_healthcheck.data.file_checks import check_files
        from airflow_provider_healthcheck.data.splitting.target import SplitTarget

        if not self._sight.files:
            return None
        reading, view = self.reading, self.reading.error_view
        return check_files(
            self.store,
            self._sight.files,
            # Engines write parts with no rows, and the rules say how many rows there must be in all.
            structure=reading.structure.model_copy(update={"allow_empty": True, "refuse_repeat": False}),
            schema=reading.schema,
            baseline=reading.baseline,
            # Split aside, since what the error view holds may be in use.
            split=SplitTarget(LocalStore(), str(self.connections.scratch.folder / "split"), view) if view else None,
            manifest=self._sight.signals.get("manifest"),
        )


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
        if view := source.reading.error_view:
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
                message=f"{file.url} has changed since it was checked, so what was loaded may not be what was "
                "counted. Clear the landing task and those after it.",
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
