"""The monitor on a real database, with the clock moved by hand."""

import pytest
from airflow.models.dagrun import DagRun
from airflow.models.variable import Variable
from sqlalchemy import delete, update

from airflow_provider_healthcheck import Arrival, feed_dag
from airflow_provider_healthcheck._airflow.testing import LocalRun
from airflow_provider_healthcheck.events.server.health import statuses_are_current, step_health
from airflow_provider_healthcheck.feeds.state import Baseline, History
from airflow_provider_healthcheck.server.upkeep import rebuild_projections
from tests.support.feeds import SLOT, arrived, checked, claims, event, new_york
from tests.support.in_process import register_dag

BRONZE = {"bronze": {"name": "claims", "conn_id": "warehouse", "date_column": "day"}}
RECONCILED = {"stages": BRONZE, "reconciliation": {"target": "bronze"}}
WEDNESDAY = {"slot": new_york("2027-01-06 06:30")}


def test_a_paused_dags_feed_goes_missing_and_each_change_is_logged_once(server):
    server.deploy(claims())
    server.at("05:00")
    assert server.feed.reason == "Its first slot is 2027-01-05 06:30 EST."
    server.set_dag(is_paused=True)
    server.at("06:30", "10:15", "10:16", "10:17", "10:45", "11:00", "12:15", "13:00")
    changes = server.logged("status.changed")
    assert [change.details["current"]["status"] for change in changes] == ["delayed", "breached", "missing"]
    assert "its DAG is paused" in changes[-1].message
    assert changes[-1].details["watched"]
    assert server.feed.status == "missing"


def test_a_feed_is_not_applicable_until_its_dag_is_first_unpaused(server):
    server.deploy(claims(), paused=True)
    server.at("05:00", "13:00")
    assert (server.feed.status, server.slots) == ("not_applicable", [])
    assert "never been unpaused" in server.feed.reason
    server.set_dag(is_paused=False)
    server.at("14:00", "2027-01-06 07:00")
    assert [slot.slot.at for slot in server.slots] == [new_york("2027-01-06 06:30")]


def test_a_feed_is_pending_while_airflow_has_a_run_for_a_slot_from_before_it_was_unpaused(server):
    first_slot = ("not_applicable", "Its first slot is 2027-01-06 06:30 EST.")
    coming = ("pending", "Its DAG has a run to do for the slot of 2027-01-05 06:30 EST, which has not reported yet.")

    def shown_at(time):
        server.at(time)
        return server.feed.status, server.feed.reason

    server.at("13:00")
    register_dag(dag := feed_dag(claims(), is_paused_upon_creation=True))
    assert "never been unpaused" in shown_at("13:01")[1]
    for time, paused, expected in [("13:02", False, coming), ("13:03", True, first_slot), ("13:04", False, coming)]:
        server.set_dag(is_paused=paused)
        assert shown_at(time) == expected

    LocalRun.start(server.session, dag, SLOT, {})
    server.set_dag(next_dagrun=WEDNESDAY["slot"], next_dagrun_create_after=WEDNESDAY["slot"])
    assert (shown_at("13:05"), server.slots, server.logged("status.changed")) == (coming, [], [])
    server.session.execute(update(DagRun).values(state="success"))
    server.session.commit()
    assert (shown_at("13:06"), server.feed.review_at) == (first_slot, None)


def test_a_declaration_is_remembered_when_its_file_stops_importing(server):
    server.deploy(claims())
    server.at("05:00")
    server.set_dag(is_stale=True, has_import_errors=True)
    server.at("13:00")
    assert "import error" in server.slots[0].worst_control.cause
    assert not server.feed.retired


@pytest.mark.parametrize("removal", ["from its DAG", "with its DAG"])
def test_a_removed_feed_is_retired_with_an_event_and_has_no_more_slots(server, removal):
    server.deploy(claims())
    server.at("05:00", "05:10")
    server.deploy() if removal == "from its DAG" else server.set_dag(is_stale=True)
    server.at("05:11", "13:00")
    assert (len(server.logged("feed.retired")), server.feed.status, server.slots) == (1, "not_applicable", [])
    server.deploy(claims())
    server.at("13:01", "2027-01-06 07:00")
    assert [slot.slot.at for slot in server.slots] == [new_york("2027-01-06 06:30")]


