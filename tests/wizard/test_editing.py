"""The form, drafts, two editors and Restore, in Chromium, on the in-process board."""

import json
import re
from functools import partial

import pytest
from playwright.sync_api import expect

from airflow_provider_healthcheck import Feed, Schema
from tests.wizard.test_publishing import TABLE, post


@pytest.fixture
def tab(tab, board, draft):
    """The feed's settings, at its first version. ``tab.visit()`` signs in afresh and opens them again."""
    post(board, "feeds", feed=draft)
    tab.visit = partial(tab.visit, path="setup/feeds/enrollment")
    tab.visit()
    return tab


def click(tab, name):
    tab.get_by_role("button", name=name).click()


def published(board):
    return json.loads(board.get("setup/feeds/enrollment")["declaration"])


def test_every_version_published_meanwhile_is_shown_and_kept(tab, board, draft):
    tab.get_by_label("Domain").fill("Mine")
    tab.get_by_label("Source system").fill("Acme")
    routed = draft | {"alerts": {"default": "email"}}
    post(board, "feeds", feed=routed, based_on=1)
    post(board, "feeds", feed=routed | {"domain": "Theirs"}, based_on=2)
    click(tab, "Save & Publish")
    for text in ("alerts.default: not set → email", "published version 3", "yours is Mine, and theirs is Theirs"):
        expect(tab.locator("#refusal")).to_contain_text(text)
    post(board, "feeds", feed=routed | {"domain": "Theirs", "timezone": "Asia/Tokyo"}, based_on=3)
    click(tab, "keeping mine")
    expect(tab.locator("#refusal")).to_contain_text("published version 4")
    click(tab, "keeping mine")
    expect(tab.get_by_role("row", name="Version 5")).to_be_visible()
    assert published(board) == routed | {"domain": "Mine", "source_system": "Acme", "timezone": "Asia/Tokyo"}
    expect(tab.locator("#unpublished")).to_be_hidden()


def test_a_draft_says_that_it_is_one_and_ends_with_the_sign_in(tab, board, draft):
    tab.get_by_label("Domain").fill("Mine")
    post(board, "feeds", feed=draft | {"source_system": "Acme"}, based_on=1)
    tab.reload()
    for text in ("is not published", "version 2 has been published since", "domain: not set → Mine"):
        expect(tab.locator("#unpublished")).to_contain_text(text)
    tab.visit()
    expect(tab.get_by_label("Source system")).to_have_value("Acme")
    expect(tab.get_by_label("Domain")).to_have_value("")
    assert tab.evaluate("sessionStorage.length") == 0


def test_restore_fills_in_the_form_after_asking_and_leaves_a_stopped_feed_off(tab, board, draft):
    post(board, "feeds", feed=draft | {"domain": "Later", "active": False}, based_on=1)
    tab.visit()
    click(tab, "Save & Publish")
    expect(tab.get_by_text("Nothing has changed")).to_be_visible()
    tab.get_by_label("Source system").fill("Acme")
    tab.get_by_role("link", name="Restore version 1").click()
    expect(tab.locator("#restoring")).to_contain_text("would replace your draft")
    expect(tab.get_by_label("Source system")).to_have_value("Acme")
    click(tab, "Replace it with version 1")
    expect(tab.locator("#unpublished")).to_contain_text("domain: Later → not set")
    expect(tab.locator("#preview")).to_contain_text("switched off")
    assert len(board.logged("feed.published")) == 2
    click(tab, "Save & Publish")
    expect(tab.get_by_role("row", name="Version 3")).to_contain_text("Restored version 1.")
    assert published(board) == draft | {"active": False}


def test_a_new_feed_starts_in_the_browsers_zone_and_an_error_shows_on_leaving_its_field(tab, root):
    expect(tab.get_by_label("Time zone")).to_have_value("")
    tab.visit(path="setup/new")
    zone = tab.get_by_label("Time zone")
    expect(zone).to_have_value("Asia/Tokyo")
    expect(tab.locator("#local-time")).to_contain_text("UTC+09:00")
    expect(tab.locator("#unpublished")).to_be_hidden()
    expect(tab.locator("#problem-name")).to_be_empty()
    tab.get_by_label("Feed name").press("Tab")
    expect(tab.locator("#problem-name")).to_have_text("Fill this in.")
    tab.get_by_label("Source", exact=True).fill(f"{root}/o_YYYYMMDD.csv")
    zone.fill("EST")
    expect(tab.locator("#problem-source")).to_contain_text("Write {{ ds_nodash }}")
    expect(tab.locator("#caution-timezone")).to_contain_text("in summer")
    assert re.fullmatch(
        r"\w+,? \d\d:\d\d in Europe/Paris", tab.locator("[value='Europe/Paris']").get_attribute("label")
    )


