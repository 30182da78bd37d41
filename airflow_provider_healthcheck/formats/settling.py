"""One reading for a delivery: each column's date order, decimal mark and use of offsets, across all its files.

A pass reads each file as its top rows suggest. Only where that leaves a doubt are a column's values counted in full.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.amounts import Amount, implies_decimals, undressed
from airflow_provider_healthcheck.formats.columns import (
    AMBIGUOUS,
    EXAMPLES,
    STRING,
    Field,
    Guess,
    Reading,
    Settled,
    mixed_offsets,
    open_order,
)
from airflow_provider_healthcheck.formats.conventions import (
    DATE_SIGNS,
    MARKS,
    NUMBER_SIGNS,
    ORDERS,
    Convention,
    Signs,
    has_open_values,
    is_enough,
    shown_by,
)
from airflow_provider_healthcheck.formats.tally import Tally, join_guesses
from airflow_provider_healthcheck.formats.types import NAMED_MONTH, Either, Moment, Number, Spelling, standard_spelling
from airflow_provider_healthcheck.stores.base import StoredFile
from airflow_provider_healthcheck.text import quote_name

if TYPE_CHECKING:
    from airflow_provider_healthcheck.formats.written import Written


ReadWritten = Callable[[StoredFile, Collection[str]], Iterator[Mapping[str, "Written"]]]
_BETWEEN_THOUSANDS = re.compile("[0-9]([^0-9eE])[0-9]{3}[^0-9eE]")


@dataclass
class _Part:
    """One column in one file. It has no field if the file was refused on opening."""

    tally: Tally
    planned: Field | None
    signs: Signs
    misfits: int

    @property
    def spelling(self) -> Spelling | None:
        return self.planned.spelling if self.planned else None

    @property
    def is_ambiguous(self) -> bool:
        return isinstance(self.spelling, Either) or bool(self.tally.refusal and self.tally.refusal.code == AMBIGUOUS)

    @property
    def is_blank(self) -> bool:
        return self.planned is None or self.planned.blank_on_top

    def count(self, values: "Written", patterns: Mapping[str, str]) -> None:
        if isinstance(self.spelling, Amount) and self.spelling.dressed:
            values = replace(values, texts=self.spelling.undress(values.texts))
        self.signs += values.count(patterns)

    @cached_property
    def late(self) -> dict[str, Convention | None]:
        """The misfits that its top rows leave room for, each with the decimal mark that it shows."""
        misfits = self.tally.misfits.get(self.planned.name, ()) if self.planned else ()
        spelling, texts = self.spelling, list(map(str.strip, misfits))
        if isinstance(spelling, Moment) and (layout := spelling.layout.replace("%b", "%B")) in NAMED_MONTH:
            # May is its own short name.
            return dict.fromkeys(filter(replace(spelling, layout=layout).fits, texts))
        if not (texts and isinstance(spelling, Number)) or implies_decimals(spelling):
            return {}
        top = self.planned.signs if self.planned else Counter()
        marks = shown_by(top) & set(MARKS) if top.total() else MARKS
        return {
            text: mark
            for text in undressed(texts)
            for mark in marks
            if re.fullmatch(NUMBER_SIGNS[mark], text) and _has_other_marks(text, mark, spelling)
        }


def _has_other_marks(text: str, mark: Convention, spelling: Number) -> bool:
    group = _BETWEEN_THOUSANDS.search(text)
    return mark is not spelling.convention or bool(group and group[1] != spelling.group)


@dataclass(eq=False)
class _SettlingColumn:
    key: str
    name: str
    is_date: bool
    usual: Convention | None
    parts: list[_Part]
    guess: Guess | None
    """Set if its type is inferred."""
    stated: bool
    """Whether a format settles all but its offsets."""
    examples: dict[str, None] = field(default_factory=dict)

    @property
    def signs(self) -> Signs:
        signs = Counter[str]()
        for part in self.parts:
            signs.update(part.signs)
        return +signs

    @cached_property
    def assumed(self) -> set[Convention]:
        """The conventions that the pass went by. A plain decimal point takes no showing."""
        spellings = [self.guess.settled] if self.guess else [part.spelling for part in self.parts]
        marked = [one for one in spellings if one and not (isinstance(one, Number) and not one.group)]
        return {one.convention for one in marked if one.convention and not self.stated}

    @cached_property
    def is_zoned(self) -> bool:
        return any(part.planned and part.planned.zoned for part in self.parts)

    def is_shown(self, rows: int) -> bool:
        """Whether the values counted so far bear out what was assumed, whatever the rest of ``rows`` hold."""
        signs = self.signs
        values = rows if self.is_date else signs.total()
        return all(not values or is_enough(signs[assumed], values) for assumed in self.assumed - {self.usual})

    def needs_every_value(self, part: _Part) -> bool:
        if self.guess:
            return False
        turned = self.usual or (self.is_date and self.assumed)
        # A few misfits are slips. Many, or any where the top rows said nothing, may be the column's real spelling.
        many = part.misfits and (is_enough(part.misfits, part.tally.rows) or not shown_by(part.signs))
        zoned = part.is_blank and self.is_zoned
        # Whole numbers say nothing of the decimal mark that follows them.
        marked = not (self.stated or self.is_date) and part.late and not part.signs.total()
        return bool(part.is_ambiguous or (turned and many) or (part.is_blank and part.misfits) or zoned or marked)


def settle_spellings(tallies: Sequence[Tally], reading: Reading, read: ReadWritten) -> dict[str, Settled]:
    """Give each tally the delivery's conventions, or a refusal if its file is at odds with the others.

    Returns nothing if the pass read every file rightly, and otherwise what the next pass must go by.
    """
    columns = list(_open_columns(tallies, reading))
    _count_where_in_doubt([column for column in columns if column.key not in reading.settled], tallies, read)
    if any([_refuse_dissent(column) for column in columns]):  # noqa: C419
        return {}
    settled = {column.key: reading.settled.get(column.key) or _decide(column) for column in columns}
    conventions = {key: column.usual for key, column in reading.expected.items() if column.spelling}
    conventions |= {key: outcome.convention for key, outcome in settled.items()}
    for tally in tallies:
        tally.conventions = conventions
    for column in columns:
        _amend_guesses(column, settled[column.key])
    misread = any(_was_misread(column, settled[column.key]) for column in columns if column.key not in reading.settled)
    return settled if misread else {}


def _open_columns(tallies: Sequence[Tally], reading: Reading) -> Iterator[_SettlingColumn]:
    """The columns of dates and numbers whose spelling no earlier pass has inferred."""
    fields = [{column_key(column.name): column for column in tally.fields} for tally in tallies]
    guesses = {key: guess for key, (_, guess) in join_guesses(tallies).items()}
    for key in {**guesses, **reading.expected}:
        expected = reading.expected.get(key)
        guess = None if expected and expected.type else guesses.get(key, STRING)
        kind = guess.spelling if guess else expected and standard_spelling(str(expected.type))
        is_date, has_marks = isinstance(kind, Moment), isinstance(kind, Number) and kind.type != "int"
        # Parts that infer different spellings join as text, and may yet disagree.
        unclear = guess and (guess.ambiguous or (guess is STRING and len(tallies) > 1))
        if not (is_date or has_marks or unclear) or (expected and expected.spelling):
            continue
        stated = bool(expected and expected.rules.format)
        if expected and stated and expected.type != "timestamp":
            continue
        parts = [
            _part(tally, named.get(key), key in reading.settled) for tally, named in zip(tallies, fields, strict=True)
        ]
        usual = expected.usual if expected and expected.usual in (ORDERS if is_date else MARKS) else None
        yield _SettlingColumn(key, expected.name if expected else key, is_date, usual, parts, guess, stated)


def _part(tally: Tally, planned: Field | None, is_settled: bool) -> _Part:
    seen = [tally.faults.get((code, planned.name)) for code in ("TYPE_MISMATCH", "RESCUED") if planned]
    signs = planned.signs if planned and not is_settled else Counter()
    return _Part(tally, planned, signs, sum(one.count for one in seen if one))


def _count_where_in_doubt(columns: Sequence[_SettlingColumn], tallies: Sequence[Tally], read: ReadWritten) -> None:
    rows = sum(tally.rows + tally.bad_rows for tally in tallies)
    in_full = [column for column in columns if any(map(column.needs_every_value, column.parts))]
    counted = [column for column in columns if column in in_full or not column.is_shown(rows)]

    def is_done() -> bool:
        return not in_full and all(column.is_shown(rows) for column in counted)

    for place, tally in enumerate(tallies):
        if is_done():
            return
        for column in counted:
            column.parts[place].signs = Counter()
        for written in read(tally.file, [column.key for column in counted]):
            for column in counted:
                if values := written.get(column.key):
                    if len(column.examples) < EXAMPLES:
                        column.examples |= dict.fromkeys(values.first_distinct(EXAMPLES))
                    if not column.stated:
                        column.parts[place].count(values, DATE_SIGNS if column.is_date else NUMBER_SIGNS)
            if is_done():
                return


def _refuse_dissent(column: _SettlingColumn) -> bool:
    """Whether some file was refused. An inferred column that is mixed within a file is only text."""
    shown: dict[Convention, Tally] = {}
    zoned: set[bool] = set()
    for part in column.parts:
        name, own = part.planned.name if part.planned else column.name, shown_by(part.signs)
        code, problem = AMBIGUOUS, ""
        if column.guess:
            own &= {part.tally.guesses.get(name, STRING).settled.convention}
        if part.planned and not part.is_blank:
            zoned.add(part.planned.zoned)
        if len(own) > 1:
            problem = str(open_order(name, "/"))
        elif others := [one for one in shown if own | {one} in (set(ORDERS), set(MARKS))]:
            [other], [this], code = others, own, "PARTS_DIFFER"
            problem = (
                f"Column {quote_name(name)} is written with {this.phrase}, and in {shown[other].name} with "
                f"{other.phrase}. Ask the sender to write all parts alike."
            )
        elif len(zoned) > 1:
            problem = str(mixed_offsets(name))
        if problem:
            part.tally.refusal = part.tally.refusal or part.tally.finding(Control.SCHEMA, code, problem, column=name)
            return True
        shown = dict.fromkeys(own, part.tally) | shown
    return False


def _decide(column: _SettlingColumn) -> Settled:
    signs = column.signs
    if column.guess is STRING:
        return Settled()
    shown = next((one for part in column.parts for one in shown_by(part.signs)), None)
    if shown and not column.usual and not is_enough(signs[shown], signs.total()):
        shown = None
    convention = shown or column.usual
    is_open = not convention and bool(column.assumed) and has_open_values(signs)
    parts = () if column.stated else column.parts
    late = {text: None for part in parts for text, mark in part.late.items() if mark in (None, convention)}
    return Settled(convention, is_open, tuple(column.examples), tuple(late)[:EXAMPLES])


def _amend_guesses(column: _SettlingColumn, settled: Settled) -> None:
    if column.guess:
        guess = STRING if settled.is_open else column.guess.under(settled.convention)
        for part in column.parts:
            if part.planned and guess is not column.guess:
                part.tally.guesses[part.planned.name] = guess


def _was_misread(column: _SettlingColumn, settled: Settled) -> bool:
    if column.guess:
        return False
    has_blank = any(part.is_blank and part.planned for part in column.parts)
    if settled.is_open or settled.late or (settled.examples and has_blank):
        return True
    return settled.convention is not None and any(
        part.is_ambiguous or (part.spelling and part.spelling.convention not in (None, settled.convention))
        for part in column.parts
    )
