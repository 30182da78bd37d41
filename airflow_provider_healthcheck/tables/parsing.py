"""The grammar of types as SQL: whether a text is a value of its type, and which. A file's text is read the same."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal
from typing import cast
from zoneinfo import ZoneInfo

from airflow_provider_healthcheck.feeds.declarations.schema import Column
from airflow_provider_healthcheck.formats.amounts import Amount
from airflow_provider_healthcheck.formats.columns import standard_nulls
from airflow_provider_healthcheck.formats.types import ISO, Moment, Number, Spelling, declared_spelling
from airflow_provider_healthcheck.tables.columns import EXACT_NUMBERS, NUMBERS, ColumnKind, TableColumn
from airflow_provider_healthcheck.tables.database import EPOCH
from airflow_provider_healthcheck.tables.engines import SQLITE, Engine, bind
from airflow_provider_healthcheck.tables.values import (
    add_up,
    as_text,
    bool_text,
    column_text,
    count_where,
    is_trusted,
    posix,
)

_SPACES = " \t\r\n\v\f\u00a0"
_PADDING = f"[{_SPACES}]*"
_OFFSET = "[+-][0-9:]+$"
_WEEKDAYS = {"%a": "Mon|Tue|Wed|Thu|Fri|Sat|Sun", "%A": "[A-Z][a-z]+day"}
_NEGATIVE = "[(-].*|.*-"
_MINUS_IN_FRONT = (
    "CASE WHEN {0} LIKE '%-' THEN '-' || SUBSTRING({0}, 1, LENGTH({0}) - 1) "
    "ELSE REPLACE(REPLACE({0}, '(', '-'), ')', '') END"
)
_SMALLEST_FLOAT = -322
"""As a power of ten. PostgreSQL refuses to round a smaller number to zero."""
_DAY = 86_400
_YEAR = 365 * _DAY
_CALENDAR_DAYS = range(-719_160, 2_932_895)
"""From 1970, without the first and last days, on which UTC may not exist."""


def exact_total(
    engine: Engine, column: TableColumn, readings: Sequence[Column], text: str | None = None
) -> tuple[str, str]:
    """Two aggregates: the column's exact total, and how many of its values are not numbers.

    :param readings: For text, each ``format`` or ``scale`` that a number may have. The first that fits it holds.
    :param text: The column as text, if some of that is to be null.
    """
    value = engine.quote(column.name)
    if engine.regex is None or (is_trusted(engine, column) and column.kind in EXACT_NUMBERS):
        # A sum of 64-bit integers overflows on some engines.
        wide = f"CAST({value} AS {engine.wide_integer})" if column.kind is ColumnKind.INT else value
        return add_up(engine, wide), "0"
    text, readings = text or column_text(engine, column), () if column.kind in NUMBERS else readings
    floats = [Column(type="float", format=one.format, scale=one.scale) for one in readings or [Column()]]
    parsers = [TextParser.of(engine, text, "float", rules) for rules in floats]
    # Adding floats would round, and their digits, added as decimals, do not.
    number = f"CASE {' '.join(parser.digits_if_shaped() for parser in parsers)} END"
    number = number if engine is SQLITE else f"CAST({number} AS {engine.wide_decimal})"
    known = [*(parser.is_like(parser.spelling.shape) for parser in parsers), parsers[0].is_blank()]
    return add_up(engine, number), count_where(" AND ".join(f"NOT {one}" for one in known))


def seconds_since_1970(moment: datetime) -> Decimal:
    return Decimal((moment - EPOCH) // timedelta(microseconds=1)).scaleb(-6)


@dataclass(frozen=True)
class TextParser:
    """Reads one SQL expression. SQLite runs in this process, so there it calls the very parser that reads files."""

    engine: Engine
    text: str
    spelling: Spelling
    stated: str | None
    """The ``format`` that gave the spelling."""
    nulls: Collection[str] = ()

    @classmethod
    def of(cls, engine: Engine, text: str, column_type: str, rules: Column) -> "TextParser":
        """With all that a file's reader allows a column that is declared so, short of what its top rows must show."""
        spelling = declared_spelling(column_type, rules.format, rules.timezone)
        if isinstance(spelling, Number) and rules.type == column_type:
            spelling = Amount.like(spelling, (), rules.scale or 0)
        return cls(engine, text, spelling, rules.format, standard_nulls(column_type, rules))

    def is_blank(self) -> str:
        """True for null, for a word that means it, and for white space alone."""
        empty, words = f"NULLIF(TRIM({self.text}), '') IS NULL", "|".join(map(re.escape, self.nulls))
        if not self.engine.regex:
            return f"({empty})"
        return (
            f"({empty} OR {self.engine.matches(self.text, f'{_PADDING}(({words}){_PADDING})?' if words else _PADDING)})"
        )

    def fits(self) -> str:
        if self.engine is SQLITE:
            return f"({self._parsed()} IS NOT NULL)"
        if isinstance(self.spelling, Moment) and not re.search("[^.,]%f", self.spelling.layout):
            return self.is_like(self.spelling.usual)
        shaped = self.is_like(self.spelling.shape)
        if not isinstance(self.spelling, Number):
            return shaped
        # Most numbers are spared the arithmetic.
        usual, bounded = self.is_like(self.spelling.pattern), self._is_in_bounds(self.spelling)
        return f"(CASE WHEN {usual} THEN 1 WHEN {shaped} THEN CASE WHEN {bounded} THEN 1 ELSE 0 END ELSE 0 END = 1)"

    def has_offset(self, spelling: Moment) -> str:
        return self.is_like(replace(spelling, offsets=True).pattern)

    def value(self, distinct: Callable[[str], Iterable[int]]) -> str:
        """Null if the text does not fit. Except on SQLite, a time comes as seconds since 1970 in UTC.

        :param distinct: Fetches an expression's values. Only times in a named zone need it.
        """
        engine, spelling = self.engine, self.spelling
        if isinstance(spelling, Number):
            usual = self._signed if self._implied else self._plain
            value = self._parsed() if engine is SQLITE else usual(spelling)
            if engine is not SQLITE:
                tiny = f"{self._digits(spelling)} = '' OR {self._magnitude(spelling)} < {_SMALLEST_FLOAT}"
                rare = f"WHEN {tiny} THEN '0' ELSE {self._signed(spelling)}"
                value = f"CASE WHEN {self.is_like(spelling.pattern)} THEN {value} {rare} END"
            real = spelling.type == "float"
            value = engine.sql("CAST({0} AS DOUBLE)", value) if real else f"CAST({value} AS {engine.wide_decimal})"
        elif engine is SQLITE:
            value = self._parsed()
        elif isinstance(spelling, Moment):
            value = self._seconds(spelling, distinct)
        else:
            value = bool_text(self.trimmed)
        return value if engine is SQLITE else f"CASE WHEN {self.fits()} THEN {value} END"

    def digits_if_shaped(self) -> str:
        """Branches of a CASE, which give a number of any size as plain text."""
        is_plain, spelling = self.engine.matches(self.text, posix(Number("float").shape)), cast(Number, self.spelling)
        quick = "" if self.stated or self._implied else f"WHEN {is_plain} THEN {self.text} "
        return f"{quick}WHEN {self.is_like(spelling.shape)} THEN {self._signed(spelling)}"

    @property
    def _implied(self) -> int:
        return self.spelling.implied if isinstance(self.spelling, Amount) else 0

    def _parsed(self) -> str:
        settings = (self.spelling.type, self.stated, getattr(self.spelling, "timezone", None))
        amount = f"{isinstance(self.spelling, Amount):d}, {self._implied}"
        return f"healthcheck_read({self.text}, {', '.join(bind(one or '') for one in settings)}, {amount})"

    def is_like(self, pattern: str) -> str:
        return self.engine.matches(self.text, f"{_PADDING}({posix(pattern)}){_PADDING}")

    @property
    def trimmed(self) -> str:
        if self.engine is SQLITE:
            return f"TRIM({self.text}, {bind(_SPACES)})"
        return self.engine.extract(self.text, f"[^{_SPACES}].*[^{_SPACES}]|[^{_SPACES}]")

    def _length(self, text: str) -> str:
        return self.engine.sql("LENGTH({0})", text)

    def _integer(self, text: str) -> str:
        return self.engine.sql("CAST(COALESCE(NULLIF({0}, ''), '0') AS BIGINT)", text)

    def _after_first(self, text: str, pattern: str) -> str:
        """A match without the mark that it starts with."""
        return self.engine.sql("SUBSTRING({0}, 2, 999)", self.engine.extract(text, pattern))

    def _plain(self, spelling: Number) -> str:
        text = f"REPLACE({self.trimmed}, {bind(spelling.group)}, '')" if spelling.group else self.trimmed
        return text if spelling.point == "." else f"REPLACE({text}, {bind(spelling.point)}, '.')"

    def _signed(self, spelling: Number) -> str:
        plain = self._plain(spelling)
        signed = self.engine.sql(_MINUS_IN_FRONT, plain) if isinstance(spelling, Amount) else plain
        return self.engine.sql(f"({{0}} || 'E-{self._implied}')", signed) if self._implied else signed

    def _digits(self, spelling: Number) -> str:
        """From the first that is not zero."""
        mantissa = self.engine.extract(self._plain(spelling), "[0-9.]+")
        return self.engine.extract(f"REPLACE({mantissa}, '.', '')", "[1-9].*")

    def _magnitude(self, spelling: Number) -> str:
        """How many of the digits stand before the point, once the exponent has moved it."""
        plain = self._plain(spelling)
        places, exponent = self._after_first(plain, "[.][0-9]*"), self._after_first(plain, "[eE][+-]?[0-9]+")
        shift = f"- {self._implied}" if self._implied else f"- {self._length(places)} + {self._integer(exponent)}"
        return f"({self._length(self._digits(spelling))} {shift})"

    def _is_in_bounds(self, spelling: Number) -> str:
        digits, magnitude, limit = self._digits(spelling), self._magnitude(spelling), str(spelling.limit)
        below = f"{digits} < '{limit.rstrip('0')}'"
        if spelling.type == "int":
            below += f" OR ({self.is_like(_NEGATIVE)} AND {digits} LIKE '{limit}%')"
        bounded = f"({magnitude} < {len(limit)} OR ({magnitude} = {len(limit)} AND ({below})))"
        if spelling.scale is not None:
            significant = self._length(self.engine.extract(digits, ".*[1-9]"))
            bounded += f" AND {significant} - {magnitude} <= {spelling.scale}"
        return f"{digits} = '' OR ({bounded})"

    def _seconds(self, spelling: Moment, distinct: Callable[[str], Iterable[int]]) -> str:
        engine, text, layout = self.engine, self.trimmed, spelling.layout
        if spelling.is_day_alone:
            offset = engine.extract(engine.extract(text, ":.*"), _OFFSET)
            local = self._local_seconds(text, layout)
        else:
            zone = engine.extract(text, f"Z$|{_OFFSET}") if layout.endswith("%z") else "''"
            offset = f"REPLACE({zone}, 'Z', '')"
            bare = engine.sql("SUBSTRING({0}, 1, LENGTH({0}) - LENGTH({1}))", text, zone)
            local = self._seconds_in_layout(bare, layout.removesuffix("%z"))
        hours = self._integer(engine.sql("SUBSTRING({0}, 2, 2)", offset))
        minutes = self._integer(engine.sql("SUBSTRING(REPLACE({0}, ':', ''), 4, 2)", offset))
        ahead = f"CASE WHEN {offset} LIKE '-%' THEN -60 ELSE 60 END * ({hours} * 60 + {minutes})"
        if spelling.timezone and "%z" not in layout:
            # Engines differ on the hour that a clock shows twice, and MySQL may know no zone by name.
            years = distinct(f"CASE WHEN {self.fits()} THEN FLOOR({local} / {_YEAR}) END")
            in_zone = self._offset_at(local, list(_offsets_until(ZoneInfo(spelling.timezone), years)))
            written = f"CASE WHEN {self.has_offset(spelling)} THEN {ahead} ELSE {in_zone} END"
            ahead = written if spelling.is_day_alone else in_zone
        return f"({local} - ({ahead}))"

    def _seconds_in_layout(self, text: str, layout: str) -> str:
        """Engines' own parsers differ on a weekday and on digits past the microsecond, so they are given neither."""
        engine, nanoseconds = self.engine, ""
        for part, names in _WEEKDAYS.items():
            if part in layout:
                text = f"TRIM(REPLACE({text}, {engine.extract(self.text, names)}, ''))"
                layout = layout.replace(part, "").strip()
        if mark := re.search("([.,])%f", layout):
            fraction = engine.extract(self.text, f"[{mark[1]}][0-9]{{7,9}}")
            text = engine.sql("REPLACE({0}, {1}, SUBSTRING({1}, 1, 7))", text, fraction)
            finer = engine.sql("'0.000000' || SUBSTRING({0}, 8, 3)", fraction)
            nanoseconds = f" + CAST({finer} AS {engine.wide_decimal})"
        parsed = engine.sql("CAST({0} AS TIMESTAMP)", self._read_time(text, layout))
        return f"({self._local_seconds(as_text(engine, parsed, ColumnKind.TIMESTAMP), ISO)}{nanoseconds})"

    def _offset_at(self, local: str, offsets: list[tuple[int, int]]) -> str:
        *steps, (_, last) = offsets
        if not steps:
            return str(last)
        if self.engine.step:
            ends, values = ",".join(str(end) for end, _ in steps), ",".join(str(by) for _, by in offsets)
            return self.engine.step.format(local, ends, values)
        return f"CASE {' '.join(f'WHEN {local} < {end} THEN {by}' for end, by in steps)} ELSE {last} END"

    def _local_seconds(self, text: str, layout: str) -> str:
        engine = self.engine
        clock = engine.extract(text, "[T ][0-9]+:.*")
        day = engine.sql("SUBSTRING({0}, 1, LENGTH({0}) - LENGTH({1}))", text, clock)
        day = day if layout == ISO else self._read_time(day, layout)
        days = engine.sql("CAST(DATE_DIFF('day', DATE '1970-01-01', CAST({0} AS DATE)) AS BIGINT)", day)
        hour = self._integer(engine.extract(clock, "[0-9]+"))
        noon = f"CASE WHEN {hour} = 12 THEN 0 ELSE {hour} END + CASE WHEN {text} LIKE '%PM' THEN 12 ELSE 0 END"
        rest = engine.extract(clock, ":[0-9:.]+")
        minute = self._integer(engine.sql("SUBSTRING({0}, 2, 2)", rest))
        second = engine.sql("COALESCE(NULLIF(SUBSTRING({0}, 5, 12), ''), '0')", rest)
        hours = f"({days} * 24 + CASE WHEN {clock} LIKE '%M' THEN {noon} ELSE {hour} END)"
        return f"({hours} * 3600 + {minute} * 60 + CAST({second} AS {engine.wide_decimal}))"

    def _read_time(self, text: str, layout: str) -> str:
        from sqlglot import exp  # Comparing files does without it.

        return exp.StrToTime(this=exp.var(text), format=exp.Literal.string(layout)).sql(self.engine.dialect)


def _offsets_until(zone: ZoneInfo, years: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Each offset that the zone has in these years from 1970, after the local second at which it ends."""

    def offset_at(second: int) -> int:
        return int((zone.utcoffset(EPOCH + timedelta(seconds=second)) or timedelta()).total_seconds())

    days = sorted({day for year in years for day in range(365 * year - 1, 365 * year + 367) if day in _CALENDAR_DAYS})
    start = days[0] * _DAY if days else 0
    for end in (day * _DAY for day in days):
        if offset_at(end) != (before := offset_at(start)):
            yield start + bisect_left(range(start, end), True, key=lambda at: offset_at(at) == offset_at(end)), before
        start = end
    yield start, offset_at(start)
