"""The ``healthcheck`` fixture, used as a user would."""

import os
import subprocess
import sys
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import pytest
from airflow.sdk import DAG, task

from airflow_provider_healthcheck import Arrival, BlockerError, Feed, TransientError, feed_dag, land, wait_for
from airflow_provider_healthcheck._airflow.testing import scratch_database

DAY, GOOD = "2026-03-02", "id,amount\n1,10\n2,20\n"
CORRECTED = GOOD + "3,30\n"


def orders(watching=None, **keys):
    declared = {"name": "orders", "source": "/data/inbox/orders_{{ ds }}*.csv", "schedule": "0 6 * * *"}
    arrival = Arrival(by="07:00", grace="30m", missing_after="2h", **watching or {})
    return Feed(**declared | keys, timezone="America/New_York", arrival=arrival)


def test_a_slot_is_delayed_then_missing_then_recovered(healthcheck):
    healthcheck.deploy(orders(source="/data/inbox/{{ ds }}/*.csv"))
    url = healthcheck.deliver("orders", DAY, GOOD, at="11:00")
    seen = [healthcheck.run("orders", DAY, until=at).status for at in ("06:30", "7:10", "7:40 am", time(9, 10))]
    assert seen == ["pending", "delayed", "breached", "missing"]
    slot = healthcheck.run("orders", DAY)
    assert (slot.status, slot.state, slot.rows) == ("recovered", "success", {"landing": 2})
    assert slot.returned == {"land_orders": [url]}
    assert slot.details.arrived_at == slot.details.slot.at + timedelta(hours=5)
    assert not Path("/data/inbox", DAY).exists()


def test_slots_share_a_baseline_and_one_that_failed_runs_again(healthcheck):
    healthcheck.deploy(orders(schema={}))
    healthcheck.deliver("orders", DAY, GOOD)
    assert healthcheck.run("orders", DAY).status == "passed"
    healthcheck.deliver("orders", "2026-03-03", "id\n1\n")
    slot = healthcheck.run("orders", "2026-03-03")
    assert (slot.controls["schema"], slot.state, len(slot.codes)) == ("failed", "failed", 1)
    healthcheck.deliver("orders", "2026-03-03", GOOD, at="12:00")
    slot = healthcheck.run("orders", "2026-03-03")
    assert (slot.status, slot.state) == ("recovered", "success")
    with pytest.raises(ValueError, match=r"It is 2026-03-03 12:0. already"):
        healthcheck.status("orders", DAY, at="08:00")


def test_a_slot_with_no_file_gives_up(healthcheck, caplog):
    healthcheck.deploy(orders())
    slot = healthcheck.run("orders", DAY)
    assert (slot.status, slot.tasks) == ("missing", {"land_orders": "failed"})
    assert "without validating" not in caplog.text


def test_a_file_for_a_slot_that_was_seen_missing_is_late(healthcheck, tmp_path):
    (folder := tmp_path / "feeds").mkdir()
    (folder / "orders.yaml").write_text(orders().model_dump_json(exclude_defaults=True))
    healthcheck.deploy(folder)
    assert healthcheck.status("orders", DAY, at="12:00").status == "missing"
    healthcheck.deliver("orders", DAY, GOOD)
    assert healthcheck.run("orders", DAY).status == "recovered"


def test_a_load_is_retried_and_mapped_with_no_real_wait(healthcheck):
    tries = []

    @task
    def load(url):
        tries.append(datetime.now(UTC))
        if len(tries) < 3:
            raise TransientError("The warehouse is busy.")

    with feed_dag(feed := orders()) as dag:
        load.expand(url=land(feed))
    healthcheck.deploy(dag)
    healthcheck.deliver(feed, DAY, GOOD)
    assert healthcheck.run(feed, DAY).tasks == {"land_orders": "success", ("load", 0): "success"}
    assert timedelta(minutes=1) < tries[2] - tries[0] < timedelta(minutes=30)


def test_a_good_delivery_whose_load_fails_has_not_passed(healthcheck):
    @task
    def load(urls):
        raise BlockerError("The table is not there.")

    with feed_dag(feed := orders(source="/data/inbox/orders_{{ ds }}.csv")) as dag:
        load(land(feed))
    healthcheck.deploy(dag)
    healthcheck.deliver(feed, DAY, GOOD, at="05:00")
    slot = healthcheck.run(feed, DAY)
    assert (slot.status, slot.controls["structure"], slot.tasks["load"]) == ("run_failed", "passed", "failed")


