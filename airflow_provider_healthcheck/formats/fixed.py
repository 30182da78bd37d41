"""Records of fixed width. A mark is put between their fields, and they are then read as delimited text."""

import codecs
import re
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain, groupby, pairwise, product
from typing import Literal

from airflow_provider_healthcheck.feeds.declarations.structure import NO_QUOTE
from airflow_provider_healthcheck.formats.blocks import count_lines
from airflow_provider_healthcheck.formats.columns import Reading
from airflow_provider_healthcheck.formats.delimited.reader import open_delimited
from airflow_provider_healthcheck.formats.delimited.recoding import BETWEEN, Recoding
from airflow_provider_healthcheck.formats.drift import letters_of
from airflow_provider_healthcheck.formats.rows import Contents, UnreadableError
from airflow_provider_healthcheck.formats.wrappers import is_ebcdic

_FEW_LINES = 8
_WORDS: tuple[tuple[int, Literal["Q", "I", "H", "B"]], ...] = ((8, "Q"), (4, "I"), (2, "H"), (1, "B"))
_ENOUGH_TO_TELL = 1 << 16
_ENDINGS = "\r\n\x1a"
_FIRST_LINE = re.compile(rb"(?:[ \t]*+[\r\n])*+([^\r\n]++)")


@dataclass(frozen=True)
class Widths(Recoding):
    """Positions count characters. A line of any other length is left whole, unless all that it has more is spaces."""

    widths: tuple[int, ...] = ()
    names: tuple[str, ...] = ()
    """Set if the first line has them."""

    def each(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        head = next(blocks := iter(blocks), b"")
        if self.names and (line := _FIRST_LINE.match(head)):
            self._check_names(line[1].decode(errors="replace"))
            head = head[: line.start(1)] + head[line.end(1) :]
        return map(self.apply, chain([head], blocks))

    def cells_of_record(self, line: bytes) -> list[str | None] | None:
        return [line.decode().rstrip("\r\n")]

    @property
    def misshapen(self) -> str | None:
        return f"not {sum(self.widths):,} characters long"

    def apply(self, block: bytes) -> bytes:
        super().apply(block)
        size = block.find(b"\n") + 1
        if block.isascii() and size and (marked := self._mark_alike(block, size, 1)):
            return marked
        try:
            lines = list(map(bytes.decode, block.splitlines(keepends=True)))
        except UnicodeError:
            return block  # The scan says on which line.
        return b"".join(self._mark_run(list(run)) for _, run in groupby(lines, len))

    def of_row(self, raw: str) -> bytes:
        return self.apply(raw.rstrip("\r\n").encode() + b"\n")

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        return list(pairwise(accumulate(self.widths, initial=0)))

    def _check_names(self, line: str) -> None:
        """A name may be cut to its column's width."""
        found = [letters_of(line[start:end]) for start, end in self.spans]
        known = sum(bool(own) and letters_of(name).startswith(own) for name, own in zip(self.names, found, strict=True))
        if 2 * known <= len(found):
            raise UnreadableError(
                "Its first line does not have the declared names at their positions. If it has none, remove header. "
                "To leave it out whatever it holds, set skip_header to 1 instead."
            )

    def _mark_run(self, lines: list[str]) -> bytes:
        if len(lines) > _FEW_LINES:
            text = "".join(lines)
            codec, unit = ("latin-1", 1) if len(text.encode("latin-1", "ignore")) == len(text) else ("utf-32-le", 4)
            if marked := self._mark_alike(text.encode(codec), unit * len(lines[0]), unit, len(lines)):
                return marked.decode(codec).encode()
        return "".join(map(self._mark_line, lines)).encode()

    def _mark_line(self, line: str) -> str:
        text, total = line.rstrip("\r\n"), self.spans[-1][1]
        if len(text) < total or text[total:].strip(" "):
            # Left whole, it would be a row of a table with one column.
            return line if len(self.widths) > 1 or not text.strip(" \x1a") else BETWEEN + line
        return "".join(text[start:end] + BETWEEN for start, end in self.spans[:-1]) + line[self.spans[-1][0] :]

    def _mark_alike(self, text: bytes, size: int, unit: int, count: int | None = None) -> bytes | None:
        """For lines of ``size`` bytes that all end alike, it copies one field of all of them at a time."""
        total, lines = unit * self.spans[-1][1], len(text) // size
        ending = text[total:size]
        if len(text) % size or not re.fullmatch(rb" *(?:\r\n?|\n)", ending[::unit]) or lines <= _FEW_LINES:
            return None
        if any(text[place::size] != text[place : place + 1] * lines for place in range(total, size)):
            return None
        if count is None and count_lines(text) != lines:
            return None
        if b"\r" in text[total - unit :: size]:
            return None
        wider = size + unit * (len(self.spans) - 1)
        marked = bytearray(BETWEEN.encode().ljust(unit, b"\0")) * (lines * wider // unit)
        for marks, (start, end) in enumerate([*self.spans[:-1], (self.spans[-1][0], size // unit)]):
            source, target = memoryview(text)[unit * start :], memoryview(marked)[unit * (start + marks) :]
            _copy_field(source, size, target, wider, unit * (end - start), lines)
        return bytes(marked)


def _copy_field(source: memoryview, size: int, target: memoryview, wider: int, width: int, lines: int) -> None:
    """From lines of ``size`` bytes to lines of ``wider``, a word at a time, which is twice as fast as by the byte.

    A view can step only by whole words. So with words of eight bytes, each copy takes every eighth line.
    """
    word, kind = next(each for each in _WORDS if each[0] <= width)
    for place, line in product([*range(0, width - word, word), width - word], range(word)):
        steps = (lines - 1 - line) // word
        found = source[place + line * size :][: (steps * size + 1) * word].cast(kind)
        target[place + line * wider :][: (steps * wider + 1) * word].cast(kind)[::wider] = found[::size]


def open_fixed(pieces: Iterator[bytes], reading: Reading, read_again: Callable[[], Iterator[bytes]]) -> Contents:
    structure, columns = reading.structure, [reading.expected[key] for key in reading.listed]
    widths = tuple(column.rules.width for column in columns if column.rules.width)
    if not widths or len(widths) < len(columns):
        raise UnreadableError("A file of fixed width needs a schema that gives every column its width.")
    names = tuple(column.name for column in columns if structure.header)

    def lines(source: Iterator[bytes]) -> Iterator[bytes]:
        if is_ebcdic(structure.encoding):  # It has a line end of its own.
            source = (piece if piece.isascii() else piece.replace("\x85".encode(), b"\n") for piece in source)
        return _with_line_ends(source, sum(widths), has_footer=bool(structure.lines_below))

    delimited = structure.model_copy(update={"delimiter": BETWEEN, "quote": NO_QUOTE, "header": False})
    recoding = Widths({BETWEEN: ""}, widths=widths, names=names)
    contents = open_delimited(
        lines(pieces), replace(reading, structure=delimited), lambda: lines(read_again()), recoding
    )
    return replace(contents, format="fixed")


def _with_line_ends(pieces: Iterator[bytes], length: int, *, has_footer: bool) -> Iterator[bytes]:
    """If the records stand back to back, each gets a line end. Only a footer may be shorter than the others."""
    head = b""
    while len(head) < _ENOUGH_TO_TELL + 8 * length and (more := next(pieces, None)) is not None:
        head += more
    if count_lines(head.rstrip(_ENDINGS.encode())):
        yield from chain([head], pieces)
        return
    record, carry = re.compile(f".{{{length}}}", re.DOTALL), ""
    texts = codecs.iterdecode(chain([head], pieces), "utf-8", "surrogateescape")
    for text in texts if has_footer else _in_whole_records(texts, length):
        text = carry + text
        carry = text[len(text) - len(text) % length :]
        if text.isascii():  # Bytes are cut in half the time.
            yield b"\n".join([*struct.unpack_from(f"{length}s" * (len(text) // length), text.encode()), b""])
        else:
            yield "\n".join([*record.findall(text, 0, len(text) - len(carry)), ""]).encode(errors="surrogateescape")
    yield carry.encode(errors="surrogateescape")


def _in_whole_records(texts: Iterator[str], length: int) -> Iterator[str]:
    """The same texts. One character too few or too many shifts every later record, and only the total shows it."""
    start = end = 0
    has_several = False
    for text in texts:
        if kept := len(text.rstrip(_ENDINGS)):
            end = start + kept
        has_several = has_several or bool(text[max(length - start, 0) :].strip(f" {_ENDINGS}"))
        start += len(text)
        yield text
    if has_several and end % length:
        raise UnreadableError(
            f"It has no line ends, and its {end:,} characters do not divide into records of {length:,}, so no row can "
            "be trusted. Check each column's width, or ask the sender. If it ends in a trailer, declare that."
        )
