"""The query that answers some checks about a table's rows, in its own engine."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from airflow_provider_healthcheck.content.check import Check
from airflow_provider_healthcheck.content.declared.plan import StageChecks
from airflow_provider_healthcheck.content.declared.references import KeyRows
from airflow_provider_healthcheck.content.declared.terms import (
    NULL,
    NUMBERS,
    TIMES,
    Kind,
    Speller,
    Term,
    flag,
    from_flag,
)
from airflow_provider_healthcheck.content.declared.translation import Surroundings, Translated, translate
from airflow_provider_healthcheck.feeds.declarations.schema import Column, column_key
from airflow_provider_healthcheck.tables.columns import ColumnKind, TableColumn
from airflow_provider_healthcheck.tables.engines import SQLITE
from airflow_provider_healthcheck.tables.parsing import TextParser
from airflow_provider_healthcheck.tables.rows import Rows
from airflow_provider_healthcheck.tables.sender import Spelt, has_two_readings, unclear_error
from airflow_provider_healthcheck.tables.values import (
    as_text,
    column_text,
    common_kind,
    common_text,
    compare_as_stored,
    is_trusted,
)


class Query:
    """Gathers what the checks need of each row. An inner query types each column once, and an outer one judges."""

    def __init__(self, rows: Rows, plan: StageChecks, absent: Iterable[str] = ()) -> None:
        """``absent`` has the keys of the columns, beside the optional ones, that are null if they are not there."""
        self.rows, self.engine, self._declared, self._slot_date = rows, rows.engine, plan.columns, plan.slot.day
        self._absent = {*absent, *(key for key, column in plan.columns.items() if column.optional)}
        self._speller = Speller(rows.engine)
        self._selected: dict[str, str] = {}
        self._joins: list[str] = []

    def select(self, sql: str) -> str:
        """The name under which the outer query sees this expression of the table's own columns."""
        return self._selected.setdefault(sql, f"v{len(self._selected)}")

    @property
    def source(self) -> str:
        """What follows FROM in the outer query."""
        selected = ", ".join(f"{sql} AS {name}" for sql, name in self._selected.items()) or "1 AS v0"
        return " ".join([f"(SELECT {selected} FROM {self.rows.source}) typed", *self._joins])

    def translate(self, check: Check) -> Translated:
        scope = Surroundings(self.engine, self._slot_date, self._column, self.select)
        return translate(check.expect or str(check.measure), scope, is_measure=bool(check.measure))

    def _column(self, name: str, misfits: list[str]) -> Term:
        term, text = self._typed(name)
        if term.kind is Kind.NULL:
            return term
        value = self.select(flag(term))
        if text:
            misfits.append(f"({self.select(text)} IS NOT NULL AND {value} IS NULL)")
        return replace(from_flag(value, term.kind), loose=term.loose, selected=term.sql)

    def key(self, names: Sequence[str]) -> list[str]:
        """Expressions of the table's own columns that are equal in two rows only if the values are."""
        key = []
        for name in names:
            if (column := self.find(name)) and is_trusted(self.engine, column):
                key.append(self.engine.quote(column.name))
                continue
            term, text = self._typed(name)
            term = self._speller.null(Kind.INT) if term.kind is Kind.NULL else term
            if text:  # What cannot be read as its type still repeats.
                spelt = as_text(
                    self.engine, flag(term), ColumnKind.FLOAT if term.kind is Kind.FLOAT else ColumnKind.INT
                )
                term = Term(f"COALESCE({spelt}, {text})", Kind.STRING)
            exact = self._speller.exact(term)
            key.append(self.engine.grouped.format(exact) if term.kind is Kind.STRING else exact)
        return key

    def repeats(self, names: Sequence[str]) -> str:
        """The condition that a row has another's key. Of each key's rows, one does not meet it."""
        key = self.key(names)
        whole = " AND ".join(f"{part} IS NOT NULL" for part in key)
        number = f"ROW_NUMBER() OVER (PARTITION BY {', '.join(key)} ORDER BY {key[0]})"
        return f"({self.select(f'CASE WHEN {whole} THEN {number} END')} > 1)"

    def unknown(
        self,
        names: Sequence[str],
        known: KeyRows,
        originals: Sequence[TableColumn] = (),
        keep: Callable[[str], str] = "({})".format,
    ) -> str:
        """The condition that a row's key is not among those known, which must be in the same database.

        :param originals: The key's columns where they came from, if these rows are a copy.
        :param keep: Turns the query of the known keys into what a join can name.
        """
        if len(ours := list(filter(None, map(self.find, names)))) < len(names):
            return "(1 = 0)"
        keys = [
            self._comparable(common_kind([original, theirs]), own, known.rows.column(theirs.name))
            for own, original, theirs in zip(ours, originals or ours, known.columns, strict=True)
        ]
        own, alias = [self.select(one) for one, _ in keys], f"known{len(self._joins)}"
        listed = ", ".join(f"{other} AS k{place}" for place, (_, other) in enumerate(keys))
        matched = " AND ".join(f"{one} = {alias}.k{place}" for place, one in enumerate(own))
        self._joins.append(
            f"LEFT JOIN {keep(f'SELECT DISTINCT {listed} FROM {known.rows.source}')} {alias} ON {matched}"
        )
        return f"({' AND '.join(f'{one} IS NOT NULL' for one in own)} AND {alias}.k0 IS NULL)"

    def _comparable(self, kind: ColumnKind, *pair: TableColumn) -> tuple[str, str]:
        engine, speller = self.engine, self._speller
        if kind is not ColumnKind.STRING and compare_as_stored(engine, list(pair)):
            one, other = (engine.quote(column.name) for column in pair)
        else:
            texts = (common_text(engine, column.in_hex(), kind, blank_is_null=False) for column in pair)
            one, other = (speller.exact(Term(speller.filled(text), Kind.STRING)) for text in texts)
        return one, other

    def find(self, name: str) -> TableColumn | None:
        """Raises, with the nearest name, unless the column is there or may be absent."""
        return self.rows.find(name) if column_key(name) in self._absent else self.rows.column(name)

    def _typed(self, name: str) -> tuple[Term, str | None]:
        """A column's value, and its text if that may turn out not to be a value."""
        if (column := self.find(name)) is None:
            return NULL, None
        engine, speller = self.engine, self._speller
        sender = self.rows.sender
        rules = self._declared.get(column_key(name)) or (sender.rules_of(column) if sender else Column())
        if is_trusted(engine, column) and not (rules.timezone and column.kind is ColumnKind.TIMESTAMP):
            return replace(term := self._stored(column), loose=Kind.of(rules.type or "") is not term.kind), None
        text = speller.filled((sender.text if sender else column_text)(engine, column.in_hex()))
        is_text = column.kind in (ColumnKind.STRING, ColumnKind.OTHER)
        # SQLite keeps dates and truth values in columns of any type.
        is_declared = is_text or Kind.of(rules.type or "") in (*TIMES, Kind.BOOL)
        column_type = (rules.type if is_declared else None) or ("string" if is_text else column.type)
        if (kind := Kind.of(column_type)) is Kind.STRING:
            return Term(text, kind, loose=not rules.type), None
        if engine.loose_types and kind in NUMBERS and not is_text:
            value, kind = engine.quote(column.name), Kind.INT if kind is Kind.INT else Kind.FLOAT
            number = f"CASE WHEN typeof({value}) IN ('integer', 'real') THEN {value} END"
            return Term(number, kind, loose=Kind.of(rules.type or "") is not kind), f"NULLIF({value}, '')"
        if engine.loose_types and engine is not SQLITE and kind in (Kind.DATE, Kind.BOOL) and not is_text:
            return self._stored(column), text
        formats = dict.fromkeys([rules.format if is_text or kind in TIMES else None, None])
        readings = [rules.model_copy(update={"format": stated, "scale": None}) for stated in formats]
        if sender and has_two_readings(sender.rules_of(column)):
            if (spelt := self.rows.spelt(column)) is Spelt.UNCLEAR:
                raise unclear_error(self.rows.label, column)
            readings = [one.model_copy(update={"timezone": rules.timezone}) for one in sender.readings(column, spelt)]
        terms = [speller.parse(text, column_type, reading, self._distinct) for reading in readings]
        value = flag(terms[0]) if len(terms) == 1 else f"COALESCE({', '.join(map(flag, terms))})"
        is_blank = TextParser.of(engine, text, column_type, readings[0]).is_blank()
        return from_flag(value, terms[0].kind), f"CASE WHEN NOT {is_blank} THEN TRIM({text}) END"

    def _stored(self, column: TableColumn) -> Term:
        engine, speller, value = self.engine, self._speller, self.engine.quote(column.name)
        match column.kind:
            case ColumnKind.BOOL:
                return Term(f"({value} <> 0)" if engine.dialect in ("tsql", "mysql") else value, Kind.BOOL)
            case ColumnKind.DATE:
                return speller.with_open_ends(value, Term(speller.day_number(value), Kind.DATE))
            case ColumnKind.INSTANT if engine.dialect == "mysql":  # Its text is on the session's clock.
                return Term(speller.cast(f"UNIX_TIMESTAMP({value}) * 1000000", "BIGINT"), Kind.TIMESTAMP)
            case ColumnKind.TIMESTAMP | ColumnKind.INSTANT:
                is_instant = column.kind is ColumnKind.INSTANT and engine.dialect != "duckdb"
                moment = speller.microseconds(engine.utc.format(value) if is_instant else value)
                return speller.with_open_ends(value, Term(moment, Kind.TIMESTAMP))
            case ColumnKind.FLOAT if column.native in ("real", "float4") or (
                column.native == "float" and engine.dialect in ("duckdb", "mysql", "spark")
            ):
                # Widened as it is, a 0.1 of 32 bits would be more than 0.1.
                return Term(speller.cast(as_text(engine, value, column.kind), "DOUBLE"), Kind.FLOAT)
        return Term(value, Kind[column.kind.name])

    def _distinct(self, number: str) -> list[int]:
        found = self.rows.database.fetch(self.rows.select([f"DISTINCT {number}"]))
        return [int(value) for (value,) in found if value is not None]
