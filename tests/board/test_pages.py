"""What the pages say."""

import re
from html.parser import HTMLParser
from urllib.parse import quote

import pytest
from airflow.models.dag import DagModel
from airflow.sdk import DAG
from fastapi.testclient import TestClient
from sqlalchemy import update

from airflow_provider_healthcheck import Schema
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.events.results import CheckResult, Finding
from airflow_provider_healthcheck.feeds.task.source import declare
from tests.support.board import HTML, ROOT, columns, mounted_app, subject_of, unmigrated
from tests.support.feeds import SLOT, checked, claims, event, looked
from tests.support.in_process import register_dag

MARKUP = "\"'><marquee onstart=alert(1)>{{ 7*7 }}</marquee>"
PAGES = ["", "feeds/claims", "dags/claims", "events", "breakers", "backlogs", "alerts"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self._text = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self._text.append(data)

    @property
    def text(self):
        return " ".join(" ".join(self._text).split())

    def values(self, *names):
        return [value for name, value in self.attributes if name in names]


def read(board, path="", **params):
    return Page(board.page(path, **params))


def test_with_no_feeds_the_overview_says_how_to_get_one(board):
    board.at("00:00")
    assert "No feeds yet" in read(board).text


def test_the_overview_gives_times_in_the_feeds_zone(board):
    board.deploy(claims())
    board.at("00:00", "10:20")
    assert re.search(
        "1 of 1 feed needs attention.*At Risk: Delayed Tue 5 Jan, 06:30 EST.*due 10:15 EST", read(board).text
    )


def test_the_overview_gives_no_all_clear_while_no_feed_is_watched(board):
    board.deploy(claims(), paused=True)
    board.at("00:00", "11:00")
    page = read(board).text
    assert "has never been unpaused" in page
    assert "No feed is at risk" not in page


def test_the_words_under_a_status_do_not_contradict_it(board):
    board.deploy(claims(), claims(name="tardy"))
    board.at("00:00")
    board.deliver(claims(), at="10:35")
    board.deliver(claims(name="tardy"), at="11:15")
    board.report(checked("10:36", subject=subject_of(claims()), rows=2, read=3))
    board.at("11:20")
    page = read(board).text
    assert "On Time within grace Structure of claims: Passed 3 rows" in page
    assert "Recovered 1h late" in page


def test_a_filtered_or_paged_overview_speaks_only_of_what_it_shows(board):
    board.deploy(claims(), claims(name="parked", active=False))
    board.at("00:00", "11:00")
    assert "No matching feed is at risk" in read(board, q="parked").text
    assert "No feed is at risk" not in read(board, q="parked").text
    assert "No feeds yet" not in read(board, offset=50).text


def test_what_is_expected_is_said_in_words_even_where_it_is_the_default(board):
    board.deploy(claims(), claims(name="plain", arrival={}, start="2027-01-05T11:00Z", completeness={"min_rows": 1500}))
    board.at("00:00")
    assert "Due By 10:15. Breached 30m after that, and Missing 2h after." in read(board, "feeds/claims").text
    plain = read(board, "feeds/plain").text
    assert "Due Within 1h of the slot. Missing 2h after that." in plain
    assert "Starts 2027-01-05 06:00 EST" in plain
    assert "At least 1,500 rows in landing." in plain
    assert "Alerts Nobody is told." in plain


def test_a_card_gives_expected_found_cause_next_step_and_the_log(board):
    board.deploy(claims())
    board.at("00:00")
    board.report(looked("06:31", subject={"try_number": 2}, source="s3://landing/a.csv", cause="Nothing matches."))
    board.at("11:00")
    card = read(board, "cards/claims/arrival", slot=SLOT)
    assert re.search(
        r"At Risk: Breached.*\(America/New_York\) Expected s3://landing/a.csv by 2027-01-05 10:15 EST.*"
        "Found Nothing complete yet Cause Nothing matches.*Next step Its run ended.*trigger the DAG claims",
        card.text,
    )
    assert "/airflow/dags/claims/runs/run/tasks/land?try_number=2" in card.values("href")


def test_a_check_that_passed_by_quarantining_rows_says_so_and_names_no_fault(board):
    board.deploy(claims())
    board.at("00:00", "10:05")
    passed = checked("10:00", rows=98, quarantined=2)
    passed.details["findings"] = [{"control": "structure", "code": "ROW_WIDTH", "message": "Two rows are short."}]
    board.report(passed)
    assert "Passed 2 quarantined" in read(board).text


def test_not_applicable_says_why_for_a_control_and_for_a_feed(board):
    board.deploy(claims(), claims(name="retired_early", active=False))
    board.deploy(claims(name="never_started"), paused=True)
    board.at("00:00", "07:00")
    card = read(board, "cards/claims/schema", slot=SLOT)
    assert "Why The feed declared no schema control for this slot." in card.text
    assert "The feed is switched off." in read(board).text
    assert "has never been unpaused" in read(board, "feeds/never_started").text


def test_the_heading_of_a_day_with_no_trouble_names_the_day(board):
    board.deploy(claims())
    board.at("00:00", "07:00")
    assert re.search(r'No feed is at risk\s+<span class="muted">on 2027-01-06', board.page(day="2027-01-06"))


def test_a_feed_that_is_due_at_its_slot_says_so(board):
    board.deploy(claims(arrival={"within": "0s"}))
    board.at("00:00")
    assert "Due At the time of the slot." in read(board, "feeds/claims").text


def test_a_control_that_was_added_after_the_latest_slot_says_when_it_starts(board):
    board.deploy(claims())
    board.at("00:00", "07:00")
    board.report(checked("07:01"))
    board.at("08:00")
    board.deploy(claims(completeness={"min_rows": 5}))
    board.at("08:01")
    assert "Completeness of claims: Not Applicable starts next slot" in read(board).text
    assert "was added at 2027-01-05 08:01 EST" in read(board, "cards/claims/completeness", slot=SLOT).text


@pytest.mark.parametrize(
    ("arrivals", "hinted"), [(("15:10", "15:02", "15:20"), True), (("11:00", "15:02", "19:00"), False)]
)
def test_deliveries_that_are_all_late_alike_point_to_the_time_zone(board, arrivals, hinted):
    feed = claims()
    board.deploy(feed)
    board.at("00:00")
    for day, at in zip(("2027-01-05", "2027-01-06", "2027-01-07"), arrivals, strict=True):
        board.at(f"{day} 23:00")
        board.deliver(feed, at, day)
    card = read(board, "cards/claims/arrival", slot=subject_of(feed, "2027-01-07")["slot"]).text
    assert ("about 5 hours after the due time, which is read in America/New_York" in card) == hinted


def test_a_feeds_page_has_its_figures_charts_and_flow(board):
    stages = {"bronze": {"name": "t", "conn_id": "warehouse", "whole_table": True}}
    feed = claims(stages=stages, reconciliation=[{"source": "landing", "target": "bronze"}])
    board.deploy(feed)
    board.at("00:00", "2027-01-06 12:00")
    for day, at, rows, loaded in [("2027-01-05", "09:15", 1000, 1000), ("2027-01-06", "11:15", 1200, 1190)]:
        board.deliver(feed, at, day, rows)
        counts = {"stage": "bronze", "source_stage": "landing", "source_rows": rows + 4, "quarantined": 4}
        outcome = "passed" if rows == loaded else "failed"
        board.report(checked(f"{day} {at}", "reconciliation", outcome, subject_of(feed, day), rows=loaded, **counts))
    page = read(board, "feeds/claims").text
    assert "On-time rate 50% 1 of 2 recent slots" in page
    assert "Next due in 22h 15m Thu 7 Jan, 10:15 EST" in page
    assert "Arrived 2027-01-06 11:15 EST, 1h late" in page
    assert "2027-01-05 06:30 EST: 1,000 rows" in page
    assert "landing 1,204 Failed 10 rows short 4 quarantined bronze 1,190" in page
    assert "landing 1,004 no gap 4 quarantined bronze 1,000" in read(board, "feeds/claims", slot=SLOT).text


def test_the_next_due_time_is_todays_until_todays_delivery_comes(board):
    board.deploy(claims())
    board.at("00:00", "09:00")
    assert "Next due in 1h 15m Tue 5 Jan" in read(board, "feeds/claims").text
    board.deliver(claims(), at="08:59")
    assert "Next due in 1d 1h Wed 6 Jan" in read(board, "feeds/claims").text


def test_a_stopped_monitor_is_announced_and_leaves_no_green(board):
    feed = claims()
    board.deploy(feed, claims(name="late"))
    board.at("00:00", "11:00")
    board.deliver(feed)
    assert "tone-good" in board.page()
    board.stop_monitor()
    for path in [*PAGES, f"cards/claims/arrival?slot={quote(SLOT.isoformat())}"]:
        page = Page(board.request("GET", path, headers=HTML).text)
        assert "monitor has stopped" in page.text or "before the monitor stopped" in page.text, path
        assert not re.search("tone-(good|noted)", " ".join(page.values("class"))), path
    overview = board.get("feeds")
    assert [(feed["health"], feed["label"]) for feed in overview["feeds"]] == [
        ("at_risk", "At Risk: Breached"),
        ("unknown", "Unknown"),
    ]
    assert (overview["stale"], overview["totals"]["by_health"]["healthy"]) == (True, 0)
    assert board.get("feeds", status="healthy")["feeds"] == []
    assert "has not run since 2027-01-05 16:00 UTC" in board.get("monitor")["problem"]


def test_until_the_tables_are_migrated_it_says_what_to_run(board):
    board.client = TestClient(mounted_app())
    with unmigrated(board.session):
        replies = [board.request("GET", path, headers=HTML) for path in ("", "dags/any", "api/v1/feeds")]
    assert [(reply.status_code, "airflow db migrate" in reply.text) for reply in replies] == [(503, True)] * 3
    assert board.request("GET", "").status_code == 200


def test_declaration_problems_stand_out_even_on_a_healthy_feed(board):
    board.deploy(claims(), claims(name="broken"), claims(name="a_plain_one"))
    rival = DAG("rival", is_paused_upon_creation=False)
    declare(rival, claims())
    register_dag(rival)
    board.at("00:00")
    board.session.execute(update(DagModel).where(DagModel.dag_id == "broken").values(has_import_errors=True))
    board.session.commit()
    board.at("00:01")
    page = read(board).text
    assert re.search("2 declaration problems.*import error.*More than one DAG declares this feed.*a_plain_one", page)
    assert "a_plain_one" not in read(board, problems=True).text
    assert "More than one DAG declares this feed" in read(board, "feeds/claims").text


def test_markup_in_any_text_stays_text(board):
    feed = claims(domain=MARKUP, source_system=MARKUP, schema=Schema(columns={"id": "int"}))
    board.deploy(feed)
    board.at("00:00", "11:00")
    board.deliver(feed, found=columns(id="int", **{MARKUP: "string"}))
    diagnosis = Diagnosis(kind="blocker", cause="auth", advice=MARKUP)
    finding = Finding(control="structure", code=MARKUP, message=MARKUP, file=MARKUP)
    failure = CheckResult(control="structure", outcome="failed", found=MARKUP, findings=[finding], diagnosis=diagnosis)
    subject = {"run_id": MARKUP, "task_id": MARKUP, "error": MARKUP, "message": MARKUP}
    outbox = dict.fromkeys(("stored", "acknowledged", "rejected", "waiting"), 1) | {"outbox": MARKUP, "oldest": None}
    board.report(
        event("check.finished", "10:30", control="structure", details=failure.model_dump(mode="json"), **subject),
        event("delivery.reported", "10:30", details=outbox, diagnosis=diagnosis, **subject),
    )
    assert board.act("feeds/claims/recover", slot=SLOT, control="structure", reason=MARKUP).is_success
    assert board.act("feeds/claims/silence", until="2027-01-06", reason=MARKUP).is_success
    cards = [f"cards/claims/{control}?slot={quote(SLOT.isoformat())}" for control in ("structure", "schema")]
    for path in [*set(PAGES) - {"breakers"}, *cards, f"?q={quote(MARKUP)}", f"feeds/{quote(MARKUP)}"]:
        reply = board.request("GET", path, headers=HTML)
        page = Page(reply.text)
        assert MARKUP[2:] in page.text, path
        assert ("marquee" in page.tags, page.values("onstart")) == (False, []), path
        assert reply.headers["Content-Security-Policy"].startswith("default-src 'self';")


def test_a_check_with_no_feed_may_have_any_name(board):
    name, slot = "eu/orders ?#%" + MARKUP, claims().slot_at(SLOT)
    board.deploy(claims())
    board.at("00:00", "11:00")
    failed = checked("10:00", outcome="failed", subject={"feed": name})
    failed.details["origin"] = {"undeclared": slot.model_dump(mode="json")}
    board.report(failed)
    overview = read(board, q="orders")
    assert "cannot go Missing without a run" in overview.text
    [page] = {link for link in overview.values("href") if "/feeds/" in link and "#" not in link}
    card = read(board, overview.values("data-card")[1].removeprefix(f"{ROOT}/").split("?")[0], slot=SLOT)
    assert name in read(board, page.removeprefix(f"{ROOT}/")).text
    [recover] = [url for url in card.values("data-url") if url.endswith("/recover")]
    assert board.act(recover.removeprefix(f"{ROOT}/api/v1/"), slot=SLOT, control="structure").is_success


def test_every_address_on_a_page_keeps_the_sub_path_and_answers(board):
    feed = claims()
    board.deploy(feed)
    board.at("00:00", "11:00")
    board.deliver(feed, outcome="failed")
    links = {link for path in PAGES for link in read(board, path).values("href", "src", "data-card", "action")}
    assert all(link.startswith(("/airflow/", "?", "#icon-")) for link in links)
    for link in (link for link in links if link.startswith(ROOT)):
        assert board.request("GET", link.removeprefix(f"{ROOT}/")).status_code == 200, link


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("?day=tomorrow", "day: Give a date, such as 2027-01-04."),
        ("?stauts=missing", "stauts: There is no such key."),
        ("?status=gone", "status: Use "),
        ("?q=%00", "NUL"),
        ("feeds/%00", "NUL"),
        ("events?cursor=1;drop", "cursor: It does not have the form"),
        ("events?since=0001-01-01T00:00%2B05:00", "since: Give a time from the year 1970"),
        ("events?limit=100000", "limit: It must be at most 1000."),
        ("events?limit=many", "limit: Give a whole number."),
        ("events?since=2027-01-05T00:00&until=2027-01-04T00:00", "until: The period must end after it starts"),
    ],
)
def test_a_bad_filter_is_refused_by_name(board, path, said):
    reply = board.request("GET", path, headers=HTML)
    assert (reply.status_code, said in Page(reply.text).text) == (422, True)


