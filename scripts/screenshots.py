"""Retakes the manual's pictures from a running demo, once its past month has been run.

python -m scripts.screenshots http://127.0.0.1:8080 PASSWORD
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, FrameLocator, sync_playwright

from tests.support.browser import launch

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SAMPLE = b"claim_id,member,service_date,amount\n1,Ann,2027-01-04,10.50\n2,Bo,2027-01-04,7.25\n"


@contextmanager
def picture(browser: Browser, url: str, token: str, name: str, path: str, height: int) -> Iterator[FrameLocator]:
    """A page of the board inside Airflow's own, which is taken as the block ends."""
    theme = "dark" if name.endswith("dark") else "light"
    with browser.new_context(viewport={"width": 1440, "height": height}, color_scheme=theme, timezone_id="UTC") as own:
        own.add_cookies([{"name": "_token", "value": token, "url": f"{url}/"}])
        page = own.new_page()
        page.goto(f"{url}/plugin/healthcheck/healthcheck/{path}", wait_until="networkidle")
        board = page.frame_locator("iframe")
        board.locator("h1").wait_for()
        yield board
        page.wait_for_timeout(1000)
        page.screenshot(path=IMAGES / f"{name}.png", animations="disabled")


def open_failed_reconciliation(board: FrameLocator) -> None:
    board.get_by_role("button", name="Reconciliation of refunds").first.click()
    board.locator("#card").get_by_text("Next step").wait_for()


def go_to_controls(board: FrameLocator) -> None:
    board.get_by_label("Feed name", exact=True).fill("claims_daily")
    board.get_by_role("button", name="Schedule").click()
    board.get_by_role("button", name="Every weekday at 6:30 AM").click()
    board.get_by_role("button", name="Controls").click()
    board.get_by_label("Sample file").set_input_files({"name": "claims.csv", "mimeType": "text/csv", "buffer": SAMPLE})
    board.get_by_text("filled in the format").wait_for()
    board.get_by_label("Due by", exact=True).fill("10:15")
    board.get_by_label("Grace", exact=True).fill("30m")
    board.locator("h1").click()


PICTURES = {
    "overview-light": ("", 1010, open_failed_reconciliation),
    "overview-dark": ("", 1010, None),
    "feed-dark": ("feeds/payouts", 1360, None),
    "breakers-light": ("breakers", 700, None),
    "scorecard": ("scorecard", 940, None),
    "wizard": ("setup/new", 900, go_to_controls),
}


def main(url: str, password: str) -> None:
    with sync_playwright() as playwright:
        login = {"username": "admin", "password": password}
        token = playwright.request.new_context().post(f"{url}/auth/token", data=login).json()["access_token"]
        browser = launch(playwright)
        for name, (path, height, prepare) in PICTURES.items():
            with picture(browser, url, token, name, path, height) as board:
                if prepare:
                    prepare(board)


if __name__ == "__main__":
    main(*sys.argv[1:])
