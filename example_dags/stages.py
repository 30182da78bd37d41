"""Orders from the landing folder to a bronze and a silver table, with every row and cent accounted for.

It needs a SQLite connection named ``orders_warehouse``.
"""

import csv
import os
from contextlib import closing

from airflow.sdk import DAG, BaseHook, task

from airflow_provider_healthcheck import (
    Arrival,
    Completeness,
    Feed,
    Reconciliation,
    Schema,
    Table,
    feed_dag,
    land,
    verify,
)
from airflow_provider_healthcheck.operators import CompletenessOperator, ReconciliationOperator

INBOX = os.environ.get("ORDERS_INBOX", "/data/inbox")

bronze = Table(name="bronze_orders", conn_id="orders_warehouse", date_column="feed_date")
silver = Table(name="silver_orders", conn_id="orders_warehouse", date_column="feed_date")
rejects = Table(name="rejected_orders", conn_id="orders_warehouse", date_column="feed_date")

orders = Feed(
    name="staged_orders",
    source=INBOX + "/orders_{{ ds_nodash }}.csv",
    schedule="0 6 * * *",
    arrival=Arrival(by="07:00", marker="orders_{{ ds_nodash }}.done"),
    schema=Schema(columns={"order_id": "int", "amount": "decimal(12,2)"}),
    stages={"bronze": bronze, "silver": silver},
    completeness=[Completeness(stage="bronze", min_rows=3, usual_within="30%")],
    reconciliation=[
        Reconciliation(source="landing", target="bronze", sums=["amount"]),
        Reconciliation(source="bronze", target="silver", quarantine=rejects, max_quarantined=10, key=["order_id"]),
    ],
)


def replace_rows(table, day, rows):
    """A retry replaces the slot's rows, so it cannot double them."""
    with closing(BaseHook.get_hook(table.conn_id).get_conn()) as connection, connection:
        connection.execute(f"CREATE TABLE IF NOT EXISTS {table.name} (order_id int, amount decimal, feed_date text)")
        connection.execute(f"DELETE FROM {table.name} WHERE feed_date = ?", [day])
        connection.executemany(f"INSERT INTO {table.name} VALUES (?, ?, ?)", [[*row, day] for row in rows])


@task
def load(files, **context):
    with open(files[0], newline="") as file:
        rows = [(row["order_id"], row["amount"]) for row in csv.DictReader(file)]
    replace_rows(bronze, orders.slot(context).to_date_string(), rows)


@task
def refine(**context):
    day = orders.slot(context).to_date_string()
    query = "SELECT order_id, amount FROM bronze_orders WHERE feed_date = ?"
    rows = BaseHook.get_hook(bronze.conn_id).get_records(query, [day])
    replace_rows(silver, day, [row for row in rows if row[1] > 0])
    replace_rows(rejects, day, [row for row in rows if row[1] <= 0])


with feed_dag(orders) as staged_orders:
    load(land(orders)) >> verify(orders, "bronze") >> refine() >> verify(orders, "silver")

with DAG("audit_orders", schedule="0 9 * * *") as audit_orders:
    CompletenessOperator(task_id="enough", source=silver, completeness=Completeness(min_rows=2))
    ReconciliationOperator(
        task_id="all_there",
        source=INBOX + "/orders_{{ ds_nodash }}.csv",
        target=bronze,
        reconciliation=Reconciliation(target="bronze", tolerance="0.5%"),
    )