def test_the_api_is_described_with_a_summary_for_every_route(board):
    described = board.request("GET", "openapi.json", "viewer").json()
    operations = [operation for path in described["paths"].values() for operation in path.values()]
    assert all(path.startswith("/api/v1/") for path in described["paths"])
    assert all(operation["description"] and operation["security"] for operation in operations)
    assert {"list_feeds", "mark_recovered", "reset_breaker"} < {operation["operationId"] for operation in operations}


def test_a_clash_does_not_name_a_dag_that_the_reader_may_not_see(board):
    feed, rival = claims(name="open_claims"), DAG("secret_project")
    board.deploy(feed)
    board.at("00:01")
    declare(rival, feed)
    register_dag(rival)
    board.at("00:02")
    assert "secret_project" in board.page()
    for path in ("", "feeds/open_claims", "api/v1/feeds"):
        assert "a DAG that you may not read" in (page := board.page(path, "limited"))
        assert "secret_project" not in page
    for path in ("setup/feeds/open_claims", "api/v1/setup/feeds/open_claims"):
        assert "secret_project" not in board.page(path, "limited")


def test_the_rows_of_a_delivery_that_failed_are_not_said_to_have_passed(board):
    board.deploy(claims())
    board.at("04:00")
    board.deliver(claims(), rows=7, outcome="failed")
    board.at("10:05")
    tile = re.search("Rows read (.*?) Next due", Page(board.page("feeds/claims")).text)[1]
    assert (tile.split()[0], "passed" in tile) == ("7", False)
