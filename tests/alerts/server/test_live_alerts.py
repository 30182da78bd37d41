"""Alerts from a real Airflow with two API servers, to a real SMTP server and HTTP receivers."""

import socket
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from airflow_provider_healthcheck.alerts.server.views import find_alerts
from airflow_provider_healthcheck.demo.local_airflow import LOOPBACK, free_port, is_listening
from tests.support.in_process import EXAMPLE_DAGS
from tests.support.receivers import Mailbox, Receiver

DAGS = """
    from airflow.sdk import DAG, task
    from airflow_provider_healthcheck import Alerts, Arrival, Feed, Guardrails, feed_dag, land, protect
    from airflow_provider_healthcheck.notifications import HealthNotifier

    feed = Feed(
        name="alerts_feed", source="{folder}/feed_*.csv", schedule="{cron}", start="{start}",
        arrival=Arrival(within="1h", not_before="1h", settle="0s"),
        alerts=Alerts(default="alerts_hook", structure="email_dataops"),
    )
    with feed_dag(feed):
        land(feed)

    with DAG("alerts_mapped", on_failure_callback=HealthNotifier("alerts_hook")):
        @task
        def fetch(number):
            if number == 1:
                raise ConnectionResetError(104, "Connection reset by peer")

        fetch.expand(number=[0, 1]) >> task(lambda: None, task_id="after")()

    with DAG("alerts_heals") as heals:
        @task
        def wobble(task_reschedule_count):
            if not task_reschedule_count:
                raise ConnectionResetError(104, "Connection reset by peer")

        wobble()
    protect(heals, guardrails=Guardrails(retries=2, every="5s"), alerts=Alerts(default="alerts_hook"))

    with DAG("alerts_trips") as trips:
        @task
        def denied():
            raise PermissionError(13, "Permission denied")

        denied()
    protect(trips, failures=1, alerts=Alerts(default="alerts_hook"))
"""


@pytest.fixture(scope="module")
def world(live, tmp_path_factory):
    with Receiver() as receiver, Mailbox() as mailbox, socket.socket(type=socket.SOCK_DGRAM) as statsd:
        statsd.bind((LOOPBACK, 0))
        statsd.setblocking(False)
        port = start_a_second_api_server(live, statsd.getsockname()[1])
        live.add_connection("alerts_hook", receiver.connection("hook"))
        live.add_connection("teams_dataops", {"conn_type": "teams", "password": receiver.url("teams")})
        for name in ("email_dataops", "smtp_default"):
            live.add_connection(name, mailbox.connection())
        folder, slot = tmp_path_factory.mktemp("feed"), datetime.now(UTC) - timedelta(minutes=2)
        (folder / "feed_1.csv").write_text("id,name\n1,Ann,surplus\n")
        source = DAGS.format(folder=folder, cron=f"{slot.minute} {slot.hour} * * *", start=slot.date())
        live.deploy("alerts", source, "alerts_feed", "alerts_mapped", "alerts_heals", "alerts_trips")
        live.deploy("failure_notifier", (EXAMPLE_DAGS / "failure_notifier.py").read_text(), "failure_notifier")
        live.wait(lambda: is_listening(port), "the second API server")
        runs = {
            name: live.trigger(name) for name in ("alerts_mapped", "alerts_heals", "alerts_trips", "failure_notifier")
        }
        live.set_paused("alerts_feed", False)
        yield SimpleNamespace(receiver=receiver, mailbox=mailbox, statsd=statsd, folder=folder, runs=runs)
        live.stop("second-api-server")
        if "api-server" not in live.processes:
            live.start("api-server")


def start_a_second_api_server(live, statsd_port):
    port = free_port()
    metrics = {"STATSD_ON": "True", "STATSD_HOST": LOOPBACK, "STATSD_PORT": str(statsd_port)}
    settings = {f"AIRFLOW__METRICS__{name}": value for name, value in metrics.items()}
    live.launch("second-api-server", "api-server", "--port", str(port), settings=settings)
    return port


