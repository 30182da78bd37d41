"""Which rows of a file of keys repeat an earlier row. Hashes only narrow the search: the keys themselves decide."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryFile

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from airflow_provider_healthcheck.formats.arrays import array_over, in_parts, release_memory
from airflow_provider_healthcheck.spilling import THREADS, connect_spilling, quoted_path

_MEMORY_LIMIT = 160 << 20
_HASHES_AT_ONCE = 1 << 19


def find_repeats(keys: Path, places: list[int], rows: int) -> Iterator[tuple[int, int]] | None:
    """Each such row in order, with the first of its keys that was taken. ``None`` if there is no such row.

    :param places: The keys to look at. Each is two columns of the file, ``number_PLACE`` and ``text_PLACE``.
    """
    release_memory()
    shared, selects = keys.with_name("shared.parquet"), []
    with connect_spilling(keys.parent, _MEMORY_LIMIT, min(2, THREADS)) as database:
        database.execute("SET enable_progress_bar = false")
        database.execute(f"CREATE VIEW keys AS FROM read_parquet({quoted_path(keys)}, file_row_number = true)")
        for place in places:
            key, twice = f"number_{place}, text_{place}", f"twice_{place}"
            present = f"FROM keys WHERE (number_{place} IS NOT NULL OR text_{place} IS NOT NULL)"
            if keep_repeated_hashes(database, database.sql(f"SELECT HASH({key}) {present}"), twice, keys.parent):
                selects.append(
                    f"SELECT file_row_number, {place}, MIN(file_row_number) OVER (PARTITION BY {key}) "
                    f"{present} AND HASH({key}) IN (FROM {twice})"
                )
        if not selects:
            return None
        database.execute(f"COPY ({' UNION ALL '.join(selects)} ORDER BY 1, 2) TO {quoted_path(shared)}")
    return _refused(shared, places, rows) if any(_refused(shared, places, rows)) else None


def keep_repeated_hashes(
    database: duckdb.DuckDBPyConnection, hashes: duckdb.DuckDBPyRelation, table: str, folder: Path
) -> bool:
    """Make a table of the hashes that occur more than once, and say whether there are any.

    Setting them down in parts and looking at each part by itself takes half as long as DuckDB's grouping or sorting.
    """
    spans: list[list[tuple[int, int]]] = []
    with TemporaryFile(dir=folder) as file, ThreadPoolExecutor(THREADS) as pool:
        for batch in hashes.to_arrow_reader(_HASHES_AT_ONCE):
            spans.append([])
            for part in in_parts(found := batch.column(0).cast(pa.uint64()), found):
                # One key in most rows must not make one part too large.
                kept = pa.concat_arrays([part.unique(), _repeated(part)] if 64 * len(part) > len(batch) else [part])
                spans[-1].append((file.tell(), file.write(kept.buffers()[1][: 8 * len(kept)] if kept else b"")))
        file.flush()

        def repeated(part: Sequence[tuple[int, int]]) -> pa.Array:
            data = b"".join(os.pread(file.fileno(), size, start) for start, size in part)
            own = array_over(pa.uint64(), data, len(data) // 8)
            return own[:0] if len(own.unique()) == len(own) else _repeated(own)

        database.execute(f"CREATE OR REPLACE TABLE {table} (hash UBIGINT)")
        for found in filter(len, pool.map(repeated, zip(*spans, strict=True))):
            database.from_arrow(pa.table({"hash": found})).insert_into(table)
    return bool(database.execute(f"FROM {table} LIMIT 1").fetchall())


def _repeated(hashes: pa.Array) -> pa.Array:
    values, counts = pc.value_counts(hashes).flatten()
    return values.filter(pc.greater(counts, 1))


def _refused(shared: Path, places: list[int], rows: int) -> Iterator[tuple[int, int]]:
    """A key is known by the first row that has it. A refused row takes none, or it would get a good one refused."""
    taken = {place: bytearray(rows // 8 + 1) for place in places}
    for row, group in groupby(_read(shared), itemgetter(0)):
        keys = list(group)
        for _, place, first in keys:
            if taken[place][first >> 3] & 1 << (first & 7):
                yield row, place
                break
        else:
            for _, place, first in keys:
                taken[place][first >> 3] |= 1 << (first & 7)


def _read(shared: Path) -> Iterator[tuple[int, int, int]]:
    with pq.ParquetFile(shared, pre_buffer=False) as file:
        for batch in file.iter_batches():
            yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)
