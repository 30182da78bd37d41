"""Columns that a file stores with a type of their own, as Parquet does."""

from binascii import hexlify
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from json.encoder import encode_basestring
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_healthcheck.feeds.declarations.schema import SIMPLE_TYPES
from airflow_provider_healthcheck.formats.amounts import implies_decimals
from airflow_provider_healthcheck.formats.arrays import arrow_type, matches, only
from airflow_provider_healthcheck.formats.columns import Field, NarrowTypeError
from airflow_provider_healthcheck.formats.conversion import read_column
from airflow_provider_healthcheck.formats.drift import always_fits, is_never_a_name
from airflow_provider_healthcheck.formats.rows import as_json, cell_text
from airflow_provider_healthcheck.formats.types import WIDEST_DECIMAL, Number, decimal_digits

_PLAIN_NAMES = ("int", "float", "string", "bool", "date", "timestamp", "time", "binary", "duration")
_PLAIN_JSON: dict[type, Callable[[Any], str]] = {str: encode_basestring, int: str, Decimal: str} | dict.fromkeys(
    (date, datetime), '"{}"'.format
)


def type_name(stored: pa.DataType) -> str:
    """One of the declarable types where there is one. Widths and encodings make no difference."""
    kind = pa.types
    if kind.is_dictionary(stored):
        return type_name(stored.value_type)
    if isinstance(stored, pa.BaseExtensionType):
        return type_name(stored.storage_type)
    if kind.is_decimal(stored):
        return f"decimal({stored.precision},{stored.scale})"
    if kind.is_map(stored):
        return f"map<{type_name(stored.key_type)},{type_name(stored.item_type)}>"
    if kind.is_struct(stored):
        # An engine that infers types from JSON makes a member of each key of a map.
        if any(is_never_a_name(member.name) for member in stored):
            return "struct<...>"
        return f"struct<{','.join(f'{member.name}:{type_name(member.type)}' for member in stored)}>"
    if kind.is_nested(stored):
        return f"list<{type_name(stored.value_type)}>"
    name = str(stored).removeprefix("large_").removeprefix("fixed_size_").removeprefix("u")
    if name.startswith(("double", "halffloat")):
        return "float"
    return next((known for known in _PLAIN_NAMES if name.startswith(known)), name)


def read_stored(column: Field, values: pa.Array) -> tuple[pa.Array, pa.Array | None]:
    """The values in the column's type, and which do not fit, if any."""
    stored = type_name(values.type)
    wanted = stored if column.spelling is None else column.type
    if wanted == "int" and isinstance(column.spelling, Number):
        wanted = column.spelling.type  # The delivery's integers may need a wider type.
    if not is_declarable(wanted):
        return values, None
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    if wanted == "string" and has_open_ends(values):
        values, stored = time_texts(values), wanted
    if stored == wanted == "timestamp":
        return _read_times(column, values), None
    if implies_decimals(column.spelling) and stored not in ("int", "string"):
        column = replace(column, spelling=Number(column.type))  # It is stored with its point.
    if _casts_exactly(stored, wanted) and not (column.zoned or column.stored_as or implies_decimals(column.spelling)):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            # A direct cast can miss the nearest float.
            through_text = wanted == "float" and pa.types.is_decimal(values.type)
            return (values.cast(pa.string()) if through_text else values).cast(arrow_type(wanted)), None
    if column.spelling is None:
        return values, None
    texts = as_text(values)
    is_typed = stored not in ("string", "binary") and values.type != pa.float32() and "<" not in stored
    converted, misfits = read_column(column, texts, stored=is_typed)
    if texts.null_count == values.null_count:
        return converted, misfits
    not_text = pc.and_(values.is_valid(), texts.is_null())
    return converted, not_text if misfits is None else pc.or_(misfits, not_text)


def as_text(values: pa.Array) -> pa.Array:
    """What ``cell_text`` gives for each value, or null for bytes that are not text."""
    kind, texts = pa.types, pa.nulls(len(values), pa.string())
    if values.type == pa.uuid():
        return _uuid_texts(values.storage)
    if has_open_ends(values):
        return _with_open_ends(values, as_text)
    if values.type == pa.float64():
        whole = pc.and_(pc.equal(pc.floor(values), values), pc.less(pc.abs(values), 2.0**53))
        if not whole.false_count:
            return values.cast(pa.int64()).cast(pa.string())
        texts = values.cast(pa.string())
        texts = only(texts, matches(texts, r"0|-?(?:[1-9][0-9]{0,14}(?:\.[0-9]+)?|0\.0{0,3}[1-9][0-9]*)"))
        if texts.null_count > values.null_count:
            texts = pc.coalesce(texts, only(values, whole).cast(pa.int64()).cast(pa.string()))
    elif kind.is_decimal(values.type) and values.type.scale >= 0:
        texts = values.cast(pa.string())
        texts = only(texts, pc.invert(pc.match_substring(texts, "E")))
        texts = pc.ascii_rtrim(pc.ascii_rtrim(texts, "0"), ".") if values.type.scale else texts
    elif values.type == pa.float32() or type_name(values.type) in ("string", "binary", "int", "bool", "date"):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            texts = values.cast(pa.string())
    elif kind.is_timestamp(values.type) and not values.type.tz:
        texts = only(values, pc.equal(pc.floor_temporal(values, unit="day"), values))
        texts = texts.cast(pa.date32()).cast(pa.string())
    if texts.null_count == values.null_count:
        return texts
    rest = pc.and_(values.is_valid(), texts.is_null())
    return pc.replace_with_mask(texts, rest, pa.array(map(_text_of, values.filter(rest)), pa.string()))


