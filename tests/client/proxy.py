"""A real HTTP server in front of the API of this process, which fails as a test tells it to."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from onefold.client import Onefold

PREFIX = "/crm/onefold"
LOSE_THE_ANSWER = "lose the answer"
PASS = "pass"


class Proxy(HTTPServer):
    """Serves the API under a path. Each request takes the next of `faults`: PASS, LOSE_THE_ANSWER, or an answer.

    An answer is a status, a body and optionally headers, and the API does not see that request.
    """

    def __init__(self, api, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.api, self.faults, self.seen = api, [], []
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}{PREFIX}/"

    def client(self, key=None, **options):
        return Onefold(self.url, key or self.api.key, **options)

    @contextmanager
    def serving(self):
        with self:
            threading.Thread(target=self.serve_forever, args=[0.01]).start()
            try:
                yield self
            finally:
                self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        assert self.path.startswith(f"{PREFIX}/v1/")
        path, body = self.path.removeprefix(PREFIX), self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.command, path, self.headers.get("idempotency-key")))
        fault = self.server.faults.pop(0) if self.server.faults else PASS
        if fault not in (PASS, LOSE_THE_ANSWER):
            return self._answer(*fault)
        reply = self.server.api.with_key(None).request(self.command, path, body, dict(self.headers))
        return self._answer(reply.status, reply.text.encode()) if fault == PASS else None

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _answer(self, status, body, headers=()):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        for name, value in dict(headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
