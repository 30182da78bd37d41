"""A message in each channel's own form. No value is ever placed where it would be read as markup."""

import json
import re
from collections.abc import Iterable, Iterator
from email.message import EmailMessage
from html import escape
from typing import Any, TypeVar

from airflow_provider_healthcheck.alerts.message import RUNBOOK, Message, MessageKind, stated
from airflow_provider_healthcheck.feeds.status.model import Status
from airflow_provider_healthcheck.text import clip

PAGERDUTY_ALERTS = "/v2/enqueue"
_PAGERDUTY_SEVERITIES = {MessageKind.NOTICE: "warning", MessageKind.TEST: "info"}
_MAIL_DOMAIN = "healthcheck.invalid"
_TEAMS_BYTES = 24_000
_SLACK_SECTION = 3000
# Slack refuses a message whose blocks come to about 12,000 characters, though it documents no such limit.
_SLACK_BYTES = 9000
# The start of a mention, and the middle of a Markdown link. An email address is neither.
_LIVE_IN_CHAT = re.compile(r"(?<![^\W_])@|@(?=everyone|here)|\](?=\()")
_THE_REST = "The rest is on the board."
_TEAMS_COLOURS = {MessageKind.ALERT: "Attention", MessageKind.REMINDER: "Warning", MessageKind.RECOVERY: "Good"}

Part = TypeVar("Part")


def _as_many_as_fit(parts: Iterable[Part], room: int, the_rest: Part) -> Iterator[Part]:
    for part in parts:
        room -= len(json.dumps(part)) + len(", ")
        if room < 0:
            yield the_rest
            return
        yield part


def _links(message: Message, board: str) -> dict[str, str]:
    return stated({"Open the board": board, "Open the runbook": message.facts.get(RUNBOOK)})


def webhook_body(message: Message, link: str) -> dict[str, Any]:
    fields = message.model_dump(mode="json", exclude={"topic"})
    subject = fields.pop("subject")
    return {**fields, **subject, "link": link, "text": message.text(link)}


def teams_body(message: Message, link: str) -> dict[str, Any]:
    """A TextBlock or a FactSet would render Markdown, where a TextRun is literal."""
    colour = "Default" if message.over else _TEAMS_COLOURS.get(message.kind, "Default")
    title = _teams_line(_teams_run(message.title, weight="Bolder", size="Medium", color=colour))
    facts = (_teams_line(_teams_run(f"{k}: ", weight="Bolder"), _teams_run(v)) for k, v in message.facts.items())
    blocks = list(_as_many_as_fit([title, *facts], _TEAMS_BYTES, _teams_line(_teams_run(_THE_REST))))
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "msteams": {"width": "Full"},
        "body": blocks,
        "actions": [
            {"type": "Action.OpenUrl", "title": text, "url": url} for text, url in _links(message, link).items()
        ],
    }
    return {
        "type": "message",
        "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": card}],
    }


def _teams_line(*runs: dict[str, str]) -> dict[str, Any]:
    return {"type": "RichTextBlock", "spacing": "Small", "inlines": list(runs)}


def _teams_run(text: str, **style: str) -> dict[str, str]:
    return {"type": "TextRun", "text": text, **style}


def slack_body(message: Message, link: str) -> dict[str, Any]:
    sections = [""]
    lines = (_slack_text(line, _SLACK_SECTION - 1) for line in message.lines())
    for text in _as_many_as_fit(lines, _SLACK_BYTES, _THE_REST):
        if len(sections[-1]) + len(text) >= _SLACK_SECTION:
            sections.append("")
        sections[-1] += text + "\n"
    links = (f"<{escape(url, quote=False).replace('|', '%7C')}|{text}>" for text, url in _links(message, link).items())
    blocks = [
        {"type": "header", "text": _slack_plain(_slack_text(message.title, 150))},
        *({"type": "section", "text": _slack_plain(section.strip())} for section in sections if section),
        {"type": "section", "text": {"type": "mrkdwn", "text": " · ".join(links)}},
    ]
    return {
        "text": _slack_text(message.title, _SLACK_SECTION),
        "mrkdwn": False,
        "unfurl_links": False,
        "blocks": blocks,
    }


def _slack_text(text: str, length: int) -> str:
    return clip(escape(text, quote=False), length)


def _slack_plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": text, "emoji": False}


def apprise_text(message: Message, link: str, room: int) -> tuple[str, str]:
    """The title and the body, which together fit the room. Some services count the title."""
    title = _inert(message.title)
    lines = (line if line.startswith(RUNBOOK) else _inert(line) for line in message.lines())
    room -= len(f"{title}\r\n\n{link}")
    return title, "\n".join([clip("\n".join(lines), max(room, 1)), link])


def _inert(text: str) -> str:
    """Apprise escapes no mention, and gives Discord, Mattermost and Zulip text that they read as Markdown."""
    return _LIVE_IN_CHAT.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def pagerduty_events(message: Message, link: str, routing_key: str) -> list[tuple[str, dict[str, Any]]]:
    """Each with its path. A test opens an incident and resolves it at once. Drift needs nobody, so it is a change."""
    subject = message.subject
    source = subject.feed or subject.dag_id or subject.connection or "airflow"
    payload = {"summary": message.title, "source": source, "custom_details": message.facts}
    links = [{"href": url, "text": text} for text, url in _links(message, link).items()]
    if message.status == Status.ACCEPTABLE_DRIFT:
        return [("/v2/change/enqueue", {"routing_key": routing_key, "payload": payload, "links": links})]
    payload["severity"] = "info" if message.over else _PAGERDUTY_SEVERITIES.get(message.kind, "error")
    address: dict[str, Any] = {"routing_key": routing_key, "dedup_key": message.incident}
    trigger = {**address, "event_action": "trigger", "payload": payload, "links": links}
    resolve = {**address, "event_action": "resolve"}
    bodies = {MessageKind.RECOVERY: [resolve], MessageKind.TEST: [trigger, resolve]}.get(message.kind, [trigger])
    return [(PAGERDUTY_ALERTS, body) for body in bodies]


def email_of(message: Message, link: str) -> EmailMessage:
    mail = EmailMessage()
    # The mail library, like any mail reader, would decode "=?...?=" in a subject.
    mail["Subject"] = clip(message.title, 200).replace("=?", "= ?")
    mail["Message-ID"] = f"<{message.id}@{_MAIL_DOMAIN}>"
    mail["Auto-Submitted"] = "auto-generated"
    first = f"{message.incident}-1"
    if message.id not in (first, message.incident):
        mail["In-Reply-To"] = mail["References"] = f"<{first}@{_MAIL_DOMAIN}>"
    mail.set_content(message.text(link), cte="quoted-printable")
    mail.add_alternative(_html(message, link), subtype="html", cte="quoted-printable")
    return mail


def _html(message: Message, link: str) -> str:
    cell = 'style="text-align:left;vertical-align:top;padding:2px 12px 2px 0"'
    rows = "".join(
        f"<tr><th {cell}>{escape(label)}</th><td {cell}>{escape(value)}</td></tr>"
        for label, value in message.facts.items()
    )
    links = " · ".join(f'<a href="{escape(url)}">{text}</a>' for text, url in _links(message, link).items())
    return (
        f'<div style="font-family:sans-serif"><h3>{escape(message.title)}</h3><table>{rows}</table><p>{links}</p></div>'
    )
