"""Reading a small JSON file by the plan of an earlier one, whose pattern proves all its records."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import Any

from airflow_provider_healthcheck.formats import blocks
from airflow_provider_healthcheck.formats.columns import SAMPLE_ROWS, UNSEEN, Reading
from airflow_provider_healthcheck.formats.header import KeyNames
from airflow_provider_healthcheck.formats.json.framing import Framing
from airflow_provider_healthcheck.formats.json.patterns import GoodPattern
from airflow_provider_healthcheck.formats.json.picking import pick_records
from airflow_provider_healthcheck.formats.json.records import KeyWatch, ObjectLayout, sample_texts
from airflow_provider_healthcheck.formats.precedents import plan_alike
from airflow_provider_healthcheck.formats.rows import (
    Chunk,
    Contents,
    JsonNumber,
    Judge,
    Loaded,
    Pick,
    SmallFile,
    UnreadableError,
)

Record = dict[str, Any]
_ENOUGH_ALIKE = 3
"""More records with the very same keys show nothing more of those keys."""
# A proven record has no key twice, so nothing need look at its pairs.
_DECODE = json.JSONDecoder(parse_int=JsonNumber, parse_float=JsonNumber).raw_decode


@dataclass(eq=False)
class JsonPrecedent:
    framing: Framing
    layout: ObjectLayout
    good: GoodPattern
    scan: Callable[[bytes], Chunk]

    def open(
        self, text: bytes, framing: Framing, reading: Reading, check_top: Callable[[list[Record]], None]
    ) -> Contents | None:
        """``text`` is a whole file. ``check_top`` gets its first records, and may refuse them."""
        if not (body := self._proven(text, framing)):
            return None
        layout, names = self.layout, self._names
        records, is_whole = _top_records(body.decode())
        is_even = all(len(record) == len(names) for record in records)
        shown = records[:_ENOUGH_ALIKE] if is_even else records
        keys, seen = KeyWatch(layout, shown, reading), dict.fromkeys(chain.from_iterable(shown))
        if len(seen) < len(names) or not self._hides_nothing(keys):
            return None
        found, absent = layout.judge.fields[: len(names)], layout.judge.fields[len(names) :]

        def top_values(place: int) -> list[str]:
            name = found[place].name
            return list(filter(None, sample_texts([record.get(name) for record in records])))

        if not (plan := plan_alike(found, layout.first_guesses, top_values, reading, is_whole=is_whole)):
            return None
        check_top(records)
        judge = Judge([*plan.fields, *absent], reading.rescue)
        guesses = {name: plan.guesses.get(name, UNSEEN) for name in seen}
        known, steady = KeyNames(shown, reading.listed).known, keys.throughout
        small = self._as_small(body, len(records)) if is_whole else None
        chunks = small.chunks() if small else blocks.scan_blocks([body], self.scan, 0)
        return Contents(
            framing.format, judge, chunks, layout.cells_of, guesses, known_names=known, steady_keys=steady, small=small
        )

    @cached_property
    def _names(self) -> set[str]:
        return {name for name, _ in self.good.members}

    def _proven(self, text: bytes, framing: Framing) -> bytes | None:
        """Its records, if the pattern covers them all and has every key that the earlier file showed."""
        guesses = self.layout.first_guesses
        is_framed_alike = framing.around("") == self.framing.around("")
        if not is_framed_alike or self._names != guesses.keys():
            return None
        if (prove := self.good.proof(guesses)) and (end := prove(text, 0)):
            with suppress(UnreadableError):
                framing.finish(text[end:].strip(b" \t\r\n"), 0)
                return text[:end]
        return None

    def _hides_nothing(self, keys: KeyWatch) -> bool:
        """Whether the file's own plan would find no fault with the keys of any record that is proven."""
        may_be_renamed = keys.starts_new_keys and not keys.steady <= self.good.needed
        return not (may_be_renamed or keys.is_doubtful(self.good.needed or [self.good.members[0][0]]))

    def _as_small(self, body: bytes, rows: int) -> SmallFile:
        # Each file must end a line, so that a line's number tells which file it is in.
        body = body if body.endswith(b"\n") else body + b"\n"
        loaded, lines = Loaded((body, rows), len(body)), blocks.count_lines(body)
        return SmallFile(lambda: loaded, self, self._type_all, rows, lines, self._picking(body))

    def _picking(self, text: bytes) -> Pick:
        return partial(pick_records, text, self.framing, [column.name for column in self.layout.judge.fields])

    def _type_all(self, files: list[tuple[bytes, int]]) -> Chunk:
        text = b"".join(body for body, _ in files)
        if self.layout.judge.keeps_values:
            return self.scan(text if self.framing.record_end else text[:-1])
        return Chunk(rows=sum(rows for _, rows in files), pick=self._picking(text))


def _top_records(text: str) -> tuple[list[Record], bool]:
    """As many as a plan is made from, and whether they are all."""
    records, end = list[Record](), 0
    while (start := text.find("{", end)) >= 0 and len(records) < SAMPLE_ROWS and end < blocks.FIRST_BLOCK:
        record, end = _DECODE(text, start)
        records.append(record)
    return records, start < 0
