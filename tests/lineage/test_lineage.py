"""The provider's own listener on real runs, writing to a file. It does not fork here, as it does in the live test."""

import json
import re
import sys
from datetime import timedelta
from functools import partial

import pytest
from airflow.sdk import DAG

from airflow_provider_healthcheck import (
    Check,
    ErrorView,
    Files,
    Reconciliation,
    Schema,
    Table,
    feed_dag,
    land,
    verify,
)
from airflow_provider_healthcheck.operators import (
    CompletenessOperator,
    ContentOperator,
    ReconciliationOperator,
    SchemaDriftOperator,
    StructureOperator,
)
from tests.support.landing import COLUMNS, SLOT, claims_feed, deliver, warehouse
from tests.support.lineage import PROVIDER, asserted, columns, ending, names, read_events, rows

pytestmark = pytest.mark.filterwarnings("ignore:.*legacy config options")


@pytest.fixture
def sent(monkeypatch, tmp_path):
    pytest.importorskip(PROVIDER)
    from airflow.providers.openlineage import conf
    from airflow.providers.openlineage.plugins.listener import OpenLineageListener
    from airflow.sdk.listener import get_listener_manager

    path = tmp_path / "events.jsonl"
    monkeypatch.setattr(conf, "transport", lambda: {"type": "file", "log_file_path": str(path), "append": True})
    monkeypatch.setattr(conf, "include_full_task_info", lambda: True)
    monkeypatch.setattr(OpenLineageListener, "_fork_execute", lambda _, extract, name: extract())
    manager, listener = get_listener_manager(), OpenLineageListener()
    assert not manager.has_listeners
    monkeypatch.setattr(conf, "is_disabled", lambda: False)
    manager.add_listener(listener)
    yield partial(read_events, path)
    manager.pm.unregister(listener)


def assertions(dataset):
    return {one["assertion"]: one for one in dataset["inputFacets"]["dataQualityAssertions"]["assertions"]}


def leaks(events):
    """Ids and times are random, and could spell a number by chance, but not one with a point after it."""
    return re.findall(r"(?i)zqx|864,?297\.", json.dumps(events))


def test_a_feed_has_one_name_as_it_passes_fails_and_goes_missing(dag_test, sent, tmp_path):
    checks = [
        Check(name="positive", expect="amount > 0"),
        Check(name="small", measure="max(amount)", max=5, severity="warn"),
    ]
    feed = claims_feed(tmp_path, schema=Schema(columns=COLUMNS), checks=checks)
    deliver(tmp_path / "claims_20260302.csv", "claim_id,amount\n1,864297.50\n2,20.00\n")
    deliver(tmp_path / "claims_20260303.csv", "claim_id,amount\nZqx,1\n2,2\n")
    with feed_dag(feed) as dag:
        land(feed, task_id="land")
    ends = []
    for day in range(3):
        dag_test(dag, logical_date=SLOT + timedelta(days=day))
        ends.append(ending(sent(), "land"))
    assert [end["eventType"] for end in ends] == ["COMPLETE", "FAIL", "FAIL"]
    assert [names(end["inputs"]) for end in ends] == [[("file", str(tmp_path))]] * 3
    good, bad, missing = (end["inputs"][0] for end in ends)
    assert asserted(good) == {"arrival": True, "structure": True, "schema": True, "positive": True, "small": False}
    assert (assertions(good)["small"]["severity"], rows(good), columns(good)) == ("warn", 2, COLUMNS)
    assert (asserted(bad)["schema"], rows(bad)) == (False, 2)
    assert assertions(bad)["schema"]["params"]["columns"] == ["claim_id"]
    assert (asserted(missing), rows(missing)) == ({"arrival": False}, None)
    assert "_lineage_notes" in ends[0]["run"]["facets"]["airflow"]["task"]
    assert not leaks(sent())


def test_each_operator_reports_and_an_error_view_is_an_output(dag_test, sent, connection, tmp_path):
    folder = tmp_path / "in"
    deliver(folder / "claims_20260302.csv", "claim_id,amount\n1,1\n2,2\nZqx,3\n")
    connection("db", warehouse(tmp_path / "w.db", "CREATE TABLE t AS SELECT 1 AS id UNION SELECT 2"))
    view = ErrorView(path=str(tmp_path / "view"), max_bad=1)
    feed = claims_feed(folder, schema=Schema(columns=COLUMNS), error_view=view)
    source, table = f"{folder}/claims_{{{{ ds_nodash }}}}.csv", Table(name="t", conn_id="db", whole_table=True)
    with DAG("alone") as dag:
        StructureOperator(task_id="structure", source=land(feed, task_id="land"))
        SchemaDriftOperator.partial(task_id="schema").expand(source=[str(folder / "claims_20260302.csv")])
        CompletenessOperator(task_id="count", source=source)
        ReconciliationOperator(task_id="balance", source=source, target=table, ready_within="2s", poll_every="1s")
        ContentOperator(task_id="content", source=table, checks=Check(name="one_each", unique="id"))
    dag_test(dag, logical_date=SLOT)
    events = sent()
    files, database = ("file", str(folder)), (f"sqlite://{tmp_path}/w.db", "t")

    def seen(task_id):
        return [(*names([one]), rows(one), asserted(one)) for one in ending(events, task_id)["inputs"]]

    [clean] = ending(events, "land")["outputs"]
    assert (names([clean]), seen("land")[0][1]) == ([("file", f"{tmp_path}/view/claims")], 3)
    assert clean["outputFacets"]["outputStatistics"]["rowCount"] == 2
    assert seen("structure") == [(*names([clean]), 2, {"structure": True})]
    assert seen("schema") == [(files, 3, {"schema": True})]
    assert seen("count") == [(files, 3, {"completeness": True})]
    assert seen("balance") == [(files, 3, {}), (database, 2, {"reconciliation": False})]
    assert seen("content") == [(database, 2, {"one_each": True})]
    assert not leaks(events)


