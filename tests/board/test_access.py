"""Who may see what, and who may act."""

import csv
import io
import re

import pytest
from airflow.sdk import DAG
from fastapi import routing

from airflow_provider_healthcheck import land
from airflow_provider_healthcheck.board.app import create_app
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.events.model import Event
from tests.support.board import HTML, subject_of
from tests.support.feeds import SLOT, claims, event, looked, new_york
from tests.support.in_process import register_dag
from tests.support.slot_runs import add_run

DENIED = Diagnosis(kind="blocker", cause="permission", advice="Grant it.")
RECOVERY = {"slot": SLOT.isoformat(), "control": "arrival", "reason": "Known outage"}


@pytest.fixture
def feeds(board):
    """Two breached feeds, of which the user "limited" may see one."""
    board.deploy(
        claims(name="open_orders", domain="Sales"), claims(name="payroll", domain="People", source_system="Hr")
    )
    board.at("00:00", "11:00")
    return board


def every_route():
    # Older versions of FastAPI keep every route in one flat list.
    for route in getattr(routing, "iter_route_contexts", list)(create_app(None).routes):
        yield from ((method, re.sub(r"\{[^}]*}", "x", route.path)[1:]) for method in route.methods)


def test_every_route_refuses_a_caller_who_is_not_signed_in(board):
    routes = list(every_route())
    assert {("GET", ""), ("GET", "openapi.json"), ("GET", "static/x/x"), ("POST", "api/v1/feeds/x/recover")} < set(
        routes
    )
    for method, path in routes:
        assert board.request(method, path, user=None).status_code == 401, path
        forged = board.request(method, path, user=None, headers={"Authorization": "Bearer forged"})
        assert forged.status_code == 403, path


@pytest.mark.parametrize("path", ["docs", "redoc"])
def test_the_framework_serves_no_open_pages_of_its_own(board, path):
    assert board.request("GET", path, user=None).status_code == 404


def test_a_person_who_is_not_signed_in_is_shown_the_way(board):
    reply = board.request("GET", "", user=None, headers=HTML)
    assert (reply.status_code, '<a href="/airflow/">Sign in to Airflow</a>' in reply.text) == (401, True)


def test_a_user_sees_only_their_dags_in_lists_totals_filters_and_exports(feeds):
    overview = feeds.get("feeds", "limited")
    assert [feed["name"] for feed in overview["feeds"]] == ["open_orders"]
    assert (overview["totals"]["feeds"], overview["totals"]["by_health"]["at_risk"]) == (1, 1)
    assert (overview["domains"], overview["source_systems"]) == (["Sales"], [])
    for path in ("", "events", "api/v1/events", "api/v1/events.csv"):
        text = feeds.page(path, "limited")
        assert ("open_orders" in text, "payroll" in text) == (True, False), path
        assert "payroll" in feeds.page(path, "viewer"), path
    assert feeds.get("events", "limited", dag_id="payroll")["events"] == []


def test_the_log_does_not_give_away_a_hidden_feeds_zone(feeds):
    hidden, absent = (feeds.page("events", "limited", feed=name, slot=SLOT) for name in ("payroll", "nothing"))
    assert hidden.replace("payroll", "nothing") == absent


@pytest.mark.parametrize("path", ["feeds/{}", "api/v1/feeds/{}", "dags/{}", "cards/{}/arrival?slot=2027-01-05T11:30Z"])
def test_a_hidden_feed_looks_like_one_that_does_not_exist(feeds, path):
    assert feeds.request("GET", path.format("open_orders"), "limited").status_code == 200
    hidden, absent = (feeds.request("GET", path.format(name), "limited") for name in ("payroll", "nothing"))
    assert (hidden.status_code, hidden.text.replace("payroll", "nothing")) == (404, absent.text)


def test_events_of_no_dag_are_for_those_who_may_read_the_whole_audit_log(board):
    board.report(Event(at=new_york("00:00"), kind="job.ended", connection="warehouse"))
    assert [len(board.get("events", user)["events"]) for user in ("admin", "limited")] == [1, 0]


