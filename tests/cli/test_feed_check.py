import json
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
import yaml

from airflow_provider_healthcheck import ErrorRule
from airflow_provider_healthcheck.breakers.task import failures
from airflow_provider_healthcheck.cli.dry_run import DryRun
from airflow_provider_healthcheck.cli.inputs import read_feed
from airflow_provider_healthcheck.cli.main import main
from tests.support.landing import CLAIMS, COLUMNS, deliver, warehouse


def at(text):
    return datetime.fromisoformat(f"2026-03-{text}-05:00")


@pytest.fixture
def declare(tmp_path):
    def write(**keys):
        feed = {
            "name": "claims",
            "source": f"{tmp_path}/in/claims_{{{{ ds_nodash }}}}*.csv",
            "schedule": "30 6 * * 1-5",
            "timezone": "America/New_York",
            "arrival": {"by": "10:15", "grace": "30m", "missing_after": "2h"},
        }
        (path := tmp_path / "feed.yaml").write_text(yaml.safe_dump(feed | keys, sort_keys=False))
        return str(path)

    return write


@pytest.fixture
def check(declare, capsys):
    def run(*options, **keys):
        code = main(["feed", "check", declare(**keys), "--json", *options])
        return code, json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize(
    ("landed", "now", "status", "code"),
    [
        (None, "09:00", "pending", 0),
        (None, "10:30", "delayed", 1),
        (None, "11:00", "breached", 1),
        (None, "12:15", "missing", 1),
        ("09:00", "13:00", "passed", 0),
        ("10:40", "13:00", "passed", 0),
        ("12:30", "13:00", "recovered", 0),
        ("12:30", "12:20", "missing", 1),
        ("09:00", "09:00:30", "pending", 0),
    ],
)
def test_the_status_follows_the_files_time_and_the_clock(check, tmp_path, landed, now, status, code):
    if landed:
        deliver(tmp_path / "in" / "claims_20260302.csv", at=at(f"02T{landed}"))
    exit_code, result = check("--now", f"2026-03-02T{now}")
    assert (result["status"], exit_code) == (status, code)


def test_it_lists_the_files_that_count_and_judges_only_landing(check, tmp_path):
    url = deliver(tmp_path / "in" / "claims_20260302.csv", at=at("02T09:00"))
    deliver(tmp_path / "in" / "claims_20260302.csv.part")
    stages = {"bronze": {"name": "b", "conn_id": "db", "date_column": "day"}}
    rules = {"completeness": [{"min_rows": 3}, {"stage": "bronze"}], "reconciliation": [{"target": "bronze"}]}
    code, result = check("--date", "2026-03-02", stages=stages, **rules)
    assert (code, result["files"], [finding["code"] for finding in result["findings"]]) == (1, [url], ["TOO_FEW_ROWS"])
    assert result["controls"] == {
        "arrival": "on_time",
        "structure": "passed",
        "schema": "not_applicable",
        "content": "not_applicable",
        "completeness": "failed",
        "reconciliation": "not_applicable",
    }


@pytest.mark.parametrize("options", [[], ["--last", "1"]])
def test_it_names_the_stages_that_it_did_not_check(declare, tmp_path, capsys, options):
    deliver(tmp_path / "in" / "claims_20260302.csv", at=at("02T09:00"))
    stages = {name: {"name": name, "conn_id": "db", "date_column": "day"} for name in ("bronze", "silver")}
    assert main(["feed", "check", declare(stages=stages), "--date", "2026-03-02", *options]) == 0
    assert capsys.readouterr().out.splitlines()[-1].startswith("Not checked: bronze, silver.")
    assert main(["feed", "check", declare(), "--date", "2026-03-02", *options]) == 0
    assert "Not checked" not in capsys.readouterr().out


def test_a_column_that_land_could_not_total_fails_here_too(check, tmp_path):
    deliver(tmp_path / "in" / "claims_20260302.csv")
    stages = {"bronze": {"name": "b", "conn_id": "db", "date_column": "day"}}
    code, result = check("--date", "2026-03-02", stages=stages, reconciliation=[{"target": "bronze", "sums": ["tax"]}])
    assert (code, [finding["code"] for finding in result["findings"]]) == (1, ["NOT_SUMMABLE"])


def test_a_day_off_is_not_applicable(check):
    code, result = check("--date", "2026-03-01")
    assert (code, result["status"], result["files"]) == (0, "not_applicable", [])


def test_an_error_view_is_applied_and_nothing_is_written(check, tmp_path):
    deliver(tmp_path / "in" / "claims_20260302.csv", CLAIMS + "x,1\n")
    view = {"path": f"{tmp_path}/out", "max_bad": "1 row"}
    code, result = check("--date", "2026-03-02", schema={"columns": COLUMNS}, error_view=view)
    assert (code, result["rows"], (tmp_path / "out").exists()) == (0, 2, False)


def test_a_replay_learns_its_baseline_and_usual_count_as_it_goes(check, tmp_path):
    texts = {
        "02": CLAIMS,
        "03": CLAIMS.replace("amount", "total"),
        "05": CLAIMS,
        "06": CLAIMS,
        "09": CLAIMS + "3,1.00\n",
    }
    for day, text in texts.items():
        deliver(tmp_path / "in" / f"claims_202603{day}.csv", text, at=at(f"{day}T{'15' if day == '05' else '09'}:00"))
    code, result = check("--date", "2026-03-09", "--last", "6", schema={}, completeness=[{"usual_within": "30%"}])
    assert [slot["status"] for slot in result["slots"]] == [
        "passed",
        "failed",
        "missing",
        "recovered",
        "passed",
        "failed",
    ]
    assert (code, result["status"]) == (1, "missing")


