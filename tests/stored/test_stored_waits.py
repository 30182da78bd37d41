"""The sample of waits for feeds and of an early warning.

To make another, run this file with ``--basetemp=FOLDER``, and copy the ``tables.jsonl`` that it leaves there.
"""

import json

from sqlalchemy import select, text

from airflow_provider_healthcheck.alerts.signals import SIGNALS
from airflow_provider_healthcheck.dependencies.waits import NEWS_KEY, Ask, DeclaredWait, News, WaitAnswer
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.events.server.variables import published
from airflow_provider_healthcheck.feeds.status.early import RunningLate
from airflow_provider_healthcheck.server.db.tables import dependency_table, wait_table
from tests.dependencies.test_waits import Waiter, deploy_mart
from tests.stored.test_stored_formats import VERSION_3, brought_up_to_date
from tests.support.feeds import SLOT, claims, new_york

TABLES = ["healthcheck_event", "healthcheck_dependency", "healthcheck_wait", "healthcheck_published"]


def assert_it_opens(session):
    declared, wait = (session.execute(select(table)).one() for table in (dependency_table, wait_table))
    events = {event.kind: event for event in read_events(session)}
    ask, answer = Ask.model_validate_json(wait.ask), WaitAnswer.model_validate_json(wait.answer)
    assert DeclaredWait.model_validate_json(declared.declaration).needs == ask.needs
    assert Ask.model_validate(events["dependency.awaited"].details) == ask
    assert [(one.feed, one.slot) for one in answer.hold_ups] == [("claims", SLOT)]
    assert News.model_validate_json(published(session, NEWS_KEY)).waits == {wait.id: answer.news}
    [notice] = SIGNALS["arrival.running_late"](events["arrival.running_late"])
    assert (notice.message.title, notice.channel) == ("claims is running late", "ops")


def test_the_sample_opens(airflow_db):
    with brought_up_to_date(VERSION_3.with_name("version_4") / "waits", "0009") as session:
        assert_it_opens(session)


def test_a_sample_that_is_made_today_opens(board, tmp_path):
    board.deploy(claims()), deploy_mart("claims"), board.at("05:00", "07:00")
    late = RunningLate(
        slot=claims().slot_at(SLOT), usual_by=new_york("06:42"), alerts={"default": "ops", "early": True}
    )
    board.report(late.as_event("claims", "claims", new_york("06:43")))
    Waiter(board, "claims").answer()
    with (tmp_path / "tables.jsonl").open("w") as sample:
        for table in TABLES:
            for row in board.session.execute(text(f"SELECT * FROM {table}")).mappings():
                print(json.dumps([table, {name: kept for name, kept in row.items() if kept is not None}]), file=sample)
    with brought_up_to_date(tmp_path, "head") as session:
        assert_it_opens(session)
