"""Reading delimited text. A block is first matched against the pattern of a good row; only what that leaves is split.

If it leaves many, the block is only proven to hold rows of the right width, and their cells are checked by the column.
"""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import chain, islice
from operator import itemgetter

from airflow_provider_healthcheck.formats import blocks
from airflow_provider_healthcheck.formats.blocks import LastLine, Patience, with_last_line_apart, without_footer
from airflow_provider_healthcheck.formats.columns import SAMPLE_ROWS, Reading
from airflow_provider_healthcheck.formats.conventions import DATE_SIGNS, ORDERS, count_signs, shown_by
from airflow_provider_healthcheck.formats.delimited.dialect import Dialect, Splitter, TextRecord, find_dialect
from airflow_provider_healthcheck.formats.delimited.pattern import Piece, RowForm, RowPattern
from airflow_provider_healthcheck.formats.delimited.picking import pick_rows
from airflow_provider_healthcheck.formats.delimited.precedent import Precedent
from airflow_provider_healthcheck.formats.delimited.recoding import DELIMITERS, Recoding, recoding_of
from airflow_provider_healthcheck.formats.header import TopRow
from airflow_provider_healthcheck.formats.layout import TableLayout
from airflow_provider_healthcheck.formats.rows import (
    Cells,
    Chunk,
    Contents,
    Fault,
    RowOrigin,
    UnreadableError,
    Untyped,
    merge_guesses,
)
from airflow_provider_healthcheck.formats.top import without_top
from airflow_provider_healthcheck.formats.totals import Stretch
from airflow_provider_healthcheck.formats.types import TEXT

_SMALL_FILE_BLOCKS = 3
_COLUMNS_A_BLOCK, _MOST_JOINED = 700, 3
"""Each column costs as much in a block as some hundred cells do, so wide tables are typed several blocks at a time."""
_SIGNS_IN_EVERY = 32
"""One line in this many is enough to find the 1% of dates that settle their order, which spares a second reading."""


