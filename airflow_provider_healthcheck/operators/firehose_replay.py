"""Sending failed records to their Firehose stream again."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowFailException

from airflow_provider_healthcheck.core.errors.diagnosis import Cause
from airflow_provider_healthcheck.core.errors.exceptions import BlockerError
from airflow_provider_healthcheck.core.events import EventKind
from airflow_provider_healthcheck.operators.firehose_base import FirehoseOperator
from airflow_provider_healthcheck.runtime.emit import emit
from airflow_provider_healthcheck.runtime.routes import routes


class ReplayRefusedError(BlockerError, AirflowFailException):
    """The stream takes no direct writes, and would not on another try."""


class FirehoseReplayOperator(FirehoseOperator):
    """
    Replays at least once, and remembers what it sent. Returns what ``healthcheck firehose replay --json`` prints.

    :param stream: The stream to send to and, without ``source``, whose failures are read.
    :param preview: Only count what would be sent.
    :param include_malformed: Send malformed payloads too, as they are.
    :param state: A folder for the ledger. By default ``.healthcheck/`` in the bucket, or beside local files.
    :param out: Where the decoded files go if the stream takes no direct writes. By default beside the ledger.
    """

    template_fields: Sequence[str] = (*FirehoseOperator.template_fields, "state")

    def __init__(
        self,
        *,
        stream: str,
        preview: bool = False,
        include_malformed: bool = False,
        state: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(stream=stream, **kwargs)
        self.preview = preview
        self.include_malformed = include_malformed
        self.state = state

    def execute(self, context: Context) -> dict[str, Any]:
        from airflow_provider_healthcheck.data.firehose.recovery import Recovery

        access = self.access()
        failures = access.find(self.source, self.since, self.until)
        recovery = Recovery(failures, access.stream, self.state, self.out, self.include_malformed)
        if self.preview:
            return recovery.preview()
        result = recovery.send(access.client)
        self._report(context, result)
        if result["refusal"]:
            raise ReplayRefusedError(result["refusal"], cause=Cause.CONFIG, advice=result["refusal"])
        return result

    def _report(self, context: Context, result: dict[str, Any]) -> None:
        message = (
            f"Firehose {self.stream}: replayed {result['sent']:,} records; {result['already_sent']:,} went before."
        )
        if left_out := ", ".join(f"{count:,} {reason}" for reason, count in result["left_out"].items()):
            message += f" Left out, and still in the error files: {left_out}."
        message = result["refusal"] or message
        self.log.info("%s", message)
        details = result | routes(self.alerts)
        emit(context, EventKind.FIREHOSE_REPLAYED, message=message, details=details, connection=self.aws_conn_id)
