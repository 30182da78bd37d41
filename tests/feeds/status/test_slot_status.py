from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airflow_provider_healthcheck.errors.diagnosis import Diagnosis
from airflow_provider_healthcheck.feeds.status.model import DagState, Status
from airflow_provider_healthcheck.feeds.status.slot import slot_status
from tests.support.feeds import SLOT, arrived, checked, claims, event, looked, new_york, recovered

LOADED = claims(
    schema={},
    stages={"bronze": {"name": "claims", "conn_id": "warehouse", "date_column": "day"}},
    reconciliation=[{"target": "bronze"}],
)
BRONZE = {"stage": "bronze", "source_stage": "landing"}
LANDED = [arrived("07:00"), checked("07:01"), checked("07:01", "schema")]
MINIMAL = claims()


def status_at(now, *events, feed=MINIMAL, dag_state=DagState.RUNNABLE):
    return slot_status(feed, MINIMAL.slot_at(SLOT), events, new_york(now), dag_state)


def statuses(status):
    return [control.status for control in status.controls.values()]


@pytest.mark.parametrize(
    ("now", "label"),
    [
        ("10:15", "Pending"),
        ("10:15:01", "At Risk: Delayed"),
        ("10:44:59", "At Risk: Delayed"),
        ("10:45", "At Risk: Breached"),
        ("12:14:59", "At Risk: Breached"),
        ("12:15", "At Risk: Missing"),
    ],
)
@pytest.mark.parametrize("events", [[], [looked("06:30", cause="Nothing matches.")]], ids=["no run", "waiting"])
def test_silence_worsens_by_the_clock_whether_or_not_a_run_exists(now, label, events):
    assert status_at(now, *events).label == label


@pytest.mark.parametrize(
    ("dag_state", "reason"),
    [(DagState.PAUSED, "paused"), (DagState.IMPORT_ERROR, "import error"), (DagState.RUNNABLE, "no run")],
)
def test_missing_says_why_nobody_looked_and_does_not_blame_the_sender(dag_state, reason):
    arrival = status_at("13:00", dag_state=dag_state).controls["arrival"]
    assert reason in arrival.cause
    assert "sender" not in arrival.cause + arrival.next_step


def test_a_run_that_starts_late_and_finds_a_timely_file_is_on_time():
    status = status_at("15:00", arrived("09:00", seen_at="14:00"), checked("14:01"))
    assert statuses(status)[:2] == ["on_time", "passed"]
    assert status.on_time


def test_within_grace_is_on_time_and_says_how_late():
    arrival = status_at("11:00", arrived("10:35")).controls["arrival"]
    assert (arrival.status, arrival.found) == ("on_time", "Arrived 2027-01-05 10:35 EST, 20m late, within grace")


def test_a_late_file_is_breached_until_it_passes_and_the_breach_still_counts():
    assert status_at("14:00", arrived("13:00")).status == "breached"
    assert statuses(status_at("14:00", arrived("13:00"), checked("13:01", outcome="failed")))[:2] == [
        "breached",
        "failed",
    ]
    status = status_at("14:00", arrived("13:00"), checked("13:01"))
    assert (status.label, status.on_time) == ("Healthy (Recovered)", False)


def test_a_late_file_whose_failure_was_marked_is_not_said_to_have_passed():
    events = [arrived("13:00"), checked("13:01", outcome="failed"), recovered("13:30", "structure")]
    status = status_at("14:00", *events, feed=LOADED)
    assert status.label == "Healthy (Recovered, not loaded)"
    assert "a person excused" in status.controls["arrival"].cause


def test_a_slot_keeps_its_first_arrival_time():
    assert status_at("15:00", arrived("07:00"), arrived("14:00")).arrived_at == new_york("07:00")


def test_a_timely_file_that_is_only_settling_is_not_late():
    settling = looked("10:44:50", arrived_at=new_york("10:44:40"))
    assert status_at("10:45:30", settling).status == "pending"
    assert status_at("10:50", settling).status == "breached"


