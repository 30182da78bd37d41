"""What is expected of each column, and how one file spells it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from airflow_provider_healthcheck.core.checks import FoundColumn
from airflow_provider_healthcheck.core.declarations.schema import Column, Schema, column_key
from airflow_provider_healthcheck.core.declarations.structure import Structure
from airflow_provider_healthcheck.core.drift import ANY_TYPE, expected_columns, quote_name
from airflow_provider_healthcheck.core.values.moments import DAY_OR_MONTH_FIRST, NAMED_MONTH, YEAR_FIRST, Moment
from airflow_provider_healthcheck.core.values.spellings import Either, Number, Spelling
from airflow_provider_healthcheck.core.values.standard import standard_spelling, stated_spelling
from airflow_provider_healthcheck.data.reading.inference import has_other_marks

_DATE_LAYOUTS = (*YEAR_FIRST, *(layout for pair in DAY_OR_MONTH_FIRST for layout in pair), *NAMED_MONTH, "%Y%m%d")
_PLAIN_GROUP = re.compile("[0-9]([ '\u00a0\u202f\u2019])[0-9]{3}")
"""Spaces and apostrophes only ever stand between thousands."""


class Typed(str):
    """The text of a value that its file stored as a number or a date, and that so has the standard spelling."""


class AmbiguousError(Exception):
    def __init__(self, column: str, question: str, formats: Sequence[str]) -> None:
        choices = " or ".join(f"format='{choice}'" for choice in formats)
        super().__init__(f"Column {quote_name(column)} is ambiguous: {question} Declare it with {choices}.")
        self.column = column


@dataclass(frozen=True)
class Expected:
    name: str
    type: str | None
    rules: Column
    declared: bool = True
    """False if the type was only learnt from data."""
    spelling: Spelling | None = None
    """Set if an earlier pass over the delivery has settled it."""


@dataclass(frozen=True)
class Reading:
    """What one pass must know and produce. Columns are keyed by ``column_key``."""

    structure: Structure
    expected: Mapping[str, Expected] = field(default_factory=dict)
    wanted: Collection[str] | None = ()
    """The columns whose values are needed, or ``None`` for all. With none, rows are only proven."""
    rescue: bool = False
    listed: Sequence[str] = ()
    """The columns that were declared or are in the baseline. They find a header, or stand in for one."""

    def wants(self, key: str) -> bool:
        return self.wanted is None or key in self.wanted


@dataclass(frozen=True)
class Field:
    """One column of one file."""

    name: str
    output: str
    """Its name in typed batches: the expected one, whatever the case that the file uses."""
    spelling: Spelling | None = None
    """``None`` while its type is being inferred."""
    type: str = "string"
    required: bool = False
    wanted: bool = False
    native: bool = False
    zoned: bool = False
    keeps_text: bool = False
    """Whether its values also come as they were written, for a pattern: 007 matches where 7 would not."""


def as_written(name: str) -> str:
    """What a table calls the text of a column that keeps it. No real name starts with a space."""
    return f" {name}"


def expect(schema: Schema, baseline: Sequence[FoundColumn] | None) -> dict[str, Expected]:
    """Names and types come from the baseline if there is one, and rules always from the declaration."""
    declared = {column_key(name): column for name, column in (schema.columns or {}).items()}
    expected = {}
    for column in expected_columns(baseline, schema) or ():
        rules = declared.get(key := column_key(column.name)) or Column()
        known = rules.type_for_rules if column.type == ANY_TYPE else column.type
        expected[key] = Expected(column.name, known, rules, declared=rules.type_for_rules is not None)
    return expected


def plan_field(name: str, sample: Collection[str], reading: Reading, *, unclear_points: bool = False) -> Field:
    """Settle a column's spelling from its distinct values at the top of the file."""
    key = column_key(name)
    expected, wanted = reading.expected.get(key), reading.wants(key)
    if expected is None:
        return Field(name, name, wanted=wanted)
    if expected.type is None:
        return Field(name, expected.name, required=expected.rules.required, wanted=wanted)
    values = [] if expected.type == "string" else [text.strip() for text in sample if text.strip()]
    spelling = expected.spelling or _choose(name, expected, values, unclear_points)
    planned = Field(name, expected.name, spelling, expected.type, expected.rules.required, wanted)
    if not wanted:
        return planned
    planned = _plan_conversion(planned, spelling, values)
    keeps_text = expected.rules.pattern is not None and expected.type != "string"
    return replace(planned, keeps_text=True, native=False) if keeps_text else planned


