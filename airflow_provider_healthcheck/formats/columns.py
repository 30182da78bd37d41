"""What is expected of each column, how one file spells it, and the type of one that nobody declared."""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from airflow_provider_healthcheck.events.results import FoundColumn
from airflow_provider_healthcheck.feeds.declarations.schema import Column, Schema, column_key
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.formats.amounts import Amount, undressed
from airflow_provider_healthcheck.formats.conventions import (
    DATE_SIGNS,
    MARKS,
    NUMBER_SIGNS,
    ORDERS,
    Convention,
    Signs,
    count_signs,
    shown_by,
)
from airflow_provider_healthcheck.formats.drift import ANY_TYPE, expected_columns
from airflow_provider_healthcheck.formats.types import (
    DAY_OR_MONTH_FIRST,
    NAMED_MONTH,
    TEXT,
    YEAR_FIRST,
    Boolean,
    Either,
    Moment,
    Number,
    Spelling,
    standard_spelling,
    stated_spelling,
)
from airflow_provider_healthcheck.text import quote_name

_DATE_LAYOUTS = (*YEAR_FIRST, *(layout for pair in DAY_OR_MONTH_FIRST for layout in pair), *NAMED_MONTH, "%Y%m%d")
_TWO_POINTS = re.compile(r"\.[^.\0]*+\.")
_NO_GROUPS = re.compile(r"[0-9.+-]*")
_PLAIN_GROUP = re.compile("[0-9]([ '\u00a0\u202f\u2019])[0-9]{3}")
"""Spaces and apostrophes only ever stand between thousands."""
_LIKE_A_DATE = re.compile("\n[0-9]{1,2}[/.-][0-9]{1,2}[/.-][0-9]{4}")
_START_OF_A_DATE = re.compile(r"[0-9]{1,4}[ /.-](?:[0-9]{1,2}|[A-Za-z]+)[ /.-][0-9]|[A-Za-z]+ [0-9]")
_LIKE_AN_OFFSET = re.compile(r"(?:Z|UTC|:[0-9.]++ ?[+-][0-9:]+)$", re.MULTILINE)
SAMPLE_ROWS = 1000
"""At most this many rows settle how a file spells its dates and numbers."""
EXAMPLES = 200
"""As many distinct values from further down stand in for them."""
NULLS = ("NULL", "\\N")
"""As databases export it. In a column of text either could be a value."""
AMBIGUOUS = "AMBIGUOUS_FORMAT"
NANOSECONDS = "timestamp in nanoseconds"


@dataclass(frozen=True)
class _Thousands(Number):
    """Numbers such as 1,234, whose one mark may stand before decimals or between thousands."""

    mark: str = ","

    @property
    def pattern(self) -> str:
        return f"{super().pattern}|-?[1-9][0-9]{{0,2}}[{self.mark}][0-9]{{3}}"

    @property
    def marks(self) -> str:
        return f"-{self.mark}"


@dataclass(frozen=True, eq=False)
class Guess:
    spelling: Spelling | None
    """``None`` until the column has had a value."""
    wider: tuple["Guess", ...] = ()
    """The guesses, other than text, that accept all that this one does. The narrowest comes first."""
    ambiguous: bool = False

    @property
    def settled(self) -> Spelling:
        return TEXT if self.ambiguous or self.spelling is None else self.spelling

    def admit(self, text: str) -> "Guess":
        """This guess, widened if need be to take one more value."""
        if self is STRING or not (text := text.strip()):
            return self
        candidates = _GUESSES if self is UNSEEN else (self, *self.wider)
        for guess in candidates:
            # The test of the marks spares compiling a pattern for every layout of a date.
            if guess.spelling and _may_match(guess.spelling, text) and guess.spelling.regex.fullmatch(text):
                return guess
        return STRING

    def under(self, convention: Convention | None) -> "Guess":
        """What an ambiguous guess comes to once the sender's convention is known."""
        clear = (guess for guess in self.wider if convention and guess.settled.convention is convention)
        return next(clear, self) if self.ambiguous else self

    def join(self, other: "Guess") -> "Guess":
        if UNSEEN in (self, other):
            return other if self is UNSEEN else self
        if other in self.wider:
            return other
        return next((guess for guess in (self, *self.wider) if guess in (other, *other.wider)), STRING)


