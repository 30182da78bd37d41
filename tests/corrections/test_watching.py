"""Real landings, the server's step and Airflow's own callback rows. The test stands in for the triggerer's loop."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

import pytest
import time_machine
from airflow.models.callback import Callback
from airflow.models.connection import Connection
from airflow.models.crypto import get_fernet
from airflow.models.dag import DagModel
from airflow.models.dagbundle import DagBundleModel
from airflow.models.dagrun import DagRun
from airflow.models.team import Team
from airflow.models.trigger import Trigger
from airflow.providers.standard.operators.empty import EmptyOperator
from cryptography.fernet import Fernet
from sqlalchemy import delete, func, select, update

from airflow_provider_healthcheck import feed_dag, land
from airflow_provider_healthcheck._airflow.testing import run_callbacks
from airflow_provider_healthcheck.alerts.signals import SIGNALS
from airflow_provider_healthcheck.cli.server.commands import ADMINISTRATOR
from airflow_provider_healthcheck.corrections import looks
from airflow_provider_healthcheck.corrections.model import MOST_RERUNS, SlotCorrections
from airflow_provider_healthcheck.corrections.server.views import describe_deliveries
from airflow_provider_healthcheck.dependencies.matching import has_passed
from airflow_provider_healthcheck.events.model import Event
from airflow_provider_healthcheck.events.server.log import reactor_faults, read_events
from airflow_provider_healthcheck.feeds.server.slots import load_slots
from airflow_provider_healthcheck.server.db.tables import alert_table, event_table, look_table, score_table, watch_table
from airflow_provider_healthcheck.server.loop import run_step
from airflow_provider_healthcheck.server.upkeep import rebuild_projections
from airflow_provider_healthcheck.stores.open import LOCAL
from airflow_provider_healthcheck.stores.s3 import S3Store
from tests.support.delta import add, data_file, delta_table, remove
from tests.support.in_process import register_dag
from tests.support.landing import CLAIMS, COLUMNS, ON_TIME, SLOT, claims_feed, deliver
from tests.support.monitor import log_and_react

FIXED = CLAIMS + "3,5.00\n"
UNLOADED, HEALTHY = "At Risk: Correction Not Loaded", "Healthy (On Time)"


class Inbox:
    def __init__(self, session, dag_test, clock, folder):
        self.session, self.dag_test, self.clock, self.folder = session, dag_test, clock, folder

    def send(self, text=CLAIMS, part=""):
        return Path(deliver(self.folder / f"claims_20260302{part}.csv", text, datetime.now(UTC)))

    def declare(self, **keys):
        with feed_dag(feed := claims_feed(self.folder, **keys), is_paused_upon_creation=False) as self.dag:
            land(feed) >> EmptyOperator(task_id="load")
        register_dag(self.dag)
        self.step("declarations")

    def land(self, days=0):
        self.session.rollback()
        return self.dag_test(self.dag, logical_date=SLOT + timedelta(days=days))

    def step(self, name="corrections"):
        self.session.rollback()
        assert run_step(name, datetime.now(UTC))
        assert not reactor_faults(self.session)

    def answer(self):
        for trigger in self.session.scalars(select(Trigger).join(Callback)):
            assert len(json.dumps(trigger.kwargs)) < 45_000
        run_callbacks(self.session, look_table.c.callback_id)

    def look(self, **later):
        """One look, and the comparison that follows if there is no time to settle."""
        self.clock.shift(timedelta(**later or {"minutes": 5}))
        for _ in range(4):
            self.step()
            self.answer()

    def logged(self, *kinds):
        return read_events(self.session, event_table.c.kind.in_(kinds))

    def count(self, table):
        return self.session.scalar(select(func.count()).select_from(table))

    @property
    def news(self):
        return [event.message for event in self.logged("correction.noticed", "files.noted")]

    @property
    def slot(self):
        return load_slots(self.session, [("claims", SLOT)])["claims", SLOT]

    @property
    def arrival(self):
        return self.slot.controls["arrival"]

    @property
    def states(self):
        run = self.session.scalar(select(DagRun).where(DagRun.logical_date == SLOT))
        return {task.state for task in run.get_task_instances(session=self.session)}


@pytest.fixture
def inbox(db, dag_test, tmp_path):
    with time_machine.travel(ON_TIME) as clock:
        yield Inbox(db, dag_test, clock, tmp_path / "in")


def landed(inbox, *parts, **keys):
    files = [inbox.send(f"{CLAIMS}9{part},1\n" if part else CLAIMS, part) for part in parts or [""]]
    inbox.declare(**keys)
    assert inbox.land().state == "success"
    return files


def test_a_correction_shows_alerts_once_and_is_a_delivery_of_its_own(inbox, tmp_path):
    view = {"path": str(tmp_path / "out"), "max_bad": 5}
    inbox.send(CLAIMS + "first,1\n")
    inbox.declare(alerts={"default": "chat"}, schema={"columns": COLUMNS}, error_view=view)
    inbox.land()
    inbox.look()
    assert (inbox.arrival.label, inbox.news, inbox.count(Callback)) == (HEALTHY, [], 0)
    inbox.look(hours=30)
    file = inbox.send(FIXED + "second,1\n")
    inbox.look()
    inbox.send(FIXED + "second,1\n")
    inbox.look()
    assert (inbox.slot.label, inbox.slot.corrections, inbox.news) == (UNLOADED, 1, ["1 file changed."])
    assert (inbox.states, inbox.slot.on_time) == ({"success"}, True)
    (alert,) = inbox.session.scalars(select(alert_table.c.message))
    assert all(words in alert for words in (UNLOADED, file.name, "Load the correction"))
    inbox.land()
    inbox.look()
    told = [text for text in inbox.session.scalars(select(alert_table.c.message)) if "2026-03-02T06" in text]
    assert (inbox.arrival.label, inbox.slot.corrections, told) == (HEALTHY, 1, [alert])
    first, second = describe_deliveries(inbox.session, ADMINISTRATOR, "claims", SLOT, every_file=True).deliveries
    assert [(one.rows.passed, one.is_correction) for one in (first, second)] == [(2, False), (3, True)]
    assert [json.loads(Path(one.quarantine).read_text())["raw"] for one in (first, second)] == ["first,1", "second,1"]
    assert second.arrived_at > first.arrived_at + timedelta(hours=30)
    assert second.files[0].sha256 == sha256(file.read_bytes()).hexdigest()


def test_the_same_bytes_and_files_that_go_are_only_noted(inbox, monkeypatch):
    monkeypatch.setattr(looks, "FILES_IN_A_PART", 5)
    files = landed(inbox, *map(str, range(12)), arrival={"on_resend": "rerun"})
    inbox.send(files[11].read_text(), "11")
    files[9].rename(files[9].with_stem("claims_20260302_loaded"))
    inbox.look()
    files[0].unlink()
    inbox.look()
    for file in inbox.folder.iterdir():
        file.unlink()
    inbox.look()
    inbox.look()
    same = "2 files with the same bytes again."
    assert inbox.news == [same, f"1 file gone, {same}", "12 files gone."]
    assert (inbox.arrival.label, inbox.states) == (HEALTHY, {"success"})
    inbox.send(FIXED, "0")
    inbox.look()
    assert (inbox.arrival.label, inbox.states) == (UNLOADED, {"success"})
    assert "would lose their rows" in inbox.arrival.next_step


def test_a_file_that_is_put_back_needs_no_loading_and_a_mark_covers_one_correction(inbox):
    landed(inbox)
    inbox.send("garbage")
    inbox.look()
    inbox.send()
    inbox.look()
    assert (inbox.arrival.label, inbox.slot.corrections) == (HEALTHY, 0)
    inbox.send(FIXED)
    inbox.look()
    mark = {"kind": "action.recovered", "control": "arrival", "actor": "ana", "message": "Not needed."}
    log_and_react(inbox.session, [Event(at=datetime.now(UTC), feed="claims", slot=SLOT, **mark)])
    assert inbox.arrival.label == "Healthy (Recovered, correction not loaded)"
    inbox.send(FIXED, "_more")
    inbox.look()
    assert (inbox.arrival.label, inbox.news[-1]) == (UNLOADED, "1 file changed, 1 file new.")


def test_rerun_waits_for_the_file_tries_a_bad_one_once_and_stops_in_the_end(inbox):
    landed(inbox, arrival={"on_resend": "rerun"})
    inbox.declare(arrival={"on_resend": "rerun", "settle": "1m"})
    for rows in range(3):
        inbox.send(FIXED * (rows + 1))
        inbox.look()
    assert (inbox.news, inbox.states) == ([], {"success"})
    assert "keep changing" in inbox.arrival.cause
    inbox.send("")
    inbox.look()
    inbox.look(minutes=1)
    assert (inbox.arrival.label, inbox.states) == (UNLOADED, {None})
    inbox.declare(arrival={"on_resend": "rerun"})
    assert inbox.land().state == "failed"
    inbox.look()
    assert (inbox.slot.label, len(inbox.logged("correction.rerun"))) == ("At Risk: Failed (Validation)", 1)
    assert inbox.slot.on_time is True
    for number in range(MOST_RERUNS):
        inbox.send(f"{FIXED}4,{number}\n")
        inbox.look()
        if number < MOST_RERUNS - 1:
            assert (inbox.states, inbox.land().state) == ({None}, "success")
    assert (inbox.states, len(inbox.logged("correction.rerun"))) == ({"success"}, MOST_RERUNS)
    assert "find out what keeps changing it" in inbox.arrival.next_step


def test_a_bad_correction_does_not_make_a_late_slot_breached_again(inbox):
    inbox.clock.shift(timedelta(hours=1))
    landed(inbox)
    inbox.send("")
    assert (inbox.land().state, inbox.arrival.label, inbox.slot.on_time) == ("failed", "Healthy (Recovered)", False)


def test_rerun_waits_for_the_marker(inbox):
    (marker := inbox.folder / "_DONE").parent.mkdir()
    inbox.send()
    deliver(marker, "", datetime.now(UTC))
    inbox.declare(arrival={"on_resend": "rerun", "marker": "_DONE"})
    inbox.land()
    deliver(marker, "", datetime.now(UTC))
    inbox.look()
    assert inbox.news == []
    inbox.send(FIXED)
    inbox.look()
    assert (inbox.arrival.label, inbox.states) == (UNLOADED, {"success"})
    deliver(marker, "", datetime.now(UTC))
    inbox.look()
    assert (inbox.states, len(inbox.logged("correction.noticed"))) == ({None}, 1)


def test_the_file_that_the_latest_replaced_is_no_correction(inbox):
    landed(inbox, "1", "2", arrival={"pick": "latest"})[1].unlink()
    inbox.look()
    assert (inbox.arrival.label, inbox.news) == (HEALTHY, ["1 file gone."])


@pytest.mark.parametrize(("hours", "news"), [(17.45, ["1 file changed."]), (17.55, [])])
def test_a_shared_name_is_watched_until_the_next_window_opens(inbox, hours, news):
    landed(inbox, source=f"{inbox.folder}/claims_20260302.csv")
    inbox.clock.move_to(ON_TIME + timedelta(hours=hours))
    inbox.send(FIXED)
    inbox.look()
    assert (inbox.news, inbox.count(watch_table)) == (news, 0)


def test_a_watch_follows_the_declaration_survives_a_rebuild_and_ends(inbox):
    landed(inbox, arrival={"watch_for": "0s"})
    for keys, watched in [({"source": f"{inbox.folder}/other_{{{{ ds }}}}.csv"}, 0), ({}, 1)]:
        assert inbox.count(watch_table) == 0
        inbox.declare(**keys)
        assert inbox.count(watch_table) == watched
    inbox.send(FIXED)
    inbox.look()
    rebuild_projections(inbox.session, datetime.now(UTC))
    inbox.session.commit()
    inbox.look(days=2)
    assert (inbox.arrival.label, len(inbox.news), inbox.count(watch_table)) == (UNLOADED, 1, 1)
    inbox.look(days=1)
    assert (inbox.arrival.label, inbox.count(watch_table)) == (UNLOADED, 0)


def test_a_look_that_is_overdue_or_fails_shows_until_one_works(inbox, tmp_path):
    landed(inbox)
    for minutes in (5, 11, 5, 120):
        inbox.clock.shift(timedelta(minutes=minutes))
        inbox.step()
        assert inbox.count(Trigger) <= 1
    assert inbox.arrival.label == "Healthy (On Time, not watched)"
    assert "No triggerer has answered" in inbox.arrival.cause
    shutil.move(inbox.folder, tmp_path / "unmounted")
    inbox.look()
    inbox.look()
    assert f"Mount {inbox.folder}/" in inbox.arrival.next_step
    shutil.move(tmp_path / "unmounted", inbox.folder)
    inbox.look()
    kinds = [event.kind for event in inbox.logged("watch.failed", "watch.resumed")]
    assert (inbox.arrival.label, inbox.news, kinds) == (HEALTHY, [], ["watch.failed", "watch.failed", "watch.resumed"])


def test_a_look_that_keeps_failing_is_told_once_however_many_slots_it_blinds(inbox, tmp_path):
    def told():
        return [text for text in inbox.session.scalars(select(alert_table.c.message)) if "not watched" in text]

    landed(inbox, alerts={"default": "chat"})
    deliver(inbox.folder / "claims_20260301.csv"), inbox.land(days=-1)
    shutil.move(inbox.folder, tmp_path / "unmounted")
    inbox.look(), inbox.look(minutes=50)
    assert (inbox.count(watch_table), told()) == (2, [])
    inbox.look(minutes=15), inbox.look()
    (notice,) = told()
    assert f"Mount {inbox.folder}/" in notice


def test_a_delta_table_that_is_only_compacted_has_no_correction(inbox):
    def commit(version, *actions):
        data_file(root / (name := f"part-{version}.parquet"))
        log = root / "_delta_log" / f"{version:020}.json"
        log.write_text("\n".join(map(json.dumps, [add(name, dataChange=version == 2), *actions])))
        inbox.look()

    root = delta_table(inbox.folder / "2026-03-02", [add("part-0.parquet")])
    inbox.declare(source=f"{inbox.folder}/{{{{ ds }}}}/*.parquet")
    assert inbox.land().state == "success"
    commit(1, {"remove": {"path": "part-0.parquet", "dataChange": False}})
    assert (inbox.arrival.label, inbox.news) == (HEALTHY, [])
    commit(2, remove("part-1.parquet"))
    assert (inbox.arrival.label, inbox.news) == (UNLOADED, ["1 file new."])


def test_the_slots_of_a_feed_in_a_bucket_share_one_listing(inbox, s3, connection, monkeypatch):
    connection("aws_default", s3.connection)
    (client := s3.client()).create_bucket(Bucket="corrected")
    inbox.declare(source="s3://corrected/claims/day={{ ds }}/*.csv")
    for days in range(3):
        client.put_object(Bucket="corrected", Key=f"claims/day=2026-03-0{2 + days}/a.csv", Body=CLAIMS)
        inbox.clock.move_to(ON_TIME + timedelta(days=days))
        assert inbox.land(days).state == "success"
    scans, scan = [], S3Store.scan
    monkeypatch.setattr(S3Store, "scan", lambda *arguments: scans.append(arguments[1]) or scan(*arguments))
    inbox.look()
    assert scans == ["s3://corrected/claims/day=2026-03-0"]
    client.put_object(Bucket="corrected", Key="claims/day=2026-03-02/b.csv", Body=FIXED)
    inbox.look()
    assert (inbox.arrival.label, inbox.news) == (UNLOADED, ["1 file new."])


def test_stored_corrections_and_looks_still_open():
    folder = Path(__file__).parents[1] / "stored/version_4"
    lines = [
        line for name in ("deliveries", "corrections") for line in (folder / f"{name}.jsonl").read_text().splitlines()
    ]
    found = SlotCorrections.of(map(Event.model_validate_json, lines))
    assert (found.count, found.reruns, found.fault) == (1, 1, None)
    assert found.changes.describe() == "1 file changed, 1 file gone"
    lost = Event.model_validate_json((folder / "watch_lost.jsonl").read_text())
    other_feed = lost.model_copy(update={"id": "another", "feed": "members"})
    assert len({notice.message.id for event in (lost, other_feed) for notice in SIGNALS[event.kind](event)}) == 1
    assert looks.Look.model_validate_json((folder / "look.json").read_text()).watch.source == "/in/claims_20260302*.csv"


@pytest.mark.parametrize(("owner", "has_key"), [("red", True), ("red", False), ("blue", True)])
def test_a_teams_connection_goes_only_to_its_triggerer_and_never_in_clear(inbox, monkeypatch, request, owner, has_key):
    landed(inbox)
    session = inbox.session
    monkeypatch.setenv("AIRFLOW__CORE__MULTI_TEAM", "True")
    monkeypatch.setenv("AIRFLOW__CORE__FERNET_KEY", Fernet.generate_key().decode() if has_key else "")
    get_fernet.cache_clear(), request.addfinalizer(get_fernet.cache_clear)
    for team in ("red", "blue"):
        session.merge(DagBundleModel(name=team)).teams = [session.merge(Team(name=team))]
    session.flush()
    session.execute(update(DagModel).values(bundle_name="red"))
    session.add(Connection(conn_id=(conn_id := f"{LOCAL}_default"), conn_type="fs", password="s3cr3t", team_name=owner))
    session.commit()
    inbox.clock.shift(timedelta(minutes=5)), inbox.step()
    session.execute(delete(Connection).where(Connection.conn_id == conn_id))
    trigger, callback = session.execute(select(Trigger, Callback).join(Callback)).one()
    assert "s3cr3t" not in f"{trigger.kwargs} {callback.data}"
    assert (trigger.team_name, bool(trigger.kwargs["callback_kwargs"]["connection"])) == ("red", owner == "red")
    inbox.answer(), inbox.step()
    assert ("fernet_key" in inbox.arrival.next_step, inbox.arrival.label == HEALTHY) == (not has_key, has_key)


def test_a_bad_correction_and_then_a_good_one_as_a_mart_the_scorecard_and_a_stranger_see_them(inbox):
    def standing():
        score = inbox.session.execute(select(score_table).where(score_table.c.slot == SLOT)).one()
        return has_passed(claims_feed(inbox.folder), inbox.slot, "landing"), score.arrival, score.corrections

    landed(inbox)
    assert standing() == (True, "on_time", 0)
    inbox.look(hours=30), inbox.send(""), inbox.look()
    assert standing() == (False, "on_time", 1)
    assert inbox.land().state == "failed"
    assert standing() == (False, "on_time", 1)
    inbox.look(), inbox.send(FIXED), inbox.look()
    assert standing() == (False, "on_time", 2)
    for dag_id, sees in [("claims", (2, True)), ("heir", (0, False))]:
        shown = describe_deliveries(inbox.session, SimpleNamespace(dag_ids=[dag_id]), "claims", SLOT, every_file=True)
        assert (len(shown.deliveries), bool(shown.changes)) == sees
    assert inbox.land().state == "success"
    assert standing() == (True, "on_time", 2)
