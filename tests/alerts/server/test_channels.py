"""Each kind of connection against a real receiver."""

import json
import logging

import pytest
from airflow.models.connection import Connection

from airflow_provider_healthcheck.alerts.message import Message, SendError
from airflow_provider_healthcheck.alerts.server.channels import open_channel, send_test, url_of

MARKUP = "<!channel> <at>Ann</at> <b>x</b> [a](http://b) *_c_* {{ 7*7 }} =1+1"
TITLE = f"{MARKUP} =?utf-8?q?x=0ABcc?=\r\nBcc: other@example.org"


@pytest.fixture
def deliver(connection):
    def send(definition, **fields):
        message = Message(id="m", incident="i", kind="alert", **{"title": TITLE, "facts": {"Found": MARKUP}} | fields)
        return open_channel(connection("channel", definition)).deliver(message)

    return send


def texts(node):
    """Each object that carries text."""
    if isinstance(node, dict) and isinstance(node.get("text"), str):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from texts(child)


def test_teams_gets_an_adaptive_card_whose_text_is_all_literal(deliver, receiver):
    deliver({"conn_type": "teams", "password": receiver.url("flow?sig=abc")})
    (post,) = receiver.posts
    assert (post.path, post.body["attachments"][0]["content"]["type"]) == ("/flow?sig=abc", "AdaptiveCard")
    assert {node["type"] for node in texts(post.body)} == {"TextRun"}
    assert MARKUP in [node["text"] for node in texts(post.body)]


def test_slack_gets_no_live_mention_or_markdown(deliver, receiver):
    deliver({"conn_type": "slackwebhook", "host": receiver.url("services"), "password": "T0/B0/xyz"})
    (post,) = receiver.posts
    assert post.path == "/services/T0/B0/xyz"
    quoting = [node for node in texts(post.body) if "channel" in node["text"]]
    assert len(quoting) == 3
    assert all("<" not in node["text"] for node in quoting)
    assert all(node.get("type") == "plain_text" or node.get("mrkdwn") is False for node in quoting)


@pytest.mark.parametrize("form", ["teams", "slack"])
def test_a_huge_message_is_cut_to_the_channels_limits(deliver, receiver, form):
    deliver(receiver.connection("chat", format=form), title="&" * 5000, facts={f"{n}": "<é" * 5000 for n in range(45)})
    (body,) = receiver.bodies("chat")
    if form == "teams":
        assert len(json.dumps(body)) < 28_000
    else:
        assert len(body["blocks"]) <= 50
        assert len(body["blocks"][0]["text"]["text"]) <= 150
        assert max(len(node["text"]) for node in texts(body)) <= 3000
        assert len(json.dumps(body["blocks"])) < 12_000
    assert "The rest is on the board." in json.dumps(body)


def test_slacks_200_that_says_no_is_a_failure(receiver, connection):
    receiver.answer("api", 200, body={"ok": False, "error": "channel_not_found"})
    extra = {"channel": "#ops", "base_url": receiver.url("api")}
    probe = send_test(connection("chat", {"conn_type": "slack", "password": "token", "extra": extra}))
    assert (probe.accepted, probe.detail) == (False, "chat did not accept the test: Slack answered channel_not_found.")
    assert receiver.posts[0].headers["Authorization"] == "Bearer token"


def test_email_keeps_markup_as_text_and_gains_no_header(deliver, mailbox):
    deliver(mailbox.connection(to="Ann <ann@example.org>; bo@example.org"))
    (mail,) = mailbox.messages
    assert mailbox.recipients == [["ann@example.org", "bo@example.org"]]
    assert mail["Bcc"] is None
    assert MARKUP in mail["Subject"]
    assert "\n" not in mail["Subject"]
    assert f"Found: {MARKUP}" in mail.get_body("plain").get_content()
    assert "<b>" not in mail.get_body("html").get_content()
    assert "&lt;b&gt;x" in mail.get_body("html").get_content()


def test_refused_recipients_are_reported(mailbox, connection):
    mailbox.unknown.add("gone@example.org")
    some = send_test(connection("some", mailbox.connection(to=["gone@example.org", "ann@example.org"])))
    none = send_test(connection("none", mailbox.connection(to="gone@example.org")))
    assert (some.accepted, some.detail) == (True, "The mail server refused 1 of the recipients.")
    assert (none.accepted, "refused every recipient" in none.detail) == (False, True)


def test_an_smtp_connection_with_the_wrong_tls_says_what_to_set(mailbox, connection):
    definition = mailbox.connection()
    del definition["extra"]["disable_ssl"]
    assert "disable_ssl" in send_test(connection("mail", definition)).detail


@pytest.mark.parametrize(
    ("credentials", "header"),
    [({"password": "s3cret"}, "Bearer s3cret"), ({"login": "a", "password": "b"}, "Basic YTpi")],
)
def test_a_webhook_gets_the_facts_as_json_with_its_credentials_and_headers(deliver, receiver, credentials, header):
    deliver({"conn_type": "http", "host": receiver.url("hook"), "extra": {"X-Team": "data"}, **credentials})
    (post,) = receiver.posts
    assert (post.headers["Authorization"], post.headers["X-Team"]) == (header, "data")
    assert (post.body["version"], post.body["facts"]) == (1, {"Found": MARKUP})


def test_a_test_on_pagerduty_leaves_nothing_open(receiver, connection):
    definition = {"conn_type": "pagerduty", "host": receiver.url("events"), "extra": {"routing_key": "key"}}
    assert send_test(connection("pager", definition)).accepted
    assert [(post.path, post.body["event_action"]) for post in receiver.posts] == [
        ("/events/v2/enqueue", "trigger"),
        ("/events/v2/enqueue", "resolve"),
    ]


