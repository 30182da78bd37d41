"""Optional deliveries, replaced ones and whole tables, from the task's reports to the slot's status."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG
from airflow.sdk.exceptions import AirflowSkipException

from airflow_provider_healthcheck import Arrival, Table, feed_dag, land, verify
from airflow_provider_healthcheck.events.server.variables import published
from airflow_provider_healthcheck.feeds.state import History, PastSlot, history_key
from airflow_provider_healthcheck.feeds.status.slot import slot_status
from airflow_provider_healthcheck.feeds.task import arrival_wait
from tests.support import feeds
from tests.support.feeds import arrived, checked, claims, event, looked, new_york
from tests.support.landing import ON_TIME, SLOT, claims_feed, deliver, warehouse

OPTIONAL = claims(arrival=Arrival(by="10:15", optional=True))


def status_at(now, *events, feed=None):
    feed = feed or claims()
    return slot_status(feed, feed.slot_at(feeds.SLOT), events, new_york(now))


def seen(at, written=None, **report):
    return looked(at, "arrived", arrived_at=new_york(written or at), **report)


LATER = "2027-01-06 06:15"
FAILED = checked("07:01", outcome="failed")


@pytest.mark.parametrize(
    ("first", "again", "counted"),
    [
        ([seen("07:00", files=1), FAILED], seen(LATER, files=1, size=9), LATER),
        ([seen("07:00", files=1, size=9), FAILED], seen(LATER, files=1, size=9), LATER),
        ([seen("07:00", files=1), FAILED], seen(LATER, "06:00", files=1, size=9), "07:00"),
        ([seen("07:00", files=1)], seen(LATER, files=1, size=9), LATER),
        ([seen("07:00", files=1), FAILED], seen(LATER, "07:00", files=1), "07:00"),
        ([seen("07:00", files=1), checked("07:01")], seen(LATER, files=1, size=9), "07:00"),
        ([seen("07:00", rows=2), FAILED], seen(LATER, rows=2), "07:00"),
        ([seen("07:00", rows=2), FAILED], seen(LATER, rows=900), LATER),
    ],
    ids=["placeholder", "rewritten", "old time", "never read", "same file", "resent", "same rows", "more rows"],
)
def test_arrival_counts_from_the_first_delivery_that_passed(first, again, counted):
    status = status_at("2027-01-06 06:20", *first, again, checked("2027-01-06 06:16"))
    assert (status.arrived_at, status.on_time) == (new_york(counted), counted != LATER)


def test_a_punctual_delivery_that_failed_is_not_yet_counted_as_on_time():
    assert status_at("13:00", arrived("07:00"), FAILED).on_time is None


NOTHING = looked("06:30", excused=True)


@pytest.mark.parametrize(
    ("now", "events", "status"),
    [
        ("11:00", [], "pending"),
        ("13:00", [], "unchecked"),
        ("23:00", [NOTHING], "pending"),
        ("2027-01-06 08:00", [NOTHING], "unchecked"),
        ("13:00", [NOTHING, event("run.ended", "12:00")], "unchecked"),
        ("13:00", [NOTHING, looked("12:00", "unchecked")], "unchecked"),
        ("13:00", [NOTHING, looked("12:00", files=1)], "missing"),
        ("13:00", [NOTHING, looked("13:00", files=1, arrived_at=new_york("13:00"))], "pending"),
        ("13:00", [NOTHING, arrived("12:00")], "pending"),
        ("13:00", [NOTHING, arrived("12:00"), checked("12:01")], "recovered"),
        ("13:00", [arrived("07:00"), FAILED], "failed"),
    ],
)
def test_only_an_optional_deliverys_absence_is_no_fault(now, events, status):
    assert status_at(now, *events, feed=OPTIONAL).status == status


def judged(feed, run):
    return slot_status(feed, feed.slot_at(SLOT), run.events, datetime.now(UTC))


@pytest.mark.parametrize(
    ("text", "marker", "states", "status"),
    [
        (None, None, ["skipped", "skipped"], "not_applicable"),
        ("", None, ["failed", "upstream_failed"], "failed"),
        ("a\n1\n", "_SUCCESS", ["failed", "upstream_failed"], "missing"),
        ("a\n1\n", None, ["success", "success"], "passed"),
    ],
)
def test_an_optional_feed_skips_its_stages_only_if_nothing_came(dag_test, tmp_path, text, marker, states, status):
    stages = {"out": {"path": deliver(tmp_path / "out.csv")}}
    feed = claims_feed(tmp_path, arrival={"optional": True, "marker": marker}, stages=stages)
    if text is not None:
        deliver(tmp_path / "claims_20260302.csv", text)
    with feed_dag(feed) as dag:
        land(feed, task_id="land") >> verify(feed, "out", task_id="verify")
    run = dag_test(dag, logical_date=SLOT)
    assert ([run.states["land"], run.states["verify"]], judged(feed, run).status) == (states, status)


@pytest.mark.parametrize(
    ("written", "rows_before", "arrival", "state"),
    [
        (None, None, "not_applicable", "success"),
        (None, 1, "not_applicable", "success"),
        (None, 5, "recovered", "success"),
        ("2025-06-01 06:30:00", None, "missing", "failed"),
        ("2026-03-02 06:30:00", None, "on_time", "success"),
        ("2026-03-02T09:30:00+01:00", None, "recovered", "success"),
        ("2026-03-09 06:30:00", None, "not_applicable", "success"),
        ("2026-03-02", None, "unchecked", "failed"),
    ],
)
def test_a_whole_table_is_judged_only_on_evidence(
    dag_test, tmp_path, connection, monkeypatch, written, rows_before, arrival, state
):
    connection("db", warehouse(tmp_path / "w.db", "CREATE TABLE t (at text)", f"INSERT INTO t VALUES ('{written}')"))
    past = [PastSlot(slot=SLOT - timedelta(days=1), rows={"landing": rows_before})] if rows_before else []
    monkeypatch.setattr(arrival_wait, "read_history", lambda name: History(slots=past))
    feed = claims_feed(
        tmp_path, source=Table(name="t", conn_id="db", whole_table=True, updated_column=written and "at")
    )
    with feed_dag(feed) as dag:
        land(feed, task_id="land")
    run = dag_test(dag, logical_date=SLOT)
    status = judged(feed, run)
    assert (status.controls["arrival"].status, run.states["land"]) == (arrival, state)
    assert (status.arrived_at == ON_TIME, status.status.healthy) == (arrival == "on_time", state == "success")


def test_the_server_publishes_a_whole_tables_counts(server):
    server.deploy(claims(source=Table(name="t", conn_id="db", whole_table=True)))
    server.at("05:00", "06:31")
    server.report(looked("06:32", "arrived", untimed=True, rows=7), checked("06:33", rows=7))
    server.at("13:00")
    assert (server.feed.status, server.slots[0].on_time) == ("passed", None)
    assert [past.rows for past in server.variable("history", History).slots] == [{"landing": 7}]


def test_only_a_scheduled_run_of_a_slot_that_was_dropped_before_the_upgrade_skips(monkeypatch):
    feed = claims(schedule="Mondays at 6:30", holidays="US")
    monkeypatch.setattr(arrival_wait, "read_state", lambda key, model: model(since=new_york("2027-01-20 12:00")))

    def start(run_type, day):
        context = {"dag_run": SimpleNamespace(run_type=run_type)}
        arrival_wait.skip_if_dropped(context, feed, feed.slot_at(new_york(f"{day} 06:30")))

    start("scheduled", "2027-01-11"), start("scheduled", "2027-02-16"), start("manual", "2027-01-19")
    with pytest.raises(AirflowSkipException, match="a holiday removed it"):
        start("scheduled", "2027-01-19")


def test_a_source_that_is_a_folder_on_this_disk_is_refused(tmp_path):
    with pytest.raises(ValueError, match="It names a folder"):
        claims(source=tmp_path)


def test_tasks_are_told_that_nothing_came_until_something_does(server):
    def told():
        return History.model_validate_json(published(server.session, history_key("claims")) or "{}").nothing_sent

    server.deploy(OPTIONAL), server.at("05:00", "07:00")
    server.report(looked("07:00", excused=True))
    assert told() == ()
    server.report(looked("13:00", "gave_up", excused=True))
    assert told() == (feeds.SLOT,)
    server.report(arrived("14:00"), checked("14:01"))
    assert told() == ()


@pytest.mark.parametrize(("days_before", "state"), [(0, "skipped"), (1, "failed")])
def test_a_verify_in_another_dag_skips_if_nothing_came(dag_test, tmp_path, monkeypatch, days_before, state):
    feed = claims_feed(tmp_path, arrival={"optional": True}, stages={"out": {"path": str(tmp_path / "out.csv")}})
    history = History(nothing_sent=[SLOT - timedelta(days=days_before)])
    monkeypatch.setenv(f"AIRFLOW_VAR_{history_key('claims').upper()}", history.model_dump_json())
    with DAG("warehouse") as dag:
        verify(feed, "out", task_id="verify")
    assert dag_test(dag, logical_date=SLOT).states == {"verify": state}
