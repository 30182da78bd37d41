"""A feed's whole life in a real Airflow that has a custom XCom backend and begins without the provider's tables."""

import os
import sqlite3
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from sqlalchemy import text

from airflow_provider_healthcheck.server.db.manager import HealthcheckDBManager
from tests.support.live import LiveAirflow, database_for_airflow
from tests.support.witnessed import KIND

FEEDS = """
from datetime import datetime
from airflow.sdk import DAG, BaseHook, task
from airflow_provider_healthcheck import *

SLOT = datetime.fromisoformat({slot!r})

def feed(name, source=None, **controls):
    source = source or "{folder}/" + name + "_{{{{ ds }}}}.csv"
    return Feed(name=name, source=source, schedule=f"{{SLOT.minute}} {{SLOT.hour}} * * *", start=SLOT, **controls)

QUICK = dict(settle="1s", poll_every="1s")
claims = feed(
    "claims", "s3://{bucket}/claims/claims_{{{{ ds }}}}*.csv*", conn_id="landing",
    arrival=Arrival(within="2h", **QUICK),
    schema=Schema(columns={{"id": "int", "amount": "decimal(12,2)"}}),
    stages={{"bronze": Table(name="claims", conn_id="warehouse", date_column="day")}},
    completeness=[Completeness(min_rows=3)], reconciliation=[Reconciliation(target="bronze")],
)
with feed_dag(claims, is_paused_upon_creation=False):
    @task
    def load(files, **context):
        assert len(files) == 1
        BaseHook.get_hook("warehouse").insert_rows("claims", [(claims.slot(context).to_date_string(),)] * 3)
    load(land(claims)) >> verify(claims, "bronze")

with DAG("downstream", schedule=[stage_asset("claims", "bronze")], is_paused_upon_creation=False):
    task(lambda: None, task_id="report")()

for each in (
    feed("late_run", arrival=Arrival(within="1m", missing_after="1m", **QUICK)),
    feed("late_file", arrival=Arrival(within="1m", missing_after="1m", **QUICK)),
):
    with feed_dag(each, is_paused_upon_creation=False):
        land(each)
"""
SILENT = """
from airflow_provider_healthcheck import Arrival, Feed, feed_dag, land
feed = Feed(
    name="{name}", source="/nowhere/{{{{ slot.int_timestamp }}}}.csv", schedule="* * * * *",
    arrival=Arrival(within="2s", grace="4s", missing_after="8s"),
)
with feed_dag(feed, is_paused_upon_creation=False):
    land(feed)
"""
WITNESSED = """
from tests.support.witnessed import restart_dag, witnessed_dag  # airflow
one, other = witnessed_dag({folder!r}), restart_dag({folder!r})
"""


@pytest.fixture(scope="module")
def world(request, tmp_path_factory, s3):
    folder = tmp_path_factory.mktemp("world")
    backend = {
        "AIRFLOW__CORE__XCOM_BACKEND": "airflow.providers.common.io.xcom.backend.XComObjectStorageBackend",
        "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_PATH": f"file://{folder}/xcom",
        "AIRFLOW__COMMON_IO__XCOM_OBJECTSTORAGE_THRESHOLD": "0",
        "AIRFLOW__HEALTHCHECK__AUTO_MIGRATE": "False",
    }
    airflow = LiveAirflow(folder / "airflow", database_for_airflow(request), backend)
    try:
        yield _set_the_scene(airflow, folder, s3)
    finally:
        airflow.stop(patience=0)


def _set_the_scene(airflow, folder, s3):
    airflow.run("db", "migrate")
    with airflow.engine.begin() as connection:
        HealthcheckDBManager.metadata.drop_all(connection)
        connection.execute(text(f"DROP TABLE {HealthcheckDBManager.version_table_name}"))
    airflow.start()
    world = SimpleNamespace(airflow=airflow, folder=folder, bucket=s3.create_bucket())
    world.slot = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=5)
    _before_the_tables_exist(world, s3)
    airflow.run("db", "migrate")
    for name in ("paused_feed", "broken_feed"):
        airflow.deploy(name, SILENT.format(name=name), name)
        airflow.wait(lambda name=name: airflow.events(feed=name, kind="feed.started"), f"{name} to be watched")
    airflow.set_paused("paused_feed", True)
    airflow.deploy("broken_feed", "import airflow\nraise RuntimeError('a DAG setting is missing')")
    airflow.deploy("witnessed", WITNESSED.format(folder=str(folder)), "witnessed", "through_a_restart")
    world.witnessed_run = airflow.trigger("witnessed")
    return world


def _before_the_tables_exist(world, s3):
    airflow, day = world.airflow, world.slot.date()
    with sqlite3.connect(world.folder / "warehouse.db") as warehouse:
        warehouse.execute("CREATE TABLE claims (day TEXT)")
    airflow.add_connection("warehouse", {"conn_type": "sqlite", "host": str(world.folder / "warehouse.db")})
    airflow.add_connection("landing", s3.connection)
    for decoy in (f"claims/archive/claims_{day}.csv", f"claims/claims_{day}.csv.part"):
        s3.client().put_object(Bucket=world.bucket, Key=decoy, Body=b"id,amount\n1,1\n")
    timely = world.folder / f"late_run_{day}.csv"
    timely.write_text("id\n1\n")
    os.utime(timely, ((world.slot + timedelta(seconds=30)).timestamp(),) * 2)
    source = FEEDS.format(slot=world.slot.isoformat(), folder=world.folder, bucket=world.bucket)
    airflow.deploy("feeds", source, "claims", "late_run", "late_file", "downstream")
    world.unmigrated_run = airflow.wait_for_run("late_run", first_run(airflow, "late_run"))
    world.unmigrated_page = airflow.client().get("/healthcheck/", headers={"Accept": "text/html"}).text


