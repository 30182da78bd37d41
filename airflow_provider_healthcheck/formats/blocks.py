"""Cutting text into blocks of whole lines, holding back the last ones, and scanning the rest on several cores."""

import codecs
import os
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice

import re2
import stringzilla

from airflow_provider_healthcheck.formats.delimited.advice import escape_advice
from airflow_provider_healthcheck.formats.rows import LONGEST_RECORD, Chunk, UnreadableError, record_too_long
from airflow_provider_healthcheck.formats.streams import Plain, Tap, open_plain

FIRST_BLOCK = 256 << 10
BLOCK = 2 << 20
WORKERS = min(4, os.cpu_count() or 1)
_WIDE_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_REUSED_MEMORY = 5 << 20
_PROOF_MEMORY = 192 << 20
_LONGEST_PATTERN = 1_000_000
"""RE2 cannot compile much more. It takes thousands of date columns, whose rows are then checked by the column."""
_ZEROS_IN_A_VALUE = re.compile(rb"\0\0[\w\x80-\xff]")
_FIELD_END = re.compile(rb'[,;\t|~^"\r\n]')
LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n)")
_NO_SPACE_AFTER = {r"\xc2": r"\x85\xa0", r"\xe1": r"\x9a", r"\xe2": r"\x80\x81", r"\xe3": r"\x80", r"\xef": r"\xbb"}
_FEW_LOOKS = 100
_LOOKS_TO_LOAD_ARROW = 2000
_BYTES_A_LOOK = 500
"""A longer record counts as several."""
Proof = Callable[[bytes, int], int]
_BLANK = b' \t\x1a\r\n,;|"'
_ALL_BLANK = re.compile(b"[%s]*" % _BLANK)


def read_utf8(plain: Plain, encoding: str) -> Iterator[bytes]:
    """The file in pieces, as UTF-8 without a byte-order mark. Text that is UTF-8 already is not validated here."""
    pieces = chain([plain.read(FIRST_BLOCK)], iter(lambda: plain.read(BLOCK), b""))
    codec = codecs.lookup(encoding).name
    marked = next((name for mark, name in _WIDE_MARKS.items() if plain.head.startswith(mark)), None)
    marked = "utf-8" if plain.head.startswith(codecs.BOM_UTF8) else marked
    if marked and not codec.startswith(marked):
        raise UnreadableError(f"Its byte-order mark says that it is {marked.upper()}. Set encoding to '{marked}'.")
    if not codec.startswith("utf-8"):
        pieces = chain(_transcode(pieces, encoding))
    yield next(pieces, b"").removeprefix(codecs.BOM_UTF8)
    yield from pieces


def read_utf8_again(tap: Tap, encoding: str) -> Iterator[bytes]:
    """The same from the top, after which the first reading can go on."""
    position = tap.tell()
    tap.seek(0)
    with open_plain(tap) as plain:
        yield from read_utf8(plain, encoding)
    tap.seek(position)


