"""The keys that must be unique in a delivery.

Looking each one up as it comes would take memory or random reads without bound. So a pass only writes them down, and
they are compared when it ends. If any repeats, a second pass is told which rows to refuse.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_healthcheck.formats.arrays import in_parts, only, rises
from airflow_provider_healthcheck.temporary import temporary_folder

HELD_ROWS = (1 << 20) - 1
"""With one more, Arrow's table of distinct texts would grow fourfold."""
_HELD_BYTES = 32 << 20
_ROW_GROUP_BYTES = 4 << 20
_FEW_KEYS = 50_000
_SCATTER = 0x61C8864680B583EB
"""The top bits of a product with it depend on every bit of the other number."""
_LARGEST_NUMBER = (1 << 63) - 1


class Keys:
    """Each key is one or more columns. A row with an empty cell in any of them does not have that key."""

    def __init__(self, keys: Sequence[Sequence[str]]) -> None:
        self._keys, self._stack = keys, ExitStack()
        self._names = [f"{form}_{place}" for place in range(len(keys)) for form in ("number", "text")]
        self._greatest: dict[int, Any] = {}
        self._unsorted: set[int] = set()
        self._held: list[pa.Table] = []
        self._rows = self._held_rows = self._held_bytes = 0
        self._writer: Any = None
        self._second_pass: _SecondPass | None = None

    def add(self, table: pa.Table) -> dict[int, int]:
        """Note the rows' keys. Returns the rows known to repeat an earlier one, each with the place of its key."""
        if not len(table):
            return {}
        forms = pa.table([form for key in self._keys for form in _forms(table, key)], self._names)
        if self._second_pass:
            return self._second_pass.repeats_in(forms)
        for index, values in enumerate(forms.columns):
            if index // 2 not in self._unsorted and not self._ascends(index, values.drop_null()):
                self._unsorted.add(index // 2)
        self._held.append(forms)
        self._rows += len(forms)
        self._held_rows += len(forms)
        self._held_bytes += forms.nbytes
        if self._held_rows > HELD_ROWS or self._held_bytes > _HELD_BYTES:
            self._spill()
        return {}

    def needs_another_pass(self) -> bool:
        """Call it when a pass ends. If so, the same rows must be added again, and ``add`` then names the repeats."""
        if self._second_pass:
            self._second_pass.finish()
            return False
        places = [place for place in sorted(self._unsorted) if self._writer or self._repeats_in_memory(place)]
        if not places:
            return False
        from airflow_provider_healthcheck.formats.repeats import find_repeats

        self._spill()
        self._writer.close()
        if repeats := find_repeats(self._path, places, self._rows):
            self._second_pass = _SecondPass(self._stack.enter_context(self._path.open("rb")), repeats)
        return self._second_pass is not None

    def close(self) -> None:
        self._stack.close()

    def _ascends(self, index: int, values: pa.ChunkedArray) -> bool:
        """Keys that come in order, as serial numbers do, need no other proof."""
        if not len(values):
            return True
        before, self._greatest[index] = self._greatest.get(index), values[-1].as_py()
        return rises(values, before)

    def _repeats_in_memory(self, place: int) -> bool:
        forms = pa.concat_tables(self._held).columns[2 * place : 2 * place + 2]
        parts = (part for values in forms for part in _apart(values.drop_null()))
        return any(len(values.unique()) < len(values) for values in parts)

    def _spill(self) -> None:
        import pyarrow.parquet as pq

        if not self._held:
            return
        held = pa.concat_tables(self._held)
        if not self._writer:
            self._path = self._stack.enter_context(temporary_folder()) / "keys.parquet"
            plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
            self._writer = self._stack.enter_context(pq.ParquetWriter(self._path, held.schema, **plain))
        self._writer.write_table(held, row_group_size=len(held) * _ROW_GROUP_BYTES // self._held_bytes + 1)
        self._held, self._held_rows, self._held_bytes = [], 0, 0


class _SecondPass:
    """What the first pass found holds only for the same keys in the same order."""

    def __init__(self, keys: Any, repeats: Iterator[tuple[int, int]]) -> None:
        import pyarrow.parquet as pq

        file = pq.ParquetFile(keys, pre_buffer=False)
        self._groups = map(file.read_row_group, range(file.num_row_groups))
        self._ahead, self._all_rows = file.schema_arrow.empty_table(), file.metadata.num_rows
        self._repeats, self._next, self._rows = repeats, next(repeats, None), 0

    def repeats_in(self, forms: pa.Table) -> dict[int, int]:
        while len(self._ahead) < len(forms) and (group := next(self._groups, None)):
            self._ahead = pa.concat_tables([self._ahead, group])
        if not self._ahead[: len(forms)].equals(forms):
            raise _changed()
        self._ahead, found = self._ahead[len(forms) :], {}
        start, self._rows = self._rows, self._rows + len(forms)
        while self._next and self._next[0] < self._rows:
            found[self._next[0] - start] = self._next[1]
            self._next = next(self._repeats, None)
        return found

    def finish(self) -> None:
        if self._rows != self._all_rows:
            raise _changed()


def _apart(keys: pa.ChunkedArray) -> Sequence[pa.Array | pa.ChunkedArray]:
    """In parts that share no key. Texts go by their last two bytes, in which most keys vary."""
    if len(keys) < _FEW_KEYS:
        return [keys]
    if (keys := keys.combine_chunks()).type == pa.int64():
        return in_parts(keys, pc.shift_right(pc.multiply(keys, _SCATTER), 56))
    return in_parts(keys, pc.binary_slice(keys, -2).dictionary_encode().indices)


def _changed() -> OSError:
    return OSError("The files changed while they were being read. Check them again once they are complete.")


def _forms(table: pa.Table, key: Sequence[str]) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Each row's key as a number or else as bytes, so that files which store it in different widths agree."""
    numbers, texts = pa.nulls(len(table), pa.int64()), pa.nulls(len(table), pa.binary())
    if not set(key) <= set(table.column_names):
        return numbers, texts
    first, *others = (table[name] for name in key)
    if others:
        # With its length before it, no cell can run into the next.
        cells = [_as_bytes(values) for values in (first, *others)]
        parts = [part for cell in cells for part in (_as_bytes(pc.binary_length(cell)), cell)]
        return numbers, pc.binary_join_element_wise(*parts, b":")
    if first.type == pa.uint64():
        fits = pc.less_equal(first := first.combine_chunks(), pa.scalar(_LARGEST_NUMBER, first.type))
        return only(first, fits).cast(pa.int64()), _as_bytes(only(first, pc.invert(fits)))
    return (first.cast(pa.int64()), texts) if pa.types.is_integer(first.type) else (numbers, _as_bytes(first))


def _as_bytes(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if isinstance(values.type, pa.BaseExtensionType):
        values = values.cast(values.type.storage_type)
    if pa.types.is_floating(values.type):
        values = pc.add(values, pa.scalar(0, values.type))  # -0 repeats 0.
    if pa.types.is_nested(values.type):
        return pa.array([None if value is None else repr(value) for value in values.to_pylist()], pa.binary())
    return (values if "binary" in str(values.type) else values.cast(pa.string())).cast(pa.binary())
