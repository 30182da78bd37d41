"""Two teams on an Airflow that was migrated without the provider, as a managed service does it."""

import json
import os
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import text

from airflow_provider_healthcheck.demo.local_airflow import free_port, is_listening
from airflow_provider_healthcheck.server.db.manager import HealthcheckDBManager
from tests.support.file_servers import sftp_server
from tests.support.live import LiveAirflow, database_for_airflow
from tests.support.receiver import Receiver

TEAMS = ("red", "blue")
USERS = {"admin": "admin", "rita": "op:red", "bob": "op:blue"}
BASELINE, BREAKER = "healthcheck.state.baseline.red_orders@red", "connection:warehouse@red"
BOTH = """
from airflow.sdk import DAG, Variable, task
from airflow_provider_healthcheck import Alerts, Arrival, Feed, Guardrails, feed_dag, land, protect

def pipeline(name, work, channel="chat"):
    with DAG(name, is_paused_upon_creation=False) as dag:
        task(work, task_id="work")()
    return protect(dag, guardrails=Guardrails(connections="warehouse"), failures=1, alerts=Alerts(default=channel))

def succeed():
    pass
"""
RED = """
def sign_in():
    import psycopg2
    raise psycopg2.OperationalError('FATAL:  password authentication failed for user "loader"')

failing, held = pipeline("red_failing", sign_in), pipeline("red_held", succeed)
feed = Feed(
    name="red_orders", source="{folder}/orders.csv", schedule="{cron}", timezone="UTC", start="{start}",
    arrival=Arrival(within="2h", settle="1s", poll_every="2s"), schema={{}},
)
with feed_dag(feed, is_paused_upon_creation=False) as orders:
    land(feed)
remote = Feed(
    name="red_remote", source="sftp:///{{{{ ds }}}}.csv", conn_id="red_sftp", schedule="{cron}", start="{start}",
    arrival=Arrival(within="2h", settle="0s"),
)
with feed_dag(remote, is_paused_upon_creation=True) as fetched:
    land(remote)
"""
BLUE = """
def crash():
    raise KeyError("a bug")

def use_reds_names():
    seen = [Variable.get("{baseline}", default=None), *Variable.keys(prefix="healthcheck.state.")]
    Variable.set("{baseline}", "overwritten")
    return seen

free, failing = pipeline("blue_free", succeed), pipeline("blue_failing", crash)
borrowing, curious = pipeline("blue_borrowing", crash, "red_pager"), pipeline("blue_curious", use_reds_names)
"""


def titles(receiver, path):
    return " ".join(json.dumps(request.body) for request in receiver.requests if request.path == path)


