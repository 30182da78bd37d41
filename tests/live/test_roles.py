"""FAB roles for a single DAG, and alerts, on two API servers and PostgreSQL. The stories run in order.

The users may reach only the DAG "orders". Everything else has "payroll" in its name.
"""

import re
from datetime import UTC, datetime, timedelta
from functools import cache
from types import SimpleNamespace

import pytest
from fastapi import routing
from playwright.sync_api import expect

from airflow_provider_healthcheck.board.app import create_app
from airflow_provider_healthcheck.server.db.tables import alert_table
from tests.support.browser import PHONE, open_in_airflow, serious_axe_findings
from tests.support.fab import running_fab_airflow
from tests.support.in_process import EXAMPLE_DAGS
from tests.support.receivers import Receiver

DAGS = """
    from pathlib import Path
    from airflow.sdk import DAG, task
    from airflow_provider_healthcheck import Alerts, BlockerError, CircuitBreaker, Feed, Guardrails
    from airflow_provider_healthcheck import feed_dag, land, protect

    def feed(name):
        return Feed(
            name=name, domain=name, source_system=name,
            source="{folder}/" + name + "_*.csv", schedule="{cron}", start="{start}",
            arrival=dict(within="2h", not_before="1h", settle="0s"), alerts=Alerts(default=name + "_hook"),
            schema=dict(columns=dict(id="int")), error_view=dict(path="{folder}/bad_" + name, max_bad=5),
        )

    def load(dag):
        if not Path("{folder}", dag.dag_id + ".fixed").exists():
            raise BlockerError("The password was rejected.", cause="auth")

    orders = feed("orders")
    with feed_dag(orders, breaker=CircuitBreaker(failures=1)):
        land(orders) >> task(load)()

    payroll = feed("payroll")
    with feed_dag(payroll):
        land(payroll)

    with DAG("payroll_sync") as sync:
        task(load)()
    protect(sync, guardrails=Guardrails(connections=["payroll_db"]), failures=1, alerts=Alerts(default="payroll_hook"))
"""
SLOT = (datetime.now(UTC) - timedelta(minutes=2)).replace(second=0, microsecond=0)
TOMORROW = (SLOT + timedelta(days=1)).isoformat()
USERS = ("reader", "owner", "publisher")
STOPPED, BLOCKED = "orders is stopped by its breaker", "Connection payroll_db is blocked by its breaker"


@pytest.fixture(scope="module")
def live(postgres, tmp_path_factory):
    pytest.importorskip("airflow.providers.fab")
    with running_fab_airflow(tmp_path_factory.mktemp("fab"), postgres.url(postgres.create_database())) as airflow:
        yield airflow


@pytest.fixture(scope="module", autouse=True)
def world(live, tmp_path_factory):
    """The hidden DAGs have an open breaker of each kind, quarantined rows, failing alerts and silences."""
    folder = tmp_path_factory.mktemp("landing")
    for name in ("orders", "payroll"):
        (folder / f"{name}_1.csv").write_text("id\n1\nnone\n")
    with Receiver() as receiver:
        for name in ("orders_hook", "payroll_hook"):
            live.add_connection(name, receiver.connection(name))
            refuse(receiver, name)
        act(live, "setup/feeds", feed=draft(live, "payroll_form"), reason=None)
        live.deploy("published_feeds", (EXAMPLE_DAGS / "published_feeds.py").read_text())
        source = DAGS.format(folder=folder, cron=f"{SLOT.minute} {SLOT.hour} * * *", start=SLOT.date())
        live.deploy("roles", source, "orders", "payroll", "payroll_sync", "payroll_form")
        live.set_paused("payroll", False)
        live.trigger("payroll_sync")
        live.run("sync-perm", "--include-dags")
        read = ["Website", "Plugins", "DAG:orders", "DAG Runs", "Task Instances"]
        edit = ["DAG:orders", "DAG Runs", "Task Instances"]
        live.add_user("reader", can_read=read)
        live.add_user("owner", can_read=[*read, "Task Logs"], can_edit=edit, can_create=["DAG Runs"])
        live.add_user("publisher", can_read=read, can_edit=[*edit, "Variables"])
        live.wait(lambda: alerts(live).get(BLOCKED, {}).get("state") == "failing", "the hidden alert to fail")
        live.wait(lambda: get(live, "backlogs")["outstanding"], "the hidden quarantine")
        for subject in ("feeds/payroll", "breakers/connection:payroll_db"):
            act(live, f"{subject}/silence", until=TOMORROW)
        yield SimpleNamespace(folder=folder, receiver=receiver)


