import json
from datetime import UTC, datetime, timedelta

import pytest
from airflow.models.log import Log
from sqlalchemy import select

from airflow_provider_healthcheck import Alerts, CircuitBreaker, classify
from airflow_provider_healthcheck.breakers.server.listener import on_dag_run_failed
from airflow_provider_healthcheck.breakers.server.maintain import rebuild_breakers
from airflow_provider_healthcheck.breakers.server.reset import reset_breaker
from airflow_provider_healthcheck.breakers.server.views import view_breakers
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.server.actions import RefusedError
from airflow_provider_healthcheck.server.db.tables import breaker_table
from tests.support.monitor import log_and_react
from tests.support.pipelines import BAD_DATA, BLOCKER, BUG, TRANSIENT, Pipeline, tend


def later(**delay):
    return datetime.now(UTC) + timedelta(**delay)


def tripped(session, **settings):
    pipeline = Pipeline(session, breaker=CircuitBreaker(failures=1, **settings))
    pipeline.run(TRANSIENT)
    pipeline.finish_draining()
    return pipeline


def test_a_trip_drains_the_dag_and_is_logged_once_with_its_evidence(any_db):
    pipeline = Pipeline(any_db, failures=2, alerts=Alerts(breaker="pager"))
    runs = [pipeline.run(BUG)]
    assert pipeline.state == "active"
    runs += [pipeline.run(BLOCKER), pipeline.run(BUG)]
    pipeline.start()
    tend(any_db)

    [opened] = pipeline.events("breaker.opened")
    assert (pipeline.state, pipeline.breaker.draining) == ("draining", True)
    assert [failure["run_id"] for failure in opened.details["evidence"]] == [run.run_id for run in runs[:2]]
    assert (opened.diagnosis.cause, opened.details["alerts"]["breaker"]) == ("permission", "pager")
    assert "2 runs in a row" in any_db.scalar(select(Log.extra).where(Log.event == "healthcheck_breaker_opened"))


def test_a_success_clears_the_count(db):
    pipeline = Pipeline(db, failures=2)
    for error in (BUG, None, BUG):
        pipeline.run(error)
    assert pipeline.state == "active"


@pytest.mark.parametrize(
    "between",
    [
        {"error": BAD_DATA},
        {"error": BUG, "run_type": "backfill"},
        {"error": None, "run_type": "backfill"},
        {"error": BUG, "run_type": "manual"},
    ],
)
def test_bad_deliveries_backfills_and_experiments_neither_count_nor_clear(db, between):
    pipeline = Pipeline(db, failures=2)
    pipeline.run(BUG)
    pipeline.run(**between)
    assert pipeline.state == "active"
    pipeline.run(BUG)
    assert pipeline.state == "draining"


def test_manual_runs_count_in_a_dag_that_has_no_schedule(db):
    pipeline = Pipeline(db, schedule=None, failures=1)
    pipeline.run(BUG, run_type="manual")
    assert pipeline.state == "draining"


def test_a_run_that_times_out_waiting_for_a_delivery_does_not_count(db):
    pipeline = Pipeline(db, failures=1)
    for operator, expected in [("ArrivalSensor", "active"), ("BashOperator", "draining")]:
        run = pipeline.end(pipeline.start(), BUG, reported=False, heard=False)
        task = pipeline.task(run)
        task.state, task.operator = "skipped", operator
        on_dag_run_failed(run, "timed_out")
        assert pipeline.state == expected


def test_a_run_marked_failed_counts_though_the_scheduler_never_saw_it(db):
    pipeline = Pipeline(db, failures=1)
    pipeline.end(pipeline.start(), BUG, reported=False, heard=False)
    tend(db)
    assert pipeline.state == "draining"


