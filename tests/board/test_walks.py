"""What an operator does on the board, in Chromium, inside a real Airflow that is served under a sub-path."""

import json
import os
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, open_in_airflow, serious_axe_findings

DAGS = """
from airflow.sdk import DAG, task
from airflow_provider_healthcheck import BlockerError, CircuitBreaker, Feed, land, protect

def walk(name, start="{today}", paused=False, **controls):
    feed = Feed(
        name=name, domain="Walks", source="{folder}/" + name + "_{{{{ ds_nodash }}}}.csv",
        schedule="{cron}", start=start,
        arrival=dict(within="30m", grace="15m", missing_after="20h", settle="0s"), **controls,
    )
    with DAG(name, is_paused_upon_creation=paused) as globals()[name]:
        land(feed, task_id="land") >> task(lambda: None, task_id="load")()

walk("walk_parked", paused=True)
walk("walk_overdue")
walk("walk_zoned", start="{first_day}")
walk("walk_widened", schema=dict(columns=dict(id="int")))
walk("walk_thin", completeness=dict(stage="landing", min_rows=100))
walk("walk_empty")

with DAG("walk_blocked", schedule="@once", is_paused_upon_creation=False) as blocked:
    @task
    def sign_in():
        raise BlockerError("The password was rejected.")
    sign_in()
protect(blocked, breaker=CircuitBreaker(failures=1))
"""
FEEDS = ["walk_parked", "walk_overdue", "walk_zoned", "walk_widened", "walk_thin", "walk_empty"]
SLOT = (datetime.now(UTC) - timedelta(hours=7)).replace(second=0, microsecond=0)
DAY = timedelta(days=1)
MARKUP = "<img src=x onerror=alert(1)>"


def deliver(folder, name, text, slot=SLOT, after=timedelta(minutes=10)):
    file = folder / f"{name}_{slot:%Y%m%d}.csv"
    file.write_text(text)
    os.utime(file, ((slot + after).timestamp(),) * 2)
    return name, slot


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("landing")


@pytest.fixture(scope="module", autouse=True)
def runs(live, folder):
    """The id of each feed's latest run, once the board has the results of all."""
    delivered = [
        *(deliver(folder, "walk_zoned", "id\n1\n", SLOT - days * DAY, timedelta(hours=5.5)) for days in (2, 1, 0)),
        deliver(folder, "walk_widened", f"id,region{MARKUP}\n1,north\n"),
        deliver(folder, "walk_thin", "id\n1\n"),
        deliver(folder, "walk_empty", "id\n"),
    ]
    days = {"today": f"{SLOT:%Y-%m-%d}", "first_day": f"{SLOT - 2 * DAY:%Y-%m-%d}"}
    live.deploy("walks", DAGS.format(folder=folder, cron=f"{SLOT.minute} {SLOT.hour} * * *", **days), *FEEDS)
    started = [(name, live.trigger(name, conf={"slot": slot.isoformat()})) for name, slot in delivered]
    for name, run_id in started:
        live.wait_for_run(name, run_id)

    def statuses():
        listed = live.client().get("/healthcheck/api/v1/feeds", params={"domain": "Walks"}).json()
        return [feed["status"] for feed in sorted(listed["feeds"], key=lambda feed: FEEDS.index(feed["name"]))]

    expected = ["not_applicable", "breached", "recovered", "acceptable_drift", "failed", "failed"]
    live.wait(lambda: statuses() == expected, "every feed's status")
    live.wait(lambda: live.api("GET", "/dags/walk_blocked")["is_paused"], "the breaker")
    return dict(started)


@pytest.fixture
def page(new_page):
    page = new_page("editor")
    yield page
    assert page.errors == []


def cell(board, control, feed):
    return board.get_by_role("button", name=f"{control} of {feed}:").first


def act(board, name, reason):
    board.get_by_role("button", name=name).first.click()
    dialog = board.locator("dialog[open]")
    dialog.get_by_label("Reason").fill(reason)
    dialog.get_by_role("button", name=name.removesuffix("…")).click()
    expect(dialog).to_have_count(0)