def _transcode(pieces: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    try:
        yield from (text.encode() for text in codecs.iterdecode(pieces, encoding))
    except UnicodeError:
        raise wrong_encoding(encoding) from None


def without_holes(head: bytes, rest: Iterable[bytes]) -> Iterator[bytes]:
    """The same pieces of text. A run of zero bytes is data that was never written, and may hide any number of rows."""
    longest, position, run = _longest_padding(head), 0, 0
    for piece in chain([head], rest):
        if b"\0" in piece:
            text = bytes(run) + piece
            if (at := text.find(bytes(longest + 1))) >= 0:
                raise UnreadableError(
                    f"It has a run of zero bytes, {position - run + at:,} bytes into its text, as a damaged or "
                    "unfinished transfer does. Ask for it again."
                )
            run = len(text) - len(text.rstrip(b"\0"))
        elif piece:
            run = 0
        position += len(piece)
        yield piece


def _longest_padding(head: bytes) -> int:
    """Some exports fill out fields to one width with zero bytes, row after row. No such run is as long as two rows."""
    if b"\0" not in head or _ZEROS_IN_A_VALUE.search(head):
        return 1
    lines = head.splitlines()
    padded = sorted(len(line) for line in lines if b"\0" in line)
    widths = Counter(len(cell) for cell in _FIELD_END.split(head) if cell.endswith(b"\0") and len(cell) > 1)
    alike = sum(count for count in widths.values() if count > 1)
    if 2 * alike <= widths.total() or len(padded) < max(2, len(lines) // 10):
        return 1
    return 2 * padded[(len(padded) - 1) // 2]


def wrong_encoding(encoding: str = "UTF-8", line: int | None = None) -> UnreadableError:
    return UnreadableError(
        f"The text is not valid {encoding}. Set encoding to the one that the sender uses, such as 'cp1252' (Excel on "
        "Windows), 'latin-1', 'utf-16' or 'cp037' (EBCDIC).",
        line=line,
    )


def is_utf8(block: bytes) -> bool:
    with suppress(UnreadableError):
        check_utf8(block)
        return True
    return False


def check_utf8(block: bytes) -> None:
    try:
        if not block.isascii():
            block.decode()
    except UnicodeDecodeError as error:
        raise wrong_encoding(line=count_lines(block[: error.start]) + 1) from None


def count_marks(block: bytes, mark: bytes, start: int, end: int) -> int:
    """As ``bytes.count``, which would take a sixth of a whole check's time."""
    return int(stringzilla.count(block, mark, start, end))


def lines_with(block: bytes, text: bytes) -> Iterator[bytes]:
    end = 0
    while (at := stringzilla.find(block, text, end)) >= 0:
        start, end = block.rfind(b"\n", 0, at) + 1, block.find(b"\n", at) + 1 or len(block)
        yield block[start:end]


def holds(block: bytes, text: bytes) -> bool:
    return bool(stringzilla.contains(block, text))


def count_lines(text: bytes, start: int = 0, end: int | None = None) -> int:
    """The line ends, of any of the three kinds."""
    end = len(text) if end is None else end
    if start == end:
        return 0
    returns = text.find(b"\r", start, end) >= 0 and count_marks(text, b"\r", start, end)
    return count_marks(text, b"\n", start, end) + (returns and returns - count_marks(text, b"\r\n", start, end))


def cut_blocks(pieces: Iterable[bytes], paired: Callable[[], bytes] = bytes) -> Iterator[bytes]:
    """Blocks that end with a line end: if possible after an even number of the quote that ``paired()`` gives."""
    carry = b""
    for piece in pieces:
        cut = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
        if not cut:
            carry += piece
            if len(carry) > LONGEST_RECORD:
                raise record_too_long()
            continue
        if quote := paired():
            cut = _outside_quotes(piece, cut, quote, carry.count(quote))
        yield b"".join((carry, memoryview(piece)[:cut]))
        carry = piece[cut:]
    if carry:
        yield carry + b"\n"


def joined(blocks: Iterator[bytes], count: int) -> Iterator[bytes]:
    return iter(lambda: b"".join(islice(blocks, count)), b"") if count > 1 else blocks


def _outside_quotes(piece: bytes, last_cut: int, quote: bytes, quotes: int) -> int:
    cut, quotes = last_cut, quotes + count_marks(piece, quote, 0, last_cut)
    for _ in range(1000):
        if quotes % 2 == 0:
            return cut
        if not (earlier := piece.rfind(b"\n", 0, cut - 1) + 1):
            break
        cut, quotes = earlier, quotes - piece.count(quote, earlier, cut)
    return last_cut


def solid_start(banned: str) -> str:
    """The first bytes of UTF-8 text that starts with neither white space, a byte-order mark nor a banned byte."""
    longer = [f"{lead}[^{blank}]" for lead, blank in _NO_SPACE_AFTER.items() if lead not in banned]
    return "(?:" + "|".join([rf"[^\x00-\x20{''.join(_NO_SPACE_AFTER)}{banned}]", *longer]) + ")"


def compile_proof(row: str) -> Proof:
    """A function that says how far, from a start, a block holds nothing but rows of this pattern.

    RE2 runs it as one automaton, at a cost per byte that is the same for any pattern, and without the GIL.
    """
    if len(row) > _LONGEST_PATTERN:
        return lambda block, start: start
    options = re2.Options()
    options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, _PROOF_MEMORY
    options.longest_match, options.log_errors = True, False
    match = re2.compile(f"(?:{row})*".encode(), options).match
    return lambda block, start: int(match(block, start).end())


class Patience:
    """Says when a proof leaves so many of a block's records that checking them all by the column is quicker."""

    def __init__(self, has_arrow: bool) -> None:
        self._free = 0 if has_arrow else _LOOKS_TO_LOAD_ARROW

    def for_block(self) -> Callable[[int, int], bool]:
        """Call the result with the start and end of each record that gets the exact look."""
        looks = size = 0

        def is_too_much(start: int, end: int) -> bool:
            nonlocal looks, size
            weight = 1 + (end - start) // _BYTES_A_LOOK
            looks, size, self._free = looks + weight, size + end - start, self._free - weight
            return self._free < 0 and looks > _FEW_LOOKS and 50 * size > end

        return is_too_much


def _check_quotes_closed(tail: bytes, line: int) -> None:
    if tail:
        raise UnreadableError(
            "A quote opens here and is never closed, so the file was cut short or a value is badly quoted. Ask the "
            f"sender to send it again. {escape_advice(tail)}If no value is ever quoted, set quote to 'none'.",
            line=line,
        )


def scan_blocks(
    blocks: Iterable[bytes],
    scan: Callable[[bytes], Chunk],
    lines_before: int,
    finish: Callable[[bytes, int], None] = _check_quotes_closed,
) -> Iterator[Chunk]:
    """Each block is scanned as if a record started it. Where that proves wrong, it is scanned again.

    :param finish: Called with the tail of the last block, and its line.
    """
    tail = b""
    for block, outcome in _run_ahead(iter(blocks), scan):
        try:
            chunk = scan(tail + block) if tail else outcome()
        except UnreadableError as error:
            error.line = error.line and error.line + lines_before
            raise
        chunk.lines_before, tail = lines_before, chunk.tail
        lines_before += chunk.lines
        if len(tail) > LONGEST_RECORD:
            raise record_too_long(lines_before + 1)
        yield chunk
    finish(tail, lines_before + 1)


def _run_ahead(blocks: Iterator[bytes], scan: Callable[[bytes], Chunk]) -> Iterator[tuple[bytes, Callable[[], Chunk]]]:
    # Small files are done before threads would have started.
    for block in islice(blocks, 2):
        yield block, partial(scan, block)
    if (third := next(blocks, None)) is None:
        return
    from concurrent.futures import ThreadPoolExecutor

    # Once glibc has freed this much at once, it reuses the memory of blocks instead of mapping it afresh for each.
    bytes(_REUSED_MEMORY)
    running: deque[tuple[bytes, Callable[[], Chunk]]] = deque()
    with ThreadPoolExecutor(WORKERS) as pool:
        for block in chain([third], blocks):
            # What is made of the last line may depend on all that the others showed.
            running.append(
                (block, partial(scan, block) if isinstance(block, LastLine) else pool.submit(scan, block).result)
            )
            if len(running) > (1 if len(block) > 2 * BLOCK else 2 * WORKERS):
                yield running.popleft()
        yield from running


class LastLine(bytes):
    """A block that holds only the last line with anything in it."""


def last_line_start(block: bytes) -> int:
    end = len(block.rstrip(_BLANK))
    return max(block.rfind(b"\n", 0, end), block.rfind(b"\r", 0, end)) + 1


def without_footer(blocks: Iterable[bytes], count: int, footer: list[bytes]) -> Iterator[bytes]:
    """Move the last ``count`` lines that are not blank into ``footer``, the very last one first."""
    held = b""
    for block in blocks:
        held = held + block if held else block
        cut = len(held)
        for _ in range(count):
            cut = last_line_start(held[:cut])
        if cut:
            yield held[:cut]
        held = held[cut:]
    while held.strip(_BLANK):
        cut = last_line_start(held)
        footer.append(held[cut:])
        held = held[:cut]


def with_last_line_apart(blocks: Iterable[bytes]) -> Iterator[bytes]:
    previous = b""
    for block in blocks:
        if len(previous) < LONGEST_RECORD and _ALL_BLANK.fullmatch(block):
            previous += block
            continue
        if previous:
            yield previous
        previous = block
    cut = last_line_start(previous)
    yield from filter(None, (previous[:cut], LastLine(previous[cut:])))