def test_a_reconciliation_starts_on_a_stage_and_rules_follow_a_renamed_one(tab, board, draft):
    click(tab, "Controls")
    tab.get_by_label("Check reconciliation").check()
    tab.get_by_label("Stage name").press_sequentially("target")
    expect(tab.get_by_label("Target", exact=True)).to_have_value("target")
    expect(tab.get_by_label("Wait for the load")).to_have_attribute("placeholder", "2h")
    click(tab, "Discard my changes")
    click(tab, "Keep editing")
    expect(tab.get_by_label("Stage name")).to_have_value("target")
    click(tab, "Discard my changes")
    with tab.expect_event("load"):
        click(tab, "Discard the draft")
    assert tab.evaluate("sessionStorage.length") == 0

    rules = {"completeness": [{"stage": "raw2"}], "reconciliation": [{"source": "raw", "target": "raw2"}]}
    post(board, "feeds", feed=draft | rules | {"stages": {"raw": TABLE, "raw2": TABLE}}, based_on=1)
    tab.visit()
    click(tab, "Controls")
    tab.get_by_label("Check completeness").uncheck()
    name = tab.get_by_label("Stage name").last
    for key in ["End", *["Backspace"] * 4, *"gold"]:
        name.press(key)
    tab.get_by_label("Check completeness").check()
    click(tab, "Save & Publish")
    expect(tab.get_by_role("row", name="Version 3")).to_be_visible()
    assert {key: published(board)[key] for key in rules} == json.loads(json.dumps(rules).replace("raw2", "gold"))


def test_the_focus_follows_adding_and_removing_and_errors_use_the_forms_labels(tab):
    click(tab, "Controls")
    tab.get_by_label("Check schema").check()
    for _ in range(2):
        click(tab, "Add column")
        expect(tab.get_by_label("Column name").last).to_be_focused()
    tab.get_by_role("button", name="Remove column").first.click()
    expect(tab.get_by_role("button", name="Add column")).to_be_focused()
    for label, value in {"Due by": "10:00", "Or due within": "1h", "Most files": "two"}.items():
        tab.get_by_label(label).fill(value)
    tab.get_by_label("Most files").blur()
    expect(tab.get_by_text("Give either “Due by” or “Or due within”")).to_be_visible()
    expect(tab.get_by_text("Give a whole number.")).to_be_visible()
    expect(tab.locator("#preview li").first).not_to_contain_text("Due")


def test_a_sample_file_fills_in_the_format_and_columns_and_can_be_undone(tab, board, draft):
    declared = {"id": {"type": "string", "required": True}, "old": {"type": "int"}}
    post(board, "feeds", feed=draft | {"schema": {"columns": declared}}, based_on=1)
    tab.visit()
    click(tab, "Controls")

    def drop(content):
        files = tab.evaluate_handle(
            "text => { const t = new DataTransfer(); t.items.add(new File([text], 'a.csv')); return t }", content
        )
        tab.locator(".sample").dispatch_event("drop", {"dataTransfer": files})

    drop("x" * 5_000_001)
    expect(tab.locator("#sample-outcome")).to_contain_text("It is over 5 MB")
    drop("id,paid\n1,2027-01-04\n")
    click(tab, "Undo")
    expect(tab.get_by_label("Column name").last).to_have_value("old")
    drop("id,paid,other\n1,5,x\n")
    expect(tab.locator("#sample-outcome")).to_contain_text("3 columns")
    drop("id,paid\n1,2027-01-04\n")
    expect(tab.locator("#sample-outcome")).to_contain_text(
        re.compile(r"the format, csv, and 2 columns.*removed: old\.")
    )
    tab.get_by_role("checkbox", name="Required").last.check()
    expect(tab.get_by_role("button", name="Undo")).to_have_count(0)
    tab.get_by_role("checkbox", name="Required").last.uncheck()
    click(tab, "Save & Publish")
    expect(tab.get_by_role("row", name="Version 3")).to_be_visible()
    feed = Feed.model_validate(published(board))
    assert (feed.structure.format, feed.schema) == ("csv", Schema(columns={"id": declared["id"], "paid": "date"}))


def test_renamed_columns_and_margins_are_typed_as_pairs(tab, board, draft):
    rule = {"target": "bronze", "key": ["id"]}
    stages = {"bronze": {"path": draft["source"].replace("e_{{", "bronze_{{")}}
    post(board, "feeds", feed=draft | {"stages": stages, "reconciliation": [rule]}, based_on=1).raise_for_status()
    tab.visit()
    click(tab, "Controls")
    tab.get_by_label("Renamed columns").fill("id=claim, amt = amount")
    tab.get_by_label("Values may be off by").fill("amt=0.01, at=2s")
    click(tab, "Save & Publish")
    expect(tab.get_by_role("row", name="Version 3")).to_be_visible()
    typed = {"renamed": {"id": "claim", "amt": "amount"}, "within": {"amt": "0.01", "at": "2s"}}
    assert published(board)["reconciliation"] == [rule | typed]


