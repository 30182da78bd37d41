"""Any service that Apprise knows, through a connection in the form of Airflow's Apprise provider."""

import json

from apprise import Apprise, NotifyFormat, NotifyType

from airflow_provider_healthcheck.core.alerting.message import Message, MessageKind
from airflow_provider_healthcheck.core.alerting.retrying import SendError
from airflow_provider_healthcheck.server.alerting.channels.base import Channel, misconfigured

_TYPES = {
    MessageKind.ALERT: NotifyType.FAILURE,
    MessageKind.REMINDER: NotifyType.WARNING,
    MessageKind.RECOVERY: NotifyType.SUCCESS,
}


class AppriseServices(Channel):
    def send(self, message: Message, link: str) -> str | None:
        body, kind = "\n".join([*message.lines(), link]), _TYPES.get(message.kind, NotifyType.INFO)
        # Without the text format, Apprise would leave mentions and Markdown live.
        accepted = [
            bool(service.notify(body, message.title, kind, body_format=NotifyFormat.TEXT))
            for service in self._services()
        ]
        if not any(accepted):
            raise SendError("Apprise could not deliver it. The API server's log has the reason.")
        return None if all(accepted) else f"Only {sum(accepted)} of its {len(accepted)} services accepted it."

    def _services(self) -> list[Apprise]:
        config = self.extra.get("config") or []
        config = json.loads(config) if isinstance(config, str) else config
        services = [Apprise(entry["path"]) for entry in (config if isinstance(config, list) else [config])]
        if not services or not all(map(len, services)):
            raise misconfigured("its extra needs 'config': {'path': URL}, with URLs that Apprise knows.")
        return services
