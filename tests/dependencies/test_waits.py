"""The server's side of waits, on a real database: its answers, the board, and the alerts."""

from datetime import UTC, datetime

import pytest
from airflow.models.dag import DagModel
from airflow.models.dagbundle import DagBundleModel
from airflow.models.team import Team
from airflow.models.variable import Variable
from airflow.sdk import DAG, CronTriggerTimetable
from sqlalchemy import delete, select, update
from sqlalchemy.event import listen, remove

from airflow_provider_healthcheck import Alerts, Arrival, Dependency, Table, feed_dag, land, wait_for
from airflow_provider_healthcheck.dependencies.matching import Period
from airflow_provider_healthcheck.dependencies.server import answers
from airflow_provider_healthcheck.dependencies.server.views import dependants_of
from airflow_provider_healthcheck.dependencies.waits import NEWS_KEY, Ask, News, WaitAnswer, answer_key, wait_id
from airflow_provider_healthcheck.feeds.server import declarations
from airflow_provider_healthcheck.server.db.tables import alert_table, wait_table
from airflow_provider_healthcheck.server.loop import run_step
from airflow_provider_healthcheck.server.upkeep import rebuild_projections
from tests.support.board import subject_of
from tests.support.feeds import NEW_YORK, SLOT, arrived, checked, claims, event, looked, new_york, recovered
from tests.support.in_process import register_dag
from tests.support.slot_runs import add_run, end_run

SILVER = {"silver": Table(name="t", conn_id="db", date_column="day")}
AT_NOON = claims(schedule="0 12 * * *", arrival=Arrival(by="14:00"))


def deploy_mart(*needs, dag_id="mart"):
    schedule = CronTriggerTimetable("0 12 * * *", timezone=NEW_YORK)
    with DAG(dag_id, schedule=schedule, is_paused_upon_creation=False) as dag:
        wait_for(needs, task_id="wait")
    register_dag(dag)


def deploy_feed(feed):
    with feed_dag(feed, is_paused_upon_creation=False) as dag:
        land(feed)
    register_dag(dag)


class Waiter:
    """A deferred task of the run at noon on Tuesday."""

    def __init__(self, board, *needs, dag_id="mart", task_id="wait", **served):
        self.board, self.id = board, wait_id(dag_id, "run", task_id, None)
        self.run = add_run(board.session, dag_id, **{task_id: "deferred"})
        needs = [Dependency(feed=need) if isinstance(need, str) else need for need in needs]
        ask = Ask(attempt="1", needs=needs, period=Period.up_to(AT_NOON.slot_at(new_york("12:00"))), **served)
        task = {"dag_id": dag_id, "task_id": task_id, "feed": None, "slot": None}
        board.report(event("dependency.awaited", "12:00", details=ask.model_dump(mode="json"), **task))

    def variable(self, key):
        self.board.session.rollback()
        stored = self.board.session.scalar(select(Variable).where(Variable.key == key))
        return stored and stored.val

    def answer(self):
        self.board.session.rollback()
        assert run_step("waits", datetime.now(UTC))
        answer = WaitAnswer.model_validate_json(self.variable(answer_key(self.id)))
        assert News.model_validate_json(self.variable(NEWS_KEY)).waits[self.id] == answer.news
        return answer


def test_a_run_is_held_by_the_slot_that_failed_until_that_is_put_right(any_board):
    board, feed, rates = any_board, claims(), claims(name="rates")
    board.deploy(feed, rates), deploy_mart("claims", "rates")
    board.at("05:00", "12:00")
    board.deliver(rates), board.deliver(feed, outcome="failed"), board.deliver(feed, day="2027-01-04")
    waiter = Waiter(board, "claims", "rates")
    said = "It waits for the 2027-01-05 06:30 EST slot of claims to pass landing."
    assert waiter.answer().describe() == said
    [shown] = board.get("waits")["waits"]
    assert [(one["feed"], one["label"]) for one in shown["hold_ups"]] == [("claims", "At Risk: Failed (Validation)")]
    assert "1 task held up" in board.page()
    assert all("Tue 5 Jan, 06:30 EST · landing" in board.page(path) for path in ("waits", "dags/mart"))

    board.report(recovered("12:10", "structure"))
    assert waiter.answer().describe() == said
    assert "No check has shown that it passed landing" in board.page("waits")
    board.deliver(feed, at="12:20")
    answer = waiter.answer()
    assert answer.is_released
    assert answer.slots["claims"] == (SLOT, SLOT, 1)
    assert [one.message for one in board.logged("dependency.held")] == [said]
    assert board.get("waits")["waits"] == []

    end_run(board.session, waiter.run)
    assert run_step("waits", new_york("12:30"))
    assert run_step("state", new_york("12:30"))
    assert (waiter.variable(answer_key(waiter.id)), waiter.variable(NEWS_KEY)) == (None, '{"waits":{}}')


