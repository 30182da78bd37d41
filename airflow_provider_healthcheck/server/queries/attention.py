"""The counts that every page carries, of what needs a person besides the feeds."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Session

from airflow_provider_healthcheck.server.queries.asking import Reader


@dataclass(frozen=True)
class Attention:
    open_breakers: int = 0
    backlogs: int = 0
    failed_sends: int = 0
    silences: int = 0


def needing_attention(session: Session, reader: Reader, now: datetime) -> Attention:
    return Attention()