def guess_from(values: Iterable[str]) -> Guess:
    guess = UNSEEN
    for text in values:
        if (guess := guess.admit(text)) is STRING:
            break
    return guess


def find_unclear_points(columns: Sequence[Collection[str]], delimiter: str) -> dict[int, Guess]:
    """By place, the columns of whole numbers and values such as 1.250, if the file may put points between thousands."""
    # Spreadsheets write semicolons where the comma is the decimal mark.
    if delimiter != ";" and _DECIMAL_COMMA not in map(guess_from, filter(has_other_marks, columns)):
        return {}
    unclear = {
        place: UNCLEAR_POINT if any("." in text for text in texts) else guess_from(texts)
        for place, texts in enumerate(columns)
        if all(UNCLEAR_POINT.admit(text).ambiguous for text in texts)
    }
    others = {guess_from(texts) for place, texts in enumerate(columns) if unclear and place not in unclear}
    if others & {_DECIMAL_POINT, _GROUPED}:
        return {}
    return {place: _WHOLE_SO_FAR if guess is _WHOLE else guess for place, guess in unclear.items()}


def has_other_marks(texts: Iterable[str]) -> bool:
    """Whether any holds a mark that cannot be a lone decimal point."""
    return "," in (joined := "\0".join(texts)) or bool(_TWO_POINTS.search(joined))


def _may_match(spelling: Spelling, text: str) -> bool:
    if not isinstance(spelling, Moment):
        return True
    return bool(_START_OF_A_DATE.match(text)) and text[-1] in "0123456789ZMC" and text.count(spelling.layout[2]) >= 2


def _moments(layout: str) -> tuple[Guess, Guess, Guess]:
    """Nothing is wider than times with offsets and times without, so a mix of them is text."""
    timestamp, instant = (Guess(Moment("timestamp", layout, offsets=offsets)) for offsets in (False, True))
    return Guess(Moment("date", layout, midnight=False), (timestamp,)), timestamp, instant


def _day_or_month_first(day_first: str, month_first: str) -> Iterator[Guess]:
    dates, timestamps, instants = zip(_moments(day_first), _moments(month_first), strict=True)
    unclear = Guess(Moment("timestamp", day_first, last_day=12, offsets=False), timestamps, ambiguous=True)
    yield Guess(Moment("date", day_first, last_day=12, midnight=False), (unclear, *dates, *timestamps), ambiguous=True)
    yield from (unclear, *dates, *timestamps)
    yield Guess(Moment("timestamp", day_first, last_day=12, offsets=True), instants, ambiguous=True)
    yield from instants


UNSEEN = Guess(None)
STRING = Guess(TEXT)
_GROUPED = Guess(Number("float", ".", ",", zeros=False))
_DECIMAL_POINT = Guess(Number("float", zeros=False), (_GROUPED,))
_DECIMAL_COMMA = Guess(Number("float", ",", ".", zeros=False))
_UNCLEAR_COMMA = Guess(_Thousands("int", zeros=False), (_DECIMAL_COMMA, _GROUPED), ambiguous=True)
UNCLEAR_POINT = Guess(
    _Thousands("int", zeros=False, mark="."), (_DECIMAL_POINT, _DECIMAL_COMMA, _GROUPED), ambiguous=True
)
"""No value leads here by itself, since 1.250 is a fraction unless the rest of its file casts doubt on that."""
_FRACTIONS = (_DECIMAL_POINT, _UNCLEAR_COMMA, _DECIMAL_COMMA, _GROUPED)
_WHOLE = Guess(Number("int", zeros=False), (*_FRACTIONS, UNCLEAR_POINT))
_WHOLE_SO_FAR = Guess(_WHOLE.spelling, (_WHOLE, UNCLEAR_POINT, *_FRACTIONS))
"""Whole numbers in a file that casts such doubt, where 1.250 may follow."""
_GUESSES = (
    _WHOLE,
    *_FRACTIONS,
    Guess(Boolean(true=("true",), false=("false",))),
    *(guess for layout in YEAR_FIRST + NAMED_MONTH for guess in _moments(layout)),
    *(guess for layouts in DAY_OR_MONTH_FIRST for guess in _day_or_month_first(*layouts)),
)


