"""A feed with a test of its own: `python tested_feed.py 2026-11-02` runs that day's slot in this process."""

import os
import sys

from airflow_provider_healthcheck import Feed, Schema, feed_dag, land

orders = Feed(
    name="tested_orders",
    source=os.environ.get("ORDERS_INBOX", "inbox") + "/orders_{{ ds }}.csv",
    schedule="every day at 6 AM",
    schema=Schema(columns={"order_id": "int"}),
)

with feed_dag(orders) as dag:
    land(orders)


def check_a_delivery(day):
    run = dag.test(run_conf={"slot": day})
    return run.state


if __name__ == "__main__":
    sys.exit(check_a_delivery(sys.argv[1]) != "success")
