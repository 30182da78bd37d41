"""One document for one slot, which says what it cannot show."""

import html
import re
from datetime import UTC, datetime
from hashlib import sha256

from airflow_provider_healthcheck import feed_dag, land
from airflow_provider_healthcheck.cli.server.commands import ADMINISTRATOR
from airflow_provider_healthcheck.feeds.server.slots import find_feed
from airflow_provider_healthcheck.reports.server.evidence import gather_evidence
from airflow_provider_healthcheck.server.loop import run_step
from airflow_provider_healthcheck.server.upkeep import clean_log
from tests.cli.server.test_commands import airflow  # noqa: F401
from tests.support import landing
from tests.support.board import subject_of
from tests.support.feeds import SLOT, checked, claims, event, new_york

STAGES = {"bronze": {"name": "claims", "conn_id": "warehouse", "whole_table": True}}
FEED = claims(name="open_claims", schedule="30 6 5 * *", stages=STAGES, reconciliation={"target": "bronze"})


def tell_the_day(board):
    board.deploy(FEED, claims(name="payroll", schedule="30 6 5 * *"))
    board.at("00:00", "10:01")
    board.deliver(FEED)
    subject = subject_of(FEED) | {"task_id": "verify"}
    counts = {"stage": "bronze", "source_stage": "landing", "rows": 93, "source_rows": 100}
    board.report(checked("10:01", "reconciliation", "failed", subject, **counts))
    board.at("10:30")
    board.act("feeds/open_claims/recover", slot=SLOT, control="reconciliation", reason="Seven were <i>tests</i>")


def proof(board, user="admin"):
    return board.get("evidence/open_claims", user, slot=SLOT.isoformat())


def page(board):
    return board.request("GET", "api/v1/evidence.html/open_claims", params={"slot": SLOT.isoformat()}).text


def test_each_delivery_has_its_own_files_and_checks(db, dag_test, tmp_path):
    with feed_dag(feed := landing.claims_feed(tmp_path)) as dag:
        land(feed)
    texts = ["", landing.CLAIMS, landing.CLAIMS + "3,1\n"]
    for text in texts:
        landing.deliver(tmp_path / "claims_20260302.csv", text)
        dag_test(dag, logical_date=landing.SLOT)
    row, now = find_feed(db, ADMINISTRATOR, "claims"), datetime.now(UTC)
    found = gather_evidence(db, ADMINISTRATOR, row, landing.SLOT, made_by="admin", now=now, stale=False)
    assert [one.files[0].sha256 for one in found.deliveries] == [sha256(text.encode()).hexdigest() for text in texts]
    assert [(bool(one.passed_at), one.is_correction) for one in found.deliveries] == [
        (False, False),
        (True, False),
        (True, True),
    ]
    structure = [(one.delivery, one.result.outcome) for one in found.checks if one.result.control == "structure"]
    assert structure == [(1, "failed"), (2, "passed"), (3, "passed")]
    assert (found.score.quality, found.score.corrections, len(found.gaps)) == ("wrong", 1, 2)
    assert "older than its declaration" in found.gaps[0]


def test_it_has_the_counts_and_who_did_what_and_why(board):
    tell_the_day(board)
    [action], shown = proof(board)["actions"], page(board)
    assert (action["actor"], action["message"]) == ("editor", "Seven were <i>tests</i>")
    for text in ("<td>93</td><td>landing, 100 rows: failed</td>", "&lt;i&gt;tests", "The files were not recorded"):
        assert text in shown
    assert re.findall(r"href=|src=|<script|<i>", shown) == []
    assert "api/v1/evidence.html/open_claims?slot=2027-01-05T11%3A30%3A00Z" in board.page("feeds/open_claims")


def test_a_correction_that_was_only_noticed_shows_and_counts(board):
    tell_the_day(board)
    record = {"fingerprint": "a", "content": "a", "passed": True, "file_count": 0, "size": 0}
    file = {"url": "s3://landing/again.csv", "size": 9, "version": "2", "modified": SLOT, "sha256": "b" * 64}
    change = {"fingerprint": "b", "content": "b", "new": 1, "files": [file]}
    board.report(event("files.checked", "10:00", task_id="land", details=record, **subject_of(FEED)))
    board.report(event("correction.noticed", "10:30", details=change, **subject_of(FEED)))
    assert ("b" * 64 in page(board), "Not every correction" in page(board)) == (True, True)
    figures = board.get("report", feed="open_claims")["total"]["figures"]
    assert (figures["corrections"], figures["not_right_first_time"], figures["on_time"]) == (1, 1, 1)


def test_it_has_the_declaration_of_the_slot_and_of_a_later_rerun(board):
    tell_the_day(board)
    for day, domain in (("06", "Unused"), ("07", "Used")):
        board.deploy(FEED.model_copy(update={"domain": domain})), board.at(f"2027-01-{day} 00:00")
    assert [one["version"] for one in proof(board)["declarations"]] == [1]
    board.report(checked("2027-01-07 09:00", subject=subject_of(FEED)))
    assert [one["declaration"]["domain"] for one in proof(board)["declarations"]] == [None, "Used"]


def test_it_shows_only_what_the_reader_may_read(board):
    tell_the_day(board)
    board.report(event("job.ended", "10:20", message="A secret", **subject_of(FEED) | {"dag_id": "payroll"}))
    assert ("A secret" in str(proof(board)), "A secret" in str(proof(board, "limited"))) == (True, False)
    assert "leaves out 1 event" in proof(board, "limited")["gaps"][0]
    for path, at in [
        ("evidence/payroll", SLOT),
        ("evidence.html/payroll", SLOT),
        ("evidence/open_claims", "2020-01-01"),
    ]:
        assert board.request("GET", f"api/v1/{path}", "limited", params={"slot": str(at)}).status_code == 404


def test_it_says_what_retention_and_clean_took(board, airflow, monkeypatch):  # noqa: F811
    tell_the_day(board)
    board.at("2027-06-01 00:00")
    monkeypatch.setenv("AIRFLOW__HEALTHCHECK__RETENTION", "90d")
    assert run_step("retention", datetime.now(UTC))
    left = proof(board)
    assert ([one["at"] for one in left["checks"]], len(left["actions"])) == ([None, None], 1)
    assert "have passed the retention" in html.unescape(page(board))

    clean_log(board.session, new_york("2027-03-01 00:00"), export=None, actor="admin", now=datetime.now(UTC))
    board.session.commit()
    shown = airflow("evidence", "open_claims", "--slot", "2027-01-05").out
    assert ("deleted with clean" in shown, "Arrival: On time" in shown, "Healthy" in shown) == (True, True, False)


def test_the_command_asks_which_slot_is_meant(board, airflow, tmp_path):  # noqa: F811
    board.deploy(claims(schedule="0 6,7 * * *", arrival={}))
    board.at("00:00", "10:00")
    assert "2 such slots" in airflow("evidence", "claims", "--slot", "2027-01-05").err
    assert [airflow("evidence", "claims", "--slot", slot).code for slot in ("2027-01-04", "soon")] == [2, 2]
    assert airflow("evidence", "claims", "--slot", "2027-01-05T07:00", "--html", str(tmp_path / "a.html")).code == 0
    assert "No delivery has been checked" in (tmp_path / "a.html").read_text()
