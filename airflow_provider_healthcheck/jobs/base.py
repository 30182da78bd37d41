"""The interface that a service implements."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

from airflow.sdk import Context, XComArg
from pydantic import JsonValue

from airflow_provider_healthcheck._airflow.task import ResolveMixin
from airflow_provider_healthcheck.errors.diagnosis import BlockerError, Cause
from airflow_provider_healthcheck.jobs.clients import Clients
from airflow_provider_healthcheck.jobs.model import Intent as Intent
from airflow_provider_healthcheck.jobs.model import JobStatus as JobStatus
from airflow_provider_healthcheck.jobs.model import States as States

Result = TypeVar("Result")


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
class Job(ResolveMixin, ABC):
    """Work in another system. A subclass is a keyword-only dataclass, and all its fields are templated.

    Methods are plain blocking calls: the triggerer runs them in threads. They should not retry by themselves.
    """

    start_only: ClassVar[tuple[str, ...]] = ()
    """Fields that ``status``, ``cancel`` and ``url`` do not read. They never leave the task that starts the job."""

    listed_within: ClassVar[float] = 30
    """Seconds by which an accepted start shows in ``find``."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        dataclass(kw_only=True, eq=False, repr=False)(cls)

    @abstractmethod
    def start(self, intent: Intent) -> str:
        """Send the start, once, and return the job's id. Give the service ``intent.key`` if it has a place for it."""

    @abstractmethod
    def status(self, job_id: str) -> JobStatus:
        """Ask for the job's state. Let errors propagate: they are classified, and do not fail the job."""

    def cancel(self, job_id: str) -> None:
        raise NotImplementedError(f"{type(self).__name__} has no way to cancel")

    def find(self, intent: Intent) -> str | None:
        """The id of the job that an earlier ``start(intent)`` made, or None if it made none."""
        raise NotImplementedError

    def prepare(self, intent: Intent) -> JsonValue:
        """Do whatever can fail without starting anything. The result is stored as ``intent.baseline``."""
        return None

    def url(self, job_id: str) -> str | None:
        """The job's page in the vendor's console."""
        return None

    @property
    def idempotent(self) -> bool:
        """Whether a second ``start`` with the same ``intent.key`` returns the first job."""
        return False

    @property
    def findable(self) -> bool:
        return type(self).find is not Job.find

    @property
    def label(self) -> str:
        """What messages call this job."""
        return f"{type(self).__name__} job"

    def connect(self) -> Any:
        """Build the client that ``call`` passes to its function."""
        raise NotImplementedError(f"{type(self).__name__} uses call() but does not define connect()")

    def call(self, use: Callable[[Any], Result]) -> Result:
        """Run ``use(client)``, signing in again once if the client's token has expired."""
        return self._own_clients().call(self.client_key, self.connect, use)

    def client(self) -> Any:
        """The client, for what needs no request."""
        return self._own_clients().lend(self.client_key, self.connect)

    @property
    def client_key(self) -> str:
        """Jobs with the same key share a client in the triggerer, so it must cover all that ``connect`` reads."""
        return repr((type(self), self.check_settings()))

    def share_clients(self, clients: Clients) -> None:
        self._clients = clients

    def _own_clients(self) -> Clients:
        clients: Clients = vars(self).setdefault("_clients", Clients())
        return clients

    def settings(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_clients"}

    def check_settings(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings().items() if name not in self.start_only}

    def serialize(self) -> dict[str, Any]:
        """What Airflow shows under Rendered Templates."""
        return {"type": type(self).__name__} | self.settings()

    def resolve(self, context: Context) -> Self:
        """A rendered copy. Rendering in place would leak one task's values into the next that shares this job."""
        task = context["task"]
        rendered = copy.copy(self)
        rendered.__dict__ = task.render_template(self.settings(), context, task.get_template_env())
        return rendered

    def iter_references(self) -> Iterator[tuple[Any, str]]:
        """Makes a task whose output is one of the fields an upstream task."""
        return XComArg.iter_xcom_references(self.settings())

    def __repr__(self) -> str:
        return f"<{self.label}>"


def only_new(listed: Iterable[str], intent: Intent) -> str | None:
    """The one listed id that is not in the intent's baseline, for services that cannot mark a job as ours."""
    before = intent.baseline if isinstance(intent.baseline, list) else []
    new = sorted({job_id for job_id in listed if job_id not in before})
    if len(new) > 1:
        raise BlockerError(f"Any of {len(new)} jobs could be this one: {', '.join(new[:10])}.", cause=Cause.CONFLICT)
    return new[0] if new else None
