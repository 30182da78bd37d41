"""The structure and schema controls for a source that is a table. One query reads its rows, in its own engine."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple, cast

from airflow_provider_healthcheck.events.results import CheckResult, Control, Finding, FoundColumn, Outcome
from airflow_provider_healthcheck.feeds.declarations.schema import Column, Schema, column_key
from airflow_provider_healthcheck.formats.columns import AMBIGUOUS, mixed_offsets
from airflow_provider_healthcheck.formats.drift import (
    ANY_TYPE,
    always_fits,
    compare_columns,
    expected_columns,
    with_differences,
)
from airflow_provider_healthcheck.formats.types import TEXT, Moment, Number, read_literal, standard_spelling
from airflow_provider_healthcheck.tables.columns import NUMBERS, TIMES, ColumnKind, TableColumn
from airflow_provider_healthcheck.tables.database import sortable_time
from airflow_provider_healthcheck.tables.engines import SQLITE, bind
from airflow_provider_healthcheck.tables.parsing import TextParser, seconds_since_1970
from airflow_provider_healthcheck.tables.rows import Rows, read_measures
from airflow_provider_healthcheck.tables.values import (
    bool_text,
    column_text,
    count_where,
    full_time,
    is_trusted,
)
from airflow_provider_healthcheck.text import counted, quote_name

MISFIT = "TYPE_MISMATCH"


class Test(NamedTuple):
    code: str
    complaint: str
    """Ends a sentence that starts with a number of values."""
    sql: str


class ColumnRules:
    def __init__(self, rows: Rows, column: TableColumn, column_type: str, rules: Column) -> None:
        """``column_type`` is what the values must be readable as."""
        engine = rows.engine
        if column_type in (column.type, "string") and not (rules.pattern or rules.allowed):
            column = column.in_hex()
        self._rows, self._engine, self._column, self._type, self._rules = rows, engine, column, column_type, rules
        self._kind = ColumnKind.__members__.get(column_type.partition("(")[0].upper(), ColumnKind.OTHER)
        self._trusted = is_trusted(engine, column)
        text = column_text(engine, column)
        # As in a file, empty text is no value.
        self._written = text if self._trusted else f"NULLIF({text}, '')"
        standard = standard_spelling(column_type)
        # A stored number or time is in no sender's format, except that SQLite keeps 20270104 as a number.
        is_written = not self._trusted and (column.kind not in NUMBERS or self._kind in TIMES)
        stated = rules.format if is_written and type(standard) is type(standard_spelling(str(rules.type))) else None
        timezone = None if column.kind is ColumnKind.INSTANT and self._trusted else rules.timezone
        as_stored = rules.model_copy(update={"format": stated, "timezone": timezone, "scale": None})
        self._parser = TextParser.of(engine, text, column_type, as_stored)
        proven = always_fits(column.type, column_type) and not engine.loose_types
        self._reads_values = not proven and standard is not TEXT
        """Whether only the values can tell if the column is of its type."""
        self._is_parsed = self._reads_values or bool(timezone and self._kind in TIMES)

    def tests(self) -> Iterator[Test]:
        rules, parser = self._rules, self._parser
        blank = f"({self._written} IS NULL)" if self._trusted else parser.is_blank()
        if self._reads_values:
            yield Test(MISFIT, f"cannot be read as {self._type}", count_where(f"NOT {self._fits()} AND NOT {blank}"))
        spelling = parser.spelling
        may_mix = isinstance(spelling, Moment) and spelling.is_day_alone and not (spelling.timezone or self._trusted)
        if may_mix and self._type == "timestamp":
            zoned = count_where(parser.has_offset(cast(Moment, spelling)))
            yield Test(AMBIGUOUS, "", f"CASE WHEN {zoned} > 0 THEN {count_where(parser.fits())} - {zoned} ELSE 0 END")
        if rules.required:
            yield Test("REQUIRED", "empty, though it is required", count_where(blank))
        if rules.unique:
            value = self._value
            yield Test("UNIQUE", "repeating an earlier one", f"COUNT({value}) - COUNT(DISTINCT {value})")
        if rules.pattern:
            # As in a file, a value that is not text loses its padding, and has no other fault if it does not fit.
            is_read = self._reads_values and not self._trusted
            text = f"CASE WHEN {parser.fits()} THEN {parser.trimmed} END" if is_read else self._written
            unmatched = f"NOT {self._engine.matches(text, rules.pattern)}"
            yield Test("PATTERN", "not matching its pattern", count_where(unmatched))
        if rules.allowed is not None:
            outside = f"{self._value} NOT IN ({', '.join(map(self._literal, rules.allowed))})"
            yield Test("ALLOWED", "not among those allowed", count_where(outside))
        for code, sign, side, limit in (("MIN", "<", "below", rules.min), ("MAX", ">", "above", rules.max)):
            if limit is not None:
                yield Test(code, f"{side} {limit}", count_where(f"{self._value} {sign} {self._literal(limit)}"))

    def _fits(self) -> str:
        if self._trusted and self._column.kind in NUMBERS and self._kind is ColumnKind.INT:
            # As text, a whole number may have an exponent or zeros after its point, which a file's may not.
            value = self._engine.quote(self._column.name)
            # The highest integer is no float, and some engines read the number after it only as one.
            below = f"< {2**63}.0" if self._column.kind is ColumnKind.FLOAT else f"<= {2**63 - 1}"
            # Spark's FLOOR fails on a number that is out of range.
            whole = f"CASE WHEN {value} = FLOOR({value}) THEN 1 ELSE 0 END"
            return f"(CASE WHEN {value} >= {-(2**63)} AND {value} {below} THEN {whole} ELSE 0 END = 1)"
        return self._parser.fits()

    @cached_property
    def _value(self) -> str:
        """The value in a form that compares rightly, or null if it does not fit its type."""
        engine, text = self._engine, self._written
        if self._kind in NUMBERS and self._trusted and self._column.kind in NUMBERS:
            return engine.quote(self._column.name)
        if self._is_parsed:
            return self._parser.value(self._distinct)
        if self._kind is ColumnKind.BOOL:
            return bool_text(text)
        return engine.exact_text.format(full_time(engine, text) if self._kind in TIMES else text)

    def _distinct(self, number: str) -> list[int]:
        found = self._rows.database.fetch(self._rows.select([f"DISTINCT {number}"]))
        return [int(value) for (value,) in found if value is not None]

    def _literal(self, given: object) -> str:
        if self._kind in NUMBERS:
            return f"{Decimal(str(given)):f}"
        if self._kind is ColumnKind.BOOL:
            return f"'{read_literal('bool', given):d}'"
        if self._kind in TIMES:
            moment = cast(datetime, read_literal("timestamp", given, self._rules.timezone))
            in_seconds = self._is_parsed and self._engine is not SQLITE
            return f"{seconds_since_1970(moment):f}" if in_seconds else bind(sortable_time(moment))
        return bind(str(read_literal("string", given)))


class TableReport(NamedTuple):
    results: list[CheckResult]
    rows: int
    sums: dict[str, Decimal]
    """Only for columns that exist and hold nothing but numbers."""
    columns: tuple[FoundColumn, ...]


def check_table(
    rows: Rows, schema: Schema | None, baseline: Sequence[FoundColumn] | None, sums: Sequence[str], allow_empty: bool
) -> TableReport:
    baseline = baseline and _with_types_named(baseline, rows)
    types = {column_key(c.name): c.type for c in expected_columns(baseline, schema) or () if c.type != ANY_TYPE}
    sums = [name for name in sums if rows.find(name)]
    declared = {column_key(name): rules for name, rules in ((schema and schema.columns) or {}).items()}
    numbers = {key: c.format for key, c in declared.items() if isinstance(standard_spelling(str(c.type)), Number)}
    tests = _plan_tests(rows, declared, types)
    measuring = rows.measuring(sums, numbers)
    answer = rows.aggregate([*measuring, *(test.sql for _, test in tests)])
    measures, counts = read_measures(sums, answer[: len(measuring)]), answer[len(measuring) :]
    findings = [_finding(name, test, int(count)) for (name, test), count in zip(tests, counts, strict=True) if count]
    found = tuple(FoundColumn(name=c.name, type=_type_of(rows, c, types.get(column_key(c.name)))) for c in rows.columns)
    read = {name for name, test in tests if test.code == MISFIT} - {f.column for f in findings if f.code == MISFIT}
    drift = compare_columns(baseline, found, schema, fitting=read)
    if findings:
        failed = {"outcome": Outcome.FAILED, "findings": (*findings, *drift.findings)}
        drift = with_differences(drift.model_copy(update=failed))
    totals = {name: total.amount for name, total in measures.totals.items() if not total.not_numbers}
    return TableReport([_judge_structure(rows, measures.rows, allow_empty), drift], measures.rows, totals, found)


def _with_types_named(baseline: Sequence[FoundColumn], rows: Rows) -> list[FoundColumn]:
    """A stored baseline may hold a driver's code for a type. It stands for the type that the column has now."""
    if rows.engine.dialect not in ("tsql", "oracle"):
        return list(baseline)
    now = ((c, rows.find(c.name) if c.type.startswith(("type ", "<")) else None) for c in baseline)
    return [c.model_copy(update={"type": found.type}) if found else c for c, found in now]