def test_a_row_in_the_headers_place_stays_out_and_a_reference_is_an_input(dag_test, sent, tmp_path):
    members = Files(path=deliver(tmp_path / "members.csv", "id\n1\n"))
    known = Check(name="known", columns={"claim_id": "id"}, references=members)
    deliver(tmp_path / "claims_20260302.csv", "claim_id,amount\n1,1\n2,2\n")
    deliver(tmp_path / "claims_20260303.csv", "Zqx,864297.50\n2,2\n")
    with feed_dag(feed := claims_feed(tmp_path, schema=Schema(columns=COLUMNS), checks=known)) as dag:
        land(feed, task_id="land")
    dag_test(dag, logical_date=SLOT)
    source, reference = ending(sent(), "land")["inputs"]
    assert (asserted(source)["known"], names([reference])) == (False, [("file", members.path)])
    # The specification requires this key, even with nothing in it.
    assert source["inputFacets"]["dataQualityMetrics"]["columnMetrics"] == {}
    dag_test(dag, logical_date=SLOT + timedelta(days=1))
    assert asserted(ending(sent(), "land")["inputs"][0])["structure"] is False
    assert not leaks(sent())


def test_a_check_that_could_not_run_does_not_pass_or_quote_the_driver(dag_test, sent, connection, postgres, tmp_path):
    database = postgres.create_database()
    postgres.execute("CREATE TABLE t_20260302 AS SELECT 'Zqx' AS id", database=database)
    connection("db", postgres.url(database, "postgres"))
    connection("refused", postgres.url("nobody", "postgres").replace("://", "://no"))
    deliver(tmp_path / "claims_20260302.csv")
    stages = {
        "cast": Table(name="public.t_20260302", conn_id="db", where="id::int > {{ slot.day }}"),
        "dated": Table(name="t_{{ ds_nodash }}", conn_id="db", whole_table=True),
        "refused": Table(name="t", conn_id="refused", whole_table=True),
    }
    feed = claims_feed(tmp_path, stages=stages, reconciliation=Reconciliation(target="cast"))
    with DAG("stages") as dag:
        for stage in stages:
            verify(feed, stage, task_id=stage)
    dag_test(dag, logical_date=SLOT)
    events = sent()
    cast, [dated] = ending(events, "cast"), ending(events, "dated")["inputs"]
    assert (asserted(cast["inputs"][1]), rows(cast["inputs"][1])) == ({"reconciliation": False}, None)
    assert assertions(cast["inputs"][1])["reconciliation"]["params"] == {"outcome": "unchecked"}
    assert "could not read cast" in cast["run"]["facets"]["errorMessage"]["message"]
    assert (dated["name"], columns(dated)) == (f"{database}.public.t_*", {"id": "string"})
    assert names(dated["facets"]["symlinks"]["identifiers"]) == names(cast["inputs"][1:])
    assert ending(events, "refused")["inputs"] == []
    assert not leaks(events)


def test_a_server_is_named_from_its_connection_without_its_secrets(connection):
    pytest.importorskip(PROVIDER)
    from airflow_provider_healthcheck.lineage.task.datasets import _name_files

    connection("files", "sftp://user:Zqx@127.0.0.1:2222")
    secret = "DefaultEndpointsProtocol=http;AccountName=acme;AccountKey=Zqxa;BlobEndpoint=http://127.0.0.1:9/acme"
    connection("blobs", {"conn_type": "wasb", "extra": {"connection_string": secret}})
    assert _name_files("sftp:///out/", "files") == ("file://127.0.0.1:2222", "/out")
    for url in ("abfs://box/in/", "abfss://box@acme.dfs.core.windows.net/in/"):
        assert _name_files(url, "blobs") == ("abfss://box@acme.dfs.core.windows.net", "in")


def test_a_fault_in_lineage_fails_no_task(dag_test, sent, connection, monkeypatch, tmp_path):
    monkeypatch.setattr("airflow_provider_healthcheck.lineage.task.datasets.lineage_of", lambda *_: 1 / 0)
    monkeypatch.setattr("airflow_provider_healthcheck.feeds.task.places.Place.set_aside", property(lambda _: 1 / 0))
    connection("db", warehouse(tmp_path / "w.db", "CREATE TABLE t AS SELECT 1 AS id"))
    with DAG("faulty") as dag:
        CompletenessOperator(task_id="count", source=Table(name="t", conn_id="db", whole_table=True))
    assert dag_test(dag, logical_date=SLOT).state == "success"
    assert ending(sent(), "count")["eventType"] == "COMPLETE"


def test_without_the_provider_a_task_keeps_its_callbacks_and_imports_nothing(monkeypatch):
    monkeypatch.delitem(sys.modules, f"{PROVIDER}.conf", raising=False)
    task = CompletenessOperator(task_id="count", source="/in/*.csv")
    before = vars(task).copy(), set(sys.modules)
    task.pre_execute({})
    assert (vars(task), set(sys.modules)) == before
