"""Starting an outside job, once."""

from typing import TYPE_CHECKING, Any, Literal

from airflow.sdk import Context

from airflow_provider_healthcheck._airflow.task import ResolveMixin, map_index_of
from airflow_provider_healthcheck.jobs.base import Job
from airflow_provider_healthcheck.jobs.errors import JobCancelledError
from airflow_provider_healthcheck.jobs.task.records import HANDLE_KEY, JobHandle, to_spec
from airflow_provider_healthcheck.jobs.task.start import Starter
from airflow_provider_healthcheck.jobs.task.wait import JobWaitingOperator, require_job
from airflow_provider_healthcheck.waits.task.polling import shared_defaults

if TYPE_CHECKING:
    from airflow_provider_healthcheck.breakers.task.guardrails import Guardrails


class ExecuteJobOperator(JobWaitingOperator):
    """Start ``job`` and return its id. A retry follows the same job, and so does a cleared task if it still runs.

    :param job: What to start, such as an ``HttpJob`` or a ``GlueJob``. Its fields are templated.
    :param wait: Also wait for the job, as ``CheckStatusSensor`` would.
    :param retry_cancelled: With ``wait``, how many times to start a cancelled job again before reporting it.
    :param guardrails: How often to try a start that the service puts off, and how often to check.
    :param cancel_on_timeout: With ``wait``, cancel the job when the guardrails run out.
    :param deferrable: ``False`` waits by rescheduling, for an Airflow without a triggerer.
    """

    template_fields = ("job",)
    ui_color = "#dbeafe"
    starts_job = True

    def __init__(
        self,
        *,
        job: Job,
        wait: bool = False,
        retry_cancelled: int = 0,
        guardrails: "Guardrails | Literal['asap'] | None" = None,
        cancel_on_timeout: bool = False,
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(guardrails=guardrails, cancel_on_timeout=cancel_on_timeout, deferrable=deferrable, **kwargs)
        if (retry_cancelled or (cancel_on_timeout and "cancel_on_timeout" not in shared_defaults(self))) and not wait:
            raise ValueError(
                "retry_cancelled and cancel_on_timeout need wait=True: only a task that waits can act on them."
            )
        self.job = job if isinstance(job, ResolveMixin) else require_job(job)
        self.wait = wait
        self.retry_cancelled = retry_cancelled
        self.job_conn_id = getattr(job, "conn_id", None)

    def execute(self, context: Context) -> str:
        if self.wait:
            return self.wait_for_job(context)
        job, handle = self.attach(context)
        return self.conclude(context, job, handle, None)

    def attach(self, context: Context) -> tuple[Job, JobHandle]:
        job = require_job(self.job)
        self._starter = Starter(job, self.retry_settings, context)
        spec = to_spec(job, self.dag.fileloc)
        job_id = self._starter.ensure_started()
        self.job_url = self.find_url(job, job_id)
        return job, JobHandle(
            job_id=job_id,
            map_index=map_index_of(context["ti"]),
            url=self.job_url,
            variable=self._starter.records.variable,
            spec=dict(spec) if spec else None,
        )

    def conclude(self, context: Context, job: Job, handle: JobHandle, error: Exception | None) -> str:
        if isinstance(error, JobCancelledError) and self._starter.record.cancellations < self.retry_cancelled:
            self.log.warning("The job was cancelled, and will be requested again")
            self._starter.start_again_later()
        context["ti"].xcom_push(HANDLE_KEY, handle.model_dump(mode="json"))
        return super().conclude(context, job, handle, error)
