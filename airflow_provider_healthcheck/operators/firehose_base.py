"""What the Firehose operators share: which error files to read."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import BaseOperator

from airflow_provider_healthcheck.core.declarations.alerts import Alerts

if TYPE_CHECKING:
    from airflow_provider_healthcheck.hooks.firehose import FirehoseAccess


class FirehoseOperator(BaseOperator):
    """
    :param stream: The stream's name. Its bucket and error prefix are looked up.
    :param source: A file, folder, pattern or URL of error files, to read instead of the stream's own.
    :param since: A time, or a duration before ``until``. For a stream the default is 26 hours.
    :param until: A time, or a duration before now.
    :param out: A folder for ``decoded.jsonl`` and ``undecodable.jsonl``.
    :param aws_conn_id: Without one, ``aws_default`` if it exists, or else the worker's own credentials.
    :param alerts: Who is told.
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

    def access(self) -> "FirehoseAccess":
        from airflow_provider_healthcheck.hooks.firehose import FirehoseAccess

        return FirehoseAccess(self.stream, self.aws_conn_id, self.region_name)
