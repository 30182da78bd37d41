"""Checking fixed width and unusual dialects, beside plain CSV: ``python -m benchmarks.layouts [ROWS]``.

The same seeded claims are written in each layout. Each check is a whole process with a warm file cache, and they take
turns for three rounds. The layouts differ in size, so each time is then given for the same bytes as the plain file.
"""

import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.compute as pc

from benchmarks import datasets
from benchmarks.measure import HEALTHCHECK, Command, print_runs, race

ROWS = 1_000_000
WIDTHS = dict(zip(datasets.COLUMNS, (9, 9, 22, 10, 6, 2, 10, 10, 6, 2, 8, 7), strict=True))
AMOUNT, UNITS = map(list(WIDTHS).index, ("amount", "units"))


class Layout(NamedTuple):
    structure: dict[str, Any]
    line: Callable[[Sequence[str]], str]


def fixed(cells: Sequence[str]) -> str:
    return "".join(map(str.ljust, cells, WIDTHS.values()))


def with_words(cells: Sequence[str]) -> str:
    changed = {AMOUNT: f"${cells[AMOUNT]}", UNITS: "N/A" if cells[UNITS] == "1" else cells[UNITS]}
    return "|".join(changed.get(place, cell) for place, cell in enumerate(cells)) + "\n"


LAYOUTS = {
    "fixed": Layout({"format": "fixed"}, lambda cells: fixed(cells) + "\n"),
    "EBCDIC with no line ends": Layout({"format": "fixed", "encoding": "cp037"}, fixed),
    "long delimiter": Layout({"delimiter": "~|~"}, lambda cells: "~|~".join(cells) + "\n"),
    "no quoting": Layout({"delimiter": "|", "quote": "none"}, lambda cells: "|".join(cells) + "\n"),
    "escapes": Layout({"escape": "\\"}, lambda cells: ",".join(cell.replace(",", "\\,") for cell in cells) + "\n"),
    "null words and currency": Layout({"delimiter": "|", "nulls": ["N/A"]}, with_words),
}


def write(layout: Layout, rows: int, path: Path) -> None:
    with path.open("w", encoding=layout.structure.get("encoding", "utf-8")) as file:
        for table in datasets.claim_tables(rows):
            columns = (pc.cast(column, "string").to_pylist() for column in table.columns)
            file.writelines(map(layout.line, zip(*columns, strict=True)))


def command(name: str, layout: Layout, rows: int, folder: Path) -> Command:
    path = datasets.cached(f"layouts-{rows}-{name.replace(' ', '-')}.txt", partial(write, layout, rows))
    widths = WIDTHS if layout.structure.get("format") == "fixed" else {}
    columns = {column: {"type": kind, "width": widths.get(column)} for column, kind in datasets.COLUMNS.items()}
    (structure := folder / f"{name}.structure.yaml").write_text(json.dumps(layout.structure | {"header": False}))
    (schema := folder / f"{name}.schema.yaml").write_text(json.dumps({"columns": columns}))
    return [HEALTHCHECK, "check", path, "--structure", structure, "--schema", schema, "--json"]


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] and sys.argv[1].isdecimal() else ROWS
    plain: Command = [HEALTHCHECK, "check", datasets.claims_csv(rows), "--schema", datasets.schema_file(), "--json"]
    with tempfile.TemporaryDirectory() as folder:
        commands = {"plain CSV": plain} | {
            name: command(name, each, rows, Path(folder)) for name, each in LAYOUTS.items()
        }
        runs = race(commands)
    sizes = {name: Path(arguments[2]).stat().st_size for name, arguments in commands.items()}
    for name, run in runs.items():
        if run.code or json.loads(run.stdout)["rows"] != rows:
            raise SystemExit(f"{name} was misread: {run.stdout}{run.stderr}")
        share = sizes["plain CSV"] / sizes[name]
        runs[name] = run._replace(wall=run.wall * share, cpu=run.cpu * share)
    print_runs(f"{rows:,} rows, for {sizes['plain CSV'] / 1e6:.0f} MB", runs)


if __name__ == "__main__":
    main()