class Typed(str):
    """The text of a value that its file stored as a number or a date, and that so has the standard spelling."""


class AmbiguousError(Exception):
    def __init__(self, column: str, question: str, formats: Sequence[str], key: str = "format") -> None:
        choices = " or ".join(f"'{choice}'" for choice in formats)
        super().__init__(f"Column {quote_name(column)} is ambiguous: {question} Set its {key} to {choices}.")
        self.column = column


def open_order(column: str, mark: str) -> AmbiguousError:
    layouts = next(pair for pair in DAY_OR_MONTH_FIRST if mark in pair[0])
    return AmbiguousError(column, "its dates could be day first or month first.", layouts)


def mixed_offsets(column: str) -> AmbiguousError:
    question = "some of its times have an offset, and the others could be in any zone."
    return AmbiguousError(column, question, ("UTC", "America/New_York"), "timezone")


class NarrowTypeError(Exception):
    """A value would be changed by its column's type, so the pass must start again with a wider one."""

    def __init__(self, column: str, wider: str) -> None:
        super().__init__(f"Column {quote_name(column)} has a value that only a {wider} can hold.")
        self.column, self.wider = column, wider

    @classmethod
    def of_time(cls, column: "Field") -> "NarrowTypeError":
        return cls(column.name, "string" if column.stored_as else NANOSECONDS)


@dataclass(frozen=True)
class Expected:
    name: str
    type: str | None
    rules: Column
    declared: bool = True
    """False if the type was only learnt from data."""
    spelling: Spelling | None = None
    """Set if an earlier pass over the delivery has settled it."""
    usual: Convention | None = None
    """How earlier deliveries wrote it."""


@dataclass(frozen=True)
class Settled:
    """What the whole delivery shows of one column."""

    convention: Convention | None = None
    is_open: bool = False
    """Whether too few values show a convention for any file to go by it."""
    examples: tuple[str, ...] = ()
    """Distinct values, which stand in where the column is empty in a file's top rows."""
    late: tuple[str, ...] = ()
    """Values that show more of its spelling than some file's top rows did, as 1,234.50 does after 999.50."""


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
    settled: Mapping[str, Settled] = field(default_factory=dict)
    stored_as: Mapping[str, str] = field(default_factory=dict)
    """The type in typed batches, where the column's own would change a value."""
    with_written: Collection[str] = ()
    """The columns whose tables also have their text, and say which values their file stores as numbers or dates."""
    leaves_lines: bool = False
    """Whether proven lines may be left untyped, for a caller that may never need their values."""
    precedents: deque[Any] = field(default_factory=lambda: deque(maxlen=4), init=False, compare=False, repr=False)
    """The plans of the last few files that were read in just this way."""
    plans: dict[tuple[str, ...], "Field"] = field(default_factory=dict, init=False, compare=False, repr=False)
    """The same for columns whose type is stored, by their name and what stands in for their values."""

    narrower: dict[tuple[str, ...], "Reading"] = field(default_factory=dict, init=False, compare=False, repr=False)
    """For files that lack the columns with these keys. They share one, and so its precedents."""

    def wants(self, key: str) -> bool:
        return self.wanted is None or key in self.wanted

    def nulls_of(self, name: str) -> frozenset[str]:
        column = self.expected.get(column_key(name))
        return frozenset((*self.structure.nulls, *(standard_nulls(column.type, column.rules) if column else ())))

    def without(self, keys: Collection[str]) -> "Reading":
        """For a file that does not have these columns."""
        expected = {key: column for key, column in self.expected.items() if key not in keys}
        return replace(self, expected=expected, listed=[key for key in self.listed if key not in keys])

    @property
    def optional(self) -> set[str]:
        return {key for key, column in self.expected.items() if column.rules.optional}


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
    stored_as: str | None = None
    marks_typed: bool = False
    signs: Signs = field(default_factory=Counter, compare=False)
    """Of its values at the top of the file, and of a few dates further down."""
    blank_on_top: bool = False
    nulls: frozenset[str] = frozenset()
    """The words that mean null."""
    from_folder: bool = False

    def filled(self, text: str | None) -> str | None:
        """``None`` in place of a word for null."""
        return None if text and text.strip() in self.nulls else text


