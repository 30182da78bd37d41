"""A throwaway DuckDB database, where rows from files and from different engines meet. It spills to disk."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import duckdb
from sqlglot import exp

from airflow_provider_healthcheck.core.declarations.schema import Schema
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.data.files import Store, StoredFile
from airflow_provider_healthcheck.data.reading.formats import is_plain_parquet, named_format
from airflow_provider_healthcheck.data.tables.database import Database
from airflow_provider_healthcheck.data.tables.engines import DUCKDB
from airflow_provider_healthcheck.data.tables.rows import Rows
from airflow_provider_healthcheck.data.tables.values import column_text

if TYPE_CHECKING:
    import pyarrow as pa

MEMORY_LIMIT = "400MB"
# Each thread needs room of its own within the limit.
THREADS = 4


@contextmanager
def open_scratch() -> Iterator["Scratch"]:
    with TemporaryDirectory(prefix="healthcheck-") as folder:
        settings: dict[str, str | bool | int | float | list[str]] = {
            "memory_limit": MEMORY_LIMIT,
            "threads": min(THREADS, os.cpu_count() or 1),
            "temp_directory": f"{folder}/spill",
            "preserve_insertion_order": False,
            "enable_external_file_cache": False,
            "autoinstall_known_extensions": False,
        }
        with duckdb.connect(config=settings) as connection:
            yield Scratch(Database(connection, DUCKDB), Path(folder))


class Scratch:
    """Everything added becomes a view of Parquet files in ``folder``."""

    def __init__(self, database: Database, folder: Path) -> None:
        self.database = database
        self.folder = folder
        self._numbers = count()

    def add_files(
        self,
        store: Store,
        files: Sequence[StoredFile],
        structure: Structure,
        schema: Schema | None,
        label: str,
        blank_is_null: bool = False,
    ) -> Rows:
        """``blank_is_null`` is for Parquet files that were made from text."""
        parquet = [
            named_format(file.url, structure) in (None, "parquet") and is_plain_parquet(store, file) for file in files
        ]
        paths = [
            self._link(file) if is_parquet and "://" not in file.url else self._convert(store, file, structure, schema)
            for file, is_parquet in zip(files, parquet, strict=True)
        ]
        return self._view(paths, label, blank_is_null or not all(parquet))

    def copy(self, rows: Rows, names: Sequence[str]) -> Rows:
        """Bring these columns here. They come as text, which every driver hands over unchanged."""
        if rows.database is self.database:
            return rows
        import pyarrow as pa

        columns = [rows.column(name) for name in names]
        layout = pa.schema([(column.name, pa.string()) for column in columns])
        chunks = rows.database.stream(rows.select([column_text(rows.engine, column) for column in columns]))
        batches = (pa.record_batch(list(zip(*chunk, strict=True)), schema=layout) for chunk in chunks)
        return self._view([self._write(layout, batches)], rows.label, rows.blank_is_null)

    def _new_path(self) -> Path:
        return self.folder / f"{next(self._numbers)}.parquet"

    def _link(self, file: StoredFile) -> Path:
        # Under a name of ours, since DuckDB would take brackets in the real one for a pattern.
        path = self._new_path()
        path.symlink_to(Path(file.url).absolute())
        return path

    def _convert(self, store: Store, file: StoredFile, structure: Structure, schema: Schema | None) -> Path:
        from airflow_provider_healthcheck.data.reading.batches import read_batches

        batches = read_batches(store, file, structure, schema)
        first = next(batches)
        return self._write(first.schema, chain([first], batches))

    def _write(self, layout: "pa.Schema", batches: Iterable["pa.RecordBatch"]) -> Path:
        from pyarrow.parquet import ParquetWriter

        path = self._new_path()
        with ParquetWriter(path, layout, use_dictionary=False, write_statistics=False) as writer:
            for batch in batches:
                writer.write_batch(batch)
        return path

    def _view(self, paths: Sequence[Path], label: str, blank_is_null: bool) -> Rows:
        name, files = f"rows_{next(self._numbers)}", exp.convert([str(path) for path in paths]).sql("duckdb")
        options = "union_by_name = true, hive_partitioning = false"
        self.database.fetch(f"CREATE VIEW {name} AS SELECT * FROM read_parquet({files}, {options})")
        return Rows(self.database, name, label=label, blank_is_null=blank_is_null)
