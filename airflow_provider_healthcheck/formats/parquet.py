"""Parquet: types and counts from the footer, and values from the pages.

The footer settles types and counts, and every page is decoded unless ``read_all`` is off.
"""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, groupby
from operator import itemgetter
from typing import IO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from airflow_provider_healthcheck.feeds.declarations.schema import (
    column_key,
)
from airflow_provider_healthcheck.formats.columns import (
    SAMPLE_ROWS,
    Field,
    Reading,
)
from airflow_provider_healthcheck.formats.drift import always_fits
from airflow_provider_healthcheck.formats.header import check_stored_names
from airflow_provider_healthcheck.formats.json.records import cells_of_json
from airflow_provider_healthcheck.formats.rows import (
    Chunk,
    Contents,
    Judge,
    Loaded,
    SmallFile,
    UnreadableError,
    check_column_count,
)
from airflow_provider_healthcheck.formats.stored import type_name
from airflow_provider_healthcheck.formats.streams import Plain, Tap
from airflow_provider_healthcheck.formats.typed import Batch, check_batches, plan_judge

_ENDING = 8
_SIGNATURE = 28
"""The bytes that follow a readable footer when columns are encrypted."""
_BATCH_CELLS, _SMALL_CELLS = 1 << 20, 1 << 15
_BATCH_BYTES = 32 << 20
_READ_FOR_A_FOOTER = 64 << 10
"""Arrow reads this much of a file's end, so one that is no larger may as well be held."""
_FETCHED_AT_ONCE = 64 << 20
"""Arrow fetches the row groups that it is asked for in a few large reads, and holds them all until it is done."""


def open_parquet(plain: Plain, reading: Reading) -> Contents:
    stream, tap = plain.seekable(), plain.tap
    with tap.decoding("Parquet file"):
        if is_tiny := stream.seek(0, io.SEEK_END) <= _READ_FOR_A_FOOTER:
            stream.seek(0)
            stream = pa.BufferReader(stream.read())
        file = _open(stream, pre_buffer=False)
        if categories := find_categories(schema := file.schema_arrow):
            file = _open(stream, metadata=file.metadata, read_dictionary=categories, pre_buffer=False)
            schema = file.schema_arrow
        _check_footer(file.metadata, stream)
    judge, types = _plan(file, schema, tap, reading)
    past_int = _past_int(file.metadata, schema)
    # A column that was only learnt is given a wider type instead.
    too_wide = {name.strip() for name in past_int if (own := reading.expected.get(column_key(name))) and own.declared}
    needed = [one for one in judge.fields if one.name in too_wide or _needs_pages(one, types[one.name])]
    of_needed, small = replace(judge, fields=needed), None
    names = dict(zip(types, schema.names, strict=True))
    chosen = list(names.values()) if reading.structure.read_all else [names[column.name] for column in needed]
    rows = count_rows(file.metadata)
    # One value of a dictionary page may fill every row.
    is_small = is_tiny and 0 < rows * len(chosen) <= _SMALL_CELLS and rows * max(_sizes(file.metadata)) <= _BATCH_BYTES
    # Joining dictionaries would trust their indices before those have been checked.
    if is_small and not categories:
        load, type_all = partial(_load, file, tap, chosen), partial(_type_all, tap, of_needed)
        small = SmallFile(load, (schema, of_needed), type_all, rows, rows)
    chunks = small.chunks() if small else _chunks(file, stream, tap, of_needed, chosen)
    cells_of = partial(cells_of_json, judge.fields)
    return Contents("parquet", judge, chunks, cells_of, stored_types=types, past_int=past_int, small=small)


class _ParquetPrecedent(NamedTuple):
    schema: pa.Schema
    judge: Judge
    types: dict[str, str]


def _plan(file: pq.ParquetFile, schema: pa.Schema, tap: Tap, reading: Reading) -> tuple[Judge, dict[str, str]]:
    """With the type of each column. Files with one schema share it, unless some text is read as another type."""
    for earlier in reading.precedents.copy():
        if isinstance(earlier, _ParquetPrecedent) and earlier.schema == schema:
            return earlier.judge, earlier.types
    check_column_count(len(schema))
    check_stored_names(schema.names, reading.listed)
    top = {column.name.strip(): pa.nulls(0, column.type) for column in schema}
    if texts := [column.name for column in schema if _is_retyped_text(column, reading)]:
        with tap.decoding("Parquet file"):
            top |= next(map(_by_name, file.iter_batches(SAMPLE_ROWS, columns=texts)), {})
    judge = plan_judge(top, reading, states_types=True)
    types = {column.name.strip(): type_name(column.type) for column in schema}
    if not texts:
        reading.precedents.appendleft(_ParquetPrecedent(schema, judge, types))
    return judge, types


