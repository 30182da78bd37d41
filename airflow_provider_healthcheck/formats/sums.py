"""Exact totals of columns, over the good rows and over the bad ones."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_healthcheck.formats.arrays import matches
from airflow_provider_healthcheck.formats.columns import Field
from airflow_provider_healthcheck.formats.conversion import plain_marks
from airflow_provider_healthcheck.formats.rows import Cells, Chunk, Fault, read_cell
from airflow_provider_healthcheck.formats.tally import Tally
from airflow_provider_healthcheck.formats.types import EXACT, Number

_SUMMED_DIGITS = 28
"""No chunk has enough such values to overflow the 38 digits that Arrow adds them in."""


@dataclass
class Sums:
    keys: Collection[str]
    cells_of: Callable[[str], Cells | Fault]

    def take(self, tally: Tally, chunk: Chunk) -> None:
        for own, share in tally.by_file(chunk):
            self._add_up(own, share)

    def _add_up(self, tally: Tally, chunk: Chunk) -> None:
        bad = [self.cells_of(row.raw) for row in chunk.bad]
        for key in self.keys:
            if (column := tally.field(key)) is None:
                tally.sums[key] = None
                continue
            if chunk.table is not None:
                _add(tally.sums, key, _exact_sum(chunk.table[column.output], column))
            place = tally.fields.index(column) if bad else 0
            for cells in bad:
                _add(tally.bad_sums, key, None if isinstance(cells, Fault) else _as_decimal(column, cells[place]))


def _exact_sum(values: pa.ChunkedArray, column: Field) -> Decimal | None:
    """``None`` if the values are not numbers. A float counts as the shortest decimal that gives it."""
    if values.null_count == len(values):
        return Decimal(0)
    if column.stored_as and isinstance(column.spelling, Number):
        return _sum_of_texts(plain_marks(values.drop_null(), column.spelling))
    if pa.types.is_decimal128(values.type) and values.type.precision <= _SUMMED_DIGITS:
        return Decimal(pc.sum(values).as_py())
    if pa.types.is_integer(values.type) or pa.types.is_decimal(values.type):
        return Decimal(pc.sum(values.cast(pa.decimal256(76, getattr(values.type, "scale", 0)))).as_py())
    if not pa.types.is_floating(values.type) or not pc.all(pc.is_finite(floats := values.cast(pa.float64()))).as_py():
        return None
    return EXACT.add(_sum_of_texts(floats.drop_null().cast(pa.string())), Decimal("0.0"))


def _sum_of_texts(numbers: pa.ChunkedArray) -> Decimal:
    usual = matches(numbers, r"-?[0-9]{1,20}(?:\.[0-9]{1,30})?")
    numbers, others = numbers.filter(usual), numbers.filter(pc.invert(usual))
    scale = pc.max(pc.binary_length(pc.ascii_ltrim(numbers, "-0123456789"))).as_py() or 1
    total = Decimal(pc.sum(numbers.cast(pa.decimal256(76, scale - 1))).as_py() or 0)
    return reduce(EXACT.add, map(Decimal, others.to_pylist()), total)


def _as_decimal(column: Field, text: str | None) -> Decimal | None:
    with suppress(ValueError, ArithmeticError):
        value = read_cell(column, text)
        if isinstance(value, str) and isinstance(column.spelling, Number):
            value = column.spelling.plain(value)
        return Decimal(str(value or 0))
    return None


def _add(totals: dict[str, Decimal | None], key: str, value: Decimal | None) -> None:
    total = totals.get(key, Decimal(0))
    totals[key] = None if total is None or value is None else EXACT.add(total, value)
