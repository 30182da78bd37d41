"""A card's next step names only buttons that are on the card, and that can help."""

import html
import json
import re
from pathlib import Path
from typing import NamedTuple

import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG

from airflow_provider_healthcheck import land, verify
from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.events.results import CheckResult, Finding
from airflow_provider_healthcheck.feeds.status.model import Status
from airflow_provider_healthcheck.feeds.status.next_steps import Action
from airflow_provider_healthcheck.formats.drift import compare_columns
from tests.support.board import ROOT, columns
from tests.support.feeds import SLOT, arrived, checked, claims, event, looked
from tests.support.in_process import register_dag
from tests.support.slot_runs import add_run, end_run

FEED = claims(
    schema={"columns": {"id": "int", "note": "string", "amount": "int"}},
    stages={"bronze": {"name": "claims", "conn_id": "warehouse", "whole_table": True}},
    reconciliation=[{"target": "bronze", "sums": ["amount"]}],
)
TASKS = ["download", "land", "load", "verify"]
AS_DECLARED = columns(id="int", note="string", amount="int")
LANDED = [arrived("10:00"), checked("10:00"), checked("10:00", "schema")]
BRONZE = {"stage": "bronze", "source_stage": "landing"}
DENIED = Diagnosis(kind="blocker", cause="permission", advice="Grant the right to list.")
DRIFTS = {
    "MISSING_COLUMN": columns(id="int", amount="int"),
    "NEW_COLUMN": columns(id="int", note="string", amount="int", more="int"),
    "TYPE_CHANGED": columns(id="int", note="int", amount="int"),
    "COLUMN_ORDER": columns(note="string", id="int", amount="int"),
}


def documented_codes():
    """Each code of the reference, with each control that can report it."""
    text = (Path(__file__).parents[3] / "docs/reference/findings.md").read_text()
    for heading, body in re.findall(r"^## (.+?)\n(.*?)(?=^## |\Z)", text, re.M | re.S):
        listed = [code for cell in re.findall(r"^\| (`.*?) \|", body, re.M) for code in re.findall(r"`(\w+)`", cell)]
        for control in heading.lower().split(" and "):
            yield from ((control, code) for code in [*listed, "TOO_MANY_BAD_ROWS", "MORE_FINDINGS"])


class Card(NamedTuple):
    text: str
    step: str
    buttons: dict
    """The address and the fields of each, by its text."""

    @property
    def named(self):
        return Action.named_in(self.step)


class Story:
    """download >> land >> load >> verify"""

    def __init__(self, board):
        with DAG("claims", is_paused_upon_creation=False) as dag:
            download, load = (EmptyOperator(task_id=name) for name in ("download", "load"))
            download >> land(FEED, task_id="land") >> load >> verify(FEED, "bronze", task_id="verify")
        register_dag(dag)
        self.board, self.run = board, None
        board.at("00:00", "10:01")

    def stop_at(self, task, *events, state="failed", now="10:05"):
        after = {"failed": "upstream_failed", "skipped": "skipped"}.get(state)
        states = {task: state} | dict.fromkeys(TASKS[TASKS.index(task) + 1 :], after)
        self.run = self.run or add_run(self.board.session, "claims")
        self.board.session.expire_all()
        end_run(self.board.session, self.run, **states)
        if after is None:
            self.run.state, self.run.end_date = "running", None
        self.board.report(*events)
        self.board.at(now)

    def card(self, control):
        page = self.board.page(f"cards/claims/{control}", slot=SLOT)
        step = re.search(r"Next step</strong>(.*?)</p>", page, re.S)
        found = re.findall(r"""data-url="(.*?)".*?data-fields='(.*?)'.*?>(.*?)</button>""", page, re.S)
        card = Card(
            html.unescape(page),
            html.unescape(step[1]) if step else "",
            {text: (url.removeprefix(f"{ROOT}/api/v1/"), json.loads(fields)) for url, fields, text in found},
        )
        assert card.named <= set(card.buttons), card.step
        return card

    def press(self, control, action, **typed):
        address, fields = self.card(control).buttons[action]
        reply = self.board.act(address, **fields | typed)
        assert reply.is_success, reply.text
        return reply.json()

    @property
    def label(self):
        return self.board.get("feeds")["feeds"][0]["label"]


