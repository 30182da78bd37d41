"""The figures, charts and filters say what the slots hold, whichever page of them is open."""

import re
from html import unescape
from urllib.parse import parse_qsl

import pytest

from airflow_provider_healthcheck.feeds.status.model import SlotStatus
from tests.board.test_pages import Page, read
from tests.support.board import subject_of
from tests.support.feeds import arrived, checked, claims, event


@pytest.fixture
def feed(board):
    feed = claims()
    board.deploy(feed)
    board.at("00:00", "11:00")
    board.report(arrived("10:00"), checked("10:00", rows=500, quarantined=3))
    return feed


def link(html, text):
    found = re.search(rf'href="\?([^"#]*)[^"]*">{text}</a>', html)
    return found and dict(parse_qsl(unescape(found[1])))


def test_read_passed_and_quarantined_add_up_before_and_after_a_resubmission(board, feed):
    assert board.get("feeds/claims")["slots"][0]["landing"] == {"read": 503, "passed": 500, "quarantined": 3, "bad": 0}
    text = read(board, "feeds/claims").text
    assert "Rows read 503 500 passed, 3 quarantined" in text
    assert "503 rows read: 500 passed, 3 quarantined" in text
    assert "landing 503" in text
    board.report(checked("10:05", subject={"task_id": "mend"}, rows=502, quarantined=1, found="1 is left"))
    text = read(board, "feeds/claims").text
    assert ("Rows read 503 502 passed, 1 quarantined" in text, "3 quarantined" in text) == (True, False)
    assert board.get("feeds/claims")["slots"][0]["controls"]["structure"]["found"] == "1 is left"


def test_bad_rows_that_no_error_view_took_are_read_too(board, feed):
    board.report(checked("10:05", outcome="failed", rows=500, read=503))
    assert "Rows read 503 500 passed, 3 bad" in read(board, "feeds/claims").text


def test_a_status_that_was_stored_without_the_counts_has_them(board, feed):
    stored = board.get("feeds/claims")["slots"][0]
    counts = stored.pop("landing")
    assert SlotStatus.model_validate(stored).landing.model_dump() == counts


def test_a_missing_slot_hides_no_stage_panel_and_is_drawn_at_no_time(board, feed):
    board.at("2027-01-06 18:00")
    assert board.get("feeds/claims")["feed"]["status"] == "missing"
    html = board.page("feeds/claims")
    assert "Rows from stage to stage Tue 5 Jan" in Page(html).text
    assert (html.count('class="stem"'), "Not seen" in html) == (1, True)
    asked = read(board, "feeds/claims", slot=subject_of(feed, "2027-01-06")["slot"].isoformat())
    assert "No rows have been counted for this slot." in asked.text


def test_the_tiles_are_the_same_on_every_page_of_slots(board, feed):
    board.at("2027-01-07 18:00")
    pages = [board.page("feeds/claims", limit=1)]
    while older := link(pages[-1], "Older"):
        pages.append(board.page("feeds/claims", **older))
    [tiles] = {re.search("On-time rate.*Next due", Page(html).text)[0] for html in pages}
    assert (len(pages), "Rows read 503" in tiles, "Nothing has" in tiles) == (3, True, False)
    assert [link(html, "Newer") for html in pages] == [None, {"limit": "1"}, link(pages[0], "Older")]


def test_an_hourly_chart_gives_each_times_date(board):
    hourly = claims(schedule="0 * * * *", arrival={"within": "10m"})
    board.deploy(hourly)
    board.at("00:00", "2027-01-06 02:00")
    assert re.search(r"\d\d:00 EST 6 Jan .*\d\d:00 EST 5 Jan", read(board, "feeds/claims").text)


def test_newer_goes_back_through_the_same_pages_of_events(board, feed):
    board.report(*(event("run.failed", "01:00", feed=None, slot=None, message=f"Number {n}.") for n in range(7)))
    pages = [board.page("events", limit=2, kind="run.failed")]
    while older := link(pages[-1], "Older"):
        pages.append(board.page("events", **older))
    back = [board.page("events", **link(html, "Newer")) for html in pages[1:]]
    numbers = [[re.findall(r"Number (\d)", html) for html in some] for some in (pages, back)]
    assert (len(pages), numbers[1], link(pages[0], "Newer")) == (4, numbers[0][:-1], None)


def test_on_time_finds_the_healthy_feeds_that_came_on_time(any_board):
    punctual, late, broken = (claims(name=name) for name in ("punctual", "late", "broken"))
    any_board.deploy(punctual, late, broken)
    any_board.at("00:00", "15:00")
    any_board.deliver(punctual)
    any_board.deliver(late, at="14:00")
    any_board.deliver(broken, outcome="failed")
    for day in ("", "2027-01-05"):
        assert [feed["name"] for feed in any_board.get("feeds", status="on_time", day=day)["feeds"]] == ["punctual"]


@pytest.mark.parametrize("day", ["2027-01-05", "2027-01-08"])
def test_a_day_shows_a_slot_that_is_still_to_come(any_board, day):
    any_board.deploy(claims())
    any_board.at("00:00")
    [feed] = any_board.get("feeds", day=day)["feeds"]
    assert (feed["status"], f"It is due {day}" in feed["reason"]) == ("pending", True)
    assert any_board.request("GET", "api/v1/feeds?day=9999-12-31").status_code == 422


@pytest.mark.parametrize(
    ("landed", "shown"),
    [("10:00", "10:00 EST"), ("2027-01-04 22:00", "4 Jan, 22:00 EST"), ("2027-01-06 01:00", "6 Jan, 01:00 EST")],
)
def test_an_arrival_names_its_day_unless_that_is_the_slots(board, landed, shown):
    board.deploy(claims())
    board.at("00:00", "2027-01-06 02:00")
    board.report(arrived(landed, seen_at="2027-01-06 01:05"), checked("2027-01-06 01:05"))
    assert f"Tue 5 Jan, 06:30 EST due 10:15 EST, came {shown}" in read(board, "feeds/claims").text


def test_a_due_time_on_a_later_day_names_that_day(board):
    board.deploy(claims(schedule="30 6 * * 2", arrival={"within": "2d"}))
    board.at("00:00", "11:00")
    assert "Pending due 7 Jan, 06:30 EST" in read(board).text
    assert "Tue 5 Jan, 06:30 EST due 7 Jan, 06:30 EST" in read(board, "feeds/claims").text


def test_a_few_rows_that_did_not_pass_can_be_seen_in_the_chart(board, feed):
    assert re.findall(r'class="bar tone-warn"[^>]* height="([\d.]+)%"', board.page("feeds/claims")) == ["2.0"]
