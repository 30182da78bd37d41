"""How JSON records stand in a file: one to a line, in an array, or back to back. This is the exact look at them."""

import codecs
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from airflow_provider_healthcheck.formats.blocks import LINE, count_lines
from airflow_provider_healthcheck.formats.json.records import NOT_JSON, decode
from airflow_provider_healthcheck.formats.rows import UnreadableError

_BLANK_LINES = re.compile(rb"[ \t\r\n]*[\r\n]")
_NEXT_RECORD = re.compile(r"[ \t]*(?=\{)")
_REST_OF_LINE = re.compile(rb"[^\r\n{]*+(?=[\r\n])")
_SPACE = re.compile(r"[ \t\r\n]*")
_EDGE = 16
"""A value or a fault this near the end of a block may only have been cut."""
_CUTS_TRIED = 300
END_OF_ARRAY = b"]"


class Item(NamedTuple):
    start: int
    end: int
    raw: str
    value: Any
    """What it decodes to, or a ``Fault``."""


class Seen(NamedTuple):
    items: list[Item]
    end: int
    tail: bytes = b""
    """What is left of the block, if that needs the next one."""


class Framing(ABC):
    format: str
    space: str
    record_end = ""

    @abstractmethod
    def around(self, record: str, *, any_number: bool = False) -> str:
        """A record's pattern with what stands round it. With ``any_number``, a match need not hold just one."""

    @abstractmethod
    def looking_at(self, block: bytes) -> Callable[[int], Seen]:
        """A function that reads the next line or value from a place in the block."""

    def finish(self, tail: bytes, line: int) -> None:
        """Refuse the file unless this may be left after its last record."""
        if tail:
            raise _broken(line + count_lines(tail))

    def raw(self, block: bytes, start: int, end: int) -> str:
        """How the quarantine shows the record between these places."""
        return block[start:end].decode()

    def items(self, block: bytes) -> Iterator[list[Item]]:
        look, seen = self.looking_at(block), Seen([], 0)
        while seen.end < len(block) and not seen.tail:
            yield (seen := look(seen.end)).items


class Lines(Framing):
    """A broken line is one bad row. A line may hold several records, as Firehose writes them."""

    format, space, record_end = "jsonl", "[ \t]*", "\n"

    def around(self, record: str, *, any_number: bool = False) -> str:
        line = f"{self.space}(?:{record}{self.space})"
        return rf"{line}*(?:\r\n?|\n)" if any_number else rf"{line}\r?\n"

    def looking_at(self, block: bytes) -> Callable[[int], Seen]:
        return partial(self._look, block)

    def raw(self, block: bytes, start: int, end: int) -> str:
        if (block[start - 1] not in b"\r\n" or block[end] not in b"\r\n") and (rest := _REST_OF_LINE.match(block, end)):
            first = block.rfind(b"\n", 0, start) + 1
            first = block.rfind(b"\r", first, start) + 1 or first
            if not _stripped(block[first:start].decode()) and not rest[0].decode().strip():
                start, end = first, rest.end()
        return block[start:end].decode()

    def _look(self, block: bytes, at: int) -> Seen:
        if blank := _BLANK_LINES.match(block, at):
            return Seen([], blank.end())
        line = LINE.match(block, at)
        assert line  # A block ends with a line end.
        rest, start, items = _stripped(text := line[1].decode()), 0, []
        while start < len(rest):
            try:
                record, end = decode(rest, start)
            except json.JSONDecodeError:
                record, end = NOT_JSON, len(rest)
            following = _NEXT_RECORD.match(rest, end) if isinstance(record, dict) else None
            if end < len(rest) and not following:
                record, end = NOT_JSON, len(rest)
            raw = text if end - start == len(rest) else rest[start:end]
            at = block.find(written := raw.encode(), at) + len(written)
            items.append(Item(at - len(written), at, raw, record))
            start = following.end() if following else len(rest)
        return Seen(items, line.end())


