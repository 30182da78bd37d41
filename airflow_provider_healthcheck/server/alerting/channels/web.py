"""The channels that take a JSON POST: Teams, Slack, PagerDuty and any webhook."""

from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlencode

import requests

from airflow_provider_healthcheck.core.alerting.forms import (
    PAGERDUTY_ALERTS,
    pagerduty_events,
    slack_body,
    teams_body,
    webhook_body,
)
from airflow_provider_healthcheck.core.alerting.message import Message
from airflow_provider_healthcheck.core.alerting.retrying import SendError
from airflow_provider_healthcheck.core.errors.retry_after import parse_retry_after
from airflow_provider_healthcheck.server.airflow_internals.alerting import Connection
from airflow_provider_healthcheck.server.alerting.channels.base import TIMEOUT_SECONDS, Channel, misconfigured

_SCHEMES = ("http", "https")
_OUR_EXTRAS = {"format", "endpoint", "headers", "verify", "timeout", "channel"}
_WORTH_RETRYING = {408, 409, 425, 429}
_SLACK_PASSING_FAULTS = {"ratelimited", "internal_error", "service_unavailable", "fatal_error", "request_timeout"}


def _is_url(text: str | None) -> bool:
    return (text or "").strip().lower().startswith(("http://", "https://"))


def _other_extras(connection: Connection) -> dict[str, str]:
    return {k: v for k, v in connection.extra_dejson.items() if k not in _OUR_EXTRAS and isinstance(v, str)}


def address_of(connection: Connection) -> str:
    """The URL in the password, where Airflow keeps it secret, or else the one that the other fields spell."""
    if _is_url(connection.password):
        return str(connection.password).strip()
    host, schema = (connection.host or "").strip(), connection.schema or ""
    if not host:
        return ""
    scheme = next((name for name in (schema, connection.conn_type) if name in _SCHEMES), "https")
    start, _, rest = (host if _is_url(host) else f"{scheme}://{host}").partition("://")
    server, slash, path = rest.partition("/")
    url = f"{start}://{server}{f':{connection.port}' if connection.port else ''}{slash}{path}"
    for part in filter(None, ("" if schema in _SCHEMES else schema, connection.extra_dejson.get("endpoint"))):
        url = f"{url.rstrip('/')}/{part.lstrip('/')}"
    # Airflow turns the query of a connection written as an https:// URI into extras.
    query = urlencode(_other_extras(connection)) if connection.conn_type == "https" else ""
    return f"{url}{'&' if '?' in url else '?'}{query}" if query else url


class WebChannel(Channel):
    def url(self) -> str:
        if url := address_of(self.connection):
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
        base = address_of(self.connection) or "https://hooks.slack.com/services"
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
        base = address_of(self.connection) or "https://events.pagerduty.com"
        for path, body in pagerduty_events(message, link, key):
            self.post(base.rstrip("/").removesuffix(PAGERDUTY_ALERTS) + path, body)
