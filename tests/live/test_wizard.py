"""A data steward sets a feed up in a browser, in a real Airflow."""

import re
import sqlite3
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from airflow_provider_healthcheck import Alerts, Arrival, Completeness, Feed, Reconciliation, Schema, Structure, Table
from airflow_provider_healthcheck.feeds.declarations.yaml_files import read_document
from tests.support.browser import PHONE, browser, new_page, open_in_airflow, serious_axe_findings  # noqa: F401
from tests.support.in_process import EXAMPLE_DAGS
from tests.support.receivers import Mailbox
from tests.support.versions import since_3_4

NAME = "enrollment_daily_v1"
FEEDS = "/healthcheck/api/v1/setup/feeds"
NEW_YORK = ZoneInfo("America/New_York")
YAML = """
name: enrollment_daily_v1
domain: Enrollment
source_system: Acme
source: {inbox}/enrollment_{{{{ slot.format('YYYYMMDD-HHmm') }}}}.csv
schedule: every minute
timezone: America/New_York
arrival: {{within: 1h, grace: 30m, settle: 1s, poll_every: 1s}}
structure: {{format: csv, max_files: 1}}
schema:
  columns:
    member_id: {{type: int, required: true}}
    plan: string
stages:
  bronze: {{name: enrollment, conn_id: wizard_warehouse, date_column: slot_time}}
completeness: [{{min_rows: 2}}]
reconciliation: [{{target: bronze, tolerance: 0.5%}}]
alerts: {{schema: wizard_email}}
"""


def in_python(inbox):
    return Feed(
        name=NAME,
        domain="Enrollment",
        source_system="Acme",
        source=f"{inbox}/enrollment_{{{{ slot.format('YYYYMMDD-HHmm') }}}}.csv",
        schedule="every minute",
        timezone="America/New_York",
        arrival=Arrival(within="1h", grace="30m", settle="1s", poll_every="1s"),
        structure=Structure(format="csv", max_files=1),
        schema=Schema(columns={"member_id": {"type": "int", "required": True}, "plan": "string"}),
        stages={"bronze": Table(name="enrollment", conn_id="wizard_warehouse", date_column="slot_time")},
        completeness=[Completeness(min_rows=2)],
        reconciliation=[Reconciliation(target="bronze", tolerance="0.5%")],
        alerts=Alerts(schema="wizard_email"),
    )


@pytest.fixture(scope="module")
def site(live):
    inbox, warehouse = live.home / "wizard_inbox", live.home / "wizard_warehouse.db"
    inbox.mkdir()
    with sqlite3.connect(warehouse) as database:
        database.execute("CREATE TABLE enrollment (slot_time TEXT)")
    with Mailbox() as mailbox:
        live.add_connection("wizard_warehouse", {"conn_type": "sqlite", "host": str(warehouse)})
        live.add_connection("wizard_email", mailbox.connection())
        yield SimpleNamespace(inbox=inbox, warehouse=warehouse, mailbox=mailbox)


def reload_published(live, *dag_ids):
    """The test Airflow parses a file again only when it changes."""
    live.deploy("published_feeds", (EXAMPLE_DAGS / "published_feeds.py").read_text(), *dag_ids)


def fill(within, **values):
    for label, value in values.items():
        field = within.get_by_label(label.replace("_", " "), exact=True)
        field.select_option(value) if field.evaluate("node => node.tagName") == "SELECT" else field.fill(value)


