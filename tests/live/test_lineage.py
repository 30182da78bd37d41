"""OpenLineage's listener in a real Airflow, where it forks, on tasks that were deferred."""

from datetime import UTC, datetime
from json import dumps

import pytest

from tests.support.lineage import PROVIDER, asserted, columns, ending, names, read_events, rows

SOURCE = """
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator

from airflow_provider_healthcheck import Arrival, Feed, Reconciliation, Schema, Table, feed_dag, land, verify

feed = Feed(
    name="traced",
    source="{folder}/in_{{{{ ds }}}}.csv",
    schedule="{cron}",
    arrival=Arrival(within="3h", settle="0s", poll_every="2s"),
    schema=Schema(columns={{"id": "string"}}),
    stages={{
        "bronze": Table(name="bronze", conn_id="traced_db", whole_table=True),
        "unread": Table(name="public.bronze", conn_id="traced_db", where="id::int > {{{{ slot.day }}}}"),
    }},
    reconciliation=Reconciliation(target="bronze"),
)
with feed_dag(feed, is_paused_upon_creation=False):
    load = SQLExecuteQueryOperator(task_id="load", conn_id="traced_db", sql="INSERT INTO bronze SELECT * FROM raw")
    land(feed, task_id="land") >> load >> [verify(feed, name, task_id=name) for name in feed.stages]
"""


@pytest.fixture
def sent(live, tmp_path):
    """Only this story's scheduler, whose workers run the tasks, has the listener."""
    pytest.importorskip(PROVIDER)
    path, usual = tmp_path / "events.jsonl", live.env
    live.env = usual | {
        "AIRFLOW__OPENLINEAGE__DISABLED": "False",
        "AIRFLOW__OPENLINEAGE__TRANSPORT": dumps({"type": "file", "log_file_path": str(path), "append": True}),
        "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "120",
        "AIRFLOW__CORE__TASK_SUCCESS_OVERTIME": "120",
    }
    live.restart("scheduler")
    live.env = usual
    yield path
    live.restart("scheduler")


def test_the_checks_join_the_lineage_of_the_load(live, sent, postgres, tmp_path):
    database, now = postgres.create_database(), datetime.now(UTC)
    postgres.execute("CREATE TABLE raw AS SELECT 'Zqx' AS id; CREATE TABLE bronze (id text)", database=database)
    live.add_connection("traced_db", postgres.url(database, "postgres"))
    live.deploy("traced", SOURCE.format(folder=tmp_path, cron=f"{now:%M %H} * * *"), "traced")
    run_id = live.wait(lambda: live.runs("traced"), "the run")[0]["dag_run_id"]
    live.wait(lambda: live.tasks("traced", run_id)["land"]["state"] == "deferred", "land to defer")
    (tmp_path / "draft").write_text("id\nZqx\n")
    (tmp_path / "draft").replace(tmp_path / f"in_{now:%F}.csv")

    def end_of(task_id):
        return live.wait(lambda: ending(read_events(sent), task_id), f"the event of {task_id}")

    landed, loaded, bronze, unread = map(end_of, ["land", "load", "bronze", "unread"])
    assert [end["eventType"] for end in (landed, bronze, unread)] == ["COMPLETE", "COMPLETE", "FAIL"]
    [files], [table] = landed["inputs"], unread["inputs"]
    assert (names([files]), rows(files), columns(files)) == ([("file", str(tmp_path))], 1, {"id": "string"})
    assert asserted(files) == {"arrival": True, "structure": True, "schema": True}
    assert names(bronze["inputs"]) == names([files, *loaded["outputs"]]) == names([files, table])
    assert (asserted(bronze["inputs"][1]), rows(bronze["inputs"][1])) == ({"reconciliation": True}, 1)
    assert asserted(table) == {"completeness": False}
    assert "Zqx" in live.task_log("traced", "unread")
    assert "Zqx" not in sent.read_text()
