"""What delimited text and worksheets share: rows under a header, among them totals and others that are not data."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.columns import (
    STRING,
    UNSEEN,
    Field,
    Guess,
    Reading,
    find_unclear_points,
    guess_from,
    plan_field,
)
from airflow_provider_healthcheck.formats.header import NO_VALUE, Header, TopRow, holds_values, is_value, unnamed_column
from airflow_provider_healthcheck.formats.rows import (
    BadRow,
    Cells,
    Chunk,
    Fault,
    Judge,
    RowOrigin,
    UnreadableError,
)
from airflow_provider_healthcheck.formats.totals import (
    RowKey,
    Stretch,
    TotalFinder,
    label_of,
    numbered_places,
    row_key,
    says_subtotal,
    says_total,
)
from airflow_provider_healthcheck.formats.types import TEXT
from airflow_provider_healthcheck.text import counted

_TOTAL_LABEL = re.compile(r"(?i)(?:grand |sub-?)?totals?\b.{0,20}|sum|summe|gesamt")
_LINE_END = re.compile(r"\r\n?|\n")
_RULE = re.compile(r":?(?:-{2,}|={2,}):?")
_REPEATED_HEADER = Fault("REPEATED_HEADER", "a repeat of the header, as when files are joined")
_SECOND_HEADER = Fault("SECOND_HEADER", "units or a second header, not data")
_TOTAL = Fault("TOTAL_ROW", "a total, not data (a skip_footer of 1 leaves it out)")
_SUBTOTAL_ROW = Fault("TOTAL_ROW", "a total of the rows above it, not data")
_NOTE = Fault("FOOTER_ROW", "a note under the table, not data (a skip_footer of 1 leaves it out)")


class TableLayout:
    def __init__(
        self,
        header: Header,
        sample: Sequence[TopRow],
        reading: Reading,
        read_again: Callable[[], Iterable[Stretch]],
        delimiter: str = "",
        misshapen: str | None = None,
    ) -> None:
        """``read_again`` gives all the rows under the header. It is called only if one of them may be a total."""
        self.names, self._misshapen = header.names, misshapen
        self.places = [place for place, name in enumerate(self.names) if name]
        self._unnamed = [place for place, name in enumerate(self.names) if not name]
        self._keys = [column_key(name) for name in self.names]
        self._sample = [row.cells for row in sample if not self.shape_fault(row.cells)]
        self.has_second_header = header.rows > 0 and self._starts_with_labels(sample, reading)
        self._sample = self._sample[self.has_second_header :]
        self._read_again = read_again
        self._suspect_places: set[int] = set()
        self._searched = False
        self.totals = self._find_early_totals()
        """Known before the first row is judged, so that each can be set aside."""
        self._sample = [cells for cells in self._sample if not self._is_known_total(cells)]
        if self._sample and _footer_fault(self._sample[-1], self._sample[:-1]):
            self._sample.pop()
        columns = [list(filter(None, column)) for column in zip(*self._sample, strict=True)] or [[]] * len(self.names)
        distinct = [set(column) - reading.nulls_of(name) for name, column in zip(self.names, columns, strict=True)]
        unclear = find_unclear_points(distinct, delimiter) if delimiter else {}
        fields = [
            plan_field(self.names[place], columns[place], reading, unclear_points=place in unclear)
            for place in self.places
        ]
        self.judge = Judge(fields, reading.rescue)
        self.guesses: dict[str, Guess] = {
            column.name: unclear.get(place) or guess_from(distinct[place])
            for place, column in zip(self.places, fields, strict=True)
            if column.spelling is None
        }
        self.first_guesses = self.guesses.copy()
        self._filled = [place for place in self.places if len(columns[place]) == len(self._sample)]
        self.fullest = max(self.places, key=lambda place: len(columns[place]))

    def take(self, chunk: Chunk, origin: RowOrigin, cells: Cells, *, first: bool = False, last: bool = False) -> bool:
        """Judge a row that is not blank, and say whether it is good."""
        if fault := self.shape_fault(cells):
            chunk.bad.append(BadRow(*origin, (fault,)))
            return False
        for place in self._unnamed:
            if (cells[place] or "").strip():
                raise unnamed_column(place, origin.line)
        suspicion = _SECOND_HEADER if first and self.has_second_header else None
        if self._is_known_total(cells):
            suspicion = _TOTAL if last else _SUBTOTAL_ROW
        elif last:
            suspicion = (_TOTAL if self._ends_in_total(cells) else _footer_fault(cells, self._sample)) or suspicion
        else:
            self.watch_for_total(cells)
        return self.judge.judge(chunk, origin, [cells[place] for place in self.places], suspicion)

    def watch_for_total(self, cells: Cells) -> None:
        """Note a row that has the label of a total, and stands out from the others in some further way."""
        if len(cells) == len(self.names) and says_total(label := label_of(cells)):
            first = self.judge.fields[0]
            if (
                says_subtotal(label)
                or not all(cells[place] for place in self._filled)
                or self._fits(first, label) is False
            ):
                self._suspect_places |= numbered_places(cells)

    def finish(self) -> None:
        """Call it after the last row."""
        if self._suspect_places and not self._searched:
            self._search_again(self._suspect_places)

    def has_swallowed_rows(self, cells: Cells, delimiter: str, *, spaced: bool) -> bool:
        """Whether a value of several lines is really rows, which two stray quotes have joined.

        ``spaced`` says that this file puts a space after each delimiter. Otherwise that is a mark of prose.
        """
        for place, cell in enumerate(cells):
            if len(self.names) < 2 or len(lines := _LINE_END.split(cell or "")) < 2:
                continue
            first, *inner, last = (line.split(delimiter) for line in lines)
            top, bottom = [*cells[:place], *first], [*last, *cells[place + 1 :]]
            if len(top) != len(self.names) or len(bottom) != len(self.names):
                continue
            if any(self._is_good(row) and (spaced or not _is_prose([*row[:-1], row[-1] or " "])) for row in inner):
                return True
            # With no whole row between the quotes, only numbers or dates in their own columns tell rows from text.
            hidden = [[*[None] * (place + 1), *first[1:]], [*last[:-1], *[None] * (len(self.names) - len(last) + 1)]]
            typed = any(True in self._fitting(row) for row in hidden) and (
                spaced or not any(map(_is_prose, (first, last)))
            )
            if typed and not any(map(any, inner)) and self._is_good(top) and self._is_good(bottom):
                return True
        return False

    def _is_good(self, cells: Cells) -> bool:
        return len(cells) == len(self.names) and any(cells) and False not in self._fitting(cells)

    def _fitting(self, cells: Cells) -> list[bool | None]:
        return [self._fits(column, cells[place]) for place, column in zip(self.places, self.judge.fields, strict=True)]

    def _fits(self, column: Field, cell: str | None) -> bool | None:
        """``None`` for an empty cell or a column of text, which show nothing."""
        guess = self.first_guesses.get(column.name)
        if not (text := (column.filled(cell) or "").strip()) or column.spelling is TEXT or guess in (STRING, UNSEEN):
            return None
        return guess.admit(text) is not STRING if guess else bool(column.spelling and column.spelling.fits(text))

    def _is_known_total(self, cells: Cells) -> bool:
        return bool(self.totals) and row_key(cells) in self.totals

    def _may_be_total(self, cells: Cells) -> bool:
        first = (cells[self.places[0]] or "").strip()
        return not first or says_total(first)

    def _find_early_totals(self) -> Collection[RowKey]:
        first = self.places[0]
        if all(labels := [cells[first] or "" for cells in self._sample]) and not says_total("\n".join(labels)):
            return ()
        places = set[int]().union(*map(numbered_places, islice(filter(self._may_be_total, self._sample), 20)))
        if not (places and TotalFinder(first, places).find([Stretch(self._sample)], len(self.names))):
            return ()
        return TotalFinder(first, places).find(self._read_again(), len(self.names))

    def _ends_in_total(self, cells: Cells) -> bool:
        places = numbered_places(cells) if self._may_be_total(cells) else ()
        return bool(places) and self._search_again(places, row_key(cells))

    def _search_again(self, places: Collection[int], last_row: RowKey | None = None) -> bool:
        """Whether the last row is a total. Others that turn up have been counted as data, past undoing."""
        finder, self._searched = TotalFinder(self.places[0], places, last_row), True
        totals = finder.find(self._read_again(), len(self.names))
        if missed := [above for key, above in totals.items() if key not in self.totals and key != last_row]:
            raise UnreadableError(
                f"It has totals among its rows, the first after {counted(min(missed))}. Have it sent without them.",
                code=_TOTAL.code,
            )
        return finder.ends_in_total or last_row in totals

    def shape_fault(self, cells: Cells) -> Fault | None:
        if len(cells) != len(self.names):
            return Fault("ROW_WIDTH", self._misshapen or f"{counted(len(cells), 'field')} instead of {len(self.names)}")
        if _key(cells[first := self.places[0]]) == self._keys[first] and list(map(_key, cells)) == self._keys:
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
        words = [place for place, cell in enumerate(first) if cell and _key(cell) not in NO_VALUE]
        words = [place for place in words if first[place] not in reading.structure.nulls]
        text = {key for key, column in reading.expected.items() if column.rules.type == "string"}
        labels = [place for place in words if self._keys[place] not in text and holds_values(below, place)]
        return len(labels) > 1 or (len(labels) == len(words) == 1 and len(self.places) > 1)


def _footer_fault(cells: Cells, above: Sequence[Cells]) -> Fault | None:
    """A last row that breaks the pattern of the others is a total if so labelled, and a note if it is words alone."""
    if all(cells) and not _is_labelled_total(cells):
        return None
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


def _is_prose(cells: Sequence[str]) -> bool:
    """Whether a space follows each delimiter that the cells were split at."""
    return len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])


def _is_labelled_total(cells: Cells) -> bool:
    return bool(_TOTAL_LABEL.fullmatch(next(filter(None, cells), "").strip()))


def _key(cell: str | None) -> str:
    # A file that was appended to another brings its byte-order mark along.
    return column_key((cell or "").removeprefix("\ufeff").strip('"'))
