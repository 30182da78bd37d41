import json
import subprocess
import sys
from datetime import timedelta
from functools import partial

import pytest
from airflow.models.asset import AssetEvent
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Variable
from sqlalchemy import select

from airflow_provider_healthcheck import Completeness, Schema, Structure, Table, feed_dag, land
from airflow_provider_healthcheck.cli.main import main
from airflow_provider_healthcheck.feeds.controls import files
from airflow_provider_healthcheck.feeds.state import baseline_key
from airflow_provider_healthcheck.stores.s3 import S3Store
from tests.support.delta import add, delta_table, remove
from tests.support.in_process import load_example
from tests.support.landing import CLAIMS, COLUMNS, SLOT, claims_feed, codes, deliver, looks, outcomes, waive, warehouse

TASK = "land_claims"


@pytest.fixture
def run_land(dag_test):
    def run(feed, day=0):
        with feed_dag(feed) as dag:
            land(feed)
        return dag_test(dag, logical_date=SLOT + timedelta(days=day))

    return run


def test_the_example_takes_a_file_from_s3_to_the_warehouse(healthcheck, tmp_path):
    table = "CREATE TABLE bronze_claims (claim_id int, service_date date, amount decimal(12,2), feed_date date)"
    healthcheck.connect("warehouse", warehouse(tmp_path / "w.db", table))
    healthcheck.deploy(load_example("claims_feed")["dag"])
    healthcheck.deliver("claims_daily", "2026-03-02", "claim_id,service_date,amount\n1,2026-03-01,10.50\n")
    slot = healthcheck.run("claims_daily", "2026-03-02")
    assert slot.returned["land_claims_daily"] == ["s3://landing/claims/claims_20260302.csv"]
    assert {slot.controls[control] for control in ("structure", "schema", "reconciliation")} == {"passed"}


def test_only_a_delivery_that_passes_updates_the_asset(run_land, db, tmp_path):
    feed = claims_feed(tmp_path, completeness=Completeness(min_rows=2))
    url = deliver(tmp_path / "claims_20260302.csv")
    deliver(tmp_path / "claims_20260303.csv", "claim_id,amount\n1,1\n")
    good, short = run_land(feed), run_land(feed, day=1)
    assert (good.xcom(TASK), outcomes(good)) == ([url], {"structure": "passed", "completeness": "passed"})
    assert (short.state, codes(short, TASK)) == ("failed", ["TOO_FEW_ROWS"])
    updates = sorted((one.asset.name, one.partition_key, one.extra) for one in db.scalars(select(AssetEvent)))
    facts = {"slot": SLOT.isoformat(), "rows": 2}
    assert updates == [("claims.landing", None, facts), ("claims.landing.by_slot", f"{SLOT:%FT%T}", facts)]


def test_an_empty_file_is_named_once_with_every_other_finding(run_land, tmp_path):
    deliver(tmp_path / "claims_20260302.csv", "")
    run = run_land(claims_feed(tmp_path, structure=Structure(min_files=2), completeness=Completeness()))
    assert sorted(codes(run, TASK)) == ["FILE_COUNT", "NON_EMPTY_FILE"]
    assert [event.control for event in run.of_kind("check.finished")] == ["structure"]


def test_the_first_good_delivery_is_the_baseline_and_a_revert_is_healthy(run_land, tmp_path):
    feed, renamed = claims_feed(tmp_path, schema=Schema()), CLAIMS.replace("amount", "total")
    for day, text in enumerate(["other\n", CLAIMS, renamed, CLAIMS], start=2):
        deliver(tmp_path / f"claims_2026030{day}.csv", text)
    assert [run_land(feed, day).state for day in range(4)] == ["failed", "success", "failed", "success"]


def test_a_baseline_that_cannot_be_read_is_unchecked_and_no_fresh_start(run_land, tmp_path, monkeypatch):
    deliver(tmp_path / "claims_20260302.csv")
    get = Variable.get
    monkeypatch.setattr(Variable, "get", lambda key, **rest: "{" if key == baseline_key("claims") else get(key, **rest))
    run = run_land(claims_feed(tmp_path, schema=Schema()))
    assert (run.state, outcomes(run)["schema"]) == ("failed", "unchecked")


