"""Finding the list of records inside a JSON object, without holding the list."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.blocks import count_lines
from airflow_provider_healthcheck.formats.columns import Reading
from airflow_provider_healthcheck.formats.json.framing import skip_space
from airflow_provider_healthcheck.formats.json.not_rows import has_failure, is_envelope, names_rows, read_envelope
from airflow_provider_healthcheck.formats.json.records import decode
from airflow_provider_healthcheck.formats.rows import LONGEST_RECORD, Paging, UnreadableError
from airflow_provider_healthcheck.text import quote_name

_KEY = re.compile(r'[ \t\r\n]*("(?:[^"\\]|\\.)*+")[ \t\r\n]*:[ \t\r\n]*')
_COMMA = re.compile(r"[ \t\r\n]*,")
_TOP = 1 << 18
_DEEPEST = 10


class _List(NamedTuple):
    path: tuple[str, ...]
    start: int
    first: Any
    """Its first item. ``None`` if it has none, or that is cut."""


@dataclass
class Envelope:
    opening: bytes
    """The text before the list."""
    reading: Reading
    is_vouched_for: bool
    """Whether ``records`` names the list, or it has the expected columns."""
    paging: Paging = field(default_factory=Paging)
    """Known once it has been checked."""

    def check(self, closing: bytes) -> None:
        """``closing`` starts at the list's last bracket. Raises ``ValueError`` unless the whole is valid."""
        whole, end = decode(text := (self.opening + b"[{}" + closing).decode().strip())
        if end < len(text):
            raise ValueError
        self.paging = read_envelope(json.loads(text), self.reading.structure)
        if not self.reading.structure.records:
            others = [
                found.first
                for found in _lists(text.encode().decode("latin-1"))
                if isinstance(found.first, dict) and found.first
            ]
            has_rival = any(_has_expected(first, self.reading) or not self.is_vouched_for for first in others)
            if has_rival or not (self.is_vouched_for or is_envelope(whole, alone=True)):
                raise UnreadableError(
                    "It is a JSON object with more in it than one list of records. Set records to the list's path, or "
                    "declare the columns."
                )


def open_envelope(pieces: Iterator[bytes], reading: Reading) -> tuple[Envelope | None, Iterator[bytes]]:
    """If there is an envelope, the text then starts at its list, on the same line."""
    head, wanted, path = next(pieces), _TOP, reading.structure.records
    while True:
        while len(head) < wanted and (more := next(pieces, None)) is not None:
            head += more
        text = head.decode("latin-1")  # Each byte is a character, so that places are the same in both.
        found = _named(text, path) if path else _only_list(text, reading)
        if found or not path or len(head) < wanted or wanted > LONGEST_RECORD:
            break
        wanted *= 4
    if path and not found:
        raise UnreadableError(f"It has no list at {quote_name(path)}. Ask the sender, or correct records.")
    if not found:
        return None, chain([head], pieces)
    envelope = Envelope(head[: found.start], reading, bool(path) or _has_expected(found.first, reading))
    return envelope, chain([b"\n" * count_lines(envelope.opening) + head[found.start :]], pieces)


def _named(text: str, path: str) -> _List | None:
    return next((found for found in _lists(text) if ".".join(found.path) == path), None)


def _only_list(text: str, reading: Reading) -> _List | None:
    if not text.startswith("{", start := skip_space(text, 0)):
        return None
    whole = None
    with suppress(json.JSONDecodeError):
        whole, end = decode(text, start)
        if text[end:].strip() or _has_expected(whole, reading):
            return None
    lists = _candidates(text, reading)
    if len(lists := [found for found in lists if found.first] or lists) != 1:
        return None
    if whole is None:
        # The object goes on past the top of the file, and its keys so far may show that it is a row.
        so_far = text[: lists[0].start] + "[{}]" + "}" * len(lists[0].path)
        with suppress(json.JSONDecodeError):
            whole = decode(so_far, start)[0]
        if whole is None or _has_expected(whole, reading):
            return None
    is_sound = _has_expected(lists[0].first, reading) or (is_envelope(whole, alone=True) and not has_failure(whole))
    return lists[0] if is_sound else None


def _candidates(text: str, reading: Reading) -> list[_List]:
    """The lists with the expected columns, or else all that hold objects or are named like a list of rows."""
    lists = [
        found
        for found in _lists(text)
        if isinstance(found.first, dict)
        or (text.startswith("]", skip_space(text, found.start + 1)) and names_rows(found.path[-1]))
    ]
    expected = [found for found in lists if _has_expected(found.first, reading)]
    return expected or lists


def _has_expected(record: object, reading: Reading) -> bool:
    needed = set(reading.listed) - reading.optional
    keys = {column_key(_as_utf8(key)) for key in record} if isinstance(record, dict) else set()
    return 2 * len(keys & needed) > len(needed)


def _lists(text: str, start: int | None = None, path: tuple[str, ...] = ()) -> Iterator[_List]:
    """Those that only objects enclose, as far as the text goes."""
    at = skip_space(text, 0) if start is None else start
    if not text.startswith("{", at) or len(path) > _DEEPEST:
        return
    at += 1
    with suppress(json.JSONDecodeError):
        while key := _KEY.match(text, at):
            own, at = (*path, _as_utf8(json.loads(key[1]))), key.end()
            if text.startswith("[", at):
                yield _List(own, at, _first_item(text, at))
            yield from _lists(text, at, own)
            if not (comma := _COMMA.match(text, decode(text, at)[1])):
                return
            at = comma.end()


def _first_item(text: str, start: int) -> Any:
    with suppress(json.JSONDecodeError):
        return decode(text, skip_space(text, start + 1))[0]
    return None


def _as_utf8(key: str) -> str:
    with suppress(UnicodeError):
        return key.encode("latin-1").decode()
    return key
