"""Splitting a 5M-row CSV with 5,000 bad rows into Parquet and a quarantine: ``python -m benchmarks.split``.

Each tool runs as a whole process with a warm file cache, and they take turns for three rounds. The lines that each
sets aside and the rows that it writes are compared with what was planted.
"""

import json
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

from benchmarks import datasets
from benchmarks.measure import HEALTHCHECK, HERE, Command, peer_python, print_runs, race

ROWS = 5_000_000


def commands(source: Path, out: Path) -> dict[str, Command]:
    schema = datasets.schema_file()
    outputs = ["--good", out / "healthcheck.parquet", "--bad", out / "healthcheck.jsonl"]
    pythons = {"polars": peer_python("pandera"), "duckdb": sys.executable}
    pythons |= {peer: peer_python(peer) for peer in ("pandera", "pointblank")}
    return {"healthcheck": [HEALTHCHECK, "check", source, "--schema", schema, *outputs]} | {
        tool: [
            python,
            HERE / "peers" / "splitters.py",
            tool,
            source,
            schema,
            out / f"{tool}.parquet",
            out / f"{tool}.jsonl",
        ]
        for tool, python in pythons.items()
    }


def main() -> None:
    faults = datasets.planted_faults(ROWS)
    source = datasets.cached("spoilt.csv", lambda path: datasets.write_csv(path, datasets.claim_tables(ROWS), faults))
    with tempfile.TemporaryDirectory(dir=datasets.DATA) as folder:
        out = Path(folder)
        runs = race(commands(source, out))
        for tool, run in runs.items():
            if run.code:
                raise SystemExit(f"{tool} failed: {run.stdout}{run.stderr}")
            lines = {json.loads(line)["line"] for line in (out / f"{tool}.jsonl").read_text().splitlines()}
            if lines != set(faults) or pq.read_metadata(out / f"{tool}.parquet").num_rows != ROWS - len(faults):
                raise SystemExit(f"{tool} did not set aside exactly the planted lines.")
    print_runs("Split of 5M rows with 5,000 bad; every tool found exactly those", runs)


if __name__ == "__main__":
    main()
