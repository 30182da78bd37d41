"""Picking a few of a block's good rows for the sample, without splitting the others."""

from collections.abc import Sequence
from functools import partial

from airflow_provider_healthcheck.formats.blocks import LINE, count_marks
from airflow_provider_healthcheck.formats.delimited.dialect import Splitter
from airflow_provider_healthcheck.formats.delimited.pattern import Piece
from airflow_provider_healthcheck.formats.rows import Cells, Picked
from airflow_provider_healthcheck.formats.sample import runs_of

_SPARSE = 16
"""If under one row in this many is wanted, each is found by its share of the bytes, and not by counting lines."""


def pick_rows(
    pieces: Sequence[Piece], names: Sequence[str], splitter: Splitter, multiline: bool, places: Sequence[int], rows: int
) -> Picked:
    text, quote = b"".join(piece.text for piece in pieces), splitter.quote.encode() if multiline else b""

    def end_of_row(start: int, at: int) -> int:
        """The first line end from ``at`` on that no quote since ``start`` holds open."""
        quotes = 0
        while line := LINE.match(text, at):
            quotes += count_marks(text, quote, start, line.end()) if quote else 0
            start = at = line.end()
            if quotes % 2 == 0:
                return at
        return len(text)

    found, end = list[bytes](), 0
    if not quote and len(places) * _SPARSE > rows:
        lines = text.splitlines(keepends=True)
        found = [lines[place] for place in places if place < len(lines)]
    else:
        for first, count in runs_of(places):
            if (at := first * len(text) // rows) > end:
                end = end_of_row(end, at - 1)
            for _ in range(count):
                start, end = end, end_of_row(end, end)
                found.append(text[start:end])
    return Picked(found, partial(_read, names, splitter))


def _read(names: Sequence[str], splitter: Splitter, lines: list[bytes]) -> dict[str, Cells]:
    quote, rows = splitter.quote.encode(), list[Cells]()
    for line in lines:
        # Spaces round a value are kept where they can be, since a load would keep them.
        if not (splitter.recoding or (quote and quote in line)):
            rows.append(line.decode().rstrip("\r\n").split(splitter.delimiter))
        elif not splitter.recoding:
            rows += splitter.split_quickly([line.decode()])
        elif record := splitter.split(line, 0, 1):
            rows.append(record.cells)
    columns = zip(*(row for row in rows if len(row) == len(names)), strict=True)
    return {name: cells for name, cells in zip(names, columns, strict=False) if name}
