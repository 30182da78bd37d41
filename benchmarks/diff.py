"""A keyed diff of 5M rows, beside datacompy on Polars: ``python -m benchmarks.diff [--large]``.

Both tools get the same two files of twelve columns, and are timed as whole processes, taking turns. The right file
lacks one row in 50,000 and has another changed. A tool that does not report exactly those stops the benchmark.
``--large`` runs ours alone on harder cases: CSV, every row changed, 500 columns, and ten times the rows.
"""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.datasets import cached, claim_tables, claims_csv, write_csv
from benchmarks.measure import HEALTHCHECK, HERE, Command, Run, measure, peer_python, print_runs, race

ROWS = 5_000_000
SPACING = 50_000
Edit = Callable[[pa.Table], pa.Table]


def spoil(table: pa.Table, spacing: int = SPACING) -> pa.Table:
    ids = table["claim_id"]
    place = pc.subtract(ids, pc.multiply(pc.divide(ids, spacing), spacing))
    units = pc.add(table["units"], pc.equal(place, 1).cast("int64"))
    return table.set_column(table.column_names.index("units"), "units", units).filter(pc.not_equal(place, 2))


def change_all(table: pa.Table) -> pa.Table:
    return table.set_column(table.column_names.index("units"), "units", pc.add(table["units"], 1))


def widen(table: pa.Table) -> pa.Table:
    for number in range(500 - table.num_columns):
        table = table.append_column(f"extra_{number}", table.column(number % 8 + 1))
    return table


def parquet(name: str, rows: int, *edits: Edit) -> Path:
    def tables() -> Iterator[pa.Table]:
        for table in claim_tables(rows):
            for edit in edits:
                table = edit(table)
            yield table

    def write(path: Path) -> None:
        with pq.ParquetWriter(path, next(tables()).schema) as writer:
            for table in tables():
                writer.write_table(table)

    return cached(f"diff-{name}-{rows}.parquet", write)


def ours(left: Path, right: Path) -> Command:
    return [HEALTHCHECK, "diff", left, right, "--key", "claim_id", "--json"]


def checked(run: Run, lost: int, changed: int) -> Run:
    found = json.loads(run.stdout or "{}")
    if [found.get(key) for key in ("only_left", "only_right", "changed")] != [lost, 0, changed]:
        sys.exit(f"Expected {lost} rows lost and {changed} changed, but got: {run.stdout}{run.stderr}")
    return run


def beside_the_peer() -> None:
    files, planted = (parquet("left", ROWS), parquet("right", ROWS, spoil)), ROWS // SPACING
    peer = [peer_python("datacompy"), HERE / "peers" / "diff_datacompy.py", *files]
    runs = race({"healthcheck": ours(*files), "datacompy": peer})
    print_runs(f"Keyed diff of {ROWS:,} rows", {name: checked(run, planted, planted) for name, run in runs.items()})
    print(f"datacompy takes {runs['datacompy'].megabytes / runs['healthcheck'].megabytes:.1f}x the memory")


def harder_cases() -> None:
    left, planted, wide = parquet("left", ROWS), ROWS // SPACING, 200_000
    spoilt_csv = cached(f"diff-right-{ROWS}.csv", lambda path: write_csv(path, map(spoil, claim_tables(ROWS))))
    cases = {
        "5M rows, Parquet": (left, parquet("right", ROWS, spoil), planted, planted),
        "5M rows, CSV": (claims_csv(ROWS), spoilt_csv, planted, planted),
        "5M rows, all changed": (left, parquet("changed", ROWS, change_all), 0, ROWS),
        "200,000 rows, 500 columns": (parquet("wide", wide, widen), parquet("wide-right", wide, widen, spoil), 4, 4),
        "50M rows": (parquet("left", 10 * ROWS), parquet("right", 10 * ROWS, spoil), 10 * planted, 10 * planted),
    }
    runs = {name: checked(measure(ours(*case[:2])), *case[2:]) for name, case in cases.items()}
    print_runs("healthcheck diff alone", runs)


if __name__ == "__main__":
    harder_cases() if "--large" in sys.argv else beside_the_peer()