def test_could_not_look_is_never_missing():
    denied = Diagnosis(kind="blocker", cause="permission", advice="Grant the right to list.")
    arrival = status_at("13:00", looked("06:30", "unchecked", diagnosis=denied)).controls["arrival"]
    assert (arrival.label, arrival.next_step) == ("At Risk: Could Not Check", "Grant the right to list.")


def test_a_passing_outage_before_the_due_time_is_only_pending():
    blip = looked("06:30", "unchecked", diagnosis=Diagnosis(kind="transient", cause="timeout"))
    assert (status_at("07:00", blip).status, status_at("10:20", blip).status) == ("pending", "unchecked")


def test_a_sensor_that_died_is_not_said_to_be_still_looking():
    arrival = status_at("13:00", looked("06:30"), event("run.ended", "08:00")).controls["arrival"]
    assert "no longer being looked for" in arrival.next_step


@pytest.mark.parametrize(
    ("control", "word"),
    [
        ("structure", "Validation"),
        ("schema", "Schema"),
        ("completeness", "Completeness"),
        ("reconciliation", "Reconciliation"),
    ],
)
def test_a_failure_is_labelled_by_its_control(control, word):
    assert (
        status_at("08:00", arrived("07:00"), checked("07:01", control, "failed")).label == f"At Risk: Failed ({word})"
    )


def test_a_failed_check_that_passes_on_a_rerun_is_recovered_but_a_healed_retry_just_passes():
    assert (
        status_at("09:00", arrived("07:00"), checked("07:01", outcome="failed"), checked("08:00")).status == "recovered"
    )
    assert (
        status_at("09:00", arrived("07:00"), checked("07:01", outcome="unchecked"), checked("08:00")).status == "passed"
    )


def test_acceptable_drift_is_the_worst_of_a_healthy_slot():
    events = [*LANDED, checked("07:02", "schema", "acceptable_drift"), checked("08:00", "reconciliation", **BRONZE)]
    assert status_at("09:00", *events, feed=LOADED).label == "Healthy (Acceptable Drift)"


def test_a_control_that_no_task_ran_is_unchecked_once_the_run_ends_or_goes_quiet():
    assert status_at("23:00", *LANDED, feed=LOADED).status == "pending"
    assert status_at("09:00", *LANDED, event("run.ended", "08:00"), feed=LOADED).status == "unchecked"
    assert status_at("2027-01-06 07:02", *LANDED, feed=LOADED).status == "unchecked"
    assert "paused" in status_at("13:00", *LANDED, feed=LOADED, dag_state=DagState.PAUSED).worst_control.cause


def test_later_controls_wait_behind_a_failure():
    status = status_at(
        "09:00", arrived("07:00"), checked("07:01", outcome="failed"), event("run.ended", "07:02"), feed=LOADED
    )
    assert statuses(status) == ["on_time", "failed", "pending", "pending", "not_applicable", "pending"]


def test_a_recovery_covers_one_control_and_a_later_failure_shows_again():
    failures = [arrived("07:00"), checked("07:01", outcome="failed"), checked("07:01", "schema", "failed")]
    status = status_at("09:00", *failures, recovered("08:00", "structure"), feed=LOADED)
    assert statuses(status)[1:3] == ["recovered", "failed"]
    assert (status.controls["structure"].note.actor, status.controls["structure"].note.reason) == (
        "admin",
        "Known outage",
    )
    again = status_at(
        "09:00", *failures, recovered("08:00", "structure"), checked("08:30", outcome="failed"), feed=LOADED
    )
    assert statuses(again)[1] == "failed"


def test_a_waived_failure_stays_recovered_when_the_run_continues():
    events = [
        checked("07:01", outcome="failed"),
        recovered("08:00", "structure"),
        checked("08:01", outcome="failed", waived=True),
    ]
    assert status_at("09:00", arrived("07:00"), *events).status == "recovered"


