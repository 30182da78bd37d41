"""Every format, spelling and job beside DuckDB's bare query for the same work: ``python -m benchmarks.matrix``.

Each cell is a whole process with a warm file cache and its types declared, on seven columns. The jobs are ``check``
(names, types and count, with every Parquet page read), ``rules`` (also unique, pattern, min and allowed), ``totals``
(also a sum that a manifest states), ``split`` (to Parquet and a quarantine) and ``diff`` (by key, of two files in
different orders). A workbook is beside Polars. A cell whose answer is wrong, ours or the bare query's, fails the run.
The parts are:

- ``cells``: the matrix, with the geometric mean and the worst of its ratios, and the highest peak of memory.
- ``peers``: the same, with the fastest of pandera, pointblank and Soda in the cells that they can do.
- ``mixed``: a second schema, with what the first lacks, and with no types declared too.
- ``tiny``: each job on a thousand files of 100 rows. The other side of a ``diff`` is one file.
- ``growth``: some cells at ten times the size.
- ``land``: the task itself, on a disk, S3 and SFTP.

The first run also writes the data, and builds the peers' environments.
"""

import argparse
import json
import sys
from collections.abc import Callable, Mapping
from fnmatch import fnmatch
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

from benchmarks import datasets
from benchmarks.matrix_cells import Cell, cells, growing, mixed, tiny
from benchmarks.measure import Run, race

PARTS = ("cells", "peers", "mixed", "tiny", "growth", "land")
QUICK = ["*:csv", "*:jsonl", "*:parquet", "split:csv-*"]
_HEADS = f"{'':26}{'ours s':>8}{'CPU s':>7}{'MB':>6} |{'bare s':>8}{'CPU s':>7}{'MB':>6} |{'ratio':>6}{'of CPU':>7}"


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("only", nargs="*", help="patterns for the cells' names, such as 'split:*' or '*:parquet'")
    parser.add_argument("--parts", default=",".join(PARTS), help="some of the parts, with commas between them")
    parser.add_argument("--rows", type=int, default=1_000_000, help="the usual size; the others are in proportion")
    parser.add_argument("--rounds", type=int, default=3, help="how often the tools take turns; times are medians")
    parser.add_argument("--quick", action="store_true", help="only the everyday cells, beside DuckDB")
    parser.add_argument("--prepare", action="store_true", help="write the data and build the environments, and stop")
    options = parser.parse_args()
    options.parts = ["cells"] if options.quick else options.parts.split(",")
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"There is no part {', '.join(unknown)}. Choose from: {', '.join(PARTS)}.")
    options.only = options.only or (QUICK if options.quick else ["*"])
    return options


def wrong_answer(cell: Cell, runs: Mapping[str, Run]) -> str | None:
    for name, run in runs.items():
        if name == "ours":
            is_right = cell.answer.items() <= json.loads(run.stdout or "{}").items()
        else:
            is_right = not run.code and (name != "bare" or run.stdout.strip() == str(next(iter(cell.answer.values()))))
        if not is_right:
            return f"{name} gave a wrong answer: {run.stdout[-600:]}{run.stderr[-600:]}"
    return None


def beside(name: str, ours: Run, bare: Run) -> str:
    figures = [f"{run.wall:8.2f}{run.cpu:7.2f}{run.megabytes:6.0f} |" for run in (ours, bare)]
    return f"{name:26}{''.join(figures)}{ours.wall / bare.wall:6.2f}{ours.cpu / bare.cpu:7.2f}"


