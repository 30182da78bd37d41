"""Which slots a run needs, and what counts as having passed."""

from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest

from airflow_provider_healthcheck import Arrival, Feed, Table
from airflow_provider_healthcheck.dependencies.matching import Period, first_run_to_need, has_passed, slots_needed
from airflow_provider_healthcheck.events.results import TaskCheck
from airflow_provider_healthcheck.feeds.schedules.calendar import NoSlotError
from airflow_provider_healthcheck.feeds.status.slot import slot_status
from tests.support.feeds import NEW_YORK, SLOT, arrived, checked, claims, looked, new_york, recovered

SILVER = {"stages": {"silver": Table(name="t", conn_id="db", date_column="day")}}
RULES = {"completeness": [{"stage": "silver"}], "reconciliation": [{"target": "silver"}]}


def feed(schedule, timezone=NEW_YORK, **keys):
    return Feed(name="f", source="/in/f.csv", schedule=schedule, timezone=timezone, **keys)


def needed(upstream, mart, run, days_before=None):
    slot = mart.slot_at(next(mart.calendar.starting(new_york(run))))
    slots = slots_needed(upstream, Period.up_to(slot), days_before)
    return [f"{upstream.slot_at(at).local:%m-%d %H:%M}" for at in slots]


@pytest.mark.parametrize(("day", "hours"), [("01-05", 24), ("03-14", 23), ("11-07", 25)])
def test_a_daily_run_needs_every_hour_that_the_day_had(day, hours):
    hourly, mart = feed("@hourly"), feed("0 6 * * *")
    since_the_last_run = needed(hourly, mart, f"2027-{day} 06:00")
    assert (len(since_the_last_run), since_the_last_run[-1]) == (hours, f"{day} 06:00")
    whole_date = needed(hourly, mart, f"2027-{day} 06:00", days_before=0)
    assert (len(whole_date), whole_date[0], whole_date[-1]) == (hours, f"{day} 00:00", f"{day} 23:00")


@pytest.mark.parametrize(
    ("upstream", "mart", "run", "days_before", "slots"),
    [
        (feed("0 6 * * *", "Asia/Tokyo"), "0 20 * * *", "01-05", None, ["01-05 06:00"]),
        (feed("0 22 * * *", "America/Los_Angeles"), "0 1 * * *", "01-05", None, ["01-05 22:00"]),
        (feed("0 22 * * *", "America/Los_Angeles"), "0 1 * * *", "01-05", 1, ["01-04 22:00"]),
        (feed("0 9 * * 1"), "0 6 * * *", "01-04", None, ["01-04 09:00"]),
        (feed("0 9 * * 1"), "0 6 * * *", "01-10", None, ["01-04 09:00"]),
        (feed("0 9 15 * *"), "0 6 * * *", "01-05", None, ["12-15 09:00"]),
        (feed("0 9 * * 1-5", holidays="US"), "0 6 * * *", "01-18", None, ["01-15 09:00"]),
        (feed("0 9 * * 1", holidays="US"), "0 6 * * *", "01-19", None, ["01-19 09:00"]),
        (feed("0 9 * * *"), "0 6 * * 1-5", "01-11", None, ["01-09 09:00", "01-10 09:00", "01-11 09:00"]),
        (feed("0 9 * * *", start="2027-01-10"), "0 6 * * 1-5", "01-11", None, ["01-10 09:00", "01-11 09:00"]),
        (feed("0 9 * * *", start="2027-02-01"), "0 6 * * *", "01-11", None, ["01-11 09:00"]),
        (feed("0 9 * * *"), "@hourly", "01-05", None, ["01-04 09:00"]),
        (feed("*/30 * * * *"), "@hourly", "01-05", None, ["01-04 23:30", "01-05 00:00"]),
    ],
)
def test_the_slots_that_match(upstream, mart, run, days_before, slots):
    assert needed(upstream, feed(mart), f"2027-{run} 00:00", days_before) == slots


