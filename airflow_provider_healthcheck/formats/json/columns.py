"""A block of valid JSON objects as a batch, and what their keys show."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_healthcheck.formats.arrays import true_at
from airflow_provider_healthcheck.formats.blocks import count_lines
from airflow_provider_healthcheck.formats.columns import UNSEEN, Field
from airflow_provider_healthcheck.formats.conversion import widen
from airflow_provider_healthcheck.formats.json.framing import Framing
from airflow_provider_healthcheck.formats.json.members import Members, plain_texts
from airflow_provider_healthcheck.formats.json.records import JsonChunk, KeyWatch, ObjectLayout, decode
from airflow_provider_healthcheck.formats.rows import BadRow
from airflow_provider_healthcheck.formats.typed import Batch
from airflow_provider_healthcheck.formats.types import TEXT


class Objects:
    def __init__(
        self,
        block: bytes,
        holes: Sequence[tuple[int, int]],
        framing: Framing,
        layout: ObjectLayout,
        leads: Sequence[bytes],
    ) -> None:
        """``holes`` are the places of whatever else the block has. ``leads`` are as for ``Members``."""
        self._leads = leads
        self._block, self._holes, self._framing, self._layout = block, list(holes), framing, layout

    @cached_property
    def members(self) -> Members:
        if not self._holes:
            return Members(self._block, self._leads)
        text = bytearray(self._block)
        for start, end in self._holes:
            text[start:end] = b" " * (end - start)
        return Members(bytes(text))

    def origins(self, places: Sequence[int]) -> Iterator[tuple[int, str]]:
        line, at = 1, 0
        for start, end in self.members.spans(places):
            line, at = line + count_lines(self._block, at, start), start
            yield line, self._framing.raw(self._block, start, end)

    def watch(self, keys: KeyWatch, chunk: JsonChunk) -> None:
        """As ``KeyWatch.take`` for each, which needs a look only at each set of keys."""
        kinds, kind_of = self.members.shapes()
        doubtful = true_at(pa.array(map(keys.is_doubtful, kinds), pa.bool_()).take(kind_of))
        holes = len(self._holes)
        for span, (line, raw) in zip(self.members.spans(doubtful), self.origins(doubtful), strict=True):
            if fault := keys.fault_of(decode(raw, raw.index("{"))[0], raw):
                chunk.bad.append(BadRow(line, raw, (fault,)))
                self._holes.append(span)
        if len(self._holes) > holes:
            chunk.bad.sort(key=lambda row: row.line)
            del self.members
            kinds, kind_of = self.members.shapes()
        for names in kinds:
            self._layout.note(chunk, names)
        if keys.steady:
            shapes = list(map(keys.shape_of, kinds))
            codes = {shape: code for code, shape in enumerate(shapes)}
            runs = pc.run_end_encode(pa.array([codes[shape] for shape in shapes], pa.int32()).take(kind_of))
            starts = [0, *runs.run_ends.to_pylist()][:-1]
            for code, (line, _) in zip(runs.values.to_pylist(), self.origins(starts), strict=True):
                chunk.note(line, shapes[code])

    def batch(self, chunk: JsonChunk, proven: Sequence[Field]) -> Batch:
        """``proven`` has the columns of the pattern that covers every object, in its order, if one does."""
        fields = [column for column in self._layout.judge.fields if column.wanted or not proven]
        if at := proven and self.members.in_order(len(proven)):
            found = {column.name: at(place) for place, column in enumerate(proven) if column.wanted}
        else:
            found = dict(self._by_column(chunk, {column.name for column in fields}))
        columns, typed = {}, {}
        for column in fields:
            members = found[column.name] if column.name in found else pa.nulls(self.members.rows, pa.string())
            if proven and column.spelling not in (None, TEXT):
                texts = columns[column.name] = plain_texts(members)
                if column.marks_typed:
                    typed[column.name] = pc.and_not_kleene(texts.is_valid(), pc.match_substring(members, '"'))
            else:
                columns[column.name], typed[column.name] = self.members.texts(members, tidy=column.wanted)
        return Batch(columns, self.origins, typed=typed, proven=bool(proven))

    def _by_column(self, chunk: JsonChunk, wanted: set[str]) -> Iterator[tuple[str, pa.Array]]:
        """A key that is no column has only its type inferred."""
        owners = list(map(self._layout.column_name, self.members.names))
        groups, rows = {name: group for group, name in enumerate(owners)}, self.members.rows
        for group, members, places in self.members.grouped([groups[name] for name in owners]):
            if (name := owners[group]) in wanted:
                sparse = len(members) < rows
                yield name, members.take(pc.inverse_permutation(places, max_index=rows - 1)) if sparse else members
            elif not self._layout.is_column(name):
                chunk.guesses[name] = widen(chunk.guesses.get(name, UNSEEN), self.members.texts(members, tidy=False)[0])
