"""The DAGs of the live tests of errors and breakers. FOLDER and BUSY_URL are filled in when it is deployed."""

import os
import signal
import time
from datetime import timedelta
from pathlib import Path

import pendulum
import requests
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
from airflow.sdk import DAG, BaseOperator, task

from airflow_provider_healthcheck import BadDataError, CircuitBreaker, Guardrails, TransientError, protect
from tests.support.failing_trigger import FailingTrigger

FOLDER = Path("{folder}")
BUSY_URL = "{busy_url}"
START = pendulum.today("UTC").subtract(days=20)


def catching_up(dag_id, runs, **options):
    dates = {"start_date": START, "end_date": START.add(days=runs - 1)}
    return DAG(dag_id, schedule="@daily", catchup=True, max_active_runs=1, **dates, **options)


def never():
    return False


for name in ("wrong_password", "wrong_password_too"):
    with DAG(f"err_{name}") as dag:
        SQLExecuteQueryOperator(task_id="load", conn_id="err_locked", sql="SELECT 1", retries=3, retry_delay=1)
    globals()[name] = protect(dag)

for number in range(20):
    with DAG(f"err_outage_{number:02}") as dag:
        SQLExecuteQueryOperator(task_id="load", conn_id="err_stopped", sql="SELECT 1")
    globals()[dag.dag_id] = protect(dag)

with DAG("err_throttled") as dag:

    @task
    def call():
        requests.get(f"{BUSY_URL}/orders?access_token=tok-8f3a9c1d77", timeout=60).raise_for_status()

    call()
protect(dag, guardrails=Guardrails(every="1h"))

with catching_up("err_three_failures", runs=5) as dag:

    @task
    def work(logical_date=None):
        if (logical_date - START).days < 4:
            raise ValueError("customer 'Ada Example' refused, password=hunter2x")

    work()
protect(dag, failures=3)

with catching_up("err_timeouts", runs=9, dagrun_timeout=timedelta(seconds=2)) as dag:
    PythonSensor(task_id="wait", python_callable=never, mode="reschedule", poke_interval=600)
protect(dag, breaker=CircuitBreaker(failures=3))

with catching_up("err_callback", runs=19, on_failure_callback=CircuitBreaker(failures=2)):
    BashOperator(task_id="fail", bash_command="exit 1")

with catching_up("err_bad_deliveries", runs=2) as dag:

    @task
    def check():
        raise BadDataError("row for Ada Example has no amount")

    check()
protect(dag, failures=1)

with catching_up("err_probed", runs=1) as dag:

    @task
    def sync():
        if not (FOLDER / "repaired").exists():
            raise TransientError("the vendor is down")

    sync()
breaker = CircuitBreaker(failures=1, probe_every="10s", lookback="30d", rerun_every="1s")
protect(dag, guardrails=Guardrails(retries=0), breaker=breaker)

with DAG("err_plain"):

    @task(retries=1, retry_delay=timedelta(seconds=1))
    def denied():
        try:
            raise PermissionError(13, "Permission denied", "/exports/Ada Example.csv")
        except OSError as error:
            raise RuntimeError("the export failed") from error

    @task(retries=1, retry_delay=timedelta(seconds=1))
    def killed():
        os.kill(os.getpid(), signal.SIGKILL)

    @task(execution_timeout=timedelta(seconds=1))
    def slow():
        time.sleep(600)

    denied(), killed(), slow()
    BashOperator(task_id="command", bash_command="echo 'psql: FATAL: password authentication failed'; exit 2")
    PythonSensor(task_id="marked", python_callable=never, mode="reschedule", poke_interval=600)


def leave_mark(context):
    (FOLDER / "own_callback").touch()


class FailsInTrigger(BaseOperator):
    def execute(self, context):
        self.defer(trigger=FailingTrigger(), method_name="execute")


# A DAG's callbacks run in the DAG processor, as do those of a task that its trigger fails.
with DAG("err_killed_protected", on_failure_callback=[CircuitBreaker(failures=9), leave_mark]) as dag:
    killed.override(retries=0)()
    FailsInTrigger(task_id="failed_by_trigger")
protect(dag)


with DAG("err_ends_in_trigger"):
    TimeDeltaSensor(task_id="wait", delta=timedelta(seconds=1), deferrable=True, end_from_trigger=True)
