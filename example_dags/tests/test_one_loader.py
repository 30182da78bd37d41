"""Tests of a YAML feed on S3, with its load."""

from pathlib import Path

import pytest

GOOD = "receipt_id,amount\n1,10.50\n2,20.00\n"


@pytest.fixture(autouse=True)
def deployed(healthcheck, tmp_path):
    healthcheck.connect("warehouse", {"conn_type": "sqlite", "host": tmp_path / "warehouse.db"})
    healthcheck.deploy(Path(__file__).parents[1] / "one_loader.py")


def test_a_lost_column_stops_the_next_days_load(healthcheck):
    healthcheck.deliver("receipts", "2027-01-04", GOOD, at="06:20")
    slot = healthcheck.run("receipts", "2027-01-04")
    assert (slot.status, slot.rows) == ("passed", {"landing": 2, "bronze": 2})

    healthcheck.deliver("receipts", "2027-01-05", "receipt_id\n3\n")
    slot = healthcheck.run("receipts", "2027-01-05")
    assert (slot.status, slot.codes) == ("failed", ["MISSING_COLUMN"])
    assert slot.tasks["load"] == "upstream_failed"


def test_a_late_delivery_recovers(healthcheck):
    healthcheck.deliver("receipts", "2027-01-04", GOOD, at="11:00")
    assert healthcheck.run("receipts", "2027-01-04", until="07:10").status == "delayed"
    assert healthcheck.run("receipts", "2027-01-04", until="09:10").status == "missing"
    assert healthcheck.run("receipts", "2027-01-04").status == "recovered"


def test_a_correction_waits_until_it_is_loaded(healthcheck):
    healthcheck.deliver("receipts", "2027-01-04", GOOD, at="06:20")
    assert healthcheck.run("receipts", "2027-01-04").status == "passed"

    healthcheck.deliver("receipts", "2027-01-04", GOOD + "3,5.00\n", at="14:00")
    slot = healthcheck.status("receipts", "2027-01-04", at="14:10")
    assert (slot.status, slot.rows) == ("unloaded", {"landing": 2, "bronze": 2})

    slot = healthcheck.run("receipts", "2027-01-04")
    assert (slot.status, slot.rows) == ("passed", {"landing": 3, "bronze": 3})
