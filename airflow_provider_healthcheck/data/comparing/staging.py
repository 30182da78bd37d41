"""Writing rows to a local Parquet file, a batch at a time, for DuckDB to read."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from airflow_provider_healthcheck.core.declarations.schema import Column, Schema, column_key
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.errors.exceptions import BadDataError
from airflow_provider_healthcheck.data.files import Store, StoredFile
from airflow_provider_healthcheck.data.reading.batches import read_batches
from airflow_provider_healthcheck.data.tables.rows import Rows
from airflow_provider_healthcheck.data.tables.values import column_text

_EVERY_DIGIT = Column(type="decimal(38,18)")


def stage_rows(path: Path, rows: Rows, names: Sequence[str]) -> Path:
    """The columns come as text, which every driver hands over unchanged."""
    columns = [rows.column(name) for name in names]
    layout = pa.schema([(column.name, pa.string()) for column in columns])
    chunks = rows.database.stream(rows.select([column_text(rows.engine, column) for column in columns]))
    return _write(path, layout, (pa.record_batch(list(zip(*chunk, strict=True)), schema=layout) for chunk in chunks))


def stage_file(
    path: Path, store: Store, file: StoredFile, structure: Structure, schema: Schema | None, *, typed: bool
) -> Path:
    """``typed`` is for a file that states its own types."""
    batches = read_batches(store, file, structure, schema)
    first = next(batches)
    if not typed and (exact := _without_guessed_floats(first.schema, schema)):
        # A number too large or too fine for a decimal was a float to begin with.
        with suppress(BadDataError):
            return stage_file(path, store, file, structure, exact, typed=True)
    return _write(path, first.schema, chain([first], batches))


def _without_guessed_floats(found: pa.Schema, schema: Schema | None) -> Schema | None:
    """A float keeps about 16 digits, so two amounts that differ after those would pass as equal."""
    declared = {column_key(name): column for name, column in ((schema and schema.columns) or {}).items()}
    # Every column is named, since the declared names are how the header is found.
    columns = {name: declared.get(column_key(name), Column()) for name in found.names}
    guessed = [field.name for field in found if pa.types.is_floating(field.type) and not columns[field.name].type]
    return Schema(columns=columns | dict.fromkeys(guessed, _EVERY_DIGIT)) if guessed else None


def _write(path: Path, layout: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Path:
    with ParquetWriter(path, layout, use_dictionary=False, write_statistics=False) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return path
