"""How a control ends a task. Each carries the diagnosis that ``classify`` gives it."""

from airflow.sdk.exceptions import AirflowException, AirflowFailException

from airflow_provider_healthcheck.core.errors.diagnosis import Cause, Diagnosis, ErrorKind, Side


class CheckFailedError(AirflowFailException):
    """The delivery is late or wrong. Looking again would find the same, so the task is not retried."""

    diagnosis = Diagnosis(
        kind=ErrorKind.DATA,
        cause=Cause.BAD_DATA,
        side=Side.SOURCE,
        advice="Read the findings, have the data corrected, then clear this task.",
        rule="control-finding",
    )


class CouldNotCheckError(AirflowException):
    """A control could not look. It may be retried, as the cause deserves."""

    def __init__(self, message: str, diagnosis: Diagnosis | None = None) -> None:
        super().__init__(message)
        self.diagnosis = diagnosis
