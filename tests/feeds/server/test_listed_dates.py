from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.feeds.server.overview import problems_of
from tests.support.feeds import arrived, checked, claims


def test_a_feed_whose_dates_have_run_out_is_not_healthy_until_it_has_more(server):
    server.deploy(claims(schedule=["2027-01-05 06:30"]))
    server.at("05:00")
    assert problems_of(server.feed) == []
    server.at("06:31")
    assert (server.feed.status, "has run out" in problems_of(server.feed)[0]) == ("pending", True)
    server.report(arrived("07:00"), checked("07:01"))
    server.at("07:02", "2027-02-01 00:00")
    assert (server.slots[0].status, server.feed.status) == ("passed", "unchecked")
    server.deploy(claims(schedule=["2027-01-05 06:30", "2027-02-02 06:30", "2027-03-02 06:30"]))
    server.at("2027-02-01 00:01")
    assert (server.feed.status, problems_of(server.feed)) == ("passed", [])
    server.at("2027-02-02 13:00")
    assert server.feed.status == "missing"


def test_the_board_says_so(board):
    board.deploy(claims(schedule=["2027-01-04 06:30"]))
    board.at("05:00")
    [feed] = board.get("feeds")["feeds"]
    assert (feed["health"], "has run out" in feed["problems"][0]) == ("at_risk", True)


def test_each_list_that_runs_out_is_told_once(desk):
    def logged():
        return [event for event in read_events(desk.session) if event.kind == "feed.ran_out"]

    dates = ["2027-01-05 06:30"]
    desk.deploy(claims(schedule=dates, alerts={"default": "ops"}))
    desk.at("05:00", "06:29")
    assert logged() == []
    desk.at("06:31", "06:40")
    assert (desk.last()["title"], len(logged())) == ("claims has no dates left", 1)
    desk.deploy(claims(schedule=[*dates, "2027-01-05 08:00"], alerts={"default": "ops"}))
    desk.at("06:41", "08:01")
    assert len(logged()) == 2
