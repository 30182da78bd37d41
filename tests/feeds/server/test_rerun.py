"""Which tasks Check again and "let the run continue" clear, in Airflow's own tables."""

import pytest
from airflow.models.task_state_store import TaskStateStoreModel
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from sqlalchemy import select

from airflow_provider_healthcheck import land, verify
from airflow_provider_healthcheck._airflow import installed_release
from airflow_provider_healthcheck.events.results import CheckResult
from airflow_provider_healthcheck.events.server.variables import published
from airflow_provider_healthcheck.feeds.state import History, history_key, is_waived
from tests.support.feeds import SLOT, arrived, checked, claims, looked
from tests.support.in_process import register_dag
from tests.support.slot_runs import add_run

FEED = claims(
    stages={"bronze": {"name": "claims", "conn_id": "warehouse", "whole_table": True}},
    reconciliation=[{"source": "landing", "target": "bronze"}],
)
LANDED = [arrived("10:00"), checked("10:00")]
HELD_UP = dict.fromkeys(["load", "verify", "publish"], "upstream_failed")


@pytest.fixture
def run(any_board):
    """``run(events, **states)`` ends a run of land >> load >> verify >> publish, with land >> notify beside it."""
    with DAG("claims", is_paused_upon_creation=False) as dag:
        landed, (load, publish, notify) = (
            land(FEED, task_id="land"),
            (EmptyOperator(task_id=n) for n in ("load", "publish", "notify")),
        )
        landed >> load >> verify(FEED, "bronze", task_id="verify") >> publish
        landed >> notify
    register_dag(dag)
    any_board.at("00:00", "10:01")
    session = any_board.session

    def ended(events, **states):
        dag_run = add_run(session, "claims", **states)
        any_board.report(*events)
        any_board.at("10:05")
        return dag_run

    return ended


def states(board, dag_run):
    board.session.rollback()
    board.session.expire_all()
    return {instance.task_id: instance.state for instance in dag_run.get_task_instances(session=board.session)}


def test_check_again_reruns_the_failed_check_and_what_it_held_up_and_nothing_else(any_board, run):
    mismatch = checked(
        "10:01", "reconciliation", "failed", {"task_id": "verify"}, stage="bronze", source_stage="landing"
    )
    dag_run = run([*LANDED, mismatch], verify="failed", publish="upstream_failed", notify="failed")
    assert any_board.act("feeds/claims/check-again", slot=SLOT).json()["cleared_tasks"] == ["publish", "verify"]
    assert states(any_board, dag_run) == {
        "land": "success",
        "load": "success",
        "verify": None,
        "publish": None,
        "notify": "failed",
    }
    assert (dag_run.state, any_board.logged("action.check_again")[0].actor) == ("queued", "editor")
    again = any_board.act("feeds/claims/check-again", slot=SLOT)
    assert (again.status_code, len(any_board.logged("action.check_again"))) == (409, 1)


def test_a_reruns_note_is_only_on_the_card_of_what_it_was_to_put_right(any_board, run):
    run([arrived("10:00"), checked("10:00", outcome="failed")], land="failed", **HELD_UP)
    assert any_board.act("feeds/claims/check-again", slot=SLOT).is_success
    mismatch = checked(
        "10:11", "reconciliation", "failed", {"task_id": "verify"}, stage="bronze", source_stage="landing"
    )
    any_board.at("10:12")
    any_board.report(checked("10:10"), mismatch)
    cards = {name: any_board.page(f"cards/claims/{name}", slot=SLOT) for name in ("structure", "reconciliation")}
    assert "Failed (Reconciliation)" in cards["reconciliation"]
    assert [name for name, card in cards.items() if "asked for another check" in card] == ["structure"]


def test_check_again_reruns_a_failed_load_that_kept_a_check_from_running(any_board, run):
    run(LANDED, **HELD_UP | {"load": "failed", "notify": "failed"})
    assert any_board.get("feeds")["feeds"][0]["status"] == "unchecked"
    assert any_board.act("feeds/claims/check-again", slot=SLOT).json()["cleared_tasks"] == ["load", "publish", "verify"]
    assert any_board.get("feeds")["feeds"][0]["status"] == "pending"


def test_letting_the_run_continue_waives_those_findings_for_those_files(any_board, run):
    failure = checked("10:00", outcome="failed", fingerprint="these files")
    run([arrived("10:00"), failure], land="failed", **HELD_UP)
    done = any_board.act("feeds/claims/recover", slot=SLOT, control="structure", continue_run=True).json()
    assert done["cleared_tasks"] == ["land", "load", "publish", "verify"]
    waivers = History.model_validate_json(published(any_board.session, history_key("claims"))).waivers
    result = CheckResult.model_validate(failure.details)
    assert is_waived(result, SLOT, waivers)
    assert not is_waived(result.model_copy(update={"fingerprint": "other files"}), SLOT, waivers)


def test_a_plain_recovery_runs_nothing_and_the_run_can_be_let_go_on_later(any_board, run):
    dag_run = run([arrived("10:00"), checked("10:00", outcome="failed")], land="failed", **HELD_UP)
    assert any_board.act("feeds/claims/recover", slot=SLOT, control="structure").is_success
    assert states(any_board, dag_run)["land"] == "failed"
    assert 'data-action="continue"' in any_board.page("cards/claims/structure", slot=SLOT)
    assert any_board.act("feeds/claims/recover", slot=SLOT, control="structure", continue_run=True).is_success
    assert states(any_board, dag_run)["land"] is None
    any_board.report(checked("23:00", outcome="failed", waived=True))
    assert 'data-action="continue"' not in any_board.page("cards/claims/structure", slot=SLOT)


@pytest.mark.parametrize(("state", "offered"), [("deferred", False), ("failed", True)])
def test_check_again_is_offered_only_once_the_sensor_has_stopped(any_board, run, state, offered):
    run([looked("06:31")], land=state)
    any_board.at("13:00")
    assert ('data-action="check-again"' in any_board.page("cards/claims/arrival", slot=SLOT)) == offered


@pytest.mark.skipif(installed_release() < (3, 4), reason="On 3.3 the task itself ignores what it saved before a clear.")
def test_load_again_reruns_what_succeeded_and_forgets_what_those_tasks_had_saved(any_board, run):
    changed = checked(
        "10:01", "reconciliation", "failed", {"task_id": "verify"}, stage="bronze", source_stage="landing"
    )
    dag_run = run([*LANDED, changed], verify="failed", publish="upstream_failed")
    saved = {"dag_run_id": dag_run.id, "dag_id": "claims", "run_id": "run", "key": "progress", "value": "1"}
    any_board.session.add_all(TaskStateStoreModel(task_id=name, **saved) for name in ("load", "other"))
    any_board.session.commit()
    reply = any_board.act("feeds/claims/check-again", slot=SLOT, load_again=True)
    assert (reply.is_success, "is to be checked and loaded again" in reply.text) == (True, True)
    assert set(states(any_board, dag_run).values()) == {None}
    assert any_board.session.scalars(select(TaskStateStoreModel.task_id)).all() == ["other"]
    assert any_board.act("feeds/claims/check-again", slot=SLOT, load_again=True).status_code == 409


def test_with_no_run_check_again_says_how_to_start_one(board):
    board.deploy(claims())
    board.at("00:00", "13:00")
    reply = board.act("feeds/claims/check-again", slot=SLOT)
    assert (reply.status_code, '{"slot": "2027-01-05T06:30:00-05:00"}' in reply.json()["detail"]) == (409, True)
    assert "Check again" not in board.page("cards/claims/arrival", slot=SLOT)
