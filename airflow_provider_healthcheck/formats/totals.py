"""Telling a row that is the total of others, by its label and by adding them up."""

import math
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain, islice
from operator import itemgetter
from typing import Any, NamedTuple

import re2

from airflow_provider_healthcheck.formats.columns import Typed
from airflow_provider_healthcheck.formats.rows import Cells

FEWEST_TERMS = 3
"""One or two numbers add up to another too often by chance."""
_BATCH = 2000
_LEVELS = 50
"""A total may reach back over this many subtotals, or to the top."""
LABEL_COLUMNS = 3
_WORD = re.compile(r"[^\W\d_]+")
SUBTOTAL = "(?:sub|sous|grand)[ _-]?tota|zwischensumme|teilergebnis|delsumma|ara toplam|подытог|小計|小计|소계"
_SUBTOTAL = re.compile(SUBTOTAL, re.IGNORECASE)
_TOTAL_WORDS = frozenset(
    """total totals totale totales totali totais totaux totaal totalt totalen totalsum eindtotaal overall sum sums summe
    summen summa suma somma somme soma gesamt gesamtsumme gesamtbetrag gesamtergebnis endsumme ergebnis insgesamt
    ialt samtals yhteensä kokku kopā viso razem ogółem łącznie celkem součet spolu celkom összesen toplam ukupno
    skupaj jumlah tổng итого итог всего сумма разом всього усього общо укупно σύνολο συνολο المجموع مجموع الإجمالي
    الاجمالي إجمالي جمع""".casefold().split()
)
_UNSPACED_WORDS = ("合計", "合计", "総計", "總計", "总计", "共计", "총계", "합계", "รวม", "कुल", 'סה"כ', "סה״כ")
ANY_LABEL = "|".join([SUBTOTAL, "i alt", *sorted(_TOTAL_WORDS), *_UNSPACED_WORDS])
"""In any case, it finds all that ``says_total`` would, and more."""
_SYMBOL = r"[A-Z]{0,2}[$£¥\u20a0-\u20bf฿円元%]"
_UNIT = r"[^\W\d_]{1,3}"
_NUMBER = re.compile(
    rf"([-+(\u2212]?)\s*(?:{_SYMBOL}|{_UNIT}[.\s])?\s*([-(\u2212]?)"
    r"([0-9.,][0-9.,'\u2019\s]*+(?:[eE][+-]?[0-9]{1,2})?)"
    rf"\)?\s*(?:{_SYMBOL}|{_UNIT}\.?)?\)?(-?)"
)
NOT_DIGITS = {
    point: {ord(point): ".", **dict.fromkeys(map(ord, f"{group}'\u2019 \u00a0\u202f"))} for point, group in (".,", ",.")
}
RowKey = tuple[str, ...]
Sums = list[tuple[float, int]]
"""For each column, under each decimal mark: the sum, and how many numbers other than zero are in it."""


def row_key(cells: Cells) -> RowKey:
    return tuple((cell or "").strip() for cell in cells)


def says_total(text: str) -> bool:
    if not _TOTAL_WORDS.isdisjoint(_WORD.findall(text.casefold().replace("i alt", "ialt"))) or says_subtotal(text):
        return True
    return not text.isascii() and any(word in text for word in _UNSPACED_WORDS)


def may_have_label(cells: Iterable[str | None]) -> bool:
    """A quick search of many cells. It finds all that ``says_total`` would, and more."""
    return label_search().search("\n".join(filter(None, cells)).casefold().encode(errors="replace")) is not None


@cache
def label_search() -> Any:
    return re2.compile(f"(?i){ANY_LABEL}".encode())


def says_subtotal(text: str) -> bool:
    """Whether it has a word that, unlike "Total", is nobody's name."""
    return bool(_SUBTOTAL.search(text))


def label_of(cells: Cells) -> str:
    """The first filled cell, unless it is the name of a group and "Subtotal" follows."""
    filled = list(islice((cell for cell in cells if cell and cell.strip()), LABEL_COLUMNS)) or [""]
    return next(filter(says_subtotal, filled[1:]), filled[0])


def numbered_places(cells: Cells) -> set[int]:
    """Where a row has a number other than zero."""
    return {place for place, cell in enumerate(cells) if cell and any(_number(cell, point) for point in NOT_DIGITS)}


class Stretch(NamedTuple):
    """Some of a table's rows."""

    rows: Iterable[Cells]
    add_up: Callable[[Sequence[int], bool], tuple[int, Sums] | None] = lambda places, blank_is_data: None
    """Their number and their sums at these places, if that is quick to find and none of them may be a total."""