def test_one_missing_hour_is_named_and_a_quiet_pass_reads_no_slot(board):
    hourly = claims(schedule="@hourly", arrival=Arrival(within="10m"))
    board.deploy(hourly), deploy_mart("claims")
    board.at("2027-01-04 12:30", "12:00")
    slots = list(hourly.calendar.between(new_york("2027-01-04 13:00"), new_york("12:00")))
    board.report(*(checked("12:00", subject={"slot": at}) for at in slots if at != new_york("03:00")))
    waiter = Waiter(board, "claims")
    assert "03:00 EST slot of claims to pass landing (1 of 24 slots to go)" in waiter.answer().describe()

    statements, engine = [], board.session.get_bind()
    listen(engine, "before_cursor_execute", note := lambda *call: statements.append(call[2]))
    assert run_step("waits", new_york("12:01"))
    remove(engine, "before_cursor_execute", note)
    assert not [text for text in statements if "healthcheck_slot" in text or "variable" in text]

    board.session.execute(delete(wait_table)), rebuild_projections(board.session, new_york("12:01"))
    board.session.commit()
    board.report(checked("12:02", subject={"slot": new_york("03:00")}))
    assert waiter.answer().is_released


@pytest.mark.parametrize("change", [{"active": False}, {"schedule": "0 8 * * 1-5"}], ids=["switched off", "moved"])
def test_yesterdays_slot_never_stands_in_for_a_feed_that_was_changed(board, change):
    board.at("2027-01-04 04:00"), board.deploy(claims()), deploy_mart("claims")
    board.at("2027-01-04 05:00", "2027-01-04 12:00")
    board.deliver(claims(), day="2027-01-04")
    board.deploy(claims(**change))
    board.at("05:00", "12:00")
    [hold_up] = Waiter(board, "claims").answer().hold_ups
    assert hold_up.slot == (new_york("08:00") if "schedule" in change else SLOT)


def test_by_default_every_declared_stage_must_pass(board):
    feed = claims(stages=SILVER)
    board.deploy(feed), deploy_mart("claims")
    board.at("05:00", "12:00"), board.deliver(feed)
    waiter = Waiter(board, "claims")
    assert waiter.answer().hold_ups[0].stage == "silver"
    board.report(checked("12:05", "completeness", subject=subject_of(feed) | {"task_id": "verify"}, stage="silver"))
    assert waiter.answer().is_released


@pytest.mark.parametrize(
    ("need", "said"),
    [
        (Dependency(feed="clams"), "the feed 'clams', which no DAG declares"),
        (Dependency(feed="claims", stage="silvr"), "which claims lacks. Did you mean 'silver'?"),
    ],
)
def test_an_unknown_feed_or_stage_shows_before_any_run_and_is_told_to_the_task(board, need, said):
    board.deploy(claims(stages=SILVER)), deploy_mart(need)
    board.at("05:00")
    assert said in board.get("waits")["waits"][0]["problem"]
    assert "This wait cannot end" in board.page("dags/mart")
    assert said in Waiter(board, need).answer().problem


def test_a_circle_is_a_problem_of_each_feed_in_it_until_it_is_broken(any_board):
    board = any_board
    for name, upstream in [("open_a", "b"), ("b", "c"), ("c", "open_a"), ("d", "c")]:
        deploy_feed(claims(name=name, wait_for=upstream))
    board.at("05:00")

    def problems(user="admin"):
        return {feed["name"]: feed["problems"][0] for feed in board.get("feeds", user)["feeds"] if feed["problems"]}

    assert set(problems()) == {"open_a", "b", "c"}
    assert "'open_a' waits for 'b', which waits for 'c', which waits for 'open_a'" in problems()["open_a"]
    assert "'c'" not in problems("limited")["open_a"] + str(board.get("waits", "limited"))
    deploy_feed(claims(name="c", wait_for=Dependency(feed="open_a", days_before=1)))
    board.at("05:01")
    assert (problems(), board.get("waits")["waits"]) == ({}, [])


def test_a_feed_that_is_held_up_says_so_and_hides_how_an_unreadable_feed_stands(board):
    mart = AT_NOON.model_copy(update={"name": "open_mart", "wait_for": (Dependency(feed="claims"),)})
    board.deploy(claims()), deploy_feed(mart)
    board.at("05:00", "12:00")
    served = {"feed": "open_mart", "slot": new_york("12:00")}
    Waiter(board, "claims", dag_id="open_mart", task_id="wait_before_open_mart", **served).answer()
    board.at("14:30")
    arrival = board.get("feeds/open_mart")["slots"][0]["controls"]["arrival"]
    assert (arrival["status"], arrival["task"]["task_id"]) == ("unchecked", "wait_before_open_mart")
    assert "06:30 EST slot of claims" in arrival["cause"]
    assert "At Risk: Missing" in board.page("feeds/open_mart")
    assert "At Risk: Missing" not in board.page("feeds/open_mart", "limited")