def test_a_slot_keeps_the_version_in_force_when_it_fired(server):
    server.deploy(claims())
    server.at("05:00", "07:00")
    server.deploy(claims(arrival=Arrival(by="08:00")))
    server.at("07:01", "09:00")
    assert server.slots[0].status == "pending"
    server.at("2027-01-06 07:00")
    assert [slot.slot.due for slot in server.slots] == [new_york("10:15"), new_york("2027-01-06 08:00")]
    assert [event.details["version"] for event in server.logged("feed.declared")] == [1, 2]


@pytest.mark.parametrize(
    ("control", "keys"),
    [
        ("arrival", {"arrival": {}}),
        ("schema", {"schema": {}}),
        ("content", {"anomalies": "auto"}),
        ("content", {"checks": {"name": "positive", "expect": "amount > 0"}}),
        ("completeness", {"completeness": {"min_rows": 5}}),
        ("reconciliation", RECONCILED),
    ],
)
def test_a_control_that_is_added_shows_at_once_on_the_latest_slot_and_changes_no_status(server, control, keys):
    bare = {"arrival": None, "anomalies": None}
    server.deploy(claims(**bare))
    server.at("05:00")
    server.report(checked("07:01"), checked("2027-01-06 07:01", subject=WEDNESDAY))
    server.at("2027-01-06 08:00")
    (older, _), changes = server.slots, server.logged("status.changed")
    server.deploy(claims(**bare | keys))
    server.at("2027-01-06 08:01")
    shown = server.slots[1].controls[control]
    assert (shown.status, shown.added_at) == ("not_applicable", new_york("2027-01-06 08:01"))
    assert (server.slots[0], server.feed.status, server.logged("status.changed")) == (older, "passed", changes)

    slots = server.slots
    rebuild_projections(server.session, new_york("2027-01-06 08:01"))
    server.session.commit()
    assert server.slots == slots
    server.deploy(claims(**bare))
    server.at("2027-01-06 08:02")
    assert server.slots[1].controls[control].added_at is None


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (checked("07:05", "reconciliation", stage="bronze", source_stage="landing"), "passed"),
        (event("run.ended", "07:05"), "not_applicable"),
    ],
    ids=["checked", "its run has the older tasks"],
)
def test_a_control_that_is_added_while_a_slot_waits_is_pending_and_is_not_held_against_it(server, ending, status):
    server.deploy(claims())
    server.at("05:00", "06:30")
    server.deploy(claims(**RECONCILED))
    server.at("06:31")
    assert server.slots[0].controls["reconciliation"].status == "pending"
    server.report(arrived("07:00"), checked("07:01"))
    assert (server.slots[0].controls["reconciliation"].status, server.slots[0].awaited_run) == ("pending", "run")
    server.report(ending)
    assert (server.slots[0].controls["reconciliation"].status, server.feed.status) == (status, "passed")


def test_a_control_that_is_added_just_after_a_feeds_first_run_is_not_expected_of_that_run(server):
    server.deploy(claims())
    server.at("08:00")
    server.report(arrived("07:00", seen_at="08:01"), checked("08:01"))
    server.deploy(claims(**RECONCILED))
    server.at("08:01:30")
    assert (server.feed.status, server.slots[0].controls["reconciliation"].added_at) == ("passed", new_york("08:01:30"))


def test_one_name_in_two_dags_is_a_problem_until_one_goes(server):
    server.deploy(claims())
    server.at("05:00")
    server.deploy(claims(domain="Other"), dag_id="another")
    server.at("05:01")
    assert (server.feed.dag_id, server.feed.domain) == ("claims", None)
    assert "claims, whose declaration is used, and another" in server.feed.problem
    server.set_dag(is_stale=True)
    server.at("05:02")
    assert (server.feed.dag_id, server.feed.domain, server.feed.problem) == ("another", "Other", None)


def test_switching_a_feed_off_stops_its_slots(server):
    server.deploy(claims())
    server.at("05:00", "05:10")
    server.deploy(claims(active=False))
    server.at("05:11", "13:00")
    assert (server.feed.status, server.feed.reason, server.slots) == ("not_applicable", "The feed is switched off.", [])


@pytest.mark.parametrize("off", ["07:00", "10:30", "11:00"])
def test_a_slot_that_waits_when_its_feed_is_switched_off_never_goes_missing_but_can_be_rerun(server, off):
    server.deploy(claims())
    server.at("05:00", "06:30", off)
    server.deploy(claims(active=False))
    server.at(f"{off}:10", "13:00")
    server.deploy(claims())
    server.at("13:01", "14:00")
    assert "switched off while this slot was waiting" in server.slots[0].worst_control.cause
    assert "missing" not in [change.details["current"]["status"] for change in server.logged("status.changed")]
    server.report(arrived("07:00", seen_at="14:01"), checked("14:01", outcome="failed"))
    assert server.slots[0].status == "failed"


