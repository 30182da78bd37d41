"""A real Airflow: scheduler, triggerer, DAG processor and API server, under a URL sub-path."""

import json
import os
import textwrap
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import quote

import pytest
from sqlalchemy import create_engine
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.demo.local_airflow import LocalAirflow, wait_for
from tests.support.programs import find_program

USERS = {"admin": "admin", "editor": "user", "viewer": "viewer", "limited": "user"}
ENDED = ("success", "failed")


class LiveAirflow(LocalAirflow):
    def __init__(self, home, database_url=None, settings=None):
        self.database_url = database_url or f"sqlite:///{home}/airflow.db"
        self.engine = create_engine(self.database_url, pool_pre_ping=True)
        defaults = {
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": self.database_url,
            "AIRFLOW__CORE__AUTH_MANAGER": "tests.support.auth.PerDagAuthManager",
            "AIRFLOW__DAG_PROCESSOR__PARSING_CLEANUP_INTERVAL": "3",
            "AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
            # The first Variable that a DAG file reads makes the processor build its own API, which is slow under load.
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "240",
            "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "240",
            "AIRFLOW__HEALTHCHECK__LOOP_INTERVAL": "1",
            # A test asks for each look, so that none comes in the middle of a story that rewrites its files.
            "AIRFLOW__HEALTHCHECK__WATCH_INTERVAL": "100000000",
            "AIRFLOW__HEALTHCHECK__ALERT_WAIT": "3",
            "AIRFLOW__HEALTHCHECK__WIZARD_ROOTS": str(home / "wizard_inbox"),
            "AIRFLOW__HEALTHCHECK__WIZARD_CONNECTIONS": "wizard_warehouse",
            "AIRFLOW__HEALTHCHECK__WIZARD_CHANNELS": "wizard_email",
            "PYTHONPATH": str(Path(__file__).parents[2]),
        }
        super().__init__(home, base_path="/airflow", users=USERS, settings=defaults | (settings or {}))

    def wait(self, look, what, timeout=300):
        return wait_for(lambda: self.check_alive() and look(), f"{what} (logs are in {self.home})", timeout)

    def deploy(self, name, source, *dag_ids):
        """Write a DAG file, and wait until Airflow has these DAGs. They start paused unless they say otherwise."""
        draft = self.home / f"{name}.draft"
        draft.write_text(textwrap.dedent(source))
        draft.replace(self.dags / f"{name}.py")
        for dag_id in dag_ids:
            self.wait(lambda dag_id=dag_id: self._has_dag(name, dag_id), f"DAG {dag_id}")

    def _has_dag(self, name, dag_id):
        for error in self.api("GET", "/importErrors")["import_errors"]:
            assert not error["filename"].endswith(f"{name}.py"), error["stack_trace"]
        reply = self.client().get(f"/api/v2/dags/{dag_id}")
        return reply.is_success and not reply.json()["is_stale"]

    def add_connection(self, conn_id, definition):
        """``definition`` is a URI, or a mapping with conn_type, host, port, login, password, schema and extra."""
        if isinstance(definition, str):
            from airflow.sdk import Connection

            parsed = Connection.from_uri(definition, conn_id=conn_id)
            fields = ("conn_type", "host", "port", "login", "password", "schema", "extra")
            definition = {field: getattr(parsed, field) for field in fields}
        if isinstance(definition.get("extra"), dict):
            definition = definition | {"extra": json.dumps(definition["extra"])}
        self.client().delete(f"/api/v2/connections/{conn_id}")
        self.api("POST", "/connections", json={"connection_id": conn_id, **definition})

    def set_paused(self, dag_id, paused):
        self.api("PATCH", f"/dags/{dag_id}", json={"is_paused": paused})

    def trigger(self, dag_id, **body):
        """Unpause the DAG and start a run. Returns its id."""
        self.set_paused(dag_id, False)
        return self.api("POST", f"/dags/{dag_id}/dagRuns", json={"logical_date": None, **body})["dag_run_id"]

    def runs(self, dag_id):
        return self.api("GET", f"/dags/{dag_id}/dagRuns", params={"order_by": "run_after"})["dag_runs"]

    def wait_for_run(self, dag_id, run_id):
        """The state that the run ends in."""
        path = f"/dags/{dag_id}/dagRuns/{quote(run_id)}"
        return self.wait(lambda: (state := self.api("GET", path)["state"]) in ENDED and state, f"{dag_id} to end")

    def tasks(self, dag_id, run_id):
        """Each task instance, by id, or by (id, map index) if it is mapped."""
        found = self.api("GET", f"/dags/{dag_id}/dagRuns/{quote(run_id)}/taskInstances")["task_instances"]
        return {ti["task_id"] if ti["map_index"] < 0 else (ti["task_id"], ti["map_index"]): ti for ti in found}

    def clear(self, dag_id, run_id, *task_ids):
        body = {"dry_run": False, "only_failed": False, "dag_run_id": run_id, "task_ids": list(task_ids) or None}
        self.api("POST", f"/dags/{dag_id}/clearTaskInstances", json=body)

    def task_log(self, dag_id, task_id):
        """The logs of every run and try of a task, as one text."""
        files = (self.home / "logs" / f"dag_id={dag_id}").glob(f"*/task_id={task_id}/**/*.log")
        return "".join(file.read_text() for file in sorted(files))

    def session(self):
        return Session(self.engine)

    def events(self, **equal_to):
        """The logged events whose columns have these values, oldest first."""
        from airflow_provider_healthcheck.events.server.log import read_events
        from airflow_provider_healthcheck.server.db.tables import event_table

        with self.session() as session:
            return read_events(session, *(event_table.c[name] == value for name, value in equal_to.items()))

    def slots(self, feed):
        """The ``SlotStatus`` of each of a feed's slots, oldest first."""
        from airflow_provider_healthcheck.feeds.status.model import SlotStatus
        from airflow_provider_healthcheck.server.db.tables import slot_table

        with self.session() as session:
            rows = session.execute(slot_table.select().where(slot_table.c.feed == feed).order_by(slot_table.c.slot))
            return [SlotStatus.model_validate_json(row.detail) for row in rows]

    def look_at(self, feed):
        """Bring the next look for corrections forward, and return the latest slot's ``SlotStatus``."""
        from airflow_provider_healthcheck.server.db.tables import watch_table

        watch = watch_table.c
        with self.session() as session, session.begin():
            idle = watch_table.update().where(watch.feed == feed, watch.round.is_(None), watch.unsettled.is_(None))
            session.execute(idle.values(look_at=datetime.now(UTC) - timedelta(minutes=1)))
        return self.slots(feed)[-1]

    def restart(self, name, patience=10):
        self.stop(name, patience=patience)
        self.start(name)

    def remove_dags(self):
        for dag in self.api("GET", "/dags", params={"paused": False, "limit": 100})["dags"]:
            self.set_paused(dag["dag_id"], True)
        for file in self.dags.glob("*.py"):
            file.unlink()


@contextmanager
def running_airflow(home, database_url=None, settings=None):
    airflow = LiveAirflow(home, database_url, settings)
    try:
        airflow.run("db", "migrate")
        airflow.start()
        yield airflow
    finally:
        airflow.stop(patience=0)
        airflow.engine.dispose()


def database_for_airflow(request):
    """A new PostgreSQL database where that is installed, and otherwise ``None``, for SQLite."""
    if find_program("initdb") or os.environ.get("HEALTHCHECK_REQUIRE_PROGRAMS"):
        postgres = request.getfixturevalue("postgres")
        return postgres.url(postgres.create_database())
    return None


@pytest.fixture(scope="session")
def shared_airflow(request, tmp_path_factory):
    # By default a worker gives Airflow's API five seconds, so a busy machine would fail tasks before they start.
    patient = {"AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "120"}
    with running_airflow(tmp_path_factory.mktemp("airflow"), database_for_airflow(request), patient) as airflow:
        yield airflow


@pytest.fixture(scope="module")
def live(shared_airflow):
    """One Airflow serves many modules in turn: use ids of your own, and start again whatever you stop."""
    yield shared_airflow
    shared_airflow.remove_dags()
