"""The channels that alerts go to, and which of them a connection describes."""

import json
import re
import smtplib
import uuid
from abc import ABC, abstractmethod
from datetime import UTC, datetime, timedelta
from email.utils import formatdate, getaddresses
from typing import Any, ClassVar
from urllib.parse import urlencode, urlsplit

import requests
from airflow.providers.smtp.hooks.smtp import SmtpHook
from airflow.sdk import Connection
from airflow.sdk.exceptions import AirflowNotFoundException
from apprise import Apprise, NotifyFormat, NotifyType

from airflow_provider_healthcheck._airflow.variables import find_connection
from airflow_provider_healthcheck.alerts.forms import (
    PAGERDUTY_ALERTS,
    apprise_text,
    email_of,
    pagerduty_events,
    slack_body,
    teams_body,
    webhook_body,
)
from airflow_provider_healthcheck.alerts.message import Message, MessageKind, SendError
from airflow_provider_healthcheck.config import SCHEMES, address_of, board_link
from airflow_provider_healthcheck.errors.classify import parse_retry_after
from airflow_provider_healthcheck.models import Record

TIMEOUT_SECONDS = 10
_TLS_HINT = "Port 587 needs the extra disable_ssl, port 465 disable_tls, and a server without TLS both."
_OUR_EXTRAS = {"format", "endpoint", "headers", "verify", "timeout", "channel"}
_WORTH_RETRYING = {408, 409, 425, 429}
_SLACK_PASSING_FAULTS = {"ratelimited", "internal_error", "service_unavailable", "fatal_error", "request_timeout"}
_TYPES = {
    MessageKind.ALERT: NotifyType.FAILURE,
    MessageKind.REMINDER: NotifyType.WARNING,
    MessageKind.RECOVERY: NotifyType.SUCCESS,
}


class Channel(ABC):
    read_by_people: ClassVar[bool] = True
    """Many messages at once then go as one digest."""
    quota: ClassVar[tuple[int, timedelta] | None] = None

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.extra = connection.extra_dejson

    def deliver(self, message: Message) -> str | None:
        """Returns only if the channel accepted it, with a caveat if there is one. Otherwise raises ``SendError``."""
        try:
            return self.send(message, board_link(message.subject))
        except SendError:
            raise
        except Exception as error:
            # A library's own text tends to quote the URL, which is the secret.
            raise SendError(f"it could not be reached ({type(error).__name__}). Check its address.") from None

    @abstractmethod
    def send(self, message: Message, link: str) -> str | None: ...


def misconfigured(problem: str) -> SendError:
    return SendError(problem, permanent=True)


class _Session(SmtpHook):
    """Airflow's own sign-in, on a connection that is already looked up. The send queue does the retrying."""

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection.conn_id)
        fields = {name: getattr(connection, name) for name in ("conn_id", "host", "port", "login", "password")}
        extra = {**connection.extra_dejson, "retry_limit": 0, "timeout": TIMEOUT_SECONDS}
        self._found = Connection(extra=json.dumps(extra), **fields)

    def get_connection(self, conn_id: str) -> Any:  # type: ignore[override]
        return self._found

    @property
    def client(self) -> Any:
        return self._smtp_client


class Email(Channel):
    def send(self, message: Message, link: str) -> str | None:
        to, sender = self.extra.get("to"), self.extra.get("from_email")
        if not (to and sender):
            raise misconfigured("an SMTP connection needs 'to' and 'from_email' in its extra.")
        mail = email_of(message, link)
        recipients = to.replace(";", ",") if isinstance(to, str) else ", ".join(to)
        mail["From"], mail["To"], mail["Date"] = sender, recipients, formatdate(usegmt=True)
        session = _Session(self.connection)
        try:
            with session:
                refused = session.client.send_message(mail, to_addrs=[a for _, a in getaddresses([recipients]) if a])
        except smtplib.SMTPRecipientsRefused as error:
            permanent = all(code >= 500 for code, _ in error.recipients.values())
            raise SendError("the mail server refused every recipient.", permanent=permanent) from None
        except smtplib.SMTPResponseException as error:
            raise SendError(f"the mail server answered {error.smtp_code}.", permanent=error.smtp_code >= 500) from None
        except OSError as error:
            raise SendError(f"the mail server could not be reached ({type(error).__name__}). {_TLS_HINT}") from None
        return f"The mail server refused {len(refused)} of the recipients." if refused else None


def _is_url(text: str | None) -> bool:
    return (text or "").strip().lower().startswith(("http://", "https://"))