@pytest.fixture
def story(board):
    return Story(board)


def schema_result(found, at="10:00"):
    result = compare_columns(None, found, FEED.schema.model_copy(update={"on_drift": "fail"}), positional=True)
    return reported(result, at)


def reported(result, at="10:00"):
    task = "land" if result.stage == "landing" else "verify"
    return event("check.finished", at, control=result.control, task_id=task, details=result.model_dump(mode="json"))


def failure(control, code, **more):
    if code in DRIFTS:
        return schema_result(DRIFTS[code])
    where = {"completeness": {"stage": "bronze"}, "reconciliation": BRONZE}.get(control, {})
    if control == "schema":
        where = {"columns": AS_DECLARED, "baseline": AS_DECLARED}
    findings = [Finding(control=control, code=code, message="It is off.")]
    return reported(CheckResult(control=control, outcome="failed", findings=findings, **where | more))


@pytest.mark.parametrize(("control", "code"), list(dict.fromkeys(documented_codes())))
def test_every_finding_names_a_button_that_is_there_and_reruns_the_task_that_can_help(story, control, code):
    task = "land" if control in ("structure", "schema", "content") else "verify"
    before = LANDED if task == "verify" else [arrived("10:00")]
    story.stop_at(task, *before, failure(control, code))
    card = story.card(control)
    assert card.named
    assert (Action.ACCEPT in card.buttons) == (Action.ACCEPT in card.named) == (code in DRIFTS)
    assert (Action.CHECK_AGAIN in card.buttons) == (code != "FILE_CHANGED")

    story.press(control, Action.RECOVER)
    marked = story.card(control)
    assert marked.named == card.named | {Action.CONTINUE}
    assert story.label == f"Healthy (Recovered, {'not loaded' if task == 'land' else 'run stopped'})"

    action = min(card.named)
    first = "land" if code in ("FILE_CHANGED", "TOO_MANY_QUARANTINED") and action != Action.CONTINUE else task
    assert story.press(control, action)["cleared_tasks"] == TASKS[TASKS.index(first) :]
    assert "A check is under way" in story.card(control).text


