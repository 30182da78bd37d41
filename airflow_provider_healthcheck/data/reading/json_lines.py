"""JSON Lines. Flat records whose keys come in the usual order are proven in blocks, and the rest are decoded."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice

from airflow_provider_healthcheck.core.declarations.schema import column_key
from airflow_provider_healthcheck.core.values.spellings import NOTHING, TEXT, Boolean, Number, Spelling
from airflow_provider_healthcheck.data.reading import blocks
from airflow_provider_healthcheck.data.reading.chunks import Chunk, Contents, Origin, merge_guesses
from airflow_provider_healthcheck.data.reading.fields import Field, Reading
from airflow_provider_healthcheck.data.reading.inference import Guess
from airflow_provider_healthcheck.data.reading.json_records import NOT_JSON, ObjectLayout, decode
from airflow_provider_healthcheck.data.reading.records import LINE
from airflow_provider_healthcheck.data.reading.refusals import check_column_count
from airflow_provider_healthcheck.data.reading.row_pattern import solid_start
from airflow_provider_healthcheck.data.reading.table import SAMPLE_ROWS

_HEX = "[0-9a-fA-F]"
_CODE = rf"[0-9a-cefA-CEF]{_HEX}{{3}}|[dD][0-7]{_HEX}{{2}}|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]{_HEX}{{2}}"
_CHARACTERS = rf'(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u(?:{_CODE}))*'
_NUMBER = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?"
_BLANK_LINES = re.compile(rb"[ \t\r\n]*[\r\n]")
_NEXT_RECORD = re.compile(r"[ \t]*(?=\{)")


def open_json_lines(pieces: Iterator[bytes], reading: Reading) -> Contents:
    source = blocks.cut_blocks(pieces)
    blocks.check_utf8(head := next(source))
    lines = islice(enumerate(head.splitlines(), 1), SAMPLE_ROWS)
    scanner = _Scanner([item for line, text in lines for item in _read_line(line, text.decode())], reading)
    layout = scanner.layout
    return Contents("jsonl", layout.judge, scanner.chunks(chain([head], source)), layout.cells_of, layout.guesses)


def _read_line(line: int, text: str) -> Iterator[tuple[Origin, object]]:
    """A line may hold several records, as Firehose writes them."""
    rest = text.lstrip("\ufeff").strip()
    start = 0
    while start < len(rest):
        try:
            record, end = decode(rest, start)
        except json.JSONDecodeError:
            record, end = NOT_JSON, len(rest)
        following = _NEXT_RECORD.match(rest, end) if isinstance(record, dict) else None
        if end < len(rest) and not following:
            record, end = NOT_JSON, len(rest)
        yield Origin(line, text if end - start == len(rest) else rest[start:end]), record
        start = following.end() if following else len(rest)


class _Scanner:
    def __init__(self, sample: Sequence[tuple[Origin, object]], reading: Reading) -> None:
        self.layout = ObjectLayout(sample, reading)
        fields = {column_key(column.name): column for column in self.layout.judge.fields}
        seen = [record for _, record in sample if isinstance(record, dict)]
        known = [record for record in seen if len(set(map(column_key, record)) & fields.keys()) == len(record)]
        self._members = [(name, fields[column_key(name)]) for name in max(known, key=len, default={})]
        listed = [column for _, column in self._members]
        provable = all(column in listed for column in fields.values() if column.required)
        if self.layout.judge.keeps_values or not provable or any(c.name not in self.layout.guesses for c in listed):
            self._members = []
        self._proof = lru_cache(maxsize=4)(self._compile)

    def chunks(self, body: Iterator[bytes]) -> Iterator[Chunk]:
        for chunk in blocks.scan_blocks(body, self._scan, 0):
            merge_guesses(self.layout.guesses, chunk.guesses)
            check_column_count(len(self.layout.guesses))
            yield chunk

    def _scan(self, block: bytes) -> Chunk:
        blocks.check_utf8(block)
        chunk, rows, start = Chunk(guesses=self.layout.guesses.copy()), [], 0
        prove = self._proof(tuple(chunk.guesses[column.name] for _, column in self._members))
        while start < len(block):
            if self._members and (end := prove(block, start)) > start:
                proven, start = blocks.count_marks(block, b"\n", start, end), end
                chunk.rows += proven
                chunk.lines += proven
            elif blank := _BLANK_LINES.match(block, start):
                chunk.lines, start = chunk.lines + blocks.count_lines(blank[0]), blank.end()
            elif match := LINE.match(block, start):
                chunk.lines, start = chunk.lines + 1, match.end()
                rows += [self.layout.take(chunk, *item) for item in _read_line(chunk.lines, match[1].decode())]
        return self.layout.judge.finish(chunk, list(filter(None, rows)))

    def _compile(self, guesses: tuple[Guess, ...]) -> blocks.Proof:
        members = ""
        for (name, column), guess in zip(self._members, guesses, strict=True):
            spelt = {re.escape(json.dumps(name, ensure_ascii=escaped)) for escaped in (True, False)}
            member = f"(?:{'|'.join(spelt)}) *: *(?:{_value(column, column.spelling or guess.spelling)}) *"
            members += f"(?:, *{member}){'' if column.required else '?'}" if members else member
        return blocks.compile_proof(rf"\{{ *{members}\}} *\r?\n")


def _value(column: Field, spelling: Spelling | None) -> str:
    forms = [] if column.required else ["null", '""']
    if spelling is TEXT:
        first = solid_start(r'"\\') if column.required else ""
        forms += [f'"{first}{_CHARACTERS}"', _NUMBER, "true|false"]
    elif spelling:
        forms.append(f'"(?:{spelling.pattern})"')
    if isinstance(spelling, Number) and spelling.point == ".":
        forms.append(Number(spelling.type, zeros=False).pattern)
    if isinstance(spelling, Boolean):
        forms.append("true|false")
    return "|".join(forms) or NOTHING
