"""A sync of a Fivetran connection."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

from airflow.sdk import Connection
from pydantic import JsonValue

from airflow_provider_healthcheck.config import address_of
from airflow_provider_healthcheck.errors.diagnosis import BlockerError, Cause
from airflow_provider_healthcheck.jobs.base import Intent, Job, JobStatus, States
from airflow_provider_healthcheck.jobs.errors import ServiceBusyError

if TYPE_CHECKING:
    from airflow_provider_healthcheck.jobs.rest import RestApi


_NEVER = datetime.fromtimestamp(0, UTC)
_UNUSABLE = ("broken", "incomplete")
_STATES = States(
    succeeded=["succeeded"],
    failed=["failed", *_UNUSABLE],
    cancelled=["paused"],
    running=["scheduled", "syncing", "rescheduled"],
)


@dataclass(frozen=True)
class _Connector:
    state: str
    succeeded_at: datetime
    failed_at: datetime
    resumes_at: datetime
    manual: bool
    tasks: str

    @classmethod
    def read(cls, data: dict[str, Any]) -> Self:
        status = data["status"]
        state = "paused" if data.get("paused") else status["sync_state"]
        return cls(
            state=status["setup_state"] if status.get("setup_state") in _UNUSABLE else state,
            succeeded_at=_time(data.get("succeeded_at")),
            failed_at=_time(data.get("failed_at")),
            resumes_at=_time(status.get("rescheduled_for")),
            manual=data.get("schedule_type") == "manual",
            tasks="; ".join(task.get("message", "") for task in status.get("tasks") or []),
        )

    @property
    def last_ended(self) -> datetime:
        return max(self.succeeded_at, self.failed_at)

    @property
    def stalled(self) -> bool:
        """On a manual schedule, a sync that ran out of the source's quota goes on only when it is asked to."""
        return self.state == "rescheduled" and self.manual and self.resumes_at <= datetime.now(UTC)


class FivetranSync(Job):
    """
    Syncs a Fivetran connection.

    Fivetran gives a sync no id, so the id is ``<connector>@<time>``. It means the first sync to end after that time.

    :param connector_id: The Fivetran connection's id.
    :param conn_id: The Airflow connection, whose login is the API key and whose password is the API secret.
    """

    connector_id: str
    conn_id: str = "fivetran_default"

    @property
    def label(self) -> str:
        return "Fivetran sync"

    @property
    def client_key(self) -> str:
        return repr(("fivetran", self.conn_id))

    def connect(self) -> "RestApi":
        import requests

        from airflow_provider_healthcheck.jobs.rest import RestApi

        connection = Connection.get(self.conn_id)
        session = requests.Session()
        session.auth = (connection.login or "", connection.password or "")
        session.headers["Accept"] = "application/json;version=2"
        return RestApi(
            address_of(connection, "api.fivetran.com").rstrip("/").removesuffix("/v1") + "/v1/connections", session
        )

    def prepare(self, intent: Intent) -> JsonValue:
        connector = self._read(self.connector_id)
        if connector.state in ("paused", *_UNUSABLE):
            raise BlockerError(
                f"Fivetran connection {self.connector_id} is {connector.state}, so it cannot sync. "
                "Resume or repair it in Fivetran, then clear this task.",
                cause=Cause.CONFIG,
            )
        if connector.stalled:
            self._sync(self.connector_id)
        if connector.state in ("syncing", "rescheduled"):
            raise ServiceBusyError("An earlier sync has not ended, and its success would not prove the data fresh.")
        return connector.last_ended.isoformat()

    def start(self, intent: Intent) -> str:
        self._sync(self.connector_id)
        return f"{self.connector_id}@{intent.baseline}"

    def status(self, job_id: str) -> JobStatus:
        connector_id, baseline = _parse(job_id)
        connector = self._read(connector_id)
        if connector.last_ended > baseline:
            succeeded = connector.succeeded_at > connector.failed_at
            return _STATES.judge("succeeded") if succeeded else _STATES.judge("failed", connector.tasks)
        if connector.stalled:
            self._sync(connector_id)
        # Only a time that moved shows an outcome, whatever the state is called.
        state = f"sync_state {connector.state}" if connector.state in ("succeeded", "failed") else connector.state
        return _STATES.judge(state, connector.tasks)

    def cancel(self, job_id: str) -> None:
        """Pausing is the only way to stop a sync. The connection stays paused until a person resumes it."""
        self.call(lambda api: api.send("PATCH", _path(_parse(job_id)[0]), json={"paused": True}))

    def find(self, intent: Intent) -> str | None:
        connector = self._read(self.connector_id)
        begun = connector.state in ("syncing", "rescheduled") or connector.last_ended > _time(str(intent.baseline))
        return f"{self.connector_id}@{intent.baseline}" if begun else None

    def url(self, job_id: str) -> str:
        return f"https://fivetran.com/dashboard/connections/{_path(_parse(job_id)[0])}/status"

    def _read(self, connector_id: str) -> _Connector:
        return _Connector.read(self.call(lambda api: api.json("GET", _path(connector_id)))["data"])

    def _sync(self, connector_id: str) -> None:
        self.call(lambda api: api.send("POST", f"{_path(connector_id)}/sync", json={"force": False}))


def _parse(job_id: str) -> tuple[str, datetime]:
    connector_id, _, baseline = job_id.partition("@")
    try:
        return connector_id, datetime.fromisoformat(baseline).astimezone(UTC)
    except ValueError:
        raise BlockerError(
            f"A Fivetran sync's id looks like 'connector@2027-01-31T06:00:00+00:00', not {job_id!r}.",
            cause=Cause.CONFIG,
        ) from None


def _path(connector_id: str) -> str:
    return quote(str(connector_id), safe="")


def _time(text: str | None) -> datetime:
    return datetime.fromisoformat(text) if text else _NEVER
