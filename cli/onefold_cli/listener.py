"""A webhook receiver on loopback, which checks each signature as an integration should."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from onefold.client import WebhookError, verify_webhook
from onefold_cli.errors import CommandError

MAX_BODY_BYTES = 1024 * 1024


class Rejection(Exception):
    """Raised by `verified` to answer 410 with this message, which makes the delivery dead."""


class Listener(ThreadingHTTPServer):
    """Calls `verified(id, event)` or `refused(reason)`, one call at a time, and for each delivery of a batch."""

    request_queue_size = 256

    def __init__(self, port: int, verified: Callable[[str, Any], None], refused: Callable[[str], None]) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise CommandError(f"Port {port} cannot be used: {error.strerror}.") from None
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.verified, self.refused = verified, refused
        self.one_at_a_time = threading.Lock()
        self.secret = ""

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Serves while the block runs. Requests that came earlier have been waiting for it."""
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    error_content_type = "text/plain"
    error_message_format = "%(explain)s."
    server: Listener

    def do_POST(self) -> None:
        try:
            length = int(self.headers.get("content-length", 0))
            body = self.rfile.read(max(0, min(length, MAX_BODY_BYTES)))
            deliveries = verify_webhook(body, self.headers, self.server.secret)
        except (WebhookError, ValueError) as error:
            with self.server.one_at_a_time:
                self.server.refused(str(error))
            self.send_error(401)
            return
        try:
            with self.server.one_at_a_time:
                for delivery in deliveries:
                    self.server.verified(delivery["id"], delivery)
        except Rejection as refusal:
            self.send_error(410, explain=str(refusal))
            return
        self.send_response(204)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
