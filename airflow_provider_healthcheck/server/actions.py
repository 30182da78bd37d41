"""What a person asks for, and what they are told."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from sqlalchemy.orm import Session

from airflow_provider_healthcheck.events.model import Event, EventKind
from airflow_provider_healthcheck.events.results import Control
from airflow_provider_healthcheck.events.server.requests import Text, Time
from airflow_provider_healthcheck.models import Record
from airflow_provider_healthcheck.server.projections import store_events


class RefusedError(Exception):
    """The action makes no sense as things stand. Nothing was changed."""


def _says_something(reason: str) -> str:
    if not any(char.isprintable() and not char.isspace() for char in reason):
        raise ValueError("Give a reason. It is logged with your name.")
    return reason.strip()


class Reasoned(BaseModel):
    model_config = ConfigDict(extra="forbid")

    reason: Annotated[Text, AfterValidator(_says_something)]


class SlotRequest(Reasoned):
    slot: Time


class ReviewedRequest(SlotRequest):
    seen: Text | None = Field(default=None, description="Set by the board, so that only what it showed is agreed to.")


class RecoverRequest(ReviewedRequest):
    control: Control
    continue_run: bool = Field(
        default=False, description="Waive the findings for these exact files, and rerun what failed."
    )


class AcceptRequest(ReviewedRequest):
    check_again: bool | None = Field(
        default=None, description="Rerun the slot's failed tasks. By default, if the change failed it and you may."
    )


class AdoptRequest(ReviewedRequest):
    check_again: bool | None = Field(
        default=None, description="Rerun the slot's failed tasks. By default, if being unusual failed it and you may."
    )


class RerunRequest(SlotRequest):
    load_again: bool = Field(
        default=False, description="Rerun the landing task and every task after it, even those that succeeded."
    )


class SilenceRequest(Reasoned):
    until: Time


class Done(Record):
    message: str
    cleared_tasks: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Acting:
    """One person acting at one moment, in one transaction."""

    session: Session
    actor: str
    now: datetime

    def log(self, kind: EventKind, request: Reasoned, **fields: Any) -> list[Event]:
        event = Event(at=self.now, kind=kind, actor=self.actor, message=request.reason, **fields)
        return store_events(self.session, [event])
