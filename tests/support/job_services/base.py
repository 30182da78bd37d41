"""A local stand-in for a service that runs jobs, with faults that a test can order."""

import json
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

RUNNING, SUCCEEDED, ERRORED, CANCELLED, UNKNOWN = "running", "succeeded", "errored", "cancelled", "unknown"
LOST = "the request is acted on, and the connection drops"
DROPPED = "the connection drops before the request is acted on"
ACTED_BUT_500 = "the request is acted on, and answered with a 500"
EXPIRE = "the token expires"
REASON = "Connection timed out; rate limit exceeded, try again later"
"""A failed job's message. It reads like a transient error on purpose."""


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body or "{}")


@dataclass
class Reply:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Run:
    id: str
    states: list
    """What successive checks will see. The last one stays."""
    request: object = None

    def next_state(self):
        return self.states.pop(0) if len(self.states) > 1 else self.states[0]


class Service(ThreadingHTTPServer):
    """A subclass names each request's operation in ``route``, and has an ``on_<operation>`` for each."""

    conn_id = "service"
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.runs = {}
        self.calls = Counter()
        self.plans = [[RUNNING, RUNNING, SUCCEEDED]]
        self.secret = "first-secret"
        self.on_new_secret = lambda: None
        self._faults = defaultdict(list)
        self._lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def plan(self, *states):
        self.plans = [list(states)]

    def fail(self, operation, *faults):
        """The next calls meet these: None for no fault, an HTTP status, a ``Reply``, or one of the faults above."""
        self._faults[operation].extend(faults)

    def end_all(self, state=SUCCEEDED):
        for run in self.runs.values():
            run.states = [state]

    def add_run(self, run_id=None, request=None):
        plan = self.plans.pop(0) if len(self.plans) > 1 else self.plans[0]
        run = Run(run_id or str(len(self.runs) + 101), list(plan), request)
        return self.runs.setdefault(run.id, run)

    def connections(self):
        return {self.conn_id: self.connection()}

    def expire(self):
        self.secret += "-renewed"
        self.on_new_secret()

    def refusal(self, status):
        return Reply({"message": "refused"}, status, {"Retry-After": "0"} if status == 429 else {})

    def answer(self, request):
        with self._lock:
            operation = self.route(request)
            self.calls[operation] += 1
            fault = self._faults[operation].pop(0) if self._faults[operation] else None
            if fault is EXPIRE:
                self.expire()
            if operation != "sign_in" and not self.admits(request):
                return self.refusal(401)
            if isinstance(fault, int | Reply):
                return self.refusal(fault) if isinstance(fault, int) else fault
            if fault is DROPPED:
                return None
            reply = getattr(self, f"on_{operation}")(request)
            return None if fault is LOST else self.refusal(500) if fault is ACTED_BUT_500 else reply


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.answer(Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, body))
        if reply is None:
            return
        content = (reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **reply.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass
