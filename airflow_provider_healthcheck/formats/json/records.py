"""JSON objects as rows: their cells, and their keys from record to record.

The columns are the top-level keys of all records.
Any record may leave keys out, but not in every way.
"""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from types import NoneType
from typing import Any, NamedTuple

from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.columns import UNSEEN, Field, Guess, Reading, guess_from, plan_field
from airflow_provider_healthcheck.formats.header import KeyNames
from airflow_provider_healthcheck.formats.json.not_rows import reports_error
from airflow_provider_healthcheck.formats.rows import (
    Cells,
    Chunk,
    Fault,
    JsonNumber,
    Judge,
    RowOrigin,
    UnreadableError,
    cell_text,
    check_column_count,
    observe,
    too_deep,
)
from airflow_provider_healthcheck.text import quote_name

NOT_JSON = Fault("BAD_RECORD", "not valid JSON")
_NOT_AN_OBJECT = Fault("BAD_RECORD", "not a JSON object")
_DUPLICATE_KEY = Fault("BAD_RECORD", "an object with a duplicate key")
_BROKEN_TEXT = Fault("BAD_RECORD", "text with half of a surrogate pair")
SCALARS = frozenset({str, JsonNumber, bool, NoneType})
"""The types that a value with nothing nested in it decodes to."""
_STEADY = 0.95
"""The share of records that must have a key for its end to mean anything."""
_NO_EXPECTED_KEY = Fault("BAD_RECORD", "an object with none of the expected keys")
_NO_KEY = Fault("BAD_RECORD", "an object with no keys")
_ERROR = Fault("ERROR_RECORD", "a report of an error, not data")


class _WithDuplicates(dict[str, Any]):
    pass


def _as_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    return members if len(members) == len(pairs) else _WithDuplicates(pairs)


_DECODER = json.JSONDecoder(
    parse_int=JsonNumber, parse_float=JsonNumber, parse_constant=JsonNumber, object_pairs_hook=_as_object
)


def decode(text: str, start: int = 0) -> tuple[Any, int]:
    """The value at ``start`` and where it ends. Raises ``json.JSONDecodeError``."""
    try:
        return _DECODER.raw_decode(text, start)
    except RecursionError:
        raise too_deep() from None


def cells_of_object(fields: Sequence[Field], record: Mapping[str, Any]) -> Cells:
    by_key = {column_key(name): value for name, value in record.items()}
    return [cell_text(by_key.get(column_key(column.name))) for column in fields]


def cells_of_json(fields: Sequence[Field], raw: str) -> Cells | Fault:
    try:
        record, end = decode(text := raw.strip())
    except json.JSONDecodeError:
        return NOT_JSON
    return NOT_JSON if end < len(text) else _fault_of(record, text) or cells_of_object(fields, record)


def _fault_of(record: object, raw: str) -> Fault | None:
    if not isinstance(record, dict):
        return _NOT_AN_OBJECT
    if isinstance(record, _WithDuplicates):
        return _DUPLICATE_KEY
    try:
        if "\\ud" in raw or "\\uD" in raw:
            json.dumps(record, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return _BROKEN_TEXT
    return None


def sample_texts(values: Sequence[Any]) -> Iterable[str | None]:
    if (kinds := set(map(type, values))) <= SCALARS:
        return map(cell_text, values) if bool in kinds else values
    # All that a nested value shows of its column is that it holds text.
    return ("[]" if isinstance(value, dict | list) else cell_text(value) for value in values)


class ObjectLayout:
    """``guesses`` has an entry for each key seen, declared or not, which is how a missing one shows."""

    def __init__(self, sample: Iterable[tuple[str, object]], reading: Reading) -> None:
        """``sample`` has the text and the value of the first records."""
        columns: dict[str, tuple[str, list[str | None]]] = {}
        records = [record for raw, record in sample if isinstance(record, dict) and not _fault_of(record, raw)]
        for names, alike in groupby(records, tuple):
            for name, own in zip(names, zip(*map(dict.values, alike), strict=True), strict=True):
                columns.setdefault(column_key(name), (name.strip(), []))[1].extend(sample_texts(own))
        check_column_count(len(columns))
        self._nulls = reading.structure.nulls
        self.names = KeyNames(records, reading.listed)
        values = {name: list(filter(None, cells)) for name, cells in columns.values()}
        absent = [column.name for key, column in reading.expected.items() if key not in columns]
        self.judge = Judge(
            [plan_field(name, values.get(name, ()), reading) for name in [*values, *absent]], reading.rescue
        )
        self.guesses: dict[str, Guess] = {
            column.name: UNSEEN if column.spelling else guess_from(filter(column.filled, values[column.name]))
            for column in self.judge.fields[: len(values)]
        }
        self.first_guesses = self.guesses.copy()
        self.cells_of = partial(cells_of_json, self.judge.fields)
        self._places = {column_key(column.name): place for place, column in enumerate(self.judge.fields)}

    def is_column(self, name: str) -> bool:
        return column_key(name) in self._places

    def column_name(self, name: str) -> str:
        """What a key is known by, whichever way a record spells it."""
        place = self._places.get(column_key(name))
        return name.strip() if place is None else self.judge.fields[place].name

    def note(self, chunk: Chunk, names: Collection[str]) -> None:
        """Take in the keys of a record."""
        self.names.note(set(map(column_key, names)))
        for name in names:
            chunk.guesses.setdefault(self.column_name(name), UNSEEN)
        check_column_count(len(chunk.guesses))

    def take(self, chunk: Chunk, origin: RowOrigin, record: Mapping[str, Any]) -> bool:
        self.note(chunk, record)
        cells: list[str | None] = [None] * len(self._places)
        for name, value in record.items():
            if (place := self._places.get(column_key(name))) is None:
                observe(chunk, name.strip(), None if (text := cell_text(value)) in self._nulls else text)
            else:
                cells[place] = cell_text(value)
        return self.judge.judge(chunk, origin, cells)


class Shape(NamedTuple):
    missing: frozenset[str]
    """The steady keys that a record lacks."""
    new: frozenset[str] = frozenset()


@dataclass
class JsonChunk(Chunk):
    shapes: list[tuple[int, Shape]] = field(default_factory=list)
    """Each line at which the records change shape."""

    def note(self, line: int, shape: Shape) -> None:
        if not self.shapes or self.shapes[-1][1] != shape:
            self.shapes.append((line, shape))


class KeyWatch:
    def __init__(self, layout: ObjectLayout, records: Sequence[Mapping[str, Any]], reading: Reading) -> None:
        self._layout, self._reading = layout, reading
        self.expected = frozenset(reading.listed)
        counts, starts, ends, total = Counter[str](), dict[str, int](), dict[str, int](), 0
        for names, alike in groupby(records, tuple):
            keys, count = set(map(column_key, names)), len(list(alike))
            if keys & self.expected or not self.expected:
                counts.update(dict.fromkeys(keys, count))
                starts |= dict.fromkeys(keys - starts.keys(), total)
                ends |= dict.fromkeys(keys, total := total + count)
        self._usual = {key for key, count in counts.items() if 2 * count > total}
        if not self.expected and len(records) == 2:
            self._usual = set(map(column_key, records[reports_error(records[0])]))
        self._fleeting = {key for key in counts if counts[key] < _STEADY * (total - starts[key])}
        """New keys that come and go take nothing's place."""
        self.steady = frozenset(key for key in self.expected & counts.keys() if counts[key] >= _STEADY * ends[key])
        self.throughout = frozenset(key for key, count in counts.items() if count >= _STEADY * total)
        self.proven = Shape(self.steady - self.throughout)
        """A proof covers only records that have all the steady keys but these, which have ended in the sample."""
        self.starts_new_keys = bool(self.expected and counts.keys() - self.expected - self._fleeting)
        """Then the sample's records need the exact look, which shows where."""
        self._changes = 0
        self._ended: dict[str, int] = {}
        self._started: dict[int, int] = {}
        """The line of each change that brought a key never seen before."""
        self._seen = set[str]()

    def fault_of(self, record: Any, raw: str) -> Fault | None:
        """Why a decoded value is no row, whatever its cells hold."""
        if not isinstance(record, dict):
            return record if isinstance(record, Fault) else _NOT_AN_OBJECT
        keys = set(map(column_key, record))
        if keys.isdisjoint(self.expected or self._usual) and (fault := self._fault_of_stranger(record)):
            return fault
        return _fault_of(record, raw) or (_DUPLICATE_KEY if len(keys) < len(record) else None)

    def is_doubtful(self, names: Collection[str]) -> bool:
        """Whether a valid object with these keys may have such a fault."""
        keys = set(map(column_key, names))
        return len(keys) < len(names) or keys.isdisjoint(self.expected or self._usual or keys)

    def shape_of(self, names: Iterable[str]) -> Shape:
        keys = frozenset(map(column_key, names))
        return Shape(self.steady - keys, keys - self.expected - self._fleeting)

    def take(self, chunk: JsonChunk, origin: RowOrigin, record: Mapping[str, Any]) -> bool:
        """Judge a record that has no such fault, and say whether it is good."""
        if self.steady:
            chunk.note(origin.line, self.shape_of(record))
        return self._layout.take(chunk, origin, record)

    def follow(self, chunk: JsonChunk) -> None:
        """Give it the chunks in order."""
        for line, shape in chunk.shapes:
            self._changes += 1
            self._ended = {key: self._ended.get(key, self._changes) for key in shape.missing}
            if not shape.new <= self._seen:
                self._seen |= shape.new
                self._started[self._changes] = chunk.lines_before + line

    def finish(self) -> None:
        for key, change in sorted(self._ended.items()):
            if change in self._started:
                raise UnreadableError(
                    f"The key {quote_name(self._reading.expected[key].name)} stops for good here as a new one starts, "
                    "so it was most likely renamed during the export. Ask the sender to export it again.",
                    line=self._started[change],
                    code="KEY_RENAMED",
                )

    def _fault_of_stranger(self, record: dict[str, Any]) -> Fault | None:
        if self.expected:
            return _NO_EXPECTED_KEY
        if not (record or self._layout.guesses):
            return _NO_KEY
        return _ERROR if self._usual and reports_error(record) else None
