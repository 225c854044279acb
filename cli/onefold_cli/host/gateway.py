"""Stands in for API Gateway: an ASGI application that makes an event of each request, and a response of its reply.

It runs on the event loop, so a client that sends or reads slowly takes no thread and no database connection.
"""

import asyncio
import base64
import json
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qs, quote, unquote_to_bytes

from onefold import counters
from onefold.web.payloads import BODY_TOO_LARGE, MAX_BODY_BYTES, MAX_PAYLOAD_BYTES, Payload, body_of, payload_fits

BACKLOG = 4096  # Connections that no worker has taken yet.
GRACE_SECONDS = 5
MAX_PARTIAL_BYTES = 100 * 2**20  # In each worker.
TEXT_TYPES = ("application/json", "application/xml", "application/javascript", "text/")

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]


class Gateway:
    def __init__(self, submit: Callable[[Payload], Awaitable[Payload]]) -> None:
        self._submit = submit
        self._partial_bodies = _PartialBodies()
        self.unanswered = 0

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        self.unanswered += 1
        try:
            await self._answer(scope, receive, send)
        finally:
            self.unanswered -= 1

    async def _answer(self, scope: Message, receive: Receive, send: Send) -> None:
        if int(dict(scope["headers"]).get(b"content-length", 0)) > MAX_BODY_BYTES:
            return await _refuse_body(_too_large(), receive, send, has_more=True)
        body, has_more = bytearray(), True  # It stays in memory, so no personal data lands in a temporary file.
        while has_more:
            received = len(body)
            self._partial_bodies.add(body)
            try:
                message = await receive()
            finally:
                self._partial_bodies.remove(body)
            was_kept = len(body) == received
            if message["type"] == "http.disconnect":
                return await _respond(send, problem(408, "timeout", "The rest of the request's body did not come."))
            body += message.pop("body")
            has_more = message["more_body"]
            if not was_kept or len(body) > MAX_BODY_BYTES:
                body.clear()
                return await _refuse_body(_too_large() if was_kept else _too_many_bodies(), receive, send, has_more)
        event = event_of(scope["method"], scope["raw_path"], scope["query_string"], scope["headers"], bytes(body))
        body.clear()
        return await _respond(send, await self._submit(event), is_head=scope["method"] == "HEAD")


class _PartialBodies:
    """The bodies whose rest is awaited. Anyone can send one, so past a limit the one silent for longest is emptied."""

    def __init__(self) -> None:
        self._bodies: dict[int, bytearray] = {}
        self._bytes = 0

    def add(self, body: bytearray) -> None:
        if body:
            self._bodies[id(body)] = body
            self._bytes += len(body)
        while self._bytes > MAX_PARTIAL_BYTES:
            self.remove(oldest := next(iter(self._bodies.values())))
            oldest.clear()

    def remove(self, body: bytearray) -> None:
        if self._bodies.pop(id(body), None):
            self._bytes -= len(body)


async def _respond(send: Send, reply: Payload, *, is_head: bool = False) -> None:
    if reply["statusCode"] >= 500:
        counters.add_one(counters.Counter.API_ERRORS)
    body = body_of(reply)
    headers = [(name.encode(), value.encode("latin-1")) for name, value in reply["headers"].items()]
    headers += [(b"Set-Cookie", cookie.encode()) for cookie in reply.get("cookies") or ()]
    headers.append((b"Content-Length", b"%d" % len(body)))
    await send({"type": "http.response.start", "status": reply["statusCode"], "headers": headers})
    await send({"type": "http.response.body", "body": b"" if is_head else body})


def _too_large() -> Payload:
    return problem(413, "too_large", BODY_TOO_LARGE)


def _too_many_bodies() -> Payload:
    reply = problem(503, "unavailable", "Too many large requests were being sent at once. Try again shortly.")
    reply["headers"]["Retry-After"] = "1"
    return reply


async def _refuse_body(reply: Payload, receive: Receive, send: Send, has_more: bool) -> None:
    reply["headers"]["Connection"] = "close"
    await _respond(send, reply)
    # Closing on a client that is still sending resets the connection, and it would never see the answer.
    with suppress(TimeoutError):
        async with asyncio.timeout(GRACE_SECONDS):
            while has_more:
                has_more = (await receive()).get("more_body", False)


def invoke_within_limits(invoke: Callable[[Payload], Payload], event: Payload) -> Payload:
    """Refuses an event or a reply that is too large for Lambda, so that what works here also works on AWS."""
    limit = f"the limit of {MAX_PAYLOAD_BYTES >> 20} MB"
    if not payload_fits(event):
        if len(body_of(event)) > MAX_BODY_BYTES:
            return _too_large()
        encoded = "in base64, since its Content-Type is not text" if event["isBase64Encoded"] else "escaped as JSON"
        return problem(413, "too_large", f"The request is over {limit} once its body is {encoded}.")
    reply = invoke(event)
    return reply if payload_fits(reply) else problem(502, "internal", f"Onefold's reply was over {limit}.")


def event_of(method: str, raw_path: bytes, query: bytes, lines: Iterable[tuple[bytes, bytes]], body: bytes) -> Payload:
    """The request in the payload format 2.0 of an HTTP API. `lines` are its headers, with names in lower case."""
    headers: dict[str, str] = {}
    cookies: list[str] = []
    for raw_name, raw_value in lines:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        if name == "cookie":
            cookies += filter(None, map(str.strip, value.split(";")))
        else:
            headers[name] = f"{headers[name]},{value}" if name in headers else value
    headers["x-forwarded-proto"] = "http"  # What a proxy says is not trusted. ONEFOLD_PUBLIC_URL names the scheme.
    path, text = _normal_path(raw_path), query.decode(errors="replace")
    parameters = parse_qs(text, keep_blank_values=True) if text else {}
    return {
        "version": "2.0",
        "routeKey": "$default",
        "rawPath": path,
        "rawQueryString": text,
        "queryStringParameters": {name: ",".join(values) for name, values in parameters.items()},
        "headers": headers,
        "cookies": cookies,
        "requestContext": {
            "stage": "$default",
            "domainName": headers.get("host", ""),
            "http": {"method": method, "path": path},
        },
        **body_fields(body, headers.get("content-type", "")),
    }


def _normal_path(raw: bytes) -> str:
    """Each segment is decoded by itself, or a slash inside an adopted row's key would look like one between them."""
    if not raw.startswith(b"/"):  # A request may name the whole URL.
        raw = b"/" + raw.partition(b"://")[2].partition(b"/")[2]
    if b"%" not in raw:
        return quote(raw)
    return "/".join(quote(unquote_to_bytes(segment), safe="") for segment in raw.split(b"/"))


def body_fields(content: bytes, content_type: str) -> Payload:
    """An event holds text as it is, and any other body in base64, which is a third longer."""
    if content_type.lower().startswith(TEXT_TYPES):
        with suppress(UnicodeDecodeError):
            return {"body": content.decode(), "isBase64Encoded": False}
    return {"body": base64.b64encode(content).decode(), "isBase64Encoded": True}


def problem(status: int, code: str, detail: str) -> Payload:
    body = {"type": "about:blank", "title": HTTPStatus(status).phrase, "status": status, "code": code, "detail": detail}
    return {"statusCode": status, "headers": {"Content-Type": "application/problem+json"}, "body": json.dumps(body)}
