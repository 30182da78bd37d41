"""A trigger that fails its task. The triggerer imports it by name, so it cannot live in a DAG file."""

from airflow.triggers.base import BaseTrigger, TaskFailedEvent


class FailingTrigger(BaseTrigger):
    def serialize(self):
        return "tests.support.failing_trigger.FailingTrigger", {}

    async def run(self):
        yield TaskFailedEvent()
