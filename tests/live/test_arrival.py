"""Waits in a real scheduler and triggerer, for deliveries that come only after the wait has begun."""

from datetime import UTC, datetime

import pytest

from tests.support.file_servers import sftp_server
from tests.support.landing import CLAIMS, warehouse

SOURCE = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from airflow_provider_healthcheck import Arrival, Feed, Table, feed_dag, land, stage_asset

WAITS = {{
    "s3": ("s3://{bucket}/in/a_*.csv", "waits_s3", {{}}),
    "rescheduled": ("s3://{bucket}/in/a_*.csv", "waits_s3", {{"mode": "reschedule"}}),
    "sftp": ("sftp:///in/*.csv", "waits_sftp", {{}}),
    "table": (Table(name="claims", conn_id="waits_db", whole_table=True), None, {{}}),
}}
for name, (source, conn_id, options) in WAITS.items():
    arrival = Arrival(within="3h", not_before="0s", settle="2s", poll_every="2s")
    feed = Feed(name=f"waits_{{name}}", source=source, conn_id=conn_id, schedule="{cron}", arrival=arrival)
    with feed_dag(feed, is_paused_upon_creation=False):
        land(feed, task_id="land", **options)

with DAG("waits_downstream", schedule=stage_asset("waits_s3"), is_paused_upon_creation=False):
    EmptyOperator(task_id="next")
"""
FEEDS = ["waits_s3", "waits_rescheduled", "waits_sftp", "waits_table"]


def state_of_land(live, feed):
    return next((live.tasks(feed, run["dag_run_id"])["land"]["state"] for run in live.runs(feed)), None)


@pytest.fixture(scope="module")
def delivered_at(live, s3, tmp_path_factory):
    folder, bucket = tmp_path_factory.mktemp("waits"), s3.create_bucket()
    (folder / "in").mkdir()
    with sftp_server(folder) as sftp:
        live.add_connection("waits_s3", s3.connection)
        live.add_connection("waits_sftp", sftp)
        live.add_connection("waits_db", warehouse(folder / "w.db", "CREATE TABLE claims (claim_id int)"))
        live.deploy("waits", SOURCE.format(bucket=bucket, cron=f"{datetime.now(UTC):%M %H} * * *"), *FEEDS)
        for feed in FEEDS:
            live.wait(lambda feed=feed: state_of_land(live, feed) in ("deferred", "up_for_reschedule"), feed)
        now = datetime.now(UTC)
        s3.client().put_object(Bucket=bucket, Key="in/a_1.csv", Body=CLAIMS.encode())
        (folder / "in" / "a.csv").write_text(CLAIMS)
        warehouse(folder / "w.db", "INSERT INTO claims VALUES (1), (2)")
        yield now


@pytest.mark.parametrize("feed", FEEDS)
def test_a_scheduled_run_waits_then_lands_on_time_and_says_each_thing_once(live, delivered_at, feed):
    (run,) = live.runs(feed)
    assert live.wait_for_run(feed, run["dag_run_id"]) == "success"
    slot = live.wait(lambda: next((slot for slot in live.slots(feed) if slot.status == "passed"), None), feed)
    assert (slot.controls["arrival"].status, slot.rows) == ("on_time", {"landing": 2})
    assert slot.arrived_at >= delivered_at.replace(microsecond=0)
    looks = live.events(feed=feed, kind="arrival.looked")
    assert [look.details["state"] for look in looks] == ["waiting", "waiting", "arrived"]
    assert "Could not look" not in live.task_log(feed, "land")


def test_another_dag_can_schedule_on_the_landing_asset(live, delivered_at):
    (run,) = live.wait(lambda: live.runs("waits_downstream"), "the downstream run")
    assert run["run_type"] == "asset_triggered"


LISTED = """
from airflow_provider_healthcheck import Arrival, Feed, feed_dag, land, verify

arrival = Arrival(optional=True, within="0s", missing_after="0s", give_up_after="0s")
stages = {{"out": {{"path": "{folder}/out.csv"}}}}
feed = Feed(name="listed", source="{folder}/a.csv", schedule=["{at}"], start="{at}", arrival=arrival, stages=stages)
with feed_dag(feed, is_paused_upon_creation=False):
    land(feed, task_id="land") >> verify(feed, "out", task_id="verify")
"""


def test_a_listed_date_gets_one_run_which_skips_if_its_optional_delivery_is_absent(live, tmp_path):
    live.deploy("listed", LISTED.format(folder=tmp_path, at=f"{datetime.now(UTC):%Y-%m-%d %H:%M}"), "listed")
    (run,) = live.wait(lambda: live.runs("listed"), "the run")
    assert live.wait_for_run("listed", run["dag_run_id"]) == "success"
    assert {task["state"] for task in live.tasks("listed", run["dag_run_id"]).values()} == {"skipped"}
    live.wait(lambda: [slot.status for slot in live.slots("listed")] == ["not_applicable"], "the slot")
    assert len(live.runs("listed")) == 1