def test_a_store_that_cannot_be_read_is_unchecked_and_not_missing(check, s3, connection):
    conn_id = connection("store", s3.connection)
    code, result = check("--date", "2026-03-02", source="s3://no-such-bucket/{{ ds }}.csv", conn_id=conn_id)
    assert (code, result["status"]) == (1, "unchecked")
    assert "NoSuchBucket" in result["findings"][0]["message"]


def test_the_shells_own_credentials_are_used_only_on_request(check, s3, db, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
    keys = {"source": f"s3://{s3.create_bucket()}/{{{{ ds }}}}.csv", "conn_id": "misspelt"}
    statuses = [check("--date", "2026-03-02", *flag, **keys)[1]["status"] for flag in ([], ["--no-connection"])]
    assert statuses == ["unchecked", "missing"]


def test_a_table_is_checked_without_guessing_when_it_was_loaded(check, connection, tmp_path):
    connection("db", warehouse(tmp_path / "w.db", "CREATE TABLE t (day date)", "INSERT INTO t VALUES ('2026-03-02')"))
    _, result = check(
        "--date", "2026-03-03", "--last", "2", source={"name": "t", "conn_id": "db", "date_column": "day"}
    )
    seen = [(slot["status"], slot["controls"]["arrival"]) for slot in result["slots"]]
    assert seen == [("passed", "not_applicable"), ("missing", "missing")]


@pytest.mark.parametrize("options", [["--now", "soon"], ["--now", "0001-01-01"], ["--date", "Monday"], ["--last", "0"]])
def test_a_wrong_call_exits_with_2(declare, options):
    assert main(["feed", "check", declare(), *options]) == 2


@pytest.mark.parametrize("options", [[], ["--last", "2"]])
def test_people_get_a_table_and_local_files_need_no_airflow(declare, options):
    arguments = ["feed", "check", declare(), "--date", "2026-03-02", *options]
    script = f"import sys; from {main.__module__} import main; main({arguments}); assert 'airflow' not in sys.modules"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "At Risk: Missing" in printed
    assert "No delivery matches" in printed


@pytest.mark.parametrize(
    ("manifests", "problem"),
    [
        ({"a.ctl": "rows=2", "b.ctl": "rows=1"}, None),
        ({"a.csv.ctl": "2", "b.csv.ctl": "1"}, None),
        ({"1.ctl": "file=a.csv\nrows=2", "2.ctl": "file=b.csv\nrows=1"}, None),
        ({"old.ctl": "a.csv|9\nb.csv|1", "new.ctl": "a.csv|2\nb.csv|1"}, None),
        ({"old.ctl": "{", "new.ctl": "rows=3"}, None),
        ({"a.ctl": "rows=9", "b.ctl": "rows=1"}, "a.csv: The manifest states 9 rows"),
        ({"a.ctl": "rows=1", "b.ctl": "rows=2"}, "b.csv: The manifest states 2 rows"),
        ({"a.ctl": "{", "b.ctl": "rows=1"}, "a.ctl: It is cut short"),
        ({"c.ctl": "rows=3", "a.ctl": "rows=2", "b.ctl": "rows=1"}, "c.ctl: No delivered file"),
        ({"c.ctl": "c.csv|3", "a.ctl": "a.csv|2", "b.ctl": "b.csv|1"}, "'c.csv', which was not delivered"),
        ({"1.ctl": "a.csv|2", "2.ctl": "a.csv|2"}, "b.csv: None of the manifests"),
    ],
)
def test_every_manifest_in_a_folder_is_read_and_a_newer_one_corrects_an_older(check, tmp_path, manifests, problem):
    files = {"a.csv": CLAIMS, "b.csv": "claim_id,amount\n3,1.00\n"}
    for minute, (name, text) in enumerate((files | manifests).items()):
        deliver(tmp_path / "2026-03-02" / name, text, at=at(f"02T09:0{minute}"))
    keys = {"source": f"{tmp_path}/{{{{ ds }}}}/*.csv", "structure": {"manifest": "*.ctl"}}
    code, result = check("--date", "2026-03-02", **keys)
    assert code == bool(problem)
    assert problem in result["findings"][0]["message"] if problem else result["findings"] == []


def test_the_manifest_of_a_file_that_was_replaced_is_not_read(check, tmp_path):
    files = {"v1.csv": CLAIMS + "3,1.00\n", "v1.ctl": "v1.csv|3", "v2.csv": CLAIMS, "v2.ctl": "v2.csv|2"}
    for minute, (name, text) in enumerate(files.items()):
        deliver(tmp_path / "2026-03-02" / name, text, at=at(f"02T09:0{minute}"))
    keys = {"source": f"{tmp_path}/{{{{ ds }}}}/*.csv", "structure": {"manifest": "*.ctl"}}
    code, result = check("--date", "2026-03-02", arrival={"by": "10:15", "pick": "latest"}, **keys)
    assert (code, result["rows"]) == (0, 2)


def test_the_installations_error_rules_diagnose_a_store_that_cannot_be_read(declare, s3, connection, monkeypatch):
    rule = ErrorRule(name="bucket-is-made-daily", cause="unavailable", pattern="NoSuchBucket")
    monkeypatch.setattr(failures, "installed_rules", lambda: (rule,))
    feed = read_feed(Path(declare(source="s3://absent/{{ ds }}.csv", conn_id=connection("store", s3.connection))))
    checked = DryRun(feed, None, use_connection=True).check(feed.slot_at(at("02T06:30")))
    assert checked.status.controls["structure"].results[0].diagnosis.rule == rule.name