def _is_retyped_text(column: pa.Field, reading: Reading) -> bool:
    expected = reading.expected.get(column_key(column.name))
    return bool(expected and expected.type not in (None, "string") and type_name(column.type) == "string")


class _Decoded(NamedTuple):
    rows: pa.Table
    never_zero: set[str]


def _load(file: pq.ParquetFile, tap: Tap, columns: list[str]) -> Loaded:
    with tap.decoding("Parquet file"):
        _check_count(len(rows := file.read(columns, use_threads=False)), file.metadata)
        return Loaded(_Decoded(rows, _never_zero(file.metadata)), rows.get_total_buffer_size())


def _type_all(tap: Tap, judge: Judge, files: list[_Decoded]) -> Chunk:
    with tap.decoding("Parquet file"):
        for never_zero, alike in groupby(sorted(files, key=lambda one: sorted(one.never_zero)), itemgetter(1)):
            _check_values(_in_one_batch([file.rows for file in alike]), never_zero)
        batch = Batch(_by_name(_in_one_batch([file.rows for file in files])))
    return next(check_batches(judge, [batch], {}))


def _in_one_batch(tables: list[pa.Table]) -> pa.RecordBatch:
    batches = [batch for table in tables for batch in table.to_batches()]
    return batches[0] if len(batches) == 1 else pa.concat_batches(batches)


def _past_int(footer: pq.FileMetaData, schema: pa.Schema) -> set[str]:
    unsigned = {column.name for column in schema if column.type == pa.uint64()}
    groups = map(footer.row_group, range(footer.num_row_groups) if unsigned else ())
    return {
        column.path_in_schema
        for group in groups
        for column in map(group.column, range(group.num_columns))
        if column.path_in_schema in unsigned and _may_pass_int(column.statistics)
    }


def _may_pass_int(statistics: pq.Statistics | None) -> bool:
    return statistics is None or bool(statistics.max >= 1 << 63 if statistics.has_min_max else statistics.num_values)


def _open(stream: IO[bytes], **options: object) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream, page_checksum_verification=True, coerce_int96_timestamp_unit="us", buffer_size=1 << 20, **options
    )


def _by_name(batch: pa.RecordBatch) -> dict[str, pa.Array]:
    return dict(zip(map(str.strip, batch.schema.names), batch.columns, strict=True))


def _check_footer(footer: pq.FileMetaData, stream: IO[bytes]) -> None:
    """A footer can be sound while the pages that it describes cannot be read."""
    end = stream.seek(-_ENDING, io.SEEK_END)
    length = int.from_bytes(stream.read(4), "little")
    if length - footer.serialized_size == _SIGNATURE:
        raise UnreadableError("It has encrypted columns. Have it sent without Parquet's own encryption.")
    if footer.num_rows:
        last = footer.row_group(footer.num_row_groups - 1).column(footer.num_columns - 1)
        if (last.dictionary_page_offset or last.data_page_offset) + last.total_compressed_size > end - length:
            raise UnreadableError("The Parquet file is shorter than its footer says. Ask the sender to send it again.")


def count_rows(footer: pq.FileMetaData) -> int:
    """Readers go by the row groups, and some writers leave the file's own count at 0."""
    return sum(footer.row_group(index).num_rows for index in range(footer.num_row_groups))


def _needs_pages(column: Field, stored: str) -> bool:
    return column.wanted or column.required or not (column.spelling is None or always_fits(stored, column.type))


def _chunks(file: pq.ParquetFile, stream: IO[bytes], tap: Tap, judge: Judge, chosen: list[str]) -> Iterator[Chunk]:
    """``judge`` has only the columns whose values are needed, and ``chosen`` names those to decode."""
    if not chosen:
        yield Chunk(rows=count_rows(file.metadata) if file.metadata.num_columns else 0)
        return
    with tap.decoding("Parquet file"):
        dictionaries = find_categories(file.schema_arrow) + ([] if judge.fields else _kept_in_dictionaries(file))
        are_small = max(_sizes(file.metadata), default=0) <= _FETCHED_AT_ONCE
        file = _open(stream, metadata=file.metadata, read_dictionary=dictionaries, pre_buffer=are_small)
    yield from check_batches(judge, _batches(file, tap, chosen), {})


def find_categories(schema: pa.Schema) -> list[int]:
    """The leaves to name in ``read_dictionary``, since joined tables can outgrow the codes that their writer noted."""

    def leaves(kind: pa.DataType) -> list[pa.DataType]:
        if isinstance(kind, pa.BaseExtensionType):
            return leaves(kind.storage_type)
        return [leaf for place in range(kind.num_fields) for leaf in leaves(kind.field(place).type)] or [kind]

    every = chain.from_iterable(map(leaves, schema.types))
    return [place for place, kind in enumerate(every) if pa.types.is_dictionary(kind)]


