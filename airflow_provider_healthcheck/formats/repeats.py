"""Which rows of a file of keys repeat an earlier row. Hashes only narrow the search: the keys themselves decide."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from airflow_provider_healthcheck.spilling import THREADS, connect_spilling, quoted_path

_MEMORY_LIMIT = 160 << 20


def find_repeats(keys: Path, places: list[int], rows: int) -> Iterator[tuple[int, int]] | None:
    """Each such row in order, with the first of its keys that was taken. ``None`` if there is no such row.

    :param places: The keys to look at. Each is two columns of the file, ``number_PLACE`` and ``text_PLACE``.
    """
    pa.default_memory_pool().release_unused()
    shared, selects = keys.with_name("shared.parquet"), []
    with connect_spilling(keys.parent, _MEMORY_LIMIT, min(2, THREADS)) as database:
        database.execute("SET enable_progress_bar = false")
        database.execute(f"CREATE VIEW keys AS FROM read_parquet({quoted_path(keys)}, file_row_number = true)")
        for place in places:
            key, twice = f"number_{place}, text_{place}", f"twice_{place}"
            present = f"FROM keys WHERE (number_{place} IS NOT NULL OR text_{place} IS NOT NULL)"
            database.execute(f"CREATE TABLE {twice} AS SELECT HASH({key}) {present} GROUP BY 1 HAVING COUNT(*) > 1")
            if database.execute(f"FROM {twice} LIMIT 1").fetchall():
                selects.append(
                    f"SELECT file_row_number, {place}, MIN(file_row_number) OVER (PARTITION BY {key}) "
                    f"{present} AND HASH({key}) IN (FROM {twice})"
                )
        if not selects:
            return None
        database.execute(f"COPY ({' UNION ALL '.join(selects)} ORDER BY 1, 2) TO {quoted_path(shared)}")
    return _refused(shared, places, rows) if any(_refused(shared, places, rows)) else None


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
