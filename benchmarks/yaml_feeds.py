"""How much longer than importing Airflow it takes to load 500 YAML feeds.

Each feed has its own name, source, columns, stage and one of 60 schedules written as sentences, in one of six zones,
with shared defaults and holidays. Both sides are whole processes, run in turn.
"""

import os
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import print_runs, race

FEEDS = 500
ZONES = ["UTC", "America/New_York", "America/Chicago", "Europe/London", "Asia/Kolkata", "Australia/Sydney"]
FEED = """\
name: feed_{number}
domain: Domain {domain}
source: s3://landing/vendor_{number}/file_{{{{ ds_nodash }}}}*.csv
schedule: every weekday at {hour}:{minute:02} AM
timezone: {zone}
arrival: {{by: 11:30}}
schema:
  columns:
{columns}
stages:
  bronze: {{name: bronze.table_{number}, conn_id: warehouse, date_column: feed_date}}
completeness: [{{min_rows: {number}}}]
reconciliation: [{{target: bronze, tolerance: 0.5%}}]
"""


def write_feeds(folder: Path) -> None:
    (folder / "_defaults.yaml").write_text("conn_id: landing\nholidays: US\nalerts: {default: teams}\n")
    for number in range(FEEDS):
        kinds = ["int", "string", "date", "decimal(12,2)"] * 3
        columns = "\n".join(f"    column_{number}_{index}: {kind}" for index, kind in enumerate(kinds))
        hour, minute, zone = 1 + number % 10, number // 10 % 6 * 10, ZONES[number // 60 % 6]
        text = FEED.format(number=number, domain=number % 9, hour=hour, minute=minute, zone=zone, columns=columns)
        (folder / f"feed_{number}.yaml").write_text(text)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["AIRFLOW_HOME"] = folder
        write_feeds(Path(folder))
        load = (
            f"from airflow_provider_healthcheck import load_feeds; dags = load_feeds({folder!r});"
            f"assert sum(len(dag.tasks) for dag in dags) == {2 * FEEDS}"
        )
        scripts = {"importing Airflow": "from airflow.sdk import DAG, BaseOperator", f"loading {FEEDS} feeds": load}
        runs = race({name: [sys.executable, "-c", script] for name, script in scripts.items()}, rounds=5)
    print_runs("YAML feeds", runs)
    bare, loaded = runs.values()
    if bare.code or loaded.code:
        sys.exit(bare.stderr + loaded.stderr)
    print(f"The feeds add {loaded.wall - bare.wall:.2f} s ({loaded.cpu - bare.cpu:.2f} CPU s).")


if __name__ == "__main__":
    main()
