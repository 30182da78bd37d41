"""A vendor's API is down for two tries. The task waits without a worker, succeeds on the third, and nobody is told."""

import pendulum
from airflow.sdk import DAG, task

from airflow_provider_healthcheck import Guardrails, protect

with DAG("transient_error_heals", schedule="@daily", start_date=pendulum.datetime(2026, 1, 1)) as dag:

    @task
    def fetch_rates(task_reschedule_count=None):
        if task_reschedule_count < 2:
            raise RuntimeError("503 Server Error: Service Unavailable")
        return {"EUR": 1.08}

    fetch_rates()

protect(dag, guardrails=Guardrails(retries=5, every="15s"))
