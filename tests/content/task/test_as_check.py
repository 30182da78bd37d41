"""Any task's outcome on a feed's row."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest
from airflow.providers.common.sql.operators.sql import SQLCheckOperator
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import DAG, TaskGroup, task
from airflow.sdk.exceptions import AirflowSkipException, AirflowTaskTerminated, AirflowTaskTimeout

from airflow_provider_healthcheck import BlockerError, as_check, feed_dag, land
from airflow_provider_healthcheck.content.results import Judged, content_result
from airflow_provider_healthcheck.events.results import Outcome, TaskCheck
from airflow_provider_healthcheck.feeds.server.slots import load_slots
from airflow_provider_healthcheck.feeds.status.slot import slot_status
from airflow_provider_healthcheck.server.upkeep import rebuild_projections
from tests.support import feeds
from tests.support.landing import SLOT, claims_feed, deliver, warehouse


@pytest.fixture
def feed(tmp_path):
    deliver(tmp_path / "claims_20260302.csv")
    return claims_feed(tmp_path)


def shown(db):
    db.rollback()
    return load_slots(db, [("claims", SLOT)])["claims", SLOT]


def by_name(db):
    return {check.name: check.outcome for check in shown(db).controls["content"].checks if check.name != "anomalies"}


@task(retries=0)
def end_with(how):
    errors = {
        "finding": ValueError("Ann Lee has no member id"),
        "blocker": BlockerError("Ann Lee may not"),
        "bug": KeyError("Ann Lee"),
        "skip": AirflowSkipException(),
    }
    if how in errors:
        raise errors[how]


def test_each_ending_has_its_outcome_and_no_error_text_is_kept(dag_test, db, feed, connection, tmp_path):
    connection("warehouse", warehouse(tmp_path / "w.db", "CREATE TABLE claims (id int)"))
    heard = []
    with feed_dag(feed) as dag:
        sql = SQLCheckOperator(
            task_id="sql", conn_id="warehouse", sql="SELECT count(*) FROM claims", on_failure_callback=heard.append
        )
        mapped = end_with.expand(how=["pass", "finding", "blocker", "bug", "skip"])
        land(feed) >> [as_check(sql, feed, name="has_rows"), as_check(mapped, feed, severity="warn")]
    run = dag_test(dag, logical_date=SLOT)
    assert by_name(db) == {
        "has_rows": "failed",
        "end_with [0]": "passed",
        "end_with [1]": "warning",
        "end_with [2]": "unchecked",
        "end_with [3]": "unchecked",
        "end_with [4]": "unchecked",
    }
    assert (shown(db).label, run.states["sql"], len(heard)) == ("At Risk: Failed (Content)", "failed", 1)
    assert {event.details.get("instances") for event in run.of_kind("check.finished")} == {None, 5}
    assert run.of_kind("task.failed")
    assert not [event for event in run.events if event.error or "Ann" in event.model_dump_json()]


@pytest.mark.parametrize("error", [AirflowTaskTerminated, AirflowTaskTimeout])
def test_a_task_that_is_stopped_gave_no_answer(dag_test, db, feed, error):
    @task(retries=0)
    def soda():
        raise error("It was stopped.")

    with feed_dag(feed) as dag:
        land(feed) >> as_check(soda(), feed, severity="warn")
    dag_test(dag, logical_date=SLOT)
    assert by_name(db) == {"soda": "unchecked"}


def test_a_task_that_is_killed_is_unchecked_though_an_earlier_try_passed(dag_test, db, feed):
    contexts = []
    with feed_dag(feed) as dag:
        soda = as_check(
            PythonOperator(task_id="soda", python_callable=lambda: 1, on_execute_callback=contexts.append), feed
        )
        land(feed) >> soda
        # As the DAG processor calls it for a worker that has died: with no exception.
        soda >> PythonOperator(task_id="kill", python_callable=lambda: soda.on_failure_callback[-1](contexts[0]))
    dag_test(dag, logical_date=SLOT)
    (check,) = (check for check in shown(db).controls["content"].checks if check.name == "soda")
    assert (check.outcome, check.found) == ("unchecked", "The task soda was stopped before it gave an answer.")


def test_a_check_that_never_runs_is_unchecked_even_after_a_rebuild(dag_test, db, feed):
    with feed_dag(feed, is_paused_upon_creation=False) as dag:
        land(feed) >> end_with("skip") >> as_check(EmptyOperator(task_id="soda"), feed)
    dag_test(dag, logical_date=SLOT)
    content = shown(db).controls["content"]
    assert (content.status, content.cause) == ("unchecked", "The check soda was not made, as the run ended without it.")
    rebuild_projections(db, datetime.now(UTC))
    db.commit()
    assert shown(db).controls["content"] == content


def test_a_check_that_only_warns_and_holds_up_the_load_says_so(dag_test, db, feed):
    with feed_dag(feed) as dag:
        land(feed) >> as_check(end_with("finding"), feed, severity="warn") >> EmptyOperator(task_id="load")
    dag_test(dag, logical_date=SLOT)
    assert shown(db).label == "Healthy (Warning, run failed)"


@pytest.mark.parametrize(("last", "shown"), [("fail", {"fail": "failed"}), ("pass", {"dbt": "unchecked"})])
def test_dbts_tests_show_by_name_and_what_they_do_not_explain_is_never_a_pass(
    dag_test, db, feed, tmp_path, last, shown
):
    @task(retries=0)
    def dbt(ds=None):
        tests = [{"unique_id": f"test.shop.{name}", "status": name, "failures": 2} for name in ("pass", "warn", last)]
        run = {"metadata": {"generated_at": datetime.now(UTC).isoformat()}, "results": tests}
        Path(tmp_path, f"{ds}.json").write_text(json.dumps(run))
        raise RuntimeError("exit code 1")

    with feed_dag(feed) as dag:
        as_check(dbt(), feed, run_results=tmp_path / "{{ ds }}.json")
        as_check(end_with("pass"), feed, run_results=tmp_path / "absent.json")
    dag_test(dag, logical_date=SLOT)
    assert by_name(db) == {"pass": "passed", "warn": "warning", "end_with": "unchecked"} | shown


def instance(at, index, count, outcome="passed"):
    result = content_result("landing", [Judged("soda", Outcome(outcome))])
    details = result.model_dump(mode="json") | {"task_check": "soda", "instances": count, "advisory": True}
    return feeds.event("check.finished", at, task_id="soda", map_index=index, details=details)


ENDED = feeds.event("run.ended", "08:00")


@pytest.mark.parametrize(
    ("events", "status"),
    [
        ([], "pending"),
        ([instance("07:10", 0, 2)], "pending"),
        ([instance("07:10", 0, 2), ENDED], "unchecked"),
        ([ENDED, instance("08:01", 0, 2)], "unchecked"),
        ([instance("07:10", 0, 2), ENDED, instance("08:01", 1, 2)], "passed"),
        ([instance("07:10", 0, 1, "failed"), instance("07:20", 0, 1)], "recovered"),
        ([instance("07:10", 0, 2), instance("07:11", 1, 2, "failed"), instance("07:20", 0, 1)], "passed"),
    ],
)
def test_a_mapped_task_has_passed_when_each_of_its_instances_has(events, status):
    feed, declared = feeds.claims(), [TaskCheck(name="soda", task_id="soda", stage="landing")]
    events = [feeds.arrived("07:00"), feeds.checked("07:01"), *events]
    judged = slot_status(feed, feed.slot_at(feeds.SLOT), events, feeds.new_york("09:00"), task_checks=declared)
    assert judged.controls["content"].status == status


def test_mistakes_are_refused_when_the_dag_is_parsed(feed):
    with pytest.raises(ValueError, match="is in no DAG"):
        as_check(EmptyOperator(task_id="alone"), feed)
    with DAG("claims"):
        one = as_check(EmptyOperator(task_id="one"), feed)
        for options, said in [
            ({}, "already has a check named 'one'"),
            ({"stage": "landin"}, "Did you mean 'landing'"),
            ({"severity": "error"}, "'fail' or 'warn'"),
            ({"name": " "}, "one line"),
        ]:
            with pytest.raises(ValueError, match=said):
                as_check(one, feed, **options)
        with pytest.raises(TypeError, match="call it on each task"):
            as_check(TaskGroup("tests"), feed)
