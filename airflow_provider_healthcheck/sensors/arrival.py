"""Waiting for a delivery."""

from datetime import timedelta
from os import PathLike
from typing import Any

from airflow.sdk import BaseOperator, BaseSensorOperator, XComArg

from airflow_provider_healthcheck.feeds.arrival import ArrivalVerdict
from airflow_provider_healthcheck.feeds.declarations.arrival import Arrival
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.stages import Files, Table
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.listing import Listing
from airflow_provider_healthcheck.feeds.task.arrival_wait import (
    ArrivalWait,
    report_arrival,
    skip_if_dropped,
    with_rows_before,
)
from airflow_provider_healthcheck.feeds.task.poller import Poller
from airflow_provider_healthcheck.feeds.task.run_slot import RunSlot, resolve_run_slot
from airflow_provider_healthcheck.feeds.task.source import SourceTask
from airflow_provider_healthcheck.triggers.arrival import ArrivalTrigger
from airflow_provider_healthcheck.waits.task.polling import WaitMode, refuse_arguments, wait_on_worker

_REFUSED = {
    "timeout": "The limit counts from the due time, so that no retry extends it. Use Arrival(give_up_after=...).",
    "never_fail": "It would hide a source that cannot be read. soft_fail=True skips when nothing arrives.",
    "silent_fail": "It would hide a source that cannot be read. Short outages are waited out already.",
    "exponential_backoff": "Polls are evenly spaced, to time the arrival. Use Arrival(poll_every=...).",
    "max_wait": "It only limits exponential_backoff. Use Arrival(poll_every=...).",
}


class ArrivalSensor(SourceTask, BaseSensorOperator):
    """Wait until a slot's delivery is complete. Returns plain JSON, with the URLs under ``files``.

    :param feed: The feed to check. It supplies the source and the rules.
    :param source: Without a feed, a pattern, ``Files`` or a ``Table``. It is templated, and may also use ``slot``.
    :param conn_id: Without a feed, the connection to the store.
    :param name: Without a feed, the name on the board; by default ``dag_id.task_id``. It is templated.
    :param structure: Without a feed, what the files look like and how to read them.
    :param arrival: Without a feed, when it is due and what makes it complete.
    :param mode: ``poke`` or ``reschedule``. Without one, the wait is deferred.
    :param deferrable: ``False`` is the same as ``mode="poke"``.
    :param poke_interval: Overrides ``Arrival.poll_every``.
    :param soft_fail: Skip if nothing arrives. A source that cannot be read still fails the task.
    """

    def __init__(
        self,
        *,
        feed: Feed | None = None,
        source: str | PathLike[str] | Files | Table | XComArg | None = None,
        conn_id: str | None = None,
        name: str | None = None,
        structure: Structure | None = None,
        arrival: Arrival | None = None,
        mode: str | None = None,
        deferrable: bool | None = None,
        poke_interval: timedelta | float | None = None,
        soft_fail: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            feed=feed,
            source=source,
            conn_id=conn_id,
            name=name,
            structure=structure,
            mode=mode or "poke",
            soft_fail=soft_fail,
            **kwargs,
        )
        self.arrival = self.control("arrival", Arrival, arrival) or Arrival()
        self.deferrable = mode is None if deferrable is None else deferrable
        self.poke_interval = _seconds(self.arrival.poll_every if poke_interval is None else poke_interval)
        refuse_arguments(self, kwargs, _REFUSED)

    def execute(self, context: Any, event: str | None = None) -> Any:
        subject = resolve_run_slot(context, self.feed, self.name, self.arrival)
        if self.feed:
            skip_if_dropped(context, self.feed, subject.slot)
        watch = with_rows_before(self.watch(context, subject.slot, self.arrival), subject.name)
        poller = Poller(watch.model_copy(update={"poll_every": timedelta(seconds=self.poke_interval)}))
        wait = ArrivalWait(self, context, subject, poller, self.on_arrival, ArrivalTrigger, event)
        return wait_on_worker(self, wait.poll, WaitMode.of(self.deferrable, self.mode))

    def on_arrival(
        self, context: Any, subject: RunSlot, poller: Poller, listing: Listing, verdict: ArrivalVerdict
    ) -> Any:
        """The task's result, or ``None`` to poll again."""
        return report_arrival(context, subject, poller.watch, listing, verdict)

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Any) -> Any:
        # The sensor's own version lets soft_fail skip on any error, which would hide a source that cannot be read.
        return BaseOperator.resume_execution(self, next_method, next_kwargs, context)


def _seconds(interval: timedelta | float) -> float:
    seconds = interval.total_seconds() if isinstance(interval, timedelta) else interval
    if seconds <= 0:
        raise ValueError(f"poke_interval is {interval}. Give the number of seconds to leave between polls.")
    return seconds
