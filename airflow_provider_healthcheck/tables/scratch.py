"""A throwaway DuckDB database, where rows from files and from different engines meet. It spills to disk."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_provider_healthcheck.errors.diagnosis import BadDataError
from airflow_provider_healthcheck.events.results import FoundColumn
from airflow_provider_healthcheck.feeds.declarations.schema import Schema, column_key
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.folders import folder_values
from airflow_provider_healthcheck.formats.opening import empty_parts, is_plain_parquet, named_format
from airflow_provider_healthcheck.formats.unpacking import unpack
from airflow_provider_healthcheck.formats.wrappers import KeyFinder
from airflow_provider_healthcheck.spilling import THREADS, connect_spilling, quoted_paths
from airflow_provider_healthcheck.stores.base import Store, StoredFile
from airflow_provider_healthcheck.stores.patterns import name_of
from airflow_provider_healthcheck.tables.columns import ColumnKind
from airflow_provider_healthcheck.tables.database import Database
from airflow_provider_healthcheck.tables.engines import DUCKDB, CannotMeasureError
from airflow_provider_healthcheck.tables.rows import FileRows, Rows, TextRows
from airflow_provider_healthcheck.tables.sender import Respeller, Sender
from airflow_provider_healthcheck.temporary import temporary_folder

if TYPE_CHECKING:
    from airflow_provider_healthcheck.tables.equal_lines import EqualLines

_IS_VERSION_1 = "version() LIKE 'v1.%'"
_BUFFERS_OF_A_COLUMN = 1 << 18
MEMORY_LIMIT = (1 + THREADS) * 60 << 20
"""In bytes, beyond what reading takes."""


@contextmanager
def open_scratch() -> Iterator["Scratch"]:
    with temporary_folder() as folder, connect_spilling(folder, MEMORY_LIMIT) as connection:
        yield Scratch(Database(connection, DUCKDB), folder)


class Scratch:
    """Everything added becomes a view of Parquet files in ``folder``."""

    def __init__(self, database: Database, folder: Path) -> None:
        self.database = database
        self.folder = folder
        self._numbers = count()
        self._largest_row_group = 0
        self._viewed: dict[str, Sequence[Path]] = {}
        self._lines: EqualLines | None = None

    def add_files(
        self,
        store: Store,
        files: Sequence[StoredFile],
        structure: Structure,
        schema: Schema | None,
        label: str,
        blank_is_null: bool = False,
        baseline: Sequence[FoundColumn] | None = None,
        find_key: KeyFinder | None = None,
        *,
        leaves_lines: bool = False,
        sender: Sender | None = None,
    ) -> Rows:
        """``blank_is_null`` is for Parquet files that were made from text.

        With ``leaves_lines``, the view lacks most of its rows until ``cancel_equal_lines`` has been called. With a
        ``sender``, text that may be as the sender wrote it stays text, to be read as a table's is.
        """
        if structure.is_opaque:
            raise CannotMeasureError("Opaque files have no rows to compare.")
        store = unpacked = unpack(store, files, structure, find_key, allow_plain=True)
        files = unpacked.files
        for url, refusal in unpacked.refusals.items():
            raise BadDataError(f"{name_of(url)}: {refusal}")
        empty = empty_parts(store, files, structure)
        files = [file for file in files if file.url not in empty]
        with unpacked.in_turn(
            [file for file in files if named_format(file.url, structure) in (None, "parquet")]
        ) as each:
            parquet = [file for file in each if is_plain_parquet(store, file)]
        typed = {file.url for file in parquet}
        text = [file for file in files if file.url not in typed]

        by_key = {column_key(name): column for name, column in ((schema and schema.columns) or {}).items()}
        # DuckDB reads a local file as it is stored.
        is_respelt = structure.nulls or any(column.scale for column in by_key.values())
        remote = [
            file
            for file in parquet
            if "://" in file.url or file.url in unpacked.wrappers or is_respelt or folder_values(file.url, by_key)
        ]
        read_here = {file.url for file in remote}
        paths = [self._link(file) for file in parquet if file.url not in read_here]
        if not (remote or text):
            return self._view(paths, label, blank_is_null, sender)
        from airflow_provider_healthcheck.formats.arrays import release_memory
        from airflow_provider_healthcheck.formats.batches import plan_batches, plan_declared
        from airflow_provider_healthcheck.tables.equal_lines import MOST_FILES, EqualLines
        from airflow_provider_healthcheck.tables.staging import numbers_as_text, stage_declared, stage_files

        with unpacked.in_turn(remote) as each:
            for file in each:
                paths += stage_files(self._new_path, plan_batches(store, [file], structure, schema), [file])
        if not text:
            return self._view(paths, label, blank_is_null, sender)
        declared = [name for name, column in ((schema and schema.columns) or {}).items() if column.type]
        scan = plan_declared(store, structure, schema, declared, baseline)
        self._lines = self._lines or EqualLines()
        keeping = self._lines.keeping if leaves_lines and not parquet and len(text) <= MOST_FILES else None
        as_sent = set[str]()
        if not (staged := stage_declared(self._new_path, scan, text, keeping)):
            scan = plan_batches(store, text, structure, schema, baseline=baseline)
            if not scan.reading.expected:
                raise CannotMeasureError(f"{label} has no rows and names no columns. Declare its columns in a schema.")
            inferred = {key: column.type for key, column in scan.reading.expected.items() if column.spelling}
            as_sent = {key for key, kind in inferred.items() if sender and sender.may_be_misread(key, kind)}
            staged = stage_files(self._new_path, scan, text, as_sent, keeping=keeping)

        def read_again(as_text: Collection[str], as_numbers: Collection[str]) -> Rows:
            again = stage_files(self._new_path, scan, text, {*as_sent, *as_text}, as_numbers)
            return self._view(again, label, True, sender)

        release_memory()
        rows = self._view(paths + staged, label, True, sender)
        return rows if parquet else TextRows(rows, numbers_as_text(scan).keys() - as_sent, read_again)

    def cancel_equal_lines(self, left: Rows, right: Rows) -> int:
        """Give both views their other rows, but for some that they share. Returns how many each then lacks."""
        if not self._lines:
            return 0
        names = left.name[0], right.name[0]
        equal, typed = self._lines.cancel(self.database, self._viewed[names[0]], self._viewed[names[1]])
        for name, paths in zip(names, typed, strict=True):
            if paths:
                self._define(name, [*self._viewed[name], *paths])
        return equal

    def copy(self, rows: Rows, names: Sequence[str], respellers: Mapping[str, Respeller] = {}) -> Rows:
        """Bring these columns here, unless they are here already as they are wanted."""
        if rows.database is self.database and not respellers:
            return rows
        from airflow_provider_healthcheck.tables.staging import stage_rows

        return self._view([stage_rows(self._new_path(), rows, names, respellers)], rows.label, rows.blank_is_null)

    def in_same_units(self, sides: Sequence[Rows]) -> list[Rows]:
        """The same rows, in which a column's durations have one unit on every side that is made of files."""
        viewed: dict[Rows, Sequence[Path]]
        viewed = {rows: self._viewed[rows.name[0]] for rows in sides if isinstance(rows, FileRows)}
        copies = self._in_one_unit({path: rows.aliases for rows, paths in viewed.items() for path in paths})

        def convert(rows: Rows) -> Rows:
            if not copies.keys() & viewed.get(rows, ()):
                return rows
            paths = [copies.get(path, path) for path in viewed[rows]]
            return self._view(paths, rows.label, rows.blank_is_null, rows.sender).with_aliases(rows.aliases)

        return list(map(convert, sides))

    def _in_one_unit(self, files: Mapping[Path, Mapping[str, str]]) -> dict[Path, Path]:
        """Only Arrow's note in a footer has the units. Loading Arrow takes time, so equal notes are left unread."""
        query = f"SELECT file_name, MD5(value) FROM parquet_kv_metadata({quoted_paths(files)})"
        notes = {Path(name): note for name, note in self.database.fetch(f"{query} WHERE key = 'ARROW:schema'")}
        if len(set(notes.values())) < 2 and not any(files.values()):
            return {}
        from airflow_provider_healthcheck.tables.recasting import in_one_unit

        return in_one_unit(self._new_path, {path: files[path] for path in notes})

    def _new_path(self, name: str = "rows.parquet") -> Path:
        return self.folder / f"{next(self._numbers)}-{name}"

    def _link(self, file: StoredFile) -> Path:
        # DuckDB would take brackets in the real name for a pattern.
        path = self._new_path(re.sub(r"[^\w.-]", "_", Path(file.url).name, flags=re.ASCII)[-100:])
        path.symlink_to(Path(file.url).absolute())
        return path

    def _view(self, paths: Sequence[Path], label: str, blank_is_null: bool, sender: Sender | None = None) -> Rows:
        self._define(name := f"rows_{next(self._numbers)}", paths)
        rows = FileRows(self.database, name, label=label, blank_is_null=blank_is_null)
        rows.sender = sender
        # A whole number in a file does not show whether its scale has been applied.
        whole = [column.name for column in rows.columns if column.kind is ColumnKind.INT] if sender else []
        if texts := [own for own in whole if sender and sender.may_be_misread(column_key(own), "int")]:
            self._define(name, self._viewed[name], texts)
            del rows.columns
        return rows

    def _define(self, name: str, paths: Sequence[Path], as_text: Sequence[str] = ()) -> None:
        copies = self._in_one_unit({path: {} for path in paths})
        self._viewed[name] = paths = [copies.get(path, path) for path in paths]
        if self._would_cut_times(paths):
            from airflow_provider_healthcheck.tables.recasting import without_zones

            paths = [without_zones(self._new_path(), path) for path in paths]
        self._make_room_for(files := quoted_paths(paths))
        options = "union_by_name = true, hive_partitioning = false"
        texts = ", ".join(f"CAST({own} AS TEXT) AS {own}" for own in map(DUCKDB.quote, as_text))
        columns = f"* REPLACE ({texts})" if texts else "*"
        self.database.fetch(f"CREATE OR REPLACE VIEW {name} AS SELECT {columns} FROM read_parquet({files}, {options})")

    def _would_cut_times(self, paths: Sequence[Path]) -> bool:
        """DuckDB 1 keeps the nanoseconds only of a time that has no zone."""
        zoned = "logical_type LIKE 'TimestampType(isAdjustedToUTC=1,%NanoSeconds%'"
        query = f"SELECT 1 FROM parquet_schema({quoted_paths(paths)}) WHERE {_IS_VERSION_1} AND {zoned} LIMIT 1"
        return bool(self.database.fetch(query))

    def _make_room_for(self, files: str) -> None:
        """Each thread holds a whole row group, packed and unpacked, and that cannot spill."""
        facts = f"MAX(row_group_bytes), MAX(row_group_num_columns), {_IS_VERSION_1}"
        ((size, columns, is_version_1),) = self.database.fetch(f"SELECT {facts} FROM parquet_metadata({files})")
        # It also takes buffers for each column, however few the rows. Version 1 takes larger ones.
        size = (size or 0) + (columns or 0) * _BUFFERS_OF_A_COLUMN * (4 if is_version_1 else 1)
        self._largest_row_group = max(self._largest_row_group, size)
        self.database.fetch(f"SET GLOBAL memory_limit = '{MEMORY_LIMIT + 3 * THREADS * self._largest_row_group}B'")
