"""Fivetran's connection endpoints, as its REST reference describes them."""

import base64
from datetime import UTC, datetime, timedelta

from tests.support.job_services.base import CANCELLED, ERRORED, REASON, RUNNING, SUCCEEDED, UNKNOWN, Reply, Service


class Fivetran(Service):
    def __init__(self):
        super().__init__()
        # The vendor's clock is years behind ours, and an earlier sync has succeeded.
        self.clock = datetime(2020, 1, 1, tzinfo=UTC)
        self.status = {"setup_state": "connected", "sync_state": "scheduled", "tasks": []}
        self.data = {"paused": False, "schedule_type": "auto", "failed_at": None, "succeeded_at": self.tick()}
        self.current = None

    def job(self):
        from airflow_provider_healthcheck.jobs import FivetranSync

        return FivetranSync(connector_id="brisk_otter", conn_id=self.conn_id)

    def connection(self):
        return {"conn_type": "fivetran", "host": self.url, "login": "key", "password": self.secret}

    def tick(self):
        self.clock += timedelta(minutes=1)
        return f"{self.clock:%Y-%m-%dT%H:%M:%S.%f}Z"

    def begin_sync(self):
        self.current = self.current or self.add_run()
        self.status["sync_state"] = "syncing"

    def admits(self, request):
        return request.headers["Authorization"] == "Basic " + base64.b64encode(f"key:{self.secret}".encode()).decode()

    def route(self, request):
        assert request.path.startswith("/v1/connections/brisk_otter")
        return {"POST": "start", "PATCH": "cancel", "GET": "status" if self.runs else "look"}[request.method]

    def on_start(self, request):
        assert request.json == {"force": False}
        self.begin_sync()
        return Reply({"code": "Success", "message": "Sync has been successfully triggered"})

    def on_look(self, request):
        return Reply({"code": "Success", "data": self.data | {"status": self.status}})

    def on_status(self, request):
        if self.current and self.status["sync_state"] != "rescheduled":
            self._enter(self.current.next_state())
        return self.on_look(request)

    def on_cancel(self, request):
        assert request.json == {"paused": True}
        self.current.states = [CANCELLED]
        return Reply({"code": "Success"})

    def _enter(self, state):
        self.status["sync_state"] = {RUNNING: "syncing", UNKNOWN: "warming", CANCELLED: "paused"}.get(
            state, "scheduled"
        )
        self.data["paused"] = state == CANCELLED
        if state == ERRORED:
            self.status["tasks"] = [{"code": "reconnect", "message": REASON}]
        if state in (SUCCEEDED, ERRORED):
            self.data["succeeded_at" if state == SUCCEEDED else "failed_at"] = self.tick()
            self.current = None
