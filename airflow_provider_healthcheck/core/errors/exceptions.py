"""Exceptions with which a task says for itself what kind of error it met."""

from datetime import timedelta
from typing import ClassVar

from airflow_provider_healthcheck.core.declarations.units import parse_duration
from airflow_provider_healthcheck.core.errors.advice import diagnose
from airflow_provider_healthcheck.core.errors.diagnosis import Cause, ErrorKind, Side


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
        """``retry_after`` is a duration, or a number of seconds."""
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
    """A person must act, so trying again is pointless."""

    kind = ErrorKind.BLOCKER
    usual_advice = "Trying again will not help. Read the error in the task's log and remove its cause."


class TransientError(DiagnosedError):
    """This should correct itself."""

    kind = ErrorKind.TRANSIENT
    usual_advice = "This should pass. If it lasts, read the error in the task's log."


class BadDataError(DiagnosedError):
    """The rows are wrong, and would be on another try."""

    kind = ErrorKind.DATA
    usual_cause = Cause.BAD_DATA


class RetriesSpentError(TransientError):
    """A transient error that the task has already retried as often as it may. Guardrails add no tries of their own."""
