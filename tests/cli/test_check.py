import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from airflow_provider_healthcheck.cli.main import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("good [1].csv").write_text("id,item\n1,Tea\n2,Jam\n")
    Path("mixed.csv").write_text("id,item\n1,Tea\nx,Jam\n")
    Path("schema.yaml").write_text("columns:\n  id: int\n  item: {type: string, required: true}\n")


def run(capsys, *arguments):
    code = main(["check", *arguments, "--json"])
    return code, json.loads(capsys.readouterr().out)


def test_a_healthy_file_prints_its_counts_and_columns(capsys):
    columns = [{"name": "id", "type": "int"}, {"name": "item", "type": "string"}]
    result = {"status": "passed", "rows": 2, "bad_rows": 0, "columns": columns, "findings": [], "written": []}
    assert run(capsys, "good [1].csv") == (0, result)


@pytest.mark.parametrize(
    ("arguments", "control", "code"),
    [
        (["*.csv", "--schema", "schema.yaml"], "schema", "TYPE_MISMATCH"),
        (["mixed.csv", "--min-rows", "3"], "completeness", "TOO_FEW_ROWS"),
        (["mixed.csv", "--format", "parquet"], "structure", "FILE_FORMAT"),
        (["mixed.csv", "--skip-footer", "2"], "structure", "NON_EMPTY_FILE"),
        (["*.parquet"], "structure", "FILE_COUNT"),
    ],
)
def test_a_finding_exits_with_1(capsys, arguments, control, code):
    exit_code, result = run(capsys, *arguments)
    assert (exit_code, result["status"]) == (1, "failed")
    assert [(finding["control"], finding["code"]) for finding in result["findings"]] == [(control, code)]


def test_reading_options_reach_the_reader(capsys):
    Path("odd.dat").write_bytes("1^é\n2^b\nend\n".encode("latin-1"))
    options = ["--no-header", "--encoding", "latin-1", "--delimiter", "^", "--skip-footer", "1"]
    assert run(capsys, "odd.dat", *options)[1]["rows"] == 2
    assert run(capsys, "mixed.csv", "--skip-footer", "2", "--min-rows", "0")[0] == 0


@pytest.mark.parametrize(
    ("limit", "code"), [([], 1), (["--max-bad", "1"], 0), (["--max-bad", "1", "--min-rows", "2"], 1)]
)
def test_good_rows_are_written_only_if_the_delivery_passes(capsys, limit, code):
    outputs = ["--good", "out/good.parquet", "--bad", "out/bad.jsonl"]
    assert run(capsys, "mixed.csv", "--schema", "schema.yaml", *outputs, *limit)[0] == code
    assert json.loads(Path("out/bad.jsonl").read_text())["raw"] == "x,Jam"
    assert Path("out/good.parquet").exists() == (code == 0)


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["absent.csv"], "no file absent.csv"),
        (["."], "is a folder"),
        (["mixed.csv", "--schema", "absent.yaml"], "absent.yaml"),
        (["mixed.csv", "--encoding", "klingon"], "--encoding"),
        (["mixed.csv", "--format", "doc"], "--format"),
        (["mixed.csv", "--min-rows", "many"], "--min-rows"),
        (["mixed.csv", "--good", "g.csv"], "both --good and --bad"),
        (["mixed.csv", "--good", "g.txt", "--bad", "b"], ".parquet or .csv"),
        (["mixed.csv", "--good", "./mixed.csv", "--bad", "b"], "must differ"),
        (["mixed.csv", "--schema", "schema.yaml", "--good", "g.csv", "--bad", "schema.yaml"], "must differ"),
        (["*.csv", "--good", "g.csv", "--bad", "b"], "Write them elsewhere"),
        (["mixed.csv", "--good", "g.csv", "--bad", "b", "--max-bad", "0.5"], "ambiguous"),
    ],
)
def test_a_wrong_call_exits_with_2_and_says_why(capsys, arguments, problem):
    assert main(["check", *arguments, "--json"]) == 2
    printed = capsys.readouterr()
    assert (printed.out, problem in printed.err) == ("", True)


def test_the_table_shows_control_characters_instead_of_obeying_them(capsys):
    Path("loud.csv").write_text("id,\x1b[31mitem\n1,Tea\n")
    assert main(["check", "loud.csv"]) == 0
    assert "<U+001B>[31mitem  string" in capsys.readouterr().out


def test_the_installed_command_checks_text_without_a_data_engine_and_can_still_split():
    command = [
        sys.executable,
        "-X",
        "importtime",
        str(Path(sys.executable).with_name("healthcheck")),
        "check",
        "mixed.csv",
    ]
    imports = subprocess.run([*command, "--schema", "schema.yaml"], capture_output=True, text=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert loaded & {"re2", "airflow", "pyarrow", "pendulum", "rich", "boto3"} == {"re2"}
    subprocess.run([*command, "--good", "g.parquet", "--bad", "b.jsonl"], capture_output=True, check=True)
    assert pq.read_table("g.parquet")["id"].to_pylist() == ["1", "x"]


def test_a_store_that_refuses_is_a_message_and_not_a_traceback(capsys, monkeypatch, s3):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3.url)
    assert main(["check", "s3://no-such-bucket/*.csv"]) == 2
    assert "bucket" in capsys.readouterr().err