def test_marking_a_missing_delivery_recovered_claims_nothing_about_its_checks():
    status = status_at("15:00", recovered("14:00", "arrival"))
    assert (statuses(status)[:2], status.on_time) == (["recovered", "not_applicable"], False)


def test_an_inactive_feed_and_an_undeclared_control_say_why():
    assert status_at("13:00", feed=claims(active=False)).worst_control.cause == "The feed is switched off."
    assert "declared no schema" in status_at("13:00").controls["schema"].cause


def test_with_arrival_off_a_slot_that_nobody_checked_is_still_not_green():
    assert statuses(status_at("13:00", feed=claims(arrival=None)))[:2] == ["not_applicable", "unchecked"]


def test_mapped_checks_that_stand_alone_combine_as_the_worst_and_add_their_rows():
    mapped = [checked("07:00", outcome=o, rows=5, subject={"map_index": i}) for i, o in enumerate(["failed", "passed"])]
    status = status_at("2027-02-01 00:00", *mapped, feed=None)
    assert (statuses(status)[:2], status.rows) == (["not_applicable", "failed"], {"landing": 10})


REPORTS = [
    looked("06:30"),
    looked("06:40", "unchecked"),
    looked("2027-01-06 06:30", "gave_up"),
    arrived("07:00"),
    arrived("13:00"),
    *(checked(f"13:0{n}", outcome=outcome) for n, outcome in enumerate(["failed", "unchecked", "passed"])),
    checked("13:05", "schema"),
    checked("14:00", "reconciliation", **BRONZE),
    event("run.ended", "15:00"),
]
stories = st.lists(st.sampled_from(REPORTS), unique_by=lambda report: report.id)
moments = st.integers(0, 3 * 24 * 60).map(lambda minutes: SLOT + timedelta(minutes=minutes))


@given(stories, moments, st.sampled_from(DagState))
def test_a_slot_is_healthy_only_if_every_control_reported_and_each_risk_is_explained(events, now, dag_state):
    status = slot_status(LOADED, LOADED.slot_at(SLOT), events, now, dag_state)
    if status.status.healthy:
        assert {e.control for e in events} >= {"arrival", "structure", "schema", "reconciliation"}
    assert all(control.next_step for control in status.controls.values() if control.status.at_risk)
    assert status == slot_status(LOADED, LOADED.slot_at(SLOT), reversed(events), now, dag_state)


@given(stories, moments, moments)
def test_nothing_changes_before_the_time_that_a_status_announces(events, one, other):
    now, later = sorted([one, other])
    status = slot_status(LOADED, LOADED.slot_at(SLOT), events, now)
    if status.changes_at is None or later < status.changes_at:
        assert statuses(slot_status(LOADED, LOADED.slot_at(SLOT), events, later)) == statuses(status)


def test_the_order_of_statuses_is_the_documented_one():
    order = (
        "missing failed breached unchecked delayed unloaded pending warning recovered acceptable_drift passed on_time"
    )
    assert [status.value for status in Status] == [*order.split(), "not_applicable"]


def awaited(at, found, control="reconciliation", source="landing"):
    details = {"parts": [[control, "bronze", source]], "found": found, "until": new_york("09:02").isoformat()}
    return event("load.awaited", at, task_id="verify", details=details)


def test_a_short_load_shows_its_latest_count_and_when_the_wait_ends():
    events = [*LANDED, awaited("07:02", "bronze had 1 of 5"), awaited("07:30:10", "bronze had 3 of 5")]
    status = status_at("08:00", *events, feed=LOADED)
    waiting = status.controls["reconciliation"]
    assert (waiting.status, waiting.found) == (Status.PENDING, "At 2027-01-05 07:30 EST, bronze had 3 of 5")
    assert "At 2027-01-05 09:02 EST it checks" in waiting.cause
    assert status.changes_at == waiting.waits_until == new_york("09:02")
    assert status_at("09:02", *events, feed=LOADED).controls["reconciliation"].waits_until is None
    assert status_at("08:00", *events, checked("07:40", "reconciliation", **BRONZE), feed=LOADED).status.healthy


