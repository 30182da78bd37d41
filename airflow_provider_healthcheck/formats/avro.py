"""Avro container files, a block at a time."""

import bz2
import lzma
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from itertools import takewhile
from typing import Any

import pyarrow as pa

from airflow_provider_healthcheck.formats.columns import Reading
from airflow_provider_healthcheck.formats.rows import Contents, UnreadableError, cell_text
from airflow_provider_healthcheck.formats.streams import Plain
from airflow_provider_healthcheck.formats.typed import Batch, contents_of

LARGEST_BLOCK = 64 << 20
_MARKER_SIZE = 16
_BATCH_ROWS, _BATCH_BYTES = 1 << 13, 4 << 20
_INSTALL = "To read Avro, install airflow-provider-healthcheck[avro]."
_TYPES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    **dict.fromkeys(("int", "long"), pa.int64()),
    "float": pa.float32(),
    "double": pa.float64(),
    **dict.fromkeys(("bytes", "fixed"), pa.binary()),
    **dict.fromkeys(("string", "enum"), pa.string()),
}
_LOGICAL_TYPES = {
    ("int", "date"): pa.date32(),
    ("int", "time-millis"): pa.time64("us"),
    ("long", "time-micros"): pa.time64("us"),
    ("long", "timestamp-millis"): pa.timestamp("us", "UTC"),
    ("long", "timestamp-micros"): pa.timestamp("us", "UTC"),
    ("long", "timestamp-nanos"): pa.timestamp("ns", "UTC"),
    ("long", "local-timestamp-millis"): pa.timestamp("us"),
    ("long", "local-timestamp-micros"): pa.timestamp("us"),
    ("long", "local-timestamp-nanos"): pa.timestamp("ns"),
}
_PAST_PYTHONS_YEARS = re.compile("ordinal must be|year .* out of range|year must be in|date value out of range")


def open_avro(plain: Plain, reading: Reading) -> Contents:
    try:
        from fastavro import block_reader
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(_INSTALL) from error
    return contents_of("avro", _batches(plain, block_reader), reading, states_types=True)


def _batches(plain: Plain, block_reader: Callable[[Any], Any]) -> Iterator[Batch]:
    with plain.tap.decoding("Avro file"):
        blocks = block_reader(source := _Source(plain))
        source.codec = blocks.codec
        if not isinstance(schema := blocks.writer_schema, dict) or not schema.get("fields"):
            raise UnreadableError("Its values are not records with fields, so it has no columns. Ask the sender.")
        named: dict[str, Any] = {schema["name"]: None}
        types = {field["name"]: _arrow_type(field["type"], named) for field in schema["fields"]}
        types = {name: None if kind is None or _has_empty_record(kind) else kind for name, kind in types.items()}
        records, size, end = list[dict[str, Any]](), 0, source.tell()
        try:
            for block in blocks:
                length, end = block.bytes_.getbuffer().nbytes, source.tell()
                if not 0 <= block.num_records <= length:
                    raise ValueError("A block counts more records than it has bytes.")
                size += length
                for record in block:
                    records.append(record)
                    if len(records) == _BATCH_ROWS:
                        yield _batch(records, types)
                        records, size = [], 0
                if block.bytes_.tell() != length:
                    raise ValueError("A block holds more than the records that it counts.")
                if size > _BATCH_BYTES:
                    yield _batch(records, types)
                    records, size = [], 0
        except (ValueError, OverflowError) as error:
            if "need to install" in str(error):  # A codec's library.
                raise ModuleNotFoundError(_INSTALL) from error
            if _PAST_PYTHONS_YEARS.match(str(error)):
                raise UnreadableError(
                    "It is corrupt, or has a date outside the years 1 to 9999. Ask the sender."
                ) from None
            raise
        if source.tell() != end:
            raise ValueError("It ends inside a block's count.")
        yield _batch(records, types)


def _batch(records: list[dict[str, Any]], types: Mapping[str, pa.DataType | None]) -> Batch:
    typed = pa.array(records, pa.struct({name: kind for name, kind in types.items() if kind is not None}))
    return Batch(
        {
            name: pa.array([_as_text(record[name]) for record in records], pa.string())
            if kind is None
            else typed.field(name)
            for name, kind in types.items()
        }
    )