class Values(Framing):
    """Nothing after a fault can be trusted. An array is read as values that each follow a comma."""

    format, space = "json", _SPACE.pattern

    def __init__(self, *, is_array: bool, check_closing: Callable[[bytes], None] | None = None) -> None:
        """``check_closing`` is for an array in an envelope, and gets all from its last bracket on."""
        self.is_array, self._check_closing = is_array, check_closing

    def around(self, record: str, *, any_number: bool = False) -> str:
        return f"{self.space},{self.space}{record}" if self.is_array else self.space + record

    def looking_at(self, block: bytes) -> Callable[[int], Seen]:
        # In Latin-1 each byte is a character, so that places are the same in both.
        return partial(self._look, block, block.decode("latin-1"))

    def opened(self, head: bytes) -> bytes:
        """The top of the file, with a comma in place of an array's opening bracket."""
        is_empty = re.match(rb"\s*\[\s*\]", head)
        return head.replace(b"[", b" " if is_empty else b",", 1) if self.is_array else head

    def blocks(self, pieces: Iterable[bytes], names: Collection[str]) -> Iterator[bytes]:
        """They end where a record with these keys seems to start. Where that is wrong, the scan finds a tail."""
        carry = b""
        for piece in pieces:
            cut = self._before_record(text := carry + piece, names) or whole_characters(text)
            yield text[:cut]
            carry = text[cut:]
        yield closed(carry)

    def finish(self, tail: bytes, line: int) -> None:
        if self._check_closing and tail.startswith(END_OF_ARRAY):
            try:
                self._check_closing(tail)
            except ValueError:
                raise _broken(line + count_lines(tail)) from None
        elif tail != END_OF_ARRAY * self.is_array:
            raise _broken(line + count_lines(tail))

    def _before_record(self, text: bytes, names: Collection[str]) -> int:
        at = end = len(text)
        for _ in range(_CUTS_TRIED):
            if (at := text.rfind(b"{", 0, at)) < 0:
                break
            before = text[max(0, at - 200) : at].rstrip()
            if self.is_array != before.endswith(b",") or not before.removesuffix(b",").rstrip().endswith(b"}"):
                continue
            with suppress(json.JSONDecodeError):
                keys = decode(text[at:end].decode(errors="replace"))[0].keys()
                if 3 * len(keys & names) > 2 * max(len(keys), len(names) / 2):
                    return text.rfind(b"}", 0, at) + 1
        return 0

    def _look(self, block: bytes, text: str, at: int) -> Seen:
        start = at = skip_space(text, at)
        if start == len(text):
            return Seen([], start)
        if self._check_closing and text[at] == "]":
            return Seen([], at, block[at:])
        if self.is_array and text[at] == "]" and (start := skip_space(text, at + 1)) == len(text):
            return Seen([], start, END_OF_ARRAY)
        if self.is_array:
            if text[at] != ",":
                raise _broken(count_lines(block, 0, start) + 1)
            start = skip_space(text, at + 1)
        try:
            value, end = decode(text, start)
        except json.JSONDecodeError as error:
            if error.pos > len(text) - _EDGE or error.msg.startswith("Unterminated string"):
                return Seen([], at, block[at:])
            raise _broken(count_lines(block, 0, error.pos) + 1) from None
        if end > len(text) - _EDGE and not isinstance(value, dict):
            return Seen([], at, block[at:])
        raw = block[start:end].decode()
        return Seen([Item(start, end, raw, value if raw.isascii() else decode(raw)[0])], end)


def closed(text: bytes) -> bytes:
    """The end of a document, so far from the block's that nothing in it seems cut."""
    return text + b" " * 2 * _EDGE


def whole_characters(text: bytes) -> int:
    """The length without a last character that is cut."""
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    decoder.decode(text[-4:])
    return len(text) - len(decoder.getstate()[0])


def _stripped(line: str) -> str:
    return line.lstrip("\ufeff").strip()


def skip_space(text: str, at: int) -> int:
    return _SPACE.match(text, at).end()  # type: ignore[union-attr]


def _broken(line: int) -> UnreadableError:
    return UnreadableError("The JSON is cut short or not valid. Ask the sender to send it again.", line=line)
