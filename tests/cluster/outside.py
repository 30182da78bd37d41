"""The systems around the cluster. Each keeps its own record, and can hold a request so that a fault lands on it."""

import threading
from collections import Counter
from contextlib import contextmanager

from tests.support.job_services.http import Plain
from tests.support.receiver import Receiver


class Trap:
    def __init__(self):
        self.caught, self._armed, self._released = threading.Event(), threading.Semaphore(0), threading.Event()

    @contextmanager
    def armed(self):
        """The next request is held until the block ends."""
        self.caught.clear()
        self._released.clear()
        self._armed.release()
        try:
            yield
        finally:
            self._released.set()

    def holds(self):
        """Called for each request. True, after the wait, for the one that was held."""
        if not self._armed.acquire(blocking=False):
            return False
        self.caught.set()
        return self._released.wait()


class JobService(Plain):
    """A held start has made its job."""

    def __init__(self):
        super().__init__()
        self.trap, self.port = Trap(), self.server_port

    def answer(self, request):
        reply = super().answer(request)
        if self.route(request) == "start":
            self.trap.holds()
        return reply

    def handle_error(self, *_):
        """Killed callers hang up."""

    def jobs_by_feed(self):
        return Counter(run.request.json["feed"] for run in self.runs.values())


class Partner(Receiver):
    """A held batch has been taken."""

    def __init__(self):
        super().__init__(self._take)
        self.trap, self.port = Trap(), self.connection["port"]

    def _take(self, _request):
        self.trap.holds()
        return 200

    def keys_by_document(self):
        keys = {}
        for item in (item for request in self.requests for item in request.body):
            keys.setdefault(item["document"]["id"], []).append(item["key"])
        return keys


class Channel(Receiver):
    """A held alert is thrown away, so it is heard only if it is sent again."""

    def __init__(self):
        super().__init__(self._take)
        self.trap, self.port = Trap(), self.connection["port"]
        self.heard, self.dropped = [], []

    def _take(self, request):
        held = self.trap.holds()
        (self.dropped if held else self.heard).append(request.body)
        return 503 if held else 200
