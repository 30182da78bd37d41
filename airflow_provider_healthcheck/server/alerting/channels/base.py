"""What every channel does."""

from abc import ABC, abstractmethod
from datetime import timedelta
from typing import ClassVar

from airflow_provider_healthcheck.core.alerting.message import Message
from airflow_provider_healthcheck.core.alerting.retrying import SendError
from airflow_provider_healthcheck.runtime.board import board_link
from airflow_provider_healthcheck.server.airflow_internals.alerting import Connection

TIMEOUT_SECONDS = 10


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