class TotalFinder:
    """Goes through a table's rows in order, with running sums of the columns at ``places``."""

    def __init__(self, first: int, places: Collection[int], last_row: RowKey | None = None) -> None:
        """``first`` is the place of the first column. With no label, ``last_row`` alone can be a total by itself."""
        self._first, self._last_row = first, last_row
        self._places = list(places)
        self._nothing: Sums = [(0.0, 0)] * len(places) * len(NOT_DIGITS)
        self._data = self._set_aside = self._nothing
        """The sums of the rows that are data, and of those that may be totals."""
        self._starts = deque[Sums](maxlen=_LEVELS)
        self._matches: dict[RowKey, int] = {}
        self._weight = self._rows = 0
        self._blank_is_data = False
        self.ends_in_total = False

    def find(self, stretches: Iterable[Stretch], width: int) -> dict[RowKey, int]:
        """The totals, each with the number of rows above it. Rows of another width are left out."""
        for stretch in stretches:
            if known := stretch.add_up(self._places, self._blank_is_data):
                self._rows, self._data = self._rows + known[0], _add(self._data, known[1])
                continue
            rows = iter(stretch.rows)
            while batch := list(islice(rows, _BATCH)):
                if batch := [row for row in batch if len(row) == width]:
                    self._take(batch)
        # Once one total is sure, so are those of groups too small to tell by.
        return self._matches if self._weight + self.ends_in_total >= 2 else {}

    def _take(self, batch: Sequence[Cells]) -> None:
        labels = [list(map(itemgetter(place), batch)) for place in range(len(batch[0]))[self._first :][:LABEL_COLUMNS]]
        firsts, start = [cell.strip() if cell else "" for cell in labels[0]], 0
        any_label = may_have_label(chain(*labels)) and (
            says_total("\n".join(firsts)) or says_subtotal("\n".join(filter(None, chain(*labels[1:]))))
        )
        for index, first in enumerate(firsts if any_label or not all(firsts) else ()):
            if first and not (any_label and says_total(label_of(batch[index]))):
                continue
            key = row_key(row := batch[index])
            labelled = says_total(label_of(row))
            if any(key) and (labelled or not self._blank_is_data or key == self._last_row):
                self._data = _add(self._data, self._sums(batch[start:index]))
                start = index + self._is_total(row, self._rows + index, labelled=labelled)
        self._data = _add(self._data, self._sums(batch[start:]))
        self._rows += len(batch)

    def _is_total(self, row: Cells, rows_above: int, *, labelled: bool) -> bool:
        stated, key = self._sums([row]), row_key(row)
        spans = [_add(self._data, start, -1) for start in (self._nothing, *self._starts)]
        spans.append(_add(self._data, self._set_aside))
        terms = max(
            (
                count
                for span in spans
                for (total, count), (number, _) in zip(span, stated, strict=True)
                if number and _agree(total, number)
            ),
            default=0,
        )
        if key == self._last_row:
            self.ends_in_total = terms >= FEWEST_TERMS
        if not labelled and (self._blank_is_data or not terms):
            self._blank_is_data = True
            return False
        if terms:
            # A label and a full sum are proof. Less than that takes a second such row.
            plain = labelled and says_subtotal(label_of(row))
            self._weight += plain + (terms >= FEWEST_TERMS) + (labelled and terms > 1)
            self._matches.setdefault(key, rows_above)
            self._starts.append(self._data)
            self._set_aside = _add(self._set_aside, stated)
        return bool(terms)

    def _sums(self, rows: Sequence[Cells]) -> Sums:
        sums = []
        for place in self._places:
            cells, numbers = list(filter(None, map(itemgetter(place), rows))), None
            text = "".join(cells)
            for point in NOT_DIGITS:
                if numbers is None or "." in text or "," in text:
                    numbers = numbers_in(cells, point)
                sums.append((sum(numbers), len(numbers) - numbers.count(0)))
        return sums


def _add(left: Sums, right: Sums, sign: int = 1) -> Sums:
    return [(a + sign * b, m + sign * n) for (a, m), (b, n) in zip(left, right, strict=True)]


def _agree(total: float, stated: float) -> bool:
    """Binary arithmetic leaves noise, and a total may be shown to the cent though its terms are not."""
    noise = min(abs(stated) * 1e-10, 0.5)
    return abs(total - stated) <= noise or (abs(stated) >= 10 and round(total, 2) == stated)


def numbers_in(cells: Sequence[str], point: str) -> list[float]:
    """Text that is no number counts as zero."""
    if point == "." or Typed not in set(map(type, cells)):
        with suppress(ValueError):
            numbers = list(map(float, "\0".join(cells).translate(NOT_DIGITS[point]).split("\0")))
            if math.isfinite(sum(numbers)):
                return numbers
    return [_number(cell, "." if isinstance(cell, Typed) else point) for cell in cells]


@lru_cache(maxsize=4096)
def _number(text: str, point: str) -> float:
    if len(text) < 60 and (match := _NUMBER.fullmatch(text.strip())):
        with suppress(ValueError):
            number = float(match[3].translate(NOT_DIGITS[point]))
            return -number if (match[1] + match[2] + match[4]).strip("+") else number
    return 0.0
