from datetime import UTC, datetime, timedelta

import pytest
from airflow.sdk import DAG, BaseNotifier, task

from airflow_provider_healthcheck.alerts.server.sending import send_due
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.notifications import HealthNotifier
from airflow_provider_healthcheck.server.loop import run_step
from tests.support.monitor import log_and_react
from tests.support.pipelines import BUG, Pipeline, tend
from tests.support.receivers import receiver

__all__ = ["receiver"]

NOTED = []


class Noting(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, text):
        super().__init__()
        self.text = text

    def notify(self, context):
        NOTED.append(self.text)


@pytest.fixture
def noted():
    NOTED.clear()
    return NOTED


@pytest.fixture
def sent(receiver, connection):
    def send():
        later = datetime.now(UTC) + timedelta(minutes=1)
        assert all(run_step(step, datetime.now(UTC)) for step in ("failures", "reminders"))
        send_due(later)
        return receiver.bodies("ops")

    connection("ops", receiver.connection("ops"))
    return send


def refuse():
    raise PermissionError(13, "Permission denied {{ 7*7 }}", "/exports/orders")


def test_a_tasks_callback_alerts_with_its_diagnosis_and_once_for_a_series(dag_test, sent):
    with DAG("orders") as dag:
        task(refuse, task_id="extract", on_failure_callback=HealthNotifier("ops"))()
    dag_test(dag)
    (alert,) = sent()
    assert (alert["title"], alert["facts"]["Diagnosis"]) == ("orders failed at extract", "blocker: permission")
    assert "denied" not in alert["facts"]["Found"]
    assert "Error" not in alert["facts"]
    dag_test(dag)
    assert len(sent()) == 1


@pytest.mark.parametrize("called", [False, True])
def test_a_dags_notifier_alerts_once_whether_or_not_airflow_calls_it(db, sent, time_machine, called):
    pipeline = Pipeline(db, protected=False, callback=HealthNotifier("ops"))
    tend(db, step="notifiers")
    run = pipeline.run(BUG)
    if called:
        details = {"channel": "ops", "alerts": {"default": "ops"}}
        where = {"dag_id": "orders", "run_id": run.run_id, "task_id": "load"}
        log_and_react(db, [Event(at=datetime.now(UTC), kind="alert.requested", details=details, **where)])
    for _ in range(3):
        time_machine.move_to(datetime.now(UTC) + timedelta(seconds=45))
        tend(db, step="notifiers")
    assert len(pipeline.events("alert.requested")) == 1
    assert [alert["title"] for alert in sent()] == ["orders failed at load"]


@pytest.mark.parametrize("called", [False, True])
def test_each_channel_of_a_list_is_told_once(dag_test, db, sent, receiver, connection, time_machine, called):
    notifier = HealthNotifier(["ops", connection("mail", receiver.connection("mail"))], fallback="mail")
    if called:
        with DAG("orders") as dag:
            task(refuse, task_id="load", on_failure_callback=notifier)()
        dag_test(dag)
    else:
        pipeline = Pipeline(db, protected=False, callback=notifier)
        tend(db, step="notifiers")
        pipeline.run(BUG)
        time_machine.move_to(datetime.now(UTC) + timedelta(seconds=90))
        tend(db, step="notifiers")
    assert [alert["title"] for alert in (*sent(), *receiver.bodies("mail"))] == ["orders failed at load"] * 2


def test_a_shared_notifier_is_handed_fresh_text_for_each_failure(dag_test, noted):
    callback = HealthNotifier(notifier=Noting("{{ health.task_id }} {{ health.diagnosis.cause }}\n{{ health.text }}"))
    with DAG("orders", default_args={"on_failure_callback": callback}) as dag:
        for name in ("first", "second"):
            task(refuse, task_id=name)()
    dag_test(dag)
    assert sorted(text.splitlines()[:2] for text in noted) == [
        ["first permission", "orders failed at first"],
        ["second permission", "orders failed at second"],
    ]
    assert "49" not in "".join(line for text in noted for line in text.splitlines() if not line.startswith("Run"))


def test_a_retry_or_a_success_says_nothing(dag_test, noted):
    callback = HealthNotifier("ops", notifier=Noting("{{ health.text }}"))
    with DAG("orders") as dag:

        @task(retries=1, retry_delay=timedelta(), on_retry_callback=callback, on_success_callback=callback)
        def heals(ti):
            if ti.try_number == 1:
                refuse()

        heals()
    run = dag_test(dag)
    assert (run.state, noted, run.of_kind("alert.requested")) == ("success", [], [])


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"fallback": "mail"}, "no conn_id"),
        ({"conn_id": []}, "a list of 1 to"),
        ({"conn_id": "https://example.org/x"}, "not a connection id"),
    ],
)
def test_a_wrong_argument_is_refused_when_the_dag_is_parsed(arguments, reason):
    with pytest.raises(ValueError, match=reason):
        HealthNotifier(**arguments)
