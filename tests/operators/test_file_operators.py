from datetime import timedelta

import pytest
from airflow.sdk import DAG

from airflow_provider_healthcheck import ErrorView, Schema, Structure
from airflow_provider_healthcheck.operators import SchemaDriftOperator, StructureOperator
from tests.support.in_process import load_example
from tests.support.landing import CLAIMS, COLUMNS, SLOT, claims_feed, codes, deliver, outcomes


def test_the_example_hands_the_sensors_files_to_each_check(dag_test, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_INBOX", str(tmp_path))
    for day, text in [("2026-03-02", CLAIMS), ("2026-03-03", "claim_id,amount,note\n1,2.50,new\n")]:
        deliver(tmp_path / day / "part[0].csv", text)
        deliver(tmp_path / day / "_SUCCESS", "")
    dag = load_example("standalone_checks")["dag"]
    first, changed = (dag_test(dag, logical_date=SLOT + timedelta(days=days)) for days in (0, 1))
    assert (first.state, first.xcom("structure")["rows"], first.xcom("schema")["feed"]) == ("success", 2, "orders")
    assert changed.states == {"wait": "success", "structure": "success", "schema": "failed"}


def test_each_reports_its_own_control_and_never_passes_what_it_could_not_see(dag_test, tmp_path):
    page = deliver(tmp_path / "page.csv", "<!DOCTYPE html><html><body>Gateway timeout</body></html>")
    typo = deliver(tmp_path / "typo.csv", CLAIMS + "three,1.00\n")
    schema = Schema(columns=COLUMNS)
    with DAG("checks", default_args={"schema": "public"}) as dag:
        StructureOperator(task_id="whole", source=typo)
        StructureOperator(task_id="none", source=f"{tmp_path}/*.parquet")
        StructureOperator(task_id="unlisted", source=typo, structure=Structure(manifest="list.json"))
        StructureOperator(task_id="blind", source="s3://landing/a.csv", conn_id="misspelt")
        SchemaDriftOperator(task_id="typo", source=[typo], schema=schema)
        SchemaDriftOperator(task_id="page", source=page, schema=schema)
    run = dag_test(dag)
    assert {task: outcomes(run, task) for task in run.states} == {
        "whole": {"structure": "passed"},
        "none": {"structure": "failed"},
        "unlisted": {"structure": "failed"},
        "blind": {"structure": "unchecked"},
        "typo": {"schema": "failed"},
        "page": {"schema": "failed"},
    }
    assert [codes(run, task) for task in ("none", "unlisted", "page")] == [
        ["FILE_COUNT"],
        ["MANIFEST"],
        ["FILE_FORMAT"],
    ]


def test_with_a_feed_they_see_the_slots_files_and_allow_for_its_error_view(dag_test, tmp_path):
    deliver(tmp_path / "in" / "today.csv", CLAIMS + "3\nfour,1.00\n")
    deliver(tmp_path / "in" / "yesterday.csv", "", at=SLOT - timedelta(days=1))
    view = ErrorView(path=f"{tmp_path}/out", max_bad="2 rows")
    feed = claims_feed(tmp_path, source=f"{tmp_path}/in/*.csv", schema=Schema(columns=COLUMNS), error_view=view)
    with DAG("with_feed") as dag:
        StructureOperator(task_id="structure", feed=feed)
        SchemaDriftOperator(task_id="schema", feed=feed)
    assert outcomes(dag_test(dag, logical_date=SLOT)) == {"structure": "passed", "schema": "passed"}
    assert not (tmp_path / "out").exists()


def test_a_delivery_whose_marker_has_not_come_does_not_pass(dag_test, tmp_path):
    deliver(tmp_path / "claims_20260302.csv")
    with DAG("unfinished") as dag:
        StructureOperator(task_id="structure", feed=claims_feed(tmp_path, arrival={"marker": "_SUCCESS"}))
    assert codes(dag_test(dag, logical_date=SLOT), "structure") == ["FILE_COUNT"]


def test_schema_drift_needs_a_feed_with_a_schema():
    with DAG("wrong"), pytest.raises(ValueError, match="has no schema"):
        SchemaDriftOperator(task_id="schema", feed=claims_feed("in"))
