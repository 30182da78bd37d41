"""Diagnosing the records that Firehose could not deliver, and sending them again."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator, Context

from airflow_provider_healthcheck.alerts.routes import Alerts

if TYPE_CHECKING:
    from airflow_provider_healthcheck.firehose.task import FirehoseRun


class FirehoseTriageOperator(BaseOperator):
    """Decode, group and diagnose a stream's failed records. Returns what ``healthcheck firehose triage --json`` prints.
    Finding failures does not fail the task.

    :param stream: The stream's name. Its bucket and error prefix are looked up.
    :param source: A file, folder, pattern or URL of error files, to read instead of the stream's own.
    :param since: A time, or a duration before ``until``. For a stream the default is 26 hours.
    :param until: A time, or a duration before now.
    :param out: A folder for ``decoded.jsonl`` and ``undecodable.jsonl``.
    :param aws_conn_id: Without one, ``aws_default`` if it exists, or else the worker's own credentials.
    :param region_name: The AWS region, if not the connection's.
    :param alerts: The channels that get its alerts.
    """

    template_fields: Sequence[str] = ("stream", "source", "since", "until", "out", "aws_conn_id", "region_name")

    def __init__(
        self,
        *,
        stream: str | None = None,
        source: str | None = None,
        since: datetime | timedelta | str | None = None,
        until: datetime | timedelta | str | None = None,
        out: str | None = None,
        aws_conn_id: str | None = None,
        region_name: str | None = None,
        alerts: Alerts | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if stream is None and source is None:
            raise ValueError(f"Task {self.task_id!r} needs stream= (a stream's name) or source= (error files).")
        self.stream = stream
        self.source = source
        self.since = since
        self.until = until
        self.out = out
        self.aws_conn_id = aws_conn_id
        self.region_name = region_name
        self.alerts = alerts

    def execute(self, context: Context) -> dict[str, Any]:
        return _run(self, context).triage()


class FirehoseReplayOperator(BaseOperator):
    """
    Send a stream's failed records again, at least once, and remember what was sent.

    Returns what ``healthcheck firehose replay --json`` prints.

    :param stream: The stream to send to and, without ``source``, whose failures are read.
    :param source: A file, folder, pattern or URL of error files, to read instead of the stream's own.
    :param since: A time, or a duration before ``until``. For a stream the default is 26 hours.
    :param until: A time, or a duration before now.
    :param aws_conn_id: Without one, ``aws_default`` if it exists, or else the worker's own credentials.
    :param region_name: The AWS region, if not the connection's.
    :param alerts: The channels that get its alerts.
    :param preview: Only count what would be sent.
    :param include_malformed: Send malformed payloads too, as they are.
    :param allow_left_out: Succeed even if some records cannot be sent.
    :param state: A folder for the ledger of what was sent. By default ``.healthcheck/`` in the bucket, or beside local
        files.
    :param out: Where the decoded files go if the stream takes no direct writes. By default beside the ledger.
    """

    template_fields: Sequence[str] = (*FirehoseTriageOperator.template_fields, "state")

    def __init__(
        self,
        *,
        stream: str,
        source: str | None = None,
        since: datetime | timedelta | str | None = None,
        until: datetime | timedelta | str | None = None,
        out: str | None = None,
        aws_conn_id: str | None = None,
        region_name: str | None = None,
        alerts: Alerts | None = None,
        preview: bool = False,
        include_malformed: bool = False,
        allow_left_out: bool = False,
        state: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.stream = stream
        self.source = source
        self.since = since
        self.until = until
        self.out = out
        self.aws_conn_id = aws_conn_id
        self.region_name = region_name
        self.alerts = alerts
        self.preview = preview
        self.include_malformed = include_malformed
        self.allow_left_out = allow_left_out
        self.state = state

    def execute(self, context: Context) -> dict[str, Any]:
        return _run(self, context).replay(
            self.state,
            preview=self.preview,
            include_malformed=self.include_malformed,
            allow_left_out=self.allow_left_out,
        )


def _run(task: FirehoseTriageOperator | FirehoseReplayOperator, context: Context) -> "FirehoseRun":
    from airflow_provider_healthcheck.firehose.task import FirehoseRun
    from airflow_provider_healthcheck.hooks.firehose import FirehoseAccess

    access = FirehoseAccess(task.stream, task.aws_conn_id, task.region_name)
    return FirehoseRun(context, access, task.source, task.since, task.until, task.out, task.alerts)
