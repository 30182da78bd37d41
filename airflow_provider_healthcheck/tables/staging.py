"""Writing rows to a local Parquet file, a batch at a time, for DuckDB to read."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from decimal import Decimal
from itertools import chain, groupby
from operator import attrgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetWriter

from airflow_provider_healthcheck.errors.diagnosis import BadDataError
from airflow_provider_healthcheck.feeds.declarations.schema import column_key
from airflow_provider_healthcheck.formats.batches import scan_batches
from airflow_provider_healthcheck.formats.columns import Reading
from airflow_provider_healthcheck.formats.conversion import plain_marks
from airflow_provider_healthcheck.formats.rows import Chunk, Untyped
from airflow_provider_healthcheck.formats.scan import Consumer, Scan
from airflow_provider_healthcheck.formats.tally import Tally
from airflow_provider_healthcheck.formats.types import EXACT, TEXT, Number
from airflow_provider_healthcheck.stores.base import StoredFile
from airflow_provider_healthcheck.tables.database import Row
from airflow_provider_healthcheck.tables.rows import Rows
from airflow_provider_healthcheck.tables.sender import Respeller
from airflow_provider_healthcheck.tables.values import column_text

Respell = Callable[[pa.RecordBatch], pa.RecordBatch]
Keeping = Callable[[Path, Reading, Respell], AbstractContextManager[Callable[[Untyped], None]]]
"""Given a file's staged path, it takes those of its lines that need not be typed yet."""
_LEAST_GROUP_BYTES = 1 << 19


def stage_rows(path: Path, rows: Rows, names: Sequence[str], respellers: Mapping[str, Respeller] = {}) -> Path:
    """The columns come as text, which every driver hands over unchanged. ``respellers`` is by their own names."""
    columns = [rows.column(name) for name in names]
    layout = pa.schema([(column.name, pa.string()) for column in columns])
    chunks = rows.database.stream(rows.select([column_text(rows.engine, column) for column in columns]))

    def batch(chunk: list[Row]) -> pa.RecordBatch:
        cells = zip(layout.names, zip(*chunk, strict=True), strict=True)
        texts = [list(map(respellers[name], own)) if name in respellers else own for name, own in cells]
        return pa.record_batch(texts, schema=layout)

    return write_staged(path, layout, map(batch, chunks))


def stage_table(path: Path, table: pa.Table) -> Path:
    return write_staged(path, table.schema, table.to_batches())


def survives_staging(layout: pa.Schema) -> bool:
    """Whether DuckDB is sure to find the same types in the file as in the rows themselves."""
    plain = (pa.string(), pa.bool_(), pa.float64(), pa.date32(), pa.timestamp("us"))
    return all(kind in plain or pa.types.is_integer(kind) or pa.types.is_decimal128(kind) for kind in layout.types)


def stage_files(
    new_path: Callable[[], Path],
    scan: Scan,
    files: Sequence[StoredFile],
    as_text: Collection[str] = (),
    as_numbers: Collection[str] = (),
    keeping: Keeping | None = None,
) -> list[Path]:
    """Numbers that only text can hold get a decimal point. The columns are named by their keys.

    :param as_text: These are left as they are written.
    :param as_numbers: These also lose their exponents.
    """
    expected, stored_as = dict(scan.reading.expected), dict(scan.reading.stored_as)
    for key in expected.keys() & as_text:
        expected[key] = replace(expected[key], type="string", spelling=TEXT)
        stored_as.pop(key, None)
    typed = replace(scan, reading=replace(scan.reading, expected=expected, stored_as=stored_as))
    numbers = numbers_as_text(typed)

    def respell(batch: pa.RecordBatch) -> pa.RecordBatch:
        for place, name in enumerate(batch.schema.names):
            if spelling := numbers.get(column_key(name)):
                plain = plain_marks(batch[name], spelling)
                batch = batch.set_column(
                    place, name, _without_exponents(plain) if column_key(name) in as_numbers else plain
                )
        return batch

    return typed.until_settled(lambda: _stage(new_path, typed, list(map(Tally, files)), keeping, respell=respell))


