"""The content control in a real Airflow: declared checks, other tasks' outcomes, and what a backfill teaches."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from airflow_provider_healthcheck.content.learned.history import Learned
from airflow_provider_healthcheck.feeds.state import learned_key
from tests.support.browser import open_in_airflow
from tests.support.landing import deliver
from tests.support.receiver import Receiver

SOURCE = """
from pathlib import Path

from airflow.sdk import task

from airflow_provider_healthcheck import Alerts, Anomalies, Arrival, Check, Feed, as_check, feed_dag, land


def feed(name, **keys):
    return Feed(
        name=name,
        source="{folder}/" + name + "_{{{{ ds }}}}.csv",
        schedule="{cron}",
        arrival=Arrival(within="3h", settle="0s", poll_every="1s"),
        alerts=Alerts(content="content_channel"),
        **keys,
    )


learning = feed("content_learned", anomalies=Anomalies(severity="fail"))
with feed_dag(learning, is_paused_upon_creation=False):
    land(learning)

ruled = feed("content_ruled", start="{start}", checks=[Check(name="positive", expect="amount > 0")])
with feed_dag(ruled, is_paused_upon_creation=False):

    @task(retries=1, retry_delay=0)
    def flaky(ti=None):
        if ti.try_number == 1:
            raise RuntimeError("Not this time.")

    @task(retries=0)
    def region(name):
        assert name == "east" or Path("{folder}/corrected").exists(), "Ann Lee has no region"

    land(ruled) >> [as_check(flaky(), ruled), as_check(region.expand(name=["east", "west"]), ruled, severity="warn")]
"""
LEARNED, RULED, DAYS_TAUGHT = "content_learned", "content_ruled", 11


class Scene:
    def __init__(self, live, folder, receiver):
        self.live, self.folder, self.receiver = live, folder, receiver
        self.slot = datetime.now(UTC).replace(second=0, microsecond=0)

    def deliver(self, feed, back=0, times=1):
        slot, chance = self.slot - timedelta(days=back), random.Random(back)
        rows = [f"{chance.randrange(10**9)},{times * chance.uniform(5, 90):.2f}" for _ in range(300 + back % 3)]
        draft = self.folder / "draft"
        deliver(draft, "\n".join(["id,amount", *rows, ""]), slot)
        draft.replace(self.folder / f"{feed}_{slot:%F}.csv")

    def content(self, feed, status):
        def look():
            slots = self.live.slots(feed)
            return slots and (content := slots[-1].controls["content"]).status == status and content

        return self.live.wait(look, f"the content of {feed} to be {status}")

    def heard(self, title):
        self.live.wait(lambda: title in [request.body["title"] for request in self.receiver.requests], title)


@pytest.fixture(scope="module")
def scene(live, tmp_path_factory):
    with Receiver() as receiver:
        scene = Scene(live, tmp_path_factory.mktemp("content"), receiver)
        live.add_connection("content_channel", receiver.connection)
        for back in range(1, DAYS_TAUGHT + 1):
            scene.deliver(LEARNED, back)
        scene.deliver(RULED, times=-1)
        source = SOURCE.format(folder=scene.folder, cron=f"{scene.slot:%M %H} * * *", start=scene.slot.isoformat())
        live.deploy("content", source, LEARNED, RULED)
        first, last = (scene.slot - timedelta(days=back) for back in (DAYS_TAUGHT, 1))
        days = {"from_date": first.isoformat(), "to_date": last.isoformat()}
        live.api("POST", "/backfills", json={"dag_id": LEARNED, "max_active_runs": 4, **days})
        yield scene


def test_a_failed_rule_is_put_right_and_other_tasks_then_show_by_name(live, scene):
    (finding,) = scene.content(RULED, "failed").findings
    assert (finding.check, finding.bad_rows) == ("positive", 300)
    run_id = live.runs(RULED)[0]["dag_run_id"]
    assert live.wait_for_run(RULED, run_id) == "failed"

    scene.deliver(RULED)
    again = {"slot": scene.slot.isoformat(), "reason": "It was sent again"}
    live.client().post(f"/healthcheck/api/v1/feeds/{RULED}/check-again", json=again).raise_for_status()
    assert {check.name: check.outcome for check in scene.content(RULED, "warning").checks} == {
        "region [1]": "warning",
        "region [0]": "passed",
        "flaky": "passed",
        "positive": "passed",
        "anomalies": "not_applicable",
    }
    scene.heard(f"{RULED} is Healthy (Warning)")

    (scene.folder / "corrected").touch()
    live.clear(RULED, run_id, "region")
    scene.content(RULED, "recovered")
    scene.heard(f"Recovered: content of {RULED}")
    assert not [event for event in live.events(dag_id=RULED) if "Ann Lee" in event.model_dump_json()]


def test_a_backfill_teaches_a_feed_and_a_person_adopts_its_move_to_cents(live, scene, new_page):
    def handed_to_tasks():
        reply = live.client().get(f"/api/v2/variables/{learned_key(LEARNED)}")
        return reply.is_success and len(Learned.model_validate_json(reply.json()["value"]).lessons)

    live.wait(lambda: handed_to_tasks() == DAYS_TAUGHT, "the backfill")
    scene.deliver(LEARNED, times=100)
    assert "cents" in scene.content(LEARNED, "failed").findings[0].message
    run_id = live.runs(LEARNED)[-1]["dag_run_id"]
    assert live.wait_for_run(LEARNED, run_id) == "failed"

    page = new_page("editor")
    board = open_in_airflow(page, live, f"feeds/{LEARNED}")
    expect(board.locator("#usual .mark")).to_have_count(1)
    board.get_by_role("button", name="This is the new normal").click()
    dialog = board.locator("#dialog-adopt")
    dialog.get_by_role("textbox").fill("The vendor now sends cents")
    dialog.get_by_role("button", name="This is the new normal").click()
    scene.content(LEARNED, "recovered")
    assert (live.wait_for_run(LEARNED, run_id), page.errors) == ("success", [])
