"""A period's figures, the slots behind them, their exports, and what they outlive."""

import csv
import html
import io
import re
from datetime import UTC, datetime

import pytest
from airflow.models.dag import DagModel
from airflow.models.dagbundle import DagBundleModel
from airflow.models.team import Team
from airflow.sdk import DAG
from sqlalchemy import delete, update

from airflow_provider_healthcheck.feeds.task.source import declare
from airflow_provider_healthcheck.reports.figures import COUNTED
from airflow_provider_healthcheck.reports.server import scores
from airflow_provider_healthcheck.server.db.tables import score_table
from airflow_provider_healthcheck.server.loop import run_step
from airflow_provider_healthcheck.server.upkeep import clean_log, rebuild_projections
from tests.cli.server.test_commands import airflow  # noqa: F401
from tests.stored.test_stored_formats import migrate
from tests.support.board import ROOT, subject_of
from tests.support.feeds import arrived, checked, claims, looked, new_york
from tests.support.in_process import register_dag

ACME = claims(name="open_claims", source_system="Acme", domain="Claims", schedule="30 6 5-9 1 *")
RIVAL = claims(name="payroll", source_system="=Rival <b>", schedule="30 6 5 1 *")
WEEK = {"start": "2027-01-05", "end": "2027-01-09"}
ACME_FIGURES = {
    "due": 5,
    "on_time": 1,
    "late": 2,
    "missing": 1,
    "not_judged": 1,
    "on_time_percent": 25.0,
    "right_first_time": 2,
    "not_right_first_time": 1,
    "not_checked": 0,
    "right_first_time_percent": 66.6,
    "corrections": 0,
    "put_right": 2,
    "not_put_right": 1,
    "mean_recovery_seconds": 5400,
    "longest_recovery_seconds": 7200,
}


def tell_the_week(board):
    """Acme is on time, an hour late, late after a bad file, missing, and then not looked for."""
    board.deploy(ACME, RIVAL)
    board.at("00:00", "2027-01-10 00:00")
    board.deliver(RIVAL), board.deliver(ACME), board.deliver(ACME, "11:15", "2027-01-06")
    board.deliver(ACME, "11:00", "2027-01-07", outcome="failed"), board.deliver(ACME, "12:15", "2027-01-07")
    board.report(looked("2027-01-09 06:30", "gave_up", subject_of(ACME, "2027-01-08")))


def acme(board):
    return board.get("report", source_system="Acme", **WEEK)["total"]["figures"]


def upgrade(board):
    score_table.drop(board.session.connection())
    migrate(board.session.connection(), after="0006", until="0007"), board.session.commit()


def test_the_figures_of_each_grouping_lead_to_their_slots(any_board):
    tell_the_week(board := any_board)
    card = board.get("report", **WEEK)
    assert [(line["name"], line["figures"]["due"]) for line in card["lines"]] == [("Acme", 5), ("=Rival <b>", 1)]
    assert (card["lines"][0]["figures"], card["total"]["figures"]["due"]) == (ACME_FIGURES, 6)
    assert [line["figures"]["on_time_percent"] for line in card["trend"]] == [100, 0, 0, 0, None]
    for by, names in [("domain", ["Claims", None]), ("feed", ["open_claims", "payroll"]), ("month", ["2027-01"])]:
        assert [line["name"] for line in board.get("report", by=by, month="2027-01")["lines"]] == names
    for figure in ("due", "corrections", *COUNTED):
        assert board.get("report/slots", source_system="Acme", figure=figure, **WEEK)["total"] == ACME_FIGURES[figure]
    later = board.get("report", feed="open_claims", start="2027-01-07", end="2027-01-08")["total"]
    assert (later["figures"]["on_time_percent"], later["previous_on_time_percent"]) == (0, 50)


def test_each_count_on_the_page_opens_as_many_slots(board):
    tell_the_week(board)
    page = board.page("scorecard", by="domain", start="2027-01-05", end="2027-01-06")
    links = set(re.findall(rf'<a href="{ROOT}/(scorecard/slots[^"]*)">(\d+)</a>', page))
    assert any("no_domain" in address for address, _ in links)
    for address, count in links:
        assert f": {count} slot" in board.request("GET", html.unescape(address)).text
    assert "=Rival &lt;b&gt;" in page


def test_a_reader_sees_only_their_own_dags(board):
    tell_the_week(board)
    assert board.get("report", "limited", **WEEK)["total"]["figures"] == ACME_FIGURES
    for path in ("scorecard", "scorecard/slots", "api/v1/report.csv", "api/v1/report/slots", "api/v1/report"):
        assert not re.search("Rival|payroll", board.request("GET", path, "limited").text)
        assert board.request("GET", path, "limited", params={"feed": "payroll"}).status_code == 404


def test_the_csv_keeps_a_name_as_text(board):
    tell_the_week(board)
    rows = list(csv.DictReader(io.StringIO(board.request("GET", "api/v1/report.csv").content.decode("utf-8-sig"))))
    assert [(row["source_system"], row["late"]) for row in rows] == [("Acme", "2"), ("'=Rival <b>", "0")]


def test_a_vendors_page_stands_alone_and_tells_of_nobody_else(board):
    tell_the_week(board)
    board.act("feeds/open_claims/recover", slot=new_york("2027-01-08 06:30"), control="arrival")
    page = board.request("GET", "api/v1/report.html", params={"source_system": "Acme"}).text
    assert ("25%" in page, "Late by 1h" in page, "No: x" in page) == (True, True, True)
    assert re.findall(r"Rival|payroll|s3:|href=|src=|url\(|editor|Agreed|Claims|airflow", page) == []
    assert board.request("GET", "api/v1/report.html").status_code == 409


