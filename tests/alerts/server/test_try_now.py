"""Try now, and who may see and send an alert."""

from datetime import UTC, datetime

import pytest

from airflow_provider_healthcheck.alerts.server import actions
from airflow_provider_healthcheck.alerts.server.sending import send_at_once, send_due
from tests.support.alerting import BUG, breaker, dag_event, task_failed
from tests.support.feeds import claims, new_york


@pytest.fixture
def board(any_board, receiver, connection):
    """The channel has just refused the alerts of two DAGs, of which the user "limited" may reach one."""
    connection("ops", receiver.connection("ops"))
    any_board.deploy(claims(name="open_orders"), claims(name="payroll"))
    any_board.at("00:00")
    receiver.answer("ops", 503, {"Retry-After": 900})
    raise_alerts(any_board, *(breaker("opened", "00:00", f"dag:{name}") for name in ("open_orders", "payroll")))
    return any_board


def raise_alerts(board, *events):
    board.report(*events)
    board.clock.shift(31)
    send_due(datetime.now(UTC))


def alert_about(board, name, user="admin"):
    return next((alert for alert in board.get("alerts", user)["alerts"] if name in alert["title"]), None)


def try_now(board, name, user="admin"):
    return board.act(f"alerts/{alert_about(board, name)['id']}/try-now", user)


def test_try_now_says_how_the_attempt_went_and_sends_it_once(board, receiver):
    refused = try_now(board, "payroll")
    assert (refused.status_code, "HTTP 503" in refused.text) == (424, True)
    receiver.answer("ops", 200)
    assert try_now(board, "payroll").json()["message"] == "ops accepted it."
    assert (try_now(board, "payroll").status_code, len(receiver.posts)) == (409, 1)
    assert [event.actor for event in board.logged("action.try_now")] == ["admin"] * 2


@pytest.mark.parametrize(("user", "sent"), [("admin", 2), ("limited", 1)])
def test_the_callers_other_alerts_to_that_channel_follow(board, receiver, user, sent):
    receiver.answer("ops", 200)
    assert try_now(board, "open_orders", user).is_success
    send_due(datetime.now(UTC))
    assert len(receiver.posts) == sent


def test_an_alert_that_is_on_its_way_is_not_sent_a_second_time(board, receiver):
    answers = []
    receiver.answer("ops", 200)
    receiver.on_post = lambda _: answers.append(try_now(board, "payroll"))
    assert try_now(board, "payroll").is_success
    assert [(answer.status_code, "being sent" in answer.text) for answer in answers] == [(409, True)]


def test_try_now_does_not_break_a_silence(board, receiver):
    receiver.answer("ops", 200)
    board.act("dags/payroll/silence", until=new_york("09:00"))
    refused = try_now(board, "payroll")
    assert (refused.status_code, refused.json()["detail"], receiver.posts) == (409, "It is silenced.", [])
    assert board.page("alerts").count('data-action="try-now"') == 1
    board.act("dags/payroll/unsilence")
    assert try_now(board, "payroll").is_success


def test_the_loop_does_not_take_the_attempt_whose_outcome_a_person_waits_for(board, receiver, monkeypatch):
    def after_a_pass_of_the_loop(queued, now):
        send_due(now)
        assert receiver.posts == []
        send_at_once(queued, now)

    receiver.answer("ops", 200)
    monkeypatch.setattr(actions, "send_at_once", after_a_pass_of_the_loop)
    assert try_now(board, "payroll").json()["message"] == "ops accepted it."


@pytest.mark.parametrize(("user", "refusal", "buttons"), [("viewer", 403, 0), ("limited", 404, 1)])
def test_try_now_takes_the_right_to_edit_the_dag(board, user, refusal, buttons):
    assert (try_now(board, "payroll", user).status_code, board.logged("action.try_now")) == (refusal, [])
    assert board.page("alerts", user).count('data-action="try-now"') == buttons


@pytest.mark.parametrize(("hit", "refusal"), [(["payroll"], 404), (["payroll", "open_orders"], 403)])
def test_a_connections_alert_and_silence_show_only_to_those_whom_it_concerns(board, hit, refusal):
    failures = [task_failed("00:00", BUG, dag_id=name, connection="lake", details={"alerts": None}) for name in hit]
    raise_alerts(board, *failures, breaker("opened", "00:00", "connection:lake"))
    assert try_now(board, "lake", "limited").status_code == refusal
    board.report(
        dag_event("action.silenced", "00:00", {"until": new_york("09:00").isoformat()}, dag_id=None, connection="lake")
    )
    assert "lake" in board.page("alerts")
    shown = [bool(alert_about(board, "lake", "limited")), bool(board.get("silences", "limited")["silences"])]
    assert shown == [refusal == 403] * 2
