"""Reading a run of small files as if they were one, since a call to Arrow costs more than a hundred rows do."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby

from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.formats.columns import AmbiguousError, NarrowTypeError
from airflow_provider_healthcheck.formats.rows import BadRow, Chunk, Contents, Picked, SmallFile, UnreadableError
from airflow_provider_healthcheck.formats.tally import Tally

_RUN_BYTES, _RUN_FILES = 1 << 20, 500
"""A run ends once it has reached either."""


class FileRun:
    """Small files with one plan, which follow each other and wait to be typed."""

    def __init__(self) -> None:
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._files, self._smalls, self._bytes = list[tuple[Tally, Contents]](), list[SmallFile](), 0

    def goes_on_with(self, contents: Contents) -> bool:
        if not (contents.small and self._files and self._bytes < _RUN_BYTES and len(self._files) < _RUN_FILES):
            return False
        return contents.small.plan == self._smalls[0].plan and contents.judge == self._files[0][1].judge

    def add(self, tally: Tally, contents: Contents, small: SmallFile) -> None:
        """Call it while the file is open."""
        self._bytes += small.loaded.size
        self._files.append((tally, contents))
        self._smalls.append(small)

    def end(self) -> list[tuple[Tally, Contents]]:
        """All the files as one. If any has a value that does not fit, each by itself, which shows what it is."""
        files, smalls = self._files, self._smalls
        self._start_afresh()
        with suppress(UnreadableError, AmbiguousError, NarrowTypeError):
            chunk = smalls[0].type_all([small.loaded.rows for small in smalls]) if len(files) > 1 else None
            if chunk and not (chunk.bad or chunk.misfits or chunk.rescued):
                chunk.pick = partial(_pick_from_each, smalls) if smalls[0].pick else chunk.pick
                joined = _Joined([tally for tally, _ in files], smalls, chunk.lines_before)
                return [(joined, replace(files[0][1], chunks=iter([chunk])))]
        return files


def _pick_from_each(smalls: Sequence[SmallFile], places: Sequence[int], count: int) -> Picked:
    starts, picked = list(accumulate((small.rows for small in smalls), initial=0)), list[Picked]()
    for index, own in groupby(places, lambda place: bisect_right(starts, place) - 1):
        if pick := smalls[index].pick:
            picked.append(pick([place - starts[index] for place in own], smalls[index].rows))
    return Picked([row for one in picked for row in one.rows], picked[0].read)


class _Joined(Tally):
    """It looks like the first of its files, and passes what it counts on to each."""

    def __init__(self, tallies: Sequence[Tally], smalls: Sequence[SmallFile], lines_above: int) -> None:
        vars(self).update(vars(tallies[0]), refusal=None)
        self._tallies, self._rows, self._above = tallies, [small.rows for small in smalls], lines_above
        self._starts = list(accumulate((small.lines for small in smalls), initial=0))

    def count(self, chunk: Chunk) -> None:
        for tally, own in self.by_file(chunk):
            tally.count(own)

    def refuse(self, control: Control, code: str, problem: str, **where: object) -> None:
        for tally in self._tallies:
            tally.refuse(control, code, problem, **where)
        self.refusal = self._tallies[0].refusal

    def locate(self, line: int) -> tuple[Tally, int]:
        place = self._place_of(line - self._above)
        return self._tallies[place], line - self._starts[place]

    def by_file(self, chunk: Chunk) -> Iterator[tuple[Tally, Chunk]]:
        bad, first = [list[BadRow]() for _ in self._tallies], 0
        for row in chunk.bad:
            place = self._place_of(row.line)
            bad[place].append(row._replace(line=row.line - self._starts[place]))
        for place, tally in enumerate(self._tallies):
            rows, lines = self._rows[place] - len(bad[place]), self._starts[place + 1] - self._starts[place]
            table = None if chunk.table is None else chunk.table.slice(first, rows)
            yield tally, Chunk(rows, bad[place], lines_before=self._above, lines=lines, table=table)
            first += rows

    def _place_of(self, line: int) -> int:
        return bisect_left(self._starts, line) - 1
