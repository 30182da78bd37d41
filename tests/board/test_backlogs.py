import re
from itertools import permutations

import pytest

from airflow_provider_healthcheck.backlogs.model import after_report, reported_backlogs
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.server.upkeep import clean_log, rebuild_projections
from tests.board.test_pages import MARKUP, Page, read
from tests.support.board import subject_of
from tests.support.feeds import checked, claims, event, new_york

NO_FEED = {"feed": None, "slot": None}


def outbox(at, waiting, name="s3://outbox/orders", more=None, **fields):
    details = {"outbox": name, "stored": 9, "acknowledged": 9 - waiting, "rejected": 0, "waiting": waiting}
    oldest = "2027-01-05T06:00:00+00:00" if waiting else None
    return event(
        "delivery.reported", at, task_id="send", details=details | {"oldest": oldest} | (more or {}), **NO_FEED | fields
    )


def triage(at, records, **more):
    counts = {"by_error_code": {"Lambda.FunctionError": records}, "by_diagnosis": {"too_large": records}} | more
    return event(
        "firehose.failures",
        at,
        task_id="t",
        **NO_FEED,
        details={"stream": "logs", "records": records, "undecodable": 0, **counts},
    )


def badge(board):
    found = re.search(r'Backlogs<span class="count[^>]*>(\d+)', board.page())
    return int(found[1]) if found else 0


@pytest.fixture
def board(any_board):
    any_board.deploy(claims())
    any_board.at("04:00")
    return any_board


def test_an_outbox_shows_its_latest_report_whatever_order_they_came_in(board):
    board.report(outbox("02:00", 5, diagnosis=Diagnosis(kind="blocker", cause="auth", advice="Renew the token.")))
    board.report(outbox("01:00", 9))
    assert [event["details"]["waiting"] for event in board.get("backlogs")["outboxes"]] == [5]
    assert re.search("Stopped.*for 3h.*Renew the token", board.page("backlogs"), re.S)
    assert (badge(board), board.get("backlogs", "limited")["outboxes"]) == (1, [])
    board.report(outbox("03:00", 0))
    assert (badge(board), "Drained" in board.page("backlogs")) == (0, True)


def test_a_stuck_outbox_never_ages_off_the_board(board):
    board.report(outbox("01:00", 5, "stuck"), outbox("01:00", 0, "drained"))
    board.at("2027-01-15 00:00")
    assert [event["details"]["outbox"] for event in board.get("backlogs")["outboxes"]] == ["stuck"]


def test_firehose_failures_count_until_they_are_replayed(board):
    board.report(triage("01:00", 12))
    assert (badge(board), "12 × Lambda.FunctionError" in board.page("backlogs")) == (1, True)
    board.report(event("firehose.replayed", "02:00", task_id="r", details={"stream": "logs", "left_out": {}}))
    assert (badge(board), "Replayed" in board.page("backlogs")) == (0, True)
    board.report(triage("03:00", 2))
    assert badge(board) == 1


@pytest.mark.parametrize(
    "rest",
    [{"left_out": {"malformed": 1}}, {"outside_window": 3}, {"refusal": "No writes.", "left_out": {"refused": 12}}],
)
def test_a_replay_that_left_records_behind_still_counts(board, rest):
    board.report(triage("01:00", 12))
    board.report(event("firehose.replayed", "02:00", task_id="r", details={"stream": "logs", "left_out": {}} | rest))
    assert (badge(board), "Not all replayed" in board.page("backlogs")) == (1, True)


def split(at, quarantined, task_id="land", day="2027-01-05", **more):
    details = {"read": 505, "passed": 505 - quarantined, "quarantined": quarantined} | more
    return event("records.split", f"{day} {at}", task_id=task_id, details=details, **subject_of(claims(), day))


def outstanding(board, **query):
    return [(found["kind"], found["count"]) for found in board.get("backlogs", **query)["outstanding"]]


def dismiss(board, user="editor", **query):
    return board.act("backlogs/dismiss", user, ids=[b["id"] for b in board.get("backlogs", **query)["outstanding"]])


def test_a_clean_triage_of_a_later_window_never_hides_failures(board):
    board.report(triage("01:00", 12), triage("02:00", 0))
    board.at("2027-01-13 00:00")
    board.report(triage("2027-01-13 00:00", 0))
    assert (outstanding(board), "No failures" in board.page("backlogs")) == ([("firehose", 12)], False)


def test_what_a_sensor_notices_adds_up_and_a_triage_of_the_same_files_does_not(board):
    board.report(triage("01:00", 12), triage("01:05", 12, only_new=True), triage("02:00", 2, only_new=True))
    board.report(triage("02:05", 2))
    assert "At least 14 records" in read(board, "backlogs").text


def test_a_slot_is_listed_once_with_what_its_resubmission_left_until_that_is_none(board):
    first, left = split("01:00", 5), split("01:05", 2, "mend", location="s3://q/mend.jsonl", reasons=["Line 7: bad."])
    board.report(first, checked("01:00", rows=500, quarantined=5), left, checked("01:05", rows=503, quarantined=2))
    board.report(split("01:00", 0, day="2027-01-06"))
    assert (outstanding(board), badge(board)) == ([("quarantined", 2)], 1)
    assert [report["id"] for report in board.get("backlogs")["quarantines"]] == [left.id]
    said = "Slot of Tue 5 Jan.*2 rows of 505 read; 503 passed Outstanding for .*"
    said += "s3://q/mend.jsonl Why Line 7: bad. Next step Mend them"
    assert re.search(said, read(board, "backlogs").text)
    board.report(split("02:00", 0, "mend_more"))
    assert (outstanding(board), "Nothing is outstanding" in board.page("backlogs")) == ([], True)


