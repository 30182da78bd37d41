"""The one step that types a batch of any format's rows, and sets aside those that do not fit."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial, reduce
from itertools import chain, compress, islice

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_healthcheck.formats.arrays import only, trimmed, true_at, without_views
from airflow_provider_healthcheck.formats.blocks import holds
from airflow_provider_healthcheck.formats.columns import (
    EXAMPLES,
    SAMPLE_ROWS,
    UNSEEN,
    AmbiguousError,
    Field,
    Guess,
    NarrowTypeError,
    Reading,
    Typed,
    as_written,
    plan_field,
    typed_mark,
)
from airflow_provider_healthcheck.formats.conversion import read_column, widen
from airflow_provider_healthcheck.formats.header import check_names_differ, check_stored_names
from airflow_provider_healthcheck.formats.json.records import cells_of_json
from airflow_provider_healthcheck.formats.rows import (
    RESCUED,
    BadRow,
    Cells,
    Chunk,
    Contents,
    Fault,
    Judge,
    Origins,
    Picked,
    RowOrigin,
    as_json,
    check_column_count,
    merge_guesses,
    misfit,
    missing_value,
)
from airflow_provider_healthcheck.formats.sample import MOST_COLUMNS
from airflow_provider_healthcheck.formats.stored import as_text, json_texts, python_value, read_stored, type_name
from airflow_provider_healthcheck.formats.types import TEXT

_SHORT_BATCH = 5000
_STRING = pa.string()
_TEXTS = {_STRING.id, pa.large_string().id}
_NO_TEXTS = {kind.id for kind in (pa.int64(), pa.float64(), pa.decimal128(1), pa.date32(), pa.timestamp("us"))}


@dataclass
class Batch:
    """Some of a file's rows, as it has them: columns of text, or of the types that it stores."""

    columns: Mapping[str, pa.Array]
    """By the file's own names. A column that is left out is not checked."""
    origins: Origins | None = None
    """The line and the raw text of the rows at these places. By default, a row's number and its cells as JSON."""
    bad: Sequence[BadRow] = ()
    """Records among these rows that could not be split into cells."""
    typed: Mapping[str, pa.Array] = field(default_factory=dict)
    """Where a column of text holds values that the file stores as numbers or dates."""
    proven: bool = False
    """Whether every cell is known to fit. A column that is not text then has its final type."""

    @classmethod
    def of(cls, rows: pa.RecordBatch) -> "Batch":
        check_names_differ(names := [name.strip() for name in rows.schema.names])
        return cls(dict(zip(names, rows.columns, strict=True)))

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))


def contents_of(
    name: str,
    batches: Iterator[Batch],
    reading: Reading,
    *,
    states_types: bool = False,
    cells_of: Callable[[str], Cells | Fault] | None = None,
) -> Contents:
    """All that a format needs, given its batches. The first, which may be empty, has every column.

    :param states_types: Whether the file says what type each column has. Otherwise that is inferred from text.
    :param cells_of: Splits a row's raw text, if the batches give their own ``origins``.
    """
    first = next(batches)
    check_column_count(len(first.columns))
    check_stored_names(list(first.columns), reading.listed)
    judge = plan_judge(first.columns, reading, states_types=states_types)
    guesses = {column.name: UNSEEN for column in judge.fields if judge.infers and column.spelling is None}
    types = {name: type_name(values.type) for name, values in first.columns.items()} if states_types else None
    chunks = check_batches(judge, chain([first], batches), guesses)
    return Contents(name, judge, chunks, cells_of or partial(cells_of_json, judge.fields), guesses, types)


def plan_judge(top: Mapping[str, pa.Array], reading: Reading, *, states_types: bool) -> Judge:
    """Settle each column's spelling from its first values."""
    return Judge(
        [_plan(name, values, reading) for name, values in top.items()], reading.rescue, infers=not states_types
    )


def _plan(name: str, values: pa.Array, reading: Reading) -> Field:
    if len(values) and _is_text(values):
        return plan_field(name, list(filter(None, values[:SAMPLE_ROWS].to_pylist())), reading)
    # A column of times shows only whether it has a zone.
    sample = [Typed("2000-01-01 00:00" + "Z" * bool(values.type.tz))] if pa.types.is_timestamp(values.type) else []
    if (key := (name, *sample)) not in reading.plans:
        reading.plans[key] = plan_field(name, sample, reading)
    return reading.plans[key]


def check_batches(judge: Judge, batches: Iterable[Batch], guesses: dict[str, Guess]) -> Iterator[Chunk]:
    rows_before = 0
    for batch in batches:
        batch.columns = {name: without_views(values) for name, values in batch.columns.items()}
        batch.origins = batch.origins or partial(_as_objects, batch.columns, rows_before)
        chunk = check_batch(judge, batch, Chunk(guesses=guesses.copy()))
        merge_guesses(guesses, chunk.guesses)
        rows_before += len(batch)
        yield chunk