@pytest.mark.parametrize("options", [{"color_scheme": "light"}, {"color_scheme": "dark"}, {"viewport": PHONE}], ids=str)
def test_no_page_has_a_serious_accessibility_finding_or_scrolls_sideways(live, new_page, options):
    page = new_page(**options)
    for path in [
        "events?feed=walk_thin",
        "feeds/walk_thin",
        "dags/walk_blocked",
        "breakers",
        "backlogs",
        "alerts",
        "?q=walk_",
    ]:
        page.goto(f"{live.url}/healthcheck/{path}")
        assert serious_axe_findings(page) == [], path
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
    cell(page, "Arrival", "walk_zoned").click()
    expect(page.locator("#card")).to_contain_text("Found")
    assert serious_axe_findings(page) == []
    page.goto(f"{live.url}/healthcheck/feeds/walk_widened")
    page.get_by_role("button", name="Silence…").click()
    assert (serious_axe_findings(page), page.errors) == ([], [])


def test_read_why_a_feed_is_not_applicable(live, page):
    page.goto(live.url + "/")
    page.get_by_role("link", name="Feeds", exact=True).click()
    board = page.frame_locator("iframe")
    board.get_by_label("Search").fill("walk_")
    board.get_by_label("Search").press("Enter")
    expect(page).to_have_url(re.compile(r"/healthcheck/\?q=walk_$"))
    cell(board, "Schema", "walk_overdue").hover()
    expect(board.locator("#card")).to_contain_text("The feed declared no schema control for this slot.")
    board.get_by_role("link", name=re.compile("^Not Applicable")).click()
    expect(page).to_have_url(re.compile("status=not_applicable"))
    page.reload()
    expect(board.locator(".matrix tbody tr")).to_have_text([re.compile("walk_parked, has never been unpaused")])


def test_find_a_time_zone_mismatch_by_keyboard_and_open_the_tasks_log(live, page):
    board = open_in_airflow(page, live, "?q=walk_zoned")
    arrival, card = cell(board, "Arrival", "walk_zoned"), board.locator("#card")
    arrival.press("Enter")
    expect(card).to_be_focused()
    expect(card).to_contain_text("each came about 5 hours after the due time, which is read in UTC")
    page.keyboard.press("Escape")
    expect(card).to_be_hidden()
    expect(arrival).to_be_focused()
    page.keyboard.press("Enter")
    card.get_by_role("link", name="Task log").press("Enter")
    expect(page).to_have_url(re.compile(r"/airflow/dags/walk_zoned/runs/[^/]+/tasks/land\?"))
    expect(page.get_by_text("This run serves the").first).to_be_visible()


def test_review_and_accept_a_new_column(live, page):
    board = open_in_airflow(page, live, "?q=walk_widened")
    cell(board, "Schema", "walk_widened").click()
    expect(board.locator("#card .changes")).to_have_text(re.compile(rf"Added\s*region{re.escape(MARKUP)}\s*string"))
    act(board, "Accept schema change", "The vendor announced it")
    expect(board.get_by_role("status")).to_contain_text("The edit to make: add 'region")
    board.get_by_role("link", name="walk_widened", exact=True).click()
    expect(board.locator(".timeline > li").first).to_contain_text(re.compile("Accepted by editor.*announced it", re.S))
    expect(board.locator("img")).to_have_count(0)


def test_mark_a_breach_recovered_on_a_phone_and_see_the_name_and_reason(live, new_page):
    board = open_in_airflow(new_page("editor", viewport=PHONE, has_touch=True), live, "?q=walk_overdue")
    cell(board, "Arrival", "walk_overdue").tap()
    board.get_by_role("button", name="Mark as Recovered").tap()
    dialog = board.locator("dialog[open]")
    dialog.get_by_label("Reason").fill(" ")
    dialog.get_by_role("button", name="Mark as Recovered").tap()
    expect(dialog.get_by_role("alert")).to_contain_text("Give a reason")
    dialog.get_by_label("Reason").fill(f"Holiday at the vendor {MARKUP}")
    dialog.get_by_role("button", name="Mark as Recovered").tap()
    expect(cell(board, "Arrival", "walk_overdue")).to_contain_text("Recovered")
    cell(board, "Arrival", "walk_overdue").tap()
    expect(board.locator("#card [data-note]")).to_have_text(
        re.compile(f"editor, .*Holiday at the vendor {re.escape(MARKUP)}")
    )