def _kept_in_dictionaries(file: pq.ParquetFile) -> list[int]:
    """Text whose few values need not be spelt out in every row, when the pages are only to be decoded."""
    footer, texts = file.metadata, {column.name for column in file.schema_arrow if column.type == pa.string()}
    groups = list(map(footer.row_group, range(footer.num_row_groups)))
    paths = (footer.schema.column(place).path for place in range(footer.num_columns))
    return [
        place
        for place, path in enumerate(paths)
        if path in texts and all(_is_in_dictionary(group.column(place)) for group in groups)
    ]


def _is_in_dictionary(column: pq.ColumnChunkMetaData) -> bool:
    """Arrow cannot read pages of deltas into a dictionary."""
    has_deltas = any(encoding.startswith("DELTA") for encoding in column.encodings)
    is_small = column.total_uncompressed_size < 2 * column.num_values
    return bool(column.has_dictionary_page and is_small and not has_deltas)


def _batches(file: pq.ParquetFile, tap: Tap, columns: Sequence[str]) -> Iterator[Batch]:
    """At least one, so that the columns of a file with no rows have their types."""
    with tap.decoding("Parquet file"):
        batches = _decode(file, columns)
        first = next(batches, None) or pa.RecordBatch.from_pylist([], file.schema_arrow)
        yield from (Batch(_by_name(batch)) for batch in chain([first], batches))


def _decode(file: pq.ParquetFile, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
    rows, never_zero = 0, _never_zero(file.metadata)
    ends, count = list(accumulate(_sizes(file.metadata))), count_rows(file.metadata)
    size = min(1 << 16, _BATCH_CELLS // len(columns), 1 + _BATCH_BYTES * count // max([1, *ends]))
    is_large = count * len(columns) > _BATCH_CELLS
    runs = [list(run) for _, run in groupby(range(len(ends)), lambda group: ends[group] // _FETCHED_AT_ONCE)]
    # PyArrow 23 cannot read a nested category across row groups.
    if find_categories(pa.schema(column for column in file.schema_arrow if pa.types.is_nested(column.type))):
        runs = [[group] for group in range(len(ends))]
    for batch in chain.from_iterable(file.iter_batches(size, run, columns, is_large) for run in runs):
        _check_values(batch, never_zero)
        rows += len(batch)
        yield batch
    _check_count(rows, file.metadata)


def _check_values(batch: pa.RecordBatch, never_zero: set[str]) -> None:
    """Most pages have no checksum, and zeroed ones may still decode. So they are held to what the footer says."""
    if any(_has_zero(batch[name]) for name in never_zero.intersection(batch.schema.names)):
        raise ValueError("A value is outside the range in the footer.")
    if any(_points_outside(values) for values in batch.columns if pa.types.is_dictionary(values.type)):
        raise ValueError("A value is not in its dictionary.")


def _check_count(rows: int, footer: pq.FileMetaData) -> None:
    if rows != count_rows(footer):
        raise ValueError("The pages hold another number of rows than the footer.")


def _sizes(footer: pq.FileMetaData) -> list[int]:
    """Of each row group, unpacked."""
    return [footer.row_group(index).total_byte_size for index in range(footer.num_row_groups)]


def _points_outside(values: pa.DictionaryArray) -> bool:
    least, most = pc.min_max(values.indices).as_py().values()
    return least is not None and not 0 <= least <= most < len(values.dictionary)


def _never_zero(footer: pq.FileMetaData) -> set[str]:
    """The columns whose statistics rule out 0 and the empty text, which are what zero bytes read as."""
    groups = [group for group in map(footer.row_group, range(footer.num_row_groups)) if group.num_rows]
    return {
        footer.schema.column(place).path
        for place in range(footer.num_columns)
        if all(_rules_out_zero(group.column(place).statistics) for group in groups)
    }


def _rules_out_zero(statistics: pq.Statistics | None) -> bool:
    if statistics is None or not statistics.has_min_max:
        return False
    if statistics.physical_type == "BYTE_ARRAY":
        return bool(statistics.min_raw)
    return statistics.physical_type in ("INT32", "INT64", "FLOAT", "DOUBLE") and statistics.min_raw > 0


def _has_zero(values: pa.Array) -> bool:
    if pa.types.is_dictionary(values.type):
        return _has_zero(values.dictionary) and _has_zero(values.dictionary_decode())
    if values.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        values = pc.binary_length(values)
    elif pa.types.is_temporal(values.type):
        values = values.view(pa.int32() if values.type.bit_width == 32 else pa.int64())
    elif not (pa.types.is_integer(values.type) or values.type in (pa.float32(), pa.float64())):
        return False
    return bool(pc.min(values).as_py() == 0)
