"""What delimited text and worksheets share: rows under a header, among them some that are not data."""

import re
from collections.abc import Sequence
from functools import cached_property

from airflow_provider_healthcheck.core.declarations.schema import column_key
from airflow_provider_healthcheck.data.reading.chunks import BadRow, Cells, Chunk, Fault, Judge, Origin, Row
from airflow_provider_healthcheck.data.reading.fields import Reading, plan_field
from airflow_provider_healthcheck.data.reading.header import Header, TopRow, is_value, unnamed_column
from airflow_provider_healthcheck.data.reading.inference import STRING, UNSEEN, Guess, guess_from

SAMPLE_ROWS = 1000
"""At most this many rows settle how a file spells its dates and numbers."""
_TOTAL_LABEL = re.compile(r"(?i)(?:grand |sub-?)?totals?\b.{0,20}|sum|summe|gesamt")
_NO_VALUE = {"na", "n/a", "nan", "null", "none", "nil", "unknown", "-", "--", ".", "?", "\\n"}
_REPEATED_HEADER = Fault("REPEATED_HEADER", "a repeat of the header, as when files are joined")
_SECOND_HEADER = Fault("SECOND_HEADER", "units or a second header, not data")
_TOTAL = Fault("TOTAL_ROW", "a total, not data (skip_footer=1 leaves it out)")


class TableLayout:
    def __init__(self, header: Header, sample: Sequence[TopRow], reading: Reading) -> None:
        self.names = header.names
        self.places = [place for place, name in enumerate(self.names) if name]
        self._unnamed = [place for place, name in enumerate(self.names) if not name]
        self._keys = [column_key(name) for name in self.names]
        self._sample = [row.cells for row in sample if not self.shape_fault(row.cells)]
        self.has_second_header = header.rows > 0 and self._starts_with_labels(sample)
        self._sample = self._sample[self.has_second_header :]
        if self._sample and self._is_total(self._sample[-1], self._sample[:-1]):
            self._sample.pop()
        columns = [list(filter(None, column)) for column in zip(*self._sample, strict=True)] or [[]] * len(self.names)
        fields = [plan_field(self.names[place], set(columns[place]), reading) for place in self.places]
        self.judge = Judge(fields, reading.rescue)
        self.guesses: dict[str, Guess] = {
            column.name: guess_from(set(columns[place]))
            for place, column in zip(self.places, fields, strict=True)
            if column.spelling is None
        }
        self.fullest = max(self.places, key=lambda place: len(columns[place]))

    def take(
        self, chunk: Chunk, origin: Origin, cells: Cells, *, first: bool = False, last: bool = False
    ) -> Row | None:
        """Judge a row that is not blank."""
        if fault := self.shape_fault(cells):
            chunk.bad.append(BadRow(*origin, (fault,)))
            return None
        for place in self._unnamed:
            if (cells[place] or "").strip():
                raise unnamed_column(place, origin.line)
        suspicion = _SECOND_HEADER if first and self.has_second_header else None
        if last and self._is_total(cells, self._sample):
            suspicion = _TOTAL
        return self.judge.judge(chunk, origin, [cells[place] for place in self.places], suspicion)

    @cached_property
    def _first_key(self) -> str:
        return self._keys[self.places[0]]

    def shape_fault(self, cells: Cells) -> Fault | None:
        if len(cells) != len(self.names):
            return Fault("ROW_WIDTH", f"{len(cells)} field{'s' * (len(cells) > 1)} instead of {len(self.names)}")
        if _key(cells[self.places[0]]) == self._first_key and list(map(_key, cells)) == self._keys:
            return _REPEATED_HEADER
        return None

    def _starts_with_labels(self, sample: Sequence[TopRow]) -> bool:
        """Whether the first row has words, and no value, over the columns that hold numbers or dates below it."""
        if len(self._sample) < 3 or self._sample[0] is not sample[0].cells or any(map(is_value, self._sample[0])):
            return False
        words = [place for place, cell in enumerate(self._sample[0]) if cell and _key(cell) not in _NO_VALUE]
        labels = [place for place in words if _holds_values(self._sample[1:], place)]
        return len(labels) > 1 or (len(labels) == len(words) == 1 and len(self.places) > 1)

    def _is_total(self, cells: Cells, above: Sequence[Cells]) -> bool:
        """Whether a row is labelled as a total, has only numbers besides, and breaks the pattern of the others."""
        label, *others = [place for place, cell in enumerate(cells) if cell]
        if len(above) < 2 or not others or not _TOTAL_LABEL.fullmatch(str(cells[label]).strip()):
            return False
        gaps = any(not cell and all(row[place] for row in above) for place, cell in enumerate(cells))
        return all(is_value(cells[place]) for place in others) and (gaps or _holds_values(above, label))


def _key(cell: str | None) -> str:
    # A file that was appended to another brings its byte-order mark along.
    return column_key((cell or "").removeprefix("\ufeff").strip('"'))


def _holds_values(rows: Sequence[Cells], place: int) -> bool:
    return guess_from(row[place] or "" for row in rows) not in (UNSEEN, STRING)
