from datetime import timedelta
from decimal import Decimal

import pytest

from airflow_provider_healthcheck import Completeness, Feed
from airflow_provider_healthcheck.events.results import Outcome
from airflow_provider_healthcheck.feeds.controls.completeness import (
    check_completeness,
    judge_completeness,
    unusual_counts,
    usual_rows,
)
from airflow_provider_healthcheck.feeds.state import History, PastSlot, worth_keeping
from tests.support.warehouses import MONDAY, slot_of

WEEK = timedelta(weeks=1)


def codes(rows, usual=None, **rule):
    return [finding.code for finding in judge_completeness([Completeness(**rule)], "landing", rows, usual).findings]


def history(counts):
    return History(slots=[PastSlot(slot=at, rows={"landing": rows}) for at, rows in sorted(counts.items())])


@pytest.mark.parametrize(("rows", "expected"), [(9, ["TOO_FEW_ROWS"]), (10, []), (20, []), (21, ["TOO_MANY_ROWS"])])
def test_the_limits_themselves_pass(rows, expected):
    assert codes(rows, min_rows=10, max_rows=20) == expected


@pytest.mark.parametrize(("rows", "passes"), [(699, False), (700, True), (1300, True), (1301, False)])
def test_a_file_cut_at_a_rows_end_is_unusual(rows, passes):
    assert codes(rows, Decimal(1000), usual_within="30%") == ([] if passes else ["UNUSUAL_ROW_COUNT"])


def test_every_broken_rule_of_the_stage_is_reported_and_no_other_stages():
    rules = [Completeness(min_rows=10), Completeness(usual_within="2 rows"), Completeness(stage="gold", min_rows=99)]
    result = judge_completeness(rules, "landing", 5, Decimal(12))
    assert [finding.code for finding in result.findings] == ["TOO_FEW_ROWS", "UNUSUAL_ROW_COUNT"]
    assert (result.outcome, result.rows) == (Outcome.FAILED, 5)
    assert "7 fewer than the usual 12" in result.findings[1].message


def test_without_history_the_result_says_that_it_was_not_compared():
    result = judge_completeness([Completeness(usual_within="30%")], "landing", 5, None)
    assert "not compared with the usual count" in result.found
    assert "usual" not in result.expected


def test_the_usual_count_is_the_median_of_earlier_slots_on_the_same_weekday():
    mondays = {MONDAY - WEEK: 100, MONDAY - 2 * WEEK: 5000, MONDAY - 3 * WEEK: 110}
    others = {MONDAY - timedelta(days=1): 1, MONDAY: 2, MONDAY + WEEK: 3}
    assert usual_rows(history(mondays | others), slot_of(), "landing", near=120) == 110
    assert usual_rows(history(others), slot_of(), "landing") is None
    assert usual_rows(history(mondays), slot_of(), "bronze") is None


def test_old_weeks_do_not_count():
    counts = {MONDAY - weeks * WEEK: 100 if weeks <= 5 else 1 for weeks in range(1, 20)}
    assert usual_rows(history(counts), slot_of(), "landing") == 100


def test_an_hourly_slot_is_compared_with_the_same_local_hour_across_a_clock_change():
    summer = MONDAY - 10 * WEEK
    counts = {summer - timedelta(hours=1): 40, summer: 900, MONDAY - timedelta(hours=1): 7}
    assert usual_rows(history(counts), slot_of("0 * * * *"), "landing") == 40


def test_a_quarterly_feed_is_compared_with_its_last_slots_whatever_their_weekday_or_age():
    slot = slot_of("0 6 2 3,6,9,12 *")
    past = history({MONDAY - timedelta(days=92 * back): 100 + back for back in range(1, 20)}).slots
    kept = History(slots=worth_keeping(past, slot.at))
    assert (len(kept.slots), usual_rows(kept, slot, "landing")) == (9, 100)


def replay(counts, excused=(), feed=None):
    """Whether each day's count passes, when those of the days before are kept as the server keeps them."""
    slots, passed, first = [], [], slot_of("0 6 * * *")
    for day, rows in enumerate(counts):
        slot = first.model_copy(
            update={key: getattr(first, key) + timedelta(day) for key in ("at", "previous", "next")}
        )
        result = check_completeness(
            [Completeness(usual_within="30%")], "landing", rows, slot, lambda: History(slots=slots), feed
        )
        passed.append(result.outcome is Outcome.PASSED)
        good = {"landing": rows} if passed[-1] or day in excused else {}
        slots.append(PastSlot(slot=slot.at, rows=good, unusual=unusual_counts([result])))
    return passed


def test_a_lasting_rise_becomes_usual_on_every_weekday_and_a_fall_from_it_fails():
    week = [100, 100, 100, 100, 100, 20, 20]
    assert replay(week * 3 + [2 * rows for rows in week * 3] + [100]) == [True] * 21 + [False] * 5 + [True] * 16 + [
        False
    ]


@pytest.mark.parametrize("then", [100, 300])
def test_a_count_that_a_person_let_pass_may_be_the_new_normal_or_an_episode(then):
    assert replay([100] * 14 + [300] + [then] * 9, excused=[14]) == [True] * 14 + [False] + [True] * 9


@pytest.mark.parametrize(("rows", "passes"), [(20, True), (200, True), (9, False), (201, False)])
def test_a_holiday_may_be_like_a_weekend_or_hold_two_days(rows, passes):
    week, day = [100] * 5 + [20] * 2, slot_of("0 6 * * *").day + timedelta(14)
    feed = Feed(name="orders", source="/in/{{ ds }}.csv", schedule="0 6 * * *", anomalies={"holidays": [day]})
    assert replay([*week * 2, rows, *week[1:], *week], feed=feed) == [True] * 14 + [passes] + [True] * 13
    assert not replay([*week * 2, rows])[-1]


def test_a_first_month_end_may_be_large_and_the_next_is_compared_with_it():
    days = [slot_of("0 6 * * *").day + timedelta(day) for day in range(90)]
    first, second, *_ = (place for place, day in enumerate(days) if place > 7 and (day + timedelta(1)).day == 1)
    counts = [400 if place == first else 100 for place in range(second)]
    assert all(replay([*counts, 400, 100, 100]))
    assert not replay([*counts, 200])[-1]
    assert not replay([*counts[:first], 501])[-1]
    assert not replay([*counts[:first], 50])[-1]
