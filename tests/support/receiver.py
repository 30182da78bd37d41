"""An HTTP receiver of documents, which answers as a test tells it to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: object


class Receiver:
    """``answer(request)`` gives a status, or a status, headers and a text."""

    def __init__(self, answer=lambda request: 200):
        self.answer, self.requests = answer, []
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, self.path, dict(self.headers), json.loads(body or "null"))
                receiver.requests.append(request)
                reply = receiver.answer(request)
                status, headers, text = reply if isinstance(reply, tuple) else (reply, {}, "")
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(text.encode())}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(text.encode())

            do_GET = do_PUT = do_POST

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # Killed senders hang up in mid-request.
        self.connection = {"conn_type": "http", "host": "127.0.0.1", "port": self._server.server_port}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
