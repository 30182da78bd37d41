"""What the learned checks add to ``feed check`` on a 5M-row CSV: ``python -m benchmarks.learning``.

Each is a whole process with a warm file cache, and they take turns for three rounds.
"""

import json
import tempfile
from pathlib import Path

from benchmarks import datasets
from benchmarks.measure import HEALTHCHECK, Command, print_runs, race

ROWS = 5_000_000


def main() -> None:
    source = datasets.claims_csv(ROWS)
    with tempfile.TemporaryDirectory(dir=datasets.DATA) as folder:
        Path(folder, "2027-01-04.csv").hardlink_to(source)
        feed = {"name": "claims", "source": folder + "/{{ ds }}.csv", "schedule": "0 6 * * *", "arrival": None}
        for title, keys in {"no schema": {}, "declared columns": {"schema": {"columns": datasets.COLUMNS}}}.items():
            commands: dict[str, Command] = {}
            for name, anomalies in {"without": None, "learning": "auto"}.items():
                (path := Path(folder, f"{name}.yaml")).write_text(json.dumps(feed | keys | {"anomalies": anomalies}))
                commands[name] = [HEALTHCHECK, "feed", "check", path, "--date", "2027-01-04", "--json"]
            runs = race(commands)
            for name, run in runs.items():
                if run.code or json.loads(run.stdout)["rows"] != ROWS:
                    raise SystemExit(f"The check {name} did not pass every row: {run.stdout}{run.stderr}")
            print_runs(f"feed check on 5M rows, {title}", runs)


if __name__ == "__main__":
    main()
