"""What the server keeps of a feed's lessons, and This is the new normal."""

import html
from datetime import UTC, datetime, timedelta

import pytest
from airflow.models.dag import DagModel
from airflow.models.dagbundle import DagBundleModel
from airflow.models.team import Team
from airflow.models.variable import Variable
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG
from sqlalchemy import delete, select, update

from airflow_provider_healthcheck import land
from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.content.learned.profile import ROWS, VERSION, Lesson, Occasion, Profile
from airflow_provider_healthcheck.content.results import LEARNED, UNUSUAL, Judged, content_result
from airflow_provider_healthcheck.events.results import Finding, Outcome
from airflow_provider_healthcheck.feeds.state import learned_key
from airflow_provider_healthcheck.server.loop import run_step
from airflow_provider_healthcheck.server.upkeep import clean_log, rebuild_projections
from tests.support.feeds import SLOT, arrived, checked, claims, event, new_york
from tests.support.in_process import register_dag
from tests.support.slot_runs import add_run

FEED = claims(schedule="30 6 * * *", start="2027-01-01")
BUTTON = ">This is the new normal</button>"


def slot(back):
    return SLOT - timedelta(days=back)


def taught(back, flagged=False, adopts=()):
    lesson = Lesson(
        occasion=Occasion(at=slot(back), local=slot(back).replace(tzinfo=None), cadence="daily"),
        profile=Profile(version=VERSION, rows=9000 if flagged else 100),
        unusual=[ROWS] if flagged else [],
        adopts=adopts,
    )
    logged = event("content.profiled", "10:00", slot=slot(back), details=lesson.model_dump(mode="json"))
    return logged.model_copy(update={"at": logged.at - timedelta(days=back)})


def flagged(back, outcome="warning", *others):
    finding = Finding(control="content", code=UNUSUAL, check=LEARNED, message="There are 90 times the usual rows.")
    result = content_result("landing", [Judged(LEARNED, Outcome(outcome), findings=(finding,)), *others])
    on = {"slot": slot(back)}
    details = result.model_dump(mode="json")
    content = event("check.finished", "10:00", control="content", task_id="land", details=details, **on)
    return taught(back, flagged=True), arrived("10:00", subject=on), checked("10:00", subject=on), content


def watch(board):
    with DAG("claims", is_paused_upon_creation=False) as dag:
        land(FEED, task_id="land") >> EmptyOperator(task_id="load")
    register_dag(dag)
    board.at("00:00", "10:01")


def handed_to_tasks(board):
    board.session.rollback()
    variable = board.session.scalars(select(Variable).where(Variable.key == learned_key("claims"))).one()
    return Learned.model_validate_json(variable.val)


def statuses(board):
    return [one["controls"]["content"]["status"] for one in board.get("feeds/claims")["slots"][:3]]


def test_cleaning_keeps_the_history_and_a_rebuild_makes_the_same_again(any_board):
    board, now = any_board, new_york("10:01")
    watch(board)
    board.report(*(taught(back, flagged=back == 150) for back in range(100, 200)))
    board.report(event("action.adopted", "2026-09-01 10:00", slot=slot(150), control="content", actor="admin"))
    rebuild_projections(board.session, now)
    board.session.commit()
    before = handed_to_tasks(board)
    assert before.of_slot(slot(150)).adopted
    assert 28 < len(before.lessons) < 100

    clean_log(board.session, slot(80), export=None, actor="admin", now=now)
    board.session.execute(delete(Variable))
    rebuild_projections(board.session, now)
    board.session.commit()
    assert handed_to_tasks(board) == before
    assert {one.slot for one in board.logged("content.profiled")} == {one.occasion.at for one in before.lessons}
    assert all(one["slot"]["at"] > "2027" for one in board.get("feeds/claims")["slots"])


