"""Reactors that fail, and the locks that they take beside the scheduler."""

import threading
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest
from airflow import settings
from sqlalchemy import text
from sqlalchemy.event import listen, remove

from airflow_provider_healthcheck import Alerts, CircuitBreaker, classify
from airflow_provider_healthcheck._airflow.dags import lock_dag
from airflow_provider_healthcheck.alerts.server import incidents
from airflow_provider_healthcheck.alerts.server.silences import silences_in_force
from airflow_provider_healthcheck.alerts.server.store import lock_alerting
from airflow_provider_healthcheck.alerts.server.views import find_alerts
from airflow_provider_healthcheck.breakers.server import maintain
from airflow_provider_healthcheck.breakers.server.listener import on_dag_run_failed
from airflow_provider_healthcheck.demo.local_airflow import wait_for
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.events.server.health import monitor_health
from airflow_provider_healthcheck.events.server.log import reactor_faults
from airflow_provider_healthcheck.feeds.server import statuses
from airflow_provider_healthcheck.server.loop import run_step
from airflow_provider_healthcheck.server.projections import PROJECTIONS
from tests.support.alerting import any_desk, breaker, dag_event, desk
from tests.support.feeds import arrived, checked, claims, event, new_york
from tests.support.monitor import log_and_react
from tests.support.pipelines import BUG, TRANSIENT, Pipeline, tend
from tests.support.receivers import receiver

__all__ = ["any_desk", "desk", "receiver"]

OPS = Alerts(default="ops")
on_postgresql = pytest.mark.parametrize("any_db", ["postgres_db"], indirect=True)


def fail(*_):
    raise ZeroDivisionError


@contextmanager
def broken(module, name):
    with pytest.MonkeyPatch.context() as patch:
        (patch.setitem if isinstance(module, dict) else patch.setattr)(module, name, fail)
        yield


def faults(session):
    return [(fault.reactor, fault.error, fault.events) for fault in reactor_faults(session)]


def test_an_alert_that_a_fault_kept_back_is_sent_once_when_the_fault_ends(any_desk):
    desk = any_desk
    desk.deploy(claims(alerts=OPS))
    with broken(incidents, "read_signals"):
        desk.report(checked("10:00", outcome="failed"))
        desk.at("10:01", "10:05")
        assert (desk.heard(), faults(desk.session)) == ([], [("alerts", "ZeroDivisionError", 1)])
    desk.at("10:11", "10:12")
    assert (desk.heard(), faults(desk.session)) == (["claims is At Risk: Failed (Validation)"], [])


def test_one_bad_event_keeps_back_no_other_and_is_given_up_after_a_week(desk):
    desk.deploy()
    desk.tell(dag_event("breaker.opened", "09:00"), breaker("opened", "09:00"))
    assert (desk.heard(), faults(desk.session)) == (["claims is stopped by its breaker"], [("alerts", "KeyError", 1)])
    desk.at("2027-01-11 09:00")
    assert faults(desk.session)
    desk.at("2027-01-12 09:10")
    assert faults(desk.session) == []


def test_trouble_that_has_since_ended_is_not_announced_late(desk):
    desk.deploy()
    with broken(incidents, "read_signals"):
        desk.report(breaker("opened", "09:00:00"))
    desk.report(breaker("closed", "09:00:01"))
    desk.at("09:10")
    assert (desk.heard(), faults(desk.session)) == ([], [])


def test_a_late_recovery_does_not_end_newer_trouble(desk):
    desk.deploy()
    desk.tell(breaker("opened", "08:00"))
    with broken(incidents, "read_signals"):
        desk.report(breaker("closed", "09:00:00"))
    desk.report(breaker("opened", "09:00:01"))
    desk.at("09:10")
    assert desk.heard() == ["claims is stopped by its breaker"]


def test_a_feed_is_not_green_while_one_of_its_results_is_unjudged(server):
    server.deploy(claims()), server.at("05:00")
    server.report(arrived("10:00"), checked("10:01"))
    assert server.feed.status == "passed"
    with broken(statuses, "react"):
        server.report(checked("10:02", outcome="failed"))
    assert server.feed.status == "unchecked"
    server.at("10:03")
    assert (server.feed.status, faults(server.session)) == ("failed", [])


def test_a_silence_that_is_tried_again_does_not_replace_a_later_one(server):
    def silence(at, until):
        return event("action.silenced", at, slot=None, details={"until": new_york(until).isoformat()})

    with broken(PROJECTIONS, "silences"):
        server.report(silence("09:00:00", "20:00"))
    server.report(silence("09:00:01", "09:00:01"))
    server.at("09:01")
    assert (silences_in_force(server.session, new_york("09:01")), faults(server.session)) == ([], [])


def test_a_breaker_that_cannot_be_tended_shows(db):
    Pipeline(db)
    with broken(maintain, "set_protection"):
        assert not run_step("breakers", datetime.now(UTC))
    assert [step.name for step in monitor_health(db, datetime.now(UTC)).steps if step.error] == ["breakers"]


def lasting_failure(pipeline, run):
    details = {"task_instance": str(pipeline.task(run).id), "final": False, "since": "2020-01-01T00:00:00Z"}
    where = {"dag_id": pipeline.dag_id, "run_id": run.run_id, "task_id": "load"}
    return Event(at=datetime.now(UTC), kind="task.failed", diagnosis=classify(TRANSIENT), details=details, **where)


@on_postgresql
def test_the_scheduler_and_the_collector_trip_the_same_two_dags_without_a_deadlock(any_db):
    """The collector trips one DAG, and waits for the other. The scheduler has that one, and goes on to the first."""
    tripping = CircuitBreaker(failures=1, persists_for="1h")
    first, second = (Pipeline(any_db, name, breaker=tripping, alerts=OPS) for name in ("first", "second"))
    tend(any_db)
    events = [lasting_failure(pipeline, pipeline.start()) for pipeline in (first, second)]
    ending = [pipeline.end(pipeline.start(), BUG, heard=False) for pipeline in (second, first)]
    errors = []

    def collect():
        with settings.NonScopedSession() as session:
            try:
                log_and_react(session, events)
            except Exception as error:
                errors.append(error)

    lock_dag(any_db, "second")
    collector = threading.Thread(target=collect)
    collector.start()
    try:
        wait_for(lambda: any_db.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")), "the collector")
        for run in ending:
            on_dag_run_failed(run, "task_failure")
    finally:
        any_db.commit()
        collector.join()
    tend(any_db)
    assert errors == []
    assert sorted(alert.title for alert in find_alerts(any_db, None)) == [
        "first is stopped by its breaker",
        "second is stopped by its breaker",
    ]


@on_postgresql
def test_a_trip_takes_few_statements_in_the_scheduler_and_does_not_wait_for_the_alerts(any_db):
    pipeline = Pipeline(any_db, failures=1, alerts=OPS)
    tend(any_db)
    run, statements = pipeline.end(pipeline.start(), BUG, heard=False), []

    def note(_connection, _cursor, statement, *_):
        statements.append(statement)

    with settings.NonScopedSession() as sender:
        lock_alerting(sender)
        any_db.execute(text("SET LOCAL lock_timeout = '5s'"))
        listen(any_db.get_bind(), "before_cursor_execute", note)
        try:
            on_dag_run_failed(run, "task_failure")
        finally:
            remove(any_db.get_bind(), "before_cursor_execute", note)
        any_db.commit()
    assert pipeline.state == "draining"
    assert len(statements) <= 24
    tend(any_db)
    assert [alert.title for alert in find_alerts(any_db, None)] == ["orders is stopped by its breaker"]