def standard_nulls(column_type: str | None, rules: Column) -> tuple[str, ...]:
    """The words that mean null without being listed: none, unless it is declared and read as other than text."""
    return NULLS if {column_type, rules.type_for_rules}.isdisjoint((None, "string")) else ()


def as_written(name: str) -> str:
    """What a table calls the text of a column that keeps it. No real name starts with a space."""
    return f" {name}"


def typed_mark(name: str) -> str:
    """What a table calls the flags of ``Reading.with_written``."""
    return f"{name} "


def expect(schema: Schema, baseline: Sequence[FoundColumn] | None) -> dict[str, Expected]:
    """Names and types come from the baseline if there is one, and rules always from the declaration."""
    declared = {column_key(name): column for name, column in (schema.columns or {}).items()}
    expected = {}
    for column in expected_columns(baseline, schema) or ():
        rules = declared.get(key := column_key(column.name)) or Column()
        known = rules.type_for_rules if column.type == ANY_TYPE else column.type
        expected[key] = Expected(column.name, known, rules, rules.type_for_rules is not None, usual=column.convention)
    return expected


def plan_field(name: str, sample: Collection[str], reading: Reading, *, unclear_points: bool = False) -> Field:
    """Settle a column's spelling from its values at the top of the file."""
    key = column_key(name)
    expected, settled = reading.expected.get(key) or Expected(name, None, Column()), reading.settled.get(key, Settled())
    nulls = reading.nulls_of(name)
    if has_nulls := not nulls.isdisjoint(sample):
        sample = [text for text in sample if text not in nulls]
    is_amount = expected.rules.type == expected.type and isinstance(standard_spelling(str(expected.type)), Number)
    signs = _signs_of(undressed(sample) if is_amount else sample, expected)
    planned = Field(
        name, expected.name, required=expected.rules.required, wanted=reading.wants(key), signs=signs, nulls=nulls
    )
    if expected.type is None:
        return planned
    values = [] if expected.type == "string" else list(filter(None, map(str.strip, set(sample))))
    values = values or [text for text in settled.examples if text not in nulls]
    bare, known = undressed(values) if is_amount else values, _go_by(signs, expected, settled)
    if is_amount and expected.rules.scale:
        bare, unclear_points, known = [], False, Settled()
    spelling = expected.spelling or _choose(name, expected, bare, unclear_points, known)
    if settled.late and not expected.spelling:
        fuller = _choose(name, expected, [*bare, *settled.late], unclear_points, known)
        spelling = fuller if all(map(fuller.fits, filter(spelling.fits, bare))) else spelling
    if is_amount and isinstance(spelling, Number):
        spelling = Amount.like(spelling, values, expected.rules.scale or 0)
    zoned = False
    if isinstance(spelling, Moment) and spelling.type == "timestamp":
        spelling = _place_in_time(name, spelling, values, expected.rules.timezone)
        zoned = bool(spelling.offsets or spelling.timezone)
    planned = replace(planned, spelling=spelling, type=expected.type, zoned=zoned, blank_on_top=not values)
    if not planned.wanted:
        return planned
    planned = _plan_conversion(planned, spelling, values, reading.stored_as.get(key))
    marks_typed = key in reading.with_written
    keeps_text = (marks_typed or expected.rules.pattern is not None) and expected.type != "string"
    native = planned.native and not (keeps_text or has_nulls or reading.structure.nulls)
    return replace(planned, keeps_text=keeps_text, native=native, marks_typed=marks_typed)


def _signs_of(sample: Collection[str], expected: Expected) -> Signs:
    if expected.rules.format or expected.rules.scale or expected.type in ("string", "int", "bool"):
        return Counter()
    texts = [text.strip() for text in sample if not isinstance(text, Typed)]
    has_dates = _LIKE_A_DATE.search("\n".join(["", *texts]))
    if expected.type in ("date", "timestamp"):
        return count_signs(texts if has_dates else (), DATE_SIGNS)
    if expected.type is None and has_dates and any(_LIKE_A_DATE.match(f"\n{text}") for text in texts):
        return count_signs(texts, DATE_SIGNS)
    return count_signs([text for text in texts if "." in text or "," in text], NUMBER_SIGNS)


