"""A mart that waits, in a real triggerer, for a feed that fails and is put right, and the DAGs on its assets."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

SOURCE = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, CronTriggerTimetable, PartitionedAssetTimetable, StartOfDayMapper

from airflow_provider_healthcheck import Arrival, Feed, feed_dag, land, stage_asset, wait_for

on = dict(is_paused_upon_creation=False)
arrival = Arrival(within="3h", settle="0s", poll_every="2s")
feed = Feed(name="needed", source="{folder}/in_{{{{ ds }}}}.csv", schedule="{cron}", arrival=arrival)
with feed_dag(feed, **on):
    land(feed)

with DAG("needs_mart", schedule=CronTriggerTimetable("{cron}", timezone="UTC", run_immediately=True), **on):
    wait_for("needed") >> EmptyOperator(task_id="build")
    wait_for(feed, task_id="impatient", give_up_after="0s", days_before=2, soft_fail=True, deferrable=False)

with DAG("needs_plain", schedule=stage_asset("needed"), **on):
    wait_for(feed)

by_slot = stage_asset("needed", by_slot=True)
by_day = PartitionedAssetTimetable(assets=by_slot, default_partition_mapper=StartOfDayMapper())
with DAG("needs_by_day", schedule=by_day, **on):
    wait_for(feed)
"""


@pytest.fixture(scope="module")
def story(live, tmp_path_factory):
    folder, now = tmp_path_factory.mktemp("needed"), datetime.now(UTC)
    file = folder / f"in_{now:%F}.csv"
    file.write_text("<!DOCTYPE html>\n<html><body>503</body></html>\n")
    live.deploy(
        "needed", SOURCE.format(folder=folder, cron=f"{now:%M %H} * * *"), "needed", "needs_mart", "needs_by_day"
    )
    landing, mart = (
        live.wait(lambda d=dag: live.runs(d), "a run")[0]["dag_run_id"] for dag in ("needed", "needs_mart")
    )
    assert live.wait_for_run("needed", landing) == "failed"

    def held():
        waits = live.client().get("/healthcheck/api/v1/waits").json()["waits"]
        ups = [one for wait in waits if wait["task_id"] == "wait_for_needed" for one in wait["hold_ups"]]
        is_logged = "It waits for the" in live.task_log("needs_mart", "wait_for_needed")
        is_deferred = live.tasks("needs_mart", mart)["wait_for_needed"]["state"] == "deferred"
        return is_logged and is_deferred and [one for one in ups if one["status"] == "failed"]

    hold_ups = live.wait(held, "the mart to be held up")
    file.write_text("id,amount\n1,0.10\n")
    live.clear("needed", landing)
    live.wait_for_run("needs_mart", mart)
    return SimpleNamespace(now=now, hold_ups=hold_ups, tasks=live.tasks("needs_mart", mart))


def test_the_mart_names_the_slot_that_holds_it_up_and_goes_on_when_that_is_put_right(live, story):
    assert [one["feed"] for one in story.hold_ups] == ["needed"]
    assert f"the {story.now:%F %H:%M} UTC slot of needed to pass landing" in live.task_log(
        "needs_mart", "wait_for_needed"
    )
    states = {name: task["state"] for name, task in story.tasks.items()}
    assert states == {"wait_for_needed": "success", "build": "success", "impatient": "skipped"}


@pytest.mark.parametrize("dag_id", ["needs_plain", "needs_by_day"])
def test_both_assets_start_one_run_that_finds_its_slot(live, story, dag_id):
    [run] = live.wait(lambda: live.runs(dag_id), "the run")
    assert run["partition_key"] == (f"{story.now:%F}" if dag_id == "needs_by_day" else None)
    assert live.wait_for_run(dag_id, run["dag_run_id"]) == "success"