def test_switching_off_does_not_hide_a_slot_that_was_already_missing(server):
    server.deploy(claims())
    server.at("05:00", "06:30", "13:00")
    server.deploy(claims(active=False))
    server.at("13:01")
    server.report(event("action.check_again", "13:02"))
    assert server.slots[0].status == "missing"


def test_a_slot_made_by_switching_on_after_its_time_is_not_announced_as_late(server):
    server.deploy(claims(active=False))
    server.at("05:00", "13:00")
    server.deploy(claims())
    server.at("13:01")
    server.report(arrived("13:02"), checked("13:02", outcome="failed"))
    changes = server.logged("status.changed")
    assert {(change.control, change.details["watched"]) for change in changes} == {
        ("arrival", False),
        ("structure", True),
    }


def test_an_earlier_slot_shows_only_if_a_run_served_it_and_never_alerts(server):
    server.at("08:00")
    server.report(arrived("07:00", seen_at="08:00"), checked("08:00", outcome="failed"))
    server.deploy(claims())
    server.at("08:00:05")
    assert [slot.status for slot in server.slots] == ["failed"]
    assert not any(change.details["watched"] for change in server.logged("status.changed"))


def test_a_start_in_the_past_lists_the_last_week_and_alerts_only_for_the_current_slot(server):
    server.deploy(claims(start="2020-01-01"))
    server.at("05:00")
    assert [slot.status for slot in server.slots] == ["missing"] * 5
    assert [change.details["watched"] for change in server.logged("status.changed")] == [False] * 4 + [True]


def test_an_unresolved_slot_shows_for_seven_days(server):
    server.deploy(claims(schedule="30 6 5,6 * *"))
    server.at("05:00", "13:00")
    next_day = {"slot": new_york("2027-01-06 06:30")}
    server.report(arrived("2027-01-06 07:00", subject=next_day), checked("2027-01-06 07:01", subject=next_day))
    server.at("2027-01-12 06:29")
    assert (server.feed.status, server.feed.worst_slot) == ("missing", SLOT)
    server.at("2027-01-12 06:31")
    assert server.feed.status == "passed"


def test_an_event_stored_twice_is_logged_once(server):
    server.deploy(claims())
    server.at("05:00")
    report = arrived("07:00")
    server.report(report, report)
    server.report(report)
    assert server.logged("arrival.looked") == [report]


def test_an_event_that_cannot_be_judged_is_kept_and_spoils_no_other(server):
    server.deploy(claims())
    server.at("05:00")
    damaged = event("check.finished", "07:00", slot=new_york("2027-01-04 06:30"), details={"outcome": "?"})
    server.report(damaged, arrived("07:00"), checked("07:01"))
    assert len(server.logged("check.finished")) == 2
    assert server.slots[-1].status == "passed"


def columns(*names):
    return {"columns": [{"name": name, "type": "int"} for name in names]}


def test_only_a_person_moves_a_baseline_and_a_deleted_one_comes_back(server):
    server.deploy(claims(schema={}))
    server.at("05:00")
    server.report(arrived("07:00"), checked("07:01", "schema"), event("baseline.set", "07:02", details=columns("a")))
    server.session.execute(delete(Variable))
    server.session.commit()
    server.at("07:03")
    assert server.variable("baseline", Baseline) == Baseline(**columns("a"))
    server.report(event("baseline.set", "07:04", task_id="land", details=columns("b")))
    assert server.variable("baseline", Baseline) == Baseline(**columns("a"))
    assert server.slots[0].controls["schema"].status == "unchecked"
    server.report(event("action.accepted", "07:05", control="schema", details=columns("b")))
    assert server.variable("baseline", Baseline) == Baseline(**columns("b"))


def test_counts_that_failed_are_not_published_as_usual(server):
    server.deploy(claims(completeness=[{"usual_within": "30%"}]))
    server.at("05:00")
    server.report(checked("07:00", "completeness", rows=100))
    next_day = {"slot": new_york("2027-01-06 06:30")}
    server.report(checked("2027-01-06 07:00", "completeness", "failed", next_day, rows=3))
    assert [past.rows for past in server.variable("history", History).slots] == [{"landing": 100}]


def test_a_stopped_monitor_is_known(server):
    server.at("05:00")
    assert statuses_are_current(step_health(server.session, new_york("05:00:30")))
    assert not statuses_are_current(step_health(server.session, new_york("05:02")))
