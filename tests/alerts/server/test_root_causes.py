"""Failed runs, breakers, outboxes and streams, and the consequences that they hold back."""

from uuid import uuid4

import pytest
from airflow.api.common.delete_dag import delete_dag
from airflow.models.dag import DagTag
from sqlalchemy import insert

from airflow_provider_healthcheck import Alerts
from airflow_provider_healthcheck.breakers.model import BreakerSettings, Protection, routing_of
from airflow_provider_healthcheck.breakers.rules import TOO_OLD
from airflow_provider_healthcheck.breakers.server.reset import reset_breaker
from airflow_provider_healthcheck.errors.diagnosis import Cause
from tests.support.alerting import AUTH, BUG, OUTAGE, breaker, dag_event, task_failed
from tests.support.feeds import arrived, checked, claims, looked, new_york

OPS = Alerts(default="ops")
FIFTY = [f"feed_{number:02}" for number in range(50)]
FAILED, STOPPED = "claims failed at load", "claims is stopped by its breaker"
BLOCKED = "Connection lake is blocked by its breaker"


@pytest.fixture
def fifty(desk):
    desk.deploy(*(claims(name=name, conn_id="lake", alerts=OPS) for name in FIFTY))
    return desk


def blind(at, name):
    return looked(at, "unchecked", {"feed": name, "connection": "lake"}, diagnosis=AUTH)


def all_delivered(at):
    return [e for name in FIFTY for e in (arrived("10:00", at, {"feed": name}), checked(at, subject={"feed": name}))]


def test_fifty_feeds_that_meet_one_dead_connection_make_one_message_and_one_recovery(fifty):
    fifty.tell(*(blind("06:31", name) for name in FIFTY[:40]))
    fifty.tell(*(blind("06:40", name) for name in FIFTY[40:]))
    assert fifty.heard() == ["Connection lake is failing"]
    assert fifty.last()["facts"]["Affected"].startswith("40 in all: feed_00, ")
    fifty.tell(*all_delivered("10:10"))
    assert fifty.heard() == ["Connection lake is failing", "Recovered: connection lake"]


def test_fifty_feeds_held_by_a_connections_breaker_make_one_message(fifty):
    routes = {"alerts": [{"default": "ops"}] * 50}
    fifty.report(blind("06:31", FIFTY[0]))
    fifty.tell(breaker("opened", "06:31:05", "connection:lake", routes, diagnosis=AUTH))
    fifty.at("10:45", "12:15")
    assert fifty.heard() == [BLOCKED, f"Reminder: {BLOCKED}"]
    assert fifty.last()["facts"]["Affected"].startswith("50 in all")
    fifty.report(breaker("closed", "12:30", "connection:lake"))
    fifty.tell(*all_delivered("12:31"))
    fifty.at("13:00")
    assert fifty.heard()[2:] == ["Recovered: connection lake"]


def test_a_feed_that_was_seen_to_be_absent_is_not_blamed_on_a_breaker(desk):
    desk.deploy(claims(conn_id="lake", alerts=OPS))
    desk.run("running")
    desk.tell(looked("10:00"), breaker("opened", "10:40", "connection:lake"))
    desk.at("12:15")
    assert desk.heard() == [BLOCKED, "claims is At Risk: Missing"]


def test_a_failure_holds_back_the_missed_deadline_and_the_reminder_says_so(any_desk):
    desk = any_desk
    desk.deploy(claims(alerts=OPS))
    desk.tell(task_failed("09:00"), dag_event("run.failed", "09:00:05", run_id="run", diagnosis=BUG))
    desk.at("10:45", "12:15", "13:05")
    assert desk.heard() == [FAILED, f"Reminder: {FAILED}"]
    assert desk.last()["facts"]["Held back, as this explains it"] == "claims is At Risk: Missing"


def test_a_timely_rerun_cancels_the_deadline(any_desk):
    desk = any_desk
    desk.deploy(claims(alerts=OPS))
    desk.tell(task_failed("09:00"))
    desk.report(arrived("09:30"), checked("09:31"))
    desk.run("success")
    desk.at("09:32", "12:15", "20:00")
    assert desk.heard() == [FAILED, "Recovered: DAG claims"]