def landed(healthcheck, watching=None, **keys):
    """Returns what each try of the load has read."""
    loads = []

    @task
    def load(urls):
        loads.append(Path(urls[0]).read_text())

    with feed_dag(feed := orders(watching, **keys)) as dag:
        load(land(feed))
    healthcheck.deploy(dag)
    healthcheck.deliver(feed, DAY, GOOD)
    assert healthcheck.run(feed, DAY).status == "passed"
    return loads


def test_a_correction_shows_once_it_has_been_listed_and_has_settled_and_waits_for_a_person(healthcheck):
    loads = landed(healthcheck)
    healthcheck.deliver("orders", DAY, CORRECTED, at="14:01")
    seen = [healthcheck.status("orders", DAY, at=at).status for at in ("14:00", "14:03", "14:08", "23:00")]
    assert (seen, loads) == (["passed", "passed", "unloaded", "unloaded"], [GOOD])
    slot = healthcheck.run("orders", DAY)
    assert (slot.status, slot.details.corrections, loads) == ("passed", 1, [GOOD, CORRECTED])


def test_corrections_are_loaded_by_themselves_unless_they_fail_their_checks(healthcheck):
    loads = landed(healthcheck, {"on_resend": "rerun"}, schema={})
    healthcheck.deliver("orders", DAY, CORRECTED, at="12:00")
    healthcheck.deliver("orders", DAY, "id\n1\n", at="2026-03-04T09:00")
    slot = healthcheck.status("orders", DAY, at="12:15")
    assert (slot.status, slot.state, slot.rows, loads) == ("passed", "success", {"landing": 3}, [GOOD, CORRECTED])
    slot = healthcheck.status("orders", DAY, at="2026-03-04T18:00")
    assert (slot.status, slot.codes, loads) == ("failed", ["MISSING_COLUMN"], [GOOD, CORRECTED])


@pytest.mark.parametrize(
    ("watch_for", "content", "at", "status"),
    [
        ("3d", CORRECTED, "2026-03-05T05:00", "unloaded"),
        ("3d", CORRECTED, "2026-03-05T07:00", "passed"),
        ("3d", GOOD, "12:00", "passed"),
        ("0s", CORRECTED, "12:00", "passed"),
    ],
    ids=["near the watch's end", "after it", "the same bytes", "not watched"],
)
def test_only_a_change_during_the_watch_is_a_correction(healthcheck, watch_for, content, at, status):
    landed(healthcheck, {"watch_for": watch_for})
    healthcheck.deliver("orders", DAY, content, at=at)
    slot = healthcheck.status("orders", DAY, at="2026-03-09T12:00")
    assert (slot.status, slot.details.controls["arrival"].shortfall) == (status, None)


def test_a_correction_that_comes_while_the_run_goes_on_is_loaded_after_it(healthcheck):
    @task.sensor(mode="reschedule", poke_interval=60)
    def load(urls):
        return datetime.now(UTC) > datetime(2026, 3, 2, 12, tzinfo=UTC)

    with feed_dag(feed := orders({"on_resend": "rerun"})) as dag:
        load(land(feed))
    healthcheck.deploy(dag)
    healthcheck.deliver(feed, DAY, GOOD)
    healthcheck.deliver(feed, DAY, CORRECTED, at="06:20")
    held = healthcheck.run(feed, DAY, until="06:40")
    assert (held.status, held.state, held.rows) == ("unloaded", "running", {"landing": 2})
    slot = healthcheck.run(feed, DAY)
    assert (slot.status, slot.state, slot.rows) == ("passed", "success", {"landing": 3})


def test_the_next_slots_file_under_the_same_name_is_no_correction(healthcheck):
    landed(healthcheck, source="/data/inbox/orders.csv")
    healthcheck.deliver("orders", "2026-03-03", CORRECTED)
    assert healthcheck.run("orders", "2026-03-03").status == "passed"
    assert healthcheck.status("orders", DAY, at="2026-03-03T12:00").status == "passed"