@pytest.mark.parametrize(("user", "refusal"), [("viewer", 403), ("limited", 404)])
def test_acting_takes_the_right_to_edit_the_dag(feeds, user, refusal):
    posts = [path for method, path in every_route() if method == "POST" and re.match("api/v1/(feeds|dags)/", path)]
    assert len(posts) >= 3
    for path in posts:
        assert feeds.request("POST", path.replace("/x/", "/payroll/"), user, json=RECOVERY).status_code == refusal, path
    assert feeds.logged("action.recovered") == []


def test_a_viewer_is_told_why_there_are_no_buttons(feeds):
    viewers, editors = (feeds.page("cards/payroll/arrival", user, slot=SLOT) for user in ("viewer", "editor"))
    assert ("data-action" in viewers, "the right to edit the DAG payroll" in viewers) == (False, True)
    assert "Mark as Recovered" in editors


def test_running_tasks_again_also_takes_the_right_to_clear_them(board):
    with DAG("guarded", is_paused_upon_creation=False) as dag:
        land(claims(name="guarded"), task_id="land")
    register_dag(dag)
    board.at("00:00", "11:00")
    add_run(board.session, "guarded", "2027-01-05", land="failed")
    board.deliver(claims(name="guarded"), outcome="failed")
    for user, offered in [("admin", True), ("editor", False)]:
        card = board.page("cards/guarded/structure", user, slot=SLOT)
        assert ('data-action="check-again"' in card, 'data-offers="continue"' in card) == (offered, offered)
        assert ("you need the right to clear the tasks" in card) != offered
    assert board.act("feeds/guarded/check-again", slot=SLOT).status_code == 403
    assert board.act("feeds/guarded/load-correction", slot=SLOT).status_code == 403
    assert board.act("feeds/guarded/accept", slot=SLOT, check_again=True).status_code == 403
    assert board.act("feeds/guarded/recover", **RECOVERY, continue_run=True).status_code == 403
    assert board.act("feeds/guarded/recover", **RECOVERY | {"control": "structure"}).status_code == 200


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Authorization": "Basic eDp5"}, 403),
        ({"Authorization": "Bearer  ", "Sec-Fetch-Site": "cross-site"}, 403),
        ({"X-Requested-With": "healthcheck", "Sec-Fetch-Site": "cross-site"}, 403),
        ({"X-Requested-With": "healthcheck", "Sec-Fetch-Site": "same-site"}, 403),
        ({"X-Requested-With": "healthcheck", "Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_the_cookie_acts_only_for_the_board_itself(feeds, headers, status):
    headers = headers | {"Cookie": f"_token={feeds.token('editor')}"}
    reply = feeds.request("POST", "api/v1/feeds/payroll/recover", None, headers, json=RECOVERY)
    assert (reply.status_code, len(feeds.logged("action.recovered"))) == (status, status == 200)


def test_error_text_is_only_for_those_who_may_read_task_logs(feeds):
    subject = subject_of(claims(name="payroll"))
    feeds.report(
        looked("10:59", "unchecked", subject | {"error": "AccessDenied on the key"}, diagnosis=DENIED),
        event("task.failed", "10:59", task_id="land", error="AccessDenied on the key", diagnosis=DENIED, **subject),
    )
    for path in ("events", "api/v1/events", "api/v1/events.csv", "dags/payroll", "feeds/payroll"):
        assert "AccessDenied" in feeds.page(path, "editor"), path
        assert "AccessDenied" not in feeds.page(path, "viewer"), path
    assert "AccessDenied" not in feeds.page("cards/payroll/arrival", "viewer", slot=SLOT)
    assert "AccessDenied" not in feeds.page("api/v1/feeds/payroll", "viewer")
    exported = csv.DictReader(io.StringIO(feeds.page("api/v1/events.csv", "viewer", kind="task.failed")))
    assert [(row["cause"], "task logs" in row["error"]) for row in exported] == [("permission", True)]


def test_assets_come_only_from_their_own_folder(board):
    assert board.request("GET", "static/any/board.js").headers["Content-Type"].startswith("text/javascript")
    assert board.request("GET", "static/any/%2E%2E").status_code == 404
    assert board.request("GET", "static/any/..%2Fapp.py").status_code == 404