@pytest.mark.parametrize("days_before", [None, 1])
@pytest.mark.parametrize("upstream", ["@hourly", "0 22 * * *", "0 9 * * 1"])
@pytest.mark.parametrize("mart", ["0 */6 * * *", "0 6 * * 1-5", "0 2 1 * *"])
def test_the_run_that_is_said_to_wait_for_a_slot_is_the_first_that_does(upstream, mart, days_before):
    upstream, mart = feed(upstream, "Australia/Sydney"), feed(mart)
    for at in islice(upstream.calendar.starting(new_york("2027-03-13 00:00")), 0, 40, 13):
        run = mart.slot_at(first_run_to_need(mart.calendar, upstream.slot_at(at), days_before, after_interval=False))
        assert at in slots_needed(upstream, Period.up_to(run), days_before)
        assert at not in slots_needed(upstream, Period.up_to(mart.slot_at(run.previous)), days_before)


def test_a_data_interval_holds_its_start_and_not_its_end():
    start = datetime(2027, 1, 4, tzinfo=UTC)
    day = Period.of_interval(start, start + timedelta(days=1), "UTC")
    assert slots_needed(feed("@hourly", "UTC"), day, None) == [start + timedelta(hours=n) for n in range(24)]
    assert slots_needed(feed("0 23 * * *"), day, None) == [new_york("2027-01-04 23:00")]


@pytest.mark.parametrize(
    ("upstream", "mart", "said"),
    [("2026-03-05, 2026-06-04 at 9am", "@daily", "has run out"), ("* * * * *", "@monthly", "more than 10,000")],
)
def test_a_run_that_cannot_be_matched_says_why(upstream, mart, said):
    with pytest.raises(NoSlotError, match=said):
        needed(feed(upstream), feed(mart), "2027-01-01 00:00")


def silver(at, control, outcome="passed", **result):
    source = {"source_stage": "landing"} if control == "reconciliation" else {}
    return checked(at, control, outcome, {"task_id": "verify"}, stage="silver", **source, **result)


LANDED = [arrived("07:00"), checked("07:01")]
COUNTED = [*LANDED, silver("07:10", "completeness")]
FAILED = [*COUNTED, silver("07:10", "reconciliation", "failed")]
PASSED = [*COUNTED, silver("07:10", "reconciliation")]


@pytest.mark.parametrize(
    ("events", "is_released"),
    [
        ([], False),
        (LANDED, False),
        (COUNTED, False),
        (PASSED, True),
        (FAILED, False),
        ([*COUNTED, silver("07:10", "reconciliation", "unchecked")], False),
        ([*FAILED, silver("08:00", "reconciliation")], True),
        ([*FAILED, recovered("08:00", "reconciliation")], False),
        (
            [*FAILED, recovered("08:00", "reconciliation"), silver("08:01", "reconciliation", "failed", waived=True)],
            True,
        ),
        ([looked("07:00"), recovered("13:00", "arrival")], False),
        ([*PASSED, checked("09:00", outcome="failed")], False),
    ],
)
def test_only_a_checks_own_result_releases_a_stage(events, is_released):
    declared = claims(**SILVER, **RULES)
    status = slot_status(declared, declared.slot_at(SLOT), events, new_york("14:00"))
    assert has_passed(declared, status, "silver") is is_released


@pytest.mark.parametrize(
    ("polls", "is_released"),
    [([], False), ([looked("07:00", excused=True)], False), ([looked("13:00", "gave_up", excused=True)], True)],
    ids=["nobody looked", "still looked for", "never came"],
)
def test_an_optional_delivery_releases_only_when_the_search_has_ended(polls, is_released):
    declared = claims(**SILVER, arrival=Arrival(optional=True))
    status = slot_status(declared, declared.slot_at(SLOT), polls, new_york("14:00"))
    assert has_passed(declared, status, "silver") is is_released


@pytest.mark.parametrize(
    ("outcomes", "is_released"),
    [([], False), (["passed"], False), (["passed", "failed"], False), (["passed", "warning"], True)],
)
def test_every_instance_of_a_task_that_is_a_check_must_have_let_the_data_through(outcomes, is_released):
    declared, tasks = claims(**SILVER, **RULES), [TaskCheck(name="dbt", task_id="dbt", stage="silver")]
    own = {"stage": "silver", "task_check": "dbt", "instances": 2}
    made = [
        checked("08:00", "content", one, {"task_id": "dbt", "map_index": n}, **own) for n, one in enumerate(outcomes)
    ]
    status = slot_status(declared, declared.slot_at(SLOT), [*PASSED, *made], new_york("09:00"), task_checks=tasks)
    assert has_passed(declared, status, "silver", tasks) is is_released
