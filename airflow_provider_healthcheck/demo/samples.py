"""The files that the demo lands, and its warehouse. Every status comes from what the DAGs make of them."""

import sqlite3
from contextlib import closing
from datetime import date
from pathlib import Path

HEADER = "order_id,ordered_on,amount"


def land_samples(landing: Path, day: date) -> None:
    """Nothing lands for partner_orders or wholesale_orders."""
    rows = [f"{number},{day},{number * 7 % 400}.{number % 100:02}" for number in range(1, 1201)]
    files = {
        "web_orders": [HEADER, *rows],
        "store_orders": [f"{HEADER},coupon", *(f"{row},SPRING" for row in rows[:640])],
        "returns": ["<!DOCTYPE html>", "<html><body><h1>503 Service Unavailable</h1></body></html>"],
        "refunds": [HEADER, *rows[:300], *(f"{number},{day},-12.50" for number in range(301, 308))],
        "invoices": [HEADER, *rows[:850], f"851,{day},twelve", "852"],
    }
    landing.mkdir(parents=True, exist_ok=True)
    for feed, lines in files.items():
        (landing / f"{feed}_{day:%Y%m%d}.csv").write_text("\n".join(lines) + "\n")


def create_warehouse(path: Path) -> None:
    with closing(sqlite3.connect(path)) as warehouse:
        warehouse.execute("CREATE TABLE orders (feed TEXT, feed_date TEXT, order_id INTEGER, amount NUMERIC)")
