"""Proven delimited rows as a batch."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, compress

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from airflow_provider_healthcheck.formats.arrays import field_type, only
from airflow_provider_healthcheck.formats.blocks import count_lines, holds
from airflow_provider_healthcheck.formats.delimited.dialect import Splitter
from airflow_provider_healthcheck.formats.delimited.pattern import Piece, RowForm
from airflow_provider_healthcheck.formats.delimited.recoding import Recoding
from airflow_provider_healthcheck.formats.layout import TableLayout
from airflow_provider_healthcheck.formats.suspects import may_be_totals, sums_of
from airflow_provider_healthcheck.formats.totals import LABEL_COLUMNS, Sums
from airflow_provider_healthcheck.formats.typed import Batch

_TEXT = pa.string()


def batch_of(pieces: Sequence[Piece], layout: TableLayout, splitter: Splitter, form: RowForm) -> Batch:
    proven = not form.is_rough and all(piece.raw is None for piece in pieces)
    fields = [column for column in layout.judge.fields if column.wanted or not proven]
    # The empty line keeps Arrow from taking the start of a value for a byte-order mark.
    text = b"".join([b"\n", *(piece.text for piece in pieces)])
    # With no quotes to protect spaces, they are trimmed more quickly by the column.
    trims = form.padded and bool(splitter.padding) and not (splitter.quote and splitter.quote.encode() in text)
    names = [name or f" {place}" for place, name in enumerate(layout.names)]
    types = {column.name: field_type(column) if proven and column.native else _TEXT for column in fields}
    if trims:
        parsed = _parse_padded(text, splitter, names, types)
    else:
        parsed = _parse(splitter.unpadded(text) if form.padded else text, splitter, names, types)
    if splitter.recoding.meant:
        parsed = {name: _restored(values, splitter.recoding) for name, values in parsed.items()}
    listed = cache(partial(_list_rows, pieces, splitter, form))

    def origins(places: Sequence[int]) -> Iterator[tuple[int, str]]:
        lines, raws = listed()
        return zip(
            map(lines.__getitem__, places),
            map(splitter.recoding.raw, map(bytes.decode, map(raws.__getitem__, places))),
            strict=True,
        )

    return Batch(parsed, origins, proven=proven)


def add_up(
    block: bytes, names: Sequence[str], splitter: Splitter, places: Sequence[int], blank_is_data: bool
) -> tuple[int, Sums] | None:
    """As ``Stretch.add_up``, for whole rows that nothing has proven."""
    labels = [str(place) for place, name in enumerate(names) if name][:LABEL_COLUMNS]
    types = dict.fromkeys([*labels, *map(str, places)], pa.string())
    if splitter.has_gaps(block) and splitter.quote and block.count(splitter.quote.encode()) % 2:
        return None
    try:
        columns = _parse(splitter.unpadded(b"\n" + block), splitter, list(map(str, range(len(names)))), types)
        if may_be_totals([columns[name] for name in labels], unlabelled=not blank_is_data).true_count:
            return None
        return len(columns[labels[0]]), [each for place in places for each in sums_of(columns[str(place)])]
    except (pa.ArrowInvalid, UnicodeError):
        return None


def _parse_padded(
    text: bytes, splitter: Splitter, names: Sequence[str], types: dict[str, pa.DataType]
) -> dict[str, pa.Array]:
    """Arrow skips the spaces round a number or a date, but not those round a time or those that are all of a cell."""
    try:
        direct = {name: _TEXT if pa.types.is_timestamp(kind) else kind for name, kind in types.items()}
        parsed = _parse(text, splitter, names, direct, ["", " "])
    except pa.ArrowInvalid:
        parsed = _parse(text, splitter, names, dict.fromkeys(types, _TEXT))
    return {name: _unpadded(values) if values.type == _TEXT else values for name, values in parsed.items()}


def _unpadded(cells: pa.Array) -> pa.Array:
    texts = pc.ascii_trim(cells, " ")
    return only(texts, pc.not_equal(texts, ""))


def _restored(values: pa.Array, recoding: Recoding) -> pa.Array:
    text = values.buffers()[-1].to_pybytes() if pa.types.is_string(values.type) else b""
    for mark, meant in recoding.meant.items():
        if text and holds(text, mark.encode()):
            values = pc.replace_substring(values, mark, meant)
    return values


def _parse(
    text: bytes, splitter: Splitter, names: Sequence[str], types: dict[str, pa.DataType], nulls: Sequence[str] = ("",)
) -> dict[str, pa.Array]:
    """``names`` has an entry for every field of a row, and ``types`` for those to read."""
    quote = splitter.quote.encode() in text and splitter.quote
    table = csv.read_csv(
        pa.BufferReader(text),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
        csv.ParseOptions(delimiter=splitter.delimiter, quote_char=quote or False, newlines_in_values=bool(quote)),
        csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=nulls,
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    columns = zip(table.column_names, table.columns, strict=True)
    return {name: values.chunk(0) if values.num_chunks == 1 else values.combine_chunks() for name, values in columns}


def _list_rows(pieces: Sequence[Piece], splitter: Splitter, form: RowForm) -> tuple[list[int], list[bytes]]:
    lines, raws, q = list[int](), list[bytes](), splitter.quote_pattern
    record = re.compile(rf"((?:[^{q}\r\n]++|{q}[^{q}]*+{q})*+)(?:\r\n?|\n)".encode())
    for text, line, raw in pieces:
        if raw is not None:
            found, starts = [raw.encode()], [line]
        elif form.multiline:
            found = record.findall(text)
            starts = list(accumulate((count_lines(each) + 1 for each in found), initial=line))
        else:
            found = bytes(text).splitlines()
            starts = list(range(line, line + len(found)))
        lines += compress(starts, found)
        raws += filter(None, found)
    return lines, raws