def test_a_feed_that_changes_hands_leaves_its_past_with_the_earlier_vendor(board):
    for day, sender in [("05", None), ("06", "Old"), ("07", "New")]:
        board.deploy(feed := claims(source_system=sender))
        board.at(f"2027-01-{day} 00:00", f"2027-01-{day} 10:00")
        board.deliver(feed, day=f"2027-01-{day}")
    assert {line["name"]: line["figures"]["due"] for line in board.get("report")["lines"]} == {"Old": 1, "New": 2}
    assert board.request("GET", "api/v1/report.html", params={"feed": "claims"}).status_code == 409


@pytest.mark.parametrize(
    "query",
    [
        {"start": "2027-01-06", "end": "2027-01-05"},
        {"month": "2027-13"},
        {"month": "2027-01", "start": "2027-01-01"},
        {"start": "0001-01-01"},
        {"by": "vendor"},
        {"vendor": "Acme"},
    ],
)
def test_a_wrong_question_is_refused(board, query):
    for path in ("report", "report.csv", "report.html"):
        assert board.request("GET", f"api/v1/{path}", params=query).status_code == 422


def test_slots_from_before_the_upgrade_are_counted_by_the_loop(board, monkeypatch):
    tell_the_week(board), upgrade(board)
    assert (board.get("report")["uncounted"], acme(board)["due"]) == (6, 0)
    assert "leave out 6 of them" in board.page("scorecard")
    monkeypatch.setattr(scores, "BATCH", 1)
    for left in (1, 0):
        assert run_step("scores", datetime.now(UTC))
        assert board.get("report")["uncounted"] == left
    assert acme(board) == ACME_FIGURES


@pytest.mark.parametrize("tidying", ["retention", "clean", "clean just after an upgrade"])
def test_the_figures_outlive_the_log_and_a_rebuild(board, monkeypatch, tidying):
    tell_the_week(board)
    board.at("2027-06-01 00:00")
    now = datetime.now(UTC)
    if "upgrade" in tidying:
        upgrade(board)
    if tidying == "retention":
        monkeypatch.setenv("AIRFLOW__HEALTHCHECK__RETENTION", "90d")
        assert run_step("retention", now)
    else:
        clean_log(board.session, new_york("2027-03-01 00:00"), export=None, actor="admin", now=now)
    board.session.commit()
    assert not [event for event in board.logged("check.finished") if event.feed == ACME.name]
    assert acme(board) == ACME_FIGURES
    rebuild_projections(board.session, now), board.session.commit()
    assert acme(board) == ACME_FIGURES

    # Running old slots again neither hides the bad file, nor makes a punctual delivery late.
    for day in ("2027-01-05", "2027-01-07"):
        subject = subject_of(ACME, day)
        board.report(arrived("2027-06-01 00:00", subject=subject), checked("2027-06-01 00:00", subject=subject))
    assert acme(board) == ACME_FIGURES


def test_a_rebuild_makes_lost_scores_again(any_board):
    tell_the_week(any_board)
    any_board.session.execute(delete(score_table))
    rebuild_projections(any_board.session, datetime.now(UTC)), any_board.session.commit()
    assert acme(any_board) == ACME_FIGURES


def test_the_command_prints_and_writes_it(board, airflow, tmp_path):  # noqa: F811
    tell_the_week(board)
    shown = airflow("report", "--month", "2027-01")
    assert shown.code == 0
    assert re.search(r"Acme +5 +1 +2 +1 +1 +25% +– +2 of 3 +0 +0 +1h 30m +1", shown.out)
    files = ("--csv", str(tmp_path / "a.csv"), "--html", str(tmp_path / "a.html"))
    assert airflow("report", "--source-system", "Acme", *files, "--json").json()["total"]["figures"] == ACME_FIGURES
    assert ('"Acme"' in (tmp_path / "a.csv").read_text(), "25%" in (tmp_path / "a.html").read_text()) == (True, True)
    assert "Late by 1h" in airflow("report", "--slots", "late").out
    for wrong in (("--feed", "open_claims", *files), ("--slots", "lat"), ("--end", "soon"), ("--feed", "nope")):
        assert airflow("report", *wrong).code == 2
    board.stop_monitor()
    assert airflow("report").code == 1


def test_a_feeds_page_gives_the_scorecards_rate(any_board):
    tell_the_week(any_board)
    assert any_board.get("feeds/open_claims")["punctuality"] == {"on_time": 1, "slots": 4}


@pytest.mark.parametrize(("heir", "due"), [("red", 1), ("blue", 0)])
def test_a_name_keeps_its_scores_only_within_its_team(any_board, monkeypatch, heir, due):
    def deploy(dag_id, team):
        declare(dag := DAG(dag_id, is_paused_upon_creation=False), claims()), register_dag(dag)
        board.session.merge(DagBundleModel(name=team)).teams = [board.session.merge(Team(name=team))]
        board.session.flush(), board.session.execute(update(DagModel).values(bundle_name=team)), board.session.commit()

    board = any_board
    monkeypatch.setenv("AIRFLOW__CORE__MULTI_TEAM", "True")
    deploy("claims", "red"), board.at("00:00", "10:00"), board.deliver(claims())
    board.session.execute(delete(DagModel)), board.session.commit()
    deploy("claims_2", heir), board.at("12:00")
    rebuild_projections(board.session, new_york("12:01")), board.session.commit()
    page = board.get("feeds/claims")
    assert (page["feed"]["dag_id"], page["punctuality"]["slots"]) == ("claims_2", due)
    assert board.get("report")["total"]["figures"]["on_time"] == due
