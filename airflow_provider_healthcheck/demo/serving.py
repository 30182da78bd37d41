"""Serving HTTP on the loopback interface, from a thread."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from airflow_provider_healthcheck.demo.processes import LOOPBACK


class Receiver(BaseHTTPRequestHandler):
    """Accepts whatever is posted to it."""

    def do_POST(self) -> None:
        self.read_body()
        self.reply(200, b"{}")

    def read_body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def reply(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any, **__: Any) -> None:
        """Requests would drown the demo's own output."""


class LocalServer(ThreadingHTTPServer):
    def __init__(self, handler: type[Receiver], port: int = 0) -> None:
        super().__init__((LOOPBACK, port), handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"

    @contextmanager
    def serving(self) -> Iterator[Self]:
        with self:
            threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield self
            finally:
                self.shutdown()
