"""An expression in DuckDB's SQL as one engine's SQL, with the same meaning."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import lru_cache, reduce
from typing import NamedTuple

from sqlglot import exp

from airflow_provider_healthcheck.content.declared.operations import KindError, Operations
from airflow_provider_healthcheck.content.declared.syntax import ExpressionError, columns_in, is_slot_date, parse, show
from airflow_provider_healthcheck.content.declared.terms import (
    MICROSECONDS,
    NULL,
    NUMBERS,
    TIMES,
    Kind,
    Term,
    condition,
    flag,
)
from airflow_provider_healthcheck.feeds.declarations.schema import check_pattern, column_key
from airflow_provider_healthcheck.tables.columns import ColumnKind, typed_column
from airflow_provider_healthcheck.tables.engines import DUCKDB, SQLITE, Engine
from airflow_provider_healthcheck.tables.values import count_where

_COMPARISONS: dict[type, str] = {exp.EQ: "=", exp.NEQ: "<>", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">="}
_EMPTINESS = {(">", "0"): "<>", (">=", "1"): "<>", ("<>", "0"): "<>", ("=", "0"): "="}
"""The tests of a length that only ask whether text is empty. Its length is null then, which would pass."""
_ARITHMETIC: dict[type, str] = {exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.Mod: "%"}
_PARTS: dict[type, str] = {exp.Year: "year", exp.Month: "month", exp.Day: "day", exp.Hour: "hour"}
_PARTS |= {exp.DayOfWeek: "dow", exp.DayOfWeekIso: "isodow"}
_SPANS = MICROSECONDS | {"week": 7 * MICROSECONDS["day"]}
_MONTHS = {"month": 1, "year": 12}
_LONGEST_SQL = 500_000
_MOST_PLACES = 18


class Translated(NamedTuple):
    sql: str
    """For ``expect``, the condition that a bad row meets. For a measure, the aggregate."""
    misfit: str | None
    """The condition that a row meets if its text cannot be read as what the expression needs."""


class Surroundings(NamedTuple):
    """What an expression can see."""

    engine: Engine
    slot_date: date
    column: Callable[[str, list[str]], Term]
    """Gives a column's term, and adds to the list any condition under which its text is not a value."""
    select: Callable[[str], str] = str


def translate(text: str, scope: Surroundings, *, is_measure: bool) -> Translated:
    translator = _Translator(scope, is_measure)
    misfits = translator.misfits
    try:
        term = translator.term(parse(text))
        term = translator.number(term) if is_measure else translator.to(term, Kind.BOOL)
    except KindError:
        needed = (
            "a number, as avg(amount) or slot_date - max(day) is" if is_measure else "a condition, as amount > 0 is"
        )
        raise ExpressionError(f"It is {term.kind}, and must be {needed}.") from None
    except RecursionError:
        raise ExpressionError("It is nested too deeply. Make it several checks.") from None
    misfit = f"({' OR '.join(dict.fromkeys(misfits))})" if misfits else None
    if is_measure:
        # Without an aggregate, a query would give a row for each row.
        return Translated("MAX(NULLIF(1, 1))" if term.kind is Kind.NULL else term.sql, misfit)
    misfit = misfit and f"({misfit} AND {flag(term)} IS NULL)"
    return Translated(f"(NOT {term.sql} OR {misfit})" if misfit else f"(NOT {term.sql})", misfit)


@lru_cache(maxsize=4096)
def try_out(text: str, is_measure: bool, types: tuple[tuple[str, str], ...] = ()) -> None:
    """Raises ``ExpressionError`` for all that is wrong whatever the rows are. ``types`` are by column key."""
    known: Mapping[str, Term] = {key: Term("c", Kind.of(name)) for key, name in types}
    if is_measure and not parse(text).find(exp.AggFunc):
        raise ExpressionError("A measure needs count, count_if, sum, avg, min or max. For each row, use expect.")
    if not (is_measure or columns_in(text)):
        raise ExpressionError("It names no column, so every row would get the same answer.")
    scope = Surroundings(DUCKDB, date(2027, 3, 2), lambda name, _: known.get(column_key(name), NULL))
    translate(text, scope, is_measure=is_measure)


