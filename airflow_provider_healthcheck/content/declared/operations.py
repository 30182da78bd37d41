"""Which kinds of value go together, and how they are compared and worked with."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date
from decimal import Decimal

from airflow_provider_healthcheck.content.declared.terms import (
    MICROSECONDS,
    NULL,
    NUMBERS,
    TIMES,
    Kind,
    Speller,
    Term,
    condition,
    flag,
    from_flag,
    size_of,
)
from airflow_provider_healthcheck.formats.types import read_literal
from airflow_provider_healthcheck.tables.columns import ColumnKind
from airflow_provider_healthcheck.tables.engines import Engine
from airflow_provider_healthcheck.tables.values import as_text

_DAY = MICROSECONDS["day"]
_DAY_OR_MONTH_FIRST = "[0-9]{1,2}[/.-][0-9]{1,2}[/.-][0-9]{4}.*"
_READ_AS = {Kind.INT: "int", Kind.FLOAT: "float", Kind.BOOL: "bool", Kind.DATE: "date", Kind.TIMESTAMP: "timestamp"}


class KindError(Exception):
    """Ends a sentence that starts with the part of the expression which is wrong."""


class Operations(Speller):
    def __init__(self, engine: Engine, select: Callable[[str], str], misfits: list[str]) -> None:
        """``select`` names an expression in the inner query."""
        super().__init__(engine)
        self._select, self.misfits = select, misfits
        """Conditions for the rows in which some text could not be read as what the expression needs."""

    def to(self, term: Term, kind: Kind) -> Term:
        """The same value as a wider kind, or undeclared text as whatever is needed."""
        if term.kind is kind:
            return term
        if term.kind is Kind.NULL:
            return self.null(kind)
        if term.kind is Kind.STRING and term.loose and kind is not Kind.INTERVAL:
            read = self.read(term, _READ_AS.get(kind, "float"))
            return read if read.kind not in NUMBERS or term.literal is None else self.literal(_number(term.literal))
        match term.kind, kind:
            case Kind.INT, Kind.DECIMAL:
                return replace(term, kind=kind)
            case Kind.INT | Kind.DECIMAL, Kind.FLOAT:
                return Term(self.cast(term.sql, "DOUBLE"), kind, literal=term.literal)
            case Kind.DATE, Kind.TIMESTAMP:
                return Term(f"({term.sql} * {_DAY})", kind)
            case Kind.INT, Kind.STRING:
                return Term(as_text(self.engine, term.sql, ColumnKind.INT), kind)
        raise KindError(f"has {term.kind} where it needs {kind}")

    def read(self, text: Term, column_type: str, *, strict: bool = True) -> Term:
        if text.literal is not None:
            try:
                return self.literal(read_literal(column_type, text.literal))
            except ValueError:
                advice = ". Write dates as '2027-01-31', and a column's name without single quotes"
                raise KindError(f"has {text.literal!r} where it needs {Kind.of(column_type)}{advice}") from None
        value = self.parse(text.selected or text.sql, column_type)
        if text.selected:  # The SQL that reads text is long, and the expression may repeat it many times.
            value = from_flag(self._select(flag(value)), value.kind)
        if strict:
            self.misfits.append(f"({text.sql} IS NOT NULL AND {flag(value)} IS NULL)")
        return value

    def number(self, term: Term) -> Term:
        return term if term.kind in (*NUMBERS, Kind.NULL) else self.to(term, Kind.FLOAT)

    def time(self, term: Term) -> Term:
        if term.kind is Kind.STRING and term.literal is not None:
            with suppress(KindError):
                return self.to(term, Kind.DATE)
        return term if term.kind in (*TIMES, Kind.NULL) else self.to(term, Kind.TIMESTAMP)

    def day(self, term: Term) -> Term:
        if (term := self.time(term)).kind is Kind.TIMESTAMP:
            return Term(self.floor_divide(term.sql, _DAY), Kind.DATE)
        return self.to(term, Kind.DATE)

    def alike(self, terms: Sequence[Term]) -> list[Term]:
        """As the one kind that holds them all."""
        firm = {term.kind for term in terms if not (term.kind is Kind.STRING and term.loose)} - {Kind.NULL}
        if firm == {Kind.INT} and any(map(_is_a_word, terms)) and all(t.loose for t in terms if t.kind is Kind.INT):
            firm = {Kind.STRING}  # Codes that happen to be all digits today.
        if firm and firm <= {*NUMBERS}:
            terms = list(map(self.number, terms))
        elif firm and firm <= {*TIMES}:
            terms = list(map(self.time, terms))
        elif firm == {Kind.STRING, Kind.INT} and all(term.loose for term in terms if term.kind is Kind.INT):
            firm = {Kind.STRING}
        elif len(firm) > 1:
            raise KindError(f"mixes {' with '.join(sorted(firm))}")
        kinds = {term.kind for term in terms} - {Kind.NULL}
        widest = [kind for kind in (*NUMBERS, *TIMES) if kind in kinds and kinds <= {*NUMBERS, *TIMES}]
        kind = widest[-1] if widest and firm != {Kind.STRING} else min(firm or kinds or {Kind.NULL})
        return [self.to(term, kind) for term in terms]

    def compare(self, sign: str, left: Term, right: Term) -> Term:
        is_equality, kinds = sign in ("=", "<>"), {left.kind, right.kind}
        if is_equality and "" in (left.literal, right.literal):
            # Empty text is null, so this would otherwise hold for the very rows that it is meant to find.
            other = right if left.literal == "" else left
            filled = self.filled(other.sql) if other.kind is Kind.STRING else flag(other)
            return condition(f"{filled} IS {'NULL' if sign == '=' else 'NOT NULL'}")
        if Kind.NULL in kinds:
            return self.null(Kind.BOOL)
        if all(term.loose and term.literal is None for term in (left, right)):
            if is_equality and kinds == {Kind.INT, Kind.STRING}:
                left, right = self.to(left, Kind.STRING), self.to(right, Kind.STRING)
            elif not is_equality and kinds == {Kind.STRING} and self.engine.regex:
                return self._order_unknown(sign, left, right)
        left, right = self.alike([left, right])
        if not (left.size or right.size):
            return condition(f"{self.exact(left)} {sign} {self.exact(right)}")
        gap, slack = f"{left.sql} - {right.sql}", self.slack(left, right)
        if is_equality:
            return condition(f"ABS({gap}) {'<=' if sign == '=' else '>'} {slack}")
        return condition(f"{gap} {sign} {'' if sign in ('<=', '>') else '-'}{slack}")

    def _order_unknown(self, sign: str, left: Term, right: Term) -> Term:
        """Two columns of undeclared text. As text, 9 would come after 10, and 02/01 after 01/02."""
        one, other = (self.read(term, "float", strict=False) for term in (left, right))
        unclear = " OR ".join(self.engine.matches(term.sql, _DAY_OR_MONTH_FIRST) for term in (left, right))
        unclear = f"({unclear} OR {one.sql} IS NOT NULL OR {other.sql} IS NOT NULL)"
        self.misfits.append(f"({left.sql} IS NOT NULL AND {right.sql} IS NOT NULL AND {unclear})")
        as_numbers, as_texts = (flag(self.compare(sign, *pair)) for pair in ((one, other), (_firm(left), _firm(right))))
        return from_flag(f"CASE WHEN {unclear} THEN {as_numbers} ELSE {as_texts} END", Kind.BOOL)

    def choose(self, branches: Sequence[tuple[Term, Term]], otherwise: Term = NULL) -> Term:
        *values, last = self.alike([*(value for _, value in branches), otherwise])
        tests = [self.to(test, Kind.BOOL).sql for test, _ in branches]
        cases = " ".join(f"WHEN {test} THEN {flag(value)}" for test, value in zip(tests, values, strict=True))
        return self.one_of(
            f"CASE {cases} ELSE {flag(last)} END", [*values, last], [otherwise, *(v for _, v in branches)]
        )

    def one_of(self, sql: str, values: Sequence[Term], given: Sequence[Term]) -> Term:
        """``sql`` picks among ``values``, which are ``given`` made alike."""
        if values[0].kind is Kind.NULL:
            return NULL
        sizes = [f"COALESCE({value.size}, 0)" for value in values if value.size]
        loose = all(term.loose or term.kind is Kind.NULL for term in given)
        return replace(from_flag(sql, values[0].kind), loose=loose, size=f"({' + '.join(sizes)})" if sizes else None)

    def calculate(self, sign: str, left: Term, right: Term) -> Term:
        """Dividing by zero gives null."""
        kinds = {left.kind, right.kind}
        if Kind.NULL in kinds:
            return NULL
        if sign in "+-" and kinds & {*TIMES, Kind.INTERVAL}:
            return self._move(sign, left, right)
        if sign == "%":
            left, right = self.to(left, Kind.INT), self.to(right, Kind.INT)
            return Term(self.remainder(left.sql, f"NULLIF({right.sql}, 0)"), Kind.INT)
        left, right = self.alike([self.number(left), self.number(right)])
        if left.kind is not Kind.FLOAT and sign != "/":
            return Term(f"({self.widened(left)} {sign} {right.sql})", left.kind, is_wide=True)
        left, right = self.to(left, Kind.FLOAT), self.to(right, Kind.FLOAT)
        if sign == "/":
            divisor = f"NULLIF({right.sql}, 0)"
            return Term(f"({left.sql} / {divisor})", Kind.FLOAT, size=f"({size_of(left)} / ABS({divisor}))")
        size = f"({size_of(left)} {'*' if sign == '*' else '+'} {size_of(right)})"
        return Term(f"({left.sql} {sign} {right.sql})", Kind.FLOAT, size=size)

    def _move(self, sign: str, left: Term, right: Term) -> Term:
        if sign == "+" and left.kind in (Kind.INT, Kind.INTERVAL) and right.kind is not Kind.INTERVAL:
            left, right = right, left
        if left.kind is Kind.DATE and (right.kind is Kind.INT or (sign == "+" and right.kind is Kind.STRING)):
            return Term(f"({left.sql} {sign} {self.cast(self.to(right, Kind.INT).sql, 'BIGINT')})", Kind.DATE)
        if right.kind is Kind.INTERVAL:
            left = left if left.kind is Kind.INTERVAL else self.to(left, Kind.TIMESTAMP)
            return Term(f"({left.sql} {sign} {right.sql})", left.kind)
        if sign == "+" or right.kind in NUMBERS:
            raise KindError(f"cannot work out {left.kind} {sign} {right.kind}. Use an interval, as in interval 2 hour")
        kind = Kind.TIMESTAMP if Kind.TIMESTAMP in (left.kind, right.kind) else Kind.DATE
        gap = f"({self.to(left, kind).sql} - {self.to(right, kind).sql})"
        return Term(gap, Kind.INT if kind is Kind.DATE else Kind.INTERVAL)

    def months_later(self, term: Term, months: int) -> Term:
        if (term := self.time(term)).kind is Kind.NULL:
            return NULL
        day = self.day(term)
        if isinstance(term.literal, date) and term.kind is Kind.DATE:
            from pendulum import Date

            return self.literal(Date.fromordinal(term.literal.toordinal()).add(months=months))
        moved = f"({self.add_months(day.sql, months)})"
        return Term(moved if day is term else f"({moved} * {_DAY} + {self.modulo(term.sql, _DAY)})", term.kind)

    def round(self, term: Term, places: int) -> Term:
        """A half goes away from zero, also where a float falls just short of it."""
        if (term := self.number(term)).kind in (Kind.NULL, Kind.INT):
            return term
        if term.kind is Kind.DECIMAL:
            return Term(f"ROUND({self.widened(term)}, {places})", term.kind)
        scale = self.cast(str(10**places), "DOUBLE")
        whole = self.floor(f"(ABS({term.sql}) + {self.slack(term)}) * {scale} + 0.5")
        return Term(f"(SIGN({term.sql}) * {whole} / {scale})", term.kind)

    def floor(self, number: str) -> str:
        """Of a float. Spark's gives an integer, which has less room."""
        return f"({number} - PMOD({number}, 1))" if self.dialect == "spark" else f"FLOOR({number})"


def _firm(term: Term) -> Term:
    return replace(term, loose=False)


def _number(text: object) -> int | Decimal:
    number = Decimal(str(text))
    return int(number) if str(text).strip().lstrip("+-").isdecimal() else number


def _is_a_word(term: Term) -> bool:
    """Whether it is a text literal that no whole number is spelt as."""
    if not isinstance(term.literal, str):
        return False
    try:
        return str(int(term.literal)) != term.literal
    except ValueError:
        return True
