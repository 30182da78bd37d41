"""The source as ``land`` found it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from functools import cached_property, partial

from airflow_provider_healthcheck.core.checks import Control, Finding
from airflow_provider_healthcheck.core.declarations.names import LANDING
from airflow_provider_healthcheck.core.feed_state import Landed, LandedFile
from airflow_provider_healthcheck.core.reconciliation import Measures, Total
from airflow_provider_healthcheck.data.stores.base import Store, StoredFile
from airflow_provider_healthcheck.data.tables.errors import CannotMeasureError
from airflow_provider_healthcheck.data.tables.rows import Rows
from airflow_provider_healthcheck.operators.files.slot_view import SlotView
from airflow_provider_healthcheck.operators.stages.file_place import FilesPlace
from airflow_provider_healthcheck.operators.stages.places import Place

_STATS_AT_ONCE = 8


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
