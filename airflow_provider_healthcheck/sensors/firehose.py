"""Noticing that a Firehose stream has failed records that nobody has been told about."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import BaseSensorOperator, Context

from airflow_provider_healthcheck.alerts.routes import Alerts
from airflow_provider_healthcheck.triggers.firehose import FirehoseFailureTrigger
from airflow_provider_healthcheck.units import format_duration, parse_duration
from airflow_provider_healthcheck.waits.task.polling import WaitMode, fixed_deadline, refuse_arguments, wait_on_worker

_DEADLINE_KEY = "firehose_deadline"
_REFUSED = dict.fromkeys(("exponential_backoff", "max_wait"), "Polls are evenly spaced. Use poke_interval.")


class FirehoseFailureSensor(BaseSensorOperator):
    """
    Wait for error files that no earlier run of this task saw, and return their triage. It also succeeds if the
    stream's latest replay broke off.

    If nothing has failed by ``timeout``, the task skips, and so do the tasks after it.

    :param stream: The stream's name. Its bucket and error prefix are looked up.
    :param since: How far back to look. By default, to 26 hours before this task last polled.
    :param aws_conn_id: Without one, ``aws_default`` if it exists, or else the worker's own credentials.
    :param region_name: The AWS region, if not the connection's.
    :param alerts: The channels that get its alerts.
    :param deferrable: ``False`` is the same as ``mode="poke"``.
    :param mode: ``poke`` or ``reschedule``. Without one, the wait is deferred.
    :param poke_interval: The time between polls.
    :param timeout: How long to wait, counted from the first poll. With 0 there is a single poll.
    """

    template_fields: Sequence[str] = ("stream", "aws_conn_id", "region_name")

    def __init__(
        self,
        *,
        stream: str,
        since: timedelta | str | None = None,
        aws_conn_id: str | None = None,
        region_name: str | None = None,
        alerts: Alerts | None = None,
        deferrable: bool | None = None,
        mode: str | None = None,
        poke_interval: timedelta | float = timedelta(minutes=5),
        timeout: timedelta | float = timedelta(hours=1),
        **kwargs: Any,
    ) -> None:
        super().__init__(mode=mode or "poke", poke_interval=poke_interval, timeout=timeout, **kwargs)
        self.stream = stream
        self.since = format_duration(parse_duration(since)) if since else None
        self.aws_conn_id = aws_conn_id
        self.region_name = region_name
        self.alerts = alerts
        self.deferrable = mode is None if deferrable is None else deferrable
        # A skip says that the stream has no new failures, so a poll that failed must never end in one.
        self.soft_fail = self.never_fail = self.silent_fail = False
        refuse_arguments(self, kwargs, _REFUSED)

    def execute(self, context: Context) -> dict[str, Any]:
        return self._wait(context, fixed_deadline(context, _DEADLINE_KEY, timedelta(seconds=self.timeout)))

    def execute_complete(self, context: Context, event: dict[str, float]) -> dict[str, Any]:
        return self._wait(context, datetime.fromtimestamp(event["deadline"], UTC))

    def _wait(self, context: Context, deadline: datetime) -> dict[str, Any]:
        from airflow_provider_healthcheck.firehose.task import FailureWait
        from airflow_provider_healthcheck.hooks.firehose import FirehoseAccess

        access = FirehoseAccess(self.stream, self.aws_conn_id, self.region_name)
        wait = FailureWait(self, context, access, self.since, self.alerts, deadline, FirehoseFailureTrigger)
        return wait_on_worker(self, wait.poll, WaitMode.of(self.deferrable, self.mode), "execute_complete")
