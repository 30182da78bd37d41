import json
from argparse import Namespace

import pendulum
import pytest
from airflow.models.dag import DagModel
from sqlalchemy import delete, select, text

from airflow_provider_healthcheck.cli.server.commands import clean, rebuild
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.events.server.log import append_events, read_events
from airflow_provider_healthcheck.server.db.tables import (
    event_table,
    feed_table,
    published_table,
    report_table,
    slot_table,
    version_table,
)
from airflow_provider_healthcheck.server.upkeep import is_cleanable
from tests.support.feeds import SLOT, arrived, checked, claims, event, new_york, recovered

MONTHLY = {"schedule": "30 6 5 * *", "schema": {}, "completeness": [{"usual_within": "30%"}]}
FEBRUARY, JUNE = {"slot": new_york("2027-02-05 06:30")}, {"slot": new_york("2027-06-05 06:30")}
TODAY = "2027-06-06 12:00"


@pytest.fixture
def history(server):
    """Half a year with a baseline, a waiver, a paused month, a new version, an outbox and a check with no feed."""
    server.deploy(claims(**MONTHLY))
    server.at("05:00")
    baseline = event("baseline.set", "07:02", details={"columns": [{"name": "a", "type": "int"}]})
    server.report(arrived("07:00"), checked("07:01", rows=10), checked("07:01", "schema"), baseline)
    server.report(checked("07:03", "completeness", "failed", rows=10), recovered("08:00", "completeness", waives=["x"]))
    alone = {
        "origin": {"undeclared": claims().slot_at(SLOT).model_dump(mode="json")},
        "control": "structure",
        "outcome": "passed",
    }
    outbox = {"outbox": "/outbox", "waiting": 3}
    server.report(event("check.finished", "09:00", feed="alone", details=alone))
    server.report(event("delivery.reported", "09:00", feed=None, slot=None, details=outbox))
    server.set_dag(is_paused=True)
    server.at("2027-02-05 13:00")
    server.set_dag(is_paused=False)
    server.deploy(claims(**MONTHLY, domain="Claims"))
    server.at("2027-02-06 00:00", "2027-03-06 00:00", "2027-04-06 00:00", "2027-05-06 00:00")
    server.report(arrived("2027-06-05 07:00", subject=JUNE), checked("2027-06-05 07:01", subject=JUNE, rows=12))
    server.at(TODAY)
    return server


def run(command, capsys, **arguments):
    with pytest.raises(SystemExit) as exited:
        command(Namespace(**{"output": True, "dry_run": False, "export": None} | arguments))
    out, err = capsys.readouterr()
    return json.loads(out[out.index("{\n") :]) if exited.value.code == 0 else err


def projections(server):
    server.session.rollback()
    tables = (feed_table, slot_table, version_table, report_table, published_table)
    return {table.name: sorted(repr(tuple(row)) for row in server.session.execute(select(table))) for table in tables}


def test_every_projection_comes_back_the_same_and_nothing_is_logged(history, capsys):
    before, log = projections(history), read_events(history.session)
    assert "its DAG is paused" in "".join(before["healthcheck_slot"])
    for table in (slot_table, feed_table, version_table, report_table, published_table):
        history.session.execute(delete(table))
    history.session.commit()
    run(rebuild, capsys)
    history.at(TODAY)
    assert projections(history) == before
    assert read_events(history.session) == log


def test_a_dry_run_counts_what_would_go_and_the_export_holds_all_that_went(history, capsys, tmp_path):
    log = read_events(history.session)
    history.session.rollback()
    planned = run(clean, capsys, older_than="80d", dry_run=True)
    assert read_events(history.session) == log
    history.session.rollback()
    done = run(clean, capsys, older_than="80d", export=str(tmp_path / "old.jsonl"))
    exported = [Event.model_validate_json(line) for line in (tmp_path / "old.jsonl").read_text().splitlines()]
    left = [kept for kept in read_events(history.session) if kept.kind != "log.cleaned"]
    assert planned["by_kind"] == done["by_kind"]
    assert len(exported) == done["events"] > 0
    assert sorted([*exported, *left], key=lambda each: each.id) == sorted(log, key=lambda each: each.id)
    assert {"feed.declared", "baseline.set", "delivery.reported"} <= {kept.kind for kept in left}


def test_cleaned_slots_do_not_come_back_as_missing(history, capsys):
    run(clean, capsys, older_than="80d")
    run(rebuild, capsys)
    history.at(TODAY)
    assert [slot.slot.day.month for slot in history.slots] == [1, 4, 5, 6]
    assert history.session.scalars(select(slot_table.c.feed).where(slot_table.c.slot == SLOT)).all() == ["alone"]


def test_a_slot_with_a_recent_event_is_kept_whole(history, capsys):
    history.report(event("action.recovered", TODAY, control="arrival", actor="admin", **FEBRUARY))
    run(clean, capsys, older_than="80d")
    assert any(change.slot == FEBRUARY["slot"] and change.at.month == 2 for change in history.logged("status.changed"))


def test_too_short_an_age_or_an_existing_export_deletes_nothing(history, capsys, tmp_path):
    log = read_events(history.session)
    assert "at least 70 days" in run(clean, capsys, older_than="1d")
    assert "Nothing was deleted" in run(clean, capsys, older_than="80d", export=str(tmp_path))
    assert read_events(history.session) == log


def test_the_log_outlives_airflows_own_cleaning_and_a_deleted_dag(history):
    from airflow.api.common.delete_dag import delete_dag
    from airflow.utils.db_cleanup import run_cleanup

    log = read_events(history.session)
    history.session.rollback()
    delete_dag("claims")
    run_cleanup(clean_before_timestamp=pendulum.instance(new_york(TODAY)), confirm=False, skip_archive=True)
    history.at("2027-06-06 12:01")
    assert history.session.get(DagModel, "claims") is None
    assert read_events(history.session)[: len(log)] == log
    assert len(history.logged("feed.retired")) == 1


@pytest.mark.parametrize("any_db", ["postgres_db"], indirect=True)
def test_postgresql_expects_old_events_to_be_cleanable(any_db):
    """If it expects few, it sorts them all for each batch, and the time to clean grows with their square."""
    append_events(any_db, [event("run.lost", "07:00") for _ in range(200)])
    any_db.execute(text("ANALYZE healthcheck_event"))
    query = select(event_table).where(is_cleanable(any_db, new_york(TODAY), new_york(TODAY)))
    sql = query.compile(any_db.get_bind(), compile_kwargs={"literal_binds": True})
    [explained] = any_db.connection().exec_driver_sql(f"EXPLAIN (FORMAT JSON) {sql}").scalar()
    assert explained["Plan"]["Plan Rows"] > 100
