"""Start a job in another system once, and wait for it without holding a worker.

Needs an HTTP connection `jobs` whose host is the service's address.
"""

from airflow.sdk import DAG

from airflow_provider_healthcheck import Guardrails
from airflow_provider_healthcheck.jobs import HttpJob
from airflow_provider_healthcheck.operators import ExecuteJobOperator
from airflow_provider_healthcheck.sensors import CheckStatusSensor

export = HttpJob(
    conn_id="jobs",
    start_endpoint="/jobs",
    body={"requested_by": "{{ run_id }}"},
    idempotency_header="Idempotency-Key",
    id_field="id",
    status_endpoint="/jobs/{id}",
    state_field="state",
    succeeded=["done"],
    failed=["error"],
    cancelled=["cancelled"],
    cancel_endpoint="/jobs/{id}/cancel",
    console_url="{{ conn.jobs.host }}/jobs/{id}",
)

with DAG("http_job", schedule="@daily", doc_md=__doc__):
    start = ExecuteJobOperator(task_id="start", job=export)
    start >> CheckStatusSensor(task_id="check", guardrails=Guardrails(retries=24, every="5s"), cancel_on_timeout=True)
