from datetime import timedelta

import pytest
from airflow.models.dagrun import DagRun
from sqlalchemy import select

from airflow_provider_healthcheck import CircuitBreaker, Feed
from airflow_provider_healthcheck.breakers.server.maintain import rebuild_breakers
from airflow_provider_healthcheck.breakers.server.reset import (
    dismiss_missed,
    rerun_missed,
    reset_breaker,
)
from airflow_provider_healthcheck.breakers.server.views import view_breakers
from airflow_provider_healthcheck.server.actions import RefusedError
from tests.support.outages import MIDNIGHT, REJECTED, HourlyPipeline, now, run_id
from tests.support.pipelines import BAD_DATA, BLOCKER


@pytest.fixture(autouse=True)
def clock(time_machine, monkeypatch):
    time_machine.move_to(MIDNIGHT)
    monkeypatch.setattr(HourlyPipeline, "clock", time_machine)


def test_a_reset_makes_up_the_failed_runs_and_those_never_made(any_db):
    orders = HourlyPipeline(any_db).trip(until=4)
    # The scheduler makes the latest itself.
    assert orders.listed(ticked=True) == [0, 1, 2, 3]
    said = orders.act(reset_breaker, True)

    assert said == "The breaker is closed. DAG orders is unpaused. 4 runs are queued to be made up, one at a time."
    assert orders.made_up() == [0, 1, 2, 3]
    assert (orders.listed(), orders.events("run.missed")) == ([], [])
    assert {event.message for event in orders.events("run.rerun")} == {"Run as dana asked."}


def test_the_latest_run_is_listed_once_the_scheduler_has_passed_it_by(db):
    orders = HourlyPipeline(db).trip(until=2)
    orders.act(reset_breaker, True), orders.made_up()
    orders.go_to(3), orders.next_reruns()
    assert (orders.listed(), [event.run_id for event in orders.events("run.missed")]) == ([2], [run_id(2)])


@pytest.mark.parametrize("lookback", [None, "7d"])
def test_what_is_not_ticked_is_logged_stays_listed_and_can_be_run_or_dismissed(db, lookback):
    orders = HourlyPipeline(db, breaker=CircuitBreaker(lookback=lookback)).trip(until=4)
    assert orders.act(reset_breaker, [run_id(1)]).endswith("3 runs are not made up, and can be run later.")
    assert orders.made_up() == [1]
    assert sorted((e.run_id, e.actor) for e in orders.events("run.missed")) == [(run_id(n), "dana") for n in (0, 2, 3)]

    rebuild_breakers(db, now())
    orders.act(rerun_missed, [f"orders/{run_id(0)}", run_id(3)]), orders.act(dismiss_missed, [run_id(2)])
    assert (orders.made_up(), orders.listed()) == ([0, 3], [])


@pytest.mark.parametrize("by_unpausing", [True, False])
def test_with_no_choice_and_no_lookback_nothing_is_run_and_all_is_logged_once(db, by_unpausing):
    orders = HourlyPipeline(db).trip(until=3)
    orders.set_state("active") if by_unpausing else orders.act(reset_breaker)
    assert (orders.made_up(), orders.made_up(), orders.listed()) == ([], [], [0, 1, 2])
    assert len(orders.events("run.missed")) == 3


def test_the_latest_fifty_are_ticked_with_all_that_a_lookback_would_run(db):
    plain, feed = HourlyPipeline(db), HourlyPipeline(db, "feed", breaker=CircuitBreaker(lookback="60h"))
    plain.trip(until=70), feed.trip(until=70)
    assert (plain.listed(), plain.listed(ticked=True)) == (list(range(70)), list(range(20, 70)))
    assert feed.listed(ticked=True) == list(range(11, 70))


@pytest.mark.parametrize("unsafe", [{"skip": ["load"]}, {"load": {"retries": 0}}], ids=str)
def test_a_run_that_would_repeat_an_unsafe_task_runs_only_if_it_is_named(db, unsafe):
    orders = HourlyPipeline(db, **unsafe).trip(until=3)
    assert (orders.listed(ticked=False), orders.listed(repeats=("load",))) == ([0, 1], [0, 1])
    orders.act(reset_breaker, True)
    assert orders.made_up() == [2]
    orders.act(rerun_missed, [run_id(0)])
    assert orders.made_up() == [0]


def test_the_run_whose_work_a_probe_did_would_repeat_its_unsafe_task(db):
    orders = HourlyPipeline(db, breaker=CircuitBreaker(probe_every="2h"), skip=["load"]).trip(until=3)
    [probe] = orders.next_reruns()
    orders.end(probe, BLOCKER), orders.finish_draining(), orders.go_to(5)
    assert orders.listed(ticked=True) == [2, 4]


def feeds_dag(session, **protection):
    feed = Feed(name="orders", source="/data/*.csv", schedule="0 * * * *", timezone="UTC")
    return HourlyPipeline(session, feed=feed, breaker=CircuitBreaker(probe_every="20m", lookback="7d"), **protection)