def check_batch(judge: Judge, batch: Batch, chunk: Chunk) -> Chunk:
    """Give the chunk the batch's good rows, with a table of the wanted columns, and add the others to its bad ones."""
    batch = _without_nulls(judge, batch)
    table, faults, rescued = dict[str, pa.Array](), list[tuple[Fault, pa.Array]](), list[tuple[Field, pa.Array]]()
    done = dict(_read_together(judge, batch, chunk)) if judge.infers and len(batch) < _SHORT_BATCH else {}
    for column in judge.fields:
        if (cells := batch.columns.get(column.name)) is None:
            continue
        values, misfits = done.get(column.name) or _read(judge, column, cells, batch)
        is_inferred = column.spelling is None and column.name not in done
        if judge.infers and not batch.proven and (is_inferred or misfits is not None):
            seen = cells if misfits is None else cells.filter(misfits)
            chunk.guesses[column.name] = widen(chunk.guesses.get(column.name, UNSEEN), seen)
        if misfits is not None and cells.type.id in _TEXTS:
            chunk.misfits.setdefault(column.name, []).extend(cells.filter(misfits).unique()[:EXAMPLES].to_pylist())
        if misfits is not None and judge.rescues(column):
            rescued.append((column, misfits))
        elif misfits is not None:
            faults.append((misfit(column), misfits))
        if column.required and not batch.proven:
            faults.append((missing_value(column.name), (trimmed(cells) if _is_text(cells) else cells).is_null()))
        if column.wanted:
            table[column.output] = values
            if cells.type == pa.float32() and values.type == pa.float64():
                chunk.widened.add(column.output)
        if column.keeps_text and _is_text(cells):
            table[as_written(column.output)] = (
                trimmed(cells) if judge.infers else only(trimmed(cells), values.is_valid())
            )
        if column.marks_typed and column.name in batch.typed:
            table[typed_mark(column.output)] = batch.typed[column.name]
    chunk.rows, chunk.origins = len(batch), batch.origins
    chunk.pick = chunk.pick or partial(_pick, batch.columns)
    chunk.bad += batch.bad
    if judge.rescue and table:
        table[RESCUED] = _rescue(chunk, batch, rescued)
    chunk.table = pa.table(table) if table else None
    reject(chunk, faults)
    return chunk


def check_cells(judge: Judge, rows: Sequence[tuple[RowOrigin, Cells]], chunk: Chunk) -> Chunk:
    """The same for a few rows that are at hand one by one, each with a cell for each of the judge's fields."""
    cells = {column.name: [row[place] for _, row in rows] for place, column in enumerate(judge.fields)}
    columns = {name: pa.array(texts, pa.string()) for name, texts in cells.items()}
    typed = {name: pa.array([isinstance(text, Typed) for text in texts], pa.bool_()) for name, texts in cells.items()}
    batch = Batch(columns, lambda places: [rows[place][0] for place in places], typed=typed)
    return check_batch(replace(judge, infers=True), batch, chunk)


def reject(chunk: Chunk, faults: Iterable[tuple[Fault, pa.Array | pa.ChunkedArray]]) -> None:
    """Move good rows to the chunk's bad ones. Each fault comes with a mask that is true for the rows that have it."""
    found = [(fault, mask.fill_null(False)) for fault, mask in faults if pc.any(mask).as_py()]
    if not found or (origins := chunk.origins) is None:
        return
    kinds, masks = zip(*found, strict=True)
    good = pc.invert(bad := reduce(pc.or_, masks))
    faults_of: Callable[[tuple[bool, ...]], tuple[Fault, ...]] = cache(lambda flags: tuple(compress(kinds, flags)))
    each = map(faults_of, zip(*(mask.filter(bad).to_pylist() for mask in masks), strict=True))
    rows = [BadRow(line, raw, own) for (line, raw), own in zip(origins(true_at(bad)), each, strict=True)]
    chunk.bad = sorted([*chunk.bad, *rows], key=lambda row: row.line) if chunk.bad else rows
    chunk.rows -= len(rows)
    chunk.table = None if chunk.table is None else chunk.table.filter(good)

    def among_all(places: Sequence[int]) -> list[int]:
        return list(pc.indices_nonzero(good).take(pa.array(places, pa.int64())).to_pylist())

    chunk.origins = lambda places: origins(among_all(places))
    if pick := chunk.pick:
        chunk.pick = lambda places, _: pick(among_all(places), len(good))


