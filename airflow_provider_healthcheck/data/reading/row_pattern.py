"""The pattern of a delimited row that is surely good. It may leave good rows out, and must never let a bad one in."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from airflow_provider_healthcheck.core.values.spellings import NOTHING, TEXT, Spelling
from airflow_provider_healthcheck.data.reading.fields import Field
from airflow_provider_healthcheck.data.reading.inference import Guess
from airflow_provider_healthcheck.data.reading.records import Splitter
from airflow_provider_healthcheck.data.reading.table import TableLayout


def solid_start(banned: str) -> str:
    """The first bytes of UTF-8 text that starts with neither white space, a byte-order mark nor a banned character."""
    longer = r"\xc2[^\x85\xa0]|\xe1[^\x9a]|\xe2[^\x80\x81]|\xe3[^\x80]|\xef[^\xbb]"
    return rf"(?:[^\x00-\x20\xc2\xe1-\xe3\xef{banned}]|{longer})"


@dataclass(frozen=True)
class RowPattern:
    layout: TableLayout
    splitter: Splitter
    newline: bytes
    multiline: bool
    """Whether quotes may hold line ends."""

    def build(self, inferred: Iterable[Guess]) -> str:
        """``inferred`` has the guess so far for each column that has no spelling."""
        guesses, layout = iter(inferred), self.layout
        cells = [f'{self._pad}(?:"")?'] * len(layout.names)
        for place, column in zip(layout.places, layout.judge.fields, strict=True):
            # One cell must be filled, or a row of bare delimiters would be counted.
            filled = column.required or place == layout.fullest
            forms = self._forms(column, column.spelling or next(guesses).spelling, filled)
            cells[place] = f"{self._pad}(?:{'|'.join(forms)}){self._pad}"
        return re.escape(self.splitter.delimiter).join(cells) + self._line_end

    @property
    def _pad(self) -> str:
        # Arrow's parser would keep the spaces round a value, so where it runs they are left to the exact look.
        return "" if self.layout.judge.keeps_values else self.splitter.padding

    @property
    def _line_end(self) -> str:
        return r"\r?\n" if self.newline == b"\n" else r"\r"

    def _forms(self, column: Field, spelling: Spelling | None, filled: bool) -> list[str]:
        empty = [] if filled else ["", '""']
        if spelling is None:
            return empty or [NOTHING]
        if spelling is TEXT:
            return self._text_forms(filled) + empty
        value = f"(?:{spelling.native if column.native else spelling.pattern})"
        return [f'"{value}"', *([] if self.splitter.delimiter in spelling.marks else [value]), *empty]

    def _text_forms(self, filled: bool) -> list[str]:
        ends = rf"{re.escape(self.splitter.delimiter)}\r\n"
        # Rows with line ends in them are counted by pairing quotes, which the inch mark in 12" would upset.
        banned = f'{ends}"' if self.multiline else ends
        inside = rf'(?:[^"\r\n]|""|{self._line_end})*' if self.multiline else r'(?:[^"\r\n]|"")*'
        rest = f"[^{banned}]*" if self._pad else f"(?:[^{banned}]*[^ {banned}])?"
        if filled:
            return [solid_start(f'{ends}"') + rest, '"(?:' + solid_start('"') + f'|""){inside}"']
        return [f'[^ "{ends}]{rest}', f'"{inside}"']
