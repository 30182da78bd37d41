"""The error view of a function over records. It grows in hidden parts, and shows only when it is whole."""

import shutil
from collections.abc import Iterator

from airflow_provider_healthcheck.core.patterns import name_of
from airflow_provider_healthcheck.data.rejected import describe_rejected
from airflow_provider_healthcheck.data.splitting.quarantine import encode_row
from airflow_provider_healthcheck.data.stores.base import Store
from airflow_provider_healthcheck.data.versioned import list_files

_PASSED = "passed.jsonl"
_QUARANTINE = "quarantine.jsonl"
_LARGEST_PART = 16 * 2**20


class RecordFiles:
    def __init__(self, store: Store, folder: str, source: str) -> None:
        self.passed_url, self.quarantine_url = folder + _PASSED, folder + _QUARANTINE
        self._store, self._parts, self._source = store, f"{folder}.parts/", source
        self._pending = {_PASSED: bytearray(), _QUARANTINE: bytearray()}
        self._part_start = 0

    def resume_at(self, handled: int) -> None:
        """Drop whatever was written past the last saved progress, and the files of an earlier run."""
        self._store.delete(self.passed_url)
        self._store.delete(self.quarantine_url)
        self.discard_parts_from(handled)
        self._part_start = handled

    def discard_parts_from(self, handled: int) -> None:
        for start, _, url in self._list_parts():
            if start >= handled:
                self._store.delete(url)

    def add_passed(self, text: bytes) -> None:
        self._pending[_PASSED] += text + b"\n"

    def add_quarantined(self, position: int, raw: bytes, error: BaseException) -> None:
        self._pending[_QUARANTINE] += encode_row(describe_rejected(self._source, position, raw, error))

    @property
    def is_full(self) -> bool:
        return len(self._pending[_PASSED]) + len(self._pending[_QUARANTINE]) > _LARGEST_PART

    def flush(self, handled: int) -> None:
        for name, lines in self._pending.items():
            if lines:
                with self._store.write(f"{self._parts}{self._part_start:012}-{name}") as part:
                    part.write(lines)
        # Cleared only once both are written, so that a flush that failed can be repeated.
        for lines in self._pending.values():
            lines.clear()
        self._part_start = handled

    def publish(self) -> None:
        for name, url in ((_QUARANTINE, self.quarantine_url), (_PASSED, self.passed_url)):
            with self._store.write(url) as whole:
                for part_url in (part_url for _, kind, part_url in self._list_parts() if kind == name):
                    with self._store.open(part_url) as part:
                        shutil.copyfileobj(part, whole)

    def _list_parts(self) -> Iterator[tuple[int, str, str]]:
        for file in list_files(self._store, self._parts):
            start, _, name = name_of(file.url).partition("-")
            yield int(start), name, file.url
