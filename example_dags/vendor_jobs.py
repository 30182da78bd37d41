"""One task for each service that has a ready-made job. Each uses its provider's default connection."""

from airflow.sdk import DAG, chain, task_group

from airflow_provider_healthcheck.jobs import (
    AthenaQuery,
    DbtCloudRun,
    FivetranSync,
    GlueJob,
    StepFunction,
    TableauRefresh,
)
from airflow_provider_healthcheck.operators import ExecuteJobOperator
from airflow_provider_healthcheck.sensors import CheckStatusSensor

JOBS = {
    "clean": GlueJob(job_name="clean_claims", arguments={"--day": "{{ ds }}"}),
    "repair": AthenaQuery(query="MSCK REPAIR TABLE claims", database="lake", workgroup="etl"),
    "score": StepFunction(
        state_machine_arn="arn:aws:states:us-east-1:123456789012:stateMachine:score", input={"day": "{{ ds }}"}
    ),
    "model": DbtCloudRun(job_id=70403),
    "publish": TableauRefresh(datasource_id="9f1c6c0e-52f3-4d0b-8a43-0c6c7a1d2b11"),
}

with DAG("vendor_jobs", schedule="@daily", doc_md=__doc__):

    @task_group
    def sync(connector):
        start = ExecuteJobOperator(task_id="start", job=FivetranSync(connector_id=connector))
        start >> CheckStatusSensor(task_id="check")

    steps = [ExecuteJobOperator(task_id=name, job=job, wait=True) for name, job in JOBS.items()]
    chain(sync.expand(connector=["claims", "members"]), *steps)