@pytest.fixture(scope="module")
def world(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("teams")
    with Receiver() as receiver:
        address = f"http://127.0.0.1:{receiver.connection['port']}"
        airflow = LiveAirflow(folder / "airflow", database_for_airflow(request), _settings(folder, address))
        (airflow.home / "passwords.json").write_text(json.dumps(dict.fromkeys(USERS, airflow.password)))
        try:
            _start_without_our_tables(airflow, folder)
            for conn_id, path in {"chat": "red", "red_pager": "pager"}.items():
                airflow.add_connection(
                    conn_id, {"conn_type": "http", "password": f"{address}/{path}", "team_name": "red"}
                )
            airflow.add_connection("warehouse", {"conn_type": "generic"})
            for dag_id in ("red_orders", "red_held", "blue_curious"):
                airflow.wait(lambda dag_id=dag_id: airflow._has_dag("dags", dag_id), f"DAG {dag_id}")
            for dag_id in ("red_failing", "blue_failing", "blue_borrowing"):
                airflow.trigger(dag_id)
            airflow.wait(lambda: airflow.events(kind="breaker.opened", connection="warehouse@red"), "red's breaker")
            runs = {dag_id: airflow.trigger(dag_id) for dag_id in ("red_held", "blue_free")}
            yield SimpleNamespace(airflow=airflow, folder=folder, receiver=receiver, runs=runs)
        finally:
            airflow.stop(patience=0)


def _settings(folder, address):
    local = "airflow.dag_processing.bundles.local.LocalDagBundle"
    bundles = [
        {"name": team, "classpath": local, "kwargs": {"path": str(folder / team)}, "team_name": team} for team in TEAMS
    ]
    return {
        "AIRFLOW__CORE__MULTI_TEAM": "True",
        "AIRFLOW__CORE__PARALLELISM": "3",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(f"{name}:{role}" for name, role in USERS.items()),
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST": json.dumps(bundles),
        "AIRFLOW__HEALTHCHECK__RETENTION": "400d",
        "AIRFLOW_CONN__BLUE___CHAT": json.dumps({"conn_type": "http", "password": f"{address}/blue"}),
    }


def _start_without_our_tables(airflow, folder):
    slot = datetime.now(UTC) - timedelta(minutes=1)
    red = RED.format(folder=folder, cron=f"{slot.minute} {slot.hour} * * *", start=slot.date())
    for team, source in zip(TEAMS, (red, BLUE.format(baseline=BASELINE)), strict=True):
        (folder / team).mkdir()
        (folder / team / "dags.py").write_text(BOTH + source)
    airflow.run("db", "migrate")
    with airflow.engine.begin() as connection:
        HealthcheckDBManager.metadata.drop_all(connection)
        connection.execute(text(f"DROP TABLE {HealthcheckDBManager.version_table_name}"))
    for team in TEAMS:
        airflow.run("teams", "create", team)
    port = free_port()
    airflow.launch("second-api-server", "api-server", "--port", str(port))
    airflow.start("api-server")
    airflow.wait(lambda: is_listening(port), "the second API server")
    airflow.wait(lambda: airflow.client().get("/healthcheck/api/v1/monitor").json().get("running"), "the loop")
    airflow.stop("second-api-server")
    airflow.start("scheduler", "dag-processor")
    airflow.launch("triggerer", "triggerer", "--skip-serve-logs", "--team-name", "red")


def board(world, user, path):
    return world.airflow.client(user).get(f"/healthcheck/api/v1/{path}")


def baseline(airflow):
    reply = airflow.client().get(f"/api/v2/variables/{BASELINE}")
    return reply.is_success and reply.json()


def test_of_two_api_servers_one_makes_the_tables(world):
    logs = "".join(log.read_text() for log in world.airflow.home.glob("*api-server.log"))
    assert "could not finish a pass" not in logs or world.airflow.engine.name == "sqlite"
    checks = {check["name"]: check for check in board(world, "admin", "doctor").json()["checks"]}
    assert [checks[name]["ok"] for name in ("tables", "Airflow's internals", "event log")] == [True] * 3
    assert [checks[f"route {name}"]["ok"] for name in ("chat@red", "chat@blue", "red_pager@blue")] == [
        True,
        True,
        False,
    ]


def test_a_breaker_holds_its_teams_tasks_and_no_others(world):
    airflow = world.airflow
    [held] = airflow.wait(lambda: airflow.events(kind="task.held"), "a held task")
    assert (held.dag_id, held.connection) == ("red_held", "warehouse@red")
    assert airflow.wait_for_run("blue_free", world.runs["blue_free"]) == "success"
    assert airflow.runs("red_held")[0]["state"] == "running"


def test_each_team_is_told_through_its_own_channel_and_cannot_use_anothers(world):
    airflow, receiver = world.airflow, world.receiver
    airflow.wait(lambda: "warehouse@red" in titles(receiver, "/red"), "red's alert")
    airflow.wait(lambda: "blue_failing" in titles(receiver, "/blue"), "blue's alert")
    [refused, *_] = airflow.wait(lambda: airflow.events(kind="alert.failed", dag_id="blue_borrowing"), "a refusal")
    assert "no such connection" in refused.message
    assert ("blue_" in titles(receiver, "/red"), "red_" in titles(receiver, "/blue")) == (False, False)
    assert titles(receiver, "/pager") == ""


def test_a_teams_feed_waits_in_its_triggerer_and_its_baseline_stays_its_own(world):
    airflow = world.airflow
    [run] = airflow.wait(lambda: airflow.runs("red_orders"), "the feed's run")
    airflow.wait(lambda: airflow.tasks("red_orders", run["dag_run_id"])["land_red_orders"]["state"] == "deferred", "it")
    (world.folder / "draft").write_text("id,amount\n1,2\n")
    os.replace(world.folder / "draft", world.folder / "orders.csv")
    assert airflow.wait_for_run("red_orders", run["dag_run_id"]) == "success"
    airflow.wait(lambda: any(slot.status.healthy for slot in airflow.slots("red_orders")), "a healthy slot")
    before = airflow.wait(lambda: (found := baseline(airflow)) and found["description"] and found, "the baseline")
    assert (before["team_name"], "amount" in before["value"]) == ("red", True)

    curious = airflow.trigger("blue_curious")
    assert airflow.wait_for_run("blue_curious", curious) == "success"
    seen = airflow.api("GET", f"/dags/blue_curious/dagRuns/{curious}/taskInstances/work/xcomEntries/return_value")
    assert seen["value"] == [None]
    airflow.wait(lambda: baseline(airflow) == before, "the baseline to be put back")


def test_a_teams_triggerer_finds_a_correction_through_the_teams_own_connection(world, tmp_path):
    airflow = world.airflow
    (file := tmp_path / f"{airflow.slots('red_orders')[-1].slot.day}.csv").write_text("id\n1\n")
    with sftp_server(tmp_path) as server:
        airflow.add_connection("red_sftp", server | {"team_name": "red"})
        airflow.set_paused("red_remote", False)
        airflow.wait(lambda: airflow.events(feed="red_remote", kind="files.checked"), "the landing")
        file.write_text("id\n1\n2\n")
        airflow.wait(lambda: airflow.look_at("red_remote").corrections, "the correction")
    path = f"deliveries/red_remote?slot={airflow.slots('red_remote')[-1].slot.at:%FT%T}"
    assert [board(world, user, path).status_code for user in ("rita", "bob")] == [200, 404]


def test_the_board_shows_a_team_nothing_of_another(world):
    for path in ("feeds", "breakers", "events", "alerts"):
        own, other = (board(world, user, path).raise_for_status().text for user in ("rita", "bob"))
        assert ("red_" in own, "blue_" in own) == (True, False), path
        assert [name for name in ("red_orders", "red_failing", "red_held", "@red") if name in other] == [], path
    assert [board(world, user, "doctor").status_code for user in ("rita", "bob")] == [403, 403]


def test_only_its_own_team_resets_a_breaker(world):
    airflow, path = world.airflow, f"/healthcheck/api/v1/breakers/{BREAKER}/reset"
    replies = [airflow.client(user).post(path, json={"reason": "New password"}) for user in ("bob", "rita")]
    assert [reply.status_code for reply in replies] == [404, 200]
    assert airflow.wait_for_run("red_held", world.runs["red_held"]) == "success"
