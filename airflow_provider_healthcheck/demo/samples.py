"""The files that the demo lands, and its warehouse. Every status comes from what the DAGs make of them."""

import os
import sqlite3
from contextlib import closing
from datetime import date, datetime, timedelta
from pathlib import Path

HEADER = "order_id,ordered_on,amount"
FEED_WITH_A_PAST = "refunds"
# For each earlier day, the latest first: minutes after the slot, and rows. It is due within ten minutes.
_PAST_DELIVERIES = [(4, 312), (6, 284), (47, 331), (3, 298), (7, 176), (2, 158), (5, 305)]


def land_samples(landing: Path, day: date) -> None:
    """Nothing lands for partner_orders or wholesale_orders."""
    files = {
        "web_orders": [HEADER, *_rows(day, 1200)],
        "store_orders": [f"{HEADER},coupon", *(f"{row},SPRING" for row in _rows(day, 640))],
        "returns": ["<!DOCTYPE html>", "<html><body><h1>503 Service Unavailable</h1></body></html>"],
        "refunds": [HEADER, *_rows(day, 300), *(f"{number},{day},-12.50" for number in range(301, 308))],
        "invoices": [HEADER, *_rows(day, 850), f"851,{day},twelve", "852"],
    }
    for feed, lines in files.items():
        _land(landing, feed, day, lines)


def land_past_week(landing: Path, latest_slot: datetime) -> list[datetime]:
    """Returns the slots that now have a file."""
    slots = [latest_slot - timedelta(days=back + 1) for back in range(len(_PAST_DELIVERIES))]
    for slot, (minutes, rows) in zip(slots, _PAST_DELIVERIES, strict=True):
        file = _land(landing, FEED_WITH_A_PAST, slot.date(), [HEADER, *_rows(slot.date(), rows)])
        landed = (slot + timedelta(minutes=minutes)).timestamp()
        os.utime(file, (landed, landed))
    return slots


def create_warehouse(path: Path) -> None:
    with closing(sqlite3.connect(path)) as warehouse:
        warehouse.execute("CREATE TABLE orders (feed TEXT, feed_date TEXT, order_id INTEGER, amount NUMERIC)")


def _rows(day: date, count: int) -> list[str]:
    return [f"{number},{day},{number * 7 % 400}.{number % 100:02}" for number in range(1, count + 1)]


def _land(landing: Path, feed: str, day: date, lines: list[str]) -> Path:
    landing.mkdir(parents=True, exist_ok=True)
    file = landing / f"{feed}_{day:%Y%m%d}.csv"
    file.write_text("\n".join(lines) + "\n")
    return file
