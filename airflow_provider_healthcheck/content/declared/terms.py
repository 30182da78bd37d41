"""Typed pieces of SQL, and the steps on them that give the same answer on every engine.

Engines disagree most about times and truth values. So a date is a number of days since 1970, a timestamp or an
interval is a number of microseconds, and a truth value is a condition, never a column's type.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import StrEnum

from airflow_provider_healthcheck.feeds.declarations.schema import Column
from airflow_provider_healthcheck.formats.types import decimal_digits
from airflow_provider_healthcheck.tables.columns import ColumnKind
from airflow_provider_healthcheck.tables.engines import SQLITE, Engine, bind
from airflow_provider_healthcheck.tables.parsing import TextParser
from airflow_provider_healthcheck.tables.values import as_text, full_time

MICROSECONDS = {"second": 10**6, "minute": 60 * 10**6, "hour": 3600 * 10**6, "day": 86_400 * 10**6}
_EPOCH = datetime.fromisoformat("1970-01-01")
_ROUNDING = "1e-15"
"""How far floating point may be off, as a share of the numbers that went into a result."""
_DAYS_A_MONTH = 30.436875
_OPEN_ENDS = (3_000_000, -1_000_000)
"""The days that stand for infinity and its opposite: past the years 9999 and 1, with room left for arithmetic."""
# By dialect. The entry under the empty name serves the others.
_DAY_NUMBER = {"oracle": "(TRUNC({0}) - DATE '1970-01-01')", "duckdb": "({0} - DATE '1970-01-01')"}
_DAY_AT = {
    "": "(DATE '1970-01-01' + CAST({0} AS INTEGER))",
    "bigquery": "DATE_FROM_UNIX_DATE({0})",
    "mysql": "FROM_DAYS({0} + 719528)",
    "spark": "DATE_ADD(DATE '1970-01-01', CAST({0} AS INT))",
    "sqlite": "{0} * 86400, 'unixepoch'",
    "trino": "DATE_ADD('day', {0}, DATE '1970-01-01')",
    **dict.fromkeys(("snowflake", "tsql"), "DATEADD(DAY, {0}, CAST('1970-01-01' AS DATE))"),
}
_DATE_PART = {"": "EXTRACT({0} FROM {1})", "sqlite": "STRFTIME('%{2}', {1})", "tsql": "DATEPART({0}, {1})"}
_DECIMAL = {"": "({0:f})", "bigquery": "BIGNUMERIC '{0:f}'", "trino": "DECIMAL '{0:f}'"}
_WIDE_INTEGER = {"duckdb": "HUGEINT"}


class Kind(StrEnum):
    INT = "a whole number"
    DECIMAL = "a decimal number"
    FLOAT = "a number"
    BOOL = "true or false"
    DATE = "a date"
    TIMESTAMP = "a timestamp"
    INTERVAL = "an interval"
    STRING = "text"
    NULL = "null"
    """It also stands for a column whose type is not known yet, since it goes with every other."""

    @classmethod
    def of(cls, column_type: str) -> "Kind":
        return cls.__members__.get(column_type.partition("(")[0].upper(), cls.STRING)


NUMBERS = (Kind.INT, Kind.DECIMAL, Kind.FLOAT)
"""The narrowest first."""
TIMES = (Kind.DATE, Kind.TIMESTAMP)


@dataclass(frozen=True)
class Term:
    sql: str
    kind: Kind
    loose: bool = False
    """Whether nobody declared its type, so that text may be read as a number, or a whole number as a code."""
    literal: object = None
    size: str | None = None
    """For the result of floating-point arithmetic, the size of the numbers that went into it."""
    is_wide: bool = False
    selected: str | None = None
    """For a column, what the inner query selects under this name."""


NULL = Term("NULL", Kind.NULL)


def condition(sql: str) -> Term:
    return Term(f"({sql})", Kind.BOOL)


def flag(term: Term) -> str:
    """The term as a value that a query can select, group or choose."""
    return f"CASE WHEN {term.sql} THEN 1 WHEN NOT {term.sql} THEN 0 END" if term.kind is Kind.BOOL else term.sql


def from_flag(sql: str, kind: Kind) -> Term:
    return condition(f"{sql} = 1") if kind is Kind.BOOL else Term(sql, kind)


class Speller:
    """Writes the steps for one engine."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.dialect = engine, engine.dialect

    def cast(self, sql: str, duckdb_type: str) -> str:
        return self.engine.sql(f"CAST({{0}} AS {duckdb_type})", sql)

    def null(self, kind: Kind) -> Term:
        stored = {Kind.STRING: "TEXT", Kind.FLOAT: "DOUBLE"}.get(kind, "BIGINT")
        return from_flag(self.cast("NULL", stored), kind)

    def literal(self, value: object) -> Term:
        match value:
            case bool():
                term = condition(f"1 = {value:d}")
            case str():
                # These two cannot tell a parameter's type from a function that takes several.
                is_vague = self.dialect in ("postgres", "duckdb")
                term = Term(self.cast(bind(value), "TEXT") if is_vague else bind(value), Kind.STRING, loose=True)
            case datetime():
                term = Term(f"({(value - _EPOCH) // timedelta(microseconds=1)})", Kind.TIMESTAMP)
            case date():
                term = Term(self.cast(str((value - _EPOCH.date()).days), "BIGINT"), Kind.DATE)
            case int() if abs(value) < 2**63:
                term = Term(f"({value})", Kind.INT)
            case _:
                term = self._fraction(Decimal(str(value)))
        return replace(term, literal=value)

    def _fraction(self, value: Decimal) -> Term:
        if self.dialect == "sqlite" or len(f"{value:f}") > 30:
            return Term(self.cast(f"{float(value):.17e}", "DOUBLE"), Kind.FLOAT)
        return Term(_DECIMAL.get(self.dialect, _DECIMAL[""]).format(value), Kind.DECIMAL)

    def parse(
        self,
        text: str,
        column_type: str,
        rules: Column | None = None,
        distinct: Callable[[str], Iterable[int]] = lambda _: (),
    ) -> Term:
        """Text as a file's reader would read it, or null."""
        parser = TextParser.of(self.engine, text, column_type, rules or Column())
        value, kind = parser.value(distinct), Kind.of(column_type)
        if kind in TIMES:
            if self.engine is SQLITE:
                # A float has room for the seconds or for their fraction, but not for both.
                value = f"healthcheck_microseconds({value})"
            else:
                value = self.cast(f"FLOOR({value} * {MICROSECONDS['second']})", "BIGINT")
            return Term(value if kind is Kind.TIMESTAMP else self.floor_divide(value, MICROSECONDS["day"]), kind)
        if kind is Kind.DECIMAL and self.dialect == "sqlite":
            return Term(value, Kind.FLOAT)
        if (digits := decimal_digits(column_type)) and self.dialect != "bigquery":
            return Term(f"CAST({value} AS DECIMAL({digits[0]}, {digits[1]}))", kind)
        return from_flag(self.cast(value, "BIGINT") if kind in (Kind.INT, Kind.BOOL) else value, kind)

    def day_number(self, day: str) -> str:
        if template := _DAY_NUMBER.get(self.dialect):
            return template.format(day)
        return self.engine.sql("CAST(DATE_DIFF('day', DATE '1970-01-01', CAST({0} AS DATE)) AS BIGINT)", day)

    def microseconds(self, moment: str) -> str:
        """Of a timestamp that has no zone. Its text is the one form that every engine has to the microsecond."""
        if self.dialect == "duckdb":
            return f"EPOCH_US({moment})"
        text = full_time(self.engine, as_text(self.engine, moment, ColumnKind.TIMESTAMP))
        parts = ((12, 2, MICROSECONDS["hour"]), (15, 2, MICROSECONDS["minute"]), (18, 2, 10**6), (21, 6, 1))
        clock = (f"{self.cast(self.substring(text, at, digits), 'BIGINT')} * {unit}" for at, digits, unit in parts)
        return f"({self.day_number(moment)} * {MICROSECONDS['day']} + {' + '.join(clock)})"

    def with_open_ends(self, stored: str, term: Term) -> Term:
        """Two engines have dates and timestamps that are infinite, and cannot count their days."""
        if self.dialect not in ("duckdb", "postgres"):
            return term
        late, early = (days * (1 if term.kind is Kind.DATE else MICROSECONDS["day"]) for days in _OPEN_ENDS)
        ends = f"WHEN {stored} = 'infinity' THEN {late} WHEN {stored} = '-infinity' THEN {early}"
        return replace(term, sql=f"CASE {ends} ELSE {term.sql} END")

    def date_part(self, part: str, days: str) -> str:
        """The ``year``, ``month`` or ``day``."""
        day = _DAY_AT.get(self.dialect, _DAY_AT[""]).format(days)
        template = _DATE_PART.get(self.dialect, _DATE_PART[""])
        return self.cast(template.format(part.upper(), day, "Y" if part == "year" else part[0]), "BIGINT")

    def add_months(self, days: str, months: int) -> str:
        """A day that the month lacks becomes its last. Engines differ on that, so it is counted out."""
        day = self.date_part("day", days)
        middles = (f"({days} - {day} + {15 + round(later * _DAYS_A_MONTH)})" for later in (months, months + 1))
        before, last = (f"{middle} - {self.date_part('day', middle)}" for middle in middles)
        return f"CASE WHEN {before} + {day} < {last} THEN {before} + {day} ELSE {last} END"

    def remainder(self, number: str, by: str | int) -> str:
        return f"({self.engine.sql('{0} % {1}', number, str(by))})"

    def modulo(self, number: str, by: int) -> str:
        """Never negative."""
        return self.remainder(f"({self.remainder(number, by)} + {by})", by)

    def floor_divide(self, number: str, by: int) -> str:
        return self.cast(f"({number} - {self.modulo(number, by)}) / {by}", "BIGINT")

    def widened(self, term: Term) -> str:
        """An exact number, with room for any sum or product."""
        if term.is_wide or self.dialect == "sqlite":
            return term.sql
        # BigQuery's NUMERIC stays one, with nine places.
        if term.kind is Kind.INT or (term.kind is Kind.DECIMAL and self.dialect == "bigquery"):
            return f"CAST({term.sql} AS {_WIDE_INTEGER.get(self.dialect, self.engine.wide_integer)})"
        # The others widen a decimal by themselves.
        return f"({term.sql} * CAST(1 AS HUGEINT))" if self.dialect == "duckdb" else term.sql

    def slack(self, *terms: Term) -> str:
        return f"({' + '.join(map(size_of, terms))}) * {_ROUNDING}"

    def length(self, text: str) -> str:
        # SQL Server does not count spaces at the end.
        return f"(LEN({text} + '.') - 1)" if self.dialect == "tsql" else self.engine.sql("LENGTH({0})", text)

    def substring(self, text: str, start: str | int, length: str | int) -> str:
        return self.engine.sql("SUBSTRING({0}, {1}, {2})", text, str(start), str(length))

    def filled(self, text: str) -> str:
        """Null in place of empty text, which a file cannot tell from null. Some engines take spaces for empty."""
        if self.dialect in ("mysql", "tsql"):
            return f"CASE WHEN {self.length(text)} > 0 THEN {text} END"
        return text if self.dialect == "oracle" else f"NULLIF({text}, '')"

    def exact(self, term: Term) -> str:
        """A value that equals only the same value. SQL Server pads the shorter text, unless both have an end."""
        if term.kind is not Kind.STRING:
            return flag(term)
        return self.engine.exact_text.format(f"{term.sql} + NCHAR(1)" if self.dialect == "tsql" else term.sql)

    def like(self, text: str, parts: Iterable[str | tuple[str]]) -> str:
        """Each part is text to find as it is, or a wildcard in a tuple. Letter case counts."""

        def pattern(wildcards: dict[str, str], special: str, escaped: str) -> str:
            table = {ord(mark): escaped.format(mark) for mark in special}
            pieces = (p.translate(table) if isinstance(p, str) else wildcards.get(p[0], p[0]) for p in parts)
            return "".join(pieces)

        if self.dialect == "sqlite":
            return f"{text} GLOB {bind(pattern({'%': '*', '_': '?'}, '*?[', '[{}]'))}"
        if self.dialect == "bigquery":  # Its LIKE takes no ESCAPE.
            return self.engine.matches(text, pattern({"%": "(?s:.*)", "_": "(?s:.)"}, r"\.+*?()|[]{}^$", r"\{}"))
        # As bytes, one letter could be several.
        exact = "CONVERT({0} USING utf8mb4) COLLATE utf8mb4_bin" if self.dialect == "mysql" else self.engine.exact_text
        special = "%_![" if self.dialect == "tsql" else "%_!"
        return f"{exact.format(text)} LIKE {bind(pattern({}, special, '!{}'))} ESCAPE '!'"

    def search(self, text: str, pattern: str) -> str:
        """Whether any part of the text matches."""
        engine = self.engine
        if self.dialect == "duckdb":
            return f"REGEXP_MATCHES({text}, {bind(pattern)})"
        if "^" in engine.anchored:
            unanchored = engine.anchored.replace("^", "").removesuffix("$").removesuffix(r"\z")
            return replace(engine, anchored=unanchored).matches(text, pattern)
        return engine.matches(text, f"(.|\n)*({pattern})(.|\n)*")


def size_of(term: Term) -> str:
    return term.size or f"ABS({term.sql})"
