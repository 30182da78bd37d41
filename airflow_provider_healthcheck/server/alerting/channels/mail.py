"""Email, through an SMTP connection."""

import json
import smtplib
from email.utils import formatdate, getaddresses
from typing import Any

from airflow.providers.smtp.hooks.smtp import SmtpHook

from airflow_provider_healthcheck.core.alerting.forms import email_of
from airflow_provider_healthcheck.core.alerting.message import Message
from airflow_provider_healthcheck.core.alerting.retrying import SendError
from airflow_provider_healthcheck.server.airflow_internals.alerting import Connection
from airflow_provider_healthcheck.server.alerting.channels.base import TIMEOUT_SECONDS, Channel, misconfigured

_TLS_HINT = "Port 587 needs the extra disable_ssl, port 465 disable_tls, and a server without TLS both."


class _Session(SmtpHook):
    """Airflow's own sign-in, on a connection that is already looked up. The outbox does the retrying."""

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
