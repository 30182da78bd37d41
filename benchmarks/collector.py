"""How fast the collector stores events, and how long the monitor takes, with 10,000 feeds on PostgreSQL.

The loop's real steps run in this process against a throwaway server, with the clock moved by hand. Every feed has the
same daily slot, which is the worst case. Nine in ten deliver: their tasks' events (a look, an arrival and three checks)
are put in XCom and in the task state store, 10,000 at a time, which is five seconds' worth at 2,000 a second.
Collecting includes all that follows from an event: statuses, logged changes, published state and alerts. The rest go
Missing at the same instant, and each opens an incident. CPU time is this process's, without PostgreSQL's.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from tests.support.databases import Postgres
from tests.support.live import LiveAirflow

TARGET_EVENTS_A_SECOND = 2000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feeds", type=int, default=10_000)
    args = parser.parse_args()
    with Postgres() as postgres, tempfile.TemporaryDirectory() as home:
        settings = {"AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR"}
        airflow = LiveAirflow(Path(home), postgres.url(postgres.create_database()), settings)
        airflow.run("db", "migrate")
        # Airflow reads its settings when it is imported.
        os.environ.update(airflow.env)
        from benchmarks.collector_day import run_a_day

        rate = run_a_day(airflow.engine, args.feeds)
    met = rate >= TARGET_EVENTS_A_SECOND
    print(f"The collector stored {rate:,.0f} events a second.{'' if met else ' MISSED'}")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
