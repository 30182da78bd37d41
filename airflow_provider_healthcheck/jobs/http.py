"""Any service that starts a job with one request and reports on it with another."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import field
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar
from urllib.parse import quote

import jmespath
from pydantic import JsonValue

from airflow_provider_healthcheck.errors.diagnosis import BlockerError, Cause, TransientError
from airflow_provider_healthcheck.jobs.base import Intent, Job, JobStatus, States, only_new
from airflow_provider_healthcheck.jobs.model import State

if TYPE_CHECKING:
    from airflow_provider_healthcheck.jobs.rest import RestApi

_DOTTED_NAMES = re.compile(r"[\w$-]+(\.[\w$-]+)*")
_CLOCK_SKEW = timedelta(minutes=5)


def compile_field(path: str) -> Any:
    """A path is names joined by dots, or any JMESPath expression. JMESPath alone would refuse ``job-id``."""
    if _DOTTED_NAMES.fullmatch(path):
        path = ".".join(json.dumps(name) for name in path.split("."))
    return jmespath.compile(path)


def search_reply(reply: Any, path: str) -> Any:
    return compile_field(path).search(reply)


def require_field(reply: Any, path: str, setting: str) -> str | int | float | bool:
    value = search_reply(reply, path)
    if isinstance(value, str | int | float | bool) and value != "":
        return value
    found = f"the keys {', '.join(list(reply)[:20]) or '(none)'}" if isinstance(reply, dict) else "no keys"
    raise TransientError(
        f"The reply should have a single value at {setting}={path!r}, but has {found}. Check {setting}.",
        cause=Cause.MALFORMED_REPLY,
    )


def with_field(body: dict[str, Any], path: str, value: str) -> dict[str, Any]:
    name, _, rest = path.partition(".")
    return body | {name: with_field(body.get(name, {}), rest, value) if rest else value}


class HttpJob(Job):
    """
    POST to ``start_endpoint``, then GET ``status_endpoint`` until ``state_field`` holds a listed state.

    :param conn_id: The Airflow HTTP connection to the service.
    :param start_endpoint: The endpoint that starts the job.
    :param status_endpoint: The endpoint to poll with a GET. Write ``{id}`` where the job's id goes.
    :param id_field: The field of the start's reply that holds the job's id.
    :param state_field: The field of a poll's reply that holds the state.
    :param succeeded: The states in which the job has ended well.
    :param failed: The states in which it has failed.
    :param cancelled: The states in which it has been cancelled.
    :param running: The states in which it is still going. If given, a state that is in no list is reported as unknown.
    :param message_field: The field of a poll's reply that holds a message.
    :param start_method: The HTTP method of the start.
    :param body: The JSON body of the start.
    :param start_headers: Headers to send with the start.
    :param idempotency_header: The header for the idempotency token. Give it only if the service really honours it.
    :param idempotency_field: The field of the body for the idempotency token, in place of a header.
    :param key_field: A field of the body in which to send the key, so that a search can find the job.
    :param find_endpoint: An endpoint that lists jobs with a GET.
    :param find_field: The expression that picks a list of ids from that reply.
    :param cancel_endpoint: The endpoint that cancels the job. It may contain ``{id}``.
    :param cancel_method: The HTTP method that cancels the job.
    :param console_url: A link to the job. It may contain ``{id}``.
    :param oauth_conn_id: The Airflow connection for an OAuth 2 sign-in.
    :param oauth_send_as: The header that carries its token.
    """

    conn_id: str
    start_endpoint: str
    status_endpoint: str
    id_field: str = "id"
    state_field: str = "state"
    succeeded: Collection[State]
    failed: Collection[State] = ()
    cancelled: Collection[State] = ()
    running: Collection[State] | None = None
    message_field: str | None = None

    start_method: str = "POST"
    body: dict[str, Any] | None = None
    start_headers: dict[str, str] = field(default_factory=dict)
    idempotency_header: str | None = None
    idempotency_field: str | None = None
    key_field: str | None = None
    find_endpoint: str | None = None
    find_field: str | None = None

    cancel_endpoint: str | None = None
    cancel_method: str = "POST"
    console_url: str | None = None
    oauth_conn_id: str | None = None
    oauth_send_as: str = "Authorization"

    start_only: ClassVar = ("start_endpoint", "body", "start_headers", "find_endpoint", "find_field")

    def __post_init__(self) -> None:
        for name in ("status_endpoint", "cancel_endpoint"):
            if isinstance(endpoint := getattr(self, name), str) and "{id}" not in endpoint:
                raise ValueError(f"{name} must hold {{id}} where the job's id goes, as in '/jobs/{{id}}': {endpoint!r}")
        if bool(self.find_endpoint) != bool(self.find_field):
            raise ValueError("find_endpoint and find_field go together: one lists jobs, the other picks their ids.")
        if self._finds_by_key() and not self.key_field:
            raise ValueError("Finding a job by {key} needs key_field, the field of the body that carries the key.")
        self._states()

    @property
    def label(self) -> str:
        return f"job on {self.conn_id}"

    @property
    def idempotent(self) -> bool:
        return bool(self.idempotency_header or self.idempotency_field)

    @property
    def findable(self) -> bool:
        return bool(self.find_endpoint)

    @property
    def client_key(self) -> str:
        return repr(("http", self.conn_id, self.oauth_conn_id, self.oauth_send_as))

    def connect(self) -> "RestApi":
        from airflow_provider_healthcheck.jobs.rest import connect_http

        return connect_http(self.conn_id, self.oauth_conn_id, self.oauth_send_as)

    def prepare(self, intent: Intent) -> JsonValue:
        for path in filter(None, (self.id_field, self.state_field, self.message_field, self.find_field)):
            compile_field(path)
        self.client()
        return list(self._listed(intent)[0]) if self.findable and not self._finds_by_key() else None

    def start(self, intent: Intent) -> str:
        body = self.body
        for path in filter(None, (self.idempotency_field, self.key_field)):
            body = with_field(body or {}, path, intent.key)
        headers = {name: str(value) for name, value in self.start_headers.items()}
        if self.idempotency_header:
            headers[self.idempotency_header] = intent.key
        reply = self.call(lambda api: api.json(self.start_method, self.start_endpoint, json=body, headers=headers))
        return str(require_field(reply, self.id_field, "id_field"))

    def status(self, job_id: str) -> JobStatus:
        reply = self.call(lambda api: api.json("GET", _with_id(self.status_endpoint, job_id)))
        message = search_reply(reply, self.message_field) if self.message_field else None
        return self._states().judge(require_field(reply, self.state_field, "state_field"), message)

    def cancel(self, job_id: str) -> None:
        if not (endpoint := self.cancel_endpoint):
            raise NotImplementedError("this HttpJob has no cancel_endpoint")
        self.call(lambda api: api.send(self.cancel_method, _with_id(endpoint, job_id)))

    def find(self, intent: Intent) -> str | None:
        listed, has_more = self._listed(intent)
        if (found := only_new(listed, intent)) is None and has_more:
            raise BlockerError(
                "The job is not on the first page of find_endpoint, and more pages follow. Narrow that list.",
                cause=Cause.CONFIG,
            )
        return found

    def url(self, job_id: str) -> str | None:
        return self.console_url and _with_id(self.console_url, job_id)

    def _states(self) -> States:
        return States(succeeded=self.succeeded, failed=self.failed, cancelled=self.cancelled, running=self.running)

    def _finds_by_key(self) -> bool:
        return "{key}" in f"{self.find_endpoint}{self.find_field}"

    def _listed(self, intent: Intent) -> tuple[Sequence[str], bool]:
        """The ids on the first page, and whether there are more pages."""
        since = quote(f"{intent.at - _CLOCK_SKEW:%Y-%m-%dT%H:%M:%SZ}")
        endpoint = str(self.find_endpoint).replace("{key}", intent.key).replace("{since}", since)
        reply, has_more = self.call(lambda api: api.first_page(endpoint))
        ids = search_reply(reply, str(self.find_field).replace("{key}", intent.key))
        # A wrong path finds nothing too, and to take that for "no job" would start a second one.
        if not isinstance(ids, list) or not all(isinstance(job_id, str | int) for job_id in ids):
            raise ValueError(f"find_field={self.find_field!r} must give a list of ids, as 'jobs[].id' does.")
        return [str(job_id) for job_id in ids], has_more


def _with_id(template: str, job_id: str) -> str:
    return template.replace("{id}", quote(job_id, safe=""))