def test_a_deleted_history_comes_back_and_profiles_are_listed_only_on_request(board):
    watch(board)
    board.report(taught(1), taught(2))
    board.session.execute(delete(Variable))
    board.session.commit()
    assert run_step("state", datetime.now(UTC))
    assert [lesson.occasion.at for lesson in handed_to_tasks(board).lessons] == [slot(2), slot(1)]
    assert [one["details"] for one in board.get("events")["events"] if one["kind"] == "content.profiled"] == [{}, {}]
    assert board.get("events", kind="content.profiled")["events"][0]["details"]["profile"]["rows"] == 100


def test_a_history_is_its_own_teams_and_one_that_is_overwritten_is_put_right(board, monkeypatch):
    watch(board)
    monkeypatch.setenv("AIRFLOW__CORE__MULTI_TEAM", "True")
    session = board.session
    session.merge(DagBundleModel(name="red")).teams = [session.merge(Team(name="red"))]
    session.flush()
    session.execute(update(DagModel).values(bundle_name="red"))
    board.report(taught(1))

    def after_a_pass(at):
        session.commit()
        assert run_step("state", new_york(at))
        session.expire_all()
        return session.scalars(select(Variable).where(Variable.key.startswith(learned_key("")))).one()

    own = after_a_pass("10:02")
    text = own.val
    assert (own.key, own.team_name) == (f"{learned_key('claims')}@red", "red")
    own.team_name = None
    assert after_a_pass("10:03").team_name == "red"
    own.val = "{}"
    assert after_a_pass("10:10").val == text


def test_a_person_adopts_a_warning_with_the_slots_that_show_the_same_change(any_board):
    board = any_board
    watch(board)
    board.report(taught(3), *flagged(2, "warning", Judged("npi_there", Outcome.WARNING)), *flagged(1), *flagged(0))
    assert BUTTON in board.page("cards/claims/content", slot=SLOT)
    assert BUTTON not in board.page("cards/claims/content", "viewer", slot=SLOT)
    assert "Flagged." in board.page("feeds/claims")
    assert board.act("feeds/claims/adopt", "viewer", slot=SLOT).status_code == 403
    assert board.act("feeds/claims/adopt", slot=SLOT, reason=" ").status_code == 422
    assert board.act("feeds/claims/adopt", slot=SLOT, seen="another result").status_code == 409

    assert "3 slots" in board.act("feeds/claims/adopt", slot=SLOT).json()["message"]
    assert statuses(board) == ["recovered", "recovered", "warning"]
    assert all(lesson.is_learned for lesson in handed_to_tasks(board).lessons)
    assert {(one.actor, one.message) for one in board.logged("action.adopted")} == {
        ("editor", "Agreed with the vendor")
    }
    card = html.unescape(board.page("cards/claims/content", slot=slot(2)))
    assert ("made it the new normal" in card, "This is the new normal" in card) == (True, False)
    assert board.act("feeds/claims/adopt", slot=SLOT).status_code == 409


@pytest.mark.parametrize(
    ("others", "cleared"), [((), ["land", "load"]), ((Judged("paid", Outcome.FAILED),), [])], ids=["alone", "not alone"]
)
def test_adopting_a_failure_runs_it_again_and_only_the_check_can_turn_it_healthy(board, others, cleared):
    watch(board)
    add_run(board.session, "claims", land="failed", load="upstream_failed")
    board.report(*flagged(0, "failed", *others))
    assert board.act("feeds/claims/adopt", slot=SLOT).json()["cleared_tasks"] == cleared
    assert statuses(board)[0] == "failed"


def test_a_warning_that_adopts_itself_is_logged_once(board):
    watch(board)
    lasted = [slot(1), slot(0)]
    board.report(taught(1, flagged=True), taught(0, flagged=True, adopts=lasted), taught(0, True, adopts=lasted))
    (said,) = board.logged("content.adopted")
    assert (said.slot, said.actor, "2 slots in a row" in said.message) == (SLOT, None, True)
    assert all(lesson.adopted for lesson in handed_to_tasks(board).lessons)
