"""Reading a small delimited file by the plan of an earlier one with the same header."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

from airflow_provider_healthcheck.formats import blocks
from airflow_provider_healthcheck.formats.columns import SAMPLE_ROWS, Reading
from airflow_provider_healthcheck.formats.delimited.dialect import Dialect
from airflow_provider_healthcheck.formats.delimited.pattern import Piece, RowForm, RowPattern
from airflow_provider_healthcheck.formats.delimited.picking import pick_rows
from airflow_provider_healthcheck.formats.delimited.recoding import DELIMITERS
from airflow_provider_healthcheck.formats.header import is_value
from airflow_provider_healthcheck.formats.layout import TableLayout
from airflow_provider_healthcheck.formats.precedents import plan_alike
from airflow_provider_healthcheck.formats.rows import Cells, Chunk, Contents, Fault, Judge, Loaded, Pick, SmallFile
from airflow_provider_healthcheck.formats.totals import may_have_label
from airflow_provider_healthcheck.formats.types import TEXT


@dataclass(eq=False)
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
        body, layout = text[len(self.top) :], self.layout
        columns = self._sample(body, rows := blocks.count_lines(body))
        if self._may_not_be_data(body, columns):
            return None

        def top_values(place: int) -> Sequence[str]:
            return columns[layout.places[place]][:SAMPLE_ROWS]

        plan = plan_alike(layout.judge.fields, layout.first_guesses, top_values, reading, is_whole=rows <= SAMPLE_ROWS)
        if not plan:
            return None
        small = SmallFile(lambda: Loaded(body, len(body)), self, self._type_all, rows, rows, self._picking(body))
        judge = Judge(plan.fields, reading.rescue)
        return Contents("csv", judge, small.chunks(), self.cells_of, plan.guesses, small=small)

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

    def _picking(self, body: bytes) -> Pick:
        return partial(pick_rows, [Piece(body, 1)], self.layout.names, self.dialect.splitter, False)

    def _type_all(self, bodies: list[bytes]) -> Chunk:
        pieces, rows = [Piece(body := b"".join(bodies), 1)], blocks.count_lines(body)
        chunk = Chunk(rows=rows, lines=rows, lines_before=self.dialect.lines_before)
        chunk.pick = self._picking(body)
        if not self.layout.judge.keeps_values:
            return chunk
        from airflow_provider_healthcheck.formats.delimited.columns import batch_of
        from airflow_provider_healthcheck.formats.typed import check_batch

        return check_batch(self.layout.judge, batch_of(pieces, self.layout, self.dialect.splitter, self._form), chunk)
