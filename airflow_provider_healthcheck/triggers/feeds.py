"""Waiting, without a worker, for other feeds."""

from airflow_provider_healthcheck.dependencies.task import DeferredFeedsWait
from airflow_provider_healthcheck.waits.task.polling import PollingTrigger


class FeedsTrigger(PollingTrigger):
    def __init__(self, wait_id: str, seen: str | None, until: str) -> None:
        super().__init__()
        self.wait_id, self.seen, self.until = wait_id, seen, until

    def wait(self) -> DeferredFeedsWait:
        return DeferredFeedsWait(self.wait_id, self.seen, self.until)
