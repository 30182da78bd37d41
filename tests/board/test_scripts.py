"""Slow replies, failed requests and the keyboard, in Chromium, on the in-process board."""

import pytest
from airflow.sdk import DAG
from playwright.sync_api import expect

from airflow_provider_healthcheck.demo.local_airflow import wait_for
from tests.board.test_backlogs import outbox
from tests.board.test_breakers import open_breaker
from tests.support.feeds import claims
from tests.support.in_process import register_dag

REFRESH = "async () => (await import(new URL('refresh.js', document.querySelector('[type=module]').src))).refresh()"


@pytest.fixture
def tab(tab, board):
    """The Backlogs page, with two backlogs. It refreshes only when a test or an action asks."""
    board.deploy(claims())
    board.at("04:00")
    board.report(outbox("01:00", 5, "first"), outbox("02:00", 7, "second"))
    tab.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")
    tab.visit("backlogs")
    return tab


def hold_next(tab, pattern):
    """The board answers the next such request at once, but the page gets that only on ``release()``."""
    held = []
    tab.route(pattern, lambda route: held.append((route, tab.ask(route.request))), times=1)

    def wait():
        # Playwright runs the handler only while it is being called.
        wait_for(lambda: tab.evaluate("0") or held, pattern, every=0.01)

    return wait, lambda: held[0][0].fulfill(**held[0][1])


def dismiss_button(tab, documents):
    return tab.get_by_role("row", name=f"{documents} documents").get_by_role("button", name="Dismiss")


def dismiss(tab, documents):
    dismiss_button(tab, documents).click()
    tab.locator("dialog[open]").get_by_label("Reason").fill("Sent by hand")
    tab.locator("dialog[open]").get_by_role("button", name="Dismiss").click()


def test_a_slow_refresh_does_not_undo_a_later_one(tab):
    wait, release = hold_next(tab, "**/backlogs")
    tab.evaluate(f"void (window.slow = ({REFRESH})())")
    wait()
    dismiss(tab, 5)
    expect(tab.get_by_role("cell", name="Sent by hand")).to_be_visible()
    release()
    tab.evaluate("window.slow")
    assert tab.get_by_role("cell", name="Sent by hand").is_visible()


def test_a_late_reply_leaves_the_dialog_of_another_backlog_open(tab):
    wait, release = hold_next(tab, "**/dismiss")
    dismiss(tab, 5)
    wait()
    tab.get_by_role("button", name="Cancel").click()
    dismiss_button(tab, 7).click()
    release()
    expect(tab.locator("#toast")).to_contain_text("5 documents of send: Dismissed")
    expect(tab.locator("dialog[open]")).to_contain_text("7 documents")


def test_the_focus_stays_on_its_own_button_through_a_refresh_and_a_dialog(tab, board):
    for documents, times in ((5, ("05:00", "06:00")), (7, ("07:00", "08:00"))):
        button = dismiss_button(tab, documents)
        button.focus()
        board.at(times[0])
        tab.evaluate(REFRESH)
        expect(button).to_be_focused()
        tab.keyboard.press("Enter")
        board.at(times[1])
        tab.evaluate(REFRESH)
        tab.keyboard.press("Escape")
        expect(button).to_be_focused()


def test_a_dialog_says_when_its_runs_cannot_be_loaded(tab, board):
    register_dag(DAG("payroll"))
    open_breaker(board, "dag", "payroll", "payroll")
    tab.visit("breakers")
    tab.route("**/runs", lambda route: route.fulfill(status=502))
    tab.get_by_role("button", name="Reset breaker").click()
    expect(tab.get_by_text("The missed runs could not be loaded")).to_be_visible()
    expect(tab.locator("dialog[open]").get_by_role("button", name="Reset breaker")).to_be_disabled()
