"""What a DAG file declares with ``wait_for``, and the period that each kind of run stands for."""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from airflow.sdk import DAG, Asset, BaseOperator, CronDataIntervalTimetable, CronTriggerTimetable

from airflow_provider_healthcheck import Dependency, Feed, Table, feed_dag, land, load_feeds, verify, wait_for
from airflow_provider_healthcheck.dependencies import task as task_side
from airflow_provider_healthcheck.dependencies.matching import slots_needed
from airflow_provider_healthcheck.dependencies.task import period_of_run
from airflow_provider_healthcheck.dependencies.waits import WAITS_ARGUMENT, DeclaredWait, HoldUp, WaitAnswer, answer_key
from tests.support.feeds import NEW_YORK, claims, new_york

SILVER = {"silver": Table(name="t", conn_id="db", date_column="day")}
DAILY = Feed(name="daily", source="/in/f.csv", schedule="0 9 * * *", timezone=NEW_YORK)
AT_SIX = CronTriggerTimetable("0 6 * * *", timezone=NEW_YORK)


def run(run_type="manual", date=None, **fields):
    blank = dict.fromkeys(["data_interval_start", "data_interval_end", "conf", "partition_key"])
    given = {"logical_date": date and new_york(date), "run_after": new_york("03:00"), "consumed_asset_events": []}
    return SimpleNamespace(run_type=run_type, **blank | given | fields)


def set_off_by(*slots):
    return run("asset_triggered", consumed_asset_events=[SimpleNamespace(extra={"slot": slot}) for slot in slots])


@pytest.mark.parametrize(
    ("schedule", "dag_run", "day"),
    [
        (AT_SIX, run("scheduled", "06:00"), "01-05"),
        (AT_SIX, run("backfill", "2026-12-01 06:00"), "12-01"),
        (AT_SIX, run(date="2027-01-02 00:00"), "01-02"),
        (AT_SIX, run(date="2027-01-02 06:00"), "01-02"),
        (AT_SIX, run(date="2027-01-02 23:00"), "01-02"),
        (AT_SIX, run(date="03:00", conf={"slot": "2027-01-01"}), "01-01"),
        (AT_SIX, run(), "01-04"),
        (timedelta(days=1), run("scheduled", "06:00"), "01-05"),
        (
            CronDataIntervalTimetable("0 0 * * *", timezone=NEW_YORK),
            run("scheduled", data_interval_start=new_york("2027-01-03"), data_interval_end=new_york("2027-01-04")),
            "01-03",
        ),
        (CronDataIntervalTimetable("0 0 * * *", timezone=NEW_YORK), run(conf={"slot": "2027-01-03"}), "01-03"),
        (CronDataIntervalTimetable("0 0 * * *", timezone=NEW_YORK), run(), "01-04"),
        (None, run(logical_date=datetime(2027, 1, 3, tzinfo=UTC)), "01-03"),
        (None, run(), "01-04"),
        ([Asset("a")], set_off_by("2027-01-01T06:00:00-05:00", "2027-01-03T06:00:00+09:00", None), "01-03"),
        ([Asset("a")], set_off_by("north"), "01-04"),
        ([Asset("a")], run("asset_triggered", partition_key="2027-01-02"), "01-02"),
    ],
)
def test_the_date_that_a_run_stands_for(schedule, dag_run, day):
    [slot] = slots_needed(DAILY, period_of_run(DAG("mart", schedule=schedule), dag_run), None)
    assert f"{slot:%m-%d}" == day


def declared(dag):
    dag.validate()
    return {task: DeclaredWait.model_validate_json(text) for task, text in dag.default_args[WAITS_ARGUMENT].items()}


def test_feeds_are_objects_names_or_dependencies():
    with DAG("mart", schedule=AT_SIX) as dag:
        wait_for([claims(stages=SILVER), "rates", Dependency(feed=DAILY, stage="landing", days_before=1)], "silver")
    wait = declared(dag)["wait_for_feeds"]
    assert [need.describe() for need in wait.needs] == [
        "claims at silver",
        "rates at silver",
        "daily at landing, for the day before",
    ]
    assert (wait.cron, wait.timezone, wait.feed) == ("0 6 * * *", NEW_YORK, None)


