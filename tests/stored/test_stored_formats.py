"""What a release stored must open whole in every later one. Samples are added for each format version, never edited."""

import json
import shutil
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import create_engine, select, text
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.alerts.message import Message
from airflow_provider_healthcheck.alerts.problem import Incident
from airflow_provider_healthcheck.backlogs.server.views import BacklogQuery, list_outstanding
from airflow_provider_healthcheck.breakers.model import Breaker
from airflow_provider_healthcheck.delivery.outbox import Outbox
from airflow_provider_healthcheck.delivery.sender import OutboxSender, Rejections, through_function
from airflow_provider_healthcheck.error_views.quarantine import read_quarantine
from airflow_provider_healthcheck.errors.retries import Retrier, RetryBudget
from airflow_provider_healthcheck.events.model import Event, sign
from airflow_provider_healthcheck.events.server.log import reactor_faults, read_events
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.server.state import current_baseline
from airflow_provider_healthcheck.feeds.state import Baseline
from airflow_provider_healthcheck.feeds.status.model import SlotStatus, Status
from airflow_provider_healthcheck.server.db.manager import HealthcheckDBManager
from airflow_provider_healthcheck.server.db.tables import set_aside_table, slot_table
from airflow_provider_healthcheck.server.loop import dispatch_due_events
from airflow_provider_healthcheck.server.projections import store_events
from airflow_provider_healthcheck.server.upkeep import rebuild_projections
from airflow_provider_healthcheck.stores.local import LocalStore
from airflow_provider_healthcheck.units import parse_row_limit

VERSION_1 = Path(__file__).parent / "version_1"
VERSION_2 = Path(__file__).parent / "version_2"
VERSION_3 = Path(__file__).parent / "version_3"
VERSION_4 = Path(__file__).parent / "version_4"
TABLES = HealthcheckDBManager.metadata.tables


def migrate(connection, *, after=None, until="head"):
    revisions = HealthcheckDBManager(None).get_script_object().iterate_revisions(until, after)
    with Operations.context(MigrationContext.configure(connection)):
        for revision in reversed(list(revisions)):
            revision.module.upgrade()


@pytest.mark.parametrize("server", [None, "postgres", "mariadb"])
def test_the_migrations_build_the_tables_that_the_code_uses(request, airflow_db, server):
    database = server and request.getfixturevalue(server)
    engine = create_engine(database.url(database.create_database()) if database else "sqlite://")
    with engine.begin() as connection:
        migrate(connection)
        assert compare_metadata(MigrationContext.configure(connection), HealthcheckDBManager.metadata) == []
    engine.dispose()


def sample_rows(version):
    return [json.loads(line) for line in (version / "tables.jsonl").read_text().splitlines()]


@contextmanager
def brought_up_to_date(version, revision):
    with create_engine("sqlite://").begin() as connection:
        migrate(connection, until=revision)
        for table, row in sample_rows(version):
            names = ", ".join(f'"{name}"' for name in row)
            connection.execute(text(f"INSERT INTO {table} ({names}) VALUES (:{', :'.join(row)})"), row)
        migrate(connection, after=revision)
        yield Session(connection)


@pytest.fixture
def stored(airflow_db):
    """The first release's tables, with its rows, brought up to date."""
    with brought_up_to_date(VERSION_1, "0001") as session:
        yield session


@pytest.mark.parametrize(
    ("version", "revision"),
    [(VERSION_1, "0001"), (VERSION_2, "0002"), (VERSION_3, "0005"), (VERSION_4 / "watches", "0011")],
    ids=["1", "2", "3", "4"],
)
def test_every_row_comes_through_the_migrations_unchanged(airflow_db, time_machine, version, revision):
    time_machine.move_to("2028-01-01")  # A migration brings forward any listing that is still to come.
    with brought_up_to_date(version, revision) as session:
        for table, row in sample_rows(version):
            found = session.execute(text(f"SELECT * FROM {table}")).mappings()
            ranked = row | {"status_rank": Status(row["status"]).rank} if "status_rank" in row else row
            assert any(ranked.items() <= dict(kept).items() for kept in found), table


def test_events_that_were_due_or_set_aside_open(airflow_db):
    with brought_up_to_date(VERSION_2, "0002") as session:
        assert [(fault.reactor, fault.events) for fault in reactor_faults(session)] == [("alerts", 1)]
        waiting = session.scalars(select(set_aside_table.c.event).where(set_aside_table.c.event.is_not(None)))
        assert [Event.model_validate_json(event).kind for event in waiting] == ["check.finished"]


def test_a_signature_on_an_events_variable_still_holds():
    variable = json.loads((VERSION_2 / "event_variable.json").read_text())
    assert sign(variable["value"], variable["task_instance_id"]) in variable["description"].split()


def exported_events():
    return [Event.model_validate_json(line) for line in (VERSION_1 / "events.jsonl").read_text().splitlines()]


def test_the_log_opens_whole_and_equals_its_export(stored):
    assert read_events(stored) == exported_events()


@pytest.mark.parametrize(
    ("table", "column", "model"),
    [
        ("healthcheck_feed_version", "declaration", Feed),
        ("healthcheck_publication", "declaration", Feed),
        ("healthcheck_slot", "detail", SlotStatus),
        ("healthcheck_breaker", "record", Breaker),
        ("healthcheck_incident", "state", Incident),
        ("healthcheck_alert", "message", Message),
    ],
)
def test_each_stored_record_opens(stored, table, column, model):
    assert [model.model_validate_json(value) for value in stored.scalars(select(TABLES[table].c[column]))]


def test_the_baseline_opens(stored):
    expected = Baseline(columns=[{"name": "order_id", "type": "int"}, {"name": "amount", "type": "float"}])
    assert current_baseline(stored, "learnt") == expected


def test_the_old_log_still_gives_the_old_statuses(stored, db):
    def statuses(session):
        return set(session.execute(select(slot_table.c.feed, slot_table.c.slot, slot_table.c.status)))

    events = exported_events()
    store_events(db, events)
    rebuild_projections(db, max(event.at for event in events))
    assert statuses(db) == statuses(stored)
    assert {"missing", "failed", "acceptable_drift", "passed"} <= {status for *_, status in statuses(db)}


def test_an_upgrade_works_out_the_backlogs_of_the_old_log(stored):
    dispatch_due_events(stored)
    [backlog] = list_outstanding(stored, SimpleNamespace(dag_ids=None), BacklogQuery())
    assert (backlog.feed, backlog.count, backlog.read) == ("invoices", 2, 852)
    assert backlog.location == "/data/checked/invoices/2027-01-03T161600Z/quarantine.jsonl"


def test_the_quarantine_opens():
    rows = list(read_quarantine(LocalStore(), str(VERSION_1 / "quarantine.jsonl")))
    assert [(row.line, row.column, row.raw[:3]) for row in rows] == [(852, "amount", "851"), (853, None, "852")]


def test_a_half_sent_outbox_sends_the_rest_with_the_same_keys(tmp_path):
    outbox, sent = Outbox(LocalStore(), str(shutil.copytree(VERSION_1 / "outbox", tmp_path / "outbox"))), []
    sender = through_function(lambda documents, keys: sent.extend(zip(documents, keys, strict=True)), in_batches=True)
    rejections = Rejections(outbox.url, outbox.store, outbox.folder("rejected"), parse_row_limit(0))
    OutboxSender(outbox, sender, rejections, Retrier(RetryBudget(retries=0)), 2, 60).drain(time.time())
    assert [list(pair) for pair in sent] == json.loads((VERSION_1 / "outbox_unsent.json").read_text())