def _plan_tests(rows: Rows, declared: dict[str, Column], types: dict[str, str]) -> list[tuple[str, Test]]:
    tests = []
    for column in rows.columns:
        key = column_key(column.name)
        if key in types or key in declared:
            rules = declared.get(key) or Column()
            read_as = types.get(key) or rules.type_for_rules or column.type
            tests += [(column.name, test) for test in ColumnRules(rows, column, read_as, rules).tests()]
    return tests


def _type_of(rows: Rows, column: TableColumn, expected: str | None) -> str:
    """The expected type, where the engine has no way to state it and the values have the last word."""
    if (
        expected
        and rows.engine.loose_types
        and (column.kind is ColumnKind.OTHER or expected not in ("int", "float", "string"))
    ):
        return expected
    return expected if expected and column.type == expected.partition("(")[0] else column.type


def _finding(column: str, test: Test, count: int) -> Finding:
    message = f"Column {quote_name(column)}: {count:,} value(s) {test.complaint}. Have them corrected in the table."
    message = str(mixed_offsets(column)) if test.code == AMBIGUOUS else message
    return Finding(control=Control.SCHEMA, code=test.code, column=column, message=message)


def _judge_structure(rows: Rows, count: int, allow_empty: bool) -> CheckResult:
    message = f"{rows.label} has no rows for this slot. Check its load, or set allow_empty to true."
    findings = (
        () if count or allow_empty else (Finding(control=Control.STRUCTURE, code="EMPTY_TABLE", message=message),)
    )
    return CheckResult(
        control=Control.STRUCTURE,
        outcome=Outcome.FAILED if findings else Outcome.PASSED,
        expected="a table that can be read" if allow_empty else "a table with rows",
        found=counted(count),
        findings=findings,
        rows=count,
    )
