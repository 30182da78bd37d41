"""Notices the records that a Firehose stream could not deliver, keeps them decoded, and sends them again."""

from airflow.sdk import DAG

from airflow_provider_healthcheck import Alerts
from airflow_provider_healthcheck.operators import FirehoseReplayOperator, FirehoseTriageOperator
from airflow_provider_healthcheck.sensors import FirehoseFailureSensor

with DAG(
    "recover_app_logs",
    schedule="@hourly",
    max_active_runs=1,
    params={"store": "s3://pipelines"},
    default_args={"stream": "app-logs", "aws_conn_id": "aws_default"},
) as dag:
    notice = FirehoseFailureSensor(task_id="notice", timeout=0, alerts=Alerts(default="teams_dataops"))
    triage = FirehoseTriageOperator(task_id="triage", out="{{ params.store }}/firehose/{{ run_id }}")
    replay = FirehoseReplayOperator(task_id="replay")
    notice >> triage >> replay
