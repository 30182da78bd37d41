"""A message in each channel's own form. No value is ever placed where it would be read as markup."""

import json
from email.message import EmailMessage
from html import escape
from typing import Any

from airflow_provider_healthcheck.core.alerting.message import Message, MessageKind, clip

OPEN_THE_BOARD = "Open the board"
_MAIL_DOMAIN = "healthcheck.invalid"
_TEAMS_BYTES = 24_000
_SLACK_SECTION = 3000
_TEAMS_COLOURS = {MessageKind.ALERT: "Attention", MessageKind.REMINDER: "Warning", MessageKind.RECOVERY: "Good"}


def webhook_body(message: Message, link: str) -> dict[str, Any]:
    fields = message.model_dump(mode="json")
    subject = fields.pop("subject")
    return {**fields, **subject, "link": link, "text": message.text(link)}


def teams_body(message: Message, link: str) -> dict[str, Any]:
    """A TextBlock or a FactSet would render Markdown, where a TextRun is literal."""
    colour = _TEAMS_COLOURS.get(message.kind, "Default")
    blocks = [_teams_line(_teams_run(message.title, weight="Bolder", size="Medium", color=colour))]
    for label, value in message.facts.items():
        blocks.append(_teams_line(_teams_run(f"{label}: ", weight="Bolder"), _teams_run(value)))
        if len(json.dumps(blocks)) > _TEAMS_BYTES:
            blocks[-1] = _teams_line(_teams_run("The rest is on the board."))
            break
    card = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.4",
        "msteams": {"width": "Full"},
        "body": blocks,
        "actions": [{"type": "Action.OpenUrl", "title": OPEN_THE_BOARD, "url": link}],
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
    for line in message.lines():
        text = _slack_text(line, _SLACK_SECTION - 1)
        if len(sections[-1]) + len(text) >= _SLACK_SECTION:
            sections.append("")
        sections[-1] += text + "\n"
    blocks = [
        {"type": "header", "text": _slack_plain(_slack_text(message.title, 150))},
        *({"type": "section", "text": _slack_plain(section.strip())} for section in sections if section),
        {"type": "section", "text": {"type": "mrkdwn", "text": f"<{escape(link, quote=False)}|{OPEN_THE_BOARD}>"}},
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


def pagerduty_bodies(message: Message, link: str, routing_key: str) -> list[dict[str, Any]]:
    """A test opens an incident and resolves it at once. A notice is informational, and stays for a person to close."""
    address = {"routing_key": routing_key, "dedup_key": message.incident}
    urgent = message.kind in (MessageKind.ALERT, MessageKind.REMINDER)
    payload = {
        "summary": message.title,
        "source": message.subject.feed or message.subject.dag_id or message.subject.connection or "airflow",
        "severity": "error" if urgent else "info",
        "custom_details": message.facts,
    }
    trigger: dict[str, Any] = {
        **address,
        "event_action": "trigger",
        "payload": payload,
        "links": [{"href": link, "text": OPEN_THE_BOARD}],
    }
    resolve: dict[str, Any] = {**address, "event_action": "resolve"}
    return {MessageKind.RECOVERY: [resolve], MessageKind.TEST: [trigger, resolve]}.get(message.kind, [trigger])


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
    return (
        f'<div style="font-family:sans-serif"><h3>{escape(message.title)}</h3><table>{rows}</table>'
        f'<p><a href="{escape(link)}">{OPEN_THE_BOARD}</a></p></div>'
    )