def test_a_feed_and_its_dag_recover_under_titles_that_tell_them_apart(desk):
    desk.deploy(claims(alerts=OPS))
    desk.run("running", "waiting")
    desk.report(looked("12:14", subject={"run_id": "waiting"}))
    desk.at("12:15")
    desk.tell(task_failed("12:20"))
    desk.report(arrived("12:30"), checked("12:31"))
    desk.run("success")
    desk.at("12:32", "12:40")
    assert desk.heard()[:2] == ["claims is At Risk: Missing", FAILED]
    assert sorted(desk.heard()[2:]) == ["Recovered: DAG claims", "Recovered: claims"]


def test_a_consequence_that_outlasts_its_cause_speaks_for_itself(desk):
    desk.deploy(claims(alerts=OPS))
    desk.tell(breaker("opened", "09:00"))
    desk.at("12:15")
    desk.tell(breaker("closed", "12:20", actor="admin", message="Fixed the key."))
    assert desk.heard() == [STOPPED, "Recovered: DAG claims"]
    assert "admin: Fixed the key." in desk.last()["facts"]["Now"]
    desk.at("12:40")
    assert desk.heard()[2:] == ["claims is At Risk: Missing"]


def test_a_consequence_waits_no_longer_once_a_task_has_seen_it_absent(desk):
    desk.deploy(claims(alerts=OPS))
    desk.run("running")
    desk.tell(breaker("opened", "09:00"))
    desk.at("12:15")
    desk.tell(breaker("closed", "12:20"))
    desk.at("12:22")
    assert desk.heard()[2:] == []
    desk.report(looked("12:23"))
    desk.at("12:24")
    assert desk.heard()[2:] == ["claims is At Risk: Missing"]


def test_a_channel_that_was_not_told_of_the_cause_hears_it_in_place_of_the_consequence(desk):
    desk.deploy(claims(alerts=Alerts(default="ops", breaker="pager")))
    desk.tell(breaker("opened", "09:00", details={"alerts": {"default": "ops", "breaker": "pager"}}))
    desk.at("10:45", "12:15")
    assert (desk.heard("pager"), desk.heard("ops")) == ([STOPPED], [STOPPED])


def test_every_trip_sends_one_alert_with_the_cause_the_evidence_and_how_to_resume(desk):
    desk.deploy()
    for hour in ("06", "07"):
        desk.tell(task_failed(f"{hour}:00", AUTH, f"run{hour}"))
    desk.tell(breaker("opened", "07:01", diagnosis=AUTH, message="2 runs failed on a blocker."))
    facts = desk.last()["facts"]
    assert (facts["Diagnosis"], facts["Found"]) == ("blocker: auth", "2 runs failed on a blocker.")
    assert facts["Next step"].startswith("Renew the credentials. When the cause is fixed, unpause the DAG")
    desk.tell(breaker("closed", "08:00"))
    desk.tell(breaker("opened", "08:30"))
    assert desk.heard() == [FAILED, STOPPED, STOPPED]


def test_a_dag_that_fails_all_night_is_one_thread(desk):
    desk.deploy()
    for hour in range(6, 10):
        desk.tell(task_failed(f"{hour:02}:00", run_id=f"run{hour}"))
    desk.at("10:05")
    desk.run("success", "run10")
    desk.at("10:06")
    assert desk.heard() == [FAILED, f"Reminder: {FAILED}", "Recovered: DAG claims"]
    assert desk.last()["facts"]["Count"].startswith("4 ")


@pytest.mark.parametrize("run_first", [True, False])
def test_a_run_that_failed_on_a_finding_is_told_once_on_the_controls_route(desk, run_first):
    desk.deploy(claims(alerts=Alerts(default="ops", structure="stewards")))
    finding = [arrived("10:00"), checked("10:01", outcome="failed"), task_failed("10:01", task_id="land")]
    run = [dag_event("run.failed", "10:01:02", run_id="run", diagnosis=BUG)]
    for events in (run, finding) if run_first else (finding, run):
        desk.report(*events)
    desk.send(after=60)
    assert (desk.heard("ops"), desk.heard("stewards")) == ([], ["claims is At Risk: Failed (Validation)"])


