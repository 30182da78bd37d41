"""The task behind ``wait_for``, and the one that polls for a feed's own delivery meanwhile."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from airflow.sdk import DAG, BaseOperator

from airflow_provider_healthcheck._airflow.task import when_loaded
from airflow_provider_healthcheck.dependencies.matching import Period
from airflow_provider_healthcheck.dependencies.needs import Dependency
from airflow_provider_healthcheck.dependencies.task import (
    FeedsWait,
    attempt_of,
    describe_wait,
    period_of_run,
    served_feed,
)
from airflow_provider_healthcheck.dependencies.waits import WAITS_ARGUMENT, Ask
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.task.run_slot import resolve_run_slot
from airflow_provider_healthcheck.sensors.arrival import ArrivalSensor
from airflow_provider_healthcheck.triggers.feeds import FeedsTrigger
from airflow_provider_healthcheck.units import parse_duration
from airflow_provider_healthcheck.waits.task.polling import WaitMode, wait_on_worker


class FeedsSensor(BaseOperator):
    """Returns, for each feed, the ``first`` and the ``last`` slot that it waited for, and how many ``slots``.

    :param needs: What it waits for.
    :param waiting_feed: The feed that declares the wait. The other parameters are those of ``wait_for``.
    """

    def __init__(
        self,
        *,
        needs: Sequence[Dependency],
        waiting_feed: Feed | None = None,
        give_up_after: timedelta | str = "1d",
        soft_fail: bool = False,
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.needs, self.waiting_feed = tuple(needs), waiting_feed
        self.soft_fail, self.deferrable = soft_fail, deferrable
        try:
            self.give_up_after = parse_duration(give_up_after)
        except ValueError as error:
            raise ValueError(f"Task {self.task_id!r}: give_up_after: {error}") from None

    @property
    def dag(self) -> DAG:
        return super().dag

    @dag.setter
    def dag(self, dag: DAG | None) -> None:
        """What comes after the task is known only once the DAG is whole."""
        BaseOperator.dag.fset(self, dag)  # type: ignore[attr-defined]
        if dag is not None and WAITS_ARGUMENT not in vars(dag):
            vars(dag)[WAITS_ARGUMENT] = True
            when_loaded(dag, lambda: _declare_waits(dag))

    def execute(self, context: Any, event: None = None) -> dict[str, Any]:
        feed = self.waiting_feed or served_feed(self.dag)
        slot = resolve_run_slot(context, feed).slot if feed else None
        ask = Ask(
            attempt=attempt_of(context["ti"]),
            needs=self.needs,
            period=Period.up_to(slot) if slot else period_of_run(context["dag"], context["dag_run"]),
            feed=feed.name if feed else None,
            slot=slot.at if slot else None,
        )
        wait = FeedsWait(context, ask, self.give_up_after, self.soft_fail, FeedsTrigger)
        return wait_on_worker(self, wait.poll, WaitMode.of(self.deferrable))


class HeldArrivalSensor(ArrivalSensor):
    """Times the arrival while ``land`` is held up, so that other feeds can neither hide a late sender nor make one."""

    def execute(self, context: Any, event: str | None = None) -> Any:
        before_landing = (task for landing in self.downstream_list for task in landing.upstream_list)
        if all(isinstance(task, FeedsSensor | HeldArrivalSensor) for task in before_landing):
            return super().execute(context, event)
        self.log.info("Another task comes before the landing and may make the delivery, so it is not polled for yet.")
        return None


def _declare_waits(dag: DAG) -> None:
    """So that the server knows who waits for a feed before any run does."""
    tasks = (task for task in dag.tasks if isinstance(task, FeedsSensor))
    waits = {task.task_id: describe_wait(task, task.needs, task.waiting_feed) for task in tasks}
    dag.default_args = {**dag.default_args, WAITS_ARGUMENT: waits}
