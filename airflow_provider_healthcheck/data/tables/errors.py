"""A declaration that does not fit the table or connection it points to."""

from airflow_provider_healthcheck.core.errors.diagnosis import Cause, Diagnosis, ErrorKind


class CannotMeasureError(ValueError):
    """Its message holds names only, so it doubles as the advice that the board shows."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.diagnosis = Diagnosis(kind=ErrorKind.BLOCKER, cause=Cause.CONFIG, advice=message, rule="stage-declaration")
