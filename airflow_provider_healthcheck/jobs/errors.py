"""The ways in which a job task fails."""

from typing import ClassVar

from airflow.sdk.exceptions import AirflowException, AirflowFailException

from airflow_provider_healthcheck.errors.diagnosis import Cause, Diagnosis, ErrorKind, TransientError


class JobError(AirflowFailException):
    """
    A job's final failure. No retry, by Airflow or by a retry policy, runs the task again, whatever the message says.

    :param message: What happened to the job.
    :param diagnosis: Its cause, as ``classify`` returns it.
    """

    code: ClassVar[str]
    advice: ClassVar[str]
    usual_kind: ClassVar[ErrorKind] = ErrorKind.BLOCKER
    usual_cause: ClassVar[Cause] = Cause.OTHER

    def __init__(self, message: str, diagnosis: Diagnosis | None = None) -> None:
        super().__init__(f"{self.code}: {message}")
        self.diagnosis = diagnosis or Diagnosis(
            kind=self.usual_kind, cause=self.usual_cause, advice=self.advice, rule=self.code
        )


class JobErroredError(JobError):
    code = "JOB_ERRORED"
    advice = "Read the job's own log and remove the cause, then clear the task that starts it."


class JobCancelledError(JobError):
    code = "JOB_CANCELLED"
    advice = "Find out why the job was cancelled, then clear the task that starts it."


class JobStillRunningError(JobError):
    code = "JOB_STILL_RUNNING"
    advice = "Clear this task to go on waiting, or give it larger guardrails."
    usual_kind = ErrorKind.TRANSIENT
    usual_cause = Cause.TIMEOUT


class JobUncheckedError(JobError):
    code = "JOB_UNCHECKED"
    advice = "Restore access to the service, then clear this task to go on waiting."


class JobNotStartedError(JobError):
    code = "JOB_NOT_STARTED"
    advice = "Remove the cause, then clear this task."


class JobStartUnknownError(JobError):
    code = "JOB_START_UNKNOWN"
    advice = "Look in the service for the job, then follow the steps in the task's log."


class JobNotIdentifiedError(JobError):
    code = "JOB_NOT_IDENTIFIED"
    advice = "Tell the sensor which job to check: job_task_id, or job and job_id."


class CheckBrokenError(AirflowException):
    """Checks keep failing for a reason that is not understood. The task's own retries apply, and reattach."""

    def __init__(self, message: str, diagnosis: Diagnosis) -> None:
        super().__init__(message)
        self.diagnosis = diagnosis


class ServiceBusyError(TransientError):
    """Raised by a job's ``prepare`` or ``start``: nothing was started, and the start should be tried later."""

    usual_cause = Cause.CONFLICT
