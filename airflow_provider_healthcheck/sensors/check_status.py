"""Waiting for an outside job, which a task before this one started, to end well."""

from typing import TYPE_CHECKING, Any, Literal

from airflow.sdk import Context, XComArg

from airflow_provider_healthcheck.jobs.base import Job
from airflow_provider_healthcheck.jobs.errors import JobNotIdentifiedError
from airflow_provider_healthcheck.jobs.task.records import JobHandle
from airflow_provider_healthcheck.jobs.task.upstream import UpstreamJob
from airflow_provider_healthcheck.jobs.task.wait import JobWaitingOperator, require_job
from airflow_provider_healthcheck.waits.task.polling import refuse_arguments

if TYPE_CHECKING:
    from airflow_provider_healthcheck.breakers.task.guardrails import Guardrails

_REFUSED = {
    "poke_interval": "Use guardrails=Guardrails(every=...), with retries= for the number of checks after the first.",
    "timeout": "Use guardrails=Guardrails(retries=..., every=...), which ends the wait, or add max_total= to them.",
    "exponential_backoff": 'Use guardrails=Guardrails(every=..., backoff="exponential").',
    "max_wait": 'Use guardrails=Guardrails(every=..., backoff="exponential", max_wait=...).',
    "soft_fail": "It would hide a job that did not succeed. To go on regardless, give the next task a trigger_rule.",
    "never_fail": "It would hide a job that did not succeed. To go on regardless, give the next task a trigger_rule.",
    "silent_fail": "It would hide a service that cannot be asked. Short outages are waited out already.",
}


class CheckStatusSensor(JobWaitingOperator):
    """Wait for the job that the upstream ``ExecuteJobOperator`` started, and return its id.

    :param job_task_id: The task that started the job, if there are several upstream.
    :param job_id: The id to check. With ``job`` as well, no upstream task is needed.
    :param job: The job to check, in place of the upstream task's.
    :param guardrails: By default one check and 24 more, 5 minutes apart; ``"asap"`` makes that 30 seconds.
    :param cancel_on_timeout: Cancel the job when the guardrails run out.
    :param deferrable: ``False`` waits by rescheduling, for an Airflow without a triggerer.
    :param mode: ``poke`` keeps a worker, and ``reschedule`` does not. Without one, the wait is deferred.
    """

    template_fields = ("job", "job_id")
    ui_color = "#e6f1f2"

    def __init__(
        self,
        *,
        job: Job | None = None,
        job_id: str | int | XComArg | None = None,
        job_task_id: str | None = None,
        guardrails: "Guardrails | Literal['asap'] | None" = None,
        cancel_on_timeout: bool = False,
        deferrable: bool | None = None,
        mode: Literal["poke", "reschedule"] | None = None,
        **kwargs: Any,
    ) -> None:
        sensor_arguments = {key: kwargs.pop(key) for key in kwargs.keys() & _REFUSED}
        deferrable = mode is None if deferrable is None else deferrable
        super().__init__(guardrails=guardrails, cancel_on_timeout=cancel_on_timeout, deferrable=deferrable, **kwargs)
        refuse_arguments(self, sensor_arguments, _REFUSED)
        if mode not in (None, "poke", "reschedule"):
            raise ValueError(f"Task {self.task_id!r}: mode must be 'poke' or 'reschedule', not {mode!r}.")
        self.mode = mode
        self.job = job
        self.job_id = job_id
        self.job_task_id = job_task_id
        self.job_conn_id = getattr(job, "conn_id", None)
        # A task's output or a template can render to nothing, which is not the same as giving no id.
        self._id_given = job_id is not None

    def execute(self, context: Context) -> str:
        return self.wait_for_job(context)

    def attach(self, context: Context) -> tuple[Job, JobHandle]:
        job_id = self._explicit_id()
        if self.job is not None and job_id is not None:
            job, handle = require_job(self.job), JobHandle(job_id=job_id)
        else:
            upstream = UpstreamJob(self, context, self.job_task_id, job_id)
            job, handle = upstream.job() if self.job is None else require_job(self.job), upstream.handle
        self.job_conn_id = getattr(job, "conn_id", None)
        self.job_url = handle.url or self.find_url(job, handle.job_id)
        return job, handle

    def _explicit_id(self) -> str | None:
        if not self._id_given:
            return None
        if not isinstance(self.job_id, str | int) or str(self.job_id).strip() in ("", "None"):
            raise JobNotIdentifiedError(f"job_id should be the id of one job, but it came out as {self.job_id!r}.")
        return str(self.job_id)
