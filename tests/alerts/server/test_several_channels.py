"""Routes that name several channels, and the owner and runbook that each channel is given."""

import json

import pytest

from airflow_provider_healthcheck import Alerts
from airflow_provider_healthcheck.alerts.server.routes import channels_in_use
from tests.support.alerting import task_failed
from tests.support.feeds import arrived, checked, claims, recovered

RUNBOOK = "https://wiki.example/claims?a=1&b=2|3"
CONTACT = {"owner": "Claims <team>", "runbook": RUNBOOK}


def fail(desk, **keys):
    desk.deploy(claims(**keys))
    desk.tell(arrived("10:00"), checked("10:01", outcome="failed"))


def test_each_channel_is_told_retried_and_resolved_on_its_own(desk):
    desk.receiver.answer("pager", 400)
    fail(desk, alerts=Alerts(default=["ops", "pager"]))
    desk.send(after=60)
    [alert] = desk.heard()
    desk.receiver.answer("pager", 200)
    desk.send(after=60)
    desk.tell(recovered("10:30", "structure"))
    assert desk.heard() == desk.heard("pager") == [alert, "Recovered: claims"]
    assert desk.last()["incident"] != desk.last("pager")["incident"]
    assert set(channels_in_use(desk.session, desk.now)) == {"ops", "pager"}


def test_the_fallback_is_a_default_channel_that_has_no_copy_of_its_own(desk):
    desk.receiver.answer("pager", 400)
    fail(desk, alerts=Alerts(default=["ops", "stewards"], structure=["pager", "ops"]))
    desk.send(after=1)
    assert (len(desk.heard()), len(desk.heard("stewards"))) == (1, 1)
    assert "pager did not accept it" in desk.last("stewards")["facts"]["Sent here because"]


def test_a_notice_reaches_each_channel(desk):
    desk.deploy(claims(schema={}, alerts=Alerts(schema=["ops", "stewards"])))
    desk.tell(arrived("10:00"), checked("10:01", "schema", "acceptable_drift"))
    assert (len(desk.heard()), desk.heard()) == (1, desk.heard("stewards"))


def test_a_list_of_one_is_that_channel():
    assert Alerts(default=["ops", "ops"]).to_json() == Alerts(default="ops").to_json() == '{"default":"ops"}'


@pytest.mark.parametrize("route", [[], [["ops"]], {"ops": 1}, True, ["ops", "https://x"], list("abcdefghijk")])
def test_a_route_that_is_no_list_of_connections_is_refused(route):
    with pytest.raises(ValueError, match="id of an Airflow connection"):
        Alerts(default=route)


def test_every_kind_of_channel_gets_the_owner_and_a_link_to_the_runbook(desk, connection, mailbox):
    receiver = desk.receiver
    kinds = [connection(kind, receiver.connection(kind, format=kind)) for kind in ("teams", "slack")]
    kinds += [connection("duty", receiver.connection("duty", format="pagerduty", routing_key="key"))]
    fail(desk, alerts=Alerts(default=["ops", connection("mail", mailbox.connection()), *kinds]), **CONTACT)
    [teams], [slack], [duty] = map(receiver.bodies, kinds)
    mail = mailbox.messages[0].get_body(["html"]).get_content()
    assert desk.last()["text"].count(f"Owner: Claims <team>\nRunbook: {RUNBOOK}\n") == 1
    assert teams["attachments"][0]["content"]["actions"][1]["url"] == duty["links"][1]["href"] == RUNBOOK
    assert "<https://wiki.example/claims?a=1&amp;b=2%7C3|Open the runbook>" in slack["blocks"][-1]["text"]["text"]
    assert '<a href="https://wiki.example/claims?a=1&amp;b=2|3">' in mail
    assert all("Claims <team>" in json.dumps(body) for body in (teams, duty))
    assert all("Claims &lt;team&gt;" in text for text in (mail, json.dumps(slack)))


def test_a_failed_load_is_told_to_each_channel_with_its_feeds_owner(desk):
    desk.deploy(claims(**CONTACT))
    desk.tell(task_failed("10:00", details={"alerts": {"default": ["ops", "pager"]}}))
    assert [desk.last(name)["facts"]["Runbook"] for name in ("ops", "pager")] == [RUNBOOK, RUNBOOK]


def test_a_digest_gives_each_owner_once(desk, connection):
    alerts = Alerts(default=connection("slack", desk.receiver.connection("slack", format="slack")))
    desk.deploy(*(claims(name=name, alerts=alerts, **CONTACT) for name in "abcd"))
    desk.at("10:50")
    [digest] = desk.receiver.bodies("slack")
    assert json.dumps(digest).count("Owner of 1, 2, 3, 4: Claims") == 1
