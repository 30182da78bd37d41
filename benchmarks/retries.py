"""
How often a dead database is tried: Airflow's own retries against ``protect``.

A real Airflow runs 20 one-task DAGs against a stopped PostgreSQL, which is started again after the outage. This is
done once with stock retries, enough to outlast the outage, and once with ``protect``. Each task notes every time it
goes to the database. Time runs three times faster than the defaults: both sides wait 10 s between tries, and so does
the first probe, so the default outage of 120 s stands for six minutes. Stock attempts grow in step with the outage.

Usage: python -m benchmarks.retries [SECONDS_OF_OUTAGE]
"""

import sys
import tempfile
import time
from pathlib import Path

from tests.support.databases import Postgres
from tests.support.live import LiveAirflow, running_airflow

DAGS = 20
SETTINGS = {"AIRFLOW__HEALTHCHECK__CONNECTION_PROBE_SECONDS": "10", "AIRFLOW__HEALTHCHECK__DRAIN_PER_MINUTE": "90"}
SOURCE = """
import psycopg
from airflow.sdk import DAG, BaseOperator, Connection
from airflow_provider_healthcheck import Guardrails, protect

class Load(BaseOperator):
    conn_id = "{side}"

    def execute(self, context):
        with open("{tally}", "a") as tally:
            tally.write(".")
        psycopg.connect(Connection.get(self.conn_id).get_uri()).close()

for number in range({dags}):
    with DAG(f"{side}_{{number}}") as dag:
        Load(task_id="load", retry_delay=10, **({{"retries": 1000}} if "{side}" == "stock" else {{}}))
    if "{side}" == "protected":
        protect(dag, guardrails=Guardrails(every="10s"))
"""


def ride_out(airflow: LiveAirflow, database: Postgres, side: str, outage: float) -> tuple[int, int, float]:
    """The attempts in all, the runs that succeeded, and the seconds from the database's return to the last of them."""
    tally, dag_ids = airflow.home / f"{side}.tally", [f"{side}_{number}" for number in range(DAGS)]
    airflow.add_connection(side, database.url(scheme="postgres"))
    airflow.deploy(side, SOURCE.format(side=side, tally=tally, dags=DAGS), *dag_ids)
    database.stop()
    runs = {dag_id: airflow.trigger(dag_id) for dag_id in dag_ids}
    time.sleep(outage)
    database.start()
    back_at = time.monotonic()
    succeeded = sum(airflow.wait_for_run(dag_id, run_id) == "success" for dag_id, run_id in runs.items())
    return len(tally.read_text()), succeeded, time.monotonic() - back_at


def main() -> None:
    outage = float(sys.argv[1]) if sys.argv[1:] else 120
    with tempfile.TemporaryDirectory() as home, Postgres() as metadata, Postgres() as database:
        url = metadata.url(metadata.create_database())
        with running_airflow(Path(home), url, SETTINGS) as airflow:
            results = {side: ride_out(airflow, database, side, outage) for side in ("stock", "protected")}
    print(f"{DAGS} DAGs, {outage:.0f} s outage\n{'':10}  failed attempts  all attempts  succeeded  seconds to recover")
    for side, (attempts, succeeded, seconds) in results.items():
        print(f"{side:10}  {attempts - succeeded:15}  {attempts:12}  {succeeded:9}  {seconds:18.0f}")
    if any(succeeded < DAGS for _, succeeded, _ in results.values()):
        sys.exit("Some runs did not outlast the outage.")


if __name__ == "__main__":
    main()
