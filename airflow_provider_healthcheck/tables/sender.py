"""A stage's columns of text, which hold either what the sender wrote or what a load has made of it."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from functools import lru_cache

from airflow_provider_healthcheck.feeds.declarations.schema import Column, column_key
from airflow_provider_healthcheck.formats.columns import NULLS
from airflow_provider_healthcheck.formats.types import EXACT, Moment, Number, declared_spelling, standard_spelling
from airflow_provider_healthcheck.tables.columns import ColumnKind, Form, TableColumn
from airflow_provider_healthcheck.tables.database import Row, sortable_time, spelling_of
from airflow_provider_healthcheck.tables.engines import CannotMeasureError, Engine, bind
from airflow_provider_healthcheck.tables.parsing import TextParser
from airflow_provider_healthcheck.tables.values import column_text, count_where, posix
from airflow_provider_healthcheck.text import quote_name

Respeller = Callable[[str | None], str | None]
_PLAIN_NUMBER = "0|-?[1-9][0-9]*|-?(0|[1-9][0-9]*)[.][0-9]+"


class Spelt(Enum):
    AS_SENT = "as the sender wrote it"
    PLAINLY = "as converted"
    UNCLEAR = "in either way"


def is_text(column: TableColumn) -> bool:
    """In SQLite a column may have no type at all."""
    return column.kind is ColumnKind.STRING or (column.kind is ColumnKind.OTHER and column.form is Form.PLAIN)


def has_two_readings(rules: Column) -> bool:
    """Whether one text can be two values: as ``12345`` is with a scale, and ``1.234`` with points in thousands."""
    spelling = declared_spelling(str(rules.type), rules.format, None)
    is_day_first = isinstance(spelling, Moment) and spelling.layout.startswith("%Y-%d")
    return bool(rules.scale) or is_day_first or (isinstance(spelling, Number) and spelling.group == ".")


def unclear_error(label: str, column: TableColumn) -> CannotMeasureError:
    return CannotMeasureError(
        f"The text in {quote_name(column.name)} of {label} may be as the sender wrote it, with its format or scale, or "
        "already converted, and the two give different values. Give the column a type in the table, or reconcile it "
        "with landing by `sums` or `key`, which shows which it is."
    )


@dataclass
class Sender:
    """How the sender writes, and which columns of one stage are still written so."""

    columns: Mapping[str, Column]
    """The declared ones, by key."""
    nulls: Sequence[str] = ()
    is_source: bool = False
    """Whether the table is the sender's own."""
    spelt: dict[str, Spelt] = field(default_factory=dict)
    """By name, for the columns with two readings that have been looked at."""

    def rules_of(self, column: TableColumn) -> Column:
        return (self.columns.get(column_key(column.name)) if is_text(column) else None) or Column()

    def is_in_doubt(self, name: str) -> bool:
        return has_two_readings(self.columns.get(column_key(name)) or Column())

    def may_be_misread(self, key: str, inferred: str | None) -> bool:
        """Whether the type that was inferred from a file's text may give other values than the sender meant."""
        rules = self.columns.get(key) or Column()
        return bool(has_two_readings(rules) or rules.timezone or (rules.format and inferred == "int"))

    def text(self, engine: Engine, column: TableColumn) -> str:
        """Null in place of the sender's own words for null."""
        text = column_text(engine, column)
        if not (self.nulls and is_text(column)):
            return text
        is_null = f"{engine.exact_text.format(f'TRIM({text})')} IN ({', '.join(map(bind, self.nulls))})"
        return f"CASE WHEN {is_null} THEN NULL ELSE {text} END"

    def survey(self, engine: Engine, column: TableColumn, aggregate: Callable[[list[str]], Row]) -> Spelt:
        """Values that can be read in only one way show how to read the others."""
        rules = self.rules_of(column)
        if self.is_source or not has_two_readings(rules):
            return Spelt.AS_SENT
        if column.name not in self.spelt:
            sent, plain, either = aggregate(_signs(engine, self.text(engine, column), rules))
            is_unclear = either and bool(sent) == bool(plain)
            self.spelt[column.name] = Spelt.UNCLEAR if is_unclear else Spelt.AS_SENT if sent else Spelt.PLAINLY
        return self.spelt[column.name]

    def readings(self, column: TableColumn, spelt: Spelt) -> list[Column]:
        """The rules by which to read a value. The first that fits it holds."""
        rules = self.rules_of(column)
        if self.is_source or not (rules.format or rules.scale):
            return [rules]
        return [rules, _plainly(rules)] if spelt is Spelt.AS_SENT else [_plainly(rules), rules]

    def unusual(self, engine: Engine, column: TableColumn) -> str | None:
        """An aggregate that is zero if a comparison can take the column as it is. ``None`` if it always can."""
        rules, text, own = self.rules_of(column), column_text(engine, column), self.text(engine, column)
        if rules.type is None or rules.type == "string":
            return None if own == text else f"COUNT({text}) - COUNT({own})"
        if not engine.regex or rules.timezone or has_two_readings(rules):
            return "COUNT(*)"
        spelling = standard_spelling(rules.type)
        plain = _PLAIN_NUMBER if isinstance(spelling, Number) else spelling.native or spelling.pattern
        return count_where(f"{text} IS NOT NULL AND ({own} IS NULL OR NOT {engine.matches(text, posix(plain))})")

    def respeller(self, column: TableColumn, spelt: Spelt, *, in_zone: bool) -> Respeller:
        """Gives each value its one plain spelling, by the parser that reads files. Other text stays as it is."""
        column_type = self.rules_of(column).type or "string"
        nulls = {*self.nulls, *(() if column_type == "string" else ("", *NULLS))}
        is_amount = isinstance(standard_spelling(column_type), Number)
        spellings = [
            spelling_of(column_type, one.format or "", (in_zone and one.timezone) or "", is_amount, one.scale or 0)
            for one in self.readings(column, spelt)
            if column_type != "string"
        ]

        @lru_cache(maxsize=1 << 12)
        def respell(text: str | None) -> str | None:
            if text is None or (bare := text.strip()) in nulls:
                return None
            for spelling in spellings:
                with suppress(ValueError):
                    value = spelling.parse(bare)
                    if isinstance(spelling, Number):  # A float would lose digits.
                        return f"{EXACT.plus(EXACT.normalize(Decimal(spelling.plain(bare)))):f}"
                    if isinstance(value, datetime):
                        return re.sub(r"\.?0*$", "", sortable_time(value), count=1)
                    return str(value if isinstance(value, date) else int(bool(value)))
            return text

        return respell


def _plainly(rules: Column) -> Column:
    return rules.model_copy(update={"format": None, "scale": None})


def _signs(engine: Engine, text: str, rules: Column) -> list[str]:
    """How many values only the sender would write, how many only a load, and how many either, as different values."""
    sent, plain = (TextParser.of(engine, text, str(rules.type), one) for one in (rules, _plainly(rules)))
    as_sent, fits_plainly = sent.fits(), plain.fits()
    looks_plain = differs = fits_plainly
    if isinstance(plain.spelling, Number):
        # A load writes no number with leading zeros, or with its minus behind it.
        looks_plain = plain.is_like(Number("float", zeros=False).shape)
        differs = f"{looks_plain} AND {plain.is_like('.*[1-9].*' if rules.scale else '.*[.].*')}"
    only_sent = f"{as_sent} AND NOT ({looks_plain} AND {fits_plainly})"
    return list(map(count_where, [only_sent, f"{looks_plain} AND NOT {as_sent}", f"{as_sent} AND {differs}"]))
