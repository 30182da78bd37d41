"""Two ways to add a service: a `Job` class, and plain functions.

Both are defined in this file, which the triggerer cannot import, so they wait by rescheduling.
Needs an HTTP connection `jobs`.
"""

from airflow.sdk import DAG

from airflow_provider_healthcheck.jobs import FunctionJob, Intent, Job, JobStatus, States
from airflow_provider_healthcheck.operators import ExecuteJobOperator


def send(method: str, endpoint: str, **options):
    from airflow.providers.http.hooks.http import HttpHook

    return HttpHook(method, "jobs").run(endpoint, extra_options={"timeout": 60}, **options).json()


class Export(Job):
    day: str

    idempotent = True
    states = States(succeeded=["done"], failed=["error"], cancelled=["cancelled"])

    def start(self, intent: Intent) -> str:
        return send("POST", "/jobs", json={"day": self.day}, headers={"Idempotency-Key": intent.key})["id"]

    def status(self, job_id: str) -> JobStatus:
        return self.states.judge(send("GET", f"/jobs/{job_id}")["state"])

    def cancel(self, job_id: str) -> None:
        send("POST", f"/jobs/{job_id}/cancel")


export_from_functions = FunctionJob(
    start=lambda: send("POST", "/jobs")["id"],
    status=lambda job_id: send("GET", f"/jobs/{job_id}")["state"],
    succeeded=["done"],
    failed=["error"],
)

with DAG("custom_job", schedule="@daily", doc_md=__doc__):
    ExecuteJobOperator(task_id="from_class", job=Export(day="{{ ds }}"), wait=True)
    ExecuteJobOperator(task_id="from_functions", job=export_from_functions, wait=True)
