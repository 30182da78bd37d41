"""Copies of Parquet files in types that DuckDB reads without loss."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetFile, read_schema

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.parquet import find_categories
from airflow_provider_healthcheck.tables.engines import CannotMeasureError
from airflow_provider_healthcheck.tables.staging import write_staged

_UNITS = ("s", "ms", "us", "ns")
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def without_zones(path: Path, source: Path) -> Path:
    """Each time that has a zone becomes the clock time in UTC."""
    return _recast(path, source, lambda _, kind: pa.timestamp(kind.unit) if pa.types.is_timestamp(kind) else kind)


def in_one_unit(new_path: Callable[[], Path], files: Mapping[Path, Mapping[str, str]]) -> dict[Path, Path]:
    """Copies of the files that have a column's durations in a coarser unit than another file does.

    DuckDB sees a duration as a bare count. ``files`` gives each file's aliases for its columns.
    """
    columns = [
        (path, field.name, column_key(aliases.get(field.name, field.name)), units)
        for path, aliases in files.items()
        for field in read_schema(path)
        if (units := tuple(_units_in(field.type)))
    ]
    seen, wanted = defaultdict[str, set[tuple[str, ...]]](set), defaultdict[Path, dict[str, str]](dict)
    for _, _, key, units in columns:
        seen[key].add(units)
    for path, name, key, units in columns:
        finest = max((unit for each in seen[key] for unit in each), key=_UNITS.index)
        if len(seen[key]) > 1 and set(units) != {finest}:
            wanted[path][name] = finest
    return {path: _in_units(new_path(), path, units) for path, units in wanted.items()}


def _units_in(kind: pa.DataType) -> Iterator[str]:
    if pa.types.is_duration(kind):
        yield kind.unit
    for place in range(kind.num_fields):
        yield from _units_in(kind.field(place).type)


def _in_units(path: Path, source: Path, units: Mapping[str, str]) -> Path:
    def change(name: str, kind: pa.DataType) -> pa.DataType:
        return pa.duration(units[name]) if name in units and pa.types.is_duration(kind) else kind

    # A duration may be too long for the unit, or in a kind of list that Arrow cannot cast.
    with suppress(pa.ArrowInvalid):
        layout = read_schema(_recast(path, source, change))
        if all(set(_units_in(field.type)) <= {units[field.name]} for field in layout if field.name in units):
            return path
    raise CannotMeasureError("The files have durations that cannot be brought to one unit. Write them in the same one.")


def _recast(path: Path, source: Path, change: Callable[[str, pa.DataType], pa.DataType]) -> Path:
    """``change`` is given a column's name, and each plain type within it."""

    def changed(name: str, field: pa.Field) -> pa.Field:
        kind = field.type
        if pa.types.is_struct(kind):
            return field.with_type(pa.struct(changed(name, member) for member in kind))
        if pa.types.is_map(kind):
            return field.with_type(pa.map_(changed(name, kind.key_field), changed(name, kind.item_field)))
        if isinstance(kind, _LISTS):
            return field.with_type(pa.list_(changed(name, kind.value_field)))
        return field.with_type(change(name, kind))

    options = {"coerce_int96_timestamp_unit": "us", "read_dictionary": find_categories(read_schema(source))}
    with ParquetFile(source, buffer_size=1 << 20, pre_buffer=False, **options) as file:
        layout = pa.schema(changed(field.name, field) for field in file.schema_arrow)
        size, groups = min(1 << 16, (1 << 20) // len(layout)), range(file.num_row_groups)
        # PyArrow 23 cannot read a nested category across row groups.
        batches = (batch for group in groups for batch in file.iter_batches(size, [group]))
        return write_staged(path, layout, (batch.cast(layout) for batch in batches))
