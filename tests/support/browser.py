"""Chromium, signed in to a real Airflow or to the in-process board."""

from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from tests.support.board import ROOT
from tests.support.programs import require_program

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 120_000
DESKTOP = {"width": 1440, "height": 900}
PHONE = {"width": 375, "height": 740}


def launch(playwright):
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE_MS)
    program = require_program("chromium", "chromium-browser", "google-chrome")
    return playwright.chromium.launch(executable_path=program, args=_QUIET)


def signed_in_page(browser, airflow, user="admin", **options):
    """A page whose ``errors`` collects what its scripts throw and what the content security policy blocks."""
    context = browser.new_context(**{"viewport": DESKTOP} | options)
    context.set_default_timeout(PATIENCE_MS)
    token = airflow.client(user).headers["Authorization"].removeprefix("Bearer ")
    context.add_cookies([{"name": "_token", "value": token, "url": airflow.url + "/"}])
    page = context.new_page()
    page.errors = []
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("console", lambda line: "Content Security Policy" in line.text and page.errors.append(line.text))
    return page


def open_in_airflow(page, airflow, path=""):
    """Open a page of the board inside Airflow's own, as a link in an alert does. Returns its frame."""
    page.goto(f"{airflow.url}/plugin/healthcheck{urlsplit(airflow.url).path}/healthcheck/{path}")
    board = page.frame_locator("iframe")
    # Its buttons show before its scripts have loaded, and a key pressed meanwhile does nothing.
    board.locator("#masthead").wait_for(state="attached")
    frame = page.locator("iframe").element_handle().content_frame()
    # The frame may pass through the first page on its way.
    frame.wait_for_url(lambda url: not path or url != f"{airflow.url}/healthcheck/")
    return board


def serious_axe_findings(page):
    from axe_playwright_python.sync_playwright import Axe

    violations = Axe().run(page).response["violations"]
    serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
    return [
        (violation["id"], node["html"], node["failureSummary"]) for violation in serious for node in violation["nodes"]
    ]


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop on this thread, so it must end before another module's tests start."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = launch(playwright)
        yield chromium
        chromium.close()


@pytest.fixture
def new_page(browser, live):
    """``new_page(user, **options_of_a_browser_context)``"""
    with ExitStack() as stack:

        def open_page(user="admin", **options):
            page = signed_in_page(browser, live, user, **options)
            stack.callback(page.context.close)
            return page

        yield open_page


@pytest.fixture
def tab(browser, board):
    """A page that the in-process board answers. ``tab.visit(path)`` signs in afresh, and ``tab.ask`` gets a reply."""
    login = {}

    def ask(request):
        headers = request.headers | {"cookie": f"_token={login['token']}"}
        reply = board.client.request(request.method, request.url, headers=headers, content=request.post_data_buffer)
        return {"status": reply.status_code, "content_type": reply.headers.get("content-type"), "body": reply.content}

    def visit(path):
        login["token"] = board.token("admin")
        page.goto(f"https://board.test{ROOT}/{path}")

    with browser.new_context(timezone_id="Asia/Tokyo") as context:
        context.set_default_timeout(PATIENCE_MS)
        context.route("**/*", lambda route: route.fulfill(**ask(route.request)))
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.visit, page.ask = visit, ask
        yield page
        context.unroute_all(behavior="ignoreErrors")
    assert errors == []