@pytest.mark.parametrize("run_first", [True, False])
def test_a_failed_task_and_its_failed_run_are_one_message(desk, run_first):
    desk.deploy()
    events = [
        dag_event("run.failed", "09:00:02", run_id="run", diagnosis=AUTH),
        task_failed("09:00", AUTH, connection="lake"),
    ]
    for event in events if run_first else reversed(events):
        desk.report(event)
    desk.send(after=60)
    assert desk.heard() == [FAILED]


def test_a_try_that_will_be_retried_and_a_backfill_alert_nobody(desk):
    desk.deploy()
    desk.run("failed", "old", run_type="backfill")
    desk.tell(task_failed("09:00", OUTAGE, details={"final": False}), task_failed("09:01", run_id="old"))
    assert desk.deliveries() == []


@pytest.mark.parametrize("asked", [True, False])
def test_error_text_stays_out_unless_asked_for(desk, asked):
    desk.deploy()
    desk.tell(
        task_failed("09:00", error="KeyError: ***", details={"alerts": {"default": "ops", "include_error": asked}})
    )
    assert ("KeyError" in str(desk.last())) is asked


def test_a_stopped_delivery_alerts_once_and_recovers_when_its_outbox_is_drained(desk):
    def reported(at, waiting, rejected=0, **fields):
        details = {"outbox": "s3://out", "waiting": waiting, "rejected": rejected}
        return dag_event("delivery.reported", at, details, run_id="run", task_id="load", **fields)

    desk.deploy()
    desk.tell(reported("09:00", 9))
    desk.tell(reported("09:10", 4, diagnosis=AUTH), task_failed("09:10", AUTH))
    desk.tell(reported("09:30", 0, rejected=2))
    assert desk.heard()[0] == "Delivery from s3://out has stopped"
    assert set(desk.heard()[1:]) == {"The receiver of claims rejected 2 documents", "Recovered: outbox s3://out"}


def test_a_delivery_that_has_used_up_its_retries_does_not_advise_waiting(desk):
    details = {"outbox": "s3://out", "waiting": 4, "rejected": 0}
    desk.deploy()
    desk.tell(dag_event("delivery.reported", "09:00", details, run_id="run", task_id="load", diagnosis=OUTAGE))
    desk.tell(dag_event("delivery.reported", "10:00", details, run_id="run", task_id="load", diagnosis=OUTAGE))
    assert desk.last()["facts"]["Next step"].startswith("Check that the receiver is back. What is waiting stays")


def test_failed_firehose_records_alert_until_all_are_replayed(desk):
    desk.deploy()
    for at, records in [("09:00", 0), ("09:10", 7), ("09:20", 3)]:
        desk.tell(
            dag_event("firehose.failures", at, {"stream": "clicks", "records": records, "undecodable": 0}, run_id=at)
        )
    for at, left_out in [("09:30", {"too large": 1}), ("09:40", {})]:
        assert desk.heard() == ["Firehose clicks could not deliver records"]
        desk.tell(dag_event("firehose.replayed", at, {"stream": "clicks", "left_out": left_out}))
    assert desk.heard()[1:] == ["Recovered: stream clicks"]


def test_a_run_whose_data_is_gone_gets_a_notice(desk):
    desk.tell(dag_event("run.lost", "09:00", run_id="run"))
    assert desk.heard() == ["A run of claims can no longer be made up"]


def test_trouble_with_a_cause_of_its_own_is_not_hidden_behind_a_failed_run(desk):
    denied = AUTH.model_copy(update={"cause": Cause.PERMISSION})
    desk.deploy(claims(alerts=OPS))
    desk.tell(task_failed("09:00", run_id="earlier"))
    desk.tell(looked("09:30", "unchecked", diagnosis=denied))
    assert desk.heard() == [FAILED, "claims is At Risk: Could Not Check"]


@pytest.mark.parametrize("succeeding", ["next", "run"])
def test_a_task_that_stays_failed_is_told_though_a_run_succeeds_first(desk, succeeding):
    desk.deploy()
    desk.report(task_failed("09:00", task_id="land"))
    desk.send(after=5)
    desk.run("success", succeeding, task_state="failed" if succeeding == "run" else "success")
    desk.at("09:00:10", "09:01")
    assert desk.heard() == ["claims failed at land", "Recovered: DAG claims"]