def click(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def go_on(wizard, step):
    click(wizard, "Next")
    expect(wizard.get_by_role("heading", name=step, exact=True)).to_be_visible()


def fill_controls(wizard):
    def control(name):
        return wizard.get_by_role("region", name=name, exact=True)

    control("Arrival").get_by_text("More settings").click()
    fill(control("Arrival"), Or_due_within="1h", Grace="30m", Settle="1s", Poll_every="1s")
    sample = {"name": "enrollment.csv", "mimeType": "text/csv", "buffer": b"member_id\n7\n"}
    wizard.get_by_label("Sample file").set_input_files(sample)
    expect(wizard.get_by_text("filled in the format, csv, and 1 column.")).to_be_visible()
    fill(control("Structure"), Most_files="1")
    click(wizard, "Add column")
    fill(wizard.get_by_role("group", name="Column 2"), Column_name="plan", Type="string")
    wizard.get_by_role("group", name="Column 1").get_by_label("Required").check()
    click(wizard, "Add stage")
    fill(
        control("Stages"),
        Stage_name="bronze",
        Table="enrollment",
        Connection="wizard_warehouse",
        Date_column="slot_time",
    )
    wizard.get_by_label("Check completeness").check()
    fill(control("Completeness"), Fewest_rows="2")
    wizard.get_by_label("Check reconciliation").check()
    fill(control("Reconciliation"), Tolerance="0.5")
    click(wizard, "Next")
    expect(control("Reconciliation")).to_contain_text("0.5 is ambiguous")
    fill(control("Reconciliation"), Tolerance="0.5%")


def deliver(site, slot, header, row):
    local = slot.astimezone(NEW_YORK)
    with sqlite3.connect(site.warehouse) as database:
        database.executemany("INSERT INTO enrollment VALUES (?)", [(f"{local:%Y-%m-%d %H:%M:%S}",)] * 2)
    (site.inbox / f"enrollment_{local:%Y%m%d-%H%M}.csv").write_text(f"{header}\n1,{row}\n2,{row}\n")


def test_a_feed_goes_from_the_wizard_to_healthy_and_then_drifts(live, site, new_page):  # noqa: F811
    page = new_page()
    wizard = open_in_airflow(page, live, "setup")
    wizard.get_by_role("link", name="New feed").click()
    fill(
        wizard,
        Feed_name=NAME,
        Domain="Enrollment",
        Source_system="Acme",
        Source="/etc/passwd",
        Time_zone="America/New_York",
    )
    click(wizard, "Next")
    expect(wizard.locator("#problem-source")).to_contain_text("outside the places")
    page.reload()
    expect(wizard.get_by_label("Domain")).to_have_value("Enrollment")
    fill(wizard, Source=in_python(site.inbox).source)
    go_on(wizard, "Schedule")
    click(wizard, "Every weekday at 6:30 AM")
    expect(wizard.locator("#preview")).to_contain_text("30 6 * * 1-5")
    wizard.get_by_role("textbox", name="Schedule").fill("every minute")
    go_on(wizard, "Controls")
    fill_controls(wizard)
    go_on(wizard, "Alerts")
    fill(wizard, Schema="wizard_email")
    click(wizard, "Send a test to the schema route")
    expect(wizard.get_by_text("accepted the test")).to_be_visible()
    click(wizard, "Save & Publish")
    expect(wizard.get_by_text("waiting for Airflow to load it")).to_be_visible()

    published = live.client().get(f"/healthcheck/api/v1/setup/feeds/{NAME}").json()["declaration"]
    from_yaml = read_document(YAML.format(inbox=site.inbox).encode(), "feed.yaml").build(Feed)
    assert Feed.model_validate_json(published) == in_python(site.inbox) == from_yaml

    reload_published(live, NAME)
    live.wait(lambda: live.events(feed=NAME, kind="feed.started"), "the feed to be watched")
    calendar = from_yaml.calendar
    first = calendar.after(datetime.now(UTC))
    second = calendar.after(first)
    deliver(site, first, "member_id,plan", "gold")
    deliver(site, second, "member_id,plan,region", "gold,west")
    for slot, label in [(first, "Healthy (Passed)"), (second, "Healthy (Acceptable Drift)")]:
        live.wait(
            lambda at=slot, label=label: any((s.slot.at, s.label) == (at, label) for s in live.slots(NAME)), label
        )
    board = open_in_airflow(page, live, f"feeds/{NAME}")
    expect(board.get_by_text(re.compile("Drift")).first).to_be_visible()
    live.wait(lambda: [subject for subject in site.mailbox.subjects() if "Drift" in subject], "the email")
    live.set_paused(NAME, True)
    assert page.errors == []


def test_changing_the_time_zone_moves_the_next_due_time_and_can_be_undone(live, site, new_page):  # noqa: F811
    feed = {
        "name": "wizard_zones",
        "source": f"{site.inbox}/z_{{{{ ds }}}}.csv",
        "schedule": "every day at 6am",
        "arrival": {"by": "10:15"},
    }
    live.client().post("/healthcheck/api/v1/setup/feeds", json={"feed": feed}).raise_for_status()
    mine, theirs = new_page(), new_page(viewport=PHONE, color_scheme="dark")
    for page in (mine, theirs):
        page.goto(f"{live.url}/healthcheck/setup/feeds/wizard_zones")
        expect(page.locator("#preview")).to_contain_text("10:15 UTC")
    fill(mine, Time_zone="Asia/Tokyo")
    expect(mine.locator("#preview")).to_contain_text("10:15 JST")
    click(mine, re.compile("Alerts"))
    fill(mine, Remind_after="None")
    click(mine, "Save & Publish")
    expect(mine.get_by_role("row", name="Version 2")).to_contain_text("Asia/Tokyo")
    published = live.client().get("/healthcheck/api/v1/setup/feeds/wizard_zones").json()["declaration"]
    assert Feed.model_validate_json(published).alerts.remind_after is None
    reload_published(live, "wizard_zones")

    def next_slot():
        reply = live.client().get("/healthcheck/api/v1/feeds", params={"q": "wizard_zones"}).json()
        # A new feed has none until the monitor's next step.
        slots = filter(None, (found["next_slot"] for found in reply["feeds"]))
        return [datetime.fromisoformat(slot).astimezone(UTC).hour for slot in slots]

    live.wait(lambda: next_slot() == [21], "the new zone to be in force")

    fill(theirs, Domain="<b>Sales</b>")
    click(theirs, "Save & Publish")
    expect(theirs.get_by_role("alert").filter(has_text="admin published version 2")).to_be_visible()
    expect(theirs.get_by_label("Domain")).to_have_value("<b>Sales</b>")
    for step in ("Feed Identity", "Schedule", "Controls", "Alerts"):
        click(theirs, re.compile(step))
        assert serious_axe_findings(theirs) == []
        assert theirs.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]

    click(theirs, "Publish with their changes")
    expect(theirs.get_by_role("row", name="Version 3")).to_contain_text("<b>Sales</b>")
    merged = Feed.model_validate_json(live.client().get(f"{FEEDS}/wizard_zones").json()["declaration"])
    assert (merged.domain, merged.timezone, merged.alerts.remind_after) == ("<b>Sales</b>", "Asia/Tokyo", None)

    mine.get_by_role("link", name="Restore version 1").click()
    expect(mine.locator("#unpublished")).to_contain_text("timezone: Asia/Tokyo → not set")
    click(mine, "Save & Publish")
    expect(mine.get_by_role("row", name="Version 4")).to_contain_text("Restored version 1")
    expect(mine.locator("#preview")).to_contain_text("10:15 UTC")
    assert mine.errors == theirs.errors == []