def has_open_ends(values: pa.Array) -> bool:
    is_moment = values.type == pa.date32() or pa.types.is_timestamp(values.type)
    return bool(is_moment and _open_ends(values).true_count)


def _open_ends(values: pa.Array) -> pa.Array:
    """DuckDB writes the dates and timestamps ``infinity`` and ``-infinity`` as the furthest numbers that fit."""
    return pc.equal(pc.abs(_ticks(values)), 2 ** (values.type.bit_width - 1) - 1)


def time_texts(values: pa.Array) -> pa.Array:
    return _with_open_ends(values, lambda rest: rest.cast(pa.string()))


def _with_open_ends(values: pa.Array, spell: Callable[[pa.Array], pa.Array]) -> pa.Array:
    ends, words = _open_ends(values), pc.if_else(pc.less(_ticks(values), 0), "-infinity", "infinity")
    return pc.if_else(ends, words, spell(only(values, pc.invert(ends))))


def _ticks(values: pa.Array) -> pa.Array:
    return values.view(pa.int32() if values.type == pa.date32() else pa.int64())


def _uuid_texts(values: pa.Array) -> pa.Array:
    digits = pa.py_buffer(hexlify(values.buffers()[1] or b""))
    texts = pa.Array.from_buffers(pa.binary(32), len(values), [None, digits], offset=values.offset).cast(pa.binary())
    for place in (20, 16, 12, 8):
        texts = pc.binary_replace_slice(texts, place, place, "-")
    return only(texts.cast(pa.string()), values.is_valid())


def json_texts(values: pa.Array) -> Iterator[str]:
    """What ``as_json`` gives for each value. Times of day and durations are spelt as in clean text."""
    if pa.types.is_time(values.type) or pa.types.is_duration(values.type):
        values = values.cast(pa.string())
    return (_PLAIN_JSON.get(type(value), as_json)(value) for value in python_values(values))


def python_values(values: pa.Array | pa.ChunkedArray) -> list[Any]:
    try:
        return list(values.to_pylist())
    except (OverflowError, ValueError):
        return list(map(python_value, values))


def python_value(value: pa.Scalar) -> object:
    try:
        return value.as_py()
    except (OverflowError, ValueError):  # Python's datetime has neither nanoseconds nor years past 9999.
        if isinstance(value, pa.StructScalar):
            return {name: python_value(member) for name, member in value.items()}
        if isinstance(value, pa.MapScalar):
            return [tuple(map(python_value, pair.values())) for pair in value.values]
        if isinstance(value, pa.ListScalar):
            return python_values(value.values)
        if not pa.types.is_temporal(value.type):
            return repr(value.type)
        alone = pa.repeat(value, 1)
        return str(time_texts(alone)[0] if has_open_ends(alone) else value.cast(pa.string()))


def _text_of(value: pa.Scalar) -> str | None:
    with suppress(ValueError):
        return cell_text(python_value(value))
    return None


def _casts_exactly(stored: str, wanted: str) -> bool:
    """Whether Arrow's cast either keeps every value or fails."""
    exact = [kind == "int" or decimal_digits(kind) for kind in (stored, wanted)]
    return stored == "null" or always_fits(stored, wanted) or all(exact)


def _read_times(column: Field, values: pa.Array) -> pa.Array:
    if not values.type.tz and (timezone := getattr(column.spelling, "timezone", None)):
        finite = only(values, pc.invert(_open_ends(values)))
        zoned = pc.assume_timezone(finite, timezone, ambiguous="earliest", nonexistent="latest")
        values = pc.coalesce(zoned, values.view(zoned.type))
    try:
        return values.cast(arrow_type(column.stored_as or "timestamp", zoned=bool(values.type.tz)))
    except pa.ArrowInvalid:
        if column.spelling is None or not column.wanted or (values.type.unit != "ns" and not column.stored_as):
            return values
        raise NarrowTypeError.of_time(column) from None


def is_declarable(column_type: str) -> bool:
    if digits := decimal_digits(column_type):
        return digits[0] <= WIDEST_DECIMAL
    return column_type in SIMPLE_TYPES
