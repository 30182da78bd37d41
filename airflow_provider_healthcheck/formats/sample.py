"""An even sample of a delivery's rows, taken in the one pass. The same files give the same sample."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from operator import itemgetter
from random import Random
from typing import Any, NamedTuple

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.columns import UNSEEN, Field
from airflow_provider_healthcheck.formats.drift import is_never_a_name
from airflow_provider_healthcheck.formats.rows import Cells, Chunk, Contents, Fault, Origins, Picked
from airflow_provider_healthcheck.formats.tally import Tally, join_guesses
from airflow_provider_healthcheck.formats.types import TEXT, Moment, Spelling

MOST_COLUMNS = 200
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 60_000, 600, 6000
_RUN = 4
"""Rows are taken a few at a time, since a repeated row most often follows the first."""


class Sampled(NamedTuple):
    cells: dict[str, list[str | None]]
    """By column, as written, with ``None`` for a word that means null."""
    spellings: dict[str, Sequence[Spelling]]
    """How a column's numbers or dates are written. There are two if the delivery leaves day and month open."""
    left_out: list[str]


class Sample:
    """It takes every row until it is full. Each time that it is, it drops half, and takes half as many from then on."""

    def __init__(self) -> None:
        self._random = Random(0)
        self._rows: list[tuple[int, Callable[[list[Any]], Mapping[str, Cells]], Any]] = []
        """Each with the number of its run."""
        self._seen, self._stride, self._next = 0, 1, 0
        self._error: Exception | None = None

    def take(self, tally: Tally, chunk: Chunk) -> None:
        first = self._seen
        self._make_room(tally, chunk.rows)
        places: list[int] = []
        while (start := self._next * _RUN) < self._seen:
            places += range(max(start - first, 0), min(start + _RUN, self._seen) - first)
            if start + _RUN > self._seen:
                break
            self._next = self._run_in(self._next // self._stride + 1)
        if places and chunk.pick and not self._error:
            try:
                rows, read = chunk.pick(places, chunk.rows)
            except Exception as error:
                self._error = error  # The controls that the pass is for do not need the sample.
                return
            self._rows += [((first + place) // _RUN, read, row) for place, row in zip(places, rows, strict=False)]

    def _run_in(self, stretch: int) -> int:
        """At a fixed stride, rows that come in a cycle would always be of one kind."""
        return stretch * self._stride + int(self._random.random() * self._stride)

    def absorb(self, tally: Tally, other: "Sample") -> None:
        """Take in the sample of a file that was read beside others."""
        first = self._seen // _RUN + 1
        self._make_room(tally, other._seen)
        runs = dict.fromkeys(map(itemgetter(0), other._rows))
        kept = {run for run in runs if self._random.random() * self._stride < other._stride}
        self._rows += [(first + run, read, row) for run, read, row in other._rows if run in kept]
        self._error = self._error or other._error

    def _make_room(self, tally: Tally, rows: int) -> None:
        self._seen += rows
        while self._seen > self._stride * min(_MOST_ROWS, max(_FEWEST_ROWS, _CELLS // (len(tally.fields) or 1))):
            self._stride *= 2
            runs = list(dict.fromkeys(map(itemgetter(0), self._rows)))
            places = (pair + self._random.getrandbits(1) for pair in range(0, len(runs), 2))
            kept = {runs[place] for place in places if place < len(runs)}
            self._rows = [row for row in self._rows if row[0] in kept]

    def read(self, tallies: Sequence[Tally], ignored: Iterable[str] = ()) -> Sampled:
        """A key that may be a value, as in a JSON map, is neither sampled nor named."""
        if self._error:
            raise self._error
        guesses, skipped = join_guesses(tallies), set(map(column_key, ignored))
        fields: dict[str, Field] = {}
        for tally in tallies:
            for column in tally.fields:
                if column_key(column.name) not in fields and _may_name(tally, column.name):
                    fields[column_key(column.name)] = column
        chosen = [key for key, column in fields.items() if not (key in skipped or column.from_folder)][:MOST_COLUMNS]
        cells: dict[str, list[str | None]] = {key: [] for key in chosen}
        for read, group in groupby(self._rows, itemgetter(1)):
            found = {column_key(name): own for name, own in read([row for _, _, row in group]).items()}
            absent = [None] * len(next(iter(found.values()), ()))
            for key, own in cells.items():
                own += found.get(key, absent)
        spellings: dict[str, Sequence[Spelling]] = {}
        for key, own in cells.items():
            if not fields[key].nulls.isdisjoint(own):
                own[:] = map(fields[key].filled, own)
            guess = guesses.get(key, ("", UNSEEN))[1].under(tallies[0].conventions.get(key))
            open_to: list[Spelling] = [
                one.settled for one in guess.wider if guess.ambiguous and isinstance(one.settled, Moment)
            ]
            known = [fields[key].spelling] if fields[key].spelling else open_to[:2] or [guess.settled]
            spellings[fields[key].output] = [one for one in known if one and one is not TEXT]
        late = (name for key, (name, _) in guesses.items() if key not in fields and _may_name(tallies[0], name))
        left_out = [*(column.output for key, column in fields.items() if key not in cells), *late]
        return Sampled({fields[key].output: own for key, own in cells.items()}, spellings, left_out)


def _may_name(tally: Tally, name: str) -> bool:
    return tally.may_quote(name) and not is_never_a_name(name)


def picking_good_rows(chunk: Chunk, contents: Contents) -> None:
    """Text is picked near a place, where a bad row may be. Once some are set aside, only ``origins`` knows the rest."""
    if chunk.bad and chunk.origins and contents.stored_types is None:
        names = [column.name for column in contents.judge.fields]
        chunk.pick = partial(_pick_by_origin, chunk.origins, partial(_split, names, contents.cells_of))


def _pick_by_origin(
    origins: Origins, read: Callable[[list[str]], Mapping[str, Cells]], places: Sequence[int], count: int
) -> Picked:
    return Picked([raw for _, raw in origins(places)], read)


def pick_cells(fields: Sequence[Field], rows: Sequence[Cells], places: Sequence[int], count: int) -> Picked:
    return Picked([rows[place] for place in places], partial(_by_column, [column.name for column in fields]))


def _split(names: Sequence[str], cells_of: Callable[[str], Cells | Fault], raws: list[str]) -> dict[str, Cells]:
    return _by_column(names, [cells for cells in map(cells_of, raws) if not isinstance(cells, Fault)])


def _by_column(names: Sequence[str], rows: list[Cells]) -> dict[str, Cells]:
    return dict(zip(names, zip(*rows, strict=True), strict=False))


def runs_of(places: Sequence[int]) -> Iterator[tuple[int, int]]:
    """The first place and the length of each run of neighbours."""
    for _, group in groupby(enumerate(places), lambda pair: pair[1] - pair[0]):
        run = list(group)
        yield run[0][1], len(run)
