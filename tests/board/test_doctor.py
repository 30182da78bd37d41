"""The doctor's checks, for those who have no shell."""

import re
from html import unescape

from airflow_provider_healthcheck import Alerts
from airflow_provider_healthcheck._airflow.contracts import LIMITS
from tests.support.board import HTML
from tests.support.feeds import claims
from tests.support.receiver import Receiver


def problems(board):
    return {check["name"]: check["detail"] for check in board.get("doctor")["checks"] if not check["ok"]}


def test_it_shows_what_is_wrong_and_sends_a_test_only_when_asked(board, connection, monkeypatch):
    monkeypatch.setenv("AIRFLOW__HEALTHCHECK__RETENTION", "7d")
    board.deploy(claims(alerts=Alerts(default="chat", schema="nowhere")))
    board.at("00:00")
    with Receiver() as receiver:
        connection("chat", receiver.connection)
        assert problems(board).keys() == {"route nowhere", "event log"}
        page = board.page("doctor")
        assert ("there is no such connection" in page, "must be 90d or more" in page) == (True, True)
        assert (page.count('data-action="test-alert"'), receiver.requests) == (1, [])
        replies = [board.act("doctor/test-alert", "admin", channel=name) for name in ("chat", "nowhere", "unused")]
    assert ([reply.status_code for reply in replies], len(receiver.requests)) == ([200, 424, 404], 1)


def test_only_what_was_checked_and_passed_is_green(board, connection, monkeypatch):
    monkeypatch.setitem(LIMITS, "drains", "There are none.")
    connection("landing", {"conn_type": "aws"})
    connection("chat", {"conn_type": "http", "host": "127.0.0.1"})
    board.deploy(claims(conn_id="landing", alerts=Alerts(default="chat")))
    board.at("00:00")
    rows = re.findall(r'<th scope="row"[^>]*>(.*?)</th>\s*<td><span class="badge tone-(\w+)', board.page("doctor"))
    tones = {unescape(name): tone for name, tone in rows}
    names = ("tables", "Airflow's drains", "connection landing", "route chat")
    assert [tones[name] for name in names] == ["good", "idle", "idle", "idle"]


def test_it_is_only_for_those_who_may_see_everything(board, monkeypatch):
    board.deploy(claims())
    assert [">Doctor<" in board.page("", user) for user in ("admin", "editor")] == [True, False]
    for user in ("editor", "viewer", "limited"):
        replies = [board.request("GET", path, user, HTML) for path in ("doctor", "api/v1/doctor")]
        replies.append(board.act("doctor/test-alert", user, channel="chat"))
        assert [reply.status_code for reply in replies] == [403] * 3
    monkeypatch.setattr(board.auth_manager, "get_authorized_dag_ids", lambda **_: set())
    assert board.request("GET", "api/v1/doctor").status_code == 403
