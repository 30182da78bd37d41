"""What delimited text and worksheets share: rows under a header, among them some that are not data."""

import re
from collections.abc import Sequence
from functools import cached_property

from airflow_provider_healthcheck.core.declarations.schema import column_key
from airflow_provider_healthcheck.core.plurals import counted
from airflow_provider_healthcheck.data.reading.chunks import BadRow, Cells, Chunk, Fault, Judge, Origin, Row
from airflow_provider_healthcheck.data.reading.fields import Reading, plan_field
from airflow_provider_healthcheck.data.reading.header import Header, TopRow, holds_values, is_value, unnamed_column
from airflow_provider_healthcheck.data.reading.inference import Guess, find_unclear_points, guess_from

SAMPLE_ROWS = 1000
"""At most this many rows settle how a file spells its dates and numbers."""
_TOTAL_LABEL = re.compile(r"(?i)(?:grand |sub-?)?totals?\b.{0,20}|sum|summe|gesamt")
_RULE = re.compile(r":?(?:-{2,}|={2,}):?")
_NO_VALUE = {"na", "n/a", "nan", "null", "none", "nil", "unknown", "-", "--", ".", "?", "\\n"}
_REPEATED_HEADER = Fault("REPEATED_HEADER", "a repeat of the header, as when files are joined")
_SECOND_HEADER = Fault("SECOND_HEADER", "units or a second header, not data")
_TOTAL = Fault("TOTAL_ROW", "a total, not data (skip_footer=1 leaves it out)")
_NOTE = Fault("FOOTER_ROW", "a note under the table, not data (skip_footer=1 leaves it out)")


class TableLayout:
    def __init__(self, header: Header, sample: Sequence[TopRow], reading: Reading, delimiter: str = "") -> None:
        self.names = header.names
        self.places = [place for place, name in enumerate(self.names) if name]
        self._unnamed = [place for place, name in enumerate(self.names) if not name]
        self._keys = [column_key(name) for name in self.names]
        self._sample = [row.cells for row in sample if not self.shape_fault(row.cells)]
        self.has_second_header = header.rows > 0 and self._starts_with_labels(sample, reading)
        self._sample = self._sample[self.has_second_header :]
        if self._sample and _footer_fault(self._sample[-1], self._sample[:-1]):
            self._sample.pop()
        columns = [list(filter(None, column)) for column in zip(*self._sample, strict=True)] or [[]] * len(self.names)
        distinct = list(map(set, columns))
        unclear = find_unclear_points(distinct, delimiter) if delimiter else {}
        fields = [
            plan_field(self.names[place], distinct[place], reading, unclear_points=place in unclear)
            for place in self.places
        ]
        self.judge = Judge(fields, reading.rescue)
        self.guesses: dict[str, Guess] = {
            column.name: unclear.get(place) or guess_from(distinct[place])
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
        if last:
            suspicion = _footer_fault(cells, self._sample) or suspicion
        return self.judge.judge(chunk, origin, [cells[place] for place in self.places], suspicion)

    @cached_property
    def _first_key(self) -> str:
        return self._keys[self.places[0]]

    def shape_fault(self, cells: Cells) -> Fault | None:
        if len(cells) != len(self.names):
            return Fault("ROW_WIDTH", f"{counted(len(cells), 'field')} instead of {len(self.names)}")
        if _key(cells[self.places[0]]) == self._first_key and list(map(_key, cells)) == self._keys:
            return _REPEATED_HEADER
        return None

    def _starts_with_labels(self, sample: Sequence[TopRow], reading: Reading) -> bool:
        """Whether the first row underlines the header, or has words and no value over columns of numbers or dates."""
        if not self._sample or self._sample[0] is not sample[0].cells:
            return False
        first, *below = self._sample
        if all(_RULE.fullmatch(first[place] or "") for place in self.places) and any(len(c or "") > 2 for c in first):
            return True
        if len(below) < 2 or any(map(is_value, first)):
            return False
        words = [place for place, cell in enumerate(first) if cell and _key(cell) not in _NO_VALUE]
        text = {key for key, column in reading.expected.items() if column.rules.type == "string"}
        labels = [place for place in words if self._keys[place] not in text and holds_values(below, place)]
        return len(labels) > 1 or (len(labels) == len(words) == 1 and len(self.places) > 1)


def _footer_fault(cells: Cells, above: Sequence[Cells]) -> Fault | None:
    """A last row that breaks the pattern of the others is a total if so labelled, and a note if it is words alone."""
    above = [row for row in above if not _is_labelled_total(row)]
    if len(above) < 2:
        return None
    label, *others = [place for place, cell in enumerate(cells) if cell]
    gaps = any(not cell and all(row[place] for row in above) for place, cell in enumerate(cells))
    if others and _is_labelled_total(cells):
        numbers = [is_value(cells[place]) for place in others]
        return _TOTAL if (gaps and all(numbers)) or (any(numbers) and holds_values(above, label)) else None
    is_note = gaps and not others and any(map(str.isalpha, str(cells[label]))) and not is_value(cells[label])
    return _NOTE if is_note and holds_values(above, label) else None


def _is_labelled_total(cells: Cells) -> bool:
    return bool(_TOTAL_LABEL.fullmatch(next(filter(None, cells), "").strip()))


def _key(cell: str | None) -> str:
    # A file that was appended to another brings its byte-order mark along.
    return column_key((cell or "").removeprefix("\ufeff").strip('"'))
