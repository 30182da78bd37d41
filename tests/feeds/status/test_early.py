"""The early warning: its scores on replayed histories, and the mark and the notice on a real database."""

from datetime import timedelta
from itertools import islice

import pytest

from airflow_provider_healthcheck import Alerts
from airflow_provider_healthcheck.feeds.status.early import Arrived, usual_by
from benchmarks.early_warning import HELD_BACK, TUNED_ON, replay
from tests.support.feeds import SLOT, arrived, checked, claims, event, looked, new_york
from tests.support.slot_runs import add_run

SENDERS = TUNED_ON | HELD_BACK


@pytest.mark.parametrize("name", ["Slow on Mondays", "Very long tail", "Weekends, drift, a tail and UTC"])
def test_most_late_deliveries_are_flagged_in_time_and_few_punctual_ones(name):
    counts, _ = replay(SENDERS[name], seeds=[7, 8])
    assert counts["in time"] > 0.5 * counts["late"] > 0
    assert counts["false"] < 0.05 * counts["punctual"]


def history(feed, first, count, minutes=lambda local: 10):
    slots = [feed.slot_at(at) for at in islice(feed.calendar.starting(new_york(first)), count + 1)]
    return slots[-1], [Arrived(one.at, one.at + timedelta(minutes=minutes(one.local))) for one in slots[:-1]]


def test_nothing_is_usual_until_ten_deliveries_have_come_on_this_schedule():
    assert usual_by(*history(claims(), "2026-12-01", 9)) is None
    slot, past = history(claims(), "2026-12-01", 10)
    assert usual_by(slot, past) == slot.at + timedelta(minutes=11)
    assert usual_by(claims(schedule="0 5 * * *").slot_at(new_york("05:00")), past) is None


def test_a_slow_monday_gives_no_slack_to_tuesday():
    monday, tuesday = (history(claims(), "2026-06-01", n, lambda at: 10 if at.weekday() else 100) for n in (100, 101))
    assert usual_by(*monday) - monday[0].at > timedelta(minutes=100)
    assert usual_by(*tuesday) - tuesday[0].at < timedelta(minutes=20)


def test_a_sender_may_be_an_hour_later_when_the_clocks_have_just_gone_forward():
    slot, past = history(claims(), "2027-02-15", 20)
    assert (slot.day.isoformat(), usual_by(slot, past) - slot.at) == ("2027-03-15", timedelta(minutes=71))


def deliver_a_fortnight(report, feed):
    """Each came at 06:41, so that it is usually here by 06:42."""
    for at in feed.calendar.between(new_york("2026-12-17"), new_york("2027-01-04 12:00")):
        time = f"{at:%F} 06:41"
        report(arrived(time, subject={"slot": at}), checked(time, subject={"slot": at}))


def test_the_board_says_when_it_is_usually_here_and_then_that_it_is_running_late(board):
    board.deploy(claims()), board.at("05:00"), deliver_a_fortnight(board.report, claims())
    assert "Usually here by 06:42 EST" in board.page("feeds/claims")
    add_run(board.session, "claims").state = "running"
    board.session.commit(), board.at("06:30"), board.report(looked("06:30")), board.at("06:42")
    assert "usually by 06:42 EST" in board.page()
    board.at("06:43")
    assert "Running late" in board.page()
    assert "1 running late" in board.page()
    assert "Pending (running late)" in board.page("feeds/claims")
    assert board.get("feeds")["feeds"][0]["health"] == "pending"
    board.deliver(claims(), at="06:50")
    assert "Running late" not in board.page()


@pytest.mark.parametrize(
    ("early", "poll", "told"),
    [
        (True, looked("06:30"), ["claims is running late"]),
        (False, looked("06:30"), []),
        (True, None, []),
        (True, looked("06:41", arrived_at=new_york("06:41")), []),
    ],
    ids=["asked for", "not asked for", "nobody looked", "only settling"],
)
def test_someone_is_told_once_of_a_delivery_that_was_looked_for(desk, early, poll, told):
    feed = claims(alerts=Alerts(default="ops", early=early))
    desk.deploy(feed), deliver_a_fortnight(desk.report, feed), desk.run("running"), desk.at("06:30")
    if poll:
        desk.report(poll)
    desk.at("06:43")
    if told:
        desk.report(looked("07:00", cause="Another file is there.")), desk.at("08:00")
        assert "usually here by 2027-01-05 06:42 EST" in desk.last()["facts"]["Found"]
    assert desk.heard() == told


def test_a_warning_that_was_silenced_is_not_sent_once_the_file_has_come(desk):
    feed = claims(alerts=Alerts(default="ops", early=True))
    desk.deploy(feed), deliver_a_fortnight(desk.report, feed), desk.run("running")
    desk.report(event("action.silenced", "06:00", slot=None, details={"until": new_york("09:00").isoformat()}))
    desk.report(looked("06:30")), desk.at("06:43")
    assert len(desk.deliveries()) == 1
    desk.report(arrived("07:00", subject={"slot": SLOT}), checked("07:00")), desk.at("09:05")
    assert desk.heard() == []
