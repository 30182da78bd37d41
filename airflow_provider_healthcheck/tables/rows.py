"""Some rows in a database, and the aggregates that it can work out about them."""

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Self

from airflow_provider_healthcheck.feeds.declarations.schema import Column, column_key
from airflow_provider_healthcheck.formats.drift import is_never_a_name
from airflow_provider_healthcheck.formats.types import Number, standard_spelling
from airflow_provider_healthcheck.models import suggest
from airflow_provider_healthcheck.tables.columns import NUMBERS, ColumnKind, TableColumn
from airflow_provider_healthcheck.tables.database import Database, Row
from airflow_provider_healthcheck.tables.engines import CannotMeasureError
from airflow_provider_healthcheck.tables.measures import Measures, Total
from airflow_provider_healthcheck.tables.parsing import exact_total
from airflow_provider_healthcheck.tables.sender import Sender, Spelt

_MOST_RESULTS = 1_000
"""Oracle's limit on the columns of a query, which is the lowest."""


class Rows:
    def __init__(self, database: Database, *name: str, label: str, blank_is_null: bool = False) -> None:
        """``blank_is_null`` is for rows out of a format that cannot tell empty text from no value."""
        self.database = database
        self.engine = database.engine
        self.name = name
        self.label = label
        self.blank_is_null = blank_is_null
        self.aliases: Mapping[str, str] = {}
        """For a column's own name, the name that finds it instead."""
        self.sender: Sender | None = None
        """Set for a feed's stage, whose text may still be as the sender wrote it."""

    @cached_property
    def columns(self) -> tuple[TableColumn, ...]:
        return self.database.columns(*self.name)

    @cached_property
    def source(self) -> str:
        """What follows FROM."""
        return self.database.table(*self.name)

    def find(self, name: str) -> TableColumn | None:
        alike = [column for column in self.columns if column_key(self.name_of(column)) == column_key(name)]
        return min(alike, key=lambda column: (column.name not in self.aliases, column.name != name), default=None)

    def name_of(self, column: TableColumn) -> str:
        return self.aliases.get(column.name, column.name)

    def counterpart(self, column: TableColumn, other: "Rows") -> TableColumn | None:
        """A column has none if another has taken its name."""
        name = self.name_of(column)
        return other.find(name) if self.find(name) == column else None

    def with_aliases(self, aliases: Mapping[str, str]) -> Self:
        known = copy.copy(self)
        known.aliases = aliases
        return known

    def column(self, name: str) -> TableColumn:
        if column := self.find(name):
            return column
        hint = suggest(name, [known for known in map(self.name_of, self.columns) if not is_never_a_name(known)])
        raise CannotMeasureError(f"{self.label} has no column {name!r}. {hint}")

    def select(self, expressions: Sequence[str]) -> str:
        """A query whose columns are named ``c0``, ``c1`` and so on."""
        return f"SELECT {', '.join(f'{sql} AS c{n}' for n, sql in enumerate(expressions))} FROM {self.source}"

    def aggregate(self, expressions: Sequence[str]) -> Row:
        """In one query, unless the engine has no room for so many."""
        query, half = self.select(expressions), len(expressions) // 2
        if half and (len(expressions) > _MOST_RESULTS or not self.engine.takes(query)):
            return self.aggregate(expressions[:half]) + self.aggregate(expressions[half:])
        return self.database.fetch(query)[0]

    def count(self) -> int:
        return self.measure().rows

    def measure(self, sums: Sequence[str] = ()) -> Measures:
        """The count and the exact totals, in one pass."""
        return read_measures(sums, self.aggregate(self.measuring(sums)))

    def measuring(self, sums: Sequence[str], formats: Mapping[str, str | None] = {}) -> list[str]:
        """``formats`` is by the columns' keys."""
        totals = (self._total(self.column(name), formats.get(column_key(name))) for name in sums)
        return ["COUNT(*)", *(sql for total in totals for sql in total)]

    def spelt(self, column: TableColumn) -> Spelt:
        return self.sender.survey(self.engine, column, self.aggregate) if self.sender else Spelt.PLAINLY

    def _total(self, column: TableColumn, stated: str | None) -> tuple[str, str]:
        if not (sender := self.sender):
            return exact_total(self.engine, column, [Column(type="float", format=stated)])
        is_number = isinstance(standard_spelling(str(sender.rules_of(column).type)), Number)
        readings = sender.readings(column, self.spelt(column)) if is_number else []
        return exact_total(self.engine, column, readings, sender.text(self.engine, column))


def read_measures(sums: Sequence[str], answer: Row) -> Measures:
    """Read the answer to ``Rows.measuring``. Drivers give a total as a decimal, an integer or text."""
    totals = [
        Total(Decimal(str(amount or 0)), int(bad)) for amount, bad in zip(answer[1::2], answer[2::2], strict=True)
    ]
    return Measures(int(answer[0]), dict(zip(sums, totals, strict=True)))


class FileRows(Rows):
    """A scratch database's view of some files."""


class TextRows(FileRows):
    def __init__(
        self, rows: Rows, numbers: Collection[str], read_again: Callable[[list[str], list[str]], Rows]
    ) -> None:
        """``numbers`` has the keys of the text columns that hold only numbers, which may be codes."""
        super().__init__(rows.database, *rows.name, label=rows.label, blank_is_null=rows.blank_is_null)
        self.numbers, self._read_again, self.sender = numbers, read_again, rows.sender

    def beside(self, other: Rows) -> Rows:
        """These rows, with a column as written wherever the other side has left it so, and as numbers beside numbers.

        Otherwise one stray value there would make 25/01/2026 differ from 25/01/2026 in every row.
        """
        as_text, as_numbers = [], []
        for column in self.columns:
            key, match = column_key(column.name), self.counterpart(column, other)
            if match and isinstance(other, TextRows) and other.sender and other.sender.rules_of(match).type:
                continue  # That text is read by the schema.
            if match and match.kind in NUMBERS and key in self.numbers:
                as_numbers.append(key)
            elif match and match.kind is ColumnKind.STRING:
                if not isinstance(other, TextRows):
                    as_text += [key] * (key in self.numbers)
                elif column_key(match.name) not in other.numbers and (
                    key in self.numbers or column.kind is not ColumnKind.STRING
                ):
                    as_text.append(key)
        return self._read_again(as_text, as_numbers).with_aliases(self.aliases) if as_text or as_numbers else self