def test_an_error_that_persists_trips_it_while_the_task_is_still_retrying(db):
    pipeline = Pipeline(db, breaker=CircuitBreaker(persists_for="1h"))
    run = pipeline.start()
    tend(db)
    for minutes, expected in [(59, "active"), (61, "draining")]:
        details = {
            "task_instance": str(pipeline.task(run).id),
            "final": False,
            "since": later(minutes=-minutes).isoformat(),
        }
        where = {"dag_id": "orders", "run_id": run.run_id, "task_id": "load", "diagnosis": classify(TRANSIENT)}
        log_and_react(db, [Event(at=later(), kind="task.failed", details=details, **where)])
        assert pipeline.state == expected


def test_the_callback_waits_for_the_diagnosis_of_an_unprotected_task(db):
    pipeline = Pipeline(db, protected=False, callback=lambda context: CircuitBreaker(failures=1)(context))
    details = {"protection": '{"breaker": {"failures": 1}}', "timed_out": False}
    for error, expected in [(BAD_DATA, "active"), (BUG, "draining")]:
        run = pipeline.end(pipeline.start(), error, reported=False)
        where = {"dag_id": "orders", "run_id": run.run_id, "at": later()}
        log_and_react(db, [Event(kind="breaker.declared", details=details, **where)])
        tend(db)
        assert pipeline.state == "active"

        swept = {"task_instance": str(pipeline.task(run).id), "final": True}
        log_and_react(db, [Event(kind="task.failed", diagnosis=classify(error), details=swept, **where)])
        tend(db)
        assert pipeline.state == expected


def test_a_breaker_given_as_a_callback_opens_though_airflow_never_calls_it(db):
    pipeline = Pipeline(db, protected=False, callback=[print, CircuitBreaker(failures=2)])
    tend(db)
    assert pipeline.breaker.settings.failures == 2
    for expected in ("active", "draining"):
        pipeline.run(BUG)
        assert pipeline.state == expected


def test_a_breaker_is_listed_before_any_run_and_goes_when_its_dag_drops_it(db, time_machine):
    pipeline = Pipeline(db)
    tend(db)
    assert pipeline.breaker.state == "closed"
    assert view_breakers(db, {"another"}) == []

    time_machine.move_to(later(minutes=1))
    Pipeline(db, protected=False)
    tend(db)
    assert view_breakers(db) == []


def test_a_dag_that_a_person_paused_is_not_drained(db):
    pipeline = Pipeline(db, failures=1)
    run = pipeline.start()
    pipeline.set_state("paused")
    pipeline.end(run, BUG)
    assert (pipeline.state, pipeline.breaker.state) == ("paused", "closed")


def test_a_reset_records_who_and_why_and_the_count_starts_afresh(any_db):
    pipeline = Pipeline(any_db, failures=2)
    pipeline.run(BUG), pipeline.run(BUG), pipeline.finish_draining()
    reset_breaker(any_db, "orders", "dana", "Fixed the query", later())
    pipeline.run(BUG)

    assert [(event.actor, event.message) for event in pipeline.events("breaker.closed")] == [
        ("dana", "Fixed the query")
    ]
    assert pipeline.state == "active"


def test_unpausing_is_a_reset_and_runs_that_failed_in_the_drain_do_not_count(db):
    pipeline = Pipeline(db, failures=2)
    pipeline.run(BUG), pipeline.run(BUG), pipeline.run(BUG), pipeline.finish_draining()
    pipeline.set_state("active", "cli_dag_unpause", by="dana")
    pipeline.run(BUG)
    assert (pipeline.state, pipeline.events("breaker.closed")[0].actor) == ("active", "dana")
    pipeline.run(BUG)
    assert pipeline.state == "draining"


@pytest.mark.parametrize(
    ("name", "reason", "problem"), [("other", "x", "No breaker"), ("orders", " ", "needs a reason")]
)
def test_a_wrong_reset_is_refused(db, name, reason, problem):
    tripped(db)
    with pytest.raises(RefusedError, match=problem):
        reset_breaker(db, name, "dana", reason, later())


def test_a_persons_pause_outlasts_probes_and_resets(db):
    pipeline = Pipeline(db, breaker=CircuitBreaker(failures=1, probe_every="1m"))
    pipeline.run(BUG)
    pipeline.set_state("paused")
    tend(db, later(hours=1))

    assert pipeline.unfinished_runs() == []
    assert "stays paused" in reset_breaker(db, "dag:orders", "dana", "Fixed", later())
    assert pipeline.state == "paused"