def about(world, dag_id):
    return [body for body in world.receiver.bodies("hook") if body["dag_id"] == dag_id]


def deliveries(live, dag_id):
    with live.session() as session:
        return [delivery for delivery in find_alerts(session, {dag_id}) if delivery.dag_id]


def test_a_bad_delivery_is_emailed_once_and_recovers_when_it_is_corrected(live, world):
    def subjects():
        return [subject for subject in world.mailbox.subjects() if "alerts_feed" in subject]

    live.wait(subjects, "the alert")
    run_id = live.runs("alerts_feed")[0]["dag_run_id"]
    assert live.wait_for_run("alerts_feed", run_id) == "failed"
    (world.folder / "feed_1.csv").write_text("id,name\n1,Ann\n")
    live.clear("alerts_feed", run_id)
    live.wait(lambda: "Recovered: alerts_feed" in subjects(), "the recovery")
    assert subjects() == ["alerts_feed is At Risk: Failed (Validation)", "Recovered: alerts_feed"]
    assert about(world, "alerts_feed") == []


def test_a_dags_notifier_names_the_mapped_task_that_failed_and_its_diagnosis(live, world):
    (alert,) = live.wait(lambda: about(world, "alerts_mapped"), "the alert")
    assert (alert["facts"]["Task"], alert["facts"]["Diagnosis"]) == ("fetch [1]", "transient: connection")
    assert live.client().get(alert["link"]).is_success


def test_the_example_reaches_teams_and_hands_its_text_to_airflows_own_notifier(live, world):
    (card,) = live.wait(lambda: world.receiver.bodies("teams"), "the card")
    assert "blocker: permission" in str(card)
    subject = "failure_notifier failed at extract"
    (mail,) = live.wait(lambda: [m for m in world.mailbox.messages if m["Subject"] == subject], "the mail")
    assert "Diagnosis: blocker: permission" in mail.get_body("html").get_content()


def test_a_retry_that_heals_alerts_nobody(live, world):
    assert live.wait_for_run("alerts_heals", world.runs["alerts_heals"]) == "success"
    live.wait(lambda: live.events(dag_id="alerts_heals", kind="task.failed"), "the failed try to be logged")
    assert deliveries(live, "alerts_heals") == []


def test_a_trip_is_told_once(live, world):
    stopped = "alerts_trips is stopped by its breaker"
    live.wait(lambda: stopped in world.receiver.titles("hook"), "the alert")
    assert world.receiver.titles("hook").count(stopped) == 1


def test_with_the_receiver_down_and_the_sending_server_killed_the_other_sends_it_once(live, world):
    live.wait(lambda: live.api("GET", "/dags/alerts_trips")["is_paused"], "the DAG to be paused")
    before = len(about(world, "alerts_trips"))
    world.receiver.stop()
    live.set_paused("alerts_trips", False)
    live.wait(lambda: live.events(dag_id="alerts_trips", kind="breaker.closed"), "the reset")
    live.trigger("alerts_trips")
    live.wait(lambda: live.events(dag_id="alerts_trips", kind="alert.failed"), "a failed send")
    live.stop("api-server", patience=0)
    world.receiver.start()
    live.wait(lambda: {delivery.state for delivery in deliveries(live, "alerts_trips")} == {"sent"}, "the other server")
    assert [body["title"] for body in about(world, "alerts_trips")[before:]] == [
        "alerts_trips is stopped by its breaker"
    ]
    identifiers = [body["id"] for body in world.receiver.bodies("hook")]
    assert len(identifiers) == len(set(identifiers))


def test_the_monitors_heartbeat_reaches_statsd(live, world):
    def beats():
        with suppress(BlockingIOError):
            while b"healthcheck.monitor.heartbeat:1|c" not in world.statsd.recv(4096):
                pass
            return True

    if "api-server" in live.processes:
        live.stop("api-server")
    assert live.wait(beats, "the heartbeat")
