"""A deferred ``verify`` in a real triggerer, for PostgreSQL tables that are loaded only after the wait has begun."""

from datetime import UTC, datetime

import pytest

SOURCE = """
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from airflow_provider_healthcheck import Arrival, Check, Feed, Reconciliation, Table
from airflow_provider_healthcheck import feed_dag, land, stage_asset, verify

feed = Feed(
    name="staged",
    source="{folder}/in_{{{{ ds }}}}.csv",
    schedule="{cron}",
    arrival=Arrival(within="3h", settle="0s", poll_every="2s"),
    stages={{
        name: Table(name=table, conn_id="staged_db", date_column="day", ready_within="1h")
        for name, table in [("bronze", "bronze"), ("daily", "daily_{{{{ ds_nodash }}}}"), ("wrong", "wrong")]
    }},
    reconciliation=[Reconciliation(target=name, sums="amount", key="id") for name in ("bronze", "daily", "wrong")],
    checks=[
        Check(name="positive", expect="amount > 0"),
        Check(name="typical", stage="bronze", measure="avg(amount)", min=1, severity="warn"),
    ],
)
with feed_dag(feed, is_paused_upon_creation=False):
    land(feed) >> [verify(feed, name, task_id=name) for name in feed.stages]

with DAG("staged_downstream", schedule=stage_asset("staged", "bronze"), is_paused_upon_creation=False):
    EmptyOperator(task_id="next")
"""
STAGES = ["bronze", "daily", "wrong"]


def states(live):
    tasks = next((live.tasks("staged", run["dag_run_id"]) for run in live.runs("staged")), {})
    return {name: tasks[name]["state"] for name in STAGES if name in tasks}


@pytest.fixture(scope="module")
def ended(live, postgres, tmp_path_factory):
    folder, database, now = tmp_path_factory.mktemp("staged"), postgres.create_database(), datetime.now(UTC)
    (folder / f"in_{now:%F}.csv").write_text("id,amount\n1,0.10\n2,0.20\n")
    columns = "(id int, amount numeric, day date)"
    postgres.execute(f"CREATE TABLE bronze {columns}; CREATE TABLE wrong {columns}", database=database)
    live.add_connection("staged_db", postgres.url(database, "postgres"))
    live.deploy("staged", SOURCE.format(folder=folder, cron=f"{now:%M %H} * * *"), "staged", "staged_downstream")
    live.wait(lambda: states(live) == dict.fromkeys(STAGES, "deferred"), "every verify to defer")
    postgres.execute(
        f"INSERT INTO bronze VALUES (1, 0.1, '{now:%F}'), (2, 0.2, '{now:%F}'); "
        f"CREATE TABLE daily_{now:%Y%m%d} AS SELECT * FROM bronze; "
        "INSERT INTO wrong SELECT id + 1000, amount, day FROM bronze",
        database=database,
    )
    live.wait_for_run("staged", live.runs("staged")[0]["dag_run_id"])
    return states(live)


def test_each_stage_is_judged_once_when_its_load_is_in(live, ended):
    assert ended == {"bronze": "success", "daily": "success", "wrong": "failed"}
    events = live.wait(
        lambda: (
            len(found := live.events(feed="staged", control="reconciliation", kind="check.finished")) >= 3 and found
        ),
        "the results",
    )
    outcomes = sorted((event.task_id, event.details["outcome"]) for event in events)
    assert outcomes == [("bronze", "passed"), ("daily", "passed"), ("wrong", "failed")]


def test_the_rows_that_differ_are_named_in_the_task_log(live, ended):
    assert "Only in wrong: id='1001'" in live.task_log("staged", "wrong")


def test_a_measure_that_warns_has_its_value_only_in_the_task_log(live, ended):
    wanted = {"feed": "staged", "control": "content", "task_id": "bronze", "kind": "check.finished"}
    [event] = live.wait(lambda: live.events(**wanted), "the result")
    assert (event.details["outcome"], "0.15" in event.message) == ("warning", False)
    assert "avg(amount) is 0.15" in live.task_log("staged", "bronze")


def test_a_stage_that_passes_starts_the_dags_that_wait_for_it(live, ended):
    assert len(live.wait(lambda: live.runs("staged_downstream"), "the downstream run")) == 1
