import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from airflow.sdk import DAG

from airflow_provider_healthcheck import (
    Check,
    Completeness,
    ErrorView,
    Files,
    Reconciliation,
    Schema,
    Table,
    feed_dag,
    land,
    verify,
)
from airflow_provider_healthcheck.operators import ContentOperator, ResubmitOperator, SchemaDriftOperator
from tests.support.landing import COLUMNS, SLOT, claims_feed, deliver, outcomes, waive, warehouse

ROWS = "claim_id,amount\n1,10.50\n2,-987.65\n3,30.00\n"
POSITIVE = Check(name="positive", expect="amount > 0")


def content(run, task_id):
    return next(e.details for e in run.of_kind("check.finished") if (e.control, e.task_id) == ("content", task_id))


def named(run, task_id):
    return {each["name"]: each["outcome"] for each in content(run, task_id)["checks"] if each["name"] != "anomalies"}


def test_land_fails_with_counts_and_lines_until_a_person_lets_the_run_go_on(dag_test, db, tmp_path):
    deliver(tmp_path / "claims_20260302.csv", ROWS)
    typical = Check(name="typical", measure="min(amount)", min=0, severity="warn")
    feed = claims_feed(tmp_path, checks=[POSITIVE, typical], completeness=Completeness())
    with feed_dag(feed) as dag:
        land(feed)
    run = dag_test(dag, logical_date=SLOT)
    assert run.states == {"land_claims": "failed"}
    assert outcomes(run) == {"structure": "passed", "content": "failed"}
    assert named(run, "land_claims") == {"positive": "failed", "typical": "warning"}
    first = content(run, "land_claims")["findings"][0]
    assert (first["code"], first["check"], first["bad_rows"], first["lines"]) == ("CHECK_FAILED", "positive", 1, [3])
    assert not any("987" in json.dumps([event.message, event.details.get("findings")]) for event in run.events)
    waive(db, run, "content")
    assert dag_test(dag, logical_date=SLOT).states == {"land_claims": "success"}


def test_a_warning_stops_nothing_and_the_first_delivery_still_sets_the_baseline(dag_test, tmp_path):
    deliver(tmp_path / "claims_20260302.csv", ROWS)
    feed = claims_feed(tmp_path, schema=Schema(), checks=POSITIVE.model_copy(update={"severity": "warn"}))
    with feed_dag(feed) as dag:
        land(feed) >> SchemaDriftOperator(task_id="drift", feed=feed)
    run = dag_test(dag, logical_date=SLOT)
    assert run.states == {"land_claims": "success", "drift": "success"}
    assert (outcomes(run, "land_claims")["content"], outcomes(run, "drift")) == ("warning", {"schema": "passed"})
    assert run.of_kind("baseline.set")


def test_quarantined_rows_balance_and_a_fix_must_pass_every_check(dag_test, connection, tmp_path):
    deliver(tmp_path / "claims_20260302.csv", ROWS + "4,-1\n1,-2\n9,5\n")
    tables = ["CREATE TABLE known (id integer)", "INSERT INTO known VALUES (1), (2), (3), (4)"]
    tables += ["CREATE TABLE bronze AS SELECT * FROM known WHERE id IN (1, 3)"]
    connection("warehouse", warehouse(tmp_path / "db", *tables))
    known = Table(name="known", conn_id="warehouse", whole_table=True)
    feed = claims_feed(
        tmp_path,
        schema=Schema(columns=COLUMNS),
        error_view=ErrorView(path=f"{tmp_path}/out", max_bad=4),
        checks=[
            POSITIVE,
            Check(name="known", columns={"claim_id": "id"}, references=known),
            Check(name="once", unique="claim_id"),
        ],
        stages={"bronze": known.model_copy(update={"name": "bronze"})},
        reconciliation=Reconciliation(target="bronze"),
    )
    with feed_dag(feed) as dag:
        fixes = {3: {"amount": 1}, 5: {"amount": -5}, 6: {"amount": 2}}
        mend = ResubmitOperator(task_id="mend", split=(files := land(feed)), fix=lambda row: fixes.get(row.line))
        files >> verify(feed, "bronze") >> mend
    run = dag_test(dag, logical_date=SLOT)
    assert run.states == {"land_claims": "success", "verify_claims_bronze": "success", "mend": "failed"}
    splits = [event.details for event in run.of_kind("records.split")]
    assert [(split["read"], split["passed"], split["quarantined"]) for split in splits] == [(6, 2, 4), (6, 4, 2)]
    assert pq.read_table(run.xcom("land_claims")[0])["claim_id"].to_pylist() == [1, 3]
    left = map(json.loads, Path(splits[1]["location"]).read_text().splitlines())
    assert [(row["line"], row["reason"]) for row in left] == [
        (5, "fails the check positive"),
        (7, "fails the check known"),
    ]
    assert named(run, "mend") == {"once": "failed"}


def test_verify_checks_a_table_and_files_and_a_table_source_is_checked_as_it_lands(dag_test, connection, tmp_path):
    rows = "SELECT 1 AS id, 5 AS amount, '2026-03-02' AS day UNION ALL SELECT 1, -5, '2026-03-02'"
    connection("warehouse", warehouse(tmp_path / "db", f"CREATE TABLE silver AS {rows}"))
    deliver(tmp_path / "gold_20260302.csv", ROWS)
    silver = Table(name="silver", conn_id="warehouse", date_column="day")
    sql = "select * from silver where day = '{{ ds }}' and amount < 0"
    feed = claims_feed(
        tmp_path,
        source=silver,
        stages={"silver": silver, "gold": Files(path=f"{tmp_path}/gold_{{{{ ds_nodash }}}}.csv")},
        checks=[
            Check(name="today", expect="day = slot_date"),
            Check(name="refunds", stage="silver", sql=sql, max_bad="50%"),
            Check(name="once", stage="silver", unique="id"),
            Check(name="misspelt", stage="gold", expect="amuont > 0"),
        ],
    )
    with feed_dag(feed) as dag:
        land(feed) >> [verify(feed, "silver", task_id="silver"), verify(feed, "gold", task_id="gold")]
    run = dag_test(dag, logical_date=SLOT)
    assert run.states == {"land_claims": "success", "silver": "failed", "gold": "failed"}
    assert named(run, "land_claims") == {"today": "passed"}
    assert named(run, "silver") == {"once": "failed", "refunds": "passed"}
    assert outcomes(run, "gold") == {"completeness": "passed", "content": "unchecked"}
    assert "has no column 'amuont'. Did you mean 'amount'?" in content(run, "gold")["found"]


def test_the_operator_stands_alone_and_a_path_with_no_files_is_no_pass(dag_test, tmp_path):
    source = deliver(tmp_path / "claims_20260302.csv", ROWS)
    with DAG("alone", schedule="0 6 * * *") as dag:
        ContentOperator(task_id="rules", source=source, checks=POSITIVE)
        ContentOperator(task_id="nowhere", source=f"{tmp_path}/none.csv", checks=[POSITIVE])
    with pytest.raises(ValueError, match="nothing to check"):
        ContentOperator(task_id="idle", feed=claims_feed(tmp_path))
    run = dag_test(dag, logical_date=SLOT)
    assert (outcomes(run, "rules"), outcomes(run, "nowhere")) == ({"content": "failed"}, {"content": "unchecked"})
