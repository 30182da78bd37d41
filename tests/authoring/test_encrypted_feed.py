"""Encrypted deliveries in whole DAGs and commands, with the key in a connection."""

import json
import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from airflow_provider_healthcheck import Arrival, Feed, Reconciliation, Structure, Table
from airflow_provider_healthcheck.cli.main import main
from tests.support.file_servers import sftp_server
from tests.support.in_process import load_example
from tests.support.landing import outcomes, warehouse
from tests.support.wrapping import PASSPHRASE, sender, zipped

SLOT = datetime(2026, 3, 2, 6, tzinfo=UTC)
CLAIMS = "id,amount\n1,2.50\n2,3.00\n"


@pytest.fixture(scope="module")
def keys():
    with sender() as made:
        yield made


@pytest.fixture
def vendor(keys, connection):
    extra = {"private_key": keys.key.text.decode()}
    connection("acme_pgp", {"conn_type": "generic", "password": PASSPHRASE, "extra": extra})
    return keys


def test_verify_compares_with_the_rows_inside(healthcheck, connection, vendor, tmp_path):
    rows = "SELECT 1 AS id, 2.5 AS amount, '2026-03-02' AS day UNION SELECT 2, 3, '2026-03-02'"
    connection("warehouse", warehouse(tmp_path / "w.db", f"CREATE TABLE claims AS {rows}"))
    feed = Feed(
        name="claims",
        source="/in/{{ ds }}.zip.pgp",
        schedule="0 6 * * *",
        arrival=Arrival(settle="0s"),
        structure=Structure(decrypt_conn_id="acme_pgp", member="*.csv"),
        stages={"bronze": Table(name="claims", conn_id="warehouse", date_column="day")},
        reconciliation=Reconciliation(target="bronze", sums=["amount"], key=["id"]),
    )
    healthcheck.deploy(feed)
    healthcheck.deliver(feed, "2026-03-02", vendor.encrypt(zipped({"claims.csv": CLAIMS, "notes.txt": "Hello"})))
    slot = healthcheck.run(feed, "2026-03-02")
    assert (slot.status, slot.controls["reconciliation"]) == ("passed", "passed")


def test_feed_init_looks_inside_with_the_connection(vendor, tmp_path, capsys):
    encrypted = tmp_path / "drop_20260302.zip.pgp"
    encrypted.write_bytes(vendor.encrypt(zipped({"claims.csv": CLAIMS, "notes.txt": "Hello"})))
    assert main(["feed", "init", str(encrypted), "--decrypt-conn-id", "acme_pgp", "--json"]) == 0
    feed = Feed.model_validate(json.loads(capsys.readouterr().out)["feed"])
    assert (feed.structure.decrypt_conn_id, feed.structure.member) == ("acme_pgp", "claims.csv")
    assert list(feed.schema.columns) == ["id", "amount"]


def test_check_and_diff_use_the_connection(vendor, tmp_path, capsys):
    (encrypted := tmp_path / "a.csv.asc").write_bytes(vendor.encrypt(CLAIMS, "--armor"))
    (plain := tmp_path / "b.csv").write_text(CLAIMS.replace("3.00", "4.00"))
    (structure := tmp_path / "structure.yaml").write_text("decrypt_conn_id: acme_pgp")

    def run(*arguments):
        main([*map(str, arguments), "--structure", str(structure), "--json"])
        return json.loads(capsys.readouterr().out)

    assert run("check", encrypted)["rows"] == 2
    assert run("diff", encrypted, plain, "--key", "id")["changed"] == 1


@pytest.mark.parametrize(("day", "loaded"), [("20260302", [("M00001", 100.5), ("M00002", 9.25)]), ("20260223", [])])
def test_the_example_loads_only_the_days_own_file(dag_test, connection, vendor, tmp_path, monkeypatch, day, loaded):
    table = "CREATE TABLE bronze_premiums (member_id text, plan text, premium decimal(9,2), feed_date date)"
    connection("warehouse", warehouse(tmp_path / "w.db", table))
    monkeypatch.setenv("PREMIUMS_FOLDER", str(tmp_path / "clean"))
    lines = f"H{day}ACME\r\nM00001GOLD    0010050\r\nM00002SILVER  0000925\r\nT000002000010975\r\n"
    (path := tmp_path / "sftp/outbox/premiums_20260302.zip.pgp").parent.mkdir(parents=True)
    path.write_bytes(vendor.encrypt(zipped({"premiums_1.dat": lines, "readme.txt": "Hello"})))
    os.utime(path, (SLOT.timestamp() + 600,) * 2)
    with sftp_server(tmp_path / "sftp") as definition:
        connection("acme_sftp", definition)
        run = dag_test(load_example("encrypted_feed")["dag"], logical_date=SLOT)
    with closing(sqlite3.connect(tmp_path / "w.db")) as database:
        assert database.execute("SELECT member_id, premium FROM bronze_premiums").fetchall() == loaded
    expected = {"structure": "passed", "reconciliation": "passed"} if loaded else {"structure": "failed"}
    assert outcomes(run) == expected | {"schema": "passed"}
