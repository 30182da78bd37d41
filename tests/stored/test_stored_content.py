"""The content control's events, and statuses from before there was one."""

import json
from pathlib import Path

from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.feeds.status.model import SlotStatus
from tests.support.monitor import log_and_react

STORED = Path(__file__).parent


def test_task_checks_and_adoptions_open(server):
    lines = (STORED / "version_4/content.jsonl").read_text().splitlines()
    log_and_react(server.session, map(Event.model_validate_json, lines))
    content = server.slots[0].controls["content"]
    assert (content.status, content.cause) == ("unchecked", "The check soda was not made, as the run ended without it.")
    assert {check.name: check.outcome for check in content.checks} == {
        "anomalies": "warning",
        "unique_claims_id": "passed",
    }


def test_an_older_slot_keeps_its_status_and_says_nothing_of_its_content():
    rows = map(json.loads, (STORED / "version_3/tables.jsonl").read_text().splitlines())
    slots = [row for table, row in rows if table == "healthcheck_slot"]
    assert slots
    for row in slots:
        status = SlotStatus.model_validate_json(row["detail"])
        assert list(status.controls) == list(Control)
        assert (status.status, status.controls["content"].status) == (row["status"], "not_applicable")
