import csv
import json
import os
from datetime import timedelta

import pytest

from airflow_provider_healthcheck import Anomalies, Check, Completeness, Structure, feed_dag, land
from airflow_provider_healthcheck.cli.main import main
from airflow_provider_healthcheck.content.learned.profile import Lesson
from airflow_provider_healthcheck.feeds.state import learned_key
from tests.support.landing import outcomes
from tests.support.learning import Replay, in_cents, orders


def send(folder, at, columns):
    with (path := folder / f"{at.date()}.csv").open("w", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    os.utime(path, ((at + timedelta(minutes=5)).timestamp(),) * 2)


@pytest.fixture
def story(tmp_path):
    """Sixteen good deliveries, and one in cents."""
    replay = Replay()
    replay.feed = replay.feed.model_copy(update={"source": f"{tmp_path}/{{{{ ds }}}}.csv"})
    for _ in range(16):
        send(tmp_path, replay.at, orders(replay.at))
        replay.deliver()
    send(tmp_path, replay.at, in_cents(orders(replay.at)))
    return replay


@pytest.fixture
def feed_check(story, tmp_path, capsys):
    def run(**keys):
        (path := tmp_path / "feed.yaml").write_text(story.feed.model_copy(update=keys).to_json())
        capsys.readouterr()
        code = main(["feed", "check", str(path), "--date", str(story.at.date()), "--last", "17", "--json"])
        return code, json.loads(capsys.readouterr().out)["slots"]

    return run


@pytest.fixture
def run_land(story, dag_test, db, monkeypatch):
    def run(history, **keys):
        monkeypatch.setenv(f"AIRFLOW_VAR_{learned_key('orders').upper()}", history)
        with feed_dag(feed := story.feed.model_copy(update=keys)) as dag:
            land(feed)
        return dag_test(dag, logical_date=story.at)

    return run


def test_land_and_feed_check_warn_alike_and_the_run_goes_on(story, run_land, feed_check):
    code, slots = feed_check()
    assert [slot["controls"]["content"] for slot in slots] == ["not_applicable"] * 10 + ["passed"] * 6 + ["warning"]
    assert code == 0
    assert slots[-1]["findings"][0]["message"].endswith("cents for dollars?")
    run = run_land(story.learned.model_dump_json())
    assert (run.state, run.xcom("land_orders", "healthcheck.result")["findings"]) == ("success", slots[-1]["findings"])
    (event,) = run.of_kind("content.profiled")
    assert ("amount", "size") in Lesson.model_validate(event.details).unusual


def test_with_severity_fail_the_run_stops_and_the_profile_is_kept_for_a_person_to_adopt(story, run_land):
    run = run_land(story.learned.model_dump_json(), anomalies=Anomalies(severity="fail"))
    assert (run.state, outcomes(run)["content"], len(run.of_kind("content.profiled"))) == ("failed", "failed", 1)


@pytest.mark.parametrize(("severity", "lessons"), [("fail", 0), ("warn", 1)])
def test_a_delivery_that_fails_a_declared_check_is_not_learned(story, run_land, tmp_path, severity, lessons):
    send(tmp_path, story.at, orders(story.at))
    checks = (Check(name="few", expect="quantity < 6", severity=severity),)
    assert len(run_land(story.learned.model_dump_json(), checks=checks).of_kind("content.profiled")) == lessons


@pytest.mark.parametrize(("least", "adopted"), [(1, 5), (1000, 0)])
def test_a_delivery_that_fails_another_control_adopts_no_lasting_change(story, run_land, tmp_path, least, adopted):
    story.deliver(lambda at: in_cents(orders(at)), times=4)
    send(tmp_path, story.at, in_cents(orders(story.at)))
    run = run_land(story.learned.model_dump_json(), completeness=(Completeness(stage="landing", min_rows=least),))
    (event,) = run.of_kind("content.profiled")
    assert len(Lesson.model_validate(event.details).adopts) == adopted


def test_a_damaged_history_is_no_fresh_start_and_does_not_stop_a_feed_that_only_warns(run_land):
    run = run_land('{"lessons": "AAAA"}')
    assert (run.state, outcomes(run)["content"], run.of_kind("content.profiled")) == ("success", "unchecked", [])


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({"anomalies": None}, "not_applicable"),
        ({"anomalies": Anomalies(ignore="Amount")}, "passed"),
        ({"structure": Structure(read_all=False)}, "passed"),
        ({"structure": Structure(read_all=False), "anomalies": Anomalies()}, "warning"),
    ],
)
def test_what_is_not_to_be_read_is_not_judged(feed_check, keys, status):
    assert feed_check(**keys)[1][-1]["controls"]["content"] == status


def test_a_misspelt_name_in_ignore_warns_from_the_first_delivery_and_stops_nothing(feed_check):
    _, slots = feed_check(anomalies=Anomalies(severity="fail", ignore=["amout", "ZIP"]))
    assert [slot["controls"]["content"] for slot in slots] == ["warning"] * 16 + ["failed"]
    assert [finding["message"] for finding in slots[0]["findings"]] == [
        "anomalies.ignore names 'amout', which is no column. Did you mean 'amount'?"
    ]
