"""Tasks and a trigger that emit events in every awkward way, and write each down in a file as well."""

import asyncio
import os
import signal
import time
import uuid
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, BaseOperator, task
from airflow.triggers.base import BaseTrigger, TriggerEvent

from airflow_provider_healthcheck._airflow.task import SHORTEST_DEFERRAL
from airflow_provider_healthcheck.events.task import emit, emit_from_trigger

KIND = "records.split"


def _write_down(folder, label):
    message = f"{label} {uuid.uuid4().hex}"
    with Path(folder, "emitted").open("a") as record:
        record.write(message + "\n")
    return message


class EmittingTrigger(BaseTrigger):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder

    def serialize(self):
        return f"{__name__}.EmittingTrigger", {"folder": self.folder}

    async def run(self):
        await emit_from_trigger(self.task_instance, KIND, message=_write_down(self.folder, "trigger"))
        await asyncio.sleep(SHORTEST_DEFERRAL.total_seconds())
        yield TriggerEvent(True)


class Deferring(BaseOperator):
    def __init__(self, folder, **kwargs):
        super().__init__(**kwargs)
        self.folder = folder

    def execute(self, context):
        emit(context, KIND, message=_write_down(self.folder, "deferring"))
        self.defer(trigger=EmittingTrigger(self.folder), method_name="resume")

    def resume(self, context, event):
        emit(context, KIND, message=_write_down(self.folder, "resumed"))


def witnessed_dag(folder):
    def say(context, label):
        emit(context, KIND, message=_write_down(folder, label))

    with DAG("witnessed", on_failure_callback=lambda context: say(context, "dag_callback")) as dag:

        @task(retries=2, retry_delay=timedelta(seconds=1))
        def retried(**context):
            say(context, "retried")
            assert context["ti"].try_number >= 3

        # On a busy machine Airflow can fail a task that is rescheduled very soon, so it may be retried.
        @task.sensor(mode="reschedule", poke_interval=4, retries=5, retry_delay=timedelta(seconds=1))
        def rescheduled(**context):
            say(context, "rescheduled")
            return Path(folder, "emitted").read_text().count("rescheduled ") % 3 == 0

        @task
        def mapped(number, **context):
            say(context, "mapped")
            return {"kept": "by the custom backend"}

        @task
        def killed(**context):
            say(context, "killed")
            os.kill(os.getpid(), signal.SIGKILL)

        retried(), rescheduled(), mapped.expand(number=[1, 2, 3]), killed()
        Deferring(folder=folder, task_id="deferred")
    return dag


def restart_dag(folder):
    with DAG("through_a_restart") as dag:

        @task
        def chatter(**context):
            while not Path(folder, "enough").exists():
                emit(context, KIND, message=_write_down(folder, "chatter"))
                time.sleep(0.5)

        chatter()
    return dag