def _without_nulls(judge: Judge, batch: Batch) -> Batch:
    """Null in place of each word for it."""
    columns, typed = dict(batch.columns), dict(batch.typed)
    for column in judge.fields:
        if not (column.nulls and (cells := columns.get(column.name)) is not None and len(cells) and _is_text(cells)):
            continue
        text = bytes((cells if cells.type == _STRING else cells.cast(_STRING)).buffers()[-1] or b"")
        if any(holds(text, word.encode()) for word in column.nulls):
            is_word = pc.is_in(trimmed(cells), pa.array(sorted(column.nulls)))
            columns[column.name] = only(cells.cast(pa.string()), pc.invert(is_word))
            if column.name in typed:
                typed[column.name] = pc.and_not(typed[column.name], is_word)
    return replace(batch, columns=columns, typed=typed)


def _read(judge: Judge, column: Field, cells: pa.Array, batch: Batch) -> tuple[pa.Array, pa.Array | None]:
    if not judge.infers:
        return read_stored(column, cells)
    if not pa.types.is_string(cells.type) or (batch.proven and not column.wanted):
        return cells, None
    read = partial(read_column, column, proven=batch.proven)
    if (typed := batch.typed.get(column.name)) is None or not typed.true_count:
        return read(cells)
    if typed.true_count + cells.null_count == len(cells):
        return read(cells, stored=True)
    values, misfits = zip(read(only(cells, typed), stored=True), read(only(cells, pc.invert(typed))), strict=True)
    masks = [mask for mask in misfits if mask is not None]
    return pc.coalesce(*values), reduce(pc.or_, masks) if masks else None


def _read_together(judge: Judge, batch: Batch, chunk: Chunk) -> Iterator[tuple[str, tuple[pa.Array, pa.Array | None]]]:
    """A wide table has few rows in a batch, and a call costs more than they do. So columns spelt alike go as one."""
    alike, rows = defaultdict[object, list[Field]](list), len(batch)
    for column in judge.fields:
        cells = batch.columns.get(column.name)
        if (
            cells is not None
            and column.spelling is not TEXT
            and cells.type == _STRING
            and column.name not in batch.typed
        ):
            spelt = column.spelling or chunk.guesses.get(column.name, UNSEEN)
            alike[spelt, column.type, column.wanted, column.zoned, column.stored_as].append(column)
    for first, *others in (columns for columns in alike.values() if len(columns) > 1):
        cells = pa.concat_arrays([batch.columns[column.name] for column in (first, *others)])
        guess = chunk.guesses.get(first.name, UNSEEN)
        if first.spelling is None and not batch.proven and widen(guess, cells) is not guess:
            continue
        try:
            values, misfits = _read(judge, first, cells, batch)
        except (AmbiguousError, NarrowTypeError):
            continue  # Read by itself, the right column is named.
        for place, column in enumerate((first, *others)):
            own = None if misfits is None else misfits.slice(place * rows, rows)
            yield column.name, (values.slice(place * rows, rows), own if own is not None and own.true_count else None)


def _rescue(chunk: Chunk, batch: Batch, misfits: Sequence[tuple[Field, pa.Array]]) -> pa.Array:
    """For each row, the text of its values that did not fit."""
    kept = defaultdict[int, dict[Field, str]](dict)
    for column, mask in misfits:
        for place, value in zip(true_at(mask), map(python_value, batch.columns[column.name].filter(mask)), strict=True):
            kept[place][column] = value if isinstance(value, str) else as_json(value)
    if not (kept and batch.origins):
        return pa.nulls(len(batch), pa.string())
    texts: list[str | None] = [None] * len(batch)
    for place, (line, _) in zip(places := sorted(kept), batch.origins(places), strict=True):
        texts[place] = json.dumps({column.output: text for column, text in kept[place].items()}, ensure_ascii=False)
        chunk.rescued += [(line, misfit(column)) for column in kept[place]]
    return pa.array(texts, pa.string())


def _pick(columns: Mapping[str, pa.Array], places: Sequence[int], count: int) -> Picked:
    chosen = pa.array(places, pa.int64())
    taken = {name: _taken(values, chosen) for name, values in islice(columns.items(), 2 * MOST_COLUMNS)}

    def read(rows: list[int]) -> dict[str, Cells]:
        kept = pa.array(rows, pa.int64())
        return {name: as_text(values.take(kept)).to_pylist() for name, values in taken.items()}

    return Picked(range(len(places)), read)


def _taken(values: pa.Array, places: pa.Array) -> pa.Array:
    taken = values.take(places)
    return taken.dictionary_decode() if pa.types.is_dictionary(taken.type) else taken


def _is_text(values: pa.Array) -> bool:
    return values.type.id in _TEXTS or (values.type.id not in _NO_TEXTS and type_name(values.type) == "string")


def _as_objects(columns: Mapping[str, pa.Array], rows_before: int, places: Sequence[int]) -> Iterator[tuple[int, str]]:
    chosen = pa.array(places, pa.int64())
    members = [map(f"{as_json(name)}: ".__add__, json_texts(values.take(chosen))) for name, values in columns.items()]
    for place, own in zip(places, zip(*members, strict=True), strict=True):
        yield rows_before + place + 1, f"{{{', '.join(own)}}}"
