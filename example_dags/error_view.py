"""Let a delivery's good rows go on, mend the bad ones that can be mended, and list the rest.

Reads and writes under the folder in the environment variable `PAYMENTS_FOLDER`.
"""

import os

from airflow.sdk import task

from airflow_provider_healthcheck import ErrorView, Feed, Schema, feed_dag, land, read_bad_rows
from airflow_provider_healthcheck.operators import ResubmitOperator

FOLDER = os.environ.get("PAYMENTS_FOLDER", "payments")

payments = Feed(
    name="payments_daily",
    source=FOLDER + "/inbox/payments_{{ ds_nodash }}.csv",
    schedule="every day at 6 AM",
    schema=Schema(columns={"payment_id": "int", "amount": "decimal(10,2)"}),
    error_view=ErrorView(path=FOLDER + "/checked", max_bad="10 rows"),
)


def drop_currency(row):
    if row.column == "amount" and "USD" in row.raw:
        return row.raw.replace("USD", "").strip()
    return None


@task
def count_clean_rows(files):
    import pyarrow.parquet

    return sum(pyarrow.parquet.read_metadata(url).num_rows for url in files)


@task
def list_leftovers():
    return [f"line {row.line}: {row.reason}" for row in read_bad_rows("mend")]


with feed_dag(payments, doc_md=__doc__) as dag:
    mended = ResubmitOperator(task_id="mend", split=land(payments), fix=drop_currency)
    count_clean_rows(mended.output)
    mended >> list_leftovers()
