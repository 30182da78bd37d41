"""The proof of rows with hundreds of columns, for which one automaton would have too many states to be quick.

Rows are cut into cells, and all the cells that share a pattern are proven in one run.
"""

from collections import defaultdict
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc
import stringzilla

from airflow_provider_healthcheck.formats.arrays import array_over, bytes_of, cut_at, outside_quotes
from airflow_provider_healthcheck.formats.blocks import compile_proof
from airflow_provider_healthcheck.formats.delimited.dialect import Splitter

_CELLS_AT_ONCE = 1 << 17
"""A row that is not proven wastes the work on at most this many."""
_LINE_END = pa.scalar(ord("\n"), pa.uint8())


class WideProof:
    def __init__(self, cells: Sequence[str], splitter: Splitter) -> None:
        """``cells`` has a pattern for each field of a row. None may match a line end."""
        self._width, self._rows = len(cells), _CELLS_AT_ONCE // len(cells) + 1
        self._delimiter, self._quote = splitter.delimiter.encode(), splitter.quote.encode()
        places = defaultdict[str, list[int]](list)
        for place, pattern in enumerate(cells):
            places[pattern].append(place)
        starts = pa.arange(0, self._rows * self._width, self._width)
        self._groups = [
            (compile_proof(f"(?:{pattern})\\n"), len(own), _in_each_row(pa.array(own), starts))
            for pattern, own in places.items()
        ]

    def __call__(self, block: bytes, start: int) -> int:
        while True:
            ends = [start]
            while len(ends) <= self._rows and (end := block.find(b"\n", ends[-1]) + 1):
                ends.append(end)
            text = b"".join([b"\n", memoryview(block)[start : ends[-1]]])
            proven = self._count_proven(text.replace(b"\r\n", b"\n") if b"\r" in text else text, len(ends) - 1)
            if proven < self._rows:
                return ends[proven]
            start = ends[-1]

    def _count_proven(self, text: bytes, rows: int) -> int:
        """``text`` starts with a line end, so that one stands before every cell and after it."""
        data = array_over(pa.uint8(), text)
        if self._quote and self._quote in text:
            outside = outside_quotes(pc.equal(data, _byte(self._quote)))
            lined = pc.if_else(pc.and_(pc.equal(data, _byte(self._delimiter)), outside), _LINE_END, data)
        else:
            lined = array_over(pa.uint8(), stringzilla.translate(text, bytes.maketrans(self._delimiter, b"\n")))
        cuts = pc.indices_nonzero(pc.equal(lined, _LINE_END))
        row_ends = pc.indices_nonzero(pc.equal(data.take(cuts), _LINE_END)).to_pylist()
        rows = next((row - 1 for row, cell in enumerate(row_ends) if cell != row * self._width), rows)
        cells = cut_at(lined.buffers()[1][1:], cuts)
        for prove, count, places in self._groups:
            alike = bytes_of(cells.take(places[: rows * count]))
            if (end := prove(alike, 0)) < len(alike):
                rows = alike.count(b"\n", 0, end) // count
        return rows


def _byte(mark: bytes) -> pa.Scalar:
    return pa.scalar(ord(mark), pa.uint8())


def _in_each_row(places: pa.Array, starts: pa.Array) -> pa.Array:
    return pa.concat_arrays([pc.add(places, start) for start in starts])