def test_a_slot_is_not_healthy_while_a_stage_with_no_rule_is_waited_for():
    events = [arrived("07:00"), checked("07:01"), awaited("07:02", "bronze had 0 rows", "completeness", None)]
    assert status_at("08:00", *events).status is Status.PENDING
    assert status_at("08:00", *events, event("run.ended", "07:30")).status is Status.UNCHECKED


def test_a_sensor_that_found_too_few_files_takes_that_back_when_they_have_come():
    sensor = {"task_id": "sensor"}
    too_few = checked("09:00", outcome="failed", subject=sensor)
    too_few.details["findings"][0]["code"] = "FILE_COUNT"
    events = [looked("09:00", "gave_up", sensor), too_few, arrived("09:30", subject=sensor), checked("09:31")]
    seen = [status_at("09:40", *events[:count]).controls["structure"].status for count in (2, 3, 4)]
    assert seen == ["failed", "pending", "passed"]


@pytest.mark.parametrize("again", [{"try_number": 2}, {"run_id": "manual"}], ids=["cleared", "triggered"])
def test_what_passed_on_an_earlier_reading_is_not_green_for_files_that_could_not_be_read(again):
    def shown(*events):
        controls = status_at("09:00", *events, feed=claims(schema={}, completeness={"min_rows": 1})).controls
        return [controls[name].status for name in ("structure", "schema", "completeness")]

    first = [*LANDED, checked("07:01", "completeness", rows=250)]
    assert shown(*first, checked("08:00", outcome="failed", subject=again)) == ["failed", "pending", "pending"]
    retyped = [checked("08:00", subject=again), checked("08:01", "schema", "failed", again)]
    assert shown(*first, *retyped) == ["passed", "failed", "pending"]
    assert shown(*first, checked("08:00", outcome="failed", subject={"task_id": "other"}))[1:] == ["passed"] * 2


@pytest.mark.parametrize(
    ("keys", "status"),
    [
        ({}, "pending"),
        ({"anomalies": None, "checks": {"name": "positive", "expect": "amount > 0"}}, "pending"),
        ({"anomalies": None}, "not_applicable"),
        ({"structure": {"format": "opaque"}}, "not_applicable"),
    ],
    ids=["learned", "declared", "neither", "no rows to learn from"],
)
def test_content_waits_for_the_delivery_wherever_it_will_be_checked(keys, status):
    assert status_at("07:00", feed=claims(**keys)).controls["content"].status == status


@pytest.mark.parametrize(
    "events", [[], [arrived("07:00")], [arrived("07:00"), checked("07:01"), checked("07:01", "schema", "failed")]]
)
def test_the_learned_checks_wait_for_what_a_declared_check_would(events):
    declared = claims(anomalies=None, checks={"name": "positive", "expect": "amount > 0"})
    learned, rule = (status_at("07:05", *events, feed=feed).controls["content"] for feed in (MINIMAL, declared))
    assert (learned.status, learned) == ("pending", rule)


@pytest.mark.parametrize(
    "events",
    [
        LANDED,
        [*LANDED, checked("07:02", "reconciliation", "failed", **BRONZE)],
        [arrived("07:00"), event("run.ended", "07:01")],
        [arrived("07:00"), checked("07:01", outcome="failed"), recovered("07:02", "structure")],
    ],
    ids=["landed", "a later stage failed", "never landed", "marked"],
)
def test_learned_checks_that_nothing_is_left_to_make_are_neither_awaited_nor_at_risk(events):
    content = status_at("07:05", *events, feed=LOADED).controls["content"]
    assert (content.status, content.cause.startswith("The learned checks did not judge")) == ("not_applicable", True)