WAITING, GAVE_UP = looked("06:31", cause="Nothing matches."), looked("10:00", "gave_up", cause="Nothing matches.")
UNREAD = checked("10:00", outcome="unchecked", diagnosis=DENIED)
RESCUED = checked("10:00", "schema", "acceptable_drift")
WIDER = reported(compare_columns(None, DRIFTS["NEW_COLUMN"], FEED.schema))
AGAIN = {Action.CHECK_AGAIN}
RECORD = {"fingerprint": "first", "content": "first", "passed": True, "file_count": 0, "size": 0}
RESENT = {"url": "/in/<b>.csv", "size": 1, "version": "2", "modified": "2027-01-05T15:01:00Z"}
CORRECTED = [
    *LANDED,
    event("files.checked", "10:00", task_id="land", details=RECORD),
    checked("10:01", "reconciliation", subject={"task_id": "verify"}, **BRONZE),
    event("correction.noticed", "10:02", details={"fingerprint": "b", "content": "b", "new": 1, "files": [RESENT]}),
]
SITUATIONS = [
    ("unloaded", "arrival", "verify", "running", CORRECTED, "10:05", {Action.RECOVER}),
    ("pending", "arrival", "land", "deferred", [WAITING], "10:05", set()),
    ("pending", "arrival", "land", "failed", [WAITING], "10:05", AGAIN),
    ("delayed", "arrival", "land", "deferred", [WAITING], "10:20", set()),
    ("delayed", "arrival", "land", "failed", [WAITING], "10:20", AGAIN),
    ("breached", "arrival", "land", "deferred", [WAITING], "11:00", set()),
    ("breached", "arrival", "land", "failed", [WAITING], "11:00", AGAIN),
    ("missing", "arrival", "land", "deferred", [WAITING], "13:00", set()),
    ("missing", "arrival", "land", "failed", [GAVE_UP], "13:00", AGAIN),
    ("missing", "arrival", "land", "skipped", [GAVE_UP], "13:00", AGAIN),
    ("missing", "arrival", "land", "success", [GAVE_UP], "13:00", set()),
    ("missing", "arrival", "download", "skipped", [], "13:00", set()),
    ("unchecked", "arrival", "download", "failed", [], "10:05", AGAIN),
    ("unchecked", "arrival", "land", "failed", [], "10:05", AGAIN),
    ("unchecked", "arrival", "land", "failed", [looked("06:31", "unchecked", diagnosis=DENIED)], "10:05", AGAIN),
    ("unchecked", "structure", "land", "failed", [arrived("10:00"), UNREAD], "10:05", AGAIN),
    ("unchecked", "structure", "land", "up_for_retry", [arrived("10:00"), UNREAD], "10:05", set()),
    ("unchecked", "reconciliation", "load", "failed", LANDED, "10:05", AGAIN),
    ("unchecked", "reconciliation", "load", "skipped", LANDED, "10:05", set()),
    ("failed", "structure", "land", "running", [arrived("10:00"), checked("10:00", outcome="failed")], "10:05", set()),
    ("acceptable_drift", "schema", "load", "running", [*LANDED[:2], RESCUED], "10:05", set()),
    ("acceptable_drift", "schema", "load", "running", [*LANDED[:2], WIDER], "10:05", {Action.ACCEPT}),
    ("warning", "content", "load", "running", [*LANDED, checked("10:00", "content", "warning")], "10:05", set()),
    ("recovered", "arrival", "load", "running", [arrived("11:00"), *LANDED[1:]], "11:05", set()),
    ("on_time", "arrival", "load", "running", LANDED, "10:05", set()),
    ("passed", "structure", "load", "running", LANDED, "10:05", set()),
    ("not_applicable", "completeness", "load", "running", LANDED, "10:05", set()),
]


def test_the_situations_cover_every_status():
    assert {status for status, *_ in SITUATIONS} == set(Status)


@pytest.mark.parametrize(("status", "control", "task", "state", "events", "now", "named"), SITUATIONS)
def test_every_status_names_only_buttons_that_work(story, status, control, task, state, events, now, named):
    story.stop_at(task, *events, state=state, now=now)
    assert story.board.get("feeds/claims")["slots"][0]["controls"][control]["status"] == status
    card = story.card(control)
    assert (card.named, Action.CHECK_AGAIN in card.buttons) == (named, named == AGAIN)
    assert card.step or not Status(status).at_risk
    for action in named:
        cleared = story.press(control, action)["cleared_tasks"]
        assert cleared == (TASKS[TASKS.index(task) :] if action == Action.CHECK_AGAIN else [])


def test_a_correction_is_loaded_once_by_someone_who_may_and_its_stages_are_checked_anew(any_board):
    story, board = Story(any_board), any_board
    story.stop_at("verify", *CORRECTED[:-1], state="success")
    assert board.act("feeds/claims/load-correction", slot=SLOT).status_code == 409
    board.report(CORRECTED[-1])
    assert story.label == "At Risk: Correction Not Loaded"
    assert "/in/&lt;b&gt;.csv" in board.page("feeds/claims")
    assert "Use Load the correction" in board.act("feeds/claims/check-again", slot=SLOT).text
    assert board.act("feeds/claims/load-correction", "viewer", slot=SLOT).status_code == 403
    assert board.act("feeds/claims/load-correction", slot=SLOT, seen="another").status_code == 409
    assert board.request("GET", "api/v1/deliveries/claims", "limited", params={"slot": SLOT}).status_code == 404
    story.press("arrival", Action.RECOVER)
    assert story.press("arrival", Action.LOAD_CORRECTION)["cleared_tasks"] == TASKS[1:]
    assert "still under way" in board.act("feeds/claims/load-correction", slot=SLOT).text
    assert "editor" in (card := story.card("arrival")).text
    assert Action.LOAD_CORRECTION not in card.buttons
    second = event("files.checked", "10:06", task_id="land", details=RECORD | {"fingerprint": "b", "content": "b"})
    board.report(checked("10:06"), checked("10:06", "schema"), second)
    (slot,) = board.get("feeds/claims")["slots"]
    statuses = [slot["controls"][control]["status"] for control in ("arrival", "reconciliation")]
    assert (statuses, slot["corrections"]) == (["on_time", "pending"], 1)