class _Translator(Operations):
    def __init__(self, scope: Surroundings, is_measure: bool) -> None:
        super().__init__(scope.engine, scope.select, [])
        self._scope, self._sees_rows = scope, not is_measure

    def term(self, node: exp.Expr) -> Term:
        try:
            found = self._logic(node) or self._value(node) or self._numeric(node) or self._text(node)
            found = found or self._temporal(node) or self._aggregate(node)
        except KindError as error:
            raise ExpressionError(f"{show(node)} {error}.") from None
        if len(found.sql) > _LONGEST_SQL:
            raise RecursionError
        return found

    def _as(self, node: exp.Expr, kind: Kind) -> str:
        return self.to(self.term(node), kind).sql

    def _logic(self, node: exp.Expr) -> Term | None:
        match node:
            case exp.And() | exp.Or():
                return condition(f" {node.key.upper()} ".join(self._as(part, Kind.BOOL) for part in node.flatten()))
            case exp.Not():
                return condition(f"NOT {self._as(node.this, Kind.BOOL)}")
            case exp.Is():
                is_null = isinstance(node.expression, exp.Null)
                this = self.term(node.this)
                same = condition(f"{flag(this)} IS NULL") if is_null else self._same(this, self.term(node.expression))
                return _negated(same, node.args.get("negate"))
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                same = self._same(self.term(node.this), self.term(node.expression))
                return _negated(same, isinstance(node, exp.NullSafeNEQ))
            case exp.Between():
                this, low, high = (self.term(node.args[part]) for part in ("this", "low", "high"))
                return condition(f"{self.compare('>=', this, low).sql} AND {self.compare('<=', this, high).sql}")
            case exp.In():
                return self._among(node)
        if (sign := _COMPARISONS.get(type(node))) is None:
            return None
        _refuse_null(node.this, node.expression)
        if isinstance(node.this, exp.Length) and (sign_for_text := _EMPTINESS.get((sign, node.expression.sql()))):
            return self.compare(sign_for_text, self.to(self.term(node.this.this), Kind.STRING), self.literal(""))
        return self.compare(sign, self.term(node.this), self.term(node.expression))

    def _same(self, one: Term, other: Term) -> Term:
        both_null = f"{flag(one)} IS NULL AND {flag(other)} IS NULL"
        return condition(f"CASE WHEN {self.compare('=', one, other).sql} OR {both_null} THEN 1 ELSE 0 END = 1")

    def _among(self, node: exp.In) -> Term:
        if not node.expressions:
            raise KindError("has an empty list")
        _refuse_null(*node.expressions)
        given = [self.term(part) for part in (node.this, *node.expressions)]
        if given[0].kind is Kind.NULL or any(term.size or term.literal == "" for term in given):
            return condition(" OR ".join(self.compare("=", given[0], other).sql for other in given[1:]))
        this, *others = map(self.exact, self.alike(given))
        return condition(f"{this} IN ({', '.join(others)})")

    def _value(self, node: exp.Expr) -> Term | None:
        match node:
            case exp.Paren():
                return self.term(node.this)
            case exp.Null():
                return NULL
            case exp.Boolean():
                return self.literal(node.this)
            case exp.Literal() if node.is_string:
                return self.literal(node.this)
            case exp.Literal():
                return self.literal(_read_number(node.this))
            case exp.Column() if is_slot_date(node):
                return self.literal(self._scope.slot_date)
            case exp.Column() if self._sees_rows:
                return self._scope.column(node.name, self.misfits)
            case exp.Column():
                raise KindError("must be inside count, count_if, sum, avg, min or max")
            case exp.Case():
                this = node.this and self.term(node.this)
                pairs = [(self.term(each.this), self.term(each.args["true"])) for each in node.args["ifs"]]
                branches = [(self.compare("=", this, test) if this else test, value) for test, value in pairs]
                return self.choose(branches, self.term(node.args.get("default") or exp.Null()))
            case exp.If():
                test, value, other = (
                    self.term(node.args.get(part) or exp.Null()) for part in ("this", "true", "false")
                )
                return self.choose([(test, value)], other)
            case exp.Nullif():
                this = self.term(node.this)
                return self.choose([(self.compare("=", this, self.term(node.expression)), NULL)], this)
            case exp.Coalesce() if not node.expressions:
                return self.term(node.this)
            case exp.Coalesce():
                values = self.alike(given := [self.term(part) for part in (node.this, *node.expressions)])
                return self.one_of(f"COALESCE({', '.join(map(flag, values))})", values, given)
            case exp.Least() | exp.Greatest():
                return self._extreme(node)
            case exp.Cast():
                return self._cast(node)
        return None

    def _extreme(self, node: exp.Expr) -> Term:
        """Nulls are left out, which not every engine does by itself."""

        def pick(one: Term, other: Term) -> Term:
            wins = self.compare("<=" if isinstance(node, exp.Least) else ">=", one, other)
            return self.choose([(condition(f"{wins.sql} OR {flag(other)} IS NULL"), one)], other)

        return reduce(pick, map(self.term, (node.this, *node.expressions)))

    def _cast(self, node: exp.Cast) -> Term:
        term, target = self.term(node.this), typed_column("", node.to.sql("duckdb").lower(), "duckdb")
        if target.kind is ColumnKind.OTHER:
            raise KindError("names a type that checks do not have")
        # DuckDB's own digits for a decimal that states none.
        name = "decimal(18,3)" if target.type == "decimal" else target.type
        kind = Kind.of(name)
        if term.kind is Kind.STRING and kind is not Kind.STRING:
            return self.read(term, name, strict=not isinstance(node, exp.TryCast))
        if term.kind is Kind.BOOL and kind in NUMBERS:
            term = Term(flag(term), Kind.INT)
        if kind is Kind.DATE:
            return self.day(term)
        if kind in (Kind.INT, Kind.DECIMAL) and term.kind in NUMBERS[1:]:
            rounded = self.round(term, 0 if kind is Kind.INT else (target.digits or (18, 3))[1])
            return Term(self.widened(Term(rounded.sql, kind)), kind, is_wide=True) if kind is Kind.INT else rounded
        return replace(self.to(term, kind), loose=False)

    def _numeric(self, node: exp.Expr) -> Term | None:
        match node:
            case exp.Neg():
                if (term := self.number(self.term(node.this))).literal is not None:
                    return self.literal(-term.literal)  # type: ignore[operator]
                return self.calculate("-", self.literal(0), term)
            case exp.Abs():
                term = self.term(node.this)
                term = term if term.kind is Kind.INTERVAL else self.number(term)
                number = self.widened(term) if term.kind is Kind.INT else term.sql
                return term if term.kind is Kind.NULL else Term(f"ABS({number})", term.kind, size=term.size)
            case exp.Round():
                return self.round(self.term(node.this), _whole(node.args.get("decimals"), 0, _MOST_PLACES, default=0))
            case exp.Floor() | exp.Ceil():
                term, sign = self.number(self.term(node.this)), "-" if isinstance(node, exp.Ceil) else ""
                if term.kind is Kind.FLOAT:
                    return Term(f"({sign}{self.floor(f'({sign}{term.sql} + {self.slack(term)})')})", term.kind)
                return Term(f"({sign}FLOOR({sign}{term.sql}))", term.kind) if term.kind is Kind.DECIMAL else term
            case exp.Add() | exp.Sub() if isinstance(node.expression, exp.Interval):
                count, unit = _read_interval(node.expression)
                if unit in _MONTHS:
                    months = count * _MONTHS[unit] * (1 if isinstance(node, exp.Add) else -1)
                    return self.months_later(self.term(node.this), months)
        operator = _ARITHMETIC.get(type(node))
        return self.calculate(operator, self.term(node.this), self.term(node.expression)) if operator else None

    def _text(self, node: exp.Expr) -> Term | None:
        def text(part: exp.Expr | None = None) -> str:
            return self._as(part or node.this, Kind.STRING)

        match node:
            case exp.Length():
                return Term(self.length(text()), Kind.INT)
            case exp.Concat():
                # Unlike ||, it leaves nulls out.
                pieces = (f"COALESCE({text(part)}, {self.literal('').sql})" for part in node.expressions)
                sql = reduce(lambda one, other: f"({self.engine.sql('{0} || {1}', one, other)})", pieces)
            case exp.Like() | exp.ILike():
                this, pattern = text(), _words(node.expression)
                if isinstance(node, exp.ILike):
                    this, pattern = self._recased("lower", this), pattern.lower()
                parts = [(part,) if part in ("%", "_") else part for part in re.split("([%_])", pattern)]
                return _negated(condition(self.like(this, parts)), node.args.get("negate"))
            case exp.StartsWith() | exp.EndsWith() | exp.Contains():
                before, after = ([] if isinstance(node, end) else [("%",)] for end in (exp.StartsWith, exp.EndsWith))
                return condition(self.like(text(), [*before, _words(node.expression), *after]))
            case exp.RegexpLike() | exp.RegexpFullMatch():
                try:
                    pattern = check_pattern(_words(node.expression))
                except ValueError as error:
                    raise ExpressionError(str(error)) from None
                # In DuckDB, ~ must match the whole text. SQLGlot reads it as the function, but gives it no name.
                is_part = isinstance(node, exp.RegexpLike) and "start" in node.meta
                return condition((self.search if is_part else self.engine.matches)(text(), pattern))
            case exp.Lower() | exp.Upper():
                sql = self._recased(node.key, text())
            case exp.Trim():
                name = {"LEADING": "LTRIM", "TRAILING": "RTRIM"}.get(node.args.get("position", ""), "TRIM")
                # These two would take other white space too.
                sql = f"{name}({text()}, ' ')" if self.dialect in ("duckdb", "bigquery") else f"{name}({text()})"
            case exp.Substring():
                start, count = _whole(node.args.get("start"), 1), _whole(node.args.get("length"), 0, default=10**6)
                sql = self.substring(text(), start, count)
            case exp.Left():
                sql = self.substring(text(), 1, _whole(node.expression, 0))
            case exp.Right():
                length, count = self.length(this := text()), _whole(node.expression, 0)
                sql = self.substring(
                    this, f"CASE WHEN {length} > {count} THEN {length} - {count - 1} ELSE 1 END", count
                )
            case exp.Replace():
                this = self.engine.exact_text.format(text()) if self.dialect == "tsql" else text()
                old, new = (self.literal(_words(node.args.get(part))).sql for part in ("expression", "replacement"))
                sql = f"REPLACE({this}, {old}, {new})" if _words(node.expression) else this
            case exp.DPipe():
                one, other = text(), text(node.expression)
                sql = f"({self.engine.sql('{0} || {1}', one, other)})"
                if self.dialect == "oracle":  # It takes null for empty text.
                    sql = f"CASE WHEN {one} IS NOT NULL AND {other} IS NOT NULL THEN {sql} END"
            case _:
                return None
        return Term(sql, Kind.STRING)

    def _recased(self, case: str, text: str) -> str:
        """SQLite's own functions know only ASCII."""
        return f"{'healthcheck_' * (self.engine is SQLITE)}{case}({text})"

    def _temporal(self, node: exp.Expr) -> Term | None:
        match node:
            case exp.Interval():
                count, unit = _read_interval(node)
                if unit not in _SPANS:
                    raise KindError("has no fixed length, so it can only be added to a date or taken from one")
                return Term(f"({count * _SPANS[unit]})", Kind.INTERVAL)
            case exp.Date():
                return self.day(self.term(node.this))
            case exp.DateAdd():
                span, counted_in = node.expression.copy(), node.args.get("unit")
                span = exp.Interval(this=span, unit=counted_in.copy()) if counted_in else span
                return self.term(exp.Add(this=node.this.copy(), expression=span))
            case exp.DateTrunc() | exp.TimestampTrunc():
                return self._start_of(node.text("unit").lower(), self.day(self.term(node.this)))
            case exp.Extract():
                return Term(self._part(node.name.lower(), self.term(node.expression)), Kind.INT)
            case exp.DateDiff():
                unit = node.text("unit").lower().removesuffix("s")
                end, start = (self._counted_in(unit, self.term(part)) for part in (node.this, node.expression))
                return Term(f"({end} - {start})", Kind.INT)
        part = _PARTS.get(type(node))
        return Term(self._part(part, self.term(node.this)), Kind.INT) if part else None

    def _part(self, part: str, time: Term) -> str:
        match part:
            case "year" | "month" | "day":
                return self.date_part(part, self.day(time).sql)
            case "hour":
                return self.modulo(self._counted_in(part, time), 24)
            case "dow":
                return self.modulo(f"({self.day(time).sql} + 4)", 7)
            case "isodow":
                return f"({self.modulo(f'({self.day(time).sql} + 3)', 7)} + 1)"
        raise KindError("can take only the year, month, day, hour, dow or isodow")

    def _start_of(self, unit: str, day: Term) -> Term:
        if unit not in ("day", "week", "month"):
            raise KindError("can give only the start of a day, a week or a month")
        place = {"day": "1", "week": self._part("isodow", day), "month": self._part("day", day)}[unit]
        return Term(f"({day.sql} - {place} + 1)", Kind.DATE)

    def _counted_in(self, unit: str, time: Term) -> str:
        """How many of the unit's boundaries lie before the time."""
        if unit in _MONTHS:
            year = self._part("year", time)
            return year if unit == "year" else f"({year} * 12 + {self._part('month', time)})"
        if unit not in MICROSECONDS:
            raise KindError(f"can count only in {', '.join([*MICROSECONDS, *_MONTHS])}")
        if unit == "day":
            return self.day(time).sql
        return self.floor_divide(self.to(time, Kind.TIMESTAMP).sql, MICROSECONDS[unit])

    def _aggregate(self, node: exp.Expr) -> Term:
        call, where = (node.this, node.expression.this) if isinstance(node, exp.Filter) else (node, None)
        if not isinstance(call, exp.AggFunc):
            raise KindError("cannot be used here")
        if self._sees_rows:
            raise KindError("is about all the rows, so it belongs in a measure, and not inside another of its kind")
        given, is_distinct = call.this, isinstance(call, exp.Count) and isinstance(call.this, exp.Distinct)
        if is_distinct and len(given.expressions) == 1:
            given = given.expressions[0]
        self._sees_rows = True
        is_every_row = isinstance(call, exp.Count) and (given is None or isinstance(given, exp.Star))
        term = self.literal(1) if is_every_row else self.term(given)
        term = self.choose([(self.term(where), term)]) if where else term
        self._sees_rows = False
        if isinstance(call, exp.CountIf):
            return Term(count_where(self.to(term, Kind.BOOL).sql), Kind.INT)
        if isinstance(call, exp.Count):
            value = self.exact(self.null(Kind.INT) if term.kind is Kind.NULL else term)
            return Term(f"COUNT({'DISTINCT ' * is_distinct}{value})", Kind.INT)
        if isinstance(call, exp.Min | exp.Max):
            term = term if term.kind in (*TIMES, Kind.INTERVAL) else self.number(term)
            return NULL if term.kind is Kind.NULL else Term(f"{call.key.upper()}({term.sql})", term.kind)
        term = Term(flag(term), Kind.INT) if term.kind is Kind.BOOL else self.number(term)
        if term.kind is Kind.NULL:
            return NULL
        if term.kind is Kind.FLOAT or self.dialect == "sqlite":
            # SQLite's sum of integers overflows. Floats are added in any order, so a total has less precision.
            value = self.to(term, Kind.FLOAT).sql
            total = Term(f"SUM({value})", Kind.FLOAT, size=f"(SUM(ABS({value})) * 1000)")
        else:
            total = Term(f"SUM({term.sql if self.dialect == 'duckdb' else self.widened(term)})", term.kind)
        return total if isinstance(call, exp.Sum) else self.calculate("/", total, Term(f"COUNT({term.sql})", Kind.INT))