def test_let_a_run_continue_and_check_another_again(live, page, runs, folder):
    board = open_in_airflow(page, live, "feeds/walk_thin")
    act(board, "Mark as Recovered", "A quiet day")
    act(board, "Let the run continue", "The load is still wanted")
    deliver(folder, "walk_empty", "id\n1\n")
    board.get_by_role("link", name="Feeds", exact=True).click()
    cell(board, "Structure", "walk_empty").click()
    act(board, "Check again", "They sent it again")
    # Nothing is clicked or reloaded: the page follows the run by itself.
    expect(cell(board, "Structure", "walk_empty")).to_contain_text("Recovered")
    assert [live.wait_for_run(name, runs[name]) for name in ("walk_thin", "walk_empty")] == ["success"] * 2


def test_silence_and_reset_a_breaker_from_the_dags_health_tab(live, page):
    page.goto(f"{live.url}/dags/walk_blocked")
    page.get_by_role("link", name="Health", exact=True).click()
    tab = page.frame_locator("iframe")
    breaker = tab.get_by_role("region", name="Breaker of DAG walk_blocked")
    expect(breaker).to_contain_text(re.compile("Open.*Log of sign_in.*BlockerError.*Blocker", re.S))
    act(tab, "Silence…", "Waiting for the new password")
    expect(tab.get_by_text("Alerts are silenced until")).to_be_visible()
    act(tab, "Reset breaker", "The password is renewed")
    expect(breaker).to_contain_text("Closed")
    assert not live.api("GET", "/dags/walk_blocked")["is_paused"]
    assert [event.actor for event in live.events(kind="breaker.closed", dag_id="walk_blocked")] == ["editor"]


def test_the_board_follows_airflows_theme_and_exports_the_log(live, page):
    board = open_in_airflow(page, live, "events?feed=walk_zoned")
    expect(board.locator("html")).to_have_attribute("data-theme", "light")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_class(re.compile("dark"))
    expect(board.locator("html")).to_have_attribute("data-theme", "dark")
    board.get_by_label("Event", exact=True).select_option("check.finished")
    expect(page).to_have_url(re.compile("kind=check.finished"))
    with page.expect_download() as download:
        board.get_by_role("link", name="Export CSV").click()
    assert [line.split(",")[1:3] for line in download.value.path().read_text().splitlines()[1:]] == [
        ['"check.finished"', '"walk_zoned"']
    ] * 6  # Structure and content, in three slots.


@pytest.mark.parametrize("answer", [{"status": 401}, {"status": 200, "body": "<h1>A proxy asks you to sign in</h1>"}])
def test_a_page_that_cannot_refresh_stops_looking_healthy_until_it_can(live, page, answer):
    page.clock.install()
    page.goto(f"{live.url}/healthcheck/?q=walk_zoned")
    passed = cell(page, "Structure", "walk_zoned").locator("svg")
    green = passed.evaluate("icon => getComputedStyle(icon).color")
    page.route("**/healthcheck/?q=*", lambda route: route.fulfill(**answer))
    page.clock.fast_forward(11_000)
    expect(page.get_by_text("This page is out of date.")).to_be_visible()
    expect(passed).not_to_have_css("color", green)
    page.unroute_all()
    page.clock.fast_forward(11_000)
    expect(passed).to_have_css("color", green)


def test_an_open_card_follows_the_page(live, page):
    page.clock.install()
    page.goto(f"{live.url}/healthcheck/?q=walk_zoned")
    cell(page, "Structure", "walk_zoned").click()
    expect(page.locator("#card")).to_contain_text("Healthy")
    page.route("**/cards/**", lambda route: route.fulfill(body='<div class="verdict">Unknown</div>'))
    page.clock.fast_forward(11_000)
    expect(page.locator("#card")).to_have_text("Unknown")


def test_the_commands_print_json_and_nothing_else(live):
    listed = live.run("healthcheck", "status", "walk_zoned", "--json")
    assert [feed["label"] for feed in json.loads(listed.stdout)["feeds"]] == ["Healthy (Recovered)"]
