"""A file's rows as typed Arrow batches, for work that needs the values themselves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from airflow_provider_healthcheck.errors.diagnosis import BadDataError
from airflow_provider_healthcheck.events.results import Control, FoundColumn
from airflow_provider_healthcheck.feeds.declarations.schema import Column, Schema, column_key
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.columns import Expected
from airflow_provider_healthcheck.formats.rows import Untyped
from airflow_provider_healthcheck.formats.scan import Consumer, Scan, plan_reading
from airflow_provider_healthcheck.formats.tally import Tally
from airflow_provider_healthcheck.models import suggest
from airflow_provider_healthcheck.stores.base import Store, StoredFile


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
    scan = plan_batches(store, [file], structure, schema, columns)
    if any(column.type == "timestamp" for column in scan.reading.expected.values()):
        scan.until_settled(lambda: scan.tally(file))  # A batch that has been handed on cannot be given a wider type.
    return scan_batches(scan, [Tally(file)], columns=columns)


def plan_batches(
    store: Store,
    files: Sequence[StoredFile],
    structure: Structure | None,
    schema: Schema | None,
    columns: Sequence[str] | None = None,
    baseline: Sequence[FoundColumn] | None = None,
) -> Scan:
    """A scan that gives each column one type in all the files. Of the baseline, only the conventions count."""
    scan = plan_declared(store, structure, schema, columns, baseline)
    if refusals := scan.settle_types(files, scan.reading.wanted, as_csv=True, always=True):
        raise BadDataError(refusals[0].message)
    return scan


def plan_declared(
    store: Store,
    structure: Structure | None,
    schema: Schema | None,
    columns: Sequence[str] | None,
    baseline: Sequence[FoundColumn] | None,
) -> Scan:
    """The same before any file has been looked at, for a caller that will ``confirm`` its pass."""
    scan = Scan(store, plan_reading(structure or Structure(), _types_only(schema), None, columns))
    usual = {
        column_key(c.name): Expected(c.name, None, Column(), usual=c.convention) for c in baseline or () if c.convention
    }
    declared = scan.reading.expected
    expected = {key: replace(declared.get(key, column), usual=column.usual) for key, column in usual.items()}
    scan.reading = replace(scan.reading, expected={**declared, **expected})
    return scan


def scan_batches(
    scan: Scan,
    tallies: Sequence[Tally],
    *consumers: Consumer,
    columns: Sequence[str] | None = None,
    keep: Callable[[Untyped], None] | None = None,
) -> Iterator[pa.RecordBatch]:
    """Each file's columns are in at least one batch, which may be empty.

    If there is a ``keep``, it gets proven lines as text, and the batches have only the other rows.
    """
    layout: pa.Schema | None = None
    scan = replace(scan, reading=replace(scan.reading, leaves_lines=True)) if keep else scan
    for tally, chunk in scan.read_each(tallies, *consumers):
        if chunk.bad:
            # That a row is a total or a second header says more than that its cells do not fit.
            raise BadDataError(min(tally.row_findings(), key=lambda found: found.control != Control.STRUCTURE).message)
        if tally.refusal:
            raise BadDataError(tally.refusal.message)
        if keep and chunk.untyped:
            keep(chunk.untyped)
        if chunk.table is not None:
            table = chunk.table if columns is None else _select(chunk.table, columns, tally)
            if len(table):
                yield from table.combine_chunks().to_batches()
            elif table.schema != layout:
                yield pa.RecordBatch.from_pylist([], table.schema)
            layout = table.schema
    if layout is None:
        yield pa.RecordBatch.from_pylist([], _select(pa.table({}), columns or (), tallies[0]).schema)


def _types_only(schema: Schema | None) -> Schema:
    declared = (schema and schema.columns) or {}
    unruled = {"required": False, "unique": False, "pattern": None, "allowed": None, "min": None, "max": None}
    return Schema(columns={name: column.model_copy(update=unruled) for name, column in declared.items()})


def _select(table: pa.Table, columns: Sequence[str], tally: Tally) -> pa.Table:
    names = {column_key(name): name for name in table.column_names}
    for name in columns:
        if column_key(name) not in names:
            raise BadDataError(
                f"{tally.name} has no column {name!r}. {suggest(name, filter(tally.may_quote, tally.names()))}"
            )
    return table.select([names[column_key(name)] for name in columns]).rename_columns(list(columns))