def open_delimited(
    pieces: Iterator[bytes],
    reading: Reading,
    read_again: Callable[[], Iterator[bytes]],
    recoding: Recoding | None = None,
) -> Contents:
    structure, top, footer = reading.structure, list[bytes](), list[bytes]()
    coding = recoding or recoding_of(structure)
    scanner: Scanner | None = None

    def cut(text: Iterator[bytes], record: list[bytes]) -> Iterator[bytes]:
        whole = blocks.cut_blocks(
            without_top(text, structure, record), lambda: scanner.paired_quote if scanner else b""
        )
        return coding.each(whole) if coding else whole

    source = cut(pieces, top)
    if held := structure.lines_below:
        source = without_footer(source, held, footer)
    head = next(source, b"")
    blocks.check_utf8(head)

    def cells_of_record(line: bytes) -> Cells:
        if not line:
            return []
        blocks.check_utf8(line)
        if cells := coding.cells_of_record(raw := coding.raw(line.decode()).encode()):
            return cells
        splitter = dialect.splitter
        if not (dialect.top or structure.delimiter):
            splitter = Splitter(max(DELIMITERS, key=line.decode().count), structure.quote, coding)
        return next((record.cells for _, record in splitter.records(coding.apply(raw))), [])

    def trailer() -> Cells:
        return cells_of_record(b"".join(footer[:1]))

    alike = [one for one in reading.precedents.copy() if isinstance(one, Precedent) and head.startswith(one.top)]
    rest = list(islice(source, _SMALL_FILE_BLOCKS if alike else 0))
    if alike and len(rest) < _SMALL_FILE_BLOCKS and blocks.is_utf8(text := b"".join([head, *rest])):
        for precedent in alike:
            if contents := precedent.open(text, reading):
                dialect = precedent.dialect
                contents.trailer, contents.header_record = trailer, cells_of_record(b"".join(top))
                return contents
    dialect = find_dialect(head, reading, coding)
    scanner = Scanner(dialect, head, reading, lambda: without_footer(cut(read_again(), []), held, []))
    if recoding is None:
        reading.precedents.appendleft(scanner.as_precedent(head))
    layout = scanner.layout
    together = min(_MOST_JOINED, 1 + len(layout.names) // _COLUMNS_A_BLOCK) if layout.judge.keeps_values else 1
    body = with_last_line_apart(blocks.joined(chain([scanner.without_second_header(head)], rest, source), together))
    return Contents(
        "csv",
        layout.judge,
        scanner.chunks(body),
        scanner.cells_of,
        layout.guesses,
        trailer=trailer,
        header_record=cells_of_record(b"".join(top)),
    )


@dataclass
class _Walk:
    chunk: Chunk
    form: RowForm
    pieces: list[Piece] = field(default_factory=list)
    """The good rows."""


class Scanner:
    def __init__(
        self, dialect: Dialect, head: bytes, reading: Reading, read_again: Callable[[], Iterator[bytes]]
    ) -> None:
        self._dialect, self._splitter = dialect, dialect.splitter
        plain = self._splitter.plain_rows(head, dialect.start, SAMPLE_ROWS)
        sample, padded, self._spaced, mark = plain or [], 0, False, dialect.splitter.delimiter
        self._doubts_quotes = reading.structure.quote is None
        with suppress(UnreadableError):  # The scan will get there, and report it in its turn.
            for line, record in islice(self._splitter.records(head, dialect.start), 0 if plain else SAMPLE_ROWS):
                sample.append(TopRow(line, record.cells, record.lines))
                padded += self._splitter.is_padded(record.raw)
                self._spaced = self._spaced or 0 < record.raw.count(f"{mark} ") == record.raw.count(mark)
        self.multiline, self._is_open = any(row.lines > 1 for row in sample), False
        self.layout = TableLayout(
            dialect.header,
            sample,
            reading,
            lambda: self._stretches(read_again()),
            mark,
            self._splitter.recoding.misshapen,
        )
        self._is_open = True
        self._opening = Chunk(lines_before=dialect.lines_before)
        self._newline = b"\n" if b"\n" in head[:-1] or b"\r" not in head[:-2] else b"\r"
        self._orders: list[tuple[int, str, dict[str, str]]] = [
            (place, column.name, {order: DATE_SIGNS[order]})
            for place, column in zip(self.layout.places, self.layout.judge.fields, strict=True)
            for order in ORDERS
            if shown_by(column.signs) == {order}
        ]
        self._leaves_lines = reading.leaves_lines and self._newline == b"\n" and not self._splitter.recoding
        self._proof = lru_cache(maxsize=6)(self._compile)
        self._padded, self._patience = 100 * padded > len(sample), Patience(self.layout.judge.keeps_values)

    @property
    def paired_quote(self) -> bytes:
        return self._splitter.quote.encode() if self.multiline else b""

    def as_precedent(self, head: bytes) -> Precedent:
        return Precedent(head[: self._dialect.start], self._dialect, self.layout, self._padded, self.cells_of)

    def without_second_header(self, head: bytes) -> bytes:
        start = self._dialect.start
        if self.layout.has_second_header:
            line, record = next(self._splitter.records(head, start))
            self.layout.take(self._opening, RowOrigin(line, record.raw), record.cells, first=True)
            self._opening.lines, start = line + record.lines - 1, record.end
        return head[start:]

    def chunks(self, body: Iterator[bytes]) -> Iterator[Chunk]:
        lines_before = self._opening.lines_before + self._opening.lines
        scan = partial(self._scan, leaves_lines=self._leaves_lines)
        for index, chunk in enumerate(chain([self._opening], blocks.scan_blocks(body, scan, lines_before))):
            merge_guesses(self.layout.guesses, chunk.guesses)
            for column in self.layout.judge.fields if index > 1 else ():  # The top rows have been counted.
                column.signs.update(chunk.signs.get(column.name))
            yield chunk
        self.layout.finish()

    def cells_of(self, raw: str) -> Cells | Fault:
        with suppress(UnreadableError):
            block = self._splitter.recoding.of_row(raw)
            if (record := self._splitter.split(block, 0, 1)) and record.end == len(block):
                return self.layout.shape_fault(record.cells) or [record.cells[place] for place in self.layout.places]
        return Fault("BAD_RECORD", "not one well-quoted row")

    def _stretches(self, again: Iterator[bytes]) -> Iterator[Stretch]:
        """The rows under the header, quickly and leniently. It is the scan that reports their faults."""

        def split(some: Iterable[bytes], skipped: int = 0) -> Iterator[Cells]:
            lines = chain.from_iterable(io.StringIO(block.decode(errors="replace"), newline="") for block in some)
            yield from self._splitter.split_quickly(islice(lines, skipped, None))

        # Only once the scan has been through the file is it known that no block ends inside a record.
        whole = self.multiline or not self._is_open
        again = with_last_line_apart(again)
        yield Stretch(split(again if whole else islice(again, 1), self._dialect.lines_before))
        for block in again:
            if isinstance(block, LastLine):
                yield Stretch(split([block]))
                continue
            from airflow_provider_healthcheck.formats.delimited.columns import add_up

            yield Stretch(split([block]), partial(add_up, block, self.layout.names, self._splitter))

    def _scan(self, block: bytes, *, leaves_lines: bool = False) -> Chunk:
        blocks.check_utf8(block)
        guesses, judge = self.layout.guesses.copy(), self.layout.judge
        inferred = tuple(guesses[column.name].spelling for column in judge.fields if column.spelling is None)
        form = RowForm(inferred, self.multiline, padded=self._padded or not judge.keeps_values)
        if not (judge.can_be_proven and self._walk(block, walk := _Walk(Chunk(guesses=guesses.copy()), form))):
            form = RowForm(None, self.multiline, padded=self._splitter.has_gaps(block))
            self._walk(block, walk := _Walk(Chunk(guesses=guesses), form))
        self._watch_for_totals(block)
        if self._orders and walk.pieces and not form.multiline:
            top = max(walk.pieces, key=lambda piece: len(piece.text)).text[: len(block) // _SIGNS_IN_EVERY]
            lines = [line.decode() for line in bytes(top).splitlines()[:-1] if line]
            rows = [row for row in self._splitter.split_quickly(lines) if len(row) == len(self.layout.names)]
            signs = {name: count_signs(map(itemgetter(place), rows), sign) for place, name, sign in self._orders}
            walk.chunk.signs = signs
        walk.chunk.pick = partial(pick_rows, walk.pieces, self.layout.names, self._splitter, form.multiline)
        pieces, left = walk.pieces, 0
        if leaves_lines and judge.keeps_values and not (form.is_rough or form.multiline):
            pieces, left = self._leave_lines(walk)
        if not (pieces and (judge.keeps_values or form.is_rough)):
            return walk.chunk
        from airflow_provider_healthcheck.formats.delimited.columns import batch_of
        from airflow_provider_healthcheck.formats.suspects import check_rows

        check_rows(self.layout, batch_of(pieces, self.layout, self._splitter, form), walk.chunk)
        walk.chunk.rows += left
        return walk.chunk

    def _leave_lines(self, walk: _Walk) -> tuple[list[Piece], int]:
        """Returns the rows that must be typed at once, since they had the exact look, and the count of the others."""
        if text := b"".join(piece.text for piece in walk.pieces if piece.raw is None):
            plan = self.layout.names, self.layout.judge, self._splitter.delimiter, self._splitter.quote
            walk.chunk.untyped = Untyped(text, plan, self._scan)
        others = [piece for piece in walk.pieces if piece.raw is not None]
        return others, walk.chunk.rows - len(others)

    def _walk(self, block: bytes, walk: _Walk) -> bool:
        """False if it gave up, since too much needed the exact look."""
        chunk, form, start = walk.chunk, walk.form, 0
        prove, is_too_much = self._proof(form), self._patience.for_block()
        trusted = form.is_rough or not (isinstance(block, LastLine) or self.layout.totals)
        while start < len(block):
            if trusted and (end := prove(block, start)) > start:
                walk.pieces.append(Piece(memoryview(block)[start:end], chunk.lines + 1))
                self._count(chunk, block, start, end, form.multiline)
                start = end
            if start < len(block):
                end = self._take_record(block, start, walk)
                if not (form.is_rough or isinstance(block, LastLine)) and is_too_much(start, end):
                    return False
                start = end
        return True

    def _watch_for_totals(self, block: bytes) -> None:
        """A proof passes over a label in a column of text. Searching for every word for it would slow all checks."""
        first = self.layout.judge.fields[0]
        if (first.spelling or self.layout.guesses[first.name].spelling) is TEXT:
            for line in chain.from_iterable(islice(blocks.lines_with(block, stem), 20) for stem in (b"otal", b"OTAL")):
                with suppress(UnreadableError):
                    for _, record in islice(self._splitter.records(line), 1):
                        self.layout.watch_for_total(record.cells)

    def _count(self, chunk: Chunk, block: bytes, start: int, end: int, multiline: bool) -> None:
        rows = lines = blocks.count_lines(block, start, end)
        if multiline and not self.layout.judge.keeps_values:
            rows = blocks.count_lines(b"_".join(block[start:end].split(self._splitter.quote.encode())[::2]))
        chunk.rows += rows
        chunk.lines += lines

    def _take_record(self, block: bytes, start: int, walk: _Walk) -> int:
        chunk, last = walk.chunk, isinstance(block, LastLine)
        record = self._splitter.split(block, start, line := chunk.lines + 1)
        if record is None:
            chunk.tail = block[start:]
            return len(block)
        if not record.is_blank:
            if record.lines > 1:
                self._check_quotes(record, line)
                self.multiline = True
            is_good = self.layout.take(chunk, RowOrigin(line, record.raw), record.cells, last=last)
            if is_good and last and self._proof(walk.form)(block, start) >= record.end:
                walk.pieces.append(Piece(memoryview(block)[start : record.end], line))
            elif is_good:
                walk.pieces.append(Piece(self._splitter.join(record.cells), line, record.raw))
        chunk.lines += record.lines
        return record.end

    def _check_quotes(self, record: TextRecord, line: int) -> None:
        delimiter = self._splitter.delimiter
        if self._doubts_quotes and self.layout.has_swallowed_rows(record.cells, delimiter, spaced=self._spaced):
            raise UnreadableError(
                f"A quoted value runs over {record.lines:,} lines that look like rows, so its quotes are most likely "
                "stray ones. If no value is ever quoted, set quote to 'none'. If it is one value, set quote to '\"'.",
                line=line,
            )

    def _compile(self, form: RowForm) -> blocks.Proof:
        return RowPattern(self.layout, self._splitter, form, self._newline, self._doubts_quotes).compile()
