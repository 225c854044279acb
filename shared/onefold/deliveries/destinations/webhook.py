"""Signed HTTP POSTs."""

import asyncio
import contextlib
import operator
import time
from collections.abc import Sequence
from datetime import timedelta
from functools import partial

from pyreqwest import exceptions
from pyreqwest.client import Client
from pyreqwest.response import Response

from onefold.deliveries.destinations import local_faults, pinned_clients
from onefold.deliveries.destinations.adapter import (
    ATTEMPT_SECONDS,
    MAX_RESPONSE_BYTES,
    Gate,
    Outcome,
    excerpt,
    open_gate,
)
from onefold.deliveries.models import Message
from onefold.integrations import address_guard
from onefold.integrations.signing import Signer

NO_CONTENT = 204
GONE = 410
TOO_MANY_REQUESTS = 429
UNAVAILABLE = 503
BODY_SECONDS = 1.0  # The status has decided the attempt by then, so a dripping body is not worth an open request.


class Webhook:
    batch_size = 1

    def __init__(self, url: str, secrets: Sequence[str], allowed: Sequence[address_guard.Network]) -> None:
        self._target = address_guard.read_url(url)
        self._signer = Signer(secrets)
        self._allowed = allowed
        self._pins: list[
            pinned_clients.Pin
        ] = []  # One for each permitted address of the host, the last that worked first.
        self._trusted_until = 0.0

    async def send(self, messages: Sequence[Message], gate: Gate = open_gate) -> Sequence[Outcome]:
        (message,) = messages
        try:
            return [await self._post_to_any_address(message, gate)]
        except address_guard.Refused as refusal:
            return [Outcome("address_refused", response=f"The URL {refusal}", permanent=True)]
        except (exceptions.RequestError, OSError) as error:
            return [_failure(error)]

    async def _post_to_any_address(self, message: Message, gate: Gate) -> Outcome:
        start = time.monotonic()
        if start >= self._trusted_until:
            async with asyncio.timeout(ATTEMPT_SECONDS):
                self._pins = await pinned_clients.checked_pins(self._target, self._allowed)
            self._trusted_until = start + pinned_clients.LOOKUP_SECONDS
        deadline = start + ATTEMPT_SECONDS
        failures = []
        for pin in tuple(self._pins):
            client = pinned_clients.client_for(pin)
            deadline += await gate()  # That wait is ours, so it is not taken from the receiver's time.
            try:
                return await self._post(client, message, deadline)
            except (exceptions.ConnectError, exceptions.ConnectTimeoutError) as error:  # Nothing was sent.
                failures.append(_failure(error))
                self._pins.sort(key=partial(operator.eq, pin))
            if time.monotonic() >= deadline:
                break
        return _combined(failures)

    async def _post(self, client: Client, message: Message, deadline: float) -> Outcome:
        body = message.body
        headers = self._signer.headers(message.id, int(time.time()), body)
        headers["onefold-attempt"] = str(message.attempt)
        time_left = timedelta(seconds=max(0.0, deadline - time.monotonic()))
        request = client.post(self._target.url).headers(headers).body_bytes(body).timeout(time_left)
        # With no read-ahead, the status arrives even when the body that follows it is broken.
        async with request.streamed_read_buffer_limit(0).build_streamed() as response:
            status, answer = response.status, await _start_of_body(response)
            if 200 <= status < 300:
                return Outcome(None, status, answer)
            retry_after = _header(response, "retry-after")
            throttled = status == TOO_MANY_REQUESTS or (status == UNAVAILABLE and retry_after is not None)
            return Outcome(
                "http_status", status, answer, permanent=status == GONE, retry_after=retry_after, throttled=throttled
            )


async def _start_of_body(response: Response) -> str:
    """Stops at the promised length, because each read, also the one that finds the end, is a trip to another thread."""
    promised = "0" if response.status == NO_CONTENT else _header(response, "content-length") or ""
    wanted = int(min(float(promised), MAX_RESPONSE_BYTES)) if promised.isdecimal() else MAX_RESPONSE_BYTES
    if not wanted:
        return ""
    start = b""
    with contextlib.suppress(exceptions.PyreqwestError, TimeoutError):
        async with asyncio.timeout(BODY_SECONDS):
            while len(start) < wanted and (chunk := await response.body_reader.read_chunk()) is not None:
                start += chunk
    return excerpt(start)


def _header(response: Response, name: str) -> str | None:
    try:
        return response.get_header(name)
    except (ValueError, RuntimeError):  # It is not text.
        return None


def _combined(failures: Sequence[Outcome]) -> Outcome:
    """One outcome for all the addresses that were tried. A TLS error names it, since that address was reached."""
    error = "tls" if any(each.error == "tls" for each in failures) else failures[0].error
    return Outcome(error, response=excerpt("; ".join(dict.fromkeys(each.response for each in failures)).encode()))


def _failure(error: Exception) -> Outcome:
    """An attempt that got no answer. Only the innermost cause is kept, because the outer ones repeat the URL."""
    local_faults.raise_if_shortage(error)
    if isinstance(error, TimeoutError):
        return Outcome("timeout", response="The receiver did not answer in time")
    if not isinstance(error, exceptions.DetailedPyreqwestError):
        return Outcome("dns", response=str(error))
    cause = (error.details["causes"] or [{"message": error.message}])[-1]["message"]
    is_tls = any(
        word in cause.lower() for word in ("certificate", "tls", "handshake", "corrupt message", "fatal alert")
    )
    return Outcome("tls" if is_tls else "connection", response=excerpt(cause.encode()))
