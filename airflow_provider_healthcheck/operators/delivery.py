"""Sending documents at least once, through an outbox."""

from collections.abc import Callable, Collection, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from airflow.sdk import Context

from airflow_provider_healthcheck._airflow.task import fetching_connections
from airflow_provider_healthcheck.alerts.routes import Alerts
from airflow_provider_healthcheck.breakers.task.failures import rules_of
from airflow_provider_healthcheck.delivery.intake import SEGMENT_DOCUMENTS, KeyRule
from airflow_provider_healthcheck.delivery.outbox import Outbox, check_atomic
from airflow_provider_healthcheck.delivery.sender import Send, through_function
from airflow_provider_healthcheck.feeds.declarations.stages import ErrorView
from airflow_provider_healthcheck.hooks.storage import connect_store
from airflow_provider_healthcheck.units import parse_duration
from airflow_provider_healthcheck.waits.task.resumable import Items, ResumableOperator

if TYPE_CHECKING:
    from airflow_provider_healthcheck.breakers.task.guardrails import Guardrails


SHORTEST_LEASE = timedelta(seconds=2)


class GuaranteedDeliveryOperator(ResumableOperator):
    """
    Send each document at least once. It is kept in an outbox until the receiver acknowledges it.

    :param outbox: A folder on a disk, S3, GCS or Azure. One outbox serves one receiver.
    :param documents: A list, a task's output, or a function of the context that yields them. Without any, the task
        only sends what is waiting.
    :param python_callable: Called as ``f(document, key)`` or, with ``batch_size``, as ``f(documents, keys)``.
        Returning acknowledges, unless the result states a failure. An exception is classified.
    :param http_conn_id: Instead of a function, an HTTP connection. A 2xx that states no failure acknowledges.
    :param endpoint: The path on the HTTP connection.
    :param method: The HTTP method.
    :param reject_statuses: The HTTP statuses that mean that the document itself is rejected.
    :param envelope: Whether a batch is ``[{"key": ..., "document": ...}]`` or only the documents.
    :param batch_size: Send this many documents in each call. By default each goes alone, and not in a list.
    :param key: The field or function that gives a document's idempotency key. By default one is made.
    :param conn_id: The connection for the outbox's store.
    :param error_view: Where rejected documents go, and how many are tolerated. Without one they go to ``rejected/``
        in the outbox, and any fails the task once the rest are sent.
    :param guardrails: How often, and how far apart, consecutive transient errors are retried.
    :param lease: How long other runs must wait before they take over the documents of a run that died.
    :param alerts: The channels that get its alerts.
    :param deferrable: ``False`` waits by rescheduling, for an Airflow without a triggerer.
    """

    template_fields: Sequence[str] = (
        *ResumableOperator.template_fields,
        "outbox",
        "conn_id",
        "http_conn_id",
        "endpoint",
    )

    def __init__(
        self,
        *,
        outbox: str,
        documents: Items | None = None,
        python_callable: Callable[..., object] | None = None,
        http_conn_id: str | None = None,
        endpoint: str = "",
        method: str = "POST",
        reject_statuses: Collection[int] = (400, 413, 422),
        envelope: bool = True,
        batch_size: int | None = None,
        key: KeyRule = None,
        conn_id: str | None = None,
        error_view: ErrorView | None = None,
        guardrails: "Guardrails | None" = None,
        lease: timedelta | str = "2m",
        alerts: Alerts | None = None,
        deferrable: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(items=documents, error_view=error_view, guardrails=guardrails, deferrable=deferrable, **kwargs)
        self.outbox = check_atomic(outbox) if isinstance(outbox, str) else outbox
        self.python_callable = python_callable
        self.http_conn_id = http_conn_id
        self.endpoint = endpoint
        self.method = method
        self.reject_statuses = reject_statuses
        self.envelope = envelope
        self.batch_size = batch_size
        self.key = key
        self.conn_id = conn_id
        self.lease = parse_duration(lease)
        self.alerts = alerts
        self._check_arguments()

    def _check_arguments(self) -> None:
        if (self.python_callable is None) == (self.http_conn_id is None):
            raise ValueError(f"Task {self.task_id!r} needs one receiver: python_callable= or http_conn_id=.")
        if self.batch_size is not None and self.batch_size not in range(1, SEGMENT_DOCUMENTS + 1):
            raise ValueError(f"batch_size must be from 1 to {SEGMENT_DOCUMENTS:,}, not {self.batch_size!r}.")
        if self.lease < SHORTEST_LEASE:
            raise ValueError(f"lease must be at least {SHORTEST_LEASE.seconds}s, to leave time for renewing it.")

    def work(self, context: Context) -> dict[str, Any]:
        from airflow_provider_healthcheck.delivery.task import OutboxRun

        outbox = Outbox(connect_store(self.outbox, self.conn_id), self.outbox)
        return OutboxRun(
            self, context, outbox, self._receiver, self.key, self.batch_size, self.lease, self.alerts
        ).deliver()

    def _receiver(self) -> Send:
        in_batches = self.batch_size is not None
        if self.python_callable is not None:
            return through_function(self.python_callable, in_batches=in_batches)
        from airflow_provider_healthcheck.delivery.task import HttpReceiver
        from airflow_provider_healthcheck.jobs.rest import connect_http

        with fetching_connections():
            api = connect_http(str(self.http_conn_id), None, "Authorization")
        return HttpReceiver(
            api, self.method, self.endpoint, in_batches, self.envelope, self.reject_statuses, rules_of(self)
        )