def refuse(receiver, name):
    """Within a test, only Try now makes another attempt."""
    receiver.answer(name, 503, {"Retry-After": 900})


def draft(live, name):
    return {"name": name, "source": f"{live.home}/wizard_inbox/a.csv", "schedule": "0 6 * * *"}


def get(live, path, user="admin", server=1):
    return live.client(user).get(f"{live.boards[server]}/api/v1/{path}").raise_for_status().json()


def act(live, path, user="admin", server=0, **body):
    body = {key: value for key, value in ({"reason": "Agreed"} | body).items() if value}
    reply = live.client(user).post(f"{live.boards[server]}/api/v1/{path}", json=body)
    assert reply.is_success, reply.text
    return reply.json()


def alerts(live, user="admin"):
    return {alert["title"]: alert for alert in get(live, "alerts", user)["alerts"]}


@pytest.fixture
def page(new_page):
    page = new_page("owner")
    yield page
    assert page.errors == []


def submit(board, title):
    dialog = board.get_by_role("dialog", name=title)
    dialog.get_by_label("Reason").fill("Ticket 42")
    dialog.get_by_role("button", name=title).click()
    return dialog


def test_a_feed_silenced_on_one_server_is_silent_on_both_though_its_load_fails_and_its_breaker_opens(live, world, page):
    board = open_in_airflow(page, live, "feeds/orders")
    board.get_by_role("button", name="Silence…").click()
    expect(board.get_by_text("or about its DAG's failures and breaker.")).to_be_visible()
    expect(board.get_by_text("Not covered:").filter(visible=True)).to_have_count(1)
    board.get_by_label("Until").fill("2020-01-01T00:00")
    expect(submit(board, "Silence alerts").get_by_role("alert")).to_contain_text("has already passed")
    page.screenshot(path=live.home / "silence.png")
    board.get_by_role("button", name="1 day").click()
    submit(board, "Silence alerts")
    expect(board.locator("#toast")).to_contain_text("orders and its DAG are silenced")
    assert [(s["name"], s["actor"]) for s in get(live, "silences", "reader")["silences"]] == [("orders", "owner")]

    live.set_paused("orders", False)
    live.wait(lambda: alerts(live).get(STOPPED, {}).get("detail") == "It is silenced.", "the alert to be held")
    assert {alert["attempts"] for alert in alerts(live, "owner").values()} == {0}


def test_ending_the_silence_on_the_other_server_lets_the_alert_go_and_reads_as_an_end(live, page):
    page.goto(f"{live.boards[1]}/dags/orders")
    page.screenshot(path=live.home / "dag.png", full_page=True)
    page.get_by_role("button", name="End silence").first.click()
    submit(page, "End silence")
    live.wait(lambda: alerts(live)[STOPPED]["state"] == "failing", "the first attempt")
    page.goto(f"{live.boards[0]}/events")
    expect(page.get_by_role("row").filter(has_text="action.unsilenced")).to_contain_text("Ended the silence. Ticket 42")
    expect(page.get_by_role("row").filter(has_text="action.silenced")).to_contain_text("Silenced until")
    page.screenshot(path=live.home / "events.png")