def run_cells(chosen: Mapping[str, Callable[[], Cell]], rounds: int, with_peers: bool) -> list[str]:
    """Returns the cells that failed."""
    print(f"{_HEADS} | the peers' seconds, and our lead over the fastest")
    ratios, leads, peaks, failed = {}, {}, {}, []
    for name, make in chosen.items():
        cell = make()
        peers = cell.peers() if with_peers else {}
        runs = race({"ours": cell.ours, "bare": cell.bare, **peers}, rounds)
        if problem := wrong_answer(cell, runs):
            failed.append(name)
            print(f"{name:26}{problem}", flush=True)
            continue
        ours, bare = runs.pop("ours"), runs.pop("bare")
        ratios[name], line = ours.wall / bare.wall, beside(name, ours, bare)
        if not name.endswith("xlsx"):
            peaks[name] = ours.megabytes
        if runs:
            leads[name] = min(run.wall for run in runs.values()) / ours.wall
            line += f" | {', '.join(f'{peer} {run.wall:.2f}' for peer, run in runs.items())}: {leads[name]:.2f}x"
        print(line, flush=True)
    for title, figures, pick in (("Times the bare work", ratios, max), ("Lead over the fastest peer", leads, min)):
        if figures:
            worst, overall = pick(figures, key=figures.get), geometric_mean(figures.values())
            print(f"{title}: {overall:.2f} over {len(figures)} cells, and {figures[worst]:.2f} at worst ({worst})")
    if peaks:
        print(f"Over twice the bare work: {', '.join(name for name in ratios if ratios[name] > 2) or 'none'}")
        print(f"Peak memory, workbooks aside: {max(peaks.values()):.0f} MB ({max(peaks, key=peaks.get)})")
    return failed


def run_growth(chosen: Mapping[str, Callable[[int], Cell]], rows: int, rounds: int) -> list[str]:
    print(f"\n{f'{rows:,} rows, then 10x':26}{'s':>8}{'s':>8}{'growth':>8}{'of CPU':>8}{'MB':>6}{'MB':>6}")
    failed = []
    for name, make in chosen.items():
        pair = [make(rows), make(10 * rows)]
        small, large = runs = [race({"ours": cell.ours}, rounds)["ours"] for cell in pair]
        line = f"{small.wall:8.2f}{large.wall:8.2f}{large.wall / small.wall:8.1f}{large.cpu / small.cpu:8.1f}"
        problems = list(filter(None, map(wrong_answer, pair, ({"ours": run} for run in runs))))
        failed += [name] * bool(problems)
        print(f"{name:26}{''.join(problems) or line}{small.megabytes:6.0f}{large.megabytes:6.0f}", flush=True)
    return failed


def main() -> None:
    options, failed = read_options(), []

    def matching(named: Mapping[str, Callable], *parts: str) -> dict[str, Callable]:
        patterns = options.only if set(parts) & set(options.parts) else []
        return {name: make for name, make in named.items() if any(fnmatch(name, one) for one in patterns)}

    datasets.DATA.mkdir(exist_ok=True)
    with TemporaryDirectory() as folder:
        out, with_peers = Path(folder), "peers" in options.parts
        chosen, growers = matching(dict(cells(options.rows, out)), "cells", "peers"), matching(growing(out), "growth")
        harder = matching(dict(mixed(options.rows // 2, out)), "mixed")
        small = matching(dict(tiny(max(2, options.rows // 1000), out)), "tiny")
        if options.prepare:
            for cell in [
                *(make() for make in (chosen | harder | small).values()),
                *(make(10 * options.rows) for make in growers.values()),
            ]:
                if with_peers:
                    cell.peers()
            return
        if chosen:
            failed += run_cells(chosen, options.rounds, with_peers)
        if harder:
            print(f"\n{options.rows // 2:,} rows of mixed text")
            failed += run_cells(harder, options.rounds, with_peers=False)
        if small:
            print("\nFiles of 100 rows")
            failed += run_cells(small, options.rounds, with_peers=False)
        if growers:
            failed += run_growth(growers, options.rows, options.rounds)
        if "land" in options.parts and options.only == ["*"]:
            from benchmarks.matrix_land import landings

            print(f"\n{_HEADS}")
            for store, ours, bare in landings(options.rows, out):
                print(beside(f"land:{store}", ours, bare), flush=True)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
