"""What the demo's Airflow has made of the samples, read through the REST API, and what it should come to."""

from pathlib import Path
from typing import Any, NamedTuple

from airflow_provider_healthcheck.demo.local_airflow import LocalAirflow
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.feeds.status.model import Status

# For each feed, its controls in order. These are compared with, never shown.
_EXPECTED_FEEDS = {
    "web_orders": "on_time passed passed not_applicable passed passed",
    "store_orders": "on_time passed acceptable_drift not_applicable passed passed",
    "invoices": "on_time passed passed not_applicable passed passed",
    "marketplace_orders": "unloaded passed passed not_applicable passed passed",
    "partner_orders": "delayed pending pending pending pending pending",
    "wholesale_orders": "missing pending pending pending pending pending",
    "returns": "on_time failed pending pending pending pending",
    "payouts": "on_time passed passed warning passed not_applicable",
    "refunds": "on_time passed passed not_applicable passed failed",
}
# For each other DAG, the event that shows that it has finished.
_EXPECTED_EVENTS = {
    "transient_error_heals": "task.healed",
    "blocker_trips_breaker": "breaker.opened",
    "http_job": "job.ended",
    "sales_mart": "dependency.ended",
    "supply_mart": "dependency.held",
}


class Results(NamedTuple):
    feeds: dict[str, dict[Control, dict[str, Any]]]
    events: dict[str, dict[str, Any]]

    def unmet(self) -> list[str]:
        found = {name: " ".join(cell["status"] for cell in cells.values()) for name, cells in self.feeds.items()}
        feeds = [f"{n} is [{found.get(n, '')}], not [{s}]" for n, s in _EXPECTED_FEEDS.items() if found.get(n) != s]
        return feeds + [
            f"{dag} has no {kind} event" for dag, kind in _EXPECTED_EVENTS.items() if dag not in self.events
        ]

    def feed_rows(self, landing: Path) -> list[tuple[str, str, str, str]]:
        """Each feed's arrival, the worst of its checks, and why. The folder of a file would fill the row."""
        rows = []
        for name, cells in self.feeds.items():
            arrival, *checks = sorted(
                cells.values(), key=lambda cell: (cell["control"] != Control.ARRIVAL, _rank(cell))
            )
            telling = min(arrival, checks[0], key=_rank)
            why = telling["cause"] or cells[Control.STRUCTURE]["found"]
            rows.append((name, _label(arrival), _label(checks[0]), why.replace(f"{landing}/", "")))
        return rows

    def event_rows(self) -> list[tuple[str, str, str]]:
        return [(dag, event["kind"], event["message"]) for dag, event in self.events.items()]


def read_results(airflow: LocalAirflow) -> Results:
    def get(path: str, **filters: str) -> Any:
        return airflow.client().get(f"/healthcheck/api/v1/{path}", params=filters).raise_for_status().json()

    feeds = {feed["name"]: feed["latest"]["controls"] for feed in get("feeds")["feeds"] if feed["latest"]}
    found = {dag: get("events", dag_id=dag, kind=kind)["events"] for dag, kind in _EXPECTED_EVENTS.items()}
    return Results(feeds, {dag: events[0] for dag, events in found.items() if events})


def _rank(cell: dict[str, Any]) -> int:
    return Status(cell["status"]).rank


def _label(cell: dict[str, Any]) -> str:
    return Status(cell["status"]).label(Control(cell["control"]))
