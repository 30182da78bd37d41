"""Decoding and diagnosing the records that Firehose could not deliver."""

from typing import Any

from airflow.sdk import Context

from airflow_provider_healthcheck.operators.firehose_base import FirehoseOperator
from airflow_provider_healthcheck.runtime.firehose import report_failures


class FirehoseTriageOperator(FirehoseOperator):
    """Returns what ``healthcheck firehose triage --json`` prints. Finding failures does not fail the task."""

    def execute(self, context: Context) -> dict[str, Any]:
        triage = self.access().find(self.source, self.since, self.until).triage(self.out).to_json()
        report_failures(context, str(self.stream or self.source), triage, self.alerts, connection=self.aws_conn_id)
        return triage | {"out": self.out}
