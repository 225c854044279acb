"""Real HTTP receivers on loopback, which keep what they were sent and answer as a test tells them to."""

import contextlib
import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook

PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Received:
    path: str
    headers: dict
    body: bytes

    @property
    def id(self):
        return self.headers["webhook-id"]

    @property
    def event(self):
        return json.loads(self.body)

    def verify(self, secret):
        """The event, if the Standard Webhooks library accepts the signature. Raises otherwise."""
        return Webhook(secret).verify(self.body, self.headers)


def reply(status=200, body=b"", **headers):
    """An answer. Header names are written with underscores: `retry_after="120"`."""

    lines = (
        f"{name.replace('_', '-')}: {value}\r\n" for name, value in {"content_length": len(body), **headers}.items()
    )
    whole = f"HTTP/1.1 {status} Answer\r\n{''.join(lines)}\r\n".encode() + body
    # In one write, so that a busy machine cannot make the body late.
    return lambda handler: handler.wfile.write(whole)


def raw(*chunks, then=None):
    """An answer written byte for byte, after which the connection closes. `then(handler)` may go on writing."""

    def answer(handler):
        handler.close_connection = True
        for chunk in chunks:
            handler.wfile.write(chunk)
        if then:
            then(handler)

    return answer


class Receiver:
    """Answers each request with the next of `answers`, and with `answer` once those are used up.

    with Receiver() as receiver:
        receiver.answers = [reply(500)]
        ...  # send to receiver.url
        first, second = receiver.wait_for(2)
    """

    def __init__(self, answer=None, *, tls=None):
        self.answer = answer or reply()
        self.answers = []
        self.requests = []
        self.most_open = 0
        self.sockets = 0  # Those that senders have open now, in use or idle.
        self.closed = threading.Event()
        self._open = 0
        self._changed = threading.Condition()
        self._gate = threading.Event()
        self._gate.set()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.receiver = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/hook"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.release()
        self._server.shutdown()
        self._server.server_close()

    @property
    def events(self):
        return [request.event for request in self.requests]

    def hold(self):
        """Take requests but answer none until `release`: a slow receiver, with no sleeping."""
        self._gate.clear()

    def release(self):
        self._gate.set()

    def wait_for(self, count):
        """The requests so far, once there are at least `count`."""
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.requests) >= count, PATIENCE_SECONDS)
            assert arrived, f"{len(self.requests)} of {count} requests arrived"
            return list(self.requests)

    @contextlib.contextmanager
    def _count_socket(self):
        with self._changed:
            self.sockets += 1
        try:
            yield
        finally:
            with self._changed:
                self.sockets -= 1

    def _take(self, request):
        with self._changed:
            self.requests.append(request)
            answer = self.answers.pop(0) if self.answers else self.answer
            self._open += 1
            self.most_open = max(self.most_open, self._open)
            self._changed.notify_all()
        self._gate.wait(PATIENCE_SECONDS)
        with self._changed:
            self._open -= 1
        return answer


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        # The sender hangs up on answers that it has seen enough of.
        with self.server.receiver._count_socket(), contextlib.suppress(OSError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.receiver._take(Received(self.path, headers, body))(self)

    do_GET = do_POST  # A followed redirect could arrive as either.

    def log_message(self, *_):
        pass
