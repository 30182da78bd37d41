"""A cross-section of the server's tests on MariaDB, and MySQL's own limits. ``pytest --mysql`` runs them all there."""

import json
from datetime import UTC, datetime

import pytest
from airflow.models.task_state_store import TaskStateStoreModel
from airflow.models.variable import Variable

from airflow_provider_healthcheck import BlockerError, classify
from airflow_provider_healthcheck._airflow.variables import set_variable
from airflow_provider_healthcheck._airflow.versions import for_servers
from airflow_provider_healthcheck.events.model import EVENT_KEY_PREFIX, Event, sign
from airflow_provider_healthcheck.events.server.log import read_events
from airflow_provider_healthcheck.events.server.variables import publish
from airflow_provider_healthcheck.feeds.state import baseline_key
from airflow_provider_healthcheck.server.db.metadata import metadata
from airflow_provider_healthcheck.server.loop import run_step
from airflow_provider_healthcheck.server.projections import store_events
from tests.alerts.server import test_feed_incidents, test_sending
from tests.breakers.server import test_connection_breakers, test_dag_breakers, test_failure_sweep
from tests.events.server import test_log, test_search
from tests.feeds.server import test_monitor, test_overview
from tests.server import test_lease, test_upkeep
from tests.support.alerting import any_desk  # noqa: F401
from tests.support.board import any_board  # noqa: F401
from tests.support.feeds import event
from tests.support.in_process import use_database
from tests.support.pipelines import Pipeline
from tests.support.receivers import receiver  # noqa: F401
from tests.support.versions import xcom_fields
from tests.wizard import conftest as wizard_fixtures
from tests.wizard import test_publishing

LONGEST_KEY_BYTES = 3072

history, warehouse = test_upkeep.history, test_connection_breakers.warehouse
draft, root, logs = wizard_fixtures.draft, wizard_fixtures.root, test_failure_sweep.logs

test_the_lease = test_lease.test_one_worker_leads_until_it_stops_renewing
test_the_monitor = test_monitor.test_a_paused_dags_feed_goes_missing_and_each_change_is_logged_once
test_published_state = test_monitor.test_only_a_person_moves_a_baseline_and_a_deleted_one_comes_back
test_cleaning = test_upkeep.test_a_dry_run_counts_what_would_go_and_the_export_holds_all_that_went
test_rebuilding = test_upkeep.test_every_projection_comes_back_the_same_and_nothing_is_logged
test_failures = test_failure_sweep.test_an_undeclared_dag_has_only_the_class_the_diagnosis_and_a_link_logged
test_a_dag_breaker = test_dag_breakers.test_a_trip_drains_the_dag_and_is_logged_once_with_its_evidence
test_a_connection_breaker = test_connection_breakers.test_the_oldest_is_the_probe_and_the_rest_follow_in_turn
test_incidents = test_feed_incidents.test_one_alert_for_each_worsening_then_one_recovery
test_sending = test_sending.test_senders_that_overlap_send_each_alert_once
test_the_board = test_overview.test_an_unresolved_slot_shows_beside_the_latest_and_a_day_shows_itself
test_the_log = test_search.test_each_filter_narrows_the_log
test_ids = test_log.test_an_id_stays_text_in_a_query
test_the_wizard = test_publishing.test_each_publication_is_a_version_that_can_be_restored


@pytest.fixture
def db(mysql_db, airflow_db):
    yield from use_database(mysql_db, airflow_db)


@pytest.fixture
def any_db(db):
    return db


@pytest.mark.parametrize("year", [1960, 2040])
def test_a_slot_may_lie_outside_the_range_of_a_timestamp(db, year):
    stored = store_events(db, [event("run.lost", "07:00", slot=datetime(year, 1, 1, 0, 0, 0, 250_000, UTC))])
    assert read_events(db) == stored


def test_each_channel_is_collected_once(db):
    pipeline = Pipeline(db, "claims")
    task = pipeline.task(run := pipeline.start())
    events = [Event(at=datetime.now(UTC), kind="run.lost", dag_id="claims", run_id=run.run_id) for _ in range(3)]
    (xcom, state, variable) = ((EVENT_KEY_PREFIX + e.id, e.model_dump_json()) for e in events)
    db.execute(for_servers.XCOM.__table__.insert().values(**xcom_fields(task), key=xcom[0], value=xcom[1]))
    where = {"dag_run_id": run.id, "dag_id": "claims", "run_id": run.run_id, "task_id": "load"}
    copies = [{"key": key, "value": json.dumps(value), **where} for key, value in (xcom, state)]
    db.execute(TaskStateStoreModel.__table__.insert(), copies)
    set_variable(db, *variable, sign(variable[1], task.id))
    db.commit()
    assert [run_step("collector", datetime.now(UTC)) for _ in range(2)] == [True, True]
    assert read_events(db) == events
    assert (db.query(TaskStateStoreModel).count(), db.query(Variable).count()) == (0, 0)


def test_long_text_and_any_character_are_stored(db):
    diagnosis = classify(BlockerError(advice="🙂" * 20_000))
    fields = {"feed": "🙂" * 200, "connection": "c\x00" * 200, "message": "🙂" * 5000, "details": {"x": "🙂" * 100_000}}
    stored = store_events(db, [event("run.lost", "07:00", diagnosis=diagnosis, **fields)])
    assert read_events(db) == stored


def test_feeds_whose_names_differ_in_case_or_accent_keep_their_own_state(db):
    for feed in ("claims", "Claims", "cláims"):
        publish(db, baseline_key(feed), feed)
    assert db.query(Variable).count() == 3


def test_every_key_fits_even_at_four_bytes_a_character():
    keys = [key for table in metadata.tables.values() for key in (*table.indexes, *table.constraints)]
    widths = {key.name: sum(4 * (getattr(column.type, "length", None) or 4) for column in key.columns) for key in keys}
    assert {name for name, width in widths.items() if width > LONGEST_KEY_BYTES} == set()
