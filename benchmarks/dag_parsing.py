"""Parsing a DAG file with 100 feeds, beside one with the same number of DAGs and of empty tasks.

Each feed has its own source, an arrival time, columns and a row minimum, and becomes ``feed_dag`` with ``land``.
A new process loads the file with Airflow's ``DagBag`` and serialises its DAGs, as the DAG processor does. "Whole
process" includes importing Airflow, and "the file alone" does not. Figures are CPU seconds, the least of five
interleaved runs.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COUNT, ROUNDS = 100, 5

FILES = {
    "100 empty tasks": f"""
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, CronTriggerTimetable

for number in range({COUNT}):
    schedule = CronTriggerTimetable(f"{{number % 60}} 6 * * 1-5", timezone="America/New_York")
    with DAG(f"feed_{{number}}", schedule=schedule):
        EmptyOperator(task_id="land")
""",
    "100 feeds": f"""
from airflow_provider_healthcheck import Arrival, Completeness, Feed, Schema, feed_dag, land

for number in range({COUNT}):
    feed = Feed(
        name=f"feed_{{number}}",
        source=f"s3://landing/feed_{{number}}/" + "claims_{{{{ ds_nodash }}}}*.csv",
        conn_id="aws_default",
        schedule=f"{{number % 60}} 6 * * 1-5",
        timezone="America/New_York",
        arrival=Arrival(by="10:15", grace="30m"),
        schema=Schema(columns={{"claim_id": "int", "service_date": "date", "amount": "decimal(12,2)"}}),
        completeness=[Completeness(min_rows=1000)],
    )
    with feed_dag(feed):
        land(feed)
""",
}


def parse(file):
    from airflow.dag_processing.dagbag import DagBag
    from airflow.plugins_manager import get_timetables_plugins
    from airflow.serialization.serialized_objects import DagSerialization

    get_timetables_plugins()  # The DAG processor has loaded plugins before it forks for a file.
    began = time.process_time()
    bag = DagBag(dag_folder=file, safe_mode=False)
    serialised = [DagSerialization.to_dict(dag) for dag in bag.dags.values()]
    if bag.import_errors or len(serialised) != COUNT:
        sys.exit(f"{file} gave {len(serialised)} DAGs and the errors {bag.import_errors}")
    Path(file).with_suffix(".json").write_text(json.dumps([time.process_time(), time.process_time() - began]))


def measure(folder, source):
    file = Path(folder, "dags.py")
    file.write_text(source)
    command = [sys.executable, "-m", __spec__.name, str(file)]
    subprocess.run(command, env=os.environ | {"AIRFLOW_HOME": folder}, stdout=subprocess.DEVNULL, check=True)
    return json.loads(file.with_suffix(".json").read_text())


def main():
    from airflow_provider_healthcheck.cli.output import print_table

    with tempfile.TemporaryDirectory() as folder:
        rounds = [{name: measure(folder, source) for name, source in FILES.items()} for _ in range(ROUNDS)]
    empty, feeds = ([min(figures) for figures in zip(*(r[name] for r in rounds), strict=True)] for name in FILES)
    spans = zip(["Whole process", "The file alone"], empty, feeds, strict=True)
    print_table(["CPU s", *FILES, "Ratio"], ([span, f"{a:.2f}", f"{b:.2f}", f"{b / a:.2f}x"] for span, a, b in spans))


if __name__ == "__main__":
    parse(sys.argv[1]) if sys.argv[1:] else main()
