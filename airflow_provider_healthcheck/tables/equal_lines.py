"""Leaving out the lines that two sets of files share, so that a comparison need not type them.

Two proven lines that have the same bytes, and are read by the same plan, are the same row. Each side's lines are kept
as text, with a hash of each. The hashes fall into buckets, and only the lines of a bucket whose two sides do not add up
to the same are typed and compared. The order of the lines does not matter.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import stringzilla
from pyarrow.parquet import read_metadata

from airflow_provider_healthcheck.formats.arrays import array_over, release_memory, true_at
from airflow_provider_healthcheck.formats.blocks import BLOCK, scan_blocks
from airflow_provider_healthcheck.formats.columns import AmbiguousError, NarrowTypeError, Reading
from airflow_provider_healthcheck.formats.rows import Chunk, TypeEveryLineError, Untyped
from airflow_provider_healthcheck.spilling import quoted_paths
from airflow_provider_healthcheck.tables.database import Database
from airflow_provider_healthcheck.tables.staging import Respell, open_staged, write_batches

MOST_FILES = 32
"""Each file's reader is kept until its lines are typed."""
_LINES_A_BUCKET, _MOST_BUCKETS = 16, 1 << 19
_HASHES = pa.schema([("hash", pa.uint64())])


@dataclass
class _KeptLines:
    text: Path
    """Each block is followed by its hashes."""
    hashes: Path
    """They are also kept as Parquet, for DuckDB."""
    scan: Callable[[bytes], Chunk]
    respell: Respell
    blocks: list[tuple[int, int]] = field(default_factory=list)
    """The bytes and the lines of each."""

    @property
    def count(self) -> int:
        return sum(lines for _, lines in self.blocks)


class EqualLines:
    def __init__(self) -> None:
        self._kept: dict[Path, _KeptLines] = {}
        self._plans: list[object] = []

    @contextmanager
    def keeping(self, staged: Path, reading: Reading, respell: Respell) -> Iterator[Callable[[Untyped], None]]:
        """Takes the lines of the file whose other rows are being written to ``staged``."""
        paths = staged.with_suffix(".lines"), staged.with_suffix(".hashes")
        with paths[0].open("wb") as text, open_staged(paths[1], _HASHES) as hashes:

            def keep(lines: Untyped) -> None:
                kept = self._kept.setdefault(staged, _KeptLines(*paths, lines.scan, respell))
                if (plan := (lines.plan, reading.expected, reading.stored_as)) not in self._plans:
                    self._plans.append(plan)
                found = _hash_lines(lines.text, self._plans.index(plan))
                hashes.write_table(pa.table([found], _HASHES))
                text.writelines([lines.text, found.buffers()[1][: found.nbytes]])
                kept.blocks.append((len(lines.text), len(found)))

            yield keep

    def cancel(self, database: Database, left: Sequence[Path], right: Sequence[Path]) -> tuple[int, list[list[Path]]]:
        """How many lines of each side the other has too, and for each side the Parquet files that hold the rest."""
        sides = [[self._kept[path] for path in paths if path in self._kept] for paths in (left, right)]
        unequal = _unequal_buckets(database, *sides) if all(sides) else pa.array([True])
        try:
            typed = [[path for kept in side if (path := _type_lines(kept, unequal))] for side in sides]
        except (NarrowTypeError, AmbiguousError):
            raise TypeEveryLineError from None
        release_memory()
        return sum(kept.count for kept in sides[0]) - sum(read_metadata(path).num_rows for path in typed[0]), typed


def _hash_lines(text: bytes, plan: int) -> pa.Array:
    hashes = array("Q", map(stringzilla.hash, BytesIO(text)))
    salt = pa.scalar(stringzilla.hash(str(plan)), pa.uint64())
    return pc.bit_wise_xor(array_over(pa.uint64(), hashes.tobytes(), len(hashes)), salt)


def _unequal_buckets(database: Database, left: list[_KeptLines], right: list[_KeptLines]) -> pa.Array:
    """A mask whose length is a power of two."""
    buckets = min(_MOST_BUCKETS, 1 << (sum(kept.count for kept in left) // _LINES_A_BUCKET).bit_length())
    both = " UNION ALL ".join(
        f"SELECT CAST(hash & {buckets - 1} AS INTEGER) AS bucket, {sign}CAST(hash >> 1 AS BIGINT) AS signed "
        f"FROM read_parquet({quoted_paths([kept.hashes for kept in side])}, hive_partitioning = false)"
        for sign, side in (("", left), ("-", right))
    )
    found = database.connection.sql(f"SELECT bucket FROM ({both}) GROUP BY ALL HAVING SUM(signed) <> 0")
    return pc.is_in(pa.arange(0, buckets).cast(pa.int32()), found.to_arrow_table()["bucket"])


def _type_lines(kept: _KeptLines, unequal: pa.Array) -> Path | None:
    def batches() -> Iterator[pa.RecordBatch]:
        for chunk in scan_blocks(_lines_in(kept, unequal), kept.scan, 0):
            if chunk.bad or chunk.table is None:
                raise TypeEveryLineError
            yield from map(kept.respell, chunk.table.combine_chunks().to_batches())

    path = write_batches(kept.text.with_suffix(".unequal.parquet"), batches())
    kept.text.unlink()
    return path


def _lines_in(kept: _KeptLines, buckets: pa.Array) -> Iterator[bytes]:
    """In blocks."""
    block, low_bits = b"", pa.scalar(len(buckets) - 1, pa.uint64())
    with kept.text.open("rb") as text:
        for size, count in kept.blocks:
            lines, hashes = text.read(size), array_over(pa.uint64(), text.read(8 * count), count)
            if (chosen := buckets.take(pc.bit_wise_and(hashes, low_bits))).false_count:
                each = stringzilla.Str(lines).split(b"\n", keepseparator=True)
                lines = b"".join(map(each.__getitem__, true_at(chosen)))
            if len(block := block + lines) > BLOCK // 2:
                yield block
                block = b""
    yield from filter(None, [block])
