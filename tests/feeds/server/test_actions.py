"""Mark as Recovered and Accept schema change."""

import json
import re

import pytest

from airflow_provider_healthcheck import Schema
from airflow_provider_healthcheck.events.results import FoundColumn
from airflow_provider_healthcheck.feeds.state import declared_columns_id
from airflow_provider_healthcheck.formats.drift import compare_columns
from tests.support.board import columns, schema_checked, subject_of
from tests.support.feeds import SLOT, claims, event

DECLARED = claims(schema=Schema(columns={"id": "int"}))
WIDER = columns(id="int", region="string")


def controls(board, day="2027-01-05"):
    return board.get("feeds", day=day)["feeds"][0]["latest"]["controls"]


def test_a_recovery_covers_that_slot_and_control_only_and_keeps_the_name_and_reason(any_board):
    any_board.deploy(claims())
    any_board.at("00:00", "2027-01-06 13:00")
    any_board.deliver(claims(), "12:00", outcome="failed")
    assert any_board.act("feeds/claims/recover", slot=SLOT, control="arrival", reason=" Vendor outage ").is_success
    arrival, structure = controls(any_board)["arrival"], controls(any_board)["structure"]
    assert (arrival["status"], arrival["note"]["actor"], arrival["note"]["reason"]) == (
        "recovered",
        "editor",
        "Vendor outage",
    )
    assert (structure["status"], controls(any_board, "2027-01-06")["arrival"]["status"]) == ("failed", "missing")
    assert any_board.get("feeds/claims")["punctuality"] == {"on_time": 0, "slots": 1}


@pytest.mark.parametrize("action", ["accept", "recover"])
def test_a_result_that_came_after_the_card_was_opened_is_not_agreed_to(board, action):
    def open_card():
        card = board.page("cards/claims/schema", slot=SLOT)
        return json.loads(re.search(rf"data-action=.{action}.[^>]*data-fields='(.*?)'", card)[1])

    board.deploy(DECLARED)
    board.at("00:00", "10:05")
    board.deliver(DECLARED, found=columns(key="int"))
    stale = open_card()
    board.deliver(DECLARED, "10:04", found=columns(other="int"))
    refused = board.act(f"feeds/claims/{action}", **stale)
    assert (refused.status_code, "review the new result" in refused.text) == (409, True)
    assert board.act(f"feeds/claims/{action}", **open_card()).is_success


def test_a_failure_after_a_recovery_shows_again(board):
    board.deploy(claims())
    board.at("00:00", "10:05")
    board.deliver(claims(), outcome="failed")
    board.act("feeds/claims/recover", slot=SLOT, control="structure")
    assert controls(board)["structure"]["status"] == "recovered"
    board.deliver(claims(), "10:10", outcome="failed")
    assert controls(board)["structure"]["status"] == "failed"


@pytest.mark.parametrize(
    ("changes", "status", "said"),
    [
        ({"reason": ""}, 422, "Give a reason"),
        ({"reason": " \n\u200b"}, 422, "Give a reason"),
        ({"reason": "x" * 1001}, 422, "allowed is 1000"),
        ({"reason": "a\0b"}, 422, "NUL"),
        ({"actor": "someone else"}, 422, "no such key"),
        ({"control": "structure"}, 409, "is Pending. Only a control that is At Risk"),
        ({"continue_run": True}, 409, "Only the findings of a failed check can be waived"),
        ({"slot": "2027-01-05T06:30"}, 404, "no slot at 2027-01-05 01:30 EST. Its latest is 2027-01-05 06:30 EST"),
    ],
)
def test_a_recovery_that_makes_no_sense_is_refused_and_logs_nothing(board, changes, status, said):
    board.deploy(claims())
    board.at("00:00", "11:00")
    reply = board.act("feeds/claims/recover", **{"slot": SLOT, "control": "arrival"} | changes)
    assert (reply.status_code, said in reply.text, board.logged("action.recovered")) == (status, True, [])


def test_accepting_moves_the_baseline_and_shows_the_edit_to_make(any_board):
    any_board.deploy(DECLARED)
    any_board.at("00:00", "10:05")
    any_board.deliver(DECLARED, found=WIDER)
    assert "Accept schema change" in any_board.page("cards/claims/schema", slot=SLOT)
    assert (
        "The edit to make: add 'region': 'string'" in any_board.act("feeds/claims/accept", slot=SLOT).json()["message"]
    )
    history = any_board.get("feeds/claims")["schema_history"]
    assert ([column["name"] for column in history["columns"]], history["edits"]) == (
        ["id", "region"],
        ["add 'region': 'string'"],
    )
    assert [
        (entry["kind"], entry["actor"], [c["column"] for c in entry["changes"]]) for entry in history["entries"]
    ] == [
        ("accepted", "editor", ["region"]),
        ("delivered", None, ["region"]),
        ("declared", None, []),
    ]
    assert "Accept schema change" not in any_board.page("cards/claims/schema", slot=SLOT)
    assert any_board.act("feeds/claims/accept", slot=SLOT).status_code == 409


def test_an_accepted_change_holds_until_the_declaration_is_edited(board):
    board.deploy(DECLARED)
    board.at("00:00", "10:05")
    board.deliver(DECLARED, found=WIDER)
    board.act("feeds/claims/accept", slot=SLOT)
    board.deploy(claims(schema=Schema(columns={"id": "string"})))
    board.at("10:06")
    history = board.get("feeds/claims")["schema_history"]
    assert (history["columns"], history["edits"]) == ([{"name": "id", "type": "string"}], [])
    assert history["entries"][0]["changes"] == [{"kind": "retyped", "column": "id", "before": "int", "after": "string"}]


def test_an_old_delivery_is_reviewed_against_todays_baseline(board):
    board.deploy(DECLARED)
    board.at("00:00", "2027-01-06 10:05")
    board.deliver(DECLARED, found=WIDER)
    board.deliver(DECLARED, day="2027-01-06", found=columns(id="int", country="string"))
    board.act("feeds/claims/accept", slot=subject_of(DECLARED, "2027-01-06")["slot"])
    card = board.page("cards/claims/schema", slot=SLOT)
    assert "Removed</b><code>country" in card


def test_a_delivery_that_matches_has_nothing_to_accept(board):
    board.deploy(DECLARED)
    board.at("00:00", "10:05")
    board.report(schema_checked(DECLARED, "10:00", columns(ID="int"), subject_of(DECLARED)))
    reply = board.act("feeds/claims/accept", slot=SLOT)
    assert (reply.status_code, "no change of columns" in reply.text) == (409, True)


def test_a_date_order_is_learnt_once_and_only_a_person_turns_it(board):
    feed = claims(schema=Schema(columns={"paid": "date"}))
    day, month = ([{"name": "paid", "type": "date", "convention": order}] for order in ("day first", "month first"))
    board.deploy(feed)
    board.at("00:00", "10:05")
    for minute, offered in (("10:01", day), ("10:02", month)):
        board.report(
            event("baseline.set", minute, details={"columns": offered, "declared": declared_columns_id(feed.schema)})
        )
    assert board.get("feeds/claims")["schema_history"]["columns"] == day
    before, after = ([FoundColumn(**column) for column in side] for side in (day, month))
    turned = compare_columns(before, after, feed.schema)
    board.report(event("check.finished", "10:03", control="schema", details=turned.model_dump(mode="json")))
    assert "day first → month first" in board.page("cards/claims/schema", slot=SLOT)
    board.act("feeds/claims/accept", slot=SLOT)
    history = board.get("feeds/claims")["schema_history"]
    assert (history["columns"], history["edits"]) == (month, [])
