"""Any service that Apprise knows, through a connection in the form of Airflow's Apprise provider."""

import json

from apprise import Apprise, NotifyFormat, NotifyType

from airflow_provider_healthcheck.core.alerting.message import Message, MessageKind, clip
from airflow_provider_healthcheck.core.alerting.retrying import SendError
from airflow_provider_healthcheck.server.airflow_internals.alerting import Connection
from airflow_provider_healthcheck.server.alerting.channels.base import Channel, misconfigured

_TYPES = {
    MessageKind.ALERT: NotifyType.FAILURE,
    MessageKind.REMINDER: NotifyType.WARNING,
    MessageKind.RECOVERY: NotifyType.SUCCESS,
}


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
        kind = _TYPES.get(message.kind, NotifyType.INFO)
        # Without the text format, Apprise would leave mentions and Markdown live.
        accepted = [
            bool(service.notify(_body(service, message, link), message.title, kind, body_format=NotifyFormat.TEXT))
            for service in self._services
        ]
        if not any(accepted):
            raise SendError("Apprise could not deliver it. The API server's log has the reason.")
        return None if all(accepted) else f"Only {sum(accepted)} of its {len(accepted)} services accepted it."


def _body(service: Apprise, message: Message, link: str) -> str:
    """Apprise knows each service's limit, but sends more and lets the service refuse it. Some count the title."""
    room = min(server.body_maxlen for server in service) - len(f"{message.title}\r\n\n{link}")
    return "\n".join([clip("\n".join(message.lines()), max(room, 1)), link])
