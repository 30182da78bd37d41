"""Setting the demo's Airflow up: its DAGs, connections, sample files and outside services.

Every status comes from what the DAGs make of them.
"""

import json
import os
import random
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.demo.local_airflow import LocalAirflow, wait_for
from airflow_provider_healthcheck.demo.services import LocalServer, Receiver, serve_jobs
from airflow_provider_healthcheck.feeds.state import learned_key

HEADER = "order_id,ordered_on,amount"
FEED_WITH_A_PAST = "refunds"
CORRECTED_FEED = "marketplace_orders"
FEED_IN_CENTS = "payouts"
_DAYS_TAUGHT = 11
_PAST_DAYS = 29
# By days ago: the minutes after the slot at which a late file landed. It is due within ten.
_LATE = {3: 47, 11: 95, 17: 180, 18: 25, 26: 62}
_NEVER_SENT, _CUT_SHORT = 22, 14
_DAG_FILES = ("demo_feeds", "transient_error_heals", "blocker_trips_breaker", "http_job", "published_feeds")
_PACKAGE = Path(__file__).parents[1]


def _land_samples(landing: Path, day: date) -> None:
    """Nothing lands for partner_orders or wholesale_orders."""
    files = {
        "web_orders": [HEADER, *_rows(day, 1200)],
        "store_orders": [f"{HEADER},coupon", *(f"{row},SPRING" for row in _rows(day, 640))],
        CORRECTED_FEED: [HEADER, *_rows(day, 410)],
        "returns": ["<!DOCTYPE html>", "<html><body><h1>503 Service Unavailable</h1></body></html>"],
        "refunds": [HEADER, *_rows(day, 300), *(f"{number},{day},-12.50" for number in range(301, 308))],
        "invoices": [HEADER, *_rows(day, 850), f"851,{day},twelve", "852"],
    }
    for feed, lines in files.items():
        _land(landing, feed, day, lines)


def _land_past_month(landing: Path, latest_slot: datetime) -> list[datetime]:
    """Returns its slots, oldest first. The worst days are too long ago to keep the feed At Risk."""
    slots = {back: latest_slot - timedelta(days=back) for back in range(_PAST_DAYS, 0, -1)}
    for back, slot in slots.items():
        if back != _NEVER_SENT:
            rows = _rows(slot.date(), 12 if back == _CUT_SHORT else 280 + back * 37 % 50)
            file = _land(landing, FEED_WITH_A_PAST, slot.date(), [HEADER, *rows])
            landed = (slot + timedelta(minutes=_LATE.get(back, 2 + back * 5 % 7))).timestamp()
            os.utime(file, (landed, landed))
    return list(slots.values())


def _create_warehouse(path: Path) -> None:
    with closing(sqlite3.connect(path)) as warehouse:
        warehouse.execute("CREATE TABLE orders (feed TEXT, feed_date TEXT, order_id INTEGER, amount NUMERIC)")


def _rows(day: date, count: int, unit: int = 1) -> list[str]:
    """Each day has orders of its own, or the learned checks would take them for yesterday's."""
    chance, first = random.Random(day.toordinal()), day.toordinal() * 10_000
    return [f"{first + number},{day},{unit * round(chance.uniform(1, 400), 2):.2f}" for number in range(count)]


def _land(landing: Path, feed: str, day: date, lines: list[str]) -> Path:
    landing.mkdir(parents=True, exist_ok=True)
    file = landing / f"{feed}_{day:%Y%m%d}.csv"
    file.write_text("\n".join(lines) + "\n")
    return file