def _as_text(value: object) -> str | None:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else cell_text(value)


def _arrow_type(schema: Any, named: dict[str, Any]) -> pa.DataType | None:
    """``None`` for what is read as text, such as a UUID, a union of several types or a record that holds itself."""
    from fastavro.read import LOGICAL_READERS

    if isinstance(schema, list):
        branches = [branch for branch in schema if branch not in ("null", {"type": "null"})]
        types = [_arrow_type(branch, named) for branch in branches] or [pa.null()]
        return types[0] if len(types) == 1 else None
    if isinstance(schema, str):
        return _TYPES[schema] if schema in _TYPES else named[schema]
    name, kind, logical = schema.get("name"), schema["type"], schema.get("logicalType")
    named[name] = found = None
    if kind in ("record", "error"):
        fields = {field["name"]: _arrow_type(field["type"], named) for field in schema["fields"]}
        found = None if any(each is None for each in fields.values()) else pa.struct(fields)
    elif kind in ("array", "map"):
        item = _arrow_type(inner := schema["items" if kind == "array" else "values"], named)
        if kind == "array" and not isinstance(inner, list) and item is not None and _holds_nothing(item):
            raise UnreadableError("It has an array of values that take no room, so its length has no bound.")
        found = None if item is None else pa.list_(item) if kind == "array" else pa.map_(pa.string(), item)
    elif logical == "decimal" and kind in ("bytes", "fixed"):
        found = pa.decimal128(schema["precision"], schema.get("scale", 0)) if schema["precision"] <= 38 else None
    else:
        found = _LOGICAL_TYPES.get((kind, logical), None if f"{kind}-{logical}" in LOGICAL_READERS else _TYPES[kind])
    named[name] = found
    return found


def _has_empty_record(kind: pa.DataType) -> bool:
    """Parquet cannot hold one, so it is read as text."""
    inner = [kind.field(place).type for place in range(kind.num_fields)]
    return any(map(_has_empty_record, inner)) if inner else bool(pa.types.is_struct(kind))


def _holds_nothing(kind: pa.DataType) -> bool:
    return bool(pa.types.is_null(kind)) or (pa.types.is_struct(kind) and all(_holds_nothing(f.type) for f in kind))


def _inflated_size(codec: str, block: bytes) -> int:
    """Counted only as far as just past the limit. fastavro would inflate a block whole, however large."""
    most = LARGEST_BLOCK + 1
    match codec:
        case "deflate":
            return len(zlib.decompressobj(-zlib.MAX_WBITS).decompress(block, most))
        case "bzip2" | "xz":
            with (bz2 if codec == "bzip2" else lzma).open(pa.BufferReader(block)) as stream:
                return len(stream.read(most))
        case "zstandard":
            packed = pa.CompressedInputStream(pa.BufferReader(block), "zstd")
            return sum(takewhile(bool, (len(packed.read(1 << 20)) for _ in range((most >> 20) + 1))))
        case "snappy":  # It starts with its size, seven bits to a byte.
            digits = block[: len(list(takewhile(lambda byte: byte > 127, block[:5]))) + 1]
            return sum((byte & 127) << 7 * place for place, byte in enumerate(digits))
        case "lz4":
            return int.from_bytes(block[:4], "little")
    return len(block)


def _too_large() -> UnreadableError:
    return UnreadableError(f"It is corrupt, or has a block over the limit of {LARGEST_BLOCK >> 20} MiB.")


class _Source:
    """Gives exactly the bytes that are asked for, unless they are too many or would inflate to too many."""

    codec = "null"

    def __init__(self, plain: Plain) -> None:
        self._plain, self._piece = plain, b""
        self._start = self._position = 0

    def tell(self) -> int:
        return self._position

    def read(self, size: int) -> bytes:
        if not 0 <= size <= LARGEST_BLOCK:
            raise _too_large()
        while len(self._piece) - self._start < size and (more := self._plain.read(max(size, 1 << 20))):
            self._piece, self._start = self._piece[self._start :] + more, 0
        data = self._piece[self._start : self._start + size]
        self._start += len(data)
        self._position += len(data)
        # Between blocks come only single bytes of counts, and the marker.
        if len(data) > _MARKER_SIZE and _inflated_size(self.codec, data) > LARGEST_BLOCK:
            raise _too_large()
        return data
