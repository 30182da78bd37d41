"""A vendor's daily file, watched from arrival to warehouse. Needs the connections `aws_default` and `warehouse`."""

import csv

from airflow.providers.amazon.aws.hooks.s3 import S3Hook
from airflow.sdk import BaseHook, task

from airflow_provider_healthcheck import Arrival, Feed, Reconciliation, Schema, Table, feed_dag, land, verify

claims = Feed(
    name="claims_daily",
    source="s3://landing/claims/claims_{{ ds_nodash }}.csv",
    conn_id="aws_default",
    schedule="every weekday at 6:30 AM",
    timezone="America/New_York",
    arrival=Arrival(by="10:15", grace="30m", missing_after="2h"),
    schema=Schema(columns={"claim_id": "int", "service_date": "date", "amount": "decimal(12,2)"}),
    stages={"bronze": Table(name="bronze_claims", conn_id="warehouse", date_column="feed_date")},
    reconciliation=Reconciliation(target="bronze", sums=["amount"]),
)


@task
def load(files, **context):  # Yours goes here. This one replaces the day's rows, so it is safe to repeat.
    day, warehouse = claims.slot(context).to_date_string(), BaseHook.get_hook("warehouse")
    warehouse.run(f"DELETE FROM bronze_claims WHERE feed_date = {warehouse.placeholder}", parameters=[day])
    for url in files:
        _, *rows = csv.reader(S3Hook().read_key(url).splitlines(keepends=True))
        warehouse.insert_rows("bronze_claims", [(*row[:3], day) for row in rows if row])


with feed_dag(claims) as dag:
    load(land(claims)) >> verify(claims, "bronze")