@contextmanager
def demo_airflow(folder: Path, port: int | None) -> Iterator[LocalAirflow]:
    """An Airflow that is ready to be migrated and started, and is stopped on the way out."""
    began = datetime.now(UTC).replace(second=0, microsecond=0)
    _land_samples(folder / "landing", began.date())
    _create_warehouse(folder / "warehouse.db")
    with ExitStack() as stack:
        jobs = stack.enter_context(serve_jobs(seconds=10))
        chat = stack.enter_context(LocalServer(Receiver).serving())
        settings = {
            "HEALTHCHECK_DEMO_FOLDER": str(folder),
            "HEALTHCHECK_DEMO_BEGAN": began.isoformat(),
            "AIRFLOW_CONN_WAREHOUSE": json.dumps({"conn_type": "sqlite", "host": str(folder / "warehouse.db")}),
            "AIRFLOW_CONN_JOBS": json.dumps({"conn_type": "http", "host": jobs.url}),
            "AIRFLOW_CONN_CHAT_DATAOPS": json.dumps({"conn_type": "http", "host": chat.url}),
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            # On a busy machine, SQLite's usual five seconds of waiting for a lock end the scheduler or the triggerer.
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{folder}/airflow/airflow.db?timeout=60",
            "AIRFLOW__CORE__PARALLELISM": "4",
            # Often enough that a feed published from the wizard appears soon.
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "30",
            "AIRFLOW__HEALTHCHECK__WATCH_INTERVAL": "15",
            "AIRFLOW__HEALTHCHECK__WIZARD_ROOTS": str(folder / "landing"),
            "AIRFLOW__HEALTHCHECK__WIZARD_CONNECTIONS": "warehouse",
            "AIRFLOW__HEALTHCHECK__WIZARD_CHANNELS": "chat_dataops",
        }
        airflow = LocalAirflow(folder / "airflow", port=port, settings=settings)
        stack.callback(airflow.stop)
        for name in _DAG_FILES:
            shutil.copy(_example_dags() / f"{name}.py", airflow.dags)
        yield airflow


def start_job_dag(airflow: LocalAirflow) -> None:
    """Its schedule would first fire at midnight."""
    _wait_until_parsed(airflow, "http_job")
    airflow.api("POST", "/dags/http_job/dagRuns", json={"logical_date": None})


def send_correction(airflow: LocalAirflow, seconds: float) -> None:
    """Once one feed's slot is in the warehouse, its sender finds some more orders."""

    def is_loaded() -> bool:
        reply = airflow.client().get(f"/api/v2/dags/{CORRECTED_FEED}/dagRuns", params={"state": "success"})
        return airflow.check_alive() and reply.is_success and bool(reply.json()["dag_runs"])

    wait_for(is_loaded, f"{CORRECTED_FEED} to be loaded", seconds, every=2)
    day = _began(airflow).date()
    _land(landing_of(airflow), CORRECTED_FEED, day, [HEADER, *_rows(day, 437)])


def teach_what_is_usual(airflow: LocalAirflow) -> None:
    """Real runs for one feed's earlier slots."""
    _wait_until_parsed(airflow, FEED_IN_CENTS)
    for back in range(_DAYS_TAUGHT, 0, -1):
        slot = _began(airflow) - timedelta(days=back)
        file = _land(
            landing_of(airflow), FEED_IN_CENTS, slot.date(), [HEADER, *_rows(slot.date(), 500 + back * 7 % 20)]
        )
        os.utime(file, (slot.timestamp(), slot.timestamp()))
        airflow.api("POST", f"/dags/{FEED_IN_CENTS}/dagRuns", json={"logical_date": slot.isoformat()})


def send_cents(airflow: LocalAirflow, seconds: float) -> None:
    """Once that feed has learned its amounts, its sender changes their unit."""

    def has_learned() -> bool:
        reply = airflow.client().get(f"/api/v2/variables/{learned_key(FEED_IN_CENTS)}")
        learned = Learned.model_validate_json(reply.json()["value"]) if reply.is_success else Learned()
        return airflow.check_alive() and len(learned.lessons) == _DAYS_TAUGHT

    wait_for(has_learned, f"{FEED_IN_CENTS} to learn", seconds, every=2)
    day = _began(airflow).date()
    _land(landing_of(airflow), FEED_IN_CENTS, day, [HEADER, *_rows(day, 510, unit=100)])


def run_past_month(airflow: LocalAirflow) -> None:
    """Real runs for one feed's earlier slots, so that its charts and the scorecard have something to show."""
    for slot in _land_past_month(landing_of(airflow), _began(airflow)):
        airflow.api("POST", f"/dags/{FEED_WITH_A_PAST}/dagRuns", json={"logical_date": slot.isoformat()})


def landing_of(airflow: LocalAirflow) -> Path:
    return airflow.home.parent / "landing"


def _began(airflow: LocalAirflow) -> datetime:
    return datetime.fromisoformat(airflow.env["HEALTHCHECK_DEMO_BEGAN"])


def _wait_until_parsed(airflow: LocalAirflow, dag_id: str) -> None:
    wait_for(lambda: airflow.client().get(f"/api/v2/dags/{dag_id}").is_success, "the DAGs to be parsed")


def _example_dags() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    return next(
        path for path in (_PACKAGE / "demo" / "example_dags", _PACKAGE.parent / "example_dags") if path.is_dir()
    )
