"""Files for one slot, and DAGs that wait for them."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

from airflow_provider_healthcheck import Feed
from airflow_provider_healthcheck.events.model import EventKind
from airflow_provider_healthcheck.events.results import CheckResult
from airflow_provider_healthcheck.feeds.state import waiver_fingerprint
from airflow_provider_healthcheck.server.loop import run_step
from airflow_provider_healthcheck.server.projections import store_events
from airflow_provider_healthcheck.testing.sandbox import write_file

SLOT = datetime(2026, 3, 2, 6, tzinfo=UTC)
ON_TIME = datetime(2026, 3, 2, 6, 30, tzinfo=UTC)
CLAIMS = "claim_id,amount\n1,10.50\n2,20.00\n"
COLUMNS = {"claim_id": "int", "amount": "decimal(8,2)"}


def deliver(path, text=CLAIMS, at=ON_TIME):
    write_file(str(path), text.encode(), at)
    return str(path)


def claims_feed(folder, **keys):
    """Daily at 06:00 UTC and due an hour later. Nothing settles, so no test waits."""
    arrival = {"settle": "0s", "poll_every": "1s"} | keys.pop("arrival", {})
    defaults = {"name": "claims", "source": f"{folder}/claims_{{{{ ds_nodash }}}}*.csv", "schedule": "0 6 * * *"}
    return Feed(**defaults | keys, arrival=arrival)


def looks(run, task_id=None):
    events = run.of_kind("arrival.looked")
    return [event.details["state"] for event in events if task_id in (None, event.task_id)]


def outcomes(run, task_id=None):
    """Without the content control of a feed that is only learning."""
    events = [event for event in run.of_kind("check.finished") if event.details["outcome"] != "not_applicable"]
    return {event.control: event.details["outcome"] for event in events if task_id in (None, event.task_id)}


def codes(run, task_id):
    return [finding["code"] for finding in run.xcom(task_id, "healthcheck.result")["findings"]]


def warehouse(path, *statements):
    """Run SQL on a SQLite file, and return its connection's definition."""
    with closing(sqlite3.connect(path)) as database, database:
        for statement in statements:
            database.execute(statement)
    return {"conn_type": "sqlite", "host": str(path)}


def waive(db, run, control):
    """Publish what "let the run continue" does for a failed control."""
    (event,) = (event for event in run.of_kind("check.finished") if event.control == control)
    waives = [waiver_fingerprint(CheckResult.model_validate(event.details))]
    marked = event.model_copy(update={"id": f"waiver-{event.id}", "kind": EventKind.MARKED_RECOVERED, "task_id": None})
    store_events(db, [marked.model_copy(update={"details": {"waives": waives}, "at": datetime.now(UTC)})])
    db.commit()
    assert run_step("monitor", datetime.now(UTC))
