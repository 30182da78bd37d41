"""The monitor, the outbox and the sender on a real database, with real receivers and a clock moved by hand."""

from datetime import timedelta

import pytest
import time_machine
from airflow.models.dagrun import DagRun
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.taskinstance import TaskInstance
from airflow.sdk import DAG, BaseOperator
from sqlalchemy import update

from airflow_provider_healthcheck.alerts.server.sending import send_due
from airflow_provider_healthcheck.alerts.server.views import find_alerts
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.feeds.task.source import declare
from airflow_provider_healthcheck.server.loop import run_step
from tests.support.feeds import new_york
from tests.support.in_process import register_dag
from tests.support.monitor import log_and_react

AUTH = Diagnosis(kind="blocker", cause="auth", advice="Renew the credentials.")
OUTAGE = Diagnosis(kind="transient", cause="unavailable", advice="Wait for the service.")
BUG = Diagnosis(kind="unknown", cause="bug", advice="Read the traceback.")


class Desk:
    def __init__(self, session, clock, receiver):
        self.session, self.clock, self.receiver = session, clock, receiver
        self.now = new_york("05:00")

    def deploy(self, *feeds, dag_id="claims"):
        with DAG(dag_id, is_paused_upon_creation=False) as dag:
            BaseOperator(task_id="land")
        for feed in feeds:
            declare(dag, feed)
        register_dag(dag)
        self.work()

    def write(self, statement):
        self.session.execute(statement)
        self.session.commit()

    def move(self, moment):
        self.now = moment
        self.clock.move_to(moment)

    def work(self):
        self.session.rollback()
        assert all(run_step(step, self.now) for step in ("declarations", "monitor", "reminders"))

    def send(self, after=0):
        self.session.rollback()
        self.move(self.now + timedelta(seconds=after))
        send_due(self.now)

    def at(self, *times):
        """Each time, in New York, is followed by the first wait of whatever it raised."""
        for time in times:
            self.move(new_york(time))
            self.work()
            self.send()
            self.send(after=31)

    def report(self, *events):
        self.move(max(self.now, events[-1].at))
        log_and_react(self.session, events)

    def tell(self, *events):
        self.report(*events)
        self.send(after=31)

    def run(self, state, run_id="run", dag_id="claims", run_type="manual", task_state=None):
        """A run of the DAG, which has ended now unless it is still running."""
        self.session.rollback()
        dag = SerializedDagModel.get_dag(dag_id, session=self.session)
        self.session.execute(DagRun.__table__.delete().where(DagRun.dag_id == dag_id, DagRun.run_id == run_id))
        fields = {"run_after": self.now, "triggered_by": None, "logical_date": None, "session": self.session}
        run = dag.create_dagrun(run_id=run_id, run_type="manual", state="running", **fields)
        ended = {"_state": state, "run_type": run_type, "end_date": None if state == "running" else self.now}
        self.write(update(DagRun).where(DagRun.id == run.id).values(ended))
        self.set_task(task_state, run_id)

    def set_task(self, state, run_id="run"):
        self.write(update(TaskInstance).where(TaskInstance.run_id == run_id).values(state=state))

    def heard(self, name="ops"):
        return self.receiver.titles(name)

    def last(self, name="ops"):
        return self.receiver.bodies(name)[-1]

    def deliveries(self, **options):
        self.session.rollback()
        return find_alerts(self.session, None, **options)


def dag_event(kind, at, details=None, **fields):
    routed = {"alerts": {"default": "ops"}} | (details or {})
    return Event(kind=kind, at=new_york(at), details=routed, **{"dag_id": "claims"} | fields)


def task_failed(at, diagnosis=BUG, run_id="run", details=None, **fields):
    subject = {"run_id": run_id, "task_id": "load", "message": "Task load failed."} | fields
    return dag_event("task.failed", at, {"final": True} | (details or {}), diagnosis=diagnosis, **subject)


def breaker(state, at, key="dag:claims", details=None, **fields):
    scope, name = key.split(":")
    subject = {"dag_id": name} if scope == "dag" else {"dag_id": None, "connection": name}
    return dag_event(f"breaker.{state}", at, {"key": key, "scope": scope} | (details or {}), **subject | fields)


def _open_desk(session, receiver, connection):
    for name in ("ops", "stewards", "pager"):
        connection(name, receiver.connection(name))
    with time_machine.travel(new_york("05:00"), tick=False) as clock:
        yield Desk(session, clock, receiver)


@pytest.fixture
def desk(db, receiver, connection):
    """It starts at 05:00 on Tuesday 2027-01-05 in New York, with the webhooks ops, stewards and pager."""
    yield from _open_desk(db, receiver, connection)


@pytest.fixture
def any_desk(any_db, receiver, connection):
    yield from _open_desk(any_db, receiver, connection)
