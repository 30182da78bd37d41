"""The sample of drains, backlogs, missed runs and the kinds of event that came with them.

To make another sample, run this file with ``--basetemp=FOLDER``, and copy the ``tables.jsonl`` that it leaves there
into a new ``version_N``.
"""

import json
from datetime import UTC, datetime

from sqlalchemy import select, text

from airflow_provider_healthcheck._airflow.drains import kept_drains
from airflow_provider_healthcheck.alerts.server.silences import rebuild_silences, silences_in_force
from airflow_provider_healthcheck.backlogs.model import Backlog
from airflow_provider_healthcheck.backlogs.server.store import rebuild_backlogs
from airflow_provider_healthcheck.breakers.outages import Decisions
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.feeds.server.slots import load_slots
from airflow_provider_healthcheck.feeds.server.statuses import review_slots
from airflow_provider_healthcheck.server.db.tables import backlog_table, drain_table
from tests.alerts.server.test_try_now import raise_alerts, try_now
from tests.board.test_backlogs import outbox
from tests.feeds.server.test_failed_runs import BRONZE, fail_the_load
from tests.stored.test_stored_formats import TABLES, VERSION_3, brought_up_to_date
from tests.support.alerting import breaker
from tests.support.board import subject_of
from tests.support.feeds import SLOT, claims, event, new_york
from tests.support.pipelines import BLOCKER, Pipeline

RATES = claims(name="rates", stages=BRONZE, reconciliation=[{"target": "bronze"}])
NOW = new_york("10:30")


def tell_the_story(board):
    def act(path, **body):
        reply = board.act(path, "admin", **body)
        assert reply.is_success, reply.text

    board.deploy(RATES)
    fail_the_load(board)
    board.deliver(RATES)
    load = {"parts": [["reconciliation", "bronze", "landing"]], "found": "bronze had 3 of the 100 rows in landing"}
    load["until"] = new_york("12:00").isoformat()
    board.report(event("load.awaited", "10:12", task_id="verify", details=load, **subject_of(RATES)))

    board.report(outbox("10:00", 5, "s3://outbox/orders"), outbox("10:00", 2, "s3://outbox/refunds"))
    [dismissed] = [one["id"] for one in board.get("backlogs")["outstanding"] if one["count"] == 2]
    act("backlogs/dismiss", ids=[dismissed])
    act("feeds/rates/silence", until=new_york("18:00")), board.clock.shift(1), act("feeds/rates/unsilence")

    raise_alerts(board, breaker("opened", "10:12", "dag:rates"))
    assert try_now(board, "rates").status_code == 424

    orders = Pipeline(board.session)
    first, second = (orders.run(BLOCKER, date=new_york(at)).run_id for at in ("09:00", "10:00"))
    board.clock.shift(1), act("breakers/dag:orders/reset", rerun=[first])
    board.clock.shift(1), act("breakers/dag:orders/dismiss", runs=[second])
    # Only Airflow 3.3 would store this by itself.
    board.session.execute(drain_table.insert().values(dag_id="refunds", since=datetime.now(UTC)))


def assert_it_opens(session):
    events, slots = read_events(session), [("claims", SLOT), ("rates", SLOT)]
    assert {event.kind for event in events} >= {
        *("load.awaited", "run.ended", "run.missed", "action.rerun", "action.runs_dismissed"),
        *("action.unsilenced", "action.try_now", "action.backlog_dismissed"),
    }
    assert kept_drains(session) == ["refunds"]
    decisions = Decisions([event for event in events if event.kind in Decisions.KINDS and event.dag_id == "orders"])
    assert decisions.standing(EventKind.RERUN_REQUESTED, "scheduled__2027-01-05T14:00:00+00:00", None)
    assert decisions.standing(EventKind.RUNS_DISMISSED, "scheduled__2027-01-05T15:00:00+00:00", None)

    def assert_what_is_worked_out():
        failed, waiting = map(load_slots(session, slots).get, slots)
        assert (failed.label, failed.worst_control.task.task_id) == ("Healthy (Passed, run failed)", "load_claims")
        assert waiting.controls["reconciliation"].waits_until == new_york("12:00")
        rows = session.execute(select(backlog_table).order_by(backlog_table.c.outstanding)).all()
        assert [(Backlog.model_validate_json(row.record).count, row.outstanding) for row in rows] == [
            (2, False),
            (5, True),
        ]
        assert silences_in_force(session, NOW) == []

    assert_what_is_worked_out()
    review_slots(session, slots, NOW), rebuild_backlogs(session), rebuild_silences(session)
    assert_what_is_worked_out()


def test_the_sample_opens_and_its_log_gives_the_same_again(airflow_db):
    with brought_up_to_date(VERSION_3, "0005") as session:
        assert_it_opens(session)


def test_a_sample_that_is_made_today_opens(board, receiver, connection, tmp_path):
    connection("ops", receiver.connection("ops"))
    receiver.answer("ops", 503, {"Retry-After": 900})
    tell_the_story(board)
    with (tmp_path / "tables.jsonl").open("w") as sample:
        for table in TABLES:
            for row in board.session.execute(text(f"SELECT * FROM {table}")).mappings():
                print(json.dumps([table, {name: kept for name, kept in row.items() if kept is not None}]), file=sample)
    with brought_up_to_date(tmp_path, "head") as session:
        assert_it_opens(session)
