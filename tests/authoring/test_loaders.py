import json
import sqlite3
from datetime import UTC, datetime, timedelta

import jsonschema
import pytest
from airflow.dag_processing.dagbag import DagBag
from airflow.providers.standard.operators.empty import EmptyOperator
from sqlalchemy import select

from airflow_provider_healthcheck import Feed, load_feeds, verify
from airflow_provider_healthcheck.cli.inputs import read_feed
from airflow_provider_healthcheck.cli.output import UsageError
from airflow_provider_healthcheck.feeds.declarations.json_schema import feed_json_schema
from airflow_provider_healthcheck.feeds.declarations.yaml_files import read_yaml
from airflow_provider_healthcheck.feeds.server.overview import problems_of
from airflow_provider_healthcheck.feeds.status.model import SlotStatus
from airflow_provider_healthcheck.server.db.tables import feed_table, slot_table
from airflow_provider_healthcheck.server.loop import run_step
from tests.support.in_process import EXAMPLE_DAGS, load_example, register_dag


def feed_text(name, more=""):
    return f"name: {name}\nsource: /in/{name}_{{{{ ds }}}}.csv\nschedule: every day at 6am\n{more}"


def declared(dag):
    return Feed.model_validate_json(dag.default_args["healthcheck_feeds"][dag.dag_id])


def load(folder, files, **arguments):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return {dag.dag_id: dag for dag in load_feeds(folder, **arguments)}


def test_the_nearest_default_wins_and_mappings_merge(tmp_path):
    files = {
        "_defaults.yaml": "timezone: Europe/Paris\narrival: {by: 10:15, grace: 30m}\nschema: {columns: {a: int}}",
        "asia/_defaults.yml": "timezone: Asia/Tokyo",
        "a.yaml": feed_text("a"),
        "asia/b.YML": feed_text("b", "arrival: {within: 2h}\nschema: {columns: {b: date}}"),
        "notes.txt": "not a feed",
    }
    dags = load(tmp_path, files, defaults={"domain": "Sales", "timezone": "UTC"}, tags=["mine"])
    a, b = declared(dags["a"]), declared(dags["b"])
    assert (a.domain, a.timezone, b.timezone) == ("Sales", "Europe/Paris", "Asia/Tokyo")
    assert (b.arrival.by, b.arrival.within, b.arrival.grace) == (None, timedelta(hours=2), timedelta(minutes=30))
    assert list(b.schema.columns) == ["b"]
    assert set(dags["a"].tags) == {"feed", "mine"}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (feed_text("bad", "timezone: Mars/Olympus"), "file.yaml, line 4: timezone"),
        (feed_text("bad", "arrival: [unclosed"), "This is not YAML"),
        (feed_text("bad", "#" * 1_000_001), "too large"),
    ],
    ids=["value", "syntax", "size"],
)
def test_a_bad_file_breaks_only_its_own_feed(tmp_path, text, problem):
    dags = load(tmp_path, {"file.yaml": text, "good.yaml": feed_text("good")})
    assert declared(dags["good"]).name == "good"
    assert problem in dags["bad"].description


def test_a_fault_in_the_defaults_is_reported_in_that_file(tmp_path):
    dags = load(tmp_path, {"_defaults.yaml": "\narrival:\n  grace: soon", "a.yaml": feed_text("a")})
    assert "_defaults.yaml, line 3: arrival.grace" in dags["a"].description


def test_a_repeated_name_breaks_the_second_file(tmp_path):
    dags = load(tmp_path, {"1.yaml": feed_text("a"), "2.yaml": feed_text("a")})
    assert declared(dags["a"]).name == "a"
    assert "1.yaml declares 'a' too" in dags["a.duplicate.1"].description


def test_a_feed_whose_file_breaks_is_still_expected_and_the_board_knows_why(tmp_path, db):
    now = datetime.now(UTC)
    for minutes, text in enumerate([feed_text("a"), feed_text("a", "domian: x")]):
        register_dag(load(tmp_path, {"a.yaml": text}, is_paused_upon_creation=False)["a"])
        assert run_step("declarations", now + timedelta(minutes=minutes))
    assert run_step("monitor", now + timedelta(days=2))
    row = db.execute(select(feed_table)).one()
    assert (row.status, row.dag_state, row.retired) == ("missing", "broken", False)
    [problem] = problems_of(row)
    assert "line 4: domian" in problem
    slot = SlotStatus.model_validate_json(db.scalars(select(slot_table.c.detail).order_by(slot_table.c.slot)).first())
    assert "its declaration is broken" in slot.worst_control.cause


def test_a_yaml_feed_lands_and_verifies_with_no_code(tmp_path, healthcheck):
    with sqlite3.connect(tmp_path / "warehouse.db") as warehouse:
        warehouse.executescript("CREATE TABLE t (day TEXT); INSERT INTO t VALUES ('2027-01-05'), ('2027-01-05')")
    healthcheck.connect("warehouse", {"conn_type": "sqlite", "host": str(tmp_path / "warehouse.db")})
    text = """
        name: yaml_feed
        source: /in/{{ ds }}.csv
        schedule: "@daily"
        stages: {bronze: {name: t, conn_id: warehouse, date_column: day}}
        reconciliation: [{target: bronze}]
    """
    healthcheck.deploy(load(tmp_path, {"feed.yaml": text}).values())
    healthcheck.deliver("yaml_feed", "2027-01-05", "id\n1\n2\n")
    slot = healthcheck.run("yaml_feed", "2027-01-05")
    assert (slot.status, slot.rows) == ("passed", {"landing": 2, "bronze": 2})