def test_a_waiver_covers_those_files_and_no_others(run_land, db, tmp_path):
    feed = claims_feed(tmp_path, structure=Structure(max_bytes=5), completeness=Completeness())
    deliver(tmp_path / "claims_20260302.csv")
    waive(db, run_land(feed), "structure")
    waived = run_land(feed)
    assert (waived.state, outcomes(waived)["completeness"]) == ("success", "passed")
    deliver(tmp_path / "claims_20260302.csv", CLAIMS.replace("1", "3"), at=SLOT)
    assert run_land(feed).state == "failed"


def test_the_same_bytes_on_the_next_day_are_refused_but_a_rerun_is_not(run_land, tmp_path):
    feed = claims_feed(tmp_path, structure=Structure(refuse_repeat=True))
    for day in (2, 3):
        deliver(tmp_path / f"claims_2026030{day}.csv")
    assert [run_land(feed, day).state for day in (0, 0, 1)] == ["success", "success", "failed"]


def test_a_manifest_catches_a_file_cut_at_a_rows_end(run_land, tmp_path):
    deliver(tmp_path / "claims_20260302.csv")
    deliver(tmp_path / "20260302.json", json.dumps({"files": [{"name": "claims_20260302.csv", "rows": 3}]}))
    run = run_land(claims_feed(tmp_path, structure=Structure(manifest="{{ ds_nodash }}.json")))
    assert (looks(run), outcomes(run)) == (["arrived"], {"structure": "failed"})
    assert "3" in run.xcom(TASK, "healthcheck.result")["findings"][0]["message"]


@pytest.mark.parametrize(("older_states", "state"), [(2, "success"), (3, "failed")])
def test_each_folders_manifest_is_compared_with_the_files_beside_it(run_land, tmp_path, older_states, state):
    for minute, (region, rows) in enumerate([("east", older_states), ("west", 2)]):
        folder, at = tmp_path / "20260302" / region, SLOT + timedelta(minutes=minute)
        deliver(folder / "claims.csv", CLAIMS.replace("10.50", f"1{minute}.50"), at)
        deliver(folder / "manifest.json", json.dumps({"name": "claims.csv", "rows": rows}), at)
    source = f"{tmp_path}/{{{{ ds_nodash }}}}/*/claims.csv"
    run = run_land(claims_feed(tmp_path, source=source, structure=Structure(manifest="manifest.json")))
    assert (run.state, codes(run, TASK)) == (state, ["MANIFEST"] * (state == "failed"))


def structure_results(run):
    events = run.of_kind("check.finished")
    return [(event.details["outcome"], event.details.get("rows")) for event in events if event.control == "structure"]


def test_a_file_that_grows_while_it_is_read_is_read_again(run_land, tmp_path, monkeypatch):
    path, check_files = tmp_path / "claims_20260302.csv", files.check_files
    deliver(path, CLAIMS + "3")

    def check_then_finish(*arguments, **options):
        found = check_files(*arguments, **options)
        deliver(path, CLAIMS + "3,30.00\n")
        return found

    monkeypatch.setattr(files, "check_files", check_then_finish)
    run = run_land(claims_feed(tmp_path))
    assert structure_results(run) == [("passed", 3)]


def test_a_file_replaced_on_s3_in_mid_read_is_read_again(run_land, s3, connection, monkeypatch):
    bucket, open_file, versions = s3.create_bucket(), S3Store.open, [CLAIMS + "3,30.00\n"]
    deliver_to_s3 = partial(s3.client().put_object, Bucket=bucket, Key="claims_20260302.csv")
    deliver_to_s3(Body=CLAIMS)

    def open_then_replace(store, url):
        stream = open_file(store, url)
        if versions:
            deliver_to_s3(Body=versions.pop())
        return stream

    monkeypatch.setattr(S3Store, "open", open_then_replace)
    run = run_land(claims_feed(f"s3://{bucket}", conn_id=connection("store", s3.connection)))
    assert structure_results(run) == [("passed", 3)]


def test_a_file_that_is_listed_but_cannot_be_read_is_unchecked(run_land, s3, connection):
    bucket = s3.create_bucket()
    s3.client().put_object(Bucket=bucket, Key="claims_20260302.csv", Body=CLAIMS.encode(), StorageClass="GLACIER")
    run = run_land(claims_feed(f"s3://{bucket}", conn_id=connection("store", s3.connection)))
    assert (looks(run), outcomes(run)) == (["arrived"], {"structure": "unchecked"})


