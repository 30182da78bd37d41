import pytest

from tests.support.feeds import claims


def names(overview):
    return [feed["name"] for feed in overview["feeds"]]


@pytest.fixture
def mixed(any_board):
    good, bad = claims(name="good", domain="Claims", source_system="Acme"), claims(name="bad", domain="Claims")
    any_board.deploy(
        good, bad, claims(name="absent", domain="Sales 100%"), claims(name="evening", schedule="0 18 * * *")
    )
    any_board.at("00:00", "13:00")
    any_board.deliver(good)
    any_board.deliver(bad, outcome="failed")
    return any_board


def test_feeds_come_worst_first_and_can_be_filtered_searched_and_paged(mixed):
    overview = mixed.get("feeds")
    assert [(feed["name"], feed["label"]) for feed in overview["feeds"]] == [
        ("absent", "At Risk: Missing"),
        ("bad", "At Risk: Failed (Validation)"),
        ("good", "Healthy (Passed)"),
        ("evening", "Not Applicable"),
    ]
    assert overview["totals"]["by_health"] == {
        "at_risk": 2,
        "pending": 0,
        "healthy": 1,
        "not_applicable": 1,
        "unknown": 0,
    }
    assert overview["feeds"][-1]["reason"] == "Its first slot is 2027-01-05 18:00 EST."
    assert names(mixed.get("feeds", domain="Claims", source_system="")) == ["bad", "good"]
    assert names(mixed.get("feeds", source_system="Acme")) == ["good"]
    assert names(mixed.get("feeds", q=" ACME claims ")) == ["good"]
    assert names(mixed.get("feeds", q="%")) == ["absent"]
    assert names(mixed.get("feeds", status="failed")) == ["bad"]
    at_risk = mixed.get("feeds", status="at_risk", limit=1, offset=1)
    assert (names(at_risk), at_risk["total"], at_risk["totals"]["feeds"]) == (["bad"], 2, 4)


def test_an_unresolved_slot_shows_beside_the_latest_and_a_day_shows_itself(any_board):
    feed = claims()
    any_board.deploy(feed)
    any_board.at("00:00", "2027-01-11 11:00")
    any_board.deliver(feed, day="2027-01-11")
    any_board.deliver(feed, day="2027-01-06")
    [shown] = any_board.get("feeds")["feeds"]
    assert (shown["status"], shown["latest"]["slot"]["at"]) == ("missing", "2027-01-11T11:30:00Z")
    assert ([slot["slot"]["at"][:10] for slot in shown["unresolved"]], shown["unresolved_count"]) == (
        ["2027-01-08", "2027-01-07"],
        3,
    )
    assert [mark["status"] for mark in shown["recent"]] == ["missing", "passed", "missing", "missing", "passed"]
    assert "and 1 more" in any_board.page()
    [wednesday] = any_board.get("feeds", day="2027-01-06")["feeds"]
    assert (wednesday["status"], wednesday["unresolved"], len(wednesday["recent"])) == ("passed", [], 2)
    [saturday] = any_board.get("feeds", day="2027-01-09")["feeds"]
    assert (saturday["status"], saturday["reason"]) == ("not_applicable", "It has no slot on 2027-01-09.")


def test_the_strip_and_the_slots_are_the_latest_however_many_there_are(any_board):
    any_board.deploy(claims(schedule="0 * * * *", arrival={"within": "10m"}))
    any_board.at("00:30", "20:05")
    [shown] = any_board.get("feeds")["feeds"]
    assert [mark["slot"][11:13] for mark in shown["recent"]] == [f"{hour % 24:02}" for hour in range(14, 26)]
    assert shown["unresolved_count"] == 19
    first = any_board.get("feeds/claims", limit=15)
    rest = any_board.get("feeds/claims", limit=15, before=first["next_before"])
    assert (len({slot["slot"]["at"] for slot in first["slots"] + rest["slots"]}), rest["next_before"]) == (20, None)
    assert first["punctuality"] == {"on_time": 0, "slots": 0}, "nobody looked, so the sender is not judged"
