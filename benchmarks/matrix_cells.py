"""The matrix's cells: for each piece of work, our command, the bare query, the peers and the right answer."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import datasets, matrix_data
from benchmarks.matrix_data import CHANGED_EVERY, LAYOUTS, MIXED, MOSTLY_BAD, RULES, TEXT_KEYS, WIDE, Layout
from benchmarks.measure import HEALTHCHECK, HERE, PYTHON, Command, peer_python

JOBS = ("check", "rules", "totals", "split", "diff")
PEERS = ("pandera", "pointblank", "soda")
_PEERS_READ = ("plain.csv", "plain.csv.gz", "flat.jsonl", "plain.parquet", "keys.csv")
_BROKEN = "NOT regexp_full_match(member, 'M[0-9]{7}') OR amount < 0 OR state NOT IN ('paid', 'denied', 'open')"
RULES_SQL = f"count(DISTINCT id), count(*) FILTER ({_BROKEN})"
_BARE = HERE / "peers" / "bare.py"


class Cell(NamedTuple):
    ours: Command
    answer: Mapping[str, object]
    """What our JSON must say. The bare query must print the first of these."""
    bare: Command
    peers: Callable[[], Mapping[str, Command]] = dict


def saved(suffix: str, text: str) -> Path:
    return datasets.cached(
        f"matrix-{hashlib.sha256(text.encode()).hexdigest()[:16]}.{suffix}", lambda p: p.write_text(text)
    )


def _schema(columns: Mapping[str, object]) -> Path:
    return saved("json", json.dumps({"columns": columns}))


def _duckdb(sql: str) -> Command:
    return [PYTHON, _BARE, "duckdb", saved("sql", sql)]


def _checkers(path: object, schema: Path, rows: int) -> dict[str, Command]:
    return {peer: [peer_python(peer), HERE / "peers" / "checkers.py", peer, path, schema, str(rows)] for peer in PEERS}


def _splitters(path: object, schema: Path, out: Path) -> dict[str, Command]:
    script, outputs = HERE / "peers" / "splitters.py", (out / "peer.parquet", out / "peer.jsonl")
    return {peer: [peer_python(peer), script, peer, path, schema, *outputs] for peer in ("pandera", "pointblank")}


def check(
    layout: Layout, path: object, rows: int, rules: Mapping = {}, sql: str = "", options: Sequence[object] = ()
) -> Cell:
    schema = _schema(layout.columns(rules))
    # A count of a Parquet column can be answered from the footer.
    every = "bit_xor(hash(COLUMNS(*)))" if ".parquet" in layout.file else "count(COLUMNS(*))"
    return Cell(
        [HEALTHCHECK, "check", path, "--schema", schema, "--json", *options],
        {"rows": rows, "status": "passed"},
        _duckdb(f"SELECT count(*), {every}, {sql} FROM {layout.scan(path)}"),
        partial(_checkers, path, schema, rows) if layout.file in _PEERS_READ and not options else dict,
    )


def split(layout: Layout, path: object, good: int, out: Path) -> Cell:
    schema, outputs = _schema(layout.columns()), ["--good", out / "good.parquet", "--bad", out / "bad.jsonl"]
    sql = f"COPY (FROM {layout.scan(path)}) TO 'bare.parquet';"
    if layout is MOSTLY_BAD:
        sql += "COPY (SELECT line, csv_line, error_message FROM reject_errors) TO 'bare.jsonl';"
        sql += "SELECT count(*) FROM 'bare.parquet'"
    return Cell(
        [HEALTHCHECK, "check", path, "--schema", schema, "--json", *outputs, "--max-bad", "100%"],
        {"rows": good},
        _duckdb(sql.replace("'bare.", f"'{out}/bare.")),
        partial(_splitters, path, schema, out) if layout.file == "plain.csv" else dict,
    )


def diff(layout: Layout, left: object, rows: int) -> Cell:
    right = layout.path(rows, changed=True)
    differs = " OR ".join(f"a.{name} IS DISTINCT FROM b.{name}" for name in layout.columns() if name != "id")
    counts = f"count(*) FILTER ({differs}), count(*) FILTER (a.id IS NULL), count(*) FILTER (b.id IS NULL)"
    return Cell(
        [HEALTHCHECK, "diff", left, right, "--key", "id", "--schema", _schema(layout.columns()), "--json"],
        {"changed": -(-rows // CHANGED_EVERY), "only_left": 0, "only_right": 0},
        _duckdb(f"SELECT {counts} FROM {layout.scan(left)} a FULL JOIN {layout.scan(right)} b ON a.id = b.id"),
    )


def job_on(job: str, layout: Layout, rows: int, out: Path, files: int = 1) -> Cell:
    path = layout.path(rows) if files == 1 else layout.parts(files, rows // files)
    if job == "diff":
        return diff(layout, path, rows)
    if job == "split":
        return split(layout, path, rows, out)
    if job == "totals":
        return check(layout, path, rows, {}, "sum(amount)", ["--manifest", matrix_data.manifest(rows)])
    return check(layout, path, rows, RULES, RULES_SQL) if job == "rules" else check(layout, path, rows)


def unique(rows: int) -> Cell:
    return check(TEXT_KEYS, TEXT_KEYS.path(rows), rows, {"id": {"unique": True}}, "count(DISTINCT id)")


def _mostly_bad(job: str, rows: int, out: Path) -> Cell:
    [(good,)] = matrix_data.query(f"SELECT count(*) FROM ({matrix_data.rows_sql(rows)}) WHERE units < 5")
    path = MOSTLY_BAD.path(rows)
    cell = split(MOSTLY_BAD, path, good, out) if job == "split" else check(MOSTLY_BAD, path, good)
    return cell._replace(answer={"rows": good, "bad_rows": rows - good})


def _workbook(rows: int) -> Cell:
    cell = check(Layout("book.xlsx"), path := matrix_data.workbook(rows), rows)
    return cell._replace(bare=[peer_python("polars"), _BARE, "polars", path])


def _parts(layout: Layout, count: int, rows: int) -> Cell:
    return check(layout, layout.parts(count, rows), count * rows)


def _claims(name: str, rows: int) -> Cell:
    """Twelve columns, one of them quoted."""
    path = datasets.claims_csv(rows)
    path = datasets.compressed(path, "gz") if name.endswith("gz") else path
    return check(Layout(name, reading={"quote": '"'}, base=datasets.COLUMNS), path, rows)


def cells(rows: int, out: Path) -> Iterator[tuple[str, Callable[[], Cell]]]:
    """Each cell's name, and what writes its files."""
    for name, layout in LAYOUTS.items():
        yield from ((f"{job}:{name}", partial(job_on, job, layout, rows, out)) for job in JOBS)
    yield "unique:text-keys-10x", partial(unique, 10 * rows)
    yield "check:small-files", partial(_parts, LAYOUTS["csv"], max(2, 3 * rows // 1000), 100)
    yield "check:parquet-200-files", partial(_parts, LAYOUTS["parquet"], 200, rows // 10)
    yield "check:claims-5x", partial(_claims, "plain.csv", 5 * rows)
    yield "check:claims-gzip-5x", partial(_claims, "plain.csv.gz", 5 * rows)
    for job in ("check", "split"):
        yield f"{job}:5000-columns", partial(job_on, job, WIDE, rows // 500, out)
        yield f"{job}:mostly-bad", partial(_mostly_bad, job, rows, out)
    yield "check:xlsx", partial(_workbook, min(rows // 2, 1_000_000))


def _undeclared(job: str, layout: Layout, rows: int, out: Path) -> Cell:
    """DuckDB infers the types too."""
    cell = job_on(job, replace(layout, infers=True), rows, out)
    at = cell.ours.index("--schema")
    return cell._replace(ours=[*cell.ours[:at], *cell.ours[at + 2 :]])


def mixed(rows: int, out: Path) -> Iterator[tuple[str, Callable[[], Cell]]]:
    for name, layout in MIXED.items():
        for job in ("check", "rules", "split", "diff"):
            yield f"{job}:{name}", partial(job_on, job, layout, rows, out)
        for job in ("check", "split", "diff"):
            yield f"{job}:{name}-untyped", partial(_undeclared, job, layout, rows, out)


def tiny(files: int, out: Path) -> Iterator[tuple[str, Callable[[], Cell]]]:
    for name in ("csv", "jsonl", "json-array", "parquet"):
        yield from (
            (f"{job}:tiny-{name}", partial(job_on, job, LAYOUTS[name], 100 * files, out, files)) for job in JOBS
        )


def growing(out: Path) -> dict[str, Callable[[int], Cell]]:
    pairs = [("rules", "csv"), ("split", "csv"), ("diff", "csv"), ("rules", "parquet"), ("rules", "jsonl")]
    growers = {f"{job}:{name}": partial(job_on, job, LAYOUTS[name], out=out) for job, name in pairs}
    return {"unique:text-keys": unique, **growers}