def _other_extras(connection: Connection) -> dict[str, str]:
    return {k: v for k, v in connection.extra_dejson.items() if k not in _OUR_EXTRAS and isinstance(v, str)}


def url_of(connection: Connection) -> str:
    """The URL in the password, where Airflow keeps it secret, or else the one that the other fields spell."""
    if _is_url(connection.password):
        return str(connection.password).strip()
    if not (connection.host or "").strip():
        return ""
    schema = connection.schema or ""
    url = address_of(connection, default_scheme="http" if connection.conn_type == "http" else "https")
    for part in filter(None, ("" if schema.lower() in SCHEMES else schema, connection.extra_dejson.get("endpoint"))):
        url = f"{url.rstrip('/')}/{part.lstrip('/')}"
    # Airflow turns the query of a connection written as an https:// URI into extras.
    query = urlencode(_other_extras(connection)) if connection.conn_type == "https" else ""
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


class WebChannel(Channel):
    def url(self) -> str:
        if url := url_of(self.connection):
            return url
        raise misconfigured("the connection has no URL. Put the whole URL in its password field.")

    def post(self, url: str, body: dict[str, Any], headers: dict[str, str] | None = None, **options: Any) -> Any:
        """Any reply but a 2xx is a failure: a redirect would turn the POST into a GET that looks like success."""
        headers = {**self.extra.get("headers", {}), **(headers or {})}
        options |= {"timeout": TIMEOUT_SECONDS, "verify": self.extra.get("verify", True), "allow_redirects": False}
        with requests.post(url, json=body, headers=headers, stream=True, **options) as reply:
            if not 200 <= reply.status_code < 300:
                raise _refusal(reply)
            return self.read(reply)

    def read(self, reply: requests.Response) -> Any:
        return None


def _refusal(reply: requests.Response) -> SendError:
    status = reply.status_code
    if status >= 500 or status in _WORTH_RETRYING:
        wait = parse_retry_after(reply.headers.get("Retry-After", ""), datetime.now(UTC))
        return SendError(f"it answered HTTP {status}.", retry_after=wait)
    return misconfigured(f"it answered HTTP {status}. Check the connection's URL and credentials.")


class Webhook(WebChannel):
    read_by_people = False

    def send(self, message: Message, link: str) -> None:
        connection = self.connection
        # As in Airflow's own HTTP connections, other extras are headers.
        headers = {} if connection.conn_type == "https" else _other_extras(connection)
        secret = "" if _is_url(connection.password) else connection.password or ""
        if secret and not connection.login:
            headers["Authorization"] = f"Bearer {secret}"
        login = (connection.login, secret) if connection.login else None
        self.post(self.url(), webhook_body(message, link), headers | {"Idempotency-Key": message.id}, auth=login)


class Teams(WebChannel):
    # A flow answers 202 and then drops what is over its 25 posts in five minutes.
    quota = (20, timedelta(minutes=5))

    def send(self, message: Message, link: str) -> None:
        self.post(self.url(), teams_body(message, link))


class SlackWebhook(WebChannel):
    def send(self, message: Message, link: str) -> None:
        token = self.connection.password
        base = url_of(self.connection) or "https://hooks.slack.com/services"
        url = f"{base.rstrip('/')}/{token.lstrip('/')}" if token and not _is_url(token) else self.url()
        self.post(url, slack_body(message, link))


class SlackApp(WebChannel):
    def send(self, message: Message, link: str) -> None:
        if not (self.connection.password and self.extra.get("channel")):
            raise misconfigured("a Slack connection needs its bot token as the password, and 'channel' in its extra.")
        url = f"{self.extra.get('base_url', 'https://slack.com/api').rstrip('/')}/chat.postMessage"
        body = {**slack_body(message, link), "channel": self.extra["channel"]}
        answer = self.post(url, body, {"Authorization": f"Bearer {self.connection.password}"})
        if not answer.get("ok"):
            code = str(answer.get("error"))[:60]
            raise SendError(f"Slack answered {code}.", permanent=code not in _SLACK_PASSING_FAULTS)

    def read(self, reply: requests.Response) -> Any:
        return reply.json()


class PagerDuty(WebChannel):
    read_by_people = False

    def send(self, message: Message, link: str) -> None:
        # In a `pagerduty` connection the password is the REST API's token, which sends no events.
        key = self.extra.get("routing_key") or (self.connection.conn_type != "pagerduty" and self.connection.password)
        if not key or _is_url(key):
            raise misconfigured("the connection has no integration key. Put it in its extra, as 'routing_key'.")
        base = url_of(self.connection) or "https://events.pagerduty.com"
        for path, body in pagerduty_events(message, link, key):
            self.post(base.rstrip("/").removesuffix(PAGERDUTY_ALERTS) + path, body)