def test_a_linked_folder_is_read_and_no_folder_twice(tmp_path):
    # As Kubernetes mounts a ConfigMap.
    (tmp_path / "sales").symlink_to("..data/sales")
    (tmp_path / "again").symlink_to("real.yaml")
    (tmp_path / "round").symlink_to(".")
    files = {"..data/sales/a.yaml": feed_text("a"), "real.yaml/b.yaml": feed_text("b")}
    assert list(load(tmp_path, files)) == ["b", "a"]


def test_a_command_finds_a_feed_in_its_loader_with_the_loaders_defaults(tmp_path):
    load(tmp_path, {"a.yaml": feed_text("a"), "b.yaml": feed_text("b", "domian: x")})
    loading = f"dags = load_feeds({str(tmp_path)!r}, {{'owner': 'Sales'}})"
    (tmp_path / "all.py").write_text(f"from airflow_provider_healthcheck import load_feeds\n{loading}")
    assert read_feed(f"{tmp_path}/all.py:a").owner == "Sales"
    with pytest.raises(UsageError, match=r"b\.yaml, line 4: domian"):
        read_feed(f"{tmp_path}/all.py:b")


def test_a_missing_folder_is_an_import_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        load_feeds(tmp_path / "none")


def test_the_example_loads_and_fits_the_published_json_schema():
    [dag] = load_example("yaml_feeds")["dags"]
    assert declared(dag).alerts.default == "teams_dataops"
    schema = json.loads((EXAMPLE_DAGS.parent / "docs" / "feed.schema.json").read_text())
    assert schema == feed_json_schema(), "Run: healthcheck feed schema > docs/feed.schema.json"
    for path in (EXAMPLE_DAGS / "feeds").iterdir():
        jsonschema.validate(read_yaml(path).values, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"arrival": {"grase": "1m"}}, schema)


STAGES = "stages:\n" + "".join(
    f"  {name}: {{name: {name}, conn_id: w, date_column: d}}\n" for name in ("bronze", "silver")
)


def upstream(dag):
    return {task.task_id: task.upstream_task_ids for task in dag.tasks if task.upstream_task_ids}


def test_a_load_comes_after_land_and_before_each_stage_that_it_does_not_verify(tmp_path):
    def build(feed, landed):
        EmptyOperator(task_id="export") >> landed
        refine = EmptyOperator(task_id="load") >> verify(feed, "bronze") >> EmptyOperator(task_id="refine")
        refine >> EmptyOperator(task_id="apologise", trigger_rule="one_failed")

    dag = load(tmp_path, {"a.yaml": feed_text("a", STAGES)}, build=build)["a"]
    assert upstream(dag) == {
        "land_a": {"export"},
        "load": {"land_a"},
        "verify_a_bronze": {"load"},
        "refine": {"verify_a_bronze"},
        "apologise": {"refine"},
        "verify_a_silver": {"refine"},
    }
    assert dag.get_task("verify_a_silver").ready_within == timedelta()


def test_a_feed_that_the_function_leaves_alone_is_watched(tmp_path):
    dag = load(tmp_path, {"a.yaml": feed_text("a", STAGES)}, build=lambda feed, landed: None)["a"]
    assert upstream(dag) == {"verify_a_bronze": {"land_a"}, "verify_a_silver": {"land_a"}}
    assert dag.get_task("verify_a_silver").ready_within == timedelta(hours=2)


BUILDER = """
from pathlib import Path
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow_provider_healthcheck import load_feeds

def build(feed, landed):
    load = landed >> EmptyOperator(task_id="load")
    if feed.name == "raises":
        raise ValueError("No table 'silver' with password=hunter22")
    if feed.name == "circle":
        load >> landed

dags = load_feeds(Path(__file__).parent, build=build)
"""


def test_a_build_that_fails_breaks_only_its_feed_and_leaves_no_half_of_a_dag(db, tmp_path):
    for name in ("circle", "good", "raises"):
        (tmp_path / f"{name}.yaml").write_text(feed_text(name))
    (tmp_path / "loader.py").write_text(BUILDER)
    bag = DagBag(tmp_path / "loader.py")
    assert bag.import_errors == {}
    broken = ["fix_the_declaration"]
    tasks = {name: dag.task_ids for name, dag in bag.dags.items()}
    assert tasks == {"circle": broken, "good": ["land_good", "load"], "raises": broken}
    register_dag(bag.dags["raises"])
    assert run_step("declarations", datetime.now(UTC))
    problem = db.scalar(select(feed_table.c.problem))
    assert "loader.py, line 9: ValueError: No table 'silver'" in problem
    assert "hunter22" not in problem