def test_when_the_run_is_gone_the_card_says_how_to_start_one(story):
    story.board.report(arrived("10:00"), checked("10:00", outcome="failed"))
    assert story.card("structure").step == (
        "Ask the sender for a corrected delivery. This slot has no failed task to run again. "
        'To run it, trigger the DAG claims with the conf {"slot": "2027-01-05T06:30:00-05:00"}.'
    )


def test_a_failed_download_is_named_with_its_log_each_time_that_it_fails(any_board):
    story = Story(any_board)
    for now in ("10:05", "10:09"):
        story.stop_at("download", now=now)
        any_board.at(f"{now}:30")
        card = story.card("arrival")
        assert "The task download failed" in card.text
        assert "/runs/run/tasks/download" in card.text
        story.press("arrival", Action.CHECK_AGAIN)
        assert story.label == "Pending"
    assert len(any_board.logged("run.ended")) == 2


def test_a_marked_arrival_is_not_loaded_and_shows_again_when_the_wait_runs_out(story, board):
    story.stop_at("land", WAITING, state="deferred", now="11:00")
    assert "has not been loaded" in story.press("arrival", Action.RECOVER)["message"]
    assert story.label == "Healthy (Recovered, not loaded)"
    assert re.search('<i class="tone-warn healthy" title="[^"]*: Recovered, not loaded">', board.page())
    story.stop_at("land", looked("13:00", "gave_up"), now="13:01")
    assert story.label == "At Risk: Missing"
    story.press("arrival", Action.RECOVER, reason="A holiday")
    card = story.card("arrival")
    assert (story.label, card.named) == ("Healthy (Recovered, not loaded)", AGAIN)
    assert re.search("Agreed with the vendor.*A holiday", card.text, re.S)


def test_accepting_is_healthy_only_once_the_check_has_passed(story):
    story.stop_at("land", *LANDED[:2], schema_result(DRIFTS["MISSING_COLUMN"]))
    assert "was not checked again" in story.press("schema", Action.ACCEPT, check_again=False)["message"]
    assert (story.label, story.card("schema").named) == ("At Risk: Failed (Schema)", AGAIN)
    story.press("schema", Action.CHECK_AGAIN)
    assert story.label == "At Risk: Failed (Schema)"
    story.board.report(checked("10:06", "schema"), checked("10:07", "reconciliation", **BRONZE))
    assert story.label == "Healthy (Recovered)"


@pytest.mark.parametrize("found", [columns(id="int", note="string"), columns(id="int", note="string", amount="string")])
def test_the_loss_of_a_summed_column_cannot_be_accepted(story, found):
    story.stop_at("land", *LANDED[:2], schema_result(found))
    card = story.card("schema")
    assert (card.named, Action.ACCEPT in card.buttons) == (AGAIN, False)
    assert "totals the column 'amount'" in card.step
    assert story.board.act("feeds/claims/accept", slot=SLOT).status_code == 409


def test_a_slot_whose_stages_did_not_fail_is_not_loaded_again(story):
    story.stop_at("verify", *LANDED, checked("10:01", "reconciliation", **BRONZE), state="skipped")
    reply = story.board.act("feeds/claims/check-again", slot=SLOT, load_again=True)
    assert (reply.status_code, "no cause to load it again" in reply.text) == (409, True)


def test_a_run_with_no_rows_to_go_on_with_cannot_be_let_continue(story):
    story.stop_at("land", arrived("10:00"), failure("structure", "FILE_FORMAT", waivable=False))
    assert story.board.act("feeds/claims/recover", slot=SLOT, control="structure", continue_run=True).status_code == 409
    story.press("structure", Action.RECOVER)
    assert set(story.card("structure").buttons) == AGAIN