def test_the_order_in_which_reports_are_collected_changes_no_count():
    for reports in permutations([split("01:00", 5), split("01:05", 2, "mend"), split("01:10", 1, "mend_more")]):
        known = None
        for report in reports:
            known = after_report(known, *reported_backlogs(report), report)
        assert (known.count, known.task_id) == (1, "mend_more")


def test_the_rows_of_a_failed_delivery_are_not_offered_for_resubmission(board):
    board.report(split("01:00", 400, resubmittable=False))
    assert board.get("backlogs")["outstanding"][0]["next_step"].startswith("The delivery failed")


def test_rejected_documents_outlast_a_clean_run_and_a_clearing_of_their_task(board):
    def rejected(at, count, since="first", **fields):
        more = {"rejected": count, "counting_since": since, "rejected_in": "s3://bad/", "reasons": {"HTTP 422": count}}
        return outbox(at, 0, more=more, **fields)

    board.report(rejected("01:00", 1), rejected("01:01", 3), outbox("02:00", 0, run_id="next"))
    board.report(outbox("02:30", 0), rejected("02:31", 2, since="cleared"))
    assert outstanding(board) == [("rejected", 2), ("rejected", 3)]
    assert "s3://bad/ Why 3 × HTTP 422" in read(board, "backlogs").text


def test_an_outbox_whose_retries_are_spent_does_not_say_to_wait(board):
    board.report(outbox("01:00", 5, diagnosis=Diagnosis(kind="transient", cause="timeout", advice="Wait.")))
    [stopped] = board.get("backlogs")["outstanding"]
    assert (stopped["state"], "Wait" in stopped["next_step"]) == ("Stopped", False)
    assert "clear the task send" in stopped["next_step"]


def test_dismissing_takes_the_right_to_edit_and_is_logged_and_a_later_report_shows_again(board):
    board.report(split("01:00", 5, location=MARKUP, reasons=[MARKUP]))
    assert [dismiss(board, user).status_code for user in ("viewer", "limited")] == [403, 404]
    assert ['data-action="dismiss"' in board.page("backlogs", user) for user in ("viewer", "editor")] == [False, True]
    assert "marquee" not in Page(board.page("backlogs")).tags
    ids = [board.get("backlogs")["outstanding"][0]["id"]]
    assert board.act("backlogs/dismiss", ids=ids, reason=" ").status_code == 422
    assert dismiss(board).json()["message"] == "Dismissed 5 rows. Nothing was deleted, loaded or sent."
    [logged] = board.logged("action.backlog_dismissed")
    assert (logged.actor, logged.message, logged.feed) == ("editor", "Agreed with the vendor", "claims")
    assert (badge(board), "Agreed with the vendor editor" in read(board, "backlogs").text) == (0, True)
    assert board.act("backlogs/dismiss", ids=ids).status_code == 409
    board.report(split("05:00", 7))
    assert outstanding(board) == [("quarantined", 7)]


def test_nothing_is_dismissed_if_any_has_changed_since_it_was_listed(board):
    board.report(split("01:00", 5), outbox("01:00", 3))
    ids = [found["id"] for found in board.get("backlogs")["outstanding"]]
    board.report(outbox("02:00", 900))
    reply = board.act("backlogs/dismiss", ids=ids)
    assert (reply.status_code, outstanding(board)) == (409, [("outbox", 900), ("quarantined", 5)])
    assert outstanding(board, kind="quarantined") == outstanding(board, offset=1) == outstanding(board, feed="claims")


def test_cleaning_and_rebuilding_keep_what_is_outstanding_and_bring_back_nothing(board):
    board.report(split("01:00", 5), split("01:05", 2, "mend"), outbox("01:00", 0, more={"rejected": 3}))
    board.report(triage("01:00", 12, only_new=True), triage("02:00", 2, only_new=True))
    board.report(split("01:00", 4, day="2027-01-06"), split("01:05", 0, "mend", day="2027-01-06"))
    board.report(split("01:00", 9, day="2027-01-07"))
    board.at("2027-01-08 00:00")
    ids = [found["id"] for found in board.get("backlogs")["outstanding"] if found["count"] == 9]
    assert board.act("backlogs/dismiss", ids=ids).status_code == 200
    board.at("2027-01-12 12:00")
    before, now = board.get("backlogs")["outstanding"], new_york("2027-01-12 12:00")
    assert [found["count"] for found in before] == [14, 2, 3]
    deleted = clean_log(board.session, new_york("2027-01-11 00:00"), export=None, actor="admin", now=now)
    board.session.commit()
    assert (deleted["records.split"], board.get("backlogs")["outstanding"]) == (3, before)
    rebuild_projections(board.session, now)
    board.session.commit()
    assert board.get("backlogs")["outstanding"] == before


def test_one_teams_replay_does_not_settle_another_teams_stream_of_the_same_name(board):
    failures = triage("01:00", 5)
    replay = event("firehose.replayed", "02:00", **NO_FEED, details={"stream": "logs", "left_out": {}, "team": "b"})
    board.report(failures.model_copy(update={"details": failures.details | {"team": "a"}}), replay)
    assert [stream["replay"] for stream in board.get("backlogs")["streams"]] == [None]
