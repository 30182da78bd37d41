"""``airflow healthcheck``, through Airflow's own parser."""

import getpass
import json
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from airflow.sdk import DAG

from airflow_provider_healthcheck import Alerts, Schema, protect
from airflow_provider_healthcheck._airflow.contracts import LIMITS
from airflow_provider_healthcheck.alerts.server import incidents
from airflow_provider_healthcheck.alerts.server.sending import send_due
from airflow_provider_healthcheck.cli.server import commands
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.notifications import HealthNotifier
from airflow_provider_healthcheck.operators import FirehoseTriageOperator
from airflow_provider_healthcheck.server.loop import STEPS, run_step
from tests.feeds.server.test_failed_runs import fail_the_load
from tests.support.alerting import dag_event
from tests.support.board import columns, unmigrated
from tests.support.feeds import claims, new_york
from tests.support.in_process import register_dag
from tests.support.outages import MIDNIGHT, HourlyPipeline, run_id
from tests.support.receivers import receiver  # noqa: F401


@pytest.fixture
def airflow(board, capsys):
    from airflow.cli.cli_parser import get_parser

    def run(*arguments):
        board.session.rollback()
        args = get_parser().parse_args(["healthcheck", *arguments])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            args.func(args)
        out, err = capsys.readouterr()
        return SimpleNamespace(
            code=ended.value.code, out=out, err=err, json=lambda: json.loads(out[out.index("{\n") :])
        )

    return run


def test_status_lists_feeds_worst_first_and_exits_1_for_a_risk(board, airflow):
    board.deploy(claims(), claims(name="claims_late", domain="Claims"))
    board.at("00:00", "11:00")
    board.deliver(claims())
    listed = airflow("status")
    assert (listed.code, listed.out.index("At Risk: Breached") < listed.out.index("Healthy (Passed)")) == (1, True)
    one = airflow("status", "claims")
    assert (one.code, "claims_late" in one.out, "Arrived 2027-01-05 10:00 EST" in one.out) == (0, False, True)
    assert [feed["name"] for feed in airflow("status", "--domain", "Claims", "--json").json()["feeds"]] == [
        "claims_late"
    ]


def test_status_exits_1_for_a_run_that_failed_after_landing(board, airflow):
    fail_the_load(board)
    assert (airflow("status").code, airflow("status", "claims").code) == (1, 1)


def test_status_is_never_healthy_without_the_monitor(board, airflow):
    board.deploy(claims())
    board.at("00:00", "11:00")
    board.deliver(claims())
    board.stop_monitor()
    listed = airflow("status", "claims")
    assert (listed.code, "monitor has stopped" in listed.out, "Healthy" in listed.out) == (1, True, False)


def test_status_does_not_call_the_monitor_stopped_for_another_steps_fault(board, airflow, monkeypatch):
    board.deploy(claims())
    board.at("00:00", "11:00")
    board.deliver(claims())
    monkeypatch.setenv("AIRFLOW__HEALTHCHECK__RETENTION", "1d")
    board.session.rollback()
    assert not run_step("retention", new_york("11:00"))
    said = airflow("status", "claims").out
    assert ("retention step fails" in said, "monitor has stopped" in said, "Unknown" in said) == (True, False, False)


@pytest.mark.parametrize("control", Control)
def test_recover_takes_every_control(airflow, control):
    assert "no feed named" in airflow("recover", "nothing", "--control", control, "--reason", "x").err


def test_an_action_stands_even_if_its_output_cannot_be_written(board, airflow, monkeypatch):
    board.deploy(claims())
    board.at("00:00", "13:00")
    monkeypatch.setattr(commands, "print_line", Mock(side_effect=BrokenPipeError))
    with pytest.raises(BrokenPipeError):
        airflow("recover", "claims", "--reason", "Outage")
    assert len(board.logged("action.recovered")) == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["status", "nothing"], "no feed named 'nothing'"),
        (["status", "--day", "monday"], "--day: Give a date"),
        (["events", "--error-kind", "fatal"], "--error-kind: Use 'blocker'"),
        (["recover", "claims", "--reason", " "], "--reason: Give a reason"),
        (["recover", "claims", "--reason", "x", "--slot", "today"], "'today' is not a date or time"),
        (["recover", "claims", "--reason", "x", "--control", "schema"], "No such control of claims is At Risk"),
        (["accept", "claims", "--reason", "x"], "has had its columns checked"),
    ],
)
def test_a_wrong_call_exits_2_and_says_why(board, airflow, arguments, said):
    board.deploy(claims())
    board.at("00:00", "11:00")
    refused = airflow(*arguments)
    assert (refused.code, said in refused.err) == (2, True)


