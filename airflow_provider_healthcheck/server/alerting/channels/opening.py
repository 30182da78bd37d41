"""From a connection's id to the channel that it describes."""

import re
from urllib.parse import urlsplit

from airflow.sdk.exceptions import AirflowNotFoundException

from airflow_provider_healthcheck.core.alerting.retrying import SendError
from airflow_provider_healthcheck.server.airflow_internals.alerting import Connection, find_connection
from airflow_provider_healthcheck.server.alerting.channels.base import Channel, misconfigured
from airflow_provider_healthcheck.server.alerting.channels.mail import Email
from airflow_provider_healthcheck.server.alerting.channels.other import AppriseServices
from airflow_provider_healthcheck.server.alerting.channels.web import (
    PagerDuty,
    SlackApp,
    SlackWebhook,
    Teams,
    Webhook,
    address_of,
)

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
    host = urlsplit(address_of(connection)).hostname or ""
    if host.endswith(".webhook.office.com"):
        raise misconfigured("Office 365 connectors are retired. Use the URL of a Teams workflow.")
    return next((kind for pattern, kind in _HOSTS.items() if re.fullmatch(pattern, host)), Webhook)
