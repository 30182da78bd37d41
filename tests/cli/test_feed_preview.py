import json

import pytest

from airflow_provider_healthcheck.cli.main import main

FEED = """\
name: claims
source: s3://landing/claims_{{ ds_nodash }}*.csv
schedule: 30 6 * * 1-5
timezone: America/New_York
holidays: US
arrival:
  by: 10:15
  grace: 30m
  missing_after: 2h
"""


@pytest.fixture
def preview(tmp_path, capsys):
    def run(content, *arguments):
        path = tmp_path / "feed.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return main(["feed", "preview", str(path), *arguments]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "content",
    [FEED, FEED.replace("\n", "\r\n"), FEED.encode("utf-8-sig"), FEED.encode("utf-16"), "---\n" + FEED],
    ids=["plain", "crlf", "bom", "utf-16", "document start"],
)
def test_slots_start_on_the_given_local_day_and_skip_days_off(preview, content):
    code, out, _ = preview(content, "--from", "2027-01-15", "--count", "2", "--json")
    first, second = json.loads(out)["slots"]
    assert code == 0
    assert first == {
        "slot": "2027-01-15T06:30:00-05:00",
        "due": "2027-01-15T10:15:00-05:00",
        "breached_at": "2027-01-15T10:45:00-05:00",
        "missing_at": "2027-01-15T12:15:00-05:00",
        "source": "s3://landing/claims_20270115*.csv",
    }
    assert second["slot"] == "2027-01-19T06:30:00-05:00"


def test_the_table_describes_the_schedule(preview):
    _, out, _ = preview(FEED, "--from", "2027-07-06", "--count", "1")
    assert "Every weekday at 6:30 AM" in out
    assert "2027-07-06 10:15 EDT" in out


STAGE = "stages: {b: {name: t, conn_id: w, date_column: d}}\n"
BOMB = "a: &a [1,1,1,1,1,1,1,1,1]\n" + "".join(
    f"{b}: &{b} [{f'*{a},' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FEED + "  grase: 1h\n", "line 10: arrival.grase: Arrival has no key 'grase'. Did you mean 'grace'?"),
        (
            FEED + STAGE + "reconciliation:\n- target: b\n  tolerance: 0.5\n",
            "line 13: reconciliation.0.tolerance: 0.5 is ambiguous",
        ),
        (FEED + "name: again\n", "line 10: name: The key is given twice"),
        (FEED + "conn_id: {{ ds }}\n", "line 10: conn_id: Put quotes"),
        (FEED + "\tdomain: x\n", "line 10: This is not YAML"),
        ("name: claims\n", "line 1: source: "),
        ("", "Expected keys with values"),
        ((FEED + "domain: Café\n").encode("cp1252"), "Save it as UTF-8"),
        (FEED + "#" * 1_000_000, "too large"),
        ("a: " + "[" * 100_000 + "]" * 100_000, "nest"),
        ("a: " + "[" * 30 + "]" * 30, "nested more than 20 deep"),
        (BOMB, "aliases expand past"),
        ("a: &a [*a]", "aliases expand past"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_wrong_file_is_a_wrong_call_that_names_the_line(preview, content, message):
    code, out, err = preview(content, "--json")
    assert (code, out) == (2, "")
    assert message in err


@pytest.mark.parametrize("day", ["0001-01-01", "9999-12-31"])
def test_a_day_too_far_off_is_a_wrong_call(preview, day):
    code, _, err = preview(FEED, "--from", day)
    assert (code, "too far off" in err) == (2, True)


def test_a_missing_file_is_a_wrong_call(tmp_path, capsys):
    assert main(["feed", "preview", str(tmp_path / "none.yaml")]) == 2
    assert "No such file" in capsys.readouterr().err


IN_PYTHON = """
from airflow_provider_healthcheck import Feed
print("parsing")
CLAIMS = Feed(name="claims-daily", source="/in/claims_{{ ds }}.csv", schedule="0 6 * * *")
OTHERS = [Feed(name="members", source="/in/members_{{ ds }}.csv", schedule="0 7 * * *")]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "my_dags").mkdir()
    (tmp_path / "my_dags/claims.py").write_text(IN_PYTHON)
    (tmp_path / "my_dags/wrong.py").write_text(IN_PYTHON.replace("0 6 * * *", "whenever"))
    (tmp_path / "my_dags/raises.py").write_text("raise SystemExit('password=hunter22')")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("my_dags.claims:CLAIMS", "claims-daily"),
        ("my_dags/claims.py:claims-daily", "claims-daily"),
        ("my_dags/claims.py:members", "members"),
    ],
)
def test_a_feed_in_python_is_named_by_its_variable_or_its_name(project, capsys, given, name):
    assert main(["feed", "preview", given, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["feed"] == name


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("my_dags/claims.py:CLAIM", "Did you mean 'CLAIMS'?"),
        ("my_dags/claims.py", "as in my_dags/claims.py:claims"),
        ("absent:feed", "Cannot import absent. ModuleNotFoundError"),
        ("my_dags/wrong.py:CLAIMS", "my_dags/wrong.py: schedule: "),
        ("my_dags/raises.py:feed", "SystemExit: password=***"),
        ("s3://bucket/feed.yaml", "Cannot read"),
    ],
)
def test_a_feed_that_is_not_in_the_module_is_a_wrong_call(project, capsys, given, advice):
    assert main(["feed", "check", given]) == 2
    assert advice in capsys.readouterr().err
