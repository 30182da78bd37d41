"""What an error is, whose it is and what to do about it, and the exceptions with which a task says so itself."""

from datetime import timedelta
from enum import StrEnum
from typing import ClassVar

from pydantic import BaseModel, ConfigDict

from airflow_provider_healthcheck.units import parse_duration


class ErrorKind(StrEnum):
    BLOCKER = "blocker"
    TRANSIENT = "transient"
    DATA = "data"
    UNKNOWN = "unknown"


class Cause(StrEnum):
    AUTH = "auth"
    PERMISSION = "permission"
    NOT_FOUND = "not_found"
    BILLING = "billing"
    QUOTA = "quota"
    CAPACITY = "capacity"
    HISTORY_WINDOW = "history_window"
    CONFIG = "config"
    THROTTLED = "throttled"
    UNAVAILABLE = "unavailable"
    TIMEOUT = "timeout"
    CONNECTION = "connection"
    CONFLICT = "conflict"
    MALFORMED_REPLY = "malformed_reply"
    BAD_DATA = "bad_data"
    BUG = "bug"
    OTHER = "other"


class Side(StrEnum):
    SOURCE = "source"
    DESTINATION = "destination"


class Diagnosis(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: ErrorKind
    cause: Cause
    side: Side | None = None
    advice: str = ""
    retry_after: float | None = None
    """Seconds that the other system asked us to wait."""
    rule: str | None = None


_BLOCKERS = {
    Cause.AUTH: "The credentials were rejected. Put working ones in the connection; trying again can lock the account.",
    Cause.PERMISSION: "The account may not do this. Grant it the permission that the error names.",
    Cause.NOT_FOUND: "Something that the task needs is not there. Correct its name, or create or restore it.",
    Cause.BILLING: "The account is unpaid or out of credit. Ask its owner to settle the bill or renew the plan.",
    Cause.QUOTA: "A fixed allowance is used up. Have it raised, or remove what is no longer needed.",
    Cause.CAPACITY: "The system has run out of room. Free some space or add more.",
    Cause.HISTORY_WINDOW: "The source no longer keeps data that old. Move the start date inside its history window.",
    Cause.CONFIG: "A setting is missing or wrong. Correct the connection, variable, driver or certificate named.",
}
_TRANSIENTS = {
    Cause.THROTTLED: "Requests are being rate limited. Wait; if it recurs, run fewer at once, for example in a pool.",
    Cause.UNAVAILABLE: "The service is down or overloaded. Wait; if it lasts, look at the vendor's status page.",
    Cause.TIMEOUT: "No answer came in time. Try again; if it recurs, ask for less at once or allow longer.",
    Cause.CONNECTION: "The connection failed. Try again; if it lasts, check the host, the port and the firewall.",
    Cause.CONFLICT: "Other work was using the same thing. Try again; if it recurs, schedule the two apart.",
    Cause.MALFORMED_REPLY: "The reply was cut short or garbled. Try again; if it recurs, see what the server sends.",
}
_ADVICE = {
    **_BLOCKERS,
    **_TRANSIENTS,
    Cause.BAD_DATA: "Some rows do not fit. Find them in the task's log, then have them corrected or set aside.",
    Cause.BUG: "The code or the query has a mistake. Read the traceback in the task's log and correct it.",
    Cause.OTHER: "Read the task's log. If this error recurs, add a rule that says what it is.",
}
_KINDS = {
    **dict.fromkeys(_BLOCKERS, ErrorKind.BLOCKER),
    **dict.fromkeys(_TRANSIENTS, ErrorKind.TRANSIENT),
    Cause.BAD_DATA: ErrorKind.DATA,
}


def diagnose(
    cause: Cause,
    *,
    kind: ErrorKind | None = None,
    side: Side | None = None,
    advice: str | None = None,
    retry_after: float | None = None,
    rule: str | None = None,
) -> Diagnosis:
    """A diagnosis whose kind and advice are the cause's own unless given."""
    return Diagnosis(
        kind=kind or _KINDS.get(cause, ErrorKind.UNKNOWN),
        cause=cause,
        side=side,
        advice=advice or _ADVICE[cause],
        retry_after=retry_after,
        rule=rule,
    )


def is_guess(diagnosis: Diagnosis) -> bool:
    """Whether it rests only on words that any system might use, which are all in ``rules/general.yaml``."""
    return (diagnosis.rule or "").startswith("general_")


class DiagnosedError(Exception):
    """The kind is certain. With no ``cause``, ``classify`` looks for one in the message and the chain."""

    kind: ClassVar[ErrorKind]
    usual_cause: ClassVar[Cause] = Cause.OTHER
    usual_advice: ClassVar[str | None] = None

    def __init__(
        self,
        message: str = "",
        *,
        cause: Cause | str | None = None,
        side: Side | str | None = None,
        advice: str | None = None,
        retry_after: timedelta | str | float | None = None,
    ) -> None:
        """
        :param message: What went wrong.
        :param cause: Why, such as ``"auth"``. If left out, it is looked for in the message and the chained errors.
        :param side: Whether the ``"source"`` or the ``"destination"`` is at fault.
        :param advice: What a person should do about it.
        :param retry_after: How long to wait before the next try, as a duration or a number of seconds.
        """
        super().__init__(message)
        if isinstance(retry_after, timedelta | str):
            retry_after = parse_duration(retry_after).total_seconds()
        self.diagnosis = diagnose(
            Cause(cause or self.usual_cause),
            kind=self.kind,
            side=Side(side) if side else None,
            advice=advice or (None if cause else self.usual_advice),
            retry_after=retry_after,
            rule=type(self).__name__,
        )


class BlockerError(DiagnosedError):
    """Raise it when a person must act, so that trying again is pointless."""

    kind = ErrorKind.BLOCKER
    usual_advice = "Trying again will not help. Read the error in the task's log and remove its cause."


class TransientError(DiagnosedError):
    """Raise it for an error that should pass by itself, so that the task is tried again."""

    kind = ErrorKind.TRANSIENT
    usual_advice = "This should pass. If it lasts, read the error in the task's log."


class BadDataError(DiagnosedError):
    """Raise it when the data is wrong, so that another try would fail in the same way."""

    kind = ErrorKind.DATA
    usual_cause = Cause.BAD_DATA


class RetriesSpentError(TransientError):
    """A transient error that the task has already retried as often as it may. Guardrails add no tries of their own."""
