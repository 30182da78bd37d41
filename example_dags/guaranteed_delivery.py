"""Sends each order to a partner's API, and loses none when the API or the worker fails."""

from airflow.sdk import DAG, task

from airflow_provider_healthcheck import ErrorView, Guardrails
from airflow_provider_healthcheck.operators import GuaranteedDeliveryOperator

with DAG("send_orders", schedule="@hourly", params={"store": "s3://pipelines"}) as dag:

    @task
    def new_orders() -> list[dict]:
        return [{"order_id": number, "total": f"{number % 90}.50"} for number in range(1, 251)]

    GuaranteedDeliveryOperator(
        task_id="send",
        documents=new_orders(),
        key="order_id",
        outbox="{{ params.store }}/outbox/orders",
        http_conn_id="partner_api",
        endpoint="/orders",
        batch_size=100,
        guardrails=Guardrails(retries=10, every="1s", backoff="exponential"),
        error_view=ErrorView(path="{{ params.store }}/rejected/orders", max_bad="2%"),
    )
