"""The demo's feeds: one for each way that a day can go. `healthcheck demo` lands their files.

Needs a SQLite connection `warehouse` with the table `orders (feed, feed_date, order_id, amount)`, and a webhook
connection `chat_dataops`.
"""

import csv
import os
from pathlib import Path

import pendulum
from airflow.sdk import DAG, BaseHook, CronTriggerTimetable, task

from airflow_provider_healthcheck import (
    Alerts,
    Arrival,
    Completeness,
    ErrorView,
    Feed,
    Reconciliation,
    Schema,
    Structure,
    Table,
    feed_dag,
    land,
    verify,
    wait_for,
)

FOLDER = Path(os.environ.get("HEALTHCHECK_DEMO_FOLDER", "demo")).absolute()
# The feeds fire daily at the minute the demo began, so that each has a slot at once.
BEGAN = pendulum.parse(os.environ.get("HEALTHCHECK_DEMO_BEGAN", "2027-01-04T06:30Z"))
COLUMNS = {"order_id": "int", "ordered_on": "date", "amount": "decimal(12,2)"}


def daily(name, domain, source_system, **controls):
    where = f"feed = '{name}' AND feed_date = '{{{{ ds }}}}'"
    usual = {
        "arrival": Arrival(within="10m", settle="2s", poll_every="5s"),
        "structure": Structure(format="csv", max_files=1),
        "schema": Schema(columns=COLUMNS),
        "stages": {"warehouse": Table(name="orders", conn_id="warehouse", where=where)},
        "completeness": [Completeness(min_rows=100)],
        "reconciliation": [Reconciliation(source="landing", target="warehouse")],
        "alerts": Alerts(default="chat_dataops"),
    }
    return Feed(
        name=name,
        domain=domain,
        source_system=source_system,
        source=f"{FOLDER}/landing/{name}_{{{{ ds_nodash }}}}.csv",
        schedule=f"{BEGAN.minute} {BEGAN.hour} * * *",
        start=BEGAN,
        **usual | controls,
    )


FEEDS = [
    daily("web_orders", "Sales", "Storefront"),
    daily("store_orders", "Sales", "Point of sale"),
    daily("partner_orders", "Sales", "Partner portal", arrival=Arrival(within="0s", grace="12h", settle="2s")),
    daily("wholesale_orders", "Supply", "ERP", arrival=Arrival(within="0s", missing_after="10s", settle="2s")),
    daily("marketplace_orders", "Sales", "Marketplace"),
    daily("returns", "Supply", "Storefront"),
    daily("refunds", "Finance", "Payments"),
    daily("invoices", "Finance", "Billing", error_view=ErrorView(path=f"{FOLDER}/checked", format="csv")),
]


@task
def load(feed_name, files, **context):
    """A loader with a common bug: it drops negative amounts without a word."""
    feed = next(feed for feed in FEEDS if feed.name == feed_name)
    day = feed.slot(context).to_date_string()
    with open(files[0], newline="") as file:
        rows = [
            (feed.name, day, row["order_id"], row["amount"]) for row in csv.DictReader(file) if row["amount"][0] != "-"
        ]
    warehouse = BaseHook.get_hook("warehouse")
    warehouse.run("DELETE FROM orders WHERE feed = ? AND feed_date = ?", parameters=(feed.name, day))
    warehouse.insert_rows("orders", rows, executemany=True)


for feed in FEEDS:
    with feed_dag(feed):
        load(feed.name, land(feed)) >> verify(feed, "warehouse")

# It declares nothing about its amounts, and notices all the same when they go to cents.
payouts = daily("payouts", "Finance", "Payments", stages={}, reconciliation=[], alerts=Alerts(content="chat_dataops"))
with feed_dag(payouts):
    land(payouts)


@task
def build_mart(slots):
    print(f"Building from {slots}")


# The first goes on once its feeds are in the warehouse. The second is held up, and the board says by what.
for mart, needed in {"sales_mart": ["web_orders", "store_orders"], "supply_mart": ["wholesale_orders"]}.items():
    with DAG(
        mart, schedule=CronTriggerTimetable(f"{BEGAN.minute} {BEGAN.hour} * * *", timezone="UTC", run_immediately=True)
    ):
        build_mart(wait_for(needed, stage="warehouse").output)
