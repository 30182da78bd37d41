"""A tiny job service, so that the demo has something to start and wait for.

``POST /jobs`` starts a job and honours ``Idempotency-Key``. ``GET /jobs/<id>`` reports on it, and
``POST /jobs/<id>/cancel`` cancels it. The start's body may say ``{"seconds": 20, "outcome": "error"}``.
"""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class _Job:
    id: str
    ends_at: float
    outcome: str

    def describe(self) -> dict[str, str]:
        return {"id": self.id, "state": self.outcome if time.monotonic() >= self.ends_at else "running"}

    def cancel(self) -> None:
        if time.monotonic() < self.ends_at:
            self.ends_at, self.outcome = 0, "cancelled"


class JobService(ThreadingHTTPServer):
    def __init__(self, port: int, seconds: float) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.jobs: dict[str, _Job] = {}
        self._seconds = seconds
        self._by_key: dict[str | None, _Job] = {}
        self._lock = threading.Lock()

    def start(self, key: str | None, request: dict[str, Any]) -> _Job:
        with self._lock:
            if key and key in self._by_key:
                return self._by_key[key]
            ends_at = time.monotonic() + float(request.get("seconds", self._seconds))
            job = _Job(str(len(self.jobs) + 1), ends_at, str(request.get("outcome", "done")))
            self.jobs[job.id] = self._by_key[key] = job
            return job


class _Handler(BaseHTTPRequestHandler):
    server: JobService

    def do_GET(self) -> None:
        self._reply(self.server.jobs.get(self.path.removeprefix("/jobs/")))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path == "/jobs":
            self._reply(self.server.start(self.headers.get("Idempotency-Key"), json.loads(body or "{}")))
            return
        job = self.server.jobs.get(self.path.removeprefix("/jobs/").removesuffix("/cancel"))
        if job:
            job.cancel()
        self._reply(job)

    def _reply(self, job: _Job | None) -> None:
        body = json.dumps(job.describe() if job else {"error": "no such job"}).encode()
        self.send_response(200 if job else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any, **__: Any) -> None:
        """Requests would drown the demo's own output."""


@contextmanager
def serve_jobs(port: int = 0, seconds: float = 20) -> Iterator[JobService]:
    """Serve on the loopback interface. ``seconds`` is how long a job takes unless its start says otherwise."""
    with JobService(port, seconds) as service:
        threading.Thread(target=service.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield service
        finally:
            service.shutdown()
