"""Writing good rows as Parquet or CSV and bad ones to the quarantine, so that both appear whole or not at all."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from typing import Any, BinaryIO

import pyarrow as pa

from airflow_provider_healthcheck.error_views.quarantine import (
    NOT_DATA,
    QuarantinedRow,
    SplitTarget,
    encoder_like,
)
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.formats.arrays import arrow_type
from airflow_provider_healthcheck.formats.columns import Reading
from airflow_provider_healthcheck.formats.rows import RESCUED, Chunk, Fault, as_json
from airflow_provider_healthcheck.formats.stored import as_text, has_open_ends, python_values, time_texts
from airflow_provider_healthcheck.formats.tally import Tally
from airflow_provider_healthcheck.stores.base import StoredFile

_ROW_GROUP_BYTES, _ROW_GROUP_ROWS = 16 << 20, 100_000
"""A row group ends once it has passed either."""


class CleanWriter:
    """The first table decides the columns: the expected ones in their order, then any others."""

    def __init__(self, stream: BinaryIO, file_format: str, order: Sequence[str]) -> None:
        self._stream, self._format = stream, file_format
        self._places = {name: place for place, name in enumerate(order)} | {RESCUED: len(order) + 1}
        self._schema: pa.Schema | None = None
        self._writer: Any = None
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = self._waiting_rows = 0
        # One row group is written while the next is gathered. Otherwise the readers would stand idle meanwhile.
        self._background = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    def write(self, table: pa.Table) -> bool:
        """False, with nothing written, if the table cannot take the first one's columns."""
        if self._schema is None:
            names = sorted(table.column_names, key=lambda name: self._places.get(name, self._places[RESCUED] - 1))
            self._schema = table.select(names).schema
        if table.schema != self._schema:
            try:
                table = table.select(self._schema.names)
                # A cast to text or from it would mix two spellings in one column.
                if [*map(pa.types.is_string, table.schema.types)] != [*map(pa.types.is_string, self._schema.types)]:
                    return False
                table = table if table.schema == self._schema else table.cast(self._schema)
            except (KeyError, pa.ArrowInvalid, pa.ArrowNotImplementedError):
                return False
        self._waiting.append(table)
        self._waiting_bytes += table.get_total_buffer_size()
        self._waiting_rows += len(table)
        if self._waiting_bytes > _ROW_GROUP_BYTES or self._waiting_rows > _ROW_GROUP_ROWS:
            self._start_writing()
        return True

    def flush(self) -> bool:
        """Returns whether the stream has been given anything, if only the names of the columns."""
        if self._waiting:
            self._start_writing()
        self._finish_writing()
        return self._writer is not None

    def _start_writing(self) -> None:
        table = pa.concat_tables(self._waiting)
        self._waiting, self._waiting_bytes, self._waiting_rows = [], 0, 0
        self._writer = self._writer or self._open(table)
        self._finish_writing()
        self._writing = self._background.submit(self._writer.write_table, table)

    def _finish_writing(self) -> None:
        """Raises what the last write did."""
        if self._writing:
            self._writing.result()

    def close(self) -> None:
        self._background.shutdown()
        if self._writer:
            self._writer.close()

    def _open(self, first: pa.Table) -> Any:
        if self._format == "csv":
            return _CsvWriter(self._stream)
        import pyarrow.parquet as pq

        repetitive = [name for name in first.column_names if _is_repetitive(first[name])]
        # Readers skip row groups by numbers and dates. The least and greatest text take a fifth of the time to find.
        ranged = [column.name for column in first.schema if not pa.types.is_string(column.type)]
        options = {"use_dictionary": repetitive, "write_statistics": ranged, "store_decimal_as_integer": True}
        return pq.ParquetWriter(self._stream, first.schema, **options)


