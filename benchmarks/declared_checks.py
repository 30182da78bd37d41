"""Ten declared checks on a 5M-row CSV: ``python -m benchmarks.declared_checks [ROWS]``.

Six are row conditions, one is a key of two columns, one is a reference to a file, and two are measures. Each tool runs
as a whole process with a warm file cache, and they take turns for three rounds. DuckDB makes all ten in one query, and
parses only the columns that they name. Our side is ``feed check`` with learning off, which also checks the file's
structure and every value's type. Each tool must first find a fault that is planted in a small file.

A key that holds a rising serial number needs no sorting on our side, so the race is run again with one in no order.
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks import datasets
from benchmarks.measure import HEALTHCHECK, HERE, PYTHON, Command, measure, peer_python, print_runs, race

ROWS = 5_000_000
KEYS = {"a serial number": ["claim_id", "member_id"], "no order": ["provider_npi", "member_id"]}
sys.path.insert(0, str(HERE / "peers"))
from rules import CONDITIONS, MEASURES  # noqa: E402


def commands(source: Path, folder: Path, key: list[str]) -> dict[str, Command]:
    plans, feed = folder / "plans.csv", folder / "claims.yaml"
    plans.write_text("code\nGOLD-1\nGOLD-2\nBASE-1\nBASE-2\nPLUS-9\n")
    (delivery := folder / "claims_2026-01-05.csv").unlink(missing_ok=True)
    delivery.symlink_to(source.absolute())
    checks: list[dict[str, object]] = [{"expect": text} for text in CONDITIONS]
    checks += [{"unique": key}, {"columns": {"plan_code": "code"}, "references": {"path": str(plans)}}]
    checks += [{"measure": text, "min": least, "max": most} for text, (least, most) in MEASURES.items()]
    declared = {
        "name": "claims",
        "source": f"{folder}/claims_{{{{ ds }}}}.csv",
        "schedule": "@daily",
        "arrival": None,
        "anomalies": None,
        "schema": {"columns": datasets.COLUMNS},
        "checks": [{"name": f"check_{number}"} | check for number, check in enumerate(checks)],
    }
    feed.write_text(json.dumps(declared))
    pythons = {"duckdb": PYTHON} | {peer: peer_python(peer) for peer in ("pandera", "soda")}
    script = HERE / "peers" / "rules.py"
    # At a later time, so that a file which has just been written has settled.
    return {"healthcheck": [HEALTHCHECK, "feed", "check", feed, "--date", "2026-01-05", "--now", "2100-01-01"]} | {
        tool: [python, script, tool, source, datasets.schema_file(), plans, *key] for tool, python in pythons.items()
    }


def compare(rows: int, order: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, small = Path(name), Path(name, "repeated.csv")
        datasets.write_csv(small, [table := datasets.claims(10_000), table[:1]])
        for tool, command in commands(small, folder, KEYS[order]).items():
            if measure(command).code != 1:
                raise SystemExit(f"{tool} did not find the repeated key.")
        runs = race(commands(datasets.claims_csv(rows), folder, KEYS[order]))
    for tool, run in runs.items():
        if run.code:
            raise SystemExit(f"{tool} failed: {run.stdout}{run.stderr}")
    print_runs(f"Ten declared checks on {rows:,} rows, with {order} in the key", runs)


if __name__ == "__main__":
    for kind in KEYS:
        compare(int(sys.argv[1]) if sys.argv[1:] else ROWS, kind)