def first_run(airflow, dag_id):
    return airflow.wait(lambda: airflow.runs(dag_id), f"a run of {dag_id}")[0]["dag_run_id"]


def wait_for_slot(airflow, feed, test):
    return airflow.wait(lambda: next(filter(test, airflow.slots(feed)), None), f"a slot of {feed}")


def statuses(slot):
    return [control.status for control in slot.controls.values()]


def test_without_the_tables_tasks_run_and_the_board_says_what_to_do(world):
    assert world.unmigrated_run == "success"
    assert "airflow db migrate" in world.unmigrated_page


def test_a_run_that_starts_late_and_finds_a_timely_file_is_on_time(world):
    slot = wait_for_slot(world.airflow, "late_run", lambda slot: slot.status.healthy)
    assert (statuses(slot)[:2], slot.arrived_at) == (["on_time", "passed"], world.slot + timedelta(seconds=30))


def test_a_feed_is_watched_from_s3_to_the_warehouse_and_its_asset_starts_the_next_dag(world, s3):
    airflow = world.airflow
    run = first_run(airflow, "claims")
    airflow.wait(lambda: airflow.tasks("claims", run)["land_claims"]["state"] == "deferred", "the sensor to defer")
    assert airflow.slots("claims")[0].status == "pending"
    assert airflow.runs("downstream") == []
    body = b"id,amount\n1,1.50\n2,2.50\n3,3.50\n"
    s3.client().put_object(Bucket=world.bucket, Key=f"claims/claims_{world.slot.date()}.csv", Body=body)
    assert airflow.wait_for_run("claims", run) == "success"
    slot = wait_for_slot(airflow, "claims", lambda slot: slot.status.healthy)
    assert statuses(slot) == ["on_time", "passed", "passed", "not_applicable", "passed", "passed"]
    assert slot.rows == {"landing": 3, "bronze": 3}
    assert airflow.wait_for_run("downstream", first_run(airflow, "downstream")) == "success"


def test_a_file_that_lands_after_missing_recovers_by_itself(world):
    wait_for_slot(world.airflow, "late_file", lambda slot: slot.status == "missing")
    (world.folder / f"late_file_{world.slot.date()}.csv").write_text("id\n1\n")
    assert not wait_for_slot(world.airflow, "late_file", lambda slot: slot.status == "recovered").on_time


def test_no_event_is_lost_or_doubled(world):
    airflow, record = world.airflow, Path(world.folder, "emitted")

    def emitted(label):
        return sum(line.startswith(f"{label} ") for line in record.read_text().splitlines())

    assert airflow.wait_for_run("witnessed", world.witnessed_run) == "failed"
    airflow.wait(lambda: emitted("dag_callback"), "the DAG's callback")
    airflow.clear("witnessed", world.witnessed_run, "rescheduled", "deferred")
    restarted_run = airflow.trigger("through_a_restart")
    airflow.wait(lambda: emitted("dag_callback") == 2 and emitted("chatter") > 2, "the cleared tasks")
    airflow.stop("api-server", patience=0)
    airflow.start("api-server")
    before = emitted("chatter")
    airflow.wait(lambda: emitted("chatter") > before + 2, "the task to go on")
    (world.folder / "enough").touch()
    assert airflow.wait_for_run("through_a_restart", restarted_run) == "success"

    expected = Counter(record.read_text().splitlines())
    airflow.wait(lambda: len(airflow.events(kind=KIND)) >= len(expected), "the collector", timeout=90)
    assert Counter(event.message for event in airflow.events(kind=KIND)) == expected
    labels = ("retried", "rescheduled", "mapped", "killed", "deferring", "trigger", "resumed")
    assert [emitted(label) for label in labels] == [3, 6, 3, 1, 2, 2, 2]
    kept = [file.read_text() for file in (world.folder / "xcom").rglob("*") if file.is_file()]
    assert any("by the custom backend" in text for text in kept), "the custom backend was not in use"


@pytest.mark.parametrize(("feed", "cause"), [("paused_feed", "DAG is paused"), ("broken_feed", "import error")])
def test_a_feed_that_nobody_looks_for_goes_missing_and_says_why(world, feed, cause):
    def unseen(slot):
        return (
            slot.status == "missing"
            and "No task looked" in slot.worst_control.cause
            and cause in slot.worst_control.cause
        )

    slot = wait_for_slot(world.airflow, feed, unseen).slot
    changes = world.airflow.events(feed=feed, slot=slot.at, kind="status.changed")
    logged = [change.details["current"]["status"] for change in changes]
    assert logged == [status for status in ("delayed", "breached", "missing") if status in logged]
    assert changes[-1].at >= slot.missing_at
