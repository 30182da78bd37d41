"""Corrections in a real Airflow: its triggerer looks, and its scheduler runs the tasks again."""

from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.support.browser import open_in_airflow
from tests.support.file_servers import sftp_server
from tests.support.receiver import Receiver

SOURCE = """
import shutil
from pathlib import Path

from airflow.sdk import task

from airflow_provider_healthcheck import Arrival, Feed, feed_dag, land

@task
def load(name, files):
    if name != "resent_remote":
        (shutil.move if name == "resent_moved" else shutil.copy)(files[0], Path("{folder}", "loaded", name))

for name, on_resend in [("by_hand", "alert"), ("by_itself", "rerun"), ("moved", "rerun"), ("remote", "alert")]:
    feed = Feed(
        name=f"resent_{{name}}",
        source=("sftp:///" if name == "remote" else "{folder}/") + name + "_{{{{ ds }}}}.csv",
        conn_id="resent_sftp" if name == "remote" else None,
        schedule="{cron}",
        arrival=Arrival(within="3h", settle="1s", poll_every="1s", on_resend=on_resend),
        schema={{"columns": {{"id": "int"}}}},
        alerts={{"default": "resent_chat"}},
    )
    with feed_dag(feed, is_paused_upon_creation=False):
        load(feed.name, land(feed))
"""
NAMES = ["by_hand", "by_itself", "moved", "remote"]
FIRST, FIXED = "id\n1\n", "id\n1\n2\n"
UNLOADED, HEALTHY = "At Risk: Correction Not Loaded", "Healthy (On Time)"


class Vendor:
    def __init__(self, live, folder, chat):
        self.live, self.folder, self.chat, self.began = live, folder, chat, datetime.now(UTC)

    def send(self, name, text):
        (self.folder / f"{name}_{self.began:%F}.csv").write_text(text)

    def loaded(self, name):
        return (file := self.folder / "loaded" / f"resent_{name}").exists() and file.read_text()

    def look_until(self, name, label, control="arrival"):
        self.live.wait(lambda: self.live.look_at(f"resent_{name}").controls[control].label == label, f"{name}: {label}")

    def wait_for_run(self, name):
        (run,) = self.live.wait(lambda: self.live.runs(f"resent_{name}"), f"a run of {name}")
        return self.live.wait_for_run(f"resent_{name}", run["dag_run_id"])

    def events(self, name, kind):
        return self.live.events(feed=f"resent_{name}", kind=kind)


@pytest.fixture(scope="module")
def vendor(live, tmp_path_factory):
    (folder := tmp_path_factory.mktemp("resent")).joinpath("loaded").mkdir()
    with Receiver() as chat, sftp_server(folder) as sftp:
        vendor = Vendor(live, folder, chat)
        vendor.sftp = sftp
        live.add_connection("resent_sftp", vendor.sftp)
        live.add_connection("resent_chat", {"conn_type": "http", "host": f"http://127.0.0.1:{chat.connection['port']}"})
        for name in NAMES:
            vendor.send(name, FIRST)
        source = SOURCE.format(folder=folder, cron=f"{vendor.began:%M %H} * * *")
        live.deploy("resent", source, *(f"resent_{name}" for name in NAMES))
        for name in NAMES:
            assert vendor.wait_for_run(name) == "success"
            live.wait(lambda name=name: vendor.events(name, "files.checked"), "the record of the files")
        yield vendor


def test_a_person_is_told_once_and_loads_the_correction(live, vendor, new_page):
    vendor.send("by_hand", FIXED)
    vendor.look_until("by_hand", UNLOADED)
    live.wait(lambda: vendor.chat.requests, "the alert")
    assert (vendor.loaded("by_hand"), vendor.wait_for_run("by_hand")) == (FIRST, "success")
    board = open_in_airflow(page := new_page("editor"), live, "feeds/resent_by_hand")
    expect(board.locator("#deliveries")).to_contain_text("Not checked or loaded")
    board.locator("#feed").get_by_role("button", name="Load the correction").click()
    dialog = board.locator("#dialog-load-correction")
    dialog.locator("textarea").fill("The vendor left a row out.")
    dialog.get_by_role("button", name="Load the correction").click()
    live.wait(lambda: vendor.loaded("by_hand") == FIXED, "the load")
    vendor.look_until("by_hand", HEALTHY)
    slot = live.slots("resent_by_hand")[-1]
    found = live.client().get("/healthcheck/api/v1/deliveries/resent_by_hand", params={"slot": slot.slot.at}).json()
    assert [(one["rows"]["passed"], one["is_correction"]) for one in found["deliveries"]] == [(1, False), (2, True)]
    assert [event.actor for event in vendor.events("by_hand", "action.load_correction")] == ["editor"]
    told = [request for request in vendor.chat.requests if "resent_by_hand" in str(request.body)]
    assert (len(told), slot.corrections, page.errors) == (1, 1, [])


def test_rerun_tries_a_bad_correction_once_and_loads_the_next(live, vendor):
    vendor.send("by_itself", "id\nx\n")
    vendor.look_until("by_itself", "At Risk: Failed (Schema)", "schema")
    assert (vendor.wait_for_run("by_itself"), vendor.loaded("by_itself")) == ("failed", FIRST)
    vendor.send("by_itself", FIXED)
    live.wait(lambda: live.look_at("resent_by_itself") and vendor.loaded("by_itself") == FIXED, "the load")
    vendor.look_until("by_itself", HEALTHY)
    assert len(vendor.events("by_itself", "correction.rerun")) == 2


def test_a_feed_that_moves_its_files_stays_quiet(live, vendor):
    (noted,) = live.wait(lambda: live.look_at("resent_moved") and vendor.events("moved", "files.noted"), "the note")
    assert (noted.message, live.slots("resent_moved")[-1].controls["arrival"].label) == ("1 file gone.", HEALTHY)
    assert not [request for request in vendor.chat.requests if "resent_moved" in str(request.body)]


def test_a_look_through_a_connection_fails_on_the_card_and_then_works(live, vendor):
    live.add_connection("resent_sftp", vendor.sftp | {"password": "expired-password"})
    vendor.look_until("remote", "Healthy (On Time, not watched)")
    (failure,) = vendor.events("remote", "watch.failed")
    assert (failure.diagnosis.cause, "expired-password" in failure.model_dump_json()) == ("auth", False)
    live.add_connection("resent_sftp", vendor.sftp)
    vendor.send("remote", FIXED)
    vendor.look_until("remote", UNLOADED)