def _negated(term: Term, negate: object) -> Term:
    return condition(f"NOT {term.sql}") if negate else term


def _refuse_null(*nodes: exp.Expr) -> None:
    if any(isinstance(node.unnest(), exp.Null) for node in nodes):
        raise KindError("compares with null, so it could not be false. Write is null or is not null")


def _read_number(text: str) -> int | Decimal:
    if not re.fullmatch(r"[0-9.]{1,40}(e[+-]?[0-9]{1,2})?", digits := text.replace("_", "").lower()):
        raise KindError("is not a number that checks can hold")
    return int(digits) if digits.isdecimal() else Decimal(digits)


def _whole(node: exp.Expr | None, least: int, most: int = 10**6, default: int | None = None) -> int:
    if node is None and default is not None:
        return default
    if not (isinstance(node, exp.Literal) and node.is_int and least <= int(node.this) <= most):
        raise KindError(f"needs a whole number from {least} to {most:,}, written out")
    return int(node.this)


def _words(node: exp.Expr | None) -> str:
    if not (node and node.is_string):
        raise KindError("needs text in single quotes after its first value")
    return node.name


def _read_interval(node: exp.Interval) -> tuple[int, str]:
    unit = node.text("unit").lower().removesuffix("s")
    if not (
        isinstance(node.this, exp.Literal) and re.fullmatch("-?[0-9]{1,4}", node.name) and unit in _SPANS | _MONTHS
    ):
        raise KindError(f"needs an interval of up to 9999 of one unit: {', '.join(_SPANS | _MONTHS)}")
    return int(node.name), unit
