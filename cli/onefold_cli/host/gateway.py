"""Stands in for API Gateway: takes HTTP on loopback, and hands each request as an event to the API's function."""

import base64
import json
import logging
import select
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from http import HTTPStatus
from typing import Any, cast
from urllib.parse import parse_qs, quote, unquote_to_bytes, urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ErrorTask, WSGITask

from onefold.web.payloads import BODY_TOO_LARGE, MAX_BODY_BYTES, MAX_PAYLOAD_BYTES, Payload, body_of, payload_fits
from onefold_cli.errors import CommandError
from onefold_cli.host.functions import CrashError, Function

MAX_CONCURRENT_REQUESTS = 32  # Each has a process and a database connection. Further requests wait their turn.
MAX_OPEN_CONNECTIONS = 500
MAX_KEPT_CONNECTIONS = 400
TIMEOUT_SECONDS = 30
GRACE_SECONDS = 5
MAX_UPLOAD_BYTES = 6 * 2**20  # The API's own limit, and room for the framing of a chunked body.
TEXT_TYPES = ("application/json", "application/xml", "application/javascript", "text/")


def bind(port: int) -> socket.socket:
    """Claims the port, but refuses connections until the gateway opens. Port 0 is any free one."""
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind(("127.0.0.1", port))
    except OSError as error:
        listener.close()
        raise CommandError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
    return listener


@contextmanager
def gateway(listener: socket.socket, api: Function) -> Iterator[str]:
    """Serves in the background, and yields the server's URL."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # It warns of every request that waits its turn.
    channels: dict[int, Any] = {}
    server: Any = create_server(
        partial(_forward, api),
        map=channels,
        sockets=[listener],
        threads=MAX_CONCURRENT_REQUESTS,
        connection_limit=MAX_OPEN_CONNECTIONS,
        asyncore_use_poll=True,
        max_request_body_size=MAX_UPLOAD_BYTES,
        inbuf_overflow=MAX_UPLOAD_BYTES,  # Keeps bodies in memory, so no personal data lands in a temporary file.
        recv_bytes=2**16,
        ident="Onefold",
    )
    server.channel_class = _Channel
    loop = threading.Thread(target=server.run, name="gateway", daemon=True)
    loop.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        api.close(GRACE_SECONDS)
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))  # Only the loop's thread may close them.
        loop.join()


def _forward(api: Function, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    try:
        reply = invoke_within_limits(api.invoke, event_of(environ))
    except TimeoutError:
        reply = _problem(504, "timeout", f"The request took more than {TIMEOUT_SECONDS} seconds.")
    except (CrashError, OSError, EOFError):
        reply = _problem(503, "unavailable", "The process that had the request stopped. Try again shortly.")
    body = body_of(reply)
    headers = [*reply["headers"].items(), *(("Set-Cookie", cookie) for cookie in reply.get("cookies") or ())]
    status = HTTPStatus(reply["statusCode"])
    start_response(f"{status.value} {status.phrase}", [*headers, ("Content-Length", str(len(body)))])
    return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]


def invoke_within_limits(invoke: Callable[[Payload], Payload], event: Payload) -> Payload:
    """Refuses an event or a reply that is too large for Lambda, so that what works here also works on AWS."""
    limit = f"the limit of {MAX_PAYLOAD_BYTES >> 20} MB"
    if not payload_fits(event):
        if len(body_of(event)) > MAX_BODY_BYTES:
            return _problem(413, "too_large", BODY_TOO_LARGE)
        encoded = "in base64, since its Content-Type is not text" if event["isBase64Encoded"] else "escaped as JSON"
        return _problem(413, "too_large", f"The request is over {limit} once its body is {encoded}.")
    reply = invoke(event)
    return reply if payload_fits(reply) else _problem(502, "internal", f"Onefold's reply was over {limit}.")


def event_of(environ: WSGIEnvironment) -> Payload:
    """The request in the payload format 2.0 of an HTTP API."""
    headers = {
        name.removeprefix("HTTP_").replace("_", "-").lower(): value
        for name, value in environ.items()
        if name.startswith(("HTTP_", "CONTENT_"))
    }
    cookies = [cookie.strip() for cookie in headers.pop("cookie", "").split(";") if cookie.strip()]
    # PATH_INFO is already decoded, so a slash inside an adopted row's key would look like one between segments.
    segments = urlsplit(environ["REQUEST_URI"]).path.encode("latin-1").split(b"/")
    path = "/".join(quote(unquote_to_bytes(segment), safe="") for segment in segments)
    query = environ["QUERY_STRING"].encode("latin-1").decode(errors="replace")
    parameters = parse_qs(query, keep_blank_values=True)
    return {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": query,
        "queryStringParameters": {name: ",".join(values) for name, values in parameters.items()},
        "headers": headers | {"x-forwarded-proto": "http"},
        "cookies": cookies,
        "requestContext": {
            "stage": "$default",
            "domainName": headers.get("host", ""),
            "http": {"method": environ["REQUEST_METHOD"], "path": path, "sourceIp": environ["REMOTE_ADDR"]},
        },
        **body_fields(environ["wsgi.input"].read(), headers.get("content-type", "")),
    }


def body_fields(content: bytes, content_type: str) -> Payload:
    """An event holds text as it is, and any other body in base64, which is a third longer."""
    if content_type.lower().startswith(TEXT_TYPES):
        with suppress(UnicodeDecodeError):
            return {"body": content.decode(), "isBase64Encoded": False}
    return {"body": base64.b64encode(content).decode(), "isBase64Encoded": True}


def _problem(status: int, code: str, detail: str) -> Payload:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}
    return {"statusCode": status, "headers": {"Content-Type": "application/problem+json"}, "body": json.dumps(body)}


class _BadRequestTask(ErrorTask):
    """Answers a request that is malformed or too large to read, in the API's own form."""

    def execute(self) -> None:
        error = cast(Any, self.request).error
        if error.code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            reply = _problem(413, "too_large", BODY_TOO_LARGE)
        else:
            reply = _problem(error.code, "bad_request", f"{error.reason}.")
        body = reply["body"].encode()
        error.to_response = lambda _: (f"{error.code} {error.reason}", reply["headers"].items(), body)
        super().execute()
        with suppress(OSError, ValueError, TypeError):  # The client has gone.
            _discard_input(self.channel.socket)


def _discard_input(connection: Any) -> None:
    """Closing on a client that is still sending resets the connection, and it would never see the answer."""
    deadline = time.monotonic() + GRACE_SECONDS
    incoming = select.poll()
    incoming.register(connection, select.POLLIN)
    while time.monotonic() < deadline and incoming.poll(500) and connection.recv(2**20):
        pass


class _RequestTask(WSGITask):
    """Closes the connection after its answer if too many are open, so that idle ones cannot keep new clients out."""

    def execute(self) -> None:
        if len(cast(Any, self.channel).server.active_channels) > MAX_KEPT_CONNECTIONS:
            self.set_close_on_finish()
        super().execute()


class _Channel(HTTPChannel):
    task_class = _RequestTask
    error_task_class = _BadRequestTask