def _go_by(signs: Signs, expected: Expected, settled: Settled) -> Settled:
    """The delivery's word, else the file's own, else that of earlier deliveries."""
    if settled.convention or settled.is_open:
        return settled
    shown = shown_by(signs)
    return Settled(is_open=True) if len(shown) > 1 else Settled(next(iter(shown), expected.usual))


def _place_in_time(name: str, spelling: Moment, values: Sequence[str], timezone: str | None) -> Moment:
    if timezone:
        return replace(spelling, timezone=timezone)
    # An inferred spelling knows of offsets that the top of this file may not show.
    offsets = {bool(spelling.offsets) or "%z" in spelling.layout}
    if _LIKE_AN_OFFSET.search("\n".join(values)):
        readings = [(standard_spelling("timestamp") if isinstance(text, Typed) else spelling, text) for text in values]
        times = [reading.parse(text) for reading, text in readings if reading.fits(text)]
        offsets = {time.tzinfo is not None for time in times if isinstance(time, datetime)} or offsets
    if len(offsets) > 1:
        raise mixed_offsets(name)
    return replace(spelling, offsets=offsets.pop())


def _plan_conversion(planned: Field, spelling: Spelling, values: Sequence[str], stored_as: str | None) -> Field:
    if stored_as in ("string", NANOSECONDS) and spelling.type != "string":
        return replace(planned, stored_as=stored_as)
    if stored_as and isinstance(spelling, Number):
        spelling = replace(spelling, type=stored_as)
    native = re.compile(spelling.native) if spelling.native else None
    unusual = [text for text in values if not (native and native.fullmatch(text)) and spelling.fits(text)]
    return replace(planned, spelling=spelling, native=bool(native) and len(unusual) * 20 <= len(values))


def _choose(name: str, expected: Expected, values: Sequence[str], unclear_points: bool, known: Settled) -> Spelling:
    standard = standard_spelling(str(expected.type))
    if expected.rules.format and isinstance(standard, type(standard_spelling(str(expected.rules.type)))):
        return stated_spelling(standard.type, expected.rules.format)
    if isinstance(standard, Moment):
        return _choose_layout(name, standard, values, expected.declared, known.convention)
    if not isinstance(standard, Number):
        return standard
    number = replace(standard, zeros=expected.declared)
    if known.convention in MARKS and number.type != "int":
        if known.convention is number.convention and _NO_GROUPS.fullmatch("".join(values)):
            return number
        readings = [one for one in _grouped_readings(number, values) if one.convention is known.convention]
        return max(readings, key=lambda reading: len(_fitting(reading, values)))
    marks = None if known.is_open else _plainly_grouped(number, values) or _choose_marks(number, values, unclear_points)
    return marks or _either_marks(name, number, expected.declared)


def _choose_layout(
    name: str, standard: Moment, values: Sequence[str], declared: bool, order: Convention | None
) -> Spelling:
    if 2 * len(list(filter(standard.regex.fullmatch, values))) >= len(values):
        return standard
    fits = {layout: set(filter(replace(standard, layout=layout).regex.fullmatch, values)) for layout in _DATE_LAYOUTS}
    best = max(fits, key=lambda layout: len(fits[layout]))
    if 2 * len(fits[best]) < len(values):
        return standard
    for pair in DAY_OR_MONTH_FIRST:
        if best in pair:
            if order in ORDERS:
                return replace(standard, layout=pair[ORDERS.index(order)])
            if declared:
                raise open_order(name, best[2])
            return Either(readings=tuple(replace(standard, layout=layout) for layout in pair))
    return replace(standard, layout=best)


def _plainly_grouped(standard: Number, values: Sequence[str]) -> Number | None:
    """Such as 1 234,50 or 1'234.50, if no other marks suit as many of the values."""
    if len(readings := _grouped_readings(standard, values)) == len(_readings(standard)):
        return None
    best = max(readings, key=lambda reading: len(_fitting(reading, values)))
    return None if best in _readings(standard) else best


def _grouped_readings(standard: Number, values: Sequence[str]) -> list[Number]:
    if _NO_GROUPS.fullmatch("".join(values)):
        return _readings(standard)
    groups = sorted({match[1] for text in values if (match := _PLAIN_GROUP.search(text))})
    return [*_readings(standard), *(replace(standard, point=point, group=g) for g in groups for point in ".,")]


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
