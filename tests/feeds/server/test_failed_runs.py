"""A slot says when its run failed around its checks, and only for tasks that are its own feed's."""

import html

import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from airflow_provider_healthcheck import land, verify
from tests.support.feeds import SLOT, arrived, checked, claims
from tests.support.in_process import register_dag
from tests.support.slot_runs import add_run, end_run

PLAIN, FAILED = "Healthy (Passed)", "Healthy (Passed, run failed)"
BRONZE = {"bronze": {"name": "claims", "conn_id": "warehouse", "whole_table": True}}


class Loads:
    """For each feed, fetch_NAME >> take_NAME >> load_NAME, and then one report. take_NAME is its ``land``."""

    def __init__(self, board, *feeds, together=False):
        with DAG("claims", is_paused_upon_creation=False) as dag:
            report, both = EmptyOperator(task_id="report"), together and EmptyOperator(task_id="load")
            for feed in feeds:
                load = both or EmptyOperator(task_id=f"load_{feed.name}")
                EmptyOperator(task_id=f"fetch_{feed.name}") >> land(feed, task_id=f"take_{feed.name}") >> load >> report
                for stage in feed.stages:
                    load >> verify(feed, stage, task_id="verify")
        register_dag(dag)
        self.board, self.minute = board, 10
        board.at("00:00", "10:01")
        self.run = add_run(board.session, "claims")

    def land(self, name="claims", at="10:00", run_id="run"):
        subject = {"feed": name, "dag_id": "claims", "slot": SLOT, "run_id": run_id}
        events = (arrived(at, subject=subject), checked(at, subject=subject))
        self.board.report(*(event.model_copy(update={"task_id": f"take_{name}"}) for event in events))

    def end(self, failed=None, *held_up):
        self.board.session.expire_all()
        end_run(self.board.session, self.run, **{str(failed): "failed"} | dict.fromkeys(held_up, "upstream_failed"))
        self.run.state = "failed" if failed else "success"
        self.wait()

    def wait(self):
        self.board.session.commit()
        for _ in range(2):
            self.minute += 1
            self.board.at(f"10:{self.minute}")

    def label(self, name="claims"):
        return self.board.get(f"feeds/{name}")["feed"]["label"]

    def card(self, control="structure", name="claims"):
        return html.unescape(self.board.page(f"cards/{name}/{control}", slot=SLOT))

    def check_again(self, name="claims"):
        return self.board.act(f"feeds/{name}/check-again", slot=SLOT).json().get("cleared_tasks")


def fail_the_load(board, feed=None):
    loads = Loads(board, feed or claims())
    loads.land()
    loads.end("load_claims", "report", "verify")
    return loads


def test_a_failed_load_shows_until_its_rerun_succeeds(any_board):
    loads = fail_the_load(any_board)
    for _ in range(2):
        card = loads.card()
        assert loads.label() == FAILED
        assert "its run then failed at the task load_claims" in card
        assert "/runs/run/tasks/load_claims" in card
        assert ">Check again</button>" in any_board.page("feeds/claims")
        assert loads.check_again() == ["load_claims", "report"]
        loads.wait()
        assert (loads.label(), "A check is under way" in loads.card()) == (FAILED, True)
        loads.end("load_claims", "report")
    loads.check_again(), loads.end()
    assert (loads.label(), loads.check_again(), len(any_board.logged("run.ended"))) == (PLAIN, None, 4)


def test_a_failed_load_is_still_shown_the_next_day(any_board):
    loads = fail_the_load(any_board)
    any_board.at("2027-01-06 10:00")
    any_board.deliver(claims(), day="2027-01-06")
    [feed] = any_board.get("feeds")["feeds"]
    assert (feed["label"], len(feed["unresolved"]), feed["unresolved_count"]) == (FAILED, 1, 1)
    assert "Earlier, still unresolved" in any_board.page()
    on_each_day = [any_board.get("feeds", day=f"2027-01-0{day}")["feeds"][0]["health"] for day in (5, 6)]
    assert (feed["health"], on_each_day) == ("at_risk", ["at_risk", "healthy"])
    assert "failed at the task load_claims" in any_board.page("feeds/claims")
    loads.check_again(), any_board.session.expire_all()
    end_run(any_board.session, loads.run), any_board.at("2027-01-06 10:05")
    assert (loads.label(), any_board.get("feeds")["feeds"][0]["unresolved"]) == (PLAIN, [])


