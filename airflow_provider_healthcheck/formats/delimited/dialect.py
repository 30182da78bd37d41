"""How a text file is delimited and quoted, and the exact split of one record into its cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from unicodedata import category

from airflow_provider_healthcheck.feeds.declarations.structure import NO_QUOTE
from airflow_provider_healthcheck.formats.blocks import LINE, count_lines, holds
from airflow_provider_healthcheck.formats.columns import Reading
from airflow_provider_healthcheck.formats.delimited.advice import check_layout_is_declared, escape_advice
from airflow_provider_healthcheck.formats.delimited.recoding import BETWEEN, DELIMITERS, PLAIN, Recoding, is_long
from airflow_provider_healthcheck.formats.header import (
    TOP_ROWS,
    Header,
    TopRow,
    check_header,
    find_header,
    is_value,
    stands_over_values,
)
from airflow_provider_healthcheck.formats.rows import (
    LONGEST_RECORD,
    MOST_COLUMNS,
    UnreadableError,
    check_column_count,
    empty_file,
    record_too_long,
)

_NOT_IN_UTF8 = "\xff"
"""As a byte, it stands in for the quote mark of a file that has none."""
_MARKS_IN_NAMES = " _-./()[]{}<>'\"&+,?%°\u2019\u2013\u2014"
_RARELY_DELIMITERS = "/-%&+?þ"
"""Names have these too, so they count only between three or more, over a column of values."""
_BRACKETS = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_WHOLE_VALUE = re.compile(r"\S+@\S+\.\w+|\w+://\S+|[\d:.]+(?: ?[AP]M)?")
_SEP_LINE = re.compile(rb'"?sep=([^\w\r\n"])"?[ ,;]*(?:\r\n?|\n)', re.IGNORECASE)


class TextRecord(NamedTuple):
    cells: list[str | None]
    """An empty cell is ``None``. Spaces round a cell are dropped, and those inside its quotes are kept."""
    raw: str
    end: int
    lines: int

    @property
    def is_blank(self) -> bool:
        return is_blank(self.cells)


def is_blank(cells: list[str | None]) -> bool:
    return not any(cell and cell.strip() for cell in cells)


class Splitter:
    def __init__(self, delimiter: str, quote: str | None = None, recoding: Recoding = PLAIN) -> None:
        """``quote`` is as in ``Structure``. Blocks come with ``recoding`` applied, and records leave without it."""
        self.delimiter, self.recoding = delimiter, recoding
        self.quote = "" if quote == NO_QUOTE else quote or '"'
        self.quote_pattern = rf"\x{ord(self.quote or _NOT_IN_UTF8):02x}"
        self.padding = "" if delimiter == " " else " *"
        self._quote = (self.quote or _NOT_IN_UTF8).encode("latin-1")
        mark, pad, q = re.escape(delimiter), self.padding and " *+", self.quote_pattern
        inside, bare = f"(?:[^{q}]++|{q}{q})*+", rf"(?!{q})[^{mark}\r\n]*+"
        cell = f"{pad}(?:{q}{inside}{q}{pad}|{bare})"
        self._cell = re.compile(rf"{pad}(?:{q}({inside}){q}{pad}|({bare}))(?:{mark}|\r\n?|\n)".encode())
        self._record = re.compile(rf"(?:{cell}{mark}){{0,{MOST_COLUMNS}}}+(?:{cell}(\r\n?|\n))?".encode())
        self._blank_lines = re.compile(rf"[ \t\x1a\r\n{mark}]*[\r\n]".encode())
        self._open_quote = re.compile(rf"{pad}{q}{inside}\Z".encode())

    def split(self, block: bytes, start: int, line: int) -> TextRecord | None:
        """The record at ``start``, or ``None`` if the block ends inside it. A run of blank lines is one record."""
        record = self._split(block, start, line)
        if not (record and self.recoding):
            return record
        cells = [cell and self.recoding.value(cell) for cell in record.cells] if self.recoding.meant else record.cells
        return record._replace(cells=cells, raw=self.recoding.raw(record.raw))

    def _split(self, block: bytes, start: int, line: int) -> TextRecord | None:
        if blank := self._blank_lines.match(block, start):
            return TextRecord([], "", blank.end(), count_lines(blank[0]))
        match = LINE.match(block, start)
        if match is None or self._quote in match[1]:
            return self._split_quoted(block, start, line)
        raw = match[1].decode()
        check_column_count(raw.count(self.delimiter) + 1)
        return TextRecord([cell.strip(" ") or None for cell in raw.split(self.delimiter)], raw, match.end(), 1)

    def records(self, block: bytes, start: int = 0, line: int = 1) -> Iterator[tuple[int, TextRecord]]:
        """Each record that is not blank, with the line that it starts on."""
        while start < len(block) and (record := self.split(block, start, line)):
            if not record.is_blank:
                yield line, record
            start, line = record.end, line + record.lines

    def split_quickly(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """Leniently, and with any spaces that follow a cell."""
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
        try:
            yield from csv.reader(
                lines,
                delimiter=self.delimiter,
                quotechar=self.quote or None,
                quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
                skipinitialspace=bool(self.padding),
            )
        except csv.Error:
            raise record_too_long() from None

    def plain_rows(self, block: bytes, start: int, most: int) -> list[TopRow] | None:
        """The first records, all split at once. ``None`` if a quote, a padded cell or a blank line needs a look."""
        *lines, rest = block[start:].split(b"\n", most)
        if self.recoding.escape or (rest and len(lines) < most):
            return None
        text = b"\n".join([b"", *lines, b""]).replace(b"\r\n", b"\n")
        if not (lines and self.padding) or self._quote in text or b"\r" in text or self.has_gaps(text):
            return None
        rows = [line.split(self.delimiter) for line in text[1:-1].decode().split("\n")]
        if max(map(len, rows)) > MOST_COLUMNS or not all(row[0].strip().strip("\x1a") for row in rows):
            return None
        return [
            TopRow(line, list(row) if all(row) else [cell or None for cell in row], 1)
            for line, row in enumerate(rows, 1)
        ]

    def join(self, cells: list[str | None]) -> bytes:
        """A record that splits into these cells."""
        q = self.quote
        texts = (
            q + cell.replace(q, 2 * q) + q if q else self.recoding.unquoted(cell) for cell in (c or "" for c in cells)
        )
        texts = ("" if text == 2 * q else text for text in texts)
        return f"{self.delimiter.join(texts)}\n".encode()

    def has_gaps(self, text: bytes) -> bool:
        """Whether a space stands beside a delimiter or a line end, if only inside quotes."""
        return any(holds(text, gap) for gap, _ in self._gaps(1))

    def is_padded(self, raw: str) -> bool:
        return " " in raw and self.unpadded(text := b"\n" + self.recoding.of_row(raw)) != text

    def unpadded(self, text: bytes) -> bytes:
        """Without the spaces round its cells. Its quotes must pair up."""
        if not self.has_gaps(text):
            return text
        parts = text.split(self._quote)
        outside = self._quote.join(parts[::2])
        for gap, mark in (*self._gaps(8), *self._gaps(1)):
            while holds(outside, gap):
                outside = outside.replace(gap, mark)
        parts[::2] = outside.split(self._quote)
        return self._quote.join(parts)

    def _gaps(self, width: int) -> Iterator[tuple[bytes, bytes]]:
        for mark in (self.delimiter.encode(), b"\n", b"\r") if self.padding else ():
            yield from ((mark + b" " * width, mark), (b" " * width + mark, mark))

    def _split_quoted(self, block: bytes, start: int, line: int) -> TextRecord | None:
        match = self._record.match(block, start)
        assert match  # Every part of the pattern is optional.
        found, position = self._cell.findall(block, start, match.end()), match.end()
        check_column_count(len(found) + (not match[1]))
        if match[1]:
            quote = self._quote
            cells = [(quoted.replace(2 * quote, quote) or bare.rstrip(b" ")).decode() or None for quoted, bare in found]
            raw = block[start : match.start(1)]
            return TextRecord(cells, raw.decode(), position, count_lines(raw) + 1)
        if self._open_quote.match(block, position):
            return None
        raise UnreadableError(
            "A quoted value is never closed, or goes on after its closing quote, so no later row can be trusted. "
            'Ask the sender to close it, and to double any quote inside a value (""). '
            f"{escape_advice(block[start : position + 10_000])}If no value is ever quoted, set quote to 'none'.",
            line=line,
        )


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


def find_dialect(block: bytes, reading: Reading, recoding: Recoding = PLAIN) -> Dialect:
    hint = _SEP_LINE.match(block)
    stated = reading.structure.delimiter or (hint and hint[1].decode())
    stated = BETWEEN if reading.structure.delimiter and is_long(reading.structure.delimiter) else stated
    candidates = [stated] if stated else [mark for mark in DELIMITERS if mark == "," or mark.encode() in block]
    start = hint.end() if hint else 0
    splitters = [Splitter(mark, reading.structure.quote, recoding) for mark in candidates]
    dialects = list(_try_each(splitters, block, start, reading, TOP_ROWS))
    if reading.listed and reading.structure.header and not any(dialect.header.known for dialect in dialects):
        dialects += [
            deep for deep in _try_each(splitters, block, start, reading, len(block)) if deep.header.rows > TOP_ROWS
        ]
    dialects.sort(key=lambda dialect: dialect.rank, reverse=True)
    if not dialects:
        # A header record and a trailer may be all that there is on a day with no rows.
        if not block.strip() and reading.listed and not reading.structure.header and _has_records(reading):
            return Dialect(splitters[0], Header(0, [reading.expected[key].name for key in reading.listed]), [], 0, 0)
        raise _explain_no_rows(splitters[0], block, start)
    best = dialects[0]
    if not stated:
        check_layout_is_declared(block[start:], best.splitter.delimiter, known=bool(best.header.known))
    if len(best.header.names) == 1 and not stated and not best.header.known:
        _check_one_column(best, reading)
    elif len(best.header.names) > 1 and dialects[1:] and dialects[1].rank == best.rank:
        raise _ask_for_delimiter(f"Both {best.splitter.delimiter!r} and {dialects[1].splitter.delimiter!r} split")
    check_header(best.header, best.top)
    return best


def _has_records(reading: Reading) -> bool:
    return bool(reading.structure.header_record or reading.structure.trailer)


def _try_each(splitters: list[Splitter], block: bytes, start: int, reading: Reading, depth: int) -> Iterator[Dialect]:
    """``depth`` is how many rows down the expected names are looked for."""
    first_line = 2 if start else 1
    for splitter in splitters:
        records = []
        # Under the wrong delimiter, quotes are out of place. Under the right one, the scan will report them.
        with suppress(UnreadableError):
            for numbered in islice(splitter.records(block, start, first_line), depth + TOP_ROWS):
                records.append(numbered)
        mark = splitter.delimiter
        if top := [
            TopRow(line, record.cells, record.lines, 0 < record.raw.count(mark) == record.raw.count(f"{mark} "))
            for line, record in records
        ]:
            header = find_header(top, reading, depth)
            top = top[: max(header.rows, TOP_ROWS) + TOP_ROWS]
            header = _with_spare_delimiter(header, top)
            line, last = records[header.rows - 1]
            body = (last.end, line + last.lines - 1) if header.rows else (start, first_line - 1)
            yield Dialect(splitter, header, top, *body)


def _with_spare_delimiter(header: Header, top: list[TopRow]) -> Header:
    """Where a delimiter ends only the header or only the rows, the header takes their width, in ``top`` too."""
    names, rows = list(header.names), [row.cells for row in top[header.rows :]]
    if len(names) < 2 or any(len(cells) == len(names) for cells in rows):
        return header
    if header.rows and not names[-1] and 2 * sum(len(cells) == len(names) - 1 for cells in rows) > len(rows):
        names.pop()
    elif 2 * sum(len(cells) == len(names) + 1 and cells[-1] is None for cells in rows) > len(rows):
        names.append("")
    else:
        return header
    if header.rows:
        top[header.rows - 1] = top[header.rows - 1]._replace(cells=[name or None for name in names])
    return header._replace(names=names)


def _explain_no_rows(splitter: Splitter, block: bytes, start: int) -> UnreadableError:
    list(splitter.records(block, start))
    if splitter.quote and block.count(splitter.quote.encode()) % 2:
        return UnreadableError("A quote in the header is never closed. Ask the sender to send it again.", line=1)
    return empty_file()


def _check_one_column(dialect: Dialect, reading: Reading) -> None:
    if reading.listed and not reading.structure.header:
        return
    cells = [row.cells[0] or "" for row in dialect.top]
    if len(cells) > 1 and "," in cells[0] and len({cell.count(",") for cell in cells}) == 1:
        raise UnreadableError(
            "Each whole row is in quotes, as when a spreadsheet has read the file as one column and saved it. Ask "
            "for the original. If it is one column, declare it."
        )
    if mark := _find_rare_delimiter(cells, has_header=reading.structure.header):
        raise _ask_for_delimiter(f"It reads as one column, yet {mark!r} would split")


def _find_rare_delimiter(lines: list[str], *, has_header: bool) -> str | None:
    """A mark that stands between the names and in most rows, whether or not those are all as wide."""
    for mark in DELIMITERS[1:]:
        if len(lines) > 2 and len(counts := {line.count(mark) for line in lines[1:]}) == 1 and 0 not in counts:
            return mark
    for index, line in enumerate(lines[:5]):
        if is_value(line) or _WHOLE_VALUE.fullmatch(line):
            break
        bare = _BRACKETS.sub("", line[:10_000])
        for mark in sorted(set(bare) - set(_MARKS_IN_NAMES), key=lambda mark: (-bare.count(mark), mark)):
            if category(mark)[0] not in "PS" and category(mark) != "Cc":
                continue
            names = [name.strip() for name in bare.split(mark) if any(map(str.isalnum, name))]
            rows = [row.split(mark) for row in lines[index + 1 :] if mark in row.strip(mark)]
            in_most = len(names) > 1 and 2 * len(rows) >= len(lines[index + 1 :]) > 0
            in_most |= len(names) > 1 and bool(rows) and has_header and mark != ":"
            # A title may stand above the header, but then the line must show that it is one.
            if (in_most and _tops_values(names, rows)) if index else (in_most or (len(names) > 2 and has_header)):
                return mark
    if not has_header or any(map(is_value, lines[1:])):
        return None
    for mark in _RARELY_DELIMITERS:
        names, *rows = (line.split(mark) for line in lines)
        is_even = len(names) > 2 and all(len(row) == len(names) for row in rows)
        if is_even and _tops_values(names, rows) and not all(map(is_value, rows[0])):
            return mark
    return " " if _is_split_by_spaces(lines) else None


def _is_split_by_spaces(lines: list[str]) -> bool:
    """Names and values have spaces in them too, so only a column of numbers or dates tells."""
    names, *rows = (line.split() for line in lines)
    if len(names) < 2 or not rows:
        return False
    if 2 * sum("  " in line for line in lines) > len(lines) and "  " in lines[0]:
        return True
    alike = [row for row in rows if len(row) == len(names)]
    if 2 * len(alike) < len(rows) or not _tops_values(names, alike):
        return False
    has_figures = all(is_value(cell) for row in alike for cell in row) and not "".join(alike[0]).isdecimal()
    return len(names) > 2 or has_figures or names[0].casefold() == "id" or "_" in lines[0]


def _tops_values(names: list[str], rows: list[list[str]]) -> bool:
    return not any(map(is_value, names)) and any(map(stands_over_values, names, zip(*rows, strict=False)))


def _ask_for_delimiter(start: str) -> UnreadableError:
    return UnreadableError(f"{start} its rows. Set delimiter, or declare the columns.")