def _stage(
    new_path: Callable[[], Path],
    scan: Scan,
    tallies: Sequence[Tally],
    keeping: Keeping | None,
    *consumers: Consumer,
    respell: Respell,
) -> list[Path]:
    """Files with the same columns share a staged file, unless their lines are kept. If it fails, none is left."""
    paths = list[Path]()

    def noted_path() -> Path:
        paths.append(new_path())
        return paths[-1]

    with ExitStack() as on_failure:
        on_failure.callback(_remove, paths)
        if keeping:
            with scan.in_turn([tally.file for tally in tallies]) as each:
                for tally, _ in zip(tallies, each, strict=True):
                    with keeping(path := noted_path(), scan.reading, respell) as keep:
                        write_batches(path, map(respell, scan_batches(scan, [tally], *consumers, keep=keep)))
        else:
            for _, alike in groupby(scan_batches(scan, tallies, *consumers), attrgetter("schema")):
                write_batches(noted_path(), map(respell, _joined(alike)))
        on_failure.pop_all()
    return paths


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Each becomes a row group, so small ones are put together."""
    waiting, size = list[pa.RecordBatch](), 0
    for batch in batches:
        waiting.append(batch)
        if (size := size + batch.get_total_buffer_size()) > _LEAST_GROUP_BYTES:
            yield waiting[0] if len(waiting) == 1 else pa.concat_batches(waiting)
            waiting, size = [], 0
    if waiting:
        yield pa.concat_batches(waiting)


def stage_declared(
    new_path: Callable[[], Path], scan: Scan, files: Sequence[StoredFile], keeping: Keeping | None = None
) -> list[Path] | None:
    """Files whose columns all have declared types need no survey first. ``None`` if these turn out to need one."""
    trial, paths = replace(scan), list[Path]()
    declared = _OnlyDeclared(key for key, column in scan.reading.expected.items() if column.type)

    def one_pass() -> bool:
        _remove(paths)
        tallies = list(map(Tally, files))
        paths.extend(_stage(new_path, trial, tallies, keeping, declared, respell=lambda batch: batch))
        return not any(tally.refusal for tally in trial.confirm(tallies))

    # A bad row may only have been misread, which the survey would show.
    with suppress(BadDataError, _NeedsSurveyError):
        if len(declared) > 0 and trial.until_settled(one_pass):
            scan.reading = replace(scan.reading, settled=trial.reading.settled)
            return paths
    _remove(paths)
    return None


class _NeedsSurveyError(Exception):
    pass


class _OnlyDeclared(frozenset[str]):
    """A ``Consumer`` that stops the pass at a column whose key it lacks."""

    def take(self, tally: Tally, chunk: Chunk) -> None:
        if not self.issuperset(map(column_key, tally.names())):
            raise _NeedsSurveyError


def _remove(paths: list[Path]) -> None:
    while paths:
        paths.pop().unlink(missing_ok=True)


def numbers_as_text(scan: Scan) -> dict[str, Number]:
    """The undeclared columns of numbers that no numeric type would give back as they are written."""
    spellings = {
        key: scan.reading.expected[key].spelling for key, kind in scan.reading.stored_as.items() if kind == "string"
    }
    return {key: spelling for key, spelling in spellings.items() if isinstance(spelling, Number)}


def _without_exponents(texts: pa.Array) -> pa.Array:
    """A sign is dropped from zero too."""
    unusual = pc.match_substring_regex(texts, r"[eE]|^-[0.]+$").fill_null(False)
    plain = [f"{EXACT.plus(Decimal(text)):f}" for text in texts.filter(unusual).to_pylist()]
    return pc.replace_with_mask(texts, unusual, pa.array(plain, pa.string()))


def write_batches(path: Path, batches: Iterator[pa.RecordBatch]) -> Path | None:
    """``None`` if there is no batch."""
    first = next(batches, None)
    return None if first is None else write_staged(path, first.schema, chain([first], batches))


def open_staged(path: Path, layout: pa.Schema) -> ParquetWriter:
    # It is read back once and thrown away, so packing it would only cost time.
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    return ParquetWriter(path, layout, store_decimal_as_integer=True, write_batch_size=1 << 16, **plain)


def write_staged(path: Path, layout: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Path:
    with open_staged(path, layout) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return path