@cache
def routes():
    """Every route of the app, with the keys that its body requires."""
    app = create_app(None)
    described = app.openapi()

    def keys(route, method):
        body = described["paths"].get(route.path_format, {}).get(method.lower(), {}).get("requestBody")
        model = body and body["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
        return described["components"]["schemas"][model].get("required", []) if model else []

    # Older versions of FastAPI keep every route in one flat list.
    routes = getattr(routing, "iter_route_contexts", list)(app.routes)
    found = [route for route in routes if not route.path.startswith("/static/")]
    return [(method, route.path_format, keys(route, method)) for route in found for method in route.methods]


def subject(live, name, dag_id=None, key=None, alert=None):
    """What fills a route's path and body. A route that takes anything else fails these tests until it is added."""
    backlogs = [backlog["id"] for backlog in get(live, "backlogs")["outstanding"] if backlog["feed"] == name]
    return {
        "name": name,
        "dag_id": dag_id or name,
        "key": key or f"dag:{dag_id or name}",
        "alert_id": alerts(live)[alert]["id"] if alert else name,
        "ids": backlogs or [name],
        "runs": [run["key"] for run in get(live, f"breakers/{key}/runs")["runs"]] if key else [name],
        "control": "arrival",
        "slot": SLOT.isoformat(),
        "until": TOMORROW,
        "reason": "Trying",
        "feed": draft(live, name),
        "channel": "wizard_email",
        "version": 1,
        "based_on": 1,
    }


def call(live, user, route, values, server=1):
    method, path, keys = route
    params = {"slot": values["slot"]} if re.match("/cards/|/api/v1/(dependants|deliveries|evidence)", path) else None
    params = {"feed": values["name"]} if path.endswith("/report.html") else params
    body = None if method == "GET" else {key: values[key] for key in keys}
    url = live.boards[server] + path.format(**values)
    return live.client(user).request(method, url, params=params, json=body, headers={"Accept": "text/html"})


def acts_of_people(live):
    return [event.id for event in live.events() if event.actor in USERS]


def hidden_subjects(live):
    return [
        subject(live, "payroll", "payroll_sync", alert="payroll_sync is stopped by its breaker"),
        subject(live, "payroll_form", key="connection:payroll_db", alert=BLOCKED),
    ]


@pytest.mark.parametrize("user", USERS)
def test_no_page_or_route_tells_of_another_dag(live, user):
    own = subject(live, "orders", alert=STOPPED)
    for server, route in enumerate(route for route in routes() if route[0] == "GET"):
        reply = call(live, user, route, own, server % 2)
        # The doctor's checks are about the whole installation.
        expected = 403 if "/doctor" in route[1] or (route[1] == "/setup/new" and user != "publisher") else 200
        assert (reply.status_code, re.findall(".{0,60}payroll.{0,60}", reply.text)) == (expected, []), route


def test_those_same_routes_tell_an_administrator(live):
    lists = [route for route in routes() if route[0] == "GET" and "{" not in route[1]]
    silent = {route[1] for route in lists if "payroll" not in call(live, "admin", route, {"name": "payroll"}).text}
    about_no_dag = {"/api/v1/monitor", "/api/v1/setup/feed-schema", "/setup/new", "/openapi.json"}
    assert silent <= about_no_dag | {"/api/v1/waits", "/waits"}  # Nothing here waits for a feed.


@pytest.mark.parametrize("user", USERS)
def test_what_belongs_to_another_dag_answers_as_if_it_did_not_exist_and_nothing_changes(live, user):
    before, absent = acts_of_people(live), subject(live, "nothing")
    named = [route for route in routes() if "{" in route[1] or (route[0] != "GET" and "/setup/" not in route[1])]
    for hidden in hidden_subjects(live):
        for route in named:
            status = call(live, user, route, hidden).status_code
            assert status in (403, 404), route
            assert status == call(live, user, route, absent).status_code, route
        assert all(call(live, "admin", r, hidden).is_success for r in named if r[1].endswith("/feeds/{name}"))
    assert acts_of_people(live) == before


def test_someone_who_may_only_read_the_dag_can_take_no_action_and_is_offered_none(live):
    before, own = acts_of_people(live), subject(live, "orders", alert=STOPPED)
    for route in routes():
        reply = call(live, "reader", route, own)
        assert "data-action=" not in reply.text if route[0] == "GET" else reply.status_code == 403, route
    assert acts_of_people(live) == before


def test_the_right_to_edit_variables_publishes_no_feed_for_another_dag(live):
    for name, based_on in [("payroll_form", 1), ("payroll", 0), ("brand_new", 0)]:
        body = {"feed": draft(live, name), "based_on": based_on}
        assert live.client("publisher").post(f"{live.boards[1]}/api/v1/setup/feeds", json=body).is_client_error
    assert len(live.events(kind="feed.published")) == 1


def test_try_now_sends_a_late_alert_that_says_it_is_over_and_then_its_recovery(live, world, page):
    (world.folder / "orders.fixed").touch()
    act(live, "breakers/dag:orders/reset", "owner", server=1)
    live.clear("orders", live.runs("orders")[0]["dag_run_id"], "load")
    live.wait(lambda: "Recovered: DAG orders" in alerts(live), "the recovery")
    with live.engine.begin() as database:
        database.execute(alert_table.update().values(created_at=datetime.now(UTC) - timedelta(minutes=20)))

    board = open_in_airflow(page, live, "alerts")
    expect(board.get_by_role("row", name="Recovered: DAG orders")).to_contain_text("follows an earlier message")
    page.screenshot(path=live.home / "failing.png")
    board.get_by_role("button", name="Try now").click()
    expect(submit(board, "Try now").get_by_role("alert")).to_contain_text("still not delivered")
    page.screenshot(path=live.home / "refused.png")
    world.receiver.answer("orders_hook", 200)
    submit(board, "Try now")
    expect(board.locator("#toast")).to_have_text("orders_hook accepted it.")
    live.wait(lambda: {alert["state"] for alert in alerts(live, "owner").values()} == {"sent"}, "the recovery")
    assert world.receiver.titles("orders_hook") == [f"Already over: {STOPPED}", "Recovered: DAG orders"]
    assert "Sent late" in world.receiver.bodies("orders_hook")[0]["facts"]


def test_the_alerts_page_is_accessible_and_fits_a_phone(live, new_page):
    page = new_page("admin", viewport=PHONE)
    page.goto(f"{live.boards[1]}/alerts")
    expect(page.get_by_role("button", name="Try now")).to_have_count(1)
    page.screenshot(path=live.home / "phone.png", full_page=True)
    assert serious_axe_findings(page) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_blocked_connection_is_answered_once_by_its_own_name(live, world):
    world.receiver.answer("payroll_hook", 200)
    act(live, "breakers/connection:payroll_db/unsilence", server=1)
    act(live, f"alerts/{alerts(live)[BLOCKED]['id']}/try-now", server=1)
    live.wait(lambda: len(world.receiver.titles("payroll_hook")) == 2, "the channel's other alert")
    (world.folder / "payroll_sync.fixed").touch()
    for key in ("connection:payroll_db", "dag:payroll_sync"):
        act(live, f"breakers/{key}/reset")
    live.trigger("payroll_sync")
    live.wait(lambda: len(world.receiver.titles("payroll_hook")) >= 4, "both recoveries")
    live.wait(lambda: {alert["state"] for alert in alerts(live).values()} == {"sent"}, "the send queue to empty")
    assert sorted(world.receiver.titles("payroll_hook")) == [
        BLOCKED,
        "Recovered: DAG payroll_sync",
        "Recovered: connection payroll_db",
        "payroll_sync is stopped by its breaker",
    ]
    identifiers = [post.body["id"] for post in world.receiver.posts]
    assert len(identifiers) == len(set(identifiers))


def test_a_test_alert_that_fails_looks_like_a_failure(live, new_page):
    page = new_page("publisher")
    page.goto(f"{live.boards[1]}/setup/new")
    page.locator("#steps").get_by_role("button", name="Alerts").click()
    page.get_by_label("Schema", exact=True).select_option("wizard_email")
    page.get_by_role("button", name="Send a test to the schema route").click()
    expect(page.locator("[role=status].tone-bad")).to_contain_text("The test failed. wizard_email did not accept")
    page.screenshot(path=live.home / "wizard.png", full_page=True)


def test_no_action_on_their_own_dag_is_refused_to_its_owner_for_want_of_a_right(live):
    own = subject(live, "orders", alert=STOPPED)
    for route in routes():
        if route[0] != "GET" and "/setup/" not in route[1] and "/doctor/" not in route[1]:
            assert call(live, "owner", route, own).status_code in (200, 409), route
