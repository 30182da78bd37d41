"""A refresh of a Tableau extract."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, ClassVar

from pydantic import JsonValue

from airflow_provider_healthcheck.errors.diagnosis import BlockerError, Cause, TransientError
from airflow_provider_healthcheck.jobs.base import Intent, Job, JobStatus, Result, States, only_new
from airflow_provider_healthcheck.jobs.clients import import_extra, token_expired
from airflow_provider_healthcheck.jobs.errors import ServiceBusyError

_CLOCK_SKEW = timedelta(minutes=5)
_SESSION_ENDED = 'code="401002"'
_NAMES = {0: "success", 1: "error", 2: "cancelled", 3: "completed"}
_STATES = States(
    succeeded=["success", "completed"], failed=["error"], cancelled=["cancelled"], running=["pending", "in progress"]
)


class TableauRefresh(Job):
    """
    Refreshes an extract in Tableau.

    Tableau has no idempotency token. If the reply to a start is lost, the extract's one new refresh is taken as ours.

    :param datasource_id: The data source to refresh.
    :param workbook_id: The workbook to refresh, in place of a data source.
    :param conn_id: The Airflow connection to Tableau.
    :param site_id: The site, if it is not the connection's.
    :param incremental: Whether to ask for an incremental refresh.
    """

    datasource_id: str | None = None
    workbook_id: str | None = None
    conn_id: str = "tableau_default"
    site_id: str | None = None
    incremental: bool = False

    start_only: ClassVar = ("incremental",)

    def __post_init__(self) -> None:
        if (self.datasource_id is None) == (self.workbook_id is None):
            raise ValueError("TableauRefresh takes exactly one of datasource_id and workbook_id.")

    @property
    def label(self) -> str:
        return "Tableau refresh"

    @property
    def client_key(self) -> str:
        return repr(("tableau", self.conn_id, self.site_id))

    def connect(self) -> Any:
        import_extra("tableauserverclient", "tableau")
        from airflow_provider_healthcheck.jobs.tableau_connection import sign_in

        return sign_in(self.conn_id, self.site_id)

    def call(self, use: Callable[[Any], Result]) -> Result:
        try:
            return super().call(use)
        except Exception as error:
            # A refused sign-in has the same code, and is a BlockerError by now.
            if not isinstance(error, BlockerError) and token_expired(error) and _SESSION_ENDED in str(error):
                raise TransientError(
                    "Tableau ended this session. Another sign-in with the same personal access token does that.",
                    cause=Cause.CONFLICT,
                ) from error
            raise

    def prepare(self, intent: Intent) -> JsonValue:
        return list[JsonValue](self.call(lambda server: list(self._refreshes(server, intent))))

    def start(self, intent: Intent) -> str:
        refresh = self.call(lambda server: self._content(server).refresh(self._content_id, self.incremental))
        if refresh is None:
            raise ServiceBusyError("An earlier refresh of this extract is queued or running.")
        return str(refresh.id)

    def status(self, job_id: str) -> JobStatus:
        refresh = self._job(job_id)
        # A job that has not ended can already show a finish code.
        if refresh.completed_at is None:
            return _STATES.judge("in progress" if refresh.started_at else "pending")
        state = _NAMES.get(refresh.finish_code, f"finish code {refresh.finish_code}")
        return _STATES.judge(state, "; ".join(filter(None, refresh.notes or [])))

    def cancel(self, job_id: str) -> None:
        self.call(lambda server: server.jobs.cancel(job_id))

    def find(self, intent: Intent) -> str | None:
        return only_new(self.call(lambda server: list(self._refreshes(server, intent))), intent)

    def url(self, job_id: str) -> str:
        server = self.client()
        site = f"site/{server.site_url}/" if server.site_url else ""
        return f"{server.server_address}/#/{site}jobs"

    def _job(self, job_id: str) -> Any:
        return self.call(lambda server: server.jobs.get_by_id(job_id))

    @property
    def _content_id(self) -> str:
        return str(self.datasource_id or self.workbook_id)

    def _content(self, server: Any) -> Any:
        return server.datasources if self.datasource_id else server.workbooks

    def _refreshes(self, server: Any, intent: Intent) -> Iterator[str]:
        """The list of jobs does not say which extract each is for, so every recent one is fetched."""
        from tableauserverclient import Filter, Pager, RequestOptions

        recent = RequestOptions()
        recent.filter.add(Filter("createdAt", "gte", f"{intent.at - _CLOCK_SKEW:%Y-%m-%dT%H:%M:%SZ}"))
        for listed in Pager(server.jobs, recent):
            if "extract" in (listed.type or "").lower():
                refresh = server.jobs.get_by_id(listed.id)
                if self._content_id in (refresh.datasource_id, refresh.workbook_id):
                    yield listed.id
