"""An HTTP server on loopback that gives scripted replies."""

import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def scripted_server(*replies):
    """Each reply is (status, headers, body), and the last is repeated. The server has ``url`` and ``asked_at``."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = replies[min(len(server.asked_at), len(replies) - 1)]
            server.asked_at.append(time.time())
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.asked_at = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