def test_a_feeds_probe_is_its_latest_slots_own_run_so_no_slot_is_loaded_twice(any_db, time_machine):
    orders = feeds_dag(any_db).trip(until=3)
    [probe] = orders.next_reruns()
    assert (probe.run_id, orders.breaker.state) == (run_id(3), "half_open")
    orders.end(probe, BLOCKER), orders.finish_draining(), orders.next_reruns()
    time_machine.shift(timedelta(minutes=20))

    assert orders.made_up() == [3, 0, 1, 2]
    assert (orders.breaker.state, orders.listed(), orders.events("run.missed")) == ("closed", [], [])
    assert sorted(any_db.scalars(select(DagRun.run_id))) == [run_id(number) for number in range(4)]


def test_a_feeds_probe_waits_for_the_next_slot_rather_than_repeat_an_unsafe_task(db, time_machine):
    orders = feeds_dag(db, skip=["load"]).trip(until=1)
    time_machine.shift(timedelta(minutes=30))
    assert orders.next_reruns() == []
    orders.go_to(2)
    assert orders.made_up() == [2]


def test_a_rerun_that_fails_is_not_repeated_and_a_new_opening_cancels_the_rest(db):
    orders = HourlyPipeline(db).trip(until=5)
    orders.act(reset_breaker, True)
    for _ in range(2):
        [rerun] = orders.next_reruns()
        orders.end(rerun, BLOCKER)
    assert (orders.breaker.state, orders.listed(plan="none")) == ("open", [0, 1, 2, 3, 4])


def test_runs_that_fail_in_the_drain_are_listed_and_a_lookback_leaves_bad_data_alone(db):
    orders = HourlyPipeline(db, breaker=CircuitBreaker(lookback="7d"))
    orders.fail(0), orders.fail(1), orders.fail(2), orders.fail(3, BAD_DATA)
    orders.act(reset_breaker)
    assert (orders.made_up(), orders.listed()) == ([0, 1, 2], [3])


def test_a_run_that_was_not_shown_is_left_to_the_lookback(db):
    orders = HourlyPipeline(db, breaker=CircuitBreaker(lookback="7d")).trip(until=3)
    orders.act(reset_breaker, ["orders/gone"], seen=["orders/gone", f"orders/{run_id(0)}"])
    assert orders.made_up() == [1, 2]


def test_a_run_that_is_missed_while_the_person_chooses_is_made_up_with_the_rest(db):
    orders = HourlyPipeline(db).trip(until=3)
    orders.act(reset_breaker, [run_id(1)], seen=[f"orders/{run_id(number)}" for number in (0, 1)])
    assert orders.made_up() == [1, 2]


def test_an_unknown_run_is_refused_and_the_breaker_stays_open(db):
    orders = HourlyPipeline(db).trip(until=2)
    with pytest.raises(RefusedError, match="not one of this breaker's"):
        orders.act(reset_breaker, ["yesterday"])
    with pytest.raises(RefusedError, match="is open"):
        orders.act(rerun_missed, True)
    assert orders.breaker.state == "open"


def test_a_rerun_that_waits_for_its_delivery_holds_up_no_other(db):
    orders = HourlyPipeline(db).trip(until=2)
    orders.act(reset_breaker, True)
    [first] = orders.next_reruns()
    orders.task(first).state = "deferred"
    assert orders.next_reruns() == [first]
    orders.task(first).operator = "LandingOperator"
    assert len(orders.next_reruns()) == 2


@pytest.mark.parametrize(("lookback", "choice"), [(None, True), ("7d", None)])
def test_the_run_that_opened_a_connections_breaker_is_made_up(any_db, lookback, choice):
    orders = HourlyPipeline(any_db, breaker=CircuitBreaker(lookback=lookback))
    orders.fail(0, REJECTED, connection="lake")
    assert (orders.breaker.state, orders.made_up()) == ("closed", [])
    said = orders.act(reset_breaker, choice, key="lake")

    assert (said, orders.made_up()) == ("The breaker is closed. 1 run is queued to be made up.", [0])
    rebuild_breakers(any_db, now())
    assert [view.key for view in view_breakers(any_db, ["orders"])] == ["connection:lake", "dag:orders"]


def test_each_of_two_breakers_says_that_the_other_still_holds_the_dag(db):
    orders, refunds = HourlyPipeline(db, failures=1), HourlyPipeline(db, "refunds", failures=1)
    orders.fail(0, REJECTED, connection="lake"), refunds.fail(1, REJECTED, connection="lake")
    assert (orders.breaker.draining, orders.breaker.held_by) == (True, ("lake",))
    assert "tasks that use the connection lake are still held" in orders.act(reset_breaker)
    assert "DAG refunds starts no run until its own breaker closes" in orders.act(reset_breaker, True, key="lake")
    assert db.scalars(select(DagRun.dag_id).where(DagRun.state == "queued")).all() == []
    assert (orders.made_up(), refunds.made_up(), orders.breaker.held_by) == ([0], [], ())


@pytest.mark.parametrize(("imports", "words"), [(True, "its file is gone"), (False, "its file does not import")])
def test_a_reset_says_when_the_dag_cannot_run(db, imports, words):
    orders = HourlyPipeline(db).trip(until=2)
    orders.model.is_stale, orders.model.has_import_errors = True, not imports
    assert f"DAG orders cannot run, because {words}" in orders.act(reset_breaker, True)
    assert orders.made_up() == []