def daily_at(time):
    return f"{time.minute} {time.hour} * * *"


def publish_waiting(live, site, name, **more):
    """A feed whose one slot fired ten minutes ago. Returns that slot, and the file that it waits for."""
    slot = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=10)
    feed = {
        "name": name,
        "source": f"{site.inbox}/{name[:20]}_{{{{ ds }}}}.csv",
        "schedule": daily_at(slot),
        "start": f"{slot - timedelta(hours=1):%Y-%m-%dT%H:%M}",
        "arrival": {"within": "3h", "settle": "1s", "poll_every": "1s"},
    }
    live.client().post(FEEDS, json={"feed": feed | more}).raise_for_status()
    reload_published(live, name)
    return slot, site.inbox / f"{name[:20]}_{slot:%Y-%m-%d}.csv"


def wait_for_tasks(live, name, *states):
    def found():
        return [task["state"] for run in live.runs(name) for task in live.tasks(name, run["dag_run_id"]).values()]

    live.wait(lambda: sorted(map(str, found())) == sorted(states), f"the tasks of {name} to be {states}")


def wait_for_labels(live, name, *labels):
    live.wait(lambda: tuple(slot.label for slot in live.slots(name)) == labels, f"the slots of {name} to be {labels}")


def wait_for_state(live, name, state):
    live.wait(lambda: live.client().get(f"{FEEDS}/{name}").json()["state"] == state, f"{name} to be {state}")


def test_switching_off_stops_the_wait_and_switching_on_makes_no_past_slot(live, site, new_page):  # noqa: F811
    name = "wizard_switch"
    slot, _ = publish_waiting(live, site, name)
    wait_for_tasks(live, name, "deferred")
    page = new_page()
    page.goto(f"{live.url}/healthcheck/setup/feeds/{name}")
    page.get_by_label("Active").uncheck()
    click(page, "Save & Publish")
    expect(page.get_by_role("row", name="Version 2")).to_be_visible()
    reload_published(live, name)
    wait_for_tasks(live, name, "skipped")
    wait_for_labels(live, name, "Not Applicable")

    moved = slot + timedelta(minutes=5)
    page.get_by_label("Active").check()
    go_on(page, "Schedule")
    page.get_by_role("textbox", name="Schedule").fill(daily_at(moved))
    tomorrow = moved + timedelta(days=1)
    expect(page.locator("#preview li").first).to_contain_text(f"{tomorrow:%Y-%m-%d %H:%M}")
    click(page, "Save & Publish")
    expect(page.get_by_role("row", name="Version 3")).to_be_visible()
    reload_published(live, name)
    wait_for_state(live, name, "watched")
    assert datetime.fromisoformat(live.api("GET", f"/dags/{name}")["next_dagrun_run_after"]) == tomorrow
    assert (len(live.runs(name)), [found.label for found in live.slots(name)]) == (1, ["Not Applicable"])
    assert page.errors == []