class _CsvWriter:
    """Unlike Arrow's own, it lets a column be text in only some of the tables."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._has_header = stream, False

    def write_table(self, table: pa.Table) -> None:
        from pyarrow import csv

        columns = [_flat(values) for values in table.columns]
        if len(columns) == 1 and columns[0].null_count:
            # A lone null would be a blank line, which most readers skip.
            columns = [columns[0].cast(pa.string()).fill_null("")]
        options = csv.WriteOptions(include_header=not self._has_header)
        csv.write_csv(pa.table(columns, table.column_names), self._stream, options)
        self._has_header = True

    def close(self) -> None:
        """Nothing is held back."""


def _is_repetitive(values: pa.ChunkedArray) -> bool:
    """Building a dictionary for values that seldom repeat costs time and saves nothing."""
    return pa.types.is_string(values.type) and len(values[:2000].unique()) <= min(500, len(values) // 2)


def _flat(values: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if values.type == pa.uuid():
        return as_text(values.combine_chunks())
    if any(map(has_open_ends, values.chunks)):
        return time_texts(values.combine_chunks())
    if isinstance(values.type, pa.BaseExtensionType):
        values = values.cast(values.type.storage_type)
    if not pa.types.is_nested(values.type) and "binary" not in str(values.type):
        return values
    return pa.array([None if value is None else as_json(value) for value in python_values(values)], pa.string())


class _DiscardError(Exception):
    """Raised inside a store's ``write`` to drop the draft."""


class Split:
    def __init__(self, target: SplitTarget, reading: Reading, clean: ExitStack, quarantine: ExitStack) -> None:
        order = [column.name for column in reading.expected.values()]
        self._optional = {
            column.name: arrow_type(reading.stored_as.get(key) or str(column.type), zoned=bool(column.rules.timezone))
            for key, column in reading.expected.items()
            if column.rules.optional
        }
        self._target, self._clean, self._quarantine = target, clean, quarantine
        self._bad = quarantine.enter_context(target.store.write(target.quarantine_url))
        stream = clean.enter_context(target.store.write(target.clean_url))
        self._good = clean.enter_context(closing(CleanWriter(stream, target.view.format, order)))

    def take(self, tally: Tally, chunk: Chunk) -> None:
        for own, share in tally.by_file(chunk) if chunk.bad else ():
            self._set_aside(own, share)
        if chunk.table is None or self._write(chunk.table):
            return
        for own, share in tally.by_file(chunk):
            # The cast of a slice of lists would also meet the values outside it.
            if share.table is not None and not self._write(share.table.take(pa.arange(0, len(share.table)))):
                problem = "Its columns or their types differ from the first part's. Declare them, or ask the sender."
                own.refuse(Control.SCHEMA, "PARTS_DIFFER", problem)

    def _write(self, table: pa.Table) -> bool:
        return self._good.write(self._with_optional(table))

    def _set_aside(self, tally: Tally, chunk: Chunk) -> None:
        encoder = cache(lambda faults: encoder_like(_describe(tally, faults)))
        self._bad.write(
            "".join([encoder(why)(chunk.lines_before + line, raw) for line, raw, why in chunk.bad]).encode()
        )

    def _with_optional(self, table: pa.Table) -> pa.Table:
        for name, kind in self._optional.items():
            if name not in table.column_names:
                table = table.append_column(name, pa.nulls(len(table), kind))
        return table

    def publish(self, *, clean: bool, quarantine: bool) -> bool:
        """Returns whether there is a clean file, which there cannot be if no column is known."""
        clean = clean and self._good.flush()
        # The old clean file goes first and the new one comes last, so none ever lies beside another try's rejects.
        self._target.store.delete(self._target.clean_url)
        if quarantine:
            self._quarantine.close()
        else:
            self._target.store.delete(self._target.quarantine_url)
        if clean:
            self._clean.close()
        return clean


@contextmanager
def open_split(target: SplitTarget, reading: Reading, sources: Sequence[StoredFile]) -> Iterator[Split]:
    """Whatever has not been published when the block ends is dropped."""
    if clash := {target.clean_url, target.quarantine_url} & {file.url for file in sources}:
        raise ValueError(f"{min(clash)} is both read and written. Put the error view outside the source pattern.")
    with suppress(_DiscardError), ExitStack() as quarantine, ExitStack() as clean:
        yield Split(target, reading, clean, quarantine)
        raise _DiscardError


def _describe(tally: Tally, faults: Sequence[Fault]) -> QuarantinedRow:
    first, *others = faults
    reason = "; ".join(
        [first.reason, *(f"{fault.column}: {fault.reason}" if fault.column else fault.reason for fault in others)]
    )
    code = next((fault.code for fault in faults if fault.code in NOT_DATA), first.code)
    return QuarantinedRow(tally.file.url, 0, first.column, reason, "", code)