def test_a_table_can_be_the_source(run_land, connection, tmp_path):
    create = "CREATE TABLE claims (claim_id int, amount decimal(8,2), day date)"
    connection("db", warehouse(tmp_path / "w.db", create, "INSERT INTO claims VALUES (1, 2.5, '2026-03-02')"))
    source, schema = Table(name="claims", conn_id="db", date_column="day"), Schema(columns=COLUMNS)
    feed = claims_feed(tmp_path, source=source, schema=schema, completeness=Completeness(), arrival={"settle": "1s"})
    loaded, empty = run_land(feed), run_land(feed, day=1)
    assert (looks(loaded), loaded.xcom(TASK)) == (["waiting", "arrived"], ["claims"])
    assert outcomes(loaded) == {"structure": "passed", "schema": "acceptable_drift", "completeness": "passed"}
    assert (looks(empty), empty.state) == (["gave_up"], "failed")


def test_it_works_in_any_dag_and_templates_get_the_local_date(dag_test, tmp_path):
    feed = claims_feed(tmp_path, schedule="0 22 * * *", timezone="America/New_York")
    url = deliver(tmp_path / "claims_20260301.csv")
    with DAG("own") as own:
        land(feed, task_id="files", mode="poke")
    with feed_dag(feed) as made:
        BashOperator(task_id="date", bash_command="echo {{ feed_slot().to_date_string() }}")
    assert dag_test(own, logical_date=SLOT).xcom("files") == [url]
    assert dag_test(made, logical_date=SLOT).xcom("date") == "2026-03-01"


def test_a_dag_file_loads_no_data_engine():
    script = """
import sys
from airflow_provider_healthcheck import Feed, feed_dag, land, read_bad_rows
from airflow_provider_healthcheck.operators import ErrorViewOperator, ResubmitOperator, SchemaDriftOperator
feed = Feed(name="f", source="s3://b/{{ ds }}.csv", schedule="@daily", error_view={"path": "s3://b/out"})
with feed_dag(feed):
    land(feed)
sys.exit(" ".join({"pyarrow", "duckdb", "boto3", "botocore", "sqlglot"} & set(sys.modules)) or None)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""


def test_a_declared_date_keeps_the_order_that_an_earlier_delivery_showed(run_land, tmp_path):
    feed = claims_feed(tmp_path, schema=Schema(columns={"claim_id": "int", "paid": "date"}))
    for day, paid in enumerate(["28/02/2026", "03/03/2026", "02/27/2026"], start=2):
        deliver(tmp_path / f"claims_2026030{day}.csv", f"claim_id,paid\n1,{paid}\n")
    first, unclear, turned = (run_land(feed, day) for day in range(3))
    assert (first.state, unclear.state, codes(turned, TASK)) == ("success", "success", ["FORMAT_CHANGED"])


def test_a_monthly_feed_that_shrinks_fails_in_the_task_and_in_feed_check(run_land, tmp_path, capsys):
    folder = tmp_path / "in"
    feed = claims_feed(folder, schedule="0 6 2 * *", completeness=Completeness(usual_within="30%"))
    slots = [SLOT.replace(month=month) for month in (3, 4, 5)]
    for slot, rows in zip(slots, (100, 104, 3), strict=True):
        text = "claim_id,amount\n" + "".join(f"{row},1.50\n" for row in range(rows))
        deliver(folder / f"claims_{slot:%Y%m%d}.csv", text, at=slot)
    runs = [run_land(feed, (slot - SLOT).days) for slot in slots]
    assert [codes(run, TASK) for run in runs] == [[], [], ["UNUSUAL_ROW_COUNT"]]
    (declared := tmp_path / "claims.yaml").write_text(feed.to_json())
    capsys.readouterr()
    assert main(["feed", "check", str(declared), "--date", "2026-05-02", "--last", "3", "--json"]) == 1
    replayed = json.loads(capsys.readouterr().out)["slots"]
    assert [slot["findings"] for slot in replayed] == [run.xcom(TASK, "healthcheck.result")["findings"] for run in runs]


def test_land_hands_on_only_the_current_files_of_a_delta_table(run_land, tmp_path):
    table = delta_table(tmp_path / "2026-03-02", [add("old.parquet")], [remove("old.parquet"), add("new.parquet")])
    run = run_land(claims_feed(tmp_path, source=f"{tmp_path}/{{{{ ds }}}}/*.parquet"))
    assert run.xcom(TASK) == [f"{table}/new.parquet"]