def test_a_punctual_sender_is_never_late_or_missing_for_a_wait_of_ours(board):
    mart = AT_NOON.model_copy(update={"name": "mart", "wait_for": (Dependency(feed="claims"),)})
    board.deploy(claims()), deploy_feed(mart)
    board.at("05:00", "12:00")
    about = {"feed": "mart", "slot": new_york("12:00")}
    waiter = Waiter(board, "claims", task_id="wait_before_mart", **about)
    waiter.answer(), board.at("14:01", "23:00")
    board.deliver(claims(), at="23:00")
    assert waiter.answer().is_released
    board.at("23:01")
    subject = about | {"dag_id": "mart", "run_id": "run"}
    board.report(looked("23:02", "arrived", subject, arrived_at=new_york("13:00")), checked("23:02", subject=subject))
    changes = [one for one in board.logged("status.changed") if (one.feed, one.control) == ("mart", "arrival")]
    assert [one.details["current"]["status"] for one in changes] == ["unchecked", "on_time"]
    assert board.get("report", feed="mart", month="2027-01")["total"]["figures"]["on_time"] == 1


def test_a_card_names_who_waits_and_only_those_that_its_reader_may_read(board):
    source = claims(name="open_claims", stages=SILVER)
    board.deploy(source), deploy_mart("open_claims", dag_id="secret_mart")
    deploy_mart(Dependency(feed="open_claims", stage="landing"), dag_id="open_raw")
    deploy_feed(claims(name="open_gold", schedule="0 9 * * *", wait_for=source, arrival=Arrival(by="13:00")))
    deploy_mart(Dependency(feed="open_gold", days_before=1), dag_id="open_report")
    board.at("05:00", "11:00")

    def dependants(user):
        found = board.get("dependants/open_claims", user, slot=SLOT.isoformat())["dependants"]
        return {one["dag_id"]: (datetime.fromisoformat(one["due"]), one["through"]) for one in found}

    readable = {
        "open_raw": (new_york("12:00"), None),
        "open_gold": (new_york("13:00"), None),
        "open_report": (new_york("2027-01-06 12:00"), "open_gold"),
    }
    assert dependants("limited") == readable
    assert dependants("admin") == readable | {"secret_mart": (new_york("12:00"), None)}
    card = board.page("cards/open_claims/arrival", "limited", slot=SLOT.isoformat())
    assert "due Tue 5 Jan, 13:00 EST" in card
    assert "secret_mart" not in card
    board.deliver(source, at="11:00")
    assert "open_raw" not in dependants("admin")


def test_an_alert_names_who_waits_and_the_stored_copy_does_not(desk):
    desk.deploy(claims(alerts=Alerts(default="ops"))), deploy_mart("claims")
    desk.report(looked("06:30"))
    desk.at("06:31", "10:46")
    assert desk.last()["facts"]["Waiting on it"] == "DAG mart (runs 2027-01-05 12:00 EST)"
    assert "mart" not in "".join(desk.session.scalars(select(alert_table.c.message)))
    desk.tell(arrived("11:00"), checked("11:01"))
    assert (desk.last()["kind"], "Waiting on it" in desk.last()["facts"]) == ("recovery", False)


def test_to_one_team_anothers_feed_does_not_exist(board, monkeypatch):
    session = board.session
    board.deploy(claims()), deploy_mart("claims"), deploy_mart("claims", dag_id="stranger")
    monkeypatch.setenv("AIRFLOW__CORE__MULTI_TEAM", "True")
    for team, dag_ids in {"red": ["claims", "mart"], "blue": ["stranger"]}.items():
        session.merge(DagBundleModel(name=team)).teams = [session.merge(Team(name=team))]
        session.flush()
        session.execute(update(DagModel).where(DagModel.dag_id.in_(dag_ids)).values(bundle_name=team))
    session.commit()
    board.at("05:00", "12:00")
    assert [one.dag_id for one in dependants_of(session, "claims", SLOT, None)] == ["mart"]
    own, stranger = Waiter(board, "claims"), Waiter(board, "claims", dag_id="stranger")
    assert run_step("waits", new_york("12:00"))
    assert "slot of claims" in WaitAnswer.model_validate_json(own.variable(f"{answer_key(own.id)}@red")).describe()
    assert "which no DAG declares" in stranger.variable(f"{answer_key(stranger.id)}@blue")
    assert "claims" not in own.variable(NEWS_KEY)


def test_no_write_lock_is_held_while_declarations_are_read_or_answers_worked_out(board, monkeypatch):
    def watch(module, name):
        def noting(*arguments):
            locked.append(writing[-1])
            return work(*arguments)

        work = getattr(module, name)
        monkeypatch.setattr(module, name, noting)

    def note(*call):
        writing.append(call[0].connection.driver_connection.in_transaction)

    locked, writing, engine = [], [False], board.session.get_bind()
    board.deploy(claims()), deploy_mart("claims"), deploy_mart("claims", dag_id="other")
    watch(declarations, "parse_feed"), watch(answers, "_work_out")
    listen(engine, "after_cursor_execute", note)
    try:
        board.at("05:00", "12:00")
        assert locked[0] is False
        Waiter(board, "claims", dag_id="other")
        waiter = Waiter(board, "claims")
        locked.clear(), waiter.answer()
    finally:
        remove(engine, "after_cursor_execute", note)
    assert locked == [False, False]