def test_without_probes_it_stays_open(db):
    pipeline = tripped(db)
    tend(db, later(days=30))
    assert (pipeline.breaker.state, pipeline.unfinished_runs()) == ("open", [])


@pytest.mark.parametrize(("error", "breaker", "dag"), [(None, "closed", "active"), (TRANSIENT, "open", "paused")])
def test_one_trial_run_decides(any_db, time_machine, error, breaker, dag):
    pipeline = tripped(any_db, probe_every="10m")
    tend(any_db, later(minutes=9))
    assert pipeline.unfinished_runs() == []
    time_machine.move_to(later(minutes=11))
    tend(any_db), tend(any_db)
    [probe] = pipeline.unfinished_runs()
    assert pipeline.breaker.state == "half_open"

    pipeline.end(probe, error), pipeline.finish_draining()
    tend(any_db), tend(any_db)
    assert (pipeline.breaker.state, pipeline.state, pipeline.unfinished_runs()) == (breaker, dag, [])
    assert len(pipeline.events("breaker.opened")) == 1


def test_a_trial_run_in_which_every_task_skipped_shows_nothing(db):
    pipeline = tripped(db, probe_every="10m")
    tend(db, later(minutes=11))
    [probe] = pipeline.unfinished_runs()
    for task in pipeline.end(probe).get_task_instances(session=db):
        task.state = "skipped"
    tend(db)
    assert pipeline.breaker.state == "open"


def test_open_and_reset_breakers_are_rebuilt_from_the_log(any_db):
    tripped(any_db, probe_every="1h")
    other = Pipeline(any_db, "other", failures=1)
    other.run(BUG)
    reset_breaker(any_db, "other", "dana", "Fixed", later())
    before = view_breakers(any_db)

    any_db.execute(breaker_table.delete())
    rebuild_breakers(any_db, later())
    assert view_breakers(any_db) == before


def in_bulk(dag_id, **state):
    return {"actions": [{"action": "update", "entities": [{"dag_id": dag_id, **state}]}]}


@pytest.mark.parametrize(
    ("event", "dag_id", "arguments", "state"),
    [
        ("patch_dag", "orders", {"is_paused": True}, "paused"),
        ("patch_dag", "orders", {"scheduling_state": "draining"}, "paused"),
        ("bulk_dags", None, in_bulk("orders", is_paused=True), "paused"),
        ("bulk_dags", None, in_bulk("other", is_paused=True), "active"),
        ("patch_dags", None, {"dag_id_pattern": "~", "is_paused": True}, "paused"),
        ("patch_dags", None, {"dag_id_pattern": "sales | RD_R", "scheduling_state": "paused"}, "paused"),
        ("patch_dags", None, {"dag_id_prefix_pattern": "rders", "is_paused": True}, "active"),
        ("cli_dag_pause", "^ord", {"full_command": "['dags', 'pause', '^ord', '--treat-dag-id-as-regex']"}, "paused"),
        ("cli_dag_pause", "ord", {"full_command": "['dags', 'pause', 'ord']"}, "active"),
    ],
)
def test_a_reset_leaves_paused_what_a_person_paused_in_any_way(db, event, dag_id, arguments, state):
    pipeline = tripped(db)
    db.add(Log(event, dag_id=dag_id, owner="lee", extra=json.dumps(arguments)))
    db.commit()
    reset_breaker(db, "orders", "dana", "Fixed", later())
    assert pipeline.state == state


def test_unpausing_many_dags_at_once_is_a_reset_in_that_persons_name(db):
    pipeline = tripped(db)
    db.add(Log("bulk_dags", owner="lee", extra=json.dumps(in_bulk("orders", scheduling_state="active"))))
    pipeline.set_state("active")
    tend(db)
    assert [event.actor for event in pipeline.events("breaker.closed")] == ["lee"]