def test_recover_lists_the_choices_rather_than_guessing(board, airflow):
    board.deploy(claims())
    board.at("00:00", "2027-01-06 13:00")
    unsure = airflow("recover", "claims", "--reason", "Outage")
    assert (unsure.code, "--slot 2027-01-05T06:30:00-05:00 --control arrival" in unsure.err) == (2, True)
    assert airflow("recover", "claims", "--slot", "2027-01-05T06:30", "--reason", "Outage").code == 0
    assert "2027-01-06 06:30 EST is marked" in airflow("recover", "claims", "--reason", "Holiday").out
    logged = airflow("events", "--kind", "action.recovered", "--limit", "1", "--json").json()
    assert [(event["actor"], event["message"]) for event in logged["events"]] == [(getpass.getuser(), "Holiday")]
    assert "Outage" in airflow("events", "--kind", "action.recovered", "--cursor", logged["next_cursor"]).out


def test_accept_takes_the_latest_delivery_and_prints_names_as_text(board, airflow):
    feed = claims(schema=Schema(columns={"id": "int"}))
    board.deploy(feed)
    board.at("00:00", "2027-01-06 07:00")
    board.deliver(feed, found=columns(id="int", **{"\x1b[2Jregion": "string"}))
    accepted = airflow("accept", "claims", "--reason", "Announced")
    assert (accepted.code, "<U+001B>[2Jregion added" in accepted.out, "\x1b[2J" in accepted.out) == (0, True, False)


def test_doctor_checks_each_part_and_sends_a_test_on_each_route(board, airflow, receiver, connection):  # noqa: F811
    connection("hook", receiver.connection("hook"))
    connection("landing", {"conn_type": "aws"})
    stages = {"bronze": {"name": "t", "conn_id": "warehuose", "whole_table": True}}
    board.deploy(claims(conn_id="landing", stages=stages, alerts={"default": "hook", "schema": "absent"}))
    board.at("00:00")
    expected = dict.fromkeys(
        ["tables", "Airflow's internals", "declarations", "collector", "monitor", "connection landing", "route hook"],
        True,
    )
    expected |= {"connection warehuose": False, "route absent": False, "event log": True}
    for options, sent, untried in [(["--no-alerts"], 0, {"route hook"}), ([], 1, set())]:
        examined = airflow("doctor", "--json", *options)
        not_tried = {check["name"] for check in examined.json()["checks"] if not check["tried"]}
        assert not_tried == {"connection landing", *untried}
        assert {check["name"]: check["ok"] for check in examined.json()["checks"]} == expected
        assert (examined.code, len(receiver.bodies("hook"))) == (1, sent)


def test_doctor_calls_neither_a_limit_nor_an_untried_connection_ok(board, airflow, connection, monkeypatch):
    monkeypatch.setitem(LIMITS, "drains", "There are none.")
    connection("landing", {"conn_type": "aws"})
    board.deploy(claims(conn_id="landing"))
    board.at("00:00")
    examined = airflow("doctor")
    said = " ".join(examined.out.split())
    assert (examined.code, "drains limit There are none." in said, "landing not tried" in said) == (0, True, True)
    found = airflow("doctor", "--json").json()
    assert {"name": "Airflow's drains", "detail": "There are none."} in found["limits"]
    assert "Airflow's drains" not in [check["name"] for check in found["checks"]]


def test_doctor_names_what_a_new_airflow_has_changed(board, airflow, monkeypatch):
    board.at("00:00")
    monkeypatch.setattr("airflow.cli.cli_config.core_commands", [])
    examined = airflow("doctor", "--json")
    [broken] = [check for check in examined.json()["checks"] if not check["ok"]]
    assert (examined.code, broken["name"]) == (1, "Airflow's scheduler listener")
    assert "Breakers may open late" in broken["detail"]


def test_doctor_passes_until_the_monitor_stops(board, airflow):
    board.at("00:00")
    assert airflow("doctor").code == 0
    board.stop_monitor()
    examined = airflow("doctor")
    assert (examined.code, "The collector step has not run since" in examined.out) == (1, True)