class AppriseServices(Channel):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        config = self.extra.get("config") or []
        config = json.loads(config) if isinstance(config, str) else config
        self._services = [Apprise(entry["path"]) for entry in (config if isinstance(config, list) else [config])]
        if not self._services or not all(map(len, self._services)):
            raise misconfigured("its extra needs 'config': {'path': URL}, with URLs that Apprise knows.")
        if any(server.secure_protocol == "pagerduty" for service in self._services for server in service):
            raise misconfigured("through Apprise, a recovery would page. Use a connection of type pagerduty_events.")

    def send(self, message: Message, link: str) -> str | None:
        accepted = [_notify(service, message, link) for service in self._services]
        if not any(accepted):
            raise SendError("Apprise could not deliver it. The API server's log has the reason.")
        return None if all(accepted) else f"Only {sum(accepted)} of its {len(accepted)} services accepted it."


def _notify(service: Apprise, message: Message, link: str) -> bool:
    # Apprise knows each service's limit, but sends more and lets the service refuse it.
    title, body = apprise_text(message, link, min(server.body_maxlen for server in service))
    # Without the text format, it would escape no HTML or Markdown.
    return bool(service.notify(body, title, _TYPES.get(message.kind, NotifyType.INFO), body_format=NotifyFormat.TEXT))


FORMATS: dict[str, type[Channel]] = {"teams": Teams, "slack": SlackWebhook, "pagerduty": PagerDuty, "webhook": Webhook}
CONNECTION_TYPES: dict[str, type[Channel]] = {
    "smtp": Email,
    "email": Email,
    "teams": Teams,
    "msteams": Teams,
    "slackwebhook": SlackWebhook,
    "slack": SlackApp,
    "pagerduty": PagerDuty,
    "pagerduty_events": PagerDuty,
    "apprise": AppriseServices,
}
_WEB_TYPES = ("http", "https", "webhook", "generic")
_HOSTS: dict[str, type[Channel]] = {
    r".+\.(logic\.azure|powerplatform)\.\w+": Teams,
    r"hooks\.slack(-gov)?\.com": SlackWebhook,
    r"events\.(eu\.)?pagerduty\.com": PagerDuty,
}


def open_channel(conn_id: str) -> Channel:
    try:
        connection = find_connection(conn_id)
        return _kind_of(connection)(connection)
    except AirflowNotFoundException:
        raise misconfigured("there is no such connection. Add it under Admin > Connections.") from None
    except SendError:
        raise
    except Exception as error:
        raise SendError(f"the connection could not be read ({type(error).__name__}).") from None


def _kind_of(connection: Connection) -> type[Channel]:
    if connection.conn_type in CONNECTION_TYPES:
        return CONNECTION_TYPES[connection.conn_type]
    if connection.conn_type not in _WEB_TYPES:
        usable = ", ".join(["http", *CONNECTION_TYPES])
        raise misconfigured(f"a connection of type {connection.conn_type!r} is no channel. Use one of: {usable}.")
    if name := connection.extra_dejson.get("format"):
        if name not in FORMATS:
            raise misconfigured(f"its format {name!r} is unknown. Use one of: {', '.join(FORMATS)}.")
        return FORMATS[name]
    host = urlsplit(url_of(connection)).hostname or ""
    if host.endswith(".webhook.office.com"):
        raise misconfigured("Office 365 connectors are retired. Use the URL of a Teams workflow.")
    return next((kind for pattern, kind in _HOSTS.items() if re.fullmatch(pattern, host)), Webhook)


class ChannelTest(Record):
    channel: str
    accepted: bool
    detail: str
    """A sentence that holds no secret."""


def send_test(conn_id: str) -> ChannelTest:
    """Sends one test message now, past the send queue. It does not raise."""
    identifier = uuid.uuid4().hex
    facts = {"Channel": conn_id, "Next step": "None. Alerts routed to this connection will arrive here."}
    message = Message(
        id=identifier, incident=identifier, kind=MessageKind.TEST, title="Test alert from Airflow", facts=facts
    )
    try:
        caveat = open_channel(conn_id).deliver(message)
    except SendError as error:
        return ChannelTest(channel=conn_id, accepted=False, detail=f"{conn_id} did not accept the test: {error}")
    return ChannelTest(
        channel=conn_id, accepted=True, detail=caveat or f"{conn_id} accepted the test. See that it arrived."
    )
