"""Writing rows to a local Parquet file, a batch at a time, for DuckDB to read."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from airflow_provider_healthcheck.core.declarations.schema import Schema, column_key
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.values.spellings import TEXT
from airflow_provider_healthcheck.data.reading.batches import BadRowError, plan_batches, scan_batches
from airflow_provider_healthcheck.data.reading.fields import Expected
from airflow_provider_healthcheck.data.stores.base import Store, StoredFile
from airflow_provider_healthcheck.data.tables.rows import Rows
from airflow_provider_healthcheck.data.tables.values import column_text

_EVERY_DIGIT = "decimal(38,18)"


def stage_rows(path: Path, rows: Rows, names: Sequence[str]) -> Path:
    """The columns come as text, which every driver hands over unchanged."""
    columns = [rows.column(name) for name in names]
    layout = pa.schema([(column.name, pa.string()) for column in columns])
    chunks = rows.database.stream(rows.select([column_text(rows.engine, column) for column in columns]))
    return _write(path, layout, (pa.record_batch(list(zip(*chunk, strict=True)), schema=layout) for chunk in chunks))


def stage_files(
    new_path: Callable[[], Path],
    store: Store,
    files: Sequence[StoredFile],
    structure: Structure,
    schema: Schema | None,
    as_text: Collection[str] = (),
) -> list[Path]:
    """The columns named in ``as_text`` are left as they are written."""
    scan = plan_batches(store, files, structure, schema)
    columns = dict(scan.reading.expected)
    for key in columns.keys() & set(map(column_key, as_text)):
        columns[key] = replace(columns[key], type="string", spelling=TEXT)

    def stage(expected: Mapping[str, Expected]) -> list[Path]:
        typed = replace(scan, reading=replace(scan.reading, expected=expected))
        return [_write_batches(new_path(), scan_batches(typed, file)) for file in files]

    exact = dict(_guessed_floats_as_decimals(columns))
    while True:
        try:
            return stage(columns | exact)
        except BadRowError as error:
            if error.columns.isdisjoint(exact):
                raise
            # A column with a number too large or too fine for a decimal held floats to begin with.
            exact = {key: column for key, column in exact.items() if key not in error.columns}


def _guessed_floats_as_decimals(columns: Mapping[str, Expected]) -> Iterator[tuple[str, Expected]]:
    """A float keeps about 16 digits, so two amounts that differ after those would pass as equal."""
    for key, column in columns.items():
        if column.spelling and column.spelling.type == "float":
            yield key, replace(column, type=_EVERY_DIGIT, spelling=replace(column.spelling, type=_EVERY_DIGIT))


def _write_batches(path: Path, batches: Iterator[pa.RecordBatch]) -> Path:
    first = next(batches)
    return _write(path, first.schema, chain([first], batches))


def _write(path: Path, layout: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Path:
    with ParquetWriter(path, layout, use_dictionary=False, write_statistics=False) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return path
