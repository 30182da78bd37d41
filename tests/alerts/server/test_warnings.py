"""Who hears of a warning about the content, and how often."""

from airflow_provider_healthcheck import Alerts
from airflow_provider_healthcheck.content.results import Judged, content_result
from airflow_provider_healthcheck.events.results import Finding, Outcome
from tests.support.feeds import arrived, checked, claims, event, new_york

WARNED, OVER = "claims is Healthy (Warning)", "Recovered: content of claims"


def deliver(desk, day, outcome, check="npi_there", structure="passed"):
    on = {"slot": new_york(f"2027-01-{day} 06:30"), "run_id": f"run{day}"}
    found = (
        () if outcome == "passed" else (Finding(control="content", code="CHECK_FAILED", check=check, message="No."),)
    )
    details = content_result("landing", [Judged(check, Outcome(outcome), findings=found)]).model_dump(mode="json")
    at = f"2027-01-{day} 10:01"
    content = event("check.finished", at, control="content", task_id="land", details=details, **on)
    desk.tell(arrived(f"2027-01-{day} 10:00", subject=on), checked(at, outcome=structure, subject=on), content)


def test_a_lasting_warning_is_one_incident_with_no_reminders(desk):
    desk.deploy(claims(alerts=Alerts(content="ops")))
    for day in ("05", "06", "07"):
        deliver(desk, day, "warning")
        desk.at(f"2027-01-{day} 23:00")
    assert desk.heard() == [WARNED]
    assert desk.last()["kind"] == "notice"
    deliver(desk, "08", "passed")
    assert desk.heard() == [WARNED, OVER]
    assert "Next step" not in desk.last()["facts"]
    assert len({body["incident"] for body in desk.receiver.bodies("ops")}) == 1


def test_another_check_that_warns_is_news(desk):
    desk.deploy(claims(alerts=Alerts(content="ops")))
    deliver(desk, "05", "warning")
    deliver(desk, "06", "warning", check="amount_there")
    assert desk.heard() == [WARNED, WARNED]


def test_the_default_channel_hears_of_a_failure_and_not_of_a_warning(desk):
    desk.deploy(claims(alerts=Alerts(default="ops")))
    deliver(desk, "05", "warning")
    deliver(desk, "06", "failed")
    assert desk.heard() == ["claims is At Risk: Failed (Content)"]


def test_a_lasting_warning_holds_back_no_other_recovery(desk):
    desk.deploy(claims(alerts=Alerts(default="ops", content="ops")))
    deliver(desk, "05", "warning")
    deliver(desk, "06", "warning", structure="failed")
    deliver(desk, "07", "warning")
    assert desk.heard() == [WARNED, "claims is At Risk: Failed (Validation)", "Recovered: claims"]
