"""Working out a text file's delimiter from its header, or refusing to."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from airflow_provider_healthcheck.data.reading.fields import Reading
from airflow_provider_healthcheck.data.reading.header import TOP_ROWS, Header, TopRow, check_header, find_header
from airflow_provider_healthcheck.data.reading.records import Splitter
from airflow_provider_healthcheck.data.reading.refusals import UnreadableError, empty_file

DELIMITERS = ",;\t|"
_RARE_DELIMITERS = "^~:\x01\x1f"
_SEP_LINE = re.compile(rb'"?sep=([^\w\r\n"])"?[ ,;]*(?:\r\n?|\n)', re.IGNORECASE)


class Dialect(NamedTuple):
    splitter: Splitter
    header: Header
    top: list[TopRow]
    start: int
    """Where the rows under the header begin."""
    lines_before: int

    @property
    def rank(self) -> tuple[int, bool, float, int]:
        """Expected names count first. Then it should split, split every row alike, and need few titles skipped."""
        width, rows = len(self.header.names), self.top[max(0, self.header.rows - 1) :]
        alike = sum(len(row.cells) == width for row in rows)
        return self.header.known, width > 1 and alike > 0, alike / len(rows), -self.header.rows


def find_dialect(block: bytes, reading: Reading) -> Dialect:
    hint = _SEP_LINE.match(block)
    stated = reading.structure.delimiter or (hint and hint[1].decode())
    candidates = [stated] if stated else [mark for mark in DELIMITERS if mark == "," or mark.encode() in block]
    start = hint.end() if hint else 0
    dialects = sorted(_try_each(candidates, block, start, reading), key=lambda dialect: dialect.rank, reverse=True)
    if not dialects:
        raise _explain_no_rows(Splitter(candidates[0]), block, start)
    best = dialects[0]
    if len(best.header.names) == 1 and not stated and not best.header.known:
        _check_one_column(best)
    elif len(best.header.names) > 1 and dialects[1:] and dialects[1].rank == best.rank:
        raise _ask_for_delimiter(f"Both {best.splitter.delimiter!r} and {dialects[1].splitter.delimiter!r} split")
    check_header(best.header, best.top)
    return best


def _try_each(delimiters: list[str], block: bytes, start: int, reading: Reading) -> Iterator[Dialect]:
    first_line = 2 if start else 1
    for splitter in map(Splitter, delimiters):
        records = []
        # Under the wrong delimiter, quotes are out of place. Under the right one, the scan will report them.
        with suppress(UnreadableError):
            for numbered in islice(splitter.records(block, start, first_line), 2 * TOP_ROWS):
                records.append(numbered)
        if top := [TopRow(line, record.cells, record.lines) for line, record in records]:
            header = find_header(top, reading)
            line, last = records[header.rows - 1]
            body = (last.end, line + last.lines - 1) if header.rows else (start, first_line - 1)
            yield Dialect(splitter, header, top, *body)


def _explain_no_rows(splitter: Splitter, block: bytes, start: int) -> UnreadableError:
    list(splitter.records(block, start))
    if block.count(b'"') % 2:
        return UnreadableError("A quote in the header is never closed. Ask the sender to send it again.", line=1)
    return empty_file()


def _check_one_column(dialect: Dialect) -> None:
    cells = [row.cells[0] or "" for row in dialect.top]
    if len(cells) > 1 and "," in cells[0] and len({cell.count(",") for cell in cells}) == 1:
        raise UnreadableError(
            "Each whole row is in quotes, as when a spreadsheet has read the file as one column and saved it. Ask "
            "for the original. If it is one column, declare it."
        )
    for mark in DELIMITERS[1:] + _RARE_DELIMITERS:
        counts = {cell.count(mark) for cell in (cells if mark in _RARE_DELIMITERS else cells[1:])}
        if len(cells) > 2 - (mark in _RARE_DELIMITERS) and len(counts) == 1 and 0 not in counts:
            raise _ask_for_delimiter(f"It reads as one column, yet {mark!r} would split")


def _ask_for_delimiter(start: str) -> UnreadableError:
    return UnreadableError(f"{start} its rows evenly. Set delimiter, or declare the columns.")
