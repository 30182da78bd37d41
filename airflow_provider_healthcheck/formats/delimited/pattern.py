"""The pattern that proves delimited rows. It may leave good rows out, and must never let a bad one in."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from airflow_provider_healthcheck.formats.blocks import Proof, compile_proof, solid_start
from airflow_provider_healthcheck.formats.columns import Field
from airflow_provider_healthcheck.formats.delimited.dialect import Splitter
from airflow_provider_healthcheck.formats.layout import TableLayout
from airflow_provider_healthcheck.formats.types import NOTHING, TEXT, Spelling

_LONGEST_ROW = 250_000
"""Past this length of pattern, building the automaton takes longer than loading Arrow and cutting cells."""
_MOST_COUNTED = 8
"""Each delimiter that a pattern counts in a line multiplies the states of its automaton."""


class RowForm(NamedTuple):
    """What a pattern lets through."""

    inferred: tuple[Spelling | None, ...] | None
    """The spelling so far of each column that has none of its own. With ``None``, any cell may hold any text."""
    multiline: bool
    """Whether quotes may hold line ends."""
    padded: bool
    """Whether spaces may stand round a cell."""

    @property
    def is_rough(self) -> bool:
        return self.inferred is None


class Piece(NamedTuple):
    """A run of proven rows, or one that had the exact look and was written again."""

    text: bytes | memoryview
    line: int
    raw: str | None = None


def _unlike(name: str, quote: str, banned: str, rest: str) -> str:
    """Solid text that parts from the name, in any case, at some byte. RE2 has no look-ahead to say so."""
    banned = quote + banned
    start = re.match(f"[^{banned}]{{0,40}}", name)[0].encode()  # type: ignore[index]
    cases = ["".join(rf"\x{byte:02x}" for byte in {letter, *bytes([letter]).swapcase()}) for letter in start]
    pattern = f" *[^ {banned}]{rest}" if start == name.encode() else NOTHING
    for place in range(len(start) - 1, 0, -1):
        spaced = "" if start[place] == ord(" ") else f"| +[^ {banned}]{rest}"
        ended = "" if start[place - 1] == ord(" ") else "|"
        pattern = f"(?:[{cases[place]}]{pattern}|[^ {banned}{cases[place]}]{rest}{spaced}{ended})"
    # Where " is no quote, it still does not count in a repeated header.
    return f"(?:{solid_start(chr(34) + banned + cases[0])}{rest}|[{cases[0]}]{pattern})" if cases else NOTHING


@dataclass(frozen=True)
class RowPattern:
    layout: TableLayout
    splitter: Splitter
    form: RowForm
    newline: bytes
    doubts_quotes: bool
    """Whether a value of several lines is left to the exact look if it could be rows between two stray quotes."""

    def compile(self) -> Proof:
        cells = self._cells()
        is_plain = not (self.form.is_rough or self.form.multiline) and self.newline == b"\n"
        if is_plain and sum(map(len, cells)) > _LONGEST_ROW:
            from airflow_provider_healthcheck.formats.delimited.wide import WideProof

            return WideProof(cells, self.splitter)
        row = re.escape(self.splitter.delimiter).join(cells)
        return compile_proof(rf"(?:{row})?(?:\r\n?|\n)" if self.form.is_rough else row + self._line_end)

    def _cells(self) -> list[str]:
        inferred, layout, known = iter(self.form.inferred or ()), self.layout, dict[object, str]()
        cells = [f"{self._pad}(?:{2 * self.splitter.quote_pattern})?"] * len(layout.names)
        for place, column in zip(layout.places, layout.judge.fields, strict=True):
            spelling = TEXT if self.form.is_rough else column.spelling or next(inferred)
            is_own = place == layout.fullest or self.form.multiline
            if (key := place if is_own else (spelling, column.required, column.native, column.nulls)) not in known:
                forms = self._forms(replace(column, required=False) if self.form.is_rough else column, spelling, place)
                known[key] = f"{self._pad}(?:{'|'.join(forms)}){self._pad}"
            cells[place] = known[key]
        return cells

    @property
    def _pad(self) -> str:
        return self.splitter.padding if self.form.padded else ""

    @property
    def _line_end(self) -> str:
        return r"\r?\n" if self.newline == b"\n" else r"\r"

    def _forms(self, column: Field, spelling: Spelling | None, place: int) -> list[str]:
        """The anchor's cell is neither empty nor its name, which rules out blank rows and repeated headers."""
        q, anchor = self.splitter.quote_pattern, place == self.layout.fullest
        empty = [] if anchor or column.required else ["", q + q]
        if spelling is not TEXT and not (column.required or column.native):
            empty += self._words(column.nulls)
        if spelling is None:
            return empty or [NOTHING]
        if spelling is TEXT:
            several = [self._several_lines(place, solid=not empty)] if self.form.multiline else []
            return self._text_forms(column, anchor) + (several if "\n" not in column.name else []) + empty
        if self.splitter.quote and self.splitter.quote in spelling.marks:
            return empty or [NOTHING]
        value = f"(?:{spelling.native if column.native else spelling.pattern})"
        return [q + value + q, *([] if self.splitter.delimiter in spelling.marks else [value]), *empty]

    def _words(self, words: Collection[str]) -> list[str]:
        q, marks = self.splitter.quote_pattern, {self.splitter.delimiter, self.splitter.quote, "\r", "\n"}
        plain = [re.escape(word) for word in sorted(words) if marks.isdisjoint(word)]
        return [*plain, *(q + word + q for word in plain)]

    def _text_forms(self, column: Field, anchor: bool) -> list[str]:
        q, ends = self.splitter.quote_pattern, rf"{re.escape(self.splitter.delimiter)}\r\n"
        # Quotes are paired to find line ends and spaces outside them, which the inch mark in 12" would upset.
        is_parsed = self.form.is_rough or self.layout.judge.keeps_values
        banned = ends + q if self.form.multiline or (is_parsed and self._pad) else ends
        inside = rf"(?:[^{q}\r\n]|{q}{q})*"
        rest = f"[^{banned}]*" if self._pad else f"(?:[^{banned}]*[^ {banned}])?"
        if anchor:
            return [_unlike(column.name, q, ends, rest), q + _unlike(column.name, q, r"\r\n", inside) + q]
        if column.required:
            return [solid_start(ends + q) + rest, f"{q}(?:{solid_start(q)}|{q}{q}){inside}{q}"]
        return [f"[^ {q}{ends}]{rest}", q + inside + q]

    def _several_lines(self, place: int, *, solid: bool) -> str:
        """A quoted value whose first line or last, if quotes are in doubt, would not make a row of full width."""
        q, mark, end = self.splitter.quote_pattern, re.escape(self.splitter.delimiter), self._line_end
        line, cell = (rf"(?:[^{q}{banned}\r\n]|{q}{q})*" for banned in ("", mark))
        start, between = solid_start(q + mark) if solid else "", f"{end}(?:{line}{end})*"
        if not self.doubts_quotes:
            return q + start + line + between + line + q

        def line_without(marks: int) -> str:
            fewer = f"{cell}(?:{mark}{cell}){{0,{min(marks - 1, _MOST_COUNTED)}}}" if marks else NOTHING
            return f"(?:{fewer}|(?:{cell}{mark}){{{marks + 1}}}{line})" if marks <= _MOST_COUNTED else fewer

        first, last = line_without(len(self.layout.names) - 1 - place), line_without(place)
        return f"{q}{start}(?:{first}{between}{line}|{line}{between}{last}){q}"
