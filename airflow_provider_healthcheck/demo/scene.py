"""Setting the demo's Airflow up: its DAGs, connections, files and outside services."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from airflow_provider_healthcheck.demo.job_service import serve_jobs
from airflow_provider_healthcheck.demo.local_airflow import LocalAirflow
from airflow_provider_healthcheck.demo.processes import wait_for
from airflow_provider_healthcheck.demo.samples import FEED_WITH_A_PAST, create_warehouse, land_past_week, land_samples
from airflow_provider_healthcheck.demo.serving import LocalServer, Receiver

DAG_FILES = ("demo_feeds", "transient_error_heals", "blocker_trips_breaker", "http_job", "published_feeds")
_PACKAGE = Path(__file__).parents[1]


@contextmanager
def demo_airflow(folder: Path, port: int | None) -> Iterator[LocalAirflow]:
    """An Airflow that is ready to be migrated and started, and is stopped on the way out."""
    began = datetime.now(UTC).replace(second=0, microsecond=0)
    land_samples(folder / "landing", began.date())
    create_warehouse(folder / "warehouse.db")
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
            "AIRFLOW__CORE__PARALLELISM": "4",
            # Often enough that a feed published from the wizard appears soon.
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "30",
            "AIRFLOW__HEALTHCHECK__WIZARD_ROOTS": str(folder / "landing"),
            "AIRFLOW__HEALTHCHECK__WIZARD_CONNECTIONS": "warehouse",
            "AIRFLOW__HEALTHCHECK__WIZARD_CHANNELS": "chat_dataops",
        }
        airflow = LocalAirflow(folder / "airflow", port=port, settings=settings)
        stack.callback(airflow.stop)
        for name in DAG_FILES:
            shutil.copy(_example_dags() / f"{name}.py", airflow.dags)
        yield airflow


def start_job_dag(airflow: LocalAirflow) -> None:
    """Its schedule would first fire at midnight."""
    wait_for(lambda: airflow.client().get("/api/v2/dags/http_job").is_success, "the DAGs to be parsed")
    airflow.api("POST", "/dags/http_job/dagRuns", json={"logical_date": None})


def run_past_week(airflow: LocalAirflow) -> None:
    """Real runs for one feed's earlier slots, so that its charts have something to show."""
    began = datetime.fromisoformat(airflow.env["HEALTHCHECK_DEMO_BEGAN"])
    for slot in land_past_week(landing_of(airflow), began):
        airflow.api("POST", f"/dags/{FEED_WITH_A_PAST}/dagRuns", json={"logical_date": slot.isoformat()})


def landing_of(airflow: LocalAirflow) -> Path:
    return airflow.home.parent / "landing"


def _example_dags() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    return next(
        path for path in (_PACKAGE / "demo" / "example_dags", _PACKAGE.parent / "example_dags") if path.is_dir()
    )