def test_a_file_that_the_test_changes_itself_is_a_correction(healthcheck):
    landed(healthcheck)
    healthcheck.status("orders", DAY, at="12:02")
    Path(healthcheck.path(f"/data/inbox/orders_{DAY}.csv")).write_text(CORRECTED)
    assert healthcheck.status("orders", DAY, at="18:00").status == "unloaded"


def test_a_dag_waits_for_a_feed_until_that_has_passed(healthcheck):
    @task
    def build():
        return "built"

    with DAG("mart", schedule="0 12 * * *") as mart:
        wait_for("orders") >> build()
    healthcheck.deploy(mart, orders())
    healthcheck.deliver("orders", DAY, GOOD, at="08:00")
    held = healthcheck.run("mart", f"{DAY}T12:00", until="12:30")
    assert (held.status, held.state, held.tasks["build"]) == (None, "running", None)
    healthcheck.run("orders", DAY)
    assert healthcheck.status("mart", f"{DAY}T12:00", at="14:00").returned["build"] == "built"


def test_a_feed_that_is_held_up_has_its_own_arrival_judged(healthcheck):
    healthcheck.deploy(orders(), orders(name="lines", source="/in/lines_{{ ds }}.csv", wait_for="orders"))
    healthcheck.deliver("lines", DAY, GOOD, at="05:00")
    held = healthcheck.run("lines", DAY, until="06:02")
    assert (held.controls["arrival"], held.status, held.tasks["land_lines"]) == ("on_time", "pending", None)
    assert "slot of orders to pass landing" in held.details.controls["structure"].cause
    assert healthcheck.status("lines", DAY, at="10:00").status == "unchecked"
    healthcheck.deliver("orders", DAY, GOOD, at="10:00")
    healthcheck.run("orders", DAY)
    released = healthcheck.status("lines", DAY, at="12:00")
    assert (released.controls["arrival"], released.status, released.state) == ("on_time", "passed", "success")


def test_mistakes_are_explained(healthcheck, tmp_path):
    (tmp_path / "broken.py").write_text("from airflow.sdk import DAG\nraise KeyError('oops')")
    healthcheck.deploy(orders(), orders(name="far", source="gs://bucket/*.csv"))
    for mistake, advice in [
        (lambda: healthcheck.run("order", DAY), "Did you mean 'orders'"),
        (lambda: healthcheck.run("orders", f"{DAY}T05:00"), "does not name one slot"),
        (lambda: healthcheck.deliver("orders", DAY, at="soon"), "is not a time"),
        (lambda: healthcheck.deliver("far", DAY), "Only local folders and S3"),
        (lambda: healthcheck.deploy(tmp_path / "absent.py"), "There is no DAG"),
        (lambda: healthcheck.deploy(tmp_path / "broken.py"), "KeyError: 'oops'"),
    ]:
        with pytest.raises(ValueError, match=advice):
            mistake()
    assert healthcheck.deliver("orders", DAY, name="../" * 30 + "out.csv").startswith(str(tmp_path))


PLUGIN = 'pytest_plugins = ["airflow_provider_healthcheck.testing"]\n'
SEALED = """
import os
def test_it():
    assert [name for name, value in os.environ.items() if name.startswith("AIRFLOW") and value.endswith("/mine")] == []
"""


@pytest.mark.parametrize(
    ("conftest", "said"),
    [(PLUGIN, "1 passed"), ("import sys\nsys.modules['airflow'] = sys\n" + PLUGIN, "Airflow was imported before")],
    ids=["first", "too late"],
)
def test_the_users_own_airflow_is_out_of_reach(tmp_path, conftest, said):
    (tmp_path / "conftest.py").write_text(conftest)
    (tmp_path / "test_it.py").write_text(SEALED)
    names = ("AIRFLOW_HOME", "AIRFLOW_CONFIG", "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN", "AIRFLOW_CONN_TEAMS")
    settings = os.environ | dict.fromkeys(names, str(tmp_path / "mine")) | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    ran = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, env=settings, capture_output=True, text=True)
    assert said in ran.stdout + ran.stderr


def test_no_database_but_the_scratch_one_is_taken(tmp_path):
    with pytest.raises(RuntimeError, match="no test is run"), scratch_database(tmp_path):
        pass