def test_a_failed_load_does_not_count_as_healthy(board):
    loads = fail_the_load(board)
    totals = board.get("feeds")["totals"]
    assert (totals["by_health"]["at_risk"], totals["by_health"]["healthy"], totals["by_status"]["passed"]) == (1, 0, 0)
    found = [board.get("feeds", status=status)["total"] for status in ("at_risk", "healthy", "passed", "on_time")]
    assert (found, "1 whose run failed" in board.page()) == ([1, 0, 0, 0], True)
    loads.check_again(), loads.end()
    assert board.get("feeds")["totals"]["by_health"]["healthy"] == 1


def test_a_load_that_is_marked_as_a_success_in_airflow_no_longer_shows(board):
    loads = fail_the_load(board)
    loads.run.get_task_instance("load_claims", session=board.session).state = "success"
    loads.wait()
    assert loads.label() == PLAIN


def test_deleting_the_run_loads_nothing_but_a_new_run_does(board):
    loads = fail_the_load(board)
    loads.check_again()
    board.session.delete(loads.run)
    loads.wait()
    assert (loads.label(), "To run it, trigger the DAG claims" in loads.card()) == (FAILED, True)
    assert len(board.logged("run.ended")) == 1

    loads.run = add_run(board.session, "claims", "second")
    loads.land(at=f"10:{loads.minute}", run_id="second")
    assert loads.label() == FAILED
    loads.end()
    assert loads.label() == PLAIN


def test_a_stage_with_no_rule_hides_no_failed_load(board):
    loads = fail_the_load(board, claims(stages=BRONZE))
    assert (loads.label(), loads.check_again()) == (FAILED, ["load_claims", "report", "verify"])


def test_a_late_delivery_says_so_too(board):
    loads = Loads(board, claims())
    loads.minute = 50
    board.at("10:50"), loads.land(at="10:48"), loads.end("load_claims", "report")
    assert (loads.label(), "Check again" in loads.card("arrival")) == ("Healthy (Recovered, run failed)", True)


def test_another_feeds_failed_load_does_not_count(board):
    loads = Loads(board, claims(), claims(name="rates"))
    loads.land(), loads.land("rates"), loads.end("load_rates", "report")
    assert (loads.label(), loads.label("rates")) == (PLAIN, FAILED)
    assert (loads.check_again(), loads.check_again("rates")) == (None, ["load_rates", "report"])


@pytest.mark.parametrize("together", [False, True])
def test_a_feed_is_not_loaded_if_another_holds_up_the_load_that_they_share(board, together):
    loads = Loads(board, claims(), claims(name="rates"), together=together)
    loads.land(), loads.end("fetch_rates", "take_rates", "load_rates", "load", "report")
    assert loads.label() == (FAILED if together else PLAIN)


def test_only_a_task_before_the_feeds_own_land_is_named(board):
    loads = Loads(board, claims(), claims(name="rates"), claims(name="zones"))
    states = {"fetch_claims": "failed", "fetch_rates": "failed", "take_zones": "skipped"}
    end_run(board.session, loads.run, **states, take_claims="upstream_failed", take_rates="upstream_failed")
    loads.wait()
    for name in ("claims", "rates"):
        assert f"The task fetch_{name} failed" in loads.card("arrival", name)
    assert "fetch_" not in loads.card("arrival", "zones")
    assert loads.check_again("rates") == ["fetch_rates", "take_rates"]


def test_the_strip_shows_no_green_for_a_slot_whose_run_failed(any_board):
    loads = fail_the_load(any_board)
    page = any_board.page()
    assert "1 of the last 1 slot of claims at risk" in page
    assert '<i class="tone-warn at_risk" title="Tue 5 Jan, 06:30 EST: Passed, run failed">' in page
    assert [mark["run_failed"] for mark in loads.board.get("feeds")["feeds"][0]["recent"]] == [True]