def test_acceptable_drift_is_a_change_on_pagerduty_and_pages_nobody(receiver, connection):
    connection("pager", {"conn_type": "pagerduty_events", "host": receiver.url("events"), "password": "key"})
    open_channel("pager").deliver(Message(id="m", incident="m", kind="notice", title="New", status="acceptable_drift"))
    (post,) = receiver.posts
    assert (post.path, post.body["routing_key"]) == ("/events/v2/change/enqueue", "key")
    assert (set(post.body), post.body["payload"]["summary"]) == ({"routing_key", "payload", "links"}, "New")


def test_a_url_in_the_password_is_never_sent_as_pagerdutys_key(receiver, connection):
    tried = send_test(connection("pager", receiver.connection("events", format="pagerduty")))
    assert ("no integration key" in tried.detail, receiver.posts) == (True, [])


@pytest.mark.parametrize(("status", "accepted"), [(200, True), (500, False)])
def test_an_apprise_connection_is_sent_only_if_its_service_accepts(receiver, connection, status, accepted):
    receiver.answer("other", status)
    config = {"path": receiver.url("other").replace("http", "json")}
    assert send_test(connection("other", {"conn_type": "apprise", "extra": {"config": config}})).accepted is accepted


def test_a_failure_shows_and_logs_no_part_of_the_secret_url(receiver, connection, caplog):
    caplog.set_level(logging.INFO)
    connection("flow", {"conn_type": "teams", "password": receiver.url("flow?sig=s3cret")})
    assert send_test("flow").accepted
    receiver.stop()
    probe = send_test("flow")
    assert not probe.accepted
    assert "s3cret" not in probe.detail + caplog.text


@pytest.mark.parametrize(
    ("definition", "advice"),
    [
        ({"conn_type": "postgres"}, "is no channel"),
        ({"conn_type": "teams"}, "has no URL"),
        ({"conn_type": "smtp"}, "needs 'to' and 'from_email'"),
        ({"conn_type": "pagerduty_events"}, "no integration key"),
        ({"conn_type": "slack"}, "bot token"),
        ({"conn_type": "apprise"}, "needs 'config'"),
        ({"conn_type": "http", "extra": {"format": "team"}}, "format 'team' is unknown"),
    ],
)
def test_a_connection_that_cannot_work_says_why(connection, definition, advice):
    probe = send_test(connection("channel", definition))
    assert not probe.accepted
    assert advice in probe.detail


@pytest.mark.parametrize(
    ("url", "kind"),
    [
        ("https://prod-1.westus.logic.azure.com:443/workflows/x?sig=y", "Teams"),
        ("https://a.b.environment.api.powerplatform.com/powerautomate/x", "Teams"),
        ("https://hooks.slack.com/services/T/B/x", "SlackWebhook"),
        ("https://example.org/hooks.slack.com", "Webhook"),
    ],
)
def test_a_plain_http_connection_is_recognised_by_its_host(connection, url, kind):
    assert type(open_channel(connection("channel", {"conn_type": "http", "password": url}))).__name__ == kind


@pytest.mark.parametrize(
    ("fields", "url"),
    [
        ({"uri": "http://example.org:81/a/b"}, "http://example.org:81/a/b"),
        ({"uri": "https://example.org/a?sig=x%2Fy&format=teams"}, "https://example.org/a?sig=x%2Fy"),
        ({"conn_type": "http", "host": "example.org", "schema": "https"}, "https://example.org"),
        ({"conn_type": "http", "host": "https://example.org/a", "port": 8}, "https://example.org:8/a"),
        ({"conn_type": "generic", "host": "example.org", "extra": {"endpoint": "/a"}}, "https://example.org/a"),
    ],
)
def test_the_address_is_read_however_the_connection_spells_it(fields, url):
    assert url_of(Connection(**fields)) == url


def test_an_apprise_service_gets_no_more_than_it_takes_and_still_the_link(deliver, receiver, monkeypatch):
    monkeypatch.setattr("apprise.plugins.custom_json.NotifyJSON.body_maxlen", 500)
    config = {"path": receiver.url("other").replace("http", "json")}
    deliver({"conn_type": "apprise", "extra": {"config": config}}, facts={"Found": "x" * 600})
    (body,) = receiver.bodies("other")
    assert len(body["title"]) + len(body["message"]) <= 500
    assert body["message"].endswith("/healthcheck/")


def test_an_apprise_service_gets_no_live_mention_or_disguised_link(deliver, receiver):
    config = {"path": receiver.url("chat").replace("http", "json")}
    live = ["@channel", "@**all**", "<@12>", "@everyone", "](http"]
    found = "in/@channel @**all** <@12> claims@everyone.csv [a](http://b)"
    kept = {"Owner": "ann@example.org", "Runbook": "https://example.org/@ann"}
    deliver({"conn_type": "apprise", "extra": {"config": config}}, title=found, facts={"Found": found} | kept)
    (body,) = receiver.bodies("chat")
    assert [markup for markup in live if markup in body["title"] + body["message"]] == []
    assert body["title"].replace("\N{ZERO WIDTH SPACE}", "") == found
    assert all(value in body["message"] for value in kept.values())


def test_pagerduty_through_apprise_is_refused_since_a_recovery_would_page(connection):
    connection("pager", {"conn_type": "apprise", "extra": {"config": {"path": "pagerduty://key@token"}}})
    with pytest.raises(SendError, match="pagerduty_events"):
        open_channel("pager")
