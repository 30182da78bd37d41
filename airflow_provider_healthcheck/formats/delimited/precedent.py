"""Reading a small file by the plan of an earlier one with the same header, since planning takes longer than reading.

The whole file must be proven by that plan, and show nothing that would have led to another. Any other is planned anew.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

from airflow_provider_healthcheck.formats import blocks
from airflow_provider_healthcheck.formats.amounts import Amount
from airflow_provider_healthcheck.formats.columns import SAMPLE_ROWS, UNSEEN, Field, Guess, Reading, plan_field
from airflow_provider_healthcheck.formats.conventions import (
    DATE_SIGNS,
    NUMBER_SIGNS,
    Signs,
    count_signs,
    has_open_values,
    shown_by,
)
from airflow_provider_healthcheck.formats.delimited.dialect import Dialect
from airflow_provider_healthcheck.formats.delimited.pattern import Piece, RowForm, RowPattern
from airflow_provider_healthcheck.formats.delimited.picking import pick_rows
from airflow_provider_healthcheck.formats.delimited.recoding import DELIMITERS
from airflow_provider_healthcheck.formats.header import is_value
from airflow_provider_healthcheck.formats.layout import TableLayout
from airflow_provider_healthcheck.formats.rows import Cells, Chunk, Contents, Fault, Judge
from airflow_provider_healthcheck.formats.totals import may_have_label
from airflow_provider_healthcheck.formats.types import ISO, TEXT, Moment


@dataclass
class Precedent:
    top: bytes
    """All that stands above the rows."""
    dialect: Dialect
    layout: TableLayout
    padded: bool
    cells_of: Callable[[str], Cells | Fault]

    def open(self, text: bytes, reading: Reading) -> Contents | None:
        """``text`` is a whole file that starts with ``top``."""
        if not (self._holds_for_others(reading) and self._proof(text, len(self.top)) == len(text) > len(self.top)):
            return None
        body, fields, guesses = text[len(self.top) :], list[Field](), dict[str, Guess]()
        rows = blocks.count_lines(body)
        columns = self._sample(body, rows)
        if self._may_not_be_data(body, columns):
            return None
        for place, column in zip(self.layout.places, self.layout.judge.fields, strict=True):
            values = columns[place][:SAMPLE_ROWS]
            if column.spelling is TEXT:
                fields.append(column)
                continue
            if column.spelling is None:
                if not (guess := _guess_alike(column, values, self.layout.first_guesses[column.name])):
                    return None
                guesses[column.name] = guess
            if not (own := self._plan_alike(column, values, reading, is_whole=rows <= SAMPLE_ROWS)):
                return None
            fields.append(own)
        judge = Judge(fields, reading.rescue)
        return Contents("csv", judge, self._chunks(body, rows, judge), self.cells_of, guesses)

    def _holds_for_others(self, reading: Reading) -> bool:
        """Whether the delimiter and the header would be found whatever rows of these types followed."""
        header, stated = self.dialect.header, reading.structure.delimiter
        if len(header.names) < 2 or header.rows > 1 or self.layout.totals or not self.layout.judge.can_be_proven:
            return False
        if header.known == len(self.layout.places):
            return True
        marks = 1 if stated else sum(mark.encode() in self.top for mark in DELIMITERS)
        return marks == 1 and any(spelling not in (None, TEXT) for spelling in self._spellings)

    @cached_property
    def _spellings(self) -> list[object]:
        guesses = self.layout.first_guesses
        return [column.spelling or guesses[column.name].spelling for column in self.layout.judge.fields]

    @cached_property
    def _form(self) -> RowForm:
        return RowForm(tuple(guess.spelling for guess in self.layout.first_guesses.values()), False, self.padded)

    @cached_property
    def _proof(self) -> blocks.Proof:
        """A row whose first cell is empty may be a total, so none is proven."""
        layout = copy(self.layout)
        layout.fullest = layout.places[0]
        return RowPattern(layout, self.dialect.splitter, self._form, b"\n", True).compile()

    def _sample(self, body: bytes, rows: int) -> Sequence[Sequence[str]]:
        """The columns of the top rows and the last one."""
        splitter, width = self.dialect.splitter, len(self.layout.names)
        if rows > SAMPLE_ROWS + 1:
            body = b"\n".join([*body.split(b"\n", SAMPLE_ROWS)[:-1], body[body.rfind(b"\n", 0, -1) + 1 :]])
        text, mark = body.decode().replace("\r", "")[:-1], splitter.delimiter
        if splitter.quote and splitter.quote in text:
            cells = list(chain.from_iterable(splitter.split_quickly(text.split("\n"))))
        else:
            cells = text.replace("\n", mark).split(mark)
        cells = list(map(str.strip, cells)) if self.padded else cells
        return [cells[place::width] for place in range(width)]

    def _may_not_be_data(self, body: bytes, columns: Sequence[Sequence[str]]) -> bool:
        """Whether there may be a second header, a note under the table or a total."""
        if not any(is_value(cells[0]) for cells in columns) or sum(bool(cells[-1]) for cells in columns) < 2:
            return True
        if self._spellings[0] is not TEXT:
            return False
        has_stem = blocks.holds(body, b"otal") or blocks.holds(body, b"OTAL")
        return has_stem or may_have_label(columns[self.layout.places[0]])

    def _plan_alike(self, column: Field, values: Sequence[str], reading: Reading, *, is_whole: bool) -> Field | None:
        """The column as this file's own values plan it, or ``None`` if they might spell it another way."""
        spelling = column.spelling
        is_blank = not any(text.strip() and text not in column.nulls for text in values)
        if is_blank or spelling is None or (isinstance(spelling, Amount) and spelling.dressed):
            own = plan_field(column.name, list(filter(None, values)), reading)
            if is_blank:
                return own if is_whole else None
            return replace(own, native=column.native) if own.spelling == spelling and _agree(own, column) else None
        if column.blank_on_top:
            return None
        if not column.signs or (isinstance(spelling, Moment) and spelling.layout == ISO):
            return column
        signs = count_signs(values, NUMBER_SIGNS if column.signs.keys() == NUMBER_SIGNS.keys() else DATE_SIGNS)
        return own if _agree(own := replace(column, signs=signs), column) else None

    def _chunks(self, body: bytes, rows: int, judge: Judge) -> Iterator[Chunk]:
        chunk = Chunk(rows=rows, lines=rows, lines_before=self.dialect.lines_before)
        chunk.pick = partial(pick_rows, [Piece(body, 1)], self.layout.names, self.dialect.splitter, False)
        if judge.keeps_values:
            from airflow_provider_healthcheck.formats.delimited.columns import batch_of
            from airflow_provider_healthcheck.formats.typed import check_batch

            layout = copy(self.layout)
            layout.judge = judge
            check_batch(judge, batch_of([Piece(body, 1)], layout, self.dialect.splitter, self._form), chunk)
        yield chunk


def _guess_alike(column: Field, values: Sequence[str], known: Guess) -> Guess | None:
    """All the values fit ``known``, so their own guess can grow no further. ``None`` if it stops short."""
    guess = UNSEEN
    for text in values:
        if text not in column.nulls and (guess := guess.admit(text)).spelling == known.spelling is not None:
            return known
    return guess if guess is UNSEEN else None


def _agree(own: Field, earlier: Field) -> bool:
    """What a lone 1.250 means depends on the file's other columns."""
    shown = shown_by(own.signs)
    if shown != shown_by(earlier.signs):
        return False
    return bool(shown) or (has_open_values(own.signs) == has_open_values(earlier.signs) and not _has_marks(own.signs))


def _has_marks(signs: Signs) -> bool:
    return any(signs[sign] for sign in NUMBER_SIGNS)