def _plan_conversion(planned: Field, spelling: Spelling, values: Sequence[str]) -> Field:
    native = re.compile(spelling.native) if spelling.native else None
    unusual = [text for text in values if not (native and native.fullmatch(text)) and spelling.fits(text)]
    zoned = any(isinstance(value := spelling.parse(text), datetime) and value.tzinfo for text in unusual)
    return replace(planned, native=bool(native) and not zoned and len(unusual) * 20 <= len(values), zoned=zoned)


def _choose(name: str, expected: Expected, values: Sequence[str], unclear_points: bool) -> Spelling:
    standard = standard_spelling(str(expected.type))
    if expected.rules.format and isinstance(standard, type(standard_spelling(str(expected.rules.type)))):
        return stated_spelling(standard.type, expected.rules.format)
    if isinstance(standard, Moment):
        return _choose_layout(name, standard, values, expected.declared)
    if isinstance(standard, Number):
        number = replace(standard, zeros=expected.declared)
        marks = _plainly_grouped(number, values) or _choose_marks(number, values, unclear_points)
        return marks or _either_marks(name, number, expected.declared)
    return standard


def _choose_layout(name: str, standard: Moment, values: Sequence[str], declared: bool) -> Spelling:
    if 2 * sum(1 for text in values if standard.regex.fullmatch(text)) >= len(values):
        return standard
    fits = {layout: set(filter(replace(standard, layout=layout).regex.fullmatch, values)) for layout in _DATE_LAYOUTS}
    best = max(fits, key=lambda layout: len(fits[layout]))
    if 2 * len(fits[best]) < len(values):
        return standard
    for pair in DAY_OR_MONTH_FIRST:
        if best in pair and not (fits[pair[0]] < fits[best] or fits[pair[1]] < fits[best]):
            if declared:
                raise AmbiguousError(name, "its dates could be day first or month first.", pair)
            return Either(readings=tuple(replace(standard, layout=layout) for layout in pair))
    return replace(standard, layout=best)


def _plainly_grouped(standard: Number, values: Sequence[str]) -> Number | None:
    """Such as 1 234,50 or 1'234.50, if no other marks suit as many of the values."""
    groups = sorted({match[1] for text in values if (match := _PLAIN_GROUP.search(text))})
    if not groups:
        return None
    readings = [*_readings(standard), *(replace(standard, point=point, group=g) for g in groups for point in ".,")]
    best = max(readings, key=lambda reading: len(_fitting(reading, values)))
    return best if best.group in groups else None


def _choose_marks(standard: Number, values: Sequence[str], unclear_points: bool) -> Number | None:
    """``None`` if the values leave it open."""
    # In whole numbers 1.500 may be a fault or fifteen hundred, so only a stated format allows a point or comma.
    if standard.type == "int":
        return standard
    if not has_other_marks(values):
        if not unclear_points:
            return standard
        return None if any("." in text for text in values) else replace(standard, wary=True)
    readings = _readings(standard)
    plain, grouped, comma = (_fitting(reading, values) for reading in readings)
    if len(plain) >= max(len(grouped), len(comma)):
        return standard
    if len(grouped) > len(comma):
        return readings[1]
    # One stray comma must not turn a column of values such as 1.250 into thousands.
    if len(comma) > len(grouped) and len(comma - plain) >= sum("." in text for text in comma & plain):
        return readings[2]
    return None


def _either_marks(name: str, standard: Number, declared: bool) -> Spelling:
    if not declared:
        return Either(readings=tuple(_readings(standard)[1:]))
    raise AmbiguousError(name, "its commas and points could mark decimals or thousands.", ("1.234,56", "1,234.56"))


def _readings(standard: Number) -> list[Number]:
    return [replace(standard, point=point, group=group) for point, group in ((".", ""), (".", ","), (",", "."))]


def _fitting(reading: Number, values: Sequence[str]) -> set[str]:
    # Size and scale play no part here, or a number with too many decimals would pass as thousands.
    return set(filter(replace(reading, type="float").fits, values))