def test_the_longest_name_does_not_widen_a_page(tab, board, draft):
    post(board, "feeds", feed=draft | {"name": "n" * 200}).raise_for_status()
    for path in ("setup", f"setup/feeds/{'n' * 200}"):
        tab.visit(path=path)
        expect(tab.get_by_text("n" * 200).first).to_be_visible()
        assert tab.evaluate("document.documentElement.scrollWidth") <= tab.viewport_size["width"]


def test_checks_are_published_from_the_form_and_a_bad_one_is_refused_beside_its_field(tab, board, root):
    tab.locator("#go-2").click()
    for _ in range(3):
        click(tab, "Add check")
    first, second, third = (tab.get_by_role("group", name=f"Check {number}") for number in (1, 2, 3))
    second.get_by_label("Rule").select_option(label="Each key is in a table")
    third.get_by_label("Rule").select_option(label="Each key is in a file")
    for group, name in ((first, "positive"), (second, "member"), (third, "plan")):
        group.get_by_label("Check name").fill(name)
    first.get_by_label("Condition").fill("amount > (select 1 from secrets)")
    first.get_by_label("If it does not hold").select_option(label="Only warn")
    second.get_by_label("Key columns").fill("member_id=id")
    second.get_by_label("Table", exact=True).fill("dim.members")
    second.get_by_label("Connection").select_option("warehouse")
    third.get_by_label("Key columns").fill("plan")
    third.get_by_label("Path").fill(f"{root.parent}/plans.csv")
    click(tab, "Save & Publish")
    expect(first).to_contain_text("It can read no table, file or setting")
    first.get_by_label("Condition").fill("amount > 0")
    expect(third).to_contain_text("outside the places")
    third.get_by_label("Path").fill(f"{root}/plans.csv")
    click(tab, "Save & Publish")
    expect(tab.get_by_role("row", name="Version 2")).to_be_visible()
    members = {"name": "dim.members", "conn_id": "warehouse", "whole_table": True}
    assert published(board)["checks"] == [
        {"name": "positive", "expect": "amount > 0", "severity": "warn"},
        {"name": "member", "columns": {"member_id": "id"}, "references": members},
        {"name": "plan", "columns": {"plan": "plan"}, "references": {"path": f"{root}/plans.csv"}},
    ]


def test_a_check_that_got_no_answer_says_so_until_one_does(tab):
    tab.route("**/setup/check", lambda route: route.fulfill(status=502))
    click(tab, "Next")
    expect(tab.get_by_text("Airflow gave no usable answer")).to_be_visible()
    tab.unroute("**/setup/check")
    tab.get_by_label("Domain").fill("Mine")
    expect(tab.get_by_text("Airflow gave no usable answer")).to_have_count(0)


def test_an_edit_made_after_the_offer_to_merge_is_not_dropped_unasked(tab, board, draft):
    tab.get_by_label("Owner").fill("Me")
    post(board, "feeds", feed=draft | {"domain": "Theirs"}, based_on=1)
    click(tab, "Save & Publish")
    expect(tab.get_by_text("both can be kept")).to_be_visible()
    tab.get_by_label("Domain").fill("Mine")
    click(tab, "Publish with their changes")
    expect(tab.get_by_text("yours is Mine, and theirs is Theirs")).to_be_visible()


def test_what_was_typed_outlasts_trying_another_choice(tab, board, draft):
    click(tab, "Watch a table instead")
    click(tab, "Watch files instead")
    click(tab, "Controls")
    click(tab, "Add check")
    tab.get_by_label("Check name").fill("positive")
    tab.get_by_label("Condition").fill("amount > 0")
    kind = tab.get_by_label("Rule", exact=True)
    kind.select_option("measure")
    for text in ("avg(amount)", ""):
        tab.get_by_label("Measure", exact=True).fill(text)
    tab.reload()
    click(tab, "Controls")
    expect(kind).to_have_value("measure")
    kind.select_option("expect")
    tab.get_by_role("region", name="Structure").get_by_text("More settings").click()
    tab.get_by_label("Delimiter").fill(" ")
    click(tab, "Save & Publish")
    expect(tab.get_by_role("row", name="Version 2")).to_be_visible()
    typed = {"checks": [{"name": "positive", "expect": "amount > 0"}], "structure": {"delimiter": " "}}
    assert published(board) == draft | typed


def test_a_rule_follows_a_stage_that_had_the_default_name(tab, board, draft):
    post(board, "feeds", feed=draft | {"stages": {"target": TABLE}, "reconciliation": [{}]}, based_on=1)
    tab.visit()
    click(tab, "Controls")
    expect(tab.get_by_label("Target", exact=True)).to_have_value("target")
    tab.get_by_label("Stage name").fill("gold")
    expect(tab.get_by_label("Target", exact=True)).to_have_value("gold")