def test_a_reactors_fault_shows_in_doctor_the_monitor_and_the_board_until_it_ends(board, airflow, monkeypatch):
    board.at("00:00")
    with monkeypatch.context() as patch:
        patch.setattr(incidents, "read_signals", lambda *_: {}["a bug"])
        board.report(dag_event("run.lost", "00:00"))
    told = "The alerts reactor has failed with KeyError on 1 event since"
    examined, monitor = airflow("doctor"), board.get("monitor")
    assert (examined.code, "alerts reactor" in examined.out) == (1, True)
    assert (monitor["running"], monitor["healthy"], monitor["faults"][0]["events"]) == (True, False, 1)
    assert told in monitor["problem"]
    assert told in board.page()

    board.at("00:01")
    assert (airflow("doctor").code, board.get("monitor")["healthy"]) == (0, True)


@pytest.mark.parametrize("step", ["breakers", "corrections", "airflow"])
def test_a_step_that_fails_shows_on_the_board_until_it_works(board, monkeypatch, step):
    board.at("00:00")
    with monkeypatch.context() as patch:
        patch.setitem(STEPS, step, Mock(side_effect=KeyError))
        assert not run_step(step, new_york("00:00"))
    assert f"The {step} step fails with KeyError" in board.page()
    assert run_step(step, new_york("00:00"))
    assert "background work is failing" not in board.page()


def test_without_the_tables_each_command_says_to_migrate(board, airflow):
    with unmigrated(board.session):
        status, doctor = airflow("status"), airflow("doctor")
    assert (status.code, "airflow db migrate" in status.err) == (2, True)
    assert (doctor.code, "airflow db migrate" in doctor.out) == (1, True)


def test_doctor_knows_the_channels_that_notifiers_and_tasks_name(board, airflow):
    notifier = HealthNotifier("chat", fallback="mail")
    with DAG("declares", on_failure_callback=notifier) as protected:
        FirehoseTriageOperator(task_id="triage", stream="clicks", alerts=Alerts(default="streams"))
        FirehoseTriageOperator.partial(task_id="each", alerts=Alerts(default="mapped")).expand(stream=["a"])
    with DAG("reports") as plain:
        FirehoseTriageOperator(task_id="triage", stream="clicks")
    register_dag(protect(protected, alerts=Alerts(breaker="pager")))
    register_dag(plain)
    assert run_step("breakers", new_york("00:00"))
    for at, dag_id, channel in [("01:00", "reports", "old"), ("02:00", "reports", "new"), ("02:00", "gone", "unused")]:
        board.report(dag_event("alert.requested", at, {"channel": channel, "alerts": {}}, dag_id=dag_id))

    checks = airflow("doctor", "--json", "--no-alerts").json()["checks"]
    routes = {check["name"].removeprefix("route ") for check in checks if check["name"].startswith("route ")}
    assert routes == {"chat", "mail", "streams", "mapped", "pager", "new"}


def test_doctor_fails_while_an_alert_is_undelivered(board, airflow):
    board.report(dag_event("run.lost", "00:00"))
    send_due(new_york("00:01"))
    board.at("00:01")
    examined = airflow("doctor")
    assert (examined.code, "No channel has accepted 1 message" in examined.out) == (1, True)


@pytest.fixture
def orders(board, monkeypatch):
    board.clock.move_to(MIDNIGHT)
    monkeypatch.setattr(HourlyPipeline, "clock", board.clock)
    return HourlyPipeline(board.session).trip(until=3)


def test_a_reset_with_rerun_makes_up_the_ticked_runs(airflow, orders):
    listed = airflow("breaker", "runs", "orders")
    assert (listed.code, listed.out.count("Never made"), listed.out.count("Failed (permission)")) == (1, 1, 2)
    assert airflow("breaker", "reset", "orders", "--rerun", "--no-rerun", "--reason", "Fixed").code == 2
    assert "3 runs are queued" in airflow("breaker", "reset", "--rerun", "orders", "--reason", "Fixed").out
    assert (orders.made_up(), airflow("breaker", "runs", "orders").code) == ([0, 1, 2], 0)


def test_a_plain_reset_lists_the_runs_and_says_how_to_run_them_later(airflow, orders):
    said = airflow("breaker", "reset", "orders", "--reason", "Fixed").out
    assert all(words in said for words in ("3 runs are not made up", run_id(2), "breaker rerun dag:orders"))
    assert (orders.made_up(), airflow("breaker", "list", "--json").json()["breakers"][0]["missed_runs"]) == ([], 3)
    assert airflow("breaker", "dismiss", "orders", "--reason", "Not needed").code == 2
    assert airflow("breaker", "dismiss", "orders", "--run", run_id(1), "--reason", "Not needed").code == 0
    assert airflow("breaker", "rerun", "orders", "--reason", "Needed").code == 0
    assert orders.made_up() == [0, 2]