def test_a_feed_with_the_longest_names_runs_and_shows_its_short_load(live, site, new_page):  # noqa: F811
    name, stage = "n" * 200, "s" * 200
    table = {"name": "longest", "conn_id": "wizard_warehouse", "date_column": "day"}
    with sqlite3.connect(site.warehouse) as database:
        database.execute("CREATE TABLE longest (day TEXT)")
    slot, file = publish_waiting(live, site, name, stages={stage: table}, reconciliation=[{"target": stage}])

    def load_a_row():
        with sqlite3.connect(site.warehouse) as database:
            database.execute("INSERT INTO longest VALUES (?)", [f"{slot:%Y-%m-%d}"])

    load_a_row()
    file.write_text("id\n1\n2\n")
    wait_for_tasks(live, name, "success", "deferred")
    page = new_page()
    page.goto(f"{live.url}/healthcheck/feeds/{name}")
    page.get_by_role("button").filter(has_text="waits until").click()
    expect(page.get_by_text("had 1 of the 2 rows in landing")).to_be_visible()
    load_a_row()
    wait_for_tasks(live, name, "success", "success")
    wait_for_labels(live, name, "Healthy (Passed)")
    for path in (f"setup/feeds/{name}", "setup"):
        page.goto(f"{live.url}/healthcheck/{path}")
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    expect(page.get_by_role("row", name=name)).to_contain_text("Watched")


def test_a_feed_moves_to_git_while_a_slot_waits(live, site, new_page):  # noqa: F811
    name, folder = "wizard_moved", live.home / "wizard_git"
    _, file = publish_waiting(live, site, name)
    wait_for_tasks(live, name, "deferred")
    folder.mkdir()
    (folder / "moved.yaml").write_text(live.client().get(f"{FEEDS}/{name}/yaml").text + "domain: Git\n")
    loader = f"from airflow_provider_healthcheck import load_feeds\n\ndags = load_feeds({str(folder)!r})\n"
    live.deploy("wizard_git", loader, f"{name}.duplicate")
    page = new_page()
    page.goto(f"{live.url}/healthcheck/setup/feeds/{name}")
    expect(page.locator("#setup-state")).to_contain_text("domain: not set → Git")
    assert live.api("GET", f"/dags/{name}")["relative_fileloc"] == "published_feeds.py"

    click(page, "Move to Git")
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox").fill("It is reviewed in Git now")
    click(dialog, "Move to Git")
    expect(page.locator("#toast")).to_contain_text("no longer published")
    reload_published(live)
    live.deploy("wizard_git", loader, name)
    live.wait(lambda: "Git" in live.client().get(f"{FEEDS}/{name}").json()["declaration"], "the file to take over")
    file.write_text("id\n1\n")
    wait_for_tasks(live, name, "success")
    wait_for_labels(live, name, "Healthy (Passed)")
    assert live.events(feed=name, kind="feed.retired") == []
    page.reload()
    expect(page.locator("#setup-state")).to_contain_text("This feed is declared in code")
    expect(page.get_by_label("Domain")).to_be_disabled()
    assert page.errors == []


@since_3_4("report of a DAG id that two files use")
def test_a_python_dag_that_takes_a_published_feeds_id_is_shown(live, site, new_page):  # noqa: F811
    name = "wizard_clash"
    publish_waiting(live, site, name, start=None)
    wait_for_state(live, name, "watched")
    live.deploy("wizard_rival", f"from airflow.sdk import DAG\n\ndag = DAG({name!r})\n")
    wait_for_state(live, name, "cannot_run")
    page = new_page()
    page.goto(f"{live.url}/healthcheck/setup")
    expect(page.get_by_role("row", name=name)).to_contain_text("Another DAG file makes a DAG with this id")
