"""Arrow's types for ours, and small steps on arrays."""

from contextlib import suppress
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_healthcheck.formats.columns import NANOSECONDS, Field
from airflow_provider_healthcheck.formats.types import TEXT, decimal_digits

_SIMPLE_TYPES = {"int": pa.int64(), "float": pa.float64(), "bool": pa.bool_(), "date": pa.date32()}
_FOR_VIEWS = {pa.string_view().id: pa.large_string(), pa.binary_view().id: pa.large_binary()}
_SHIFTS = [pa.scalar(bits, pa.uint64()) for bits in (1, 2, 4, 8, 16, 32, 63)]


@cache
def arrow_type(column_type: str, *, zoned: bool = False) -> pa.DataType:
    if digits := decimal_digits(column_type):
        return pa.decimal128(*digits)
    if column_type in ("timestamp", NANOSECONDS):
        return pa.timestamp("ns" if column_type == NANOSECONDS else "us", "UTC" if zoned else None)
    return _SIMPLE_TYPES.get(column_type, pa.string())


def field_type(column: Field) -> pa.DataType:
    return arrow_type(column.stored_as or (column.spelling or TEXT).type, zoned=column.zoned)


def without_views(values: pa.Array) -> pa.Array:
    """Arrow can neither take from nor filter a view of text or bytes, however deep in a column it is."""
    plain = _plain_type(values.type)
    return values if plain == values.type else values.cast(plain)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.BaseExtensionType):
        return kind if (plain := _plain_type(kind.storage_type)) == kind.storage_type else plain
    members = list(map(kind.field, range(kind.num_fields)))
    plain = [member.with_type(_plain_type(member.type)) for member in members]
    # A view of lists is taken from without touching its values.
    if plain == members or pa.types.is_list_view(kind) or pa.types.is_large_list_view(kind):
        return _FOR_VIEWS.get(kind.id, kind)
    if pa.types.is_struct(kind):
        return pa.struct(plain)
    return pa.map_(*plain[0].type) if pa.types.is_map(kind) else pa.large_list(plain[0])


def matches(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def only(values: pa.Array, kept: pa.Array) -> pa.Array:
    """The same values, with null wherever ``kept`` is not true."""
    if pc.and_(kept, values.is_valid()).true_count == len(values) - values.null_count:
        return values
    return pc.if_else(kept, values, pa.scalar(None, values.type))


def trimmed(cells: pa.Array) -> pa.Array:
    """Without white space at either end, and null if that is all."""
    texts = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    return only(texts, pc.not_equal(texts, ""))


def translated(texts: pa.Array, table: bytes) -> pa.Array:
    """As ``bytes.translate`` for each."""
    valid, offsets, data = texts.buffers()
    buffers = [valid, offsets, pa.py_buffer(data.to_pybytes().translate(table))]
    return pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)


def try_cast(texts: pa.Array, target: pa.DataType) -> pa.Array | None:
    """A cast that fails goes on to word an error for every value, so a few are tried first."""
    with suppress(pa.ArrowInvalid):
        texts[:50].cast(target)
        return texts.cast(target)
    return None


def true_at(mask: pa.Array | pa.ChunkedArray) -> list[int]:
    return list(pc.indices_nonzero(mask).to_pylist()) if len(mask) else []


def rises(values: pa.ChunkedArray, after: Any) -> bool:
    """Whether each is greater than the one before, and the first than ``after``. There are some, and none is null."""
    follows = after is None or after < values[0].as_py()
    return bool(follows and pc.all(pc.less(values[:-1], values[1:]), min_count=0).as_py())


def array_over(kind: pa.DataType, data: bytes | pa.Buffer, length: int | None = None) -> pa.Array:
    """A view of the bytes."""
    return pa.Array.from_buffers(kind, len(data) if length is None else length, [None, pa.py_buffer(data)])


def bytes_of(values: pa.Array) -> bytes:
    """What an array of bytes or of text holds, back to back. It must not be a slice."""
    *_, ends, data = values.buffers()
    size = len(values)
    if size and values.type != pa.uint8():
        size = array_over(pa.int32() if values.type == pa.string() else pa.int64(), ends, size + 1)[size].as_py()
    return bytes(data[:size]) if size else b""


def cut_at(text: bytes | pa.Buffer, places: pa.Array) -> pa.Array:
    """A view of the text from each place to the next."""
    if not len(places):
        return pa.array([], pa.large_string())
    return pa.Array.from_buffers(pa.large_string(), len(places) - 1, [None, places.buffers()[1], pa.py_buffer(text)])


def outside_quotes(is_quote: pa.Array) -> pa.Array:
    """Whether an even number of quotes stands up to each place."""
    # The mask is read as whole words, so that a running parity takes six steps for 64 bytes.
    words = array_over(pa.uint64(), bytes(is_quote.buffers()[1]) + bytes(8), len(is_quote) // 64 + 1)
    for bits in _SHIFTS[:-1]:
        words = pc.bit_wise_xor(words, pc.shift_left(words, bits))
    odd = pc.shift_right(words, _SHIFTS[-1])
    odd_before = pc.bit_wise_and(pc.subtract(pc.cumulative_sum(odd), odd), _SHIFTS[0])
    outside = pc.bit_wise_xor(words, pc.subtract(odd_before, _SHIFTS[0]))
    return array_over(pa.bool_(), outside.buffers()[1], len(is_quote))


def in_parts(values: pa.Array, numbers: pa.Array) -> list[pa.Array]:
    """In 256 parts, by the last byte of each one's number. A table of a part's values fits the processor's cache."""
    parts = numbers.cast(pa.uint8(), safe=False)
    counts = dict(zip(*(each.to_pylist() for each in pc.value_counts(parts).flatten()), strict=True))
    ordered = pc.take(values, pc.sort_indices(parts), boundscheck=False)
    return [ordered[a:b] for a, b in pairwise(accumulate((counts.get(part, 0) for part in range(256)), initial=0))]


def release_memory() -> None:
    """Hand back what Arrow and the C library have kept for reuse, before DuckDB takes its own."""
    for pool in (pa.default_memory_pool(), pa.system_memory_pool()):
        pool.release_unused()