@pytest.mark.parametrize(
    ("declare", "said"),
    [
        (lambda: wait_for(claims(stages=SILVER), "silvr"), "Did you mean 'silver'"),
        (lambda: wait_for([]), "from 1 to 200 feeds"),
        (lambda: wait_for("a b"), "not a usable name"),
        (lambda: wait_for([None]), "feed: Give text"),
        (lambda: wait_for("a", days_before=-1), "days_before: It must be at least 0"),
        (lambda: wait_for("a", give_up_after="soon"), "give_up_after"),
        (lambda: claims(wait_for="claims"), "cannot wait for itself"),
    ],
)
def test_a_mistake_is_refused_when_it_is_declared(declare, said):
    with pytest.raises(ValueError, match=said):
        declare()


def test_a_feeds_own_wait_comes_before_every_task_of_its_dag():
    feed = claims(stages=SILVER, wait_for=DAILY)
    with feed_dag(feed) as dag:
        BaseOperator(task_id="build") >> land(feed) >> verify(feed, "silver")
    wait = declared(dag)["wait_before_claims"]
    assert {task.task_id for task in dag.roots} == {"wait_before_claims", "arrival_of_claims"}
    assert dag.get_task("arrival_of_claims").execute({}) is None
    assert (wait.feed, wait.holds) == ("claims", (("claims", "landing"), ("claims", "silver")))
    assert "wait_for" not in claims().to_json() + claims(wait_for=None).to_json()


def test_in_another_dag_it_comes_before_land_alone():
    with DAG("several") as dag:
        land(claims(wait_for=["daily"]), mode="reschedule", queue="dmz", outlets=[Asset("a")]), land(DAILY)
    assert {task.task_id for task in dag.roots} == {"wait_before_claims", "arrival_of_claims", "land_daily"}
    assert not dag.get_task("wait_before_claims").deferrable
    arrival = dag.get_task("arrival_of_claims")
    assert (arrival.mode, arrival.queue, arrival.outlets) == ("reschedule", "dmz", [])


def test_a_yaml_feed_waits(tmp_path):
    text = "name: mart\nsource: /in/m.csv\nschedule: '@daily'\nwait_for: [a, {feed: b, stage: silver, days_before: 1}]"
    (tmp_path / "mart.yaml").write_text(text)
    [dag] = load_feeds(tmp_path)
    needs = declared(dag)["wait_before_mart"].needs
    assert needs == (Dependency(feed="a"), Dependency(feed="b", stage="silver", days_before=1))


def test_a_task_ends_as_its_answer_says_and_with_none_it_neither_passes_nor_hangs(dag_test, monkeypatch, caplog):
    monkeypatch.setattr(task_side, "TEST_WAITS_FOR", timedelta(seconds=1))
    monkeypatch.setattr(task_side, "PROBLEM_STANDS_FOR", timedelta())
    monkeypatch.setattr(task_side, "wait_id", lambda _dag, _run, task_id, _index: task_id)
    monkeypatch.setattr("airflow_provider_healthcheck.sensors.feeds.attempt_of", lambda _: "now")
    at = new_york("2026-01-02 06:00")
    held = HoldUp(feed="claims", stage="silver", slot=at, timezone=NEW_YORK, due=at, outstanding=1, needed=1)
    answers = {
        "released": WaitAnswer(attempt="now", slots={"claims": (at, at, 1)}),
        "unanswered": WaitAnswer(attempt="before"),
        "hopeless": WaitAnswer(attempt="now", problem="They wait in a circle."),
        "given_up": WaitAnswer(attempt="now", hold_ups=[held], last_due=at),
        "soft": WaitAnswer(attempt="now", hold_ups=[held], last_due=at),
    }
    with DAG("mart", schedule=AT_SIX) as dag:
        for name, answer in answers.items():
            monkeypatch.setenv(f"AIRFLOW_VAR_{answer_key(name).upper()}", answer.model_dump_json())
            wait_for("claims", task_id=name, give_up_after="0s", soft_fail=name in ("soft", "hopeless"))
    tested = dag_test(dag, logical_date=at)
    assert tested.states == dict.fromkeys(answers, "failed") | {"released": "success", "soft": "skipped"}
    assert tested.xcom("released")["claims"]["slots"] == 1
    assert "the 2026-01-02 06:00 EST slot of claims to pass silver" in caplog.text
    [asked] = tested.of_kind("dependency.awaited")
    assert (asked.task_id, asked.details["period"]["last_day"]) == ("unanswered", "2026-01-02")
