"""A file's rows as typed Arrow batches, for work that needs the values themselves."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from airflow_provider_healthcheck.core.declarations.base import suggest
from airflow_provider_healthcheck.core.declarations.schema import Schema, column_key
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.errors.exceptions import BadDataError
from airflow_provider_healthcheck.data.reading.scan import Scan, plan_reading
from airflow_provider_healthcheck.data.reading.tally import Tally
from airflow_provider_healthcheck.data.stores.base import Store, StoredFile


class BadRowError(BadDataError):
    columns: frozenset[str] = frozenset()
    """The keys of the columns found at fault so far."""


def read_batches(
    store: Store,
    file: StoredFile,
    structure: Structure | None,
    schema: Schema | None,
    columns: Sequence[str] | None = None,
) -> Iterator[pa.RecordBatch]:
    """At least one batch, which may be empty. Raises ``BadDataError`` at a bad row or an unreadable file.

    Declared types apply and column rules do not. With ``columns``, batches have just those, under those names.
    """
    return scan_batches(plan_batches(store, [file], structure, schema, columns), file, columns)


def plan_batches(
    store: Store,
    files: Sequence[StoredFile],
    structure: Structure | None,
    schema: Schema | None,
    columns: Sequence[str] | None = None,
) -> Scan:
    """A scan that gives each column one type in all the files."""
    scan = Scan(store, plan_reading(structure or Structure(), _types_only(schema), None, columns))
    scan.settle_types(files, scan.reading.wanted)
    return scan


def scan_batches(scan: Scan, file: StoredFile, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
    tally, empty = Tally(file), None
    for chunk in scan.read(tally):
        if chunk.bad:
            error = BadRowError(next(tally.row_findings()).message)
            error.columns = frozenset(column_key(column) for _, column in tally.faults if column)
            raise error
        if chunk.table is not None:
            table = chunk.table if columns is None else _select(chunk.table, columns, tally)
            empty = table.schema
            yield from table.combine_chunks().to_batches()
    if tally.refusal:
        raise BadDataError(tally.refusal.message)
    if empty is None:
        empty = _select(pa.table({}), columns or (), tally).schema
    if not tally.rows:
        yield pa.RecordBatch.from_pylist([], empty)


def _types_only(schema: Schema | None) -> Schema:
    declared = (schema and schema.columns) or {}
    return Schema.model_validate(
        {"columns": {name: {"type": column.type, "format": column.format} for name, column in declared.items()}}
    )


def _select(table: pa.Table, columns: Sequence[str], tally: Tally) -> pa.Table:
    names = {column_key(name): name for name in table.column_names}
    for name in columns:
        if column_key(name) not in names:
            raise BadDataError(f"{tally.name} has no column {name!r}. {suggest(name, tally.names())}")
    return table.select([names[column_key(name)] for name in columns]).rename_columns(list(columns))
