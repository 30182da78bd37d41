"""Request an Amazon Selling Partner report, and wait until it is ready.

Amazon cancels a report during an outage, and also when there is no data for it. So a cancelled report is requested
three more times before the task fails with JOB_CANCELLED.

Needs two HTTP connections:

- `selling_partner`: the host of your region's Selling Partner API.
- `login_with_amazon`: the token URL as host, the client id and secret as login and password, and
  `{"refresh_token": "..."}` as extra.
"""

from airflow.sdk import DAG

from airflow_provider_healthcheck import Guardrails
from airflow_provider_healthcheck.jobs import HttpJob
from airflow_provider_healthcheck.operators import ExecuteJobOperator

REPORTS = "/reports/2021-06-30/reports"
REPORT_TYPE = "GET_FLAT_FILE_ALL_ORDERS_DATA_BY_ORDER_DATE_GENERAL"
MARKETPLACE = "ATVPDKIKX0DER"
DAY = "{{ macros.ds_add(ds, -1) }}"

orders_report = HttpJob(
    conn_id="selling_partner",
    oauth_conn_id="login_with_amazon",
    oauth_send_as="x-amz-access-token",
    start_endpoint=REPORTS,
    body={
        "reportType": REPORT_TYPE,
        "marketplaceIds": [MARKETPLACE],
        "dataStartTime": f"{DAY}T00:00:00Z",
        "dataEndTime": f"{DAY}T23:59:59Z",
    },
    id_field="reportId",
    status_endpoint=REPORTS + "/{id}",
    state_field="processingStatus",
    running=["IN_QUEUE", "IN_PROGRESS"],
    succeeded=["DONE"],
    failed=["FATAL"],
    cancelled=["CANCELLED"],
    cancel_endpoint=REPORTS + "/{id}",
    cancel_method="DELETE",
    # The API takes no idempotency token, so after a lost reply the report is looked up by its type and day.
    find_endpoint=f"{REPORTS}?reportTypes={REPORT_TYPE}&marketplaceIds={MARKETPLACE}&pageSize=100&createdSince={{since}}",
    find_field=f"reports[?starts_with(dataStartTime || '', '{DAY}')].reportId",
)

with DAG("selling_partner_report", schedule="@daily", doc_md=__doc__):
    ExecuteJobOperator(
        task_id="orders_report",
        job=orders_report,
        wait=True,
        retry_cancelled=3,
        guardrails=Guardrails(retries=24, every="5m"),
    )
