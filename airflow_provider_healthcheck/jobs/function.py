"""A job from plain functions."""

import inspect
from collections.abc import Callable, Collection
from typing import Any, ClassVar
from uuid import UUID

from airflow_provider_healthcheck.delivery.user_results import confirm, finish
from airflow_provider_healthcheck.jobs.base import Intent, Job, JobStatus, States
from airflow_provider_healthcheck.jobs.model import State


class FunctionJob(Job):
    """
    A job that your own functions start and check.

    :param start: Starts the job and returns its id. It may take the ``Intent``.
    :param status: Takes the id and returns the state, or the state and a message.
    :param succeeded: The states in which the job has ended well.
    :param failed: The states in which it has failed.
    :param cancelled: The states in which it has been cancelled.
    :param running: The states in which it is still going. If given, a state that is in no list is reported as unknown.
    :param cancel: Takes the id and cancels the job.
    :param find: Takes the ``Intent`` and returns the id of the job that it started, or ``None``.
    :param url: Takes the id and returns a link to the job.
    :param idempotent: Whether a second start with the same ``intent.key`` returns the first job.
    """

    start_only: ClassVar = ("start_function", "find_function")

    def __init__(
        self,
        *,
        start: Callable[..., Any],
        status: Callable[[str], State | tuple[State, str | None]],
        succeeded: Collection[State],
        failed: Collection[State] = (),
        cancelled: Collection[State] = (),
        running: Collection[State] | None = None,
        cancel: Callable[[str], Any] | None = None,
        find: Callable[[Intent], Any] | None = None,
        url: Callable[[str], str] | None = None,
        idempotent: bool = False,
    ) -> None:
        self.states: dict[str, Any] = dict(succeeded=succeeded, failed=failed, cancelled=cancelled, running=running)  # noqa: C408
        States(**self.states)
        if idempotent and not _takes_intent(start):
            raise ValueError("An idempotent start must take the intent, and send intent.key to the service.")
        self.start_function = start
        self.status_function = status
        self.cancel_function = cancel
        self.find_function = find
        self.url_function = url
        self.start_is_idempotent = idempotent

    @property
    def label(self) -> str:
        return "job"

    @property
    def idempotent(self) -> bool:
        return self.start_is_idempotent

    @property
    def findable(self) -> bool:
        return self.find_function is not None

    def start(self, intent: Intent) -> Any:
        started = self.start_function(intent) if _takes_intent(self.start_function) else self.start_function()
        return finish(started)

    def status(self, job_id: str) -> JobStatus:
        answer = finish(self.status_function(job_id))
        state, message = answer if isinstance(answer, tuple) else (answer, None)
        return States(**self.states).judge(state, message)

    def cancel(self, job_id: str) -> None:
        if self.cancel_function is None:
            raise NotImplementedError("this FunctionJob has no cancel function")
        # A reply that shows the job as failed or stopped is no refusal to cancel it.
        if confirm(self.cancel_function(job_id), is_data=True) is False:
            raise RuntimeError("the cancel function returned False")

    def find(self, intent: Intent) -> Any:
        found = finish(self.find_function(intent)) if self.find_function else None
        if found is None or (isinstance(found, bool | str | list) and not found):
            return None
        if isinstance(found, bool) or not isinstance(found, str | int | UUID):
            raise TypeError(f"find must return the job's id or None, not a {type(found).__name__}")
        return found

    def url(self, job_id: str) -> str | None:
        return self.url_function(job_id) if self.url_function else None


def _takes_intent(start: Callable[..., Any]) -> bool:
    """A parameter with a default, as in ``start(force=False)``, gets the intent only if it is named for it."""
    first = next(iter(inspect.signature(start).parameters.values()), None)
    if first is None or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        return False
    return first.default is first.empty or first.name == "intent"
