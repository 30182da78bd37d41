"""How fast the board answers, and what an idle pass of the monitor costs, with 1,000 feeds and 5 million events.

A real API server runs on a throwaway PostgreSQL with its default memory settings (see ``board_data`` for the data).
One client calls each address in turn, signed in, over loopback, while the server's background loop runs. Calls about
one feed or DAG take a different one each time. "limited" may read 10 of the DAGs. The server is then stopped, and the
whole loop is timed when idle.
Loading the events takes a few minutes and about 4 GB of disk; ``--events`` makes that less.
"""

import argparse
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median, quantiles

from tests.support.databases import Postgres
from tests.support.live import LiveAirflow

ROUNDS = 40
PAGE_TARGET_MS, YEAR_TARGET_MS, PASS_TARGET_MS = 300, 1000, 100


def addresses(slot: datetime, cursor: str) -> Iterator[tuple[str, str]]:
    last_month = f"{slot - timedelta(days=30):%Y-%m-%d}"
    for path in (
        *("", "?status=at_risk", "?q=feed+07", f"?day={last_month}", "feeds/{feed}", "dags/{feed}"),
        f"cards/{{feed}}/schema?slot={slot:%Y-%m-%dT%H:%MZ}",
        f"api/v1/evidence.html/{{feed}}?slot={slot:%Y-%m-%dT%H:%MZ}",
        *("breakers", "backlogs", "alerts", "events", "events?error_kind=blocker", "events?side=destination"),
        *("events?feed={feed}", "events?dag_id={feed}&error_kind=blocker", "events?kind=task.failed&side=source"),
        *(f"events?until={last_month}", f"events?cursor={cursor}", "events?kind=check.finished&error_kind=blocker"),
        *(
            f"api/v1/{name}"
            for name in ("feeds", "feeds/{feed}", "events", "breakers", "backlogs", "alerts", "silences")
        ),
    ):
        yield "admin", path
    yield from (("limited", path) for path in ("", "events", "events?error_kind=blocker", "events?kind=check.finished"))


def scorecards(slot: datetime) -> Iterator[tuple[str, str]]:
    """Each is of 365 days, and is compared with the 365 before."""
    year = f"start={slot - timedelta(days=364):%Y-%m-%d}"
    for path in ("api/v1/report?", "api/v1/report?by=feed&", "api/v1/report.csv?by=feed&", "scorecard?"):
        yield "admin", path + year
    for path in ("scorecard?by=feed&", "scorecard/slots?figure=late&", "api/v1/report.html?source_system=System+7&"):
        yield "admin", path + year
    yield "limited", f"scorecard?{year}"


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """The median and the 95th percentile, in milliseconds, after one call to warm up."""
    times = []
    for _ in range(ROUNDS + 1):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return median(times[1:]), quantiles(times[1:], n=20, method="inclusive")[-1]


def report(name: str, figures: tuple[float, float], target: int) -> bool:
    met = figures[1] < target
    print(f"{name[:58]:58}  {figures[0]:9.0f}  {figures[1]:6.0f}  {target:6}  {'' if met else 'MISSED'}", flush=True)
    return met


def time_calls(airflow: LiveAirflow, names: list[str], slot: datetime) -> list[bool]:
    chance = random.Random(0)

    def call(user: str, path: str) -> None:
        airflow.client(user).get("/healthcheck/" + path.format(feed=chance.choice(names))).raise_for_status()

    long_ago = f"{(slot - timedelta(days=200)).timestamp() * 10**6:.0f}-0"
    print(f"{'':58}  median ms  p95 ms  target")
    return [
        report(f"{user}: /{path}", timed(lambda user=user, path=path: call(user, path)), target)
        for calls, target in ((addresses(slot, long_ago), PAGE_TARGET_MS), (scorecards(slot), YEAR_TARGET_MS))
        for user, path in calls
    ]


def idle_pass() -> None:
    from airflow_provider_healthcheck.server.loop import STEPS, run_step

    now = datetime.now(UTC)
    if not all(run_step(step, now) for step in STEPS):
        raise RuntimeError("A step of the loop failed.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feeds", type=int, default=1000)
    parser.add_argument("--events", type=int, default=5_000_000)
    args = parser.parse_args()
    with Postgres() as postgres, tempfile.TemporaryDirectory() as home:
        settings = {"AIRFLOW__HEALTHCHECK__LOOP_INTERVAL": "5", "AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR"}
        airflow = LiveAirflow(Path(home), postgres.url(postgres.create_database()), settings)
        airflow.run("db", "migrate")
        # Airflow reads its settings when it is imported.
        os.environ.update(airflow.env)
        from benchmarks import board_data

        names, slot = board_data.load(airflow.engine, args.feeds, args.events)
        try:
            airflow.start("api-server")
            airflow.wait(lambda: airflow.client().get("/healthcheck/api/v1/monitor").json()["running"], "the monitor")
            met = time_calls(airflow, names, slot)
        finally:
            airflow.stop()
        met.append(report("an idle pass of the whole loop", timed(idle_pass), PASS_TARGET_MS))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