def test_a_failure_that_is_cleared_and_succeeds_before_it_was_told_is_never_told(desk):
    desk.deploy()
    desk.report(task_failed("09:00"))
    desk.send(after=5)
    desk.run("success", task_state="success")
    desk.at("09:00:10", "09:01")
    assert desk.deliveries() == []


def test_a_silenced_failure_that_later_runs_got_over_is_never_told(desk):
    desk.deploy()
    desk.tell(dag_event("action.silenced", "08:00", {"until": new_york("18:00").isoformat()}), task_failed("09:00"))
    desk.run("success", "next")
    desk.at("10:00", "18:01")
    assert desk.deliveries() == []


def test_a_crash_is_told_though_the_same_task_had_a_finding_that_has_healed(desk):
    desk.deploy(claims(alerts=OPS))
    desk.report(looked("09:00", "unchecked", diagnosis=AUTH))
    desk.report(arrived("09:00:10"))
    desk.tell(task_failed("09:01", task_id="land"))
    assert desk.heard() == ["claims failed at land"]


def test_a_finding_that_has_no_route_leaves_the_failed_task_to_be_told(desk):
    desk.deploy(claims(alerts=Alerts(schema="stewards")))
    desk.tell(arrived("10:00"), checked("10:01", outcome="failed"), task_failed("10:01", task_id="land"))
    assert desk.heard() == ["claims failed at land"]


def test_a_run_refused_for_its_age_is_one_notice_and_no_alert(desk):
    desk.deploy()
    desk.tell(dag_event("run.lost", "09:00", run_id="run"), task_failed("09:00", TOO_OLD))
    assert desk.heard() == ["A run of claims can no longer be made up"]


def test_documents_rejected_in_a_backfill_alert_nobody(desk):
    desk.deploy()
    desk.run("success", run_type="backfill")
    desk.tell(dag_event("delivery.reported", "09:00", {"outbox": "out", "waiting": 0, "rejected": 2}, run_id="run"))
    assert desk.deliveries() == []


@pytest.mark.parametrize(
    ("kind", "details"),
    [("failures", {"records": 0, "undecodable": 0}), ("replayed", {"left_out": {}, "refusal": "It takes no writes."})],
)
def test_a_clean_later_window_or_a_refused_replay_recovers_no_firehose_record(desk, kind, details):
    desk.deploy()
    desk.tell(dag_event("firehose.failures", "09:00", {"stream": "clicks", "records": 7}, run_id="first"))
    desk.tell(dag_event(f"firehose.{kind}", "10:00", {"stream": "clicks", **details}, run_id="second"))
    assert desk.heard() == ["Firehose clicks could not deliver records"]


def test_the_breaker_of_a_deleted_dag_sends_no_reminders(desk):
    desk.deploy()
    desk.tell(breaker("opened", "09:00"))
    delete_dag("claims")
    desk.at("09:05", "20:00")
    assert desk.heard() == [STOPPED, "Closed: DAG claims"]


def test_a_protected_dag_that_wants_no_reminders_gets_none(desk):
    desk.deploy()
    protection = Protection(breaker=BreakerSettings(alerts=Alerts(default="ops", remind_after=None)))
    desk.tell(task_failed("09:00", details=routing_of(protection)))
    desk.at("20:00")
    assert desk.heard() == [FAILED]


def test_a_dag_whose_tasks_are_held_hears_of_a_breaker_that_another_dag_opened(any_desk):
    def tried(kind, at, **fields):
        details = {"task_instance": str(uuid4()), "since": new_york(at).isoformat(), "final": True}
        return dag_event(kind, at, details | fields.pop("details", {}), run_id="run", connection="lake", **fields)

    desk = any_desk
    desk.deploy()
    desk.tell(tried("task.failed", "09:00", dag_id="unrouted", diagnosis=AUTH, details={"alerts": None}))
    desk.tell(tried("task.held", "09:05"), tried("task.held", "09:05"))
    desk.tell(tried("task.held", "09:10"))
    assert desk.heard() == [BLOCKED]
    reset_breaker(desk.session, "lake", "dana", "New key", desk.now)
    desk.tell(tried("task.held", "09:11"))
    desk.at("20:00")
    assert desk.heard() == [BLOCKED, "Recovered: connection lake"]


@pytest.mark.parametrize("told_first", [False, True])
def test_a_blocked_connection_is_answered_by_its_own_name_though_a_failed_run_ends_last(desk, told_first):
    desk.deploy()
    (desk.tell if told_first else desk.report)(task_failed("09:00", AUTH, connection="lake"))
    desk.tell(breaker("opened", "09:01", "connection:lake"), breaker("opened", "09:01"))
    desk.tell(breaker("closed", "09:30", "connection:lake"), breaker("closed", "09:30"))
    desk.run("success", task_state="success")
    desk.at("09:40", "20:00")
    recoveries = [body for body in desk.receiver.bodies("ops") if body["kind"] == "recovery"]
    assert sorted((body["title"], body["facts"]["Was"], body["connection"]) for body in recoveries) == [
        ("Recovered: DAG claims", STOPPED, None),
        ("Recovered: connection lake", BLOCKED, "lake"),
    ]


def test_a_feed_that_was_told_alone_is_answered_by_its_name_though_another_joined_it(desk):
    desk.deploy(*(claims(name=name, conn_id="lake", alerts=OPS) for name in FIFTY[:2]))
    desk.tell(blind("06:31", FIFTY[0]))
    desk.tell(blind("06:40", FIFTY[1]))
    for at, name in zip(("10:10", "10:20"), FIFTY, strict=False):
        desk.tell(arrived("10:00", at, {"feed": name}), checked(at, subject={"feed": name}))
    assert desk.heard() == ["feed_00 is At Risk: Could Not Check", "Recovered: feed_00"]


def silence_claims(desk):
    desk.tell(dag_event("action.silenced", "08:00", {"until": new_york("18:00").isoformat()}, feed="claims"))


@pytest.mark.parametrize(
    ("dag_id", "others", "tagged", "covered"),
    [
        ("claims", [], False, True),
        ("claims", ["members"], True, True),
        ("renamed", [], True, True),
        ("claims", ["members"], False, False),
        ("nightly", [], False, False),
        ("members", ["members"], True, False),
    ],
)
def test_a_feeds_silence_covers_the_dag_that_was_made_for_it_and_no_other(desk, dag_id, others, tagged, covered):
    desk.deploy(claims(), *(claims(name=name) for name in others), dag_id=dag_id)
    if tagged:
        desk.write(insert(DagTag).values(dag_id=dag_id, name="feed"))
    silence_claims(desk)
    desk.tell(task_failed("09:00", dag_id=dag_id))
    desk.tell(breaker("opened", "09:01", f"dag:{dag_id}"))
    assert len(desk.heard()) == (0 if covered else 2)
    desk.at("18:01")
    assert f"{dag_id} is stopped by its breaker" in desk.heard()


def test_a_feeds_silence_covers_neither_another_feed_of_its_dag_nor_a_connections_breaker(desk):
    desk.deploy(claims(), claims(name="members", alerts=OPS))
    desk.write(insert(DagTag).values(dag_id="claims", name="feed"))
    silence_claims(desk)
    desk.tell(breaker("opened", "09:00", "connection:lake"))
    desk.at("12:15")
    assert desk.heard() == [BLOCKED, "members is At Risk: Missing"]


@pytest.mark.parametrize("together", [True, False])
def test_a_silence_on_one_feed_does_not_hold_back_a_notice_that_others_share(desk, together):
    desk.deploy(claims(), claims(name="members"))
    silence_claims(desk)
    details = {"outage": "one", "alerts": {"default": "ops"}}
    lost = [dag_event("watch.lost", "09:00", details, feed=feed) for feed in ("claims", "members")]
    for events in [lost] if together else [lost[:1], lost[1:]]:
        desk.tell(*events)
    desk.at("09:05")
    assert desk.heard() == ["members is not watched for corrections"]
    desk.at("18:01")
    assert desk.heard() == ["members is not watched for corrections"]
