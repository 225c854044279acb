"""Sends a delivery, or a batch of them, to a webhook, as a signed HTTP POST."""

import asyncio
import contextlib
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta
from http import HTTPStatus
from pathlib import Path

from pyreqwest import exceptions
from pyreqwest.client import Client
from pyreqwest.response import Response

from onefold.deliveries.destinations import adapter, batch_bodies, pinned_clients
from onefold.deliveries.destinations.adapter import ATTEMPT_SECONDS, ConfirmConsent, Outcome, assume_consent, excerpt
from onefold.deliveries.destinations.echoes import Echoes
from onefold.deliveries.models import Message
from onefold.integrations import address_guard, signing

BODY_SECONDS = 1.0  # The status alone decides the attempt, so a slow body is not worth keeping a request open for.

_CONNECTING = "client error (Connect)"  # The library has the same exceptions for a socket that fails later on.
_TLS_WORDS = ("certificate", "tls", "handshake", "corrupt message", "fatal alert")


class Webhook:
    def __init__(
        self,
        url: str,
        secrets: Sequence[str],
        allowed: Sequence[address_guard.Network],
        fixed_headers: Mapping[str, str] | None = None,
        takes_batches: bool = False,
        private_ca: Path | None = None,
    ) -> None:
        self._takes_batches = takes_batches  # Then even one delivery is sent as a batch, so there is one format.
        self._target = address_guard.read_url(url)
        self._secrets = secrets
        self._allowed = allowed
        self._private_ca = private_ca
        self._fixed_headers = fixed_headers
        self._echoes = Echoes(fixed_headers.values()) if fixed_headers else None
        self._pins: list[pinned_clients.Pin] = []  # The host's permitted addresses, in the order to try them.
        self._next_lookup = 0.0

    async def send(self, messages: Sequence[Message], confirm: ConfirmConsent = assume_consent) -> Sequence[Outcome]:
        try:
            outcome = await self._post_to_any_address(messages, confirm)
        except address_guard.Refused as refusal:
            outcome = Outcome("address_refused", response=f"The URL {refusal}", permanent=True)
        except (exceptions.RequestError, OSError) as error:
            outcome = _failure(error)
        return [outcome] * len(messages)

    async def _post_to_any_address(self, messages: Sequence[Message], confirm: ConfirmConsent) -> Outcome:
        start = time.monotonic()
        if start >= self._next_lookup:
            async with asyncio.timeout(ATTEMPT_SECONDS):
                self._pins = await pinned_clients.checked_pins(self._target, self._allowed)
            self._next_lookup = start + pinned_clients.LOOKUP_SECONDS
        deadline = start + ATTEMPT_SECONDS
        failures = []
        for pin in tuple(self._pins):
            client = pinned_clients.client_for(pin, self._private_ca)
            deadline += await confirm()
            try:
                return await self._post(client, messages, deadline)
            except (exceptions.ConnectError, exceptions.ConnectTimeoutError) as error:
                if _CONNECTING not in _causes(error):
                    raise  # The receiver may have the request, so sending it again is another attempt.
                failures.append(_failure(error))
                self._pins.sort(key=lambda each: each == pin)  # The address that failed goes last.
            if time.monotonic() >= deadline:
                break
        return _combined(failures)

    async def _post(self, client: Client, messages: Sequence[Message], deadline: float) -> Outcome:
        message = batch_bodies.as_batch(messages) if self._takes_batches else messages[0]
        body = message.body  # Read once, since an erasure on the heartbeat's thread may replace it.
        headers = signing.signed_headers(self._secrets, message.id, body)
        headers["onefold-attempt"] = str(message.attempt)
        if self._fixed_headers:
            headers = {**self._fixed_headers, **headers}
        time_left = timedelta(seconds=max(0.0, deadline - time.monotonic()))
        request = client.post(self._target.url).headers(headers).body_bytes(body).timeout(time_left)
        # With no read-ahead, the status arrives even when the body that follows it is broken.
        async with request.streamed_read_buffer_limit(0).build_streamed() as response:
            status, answer = response.status, await _start_of_body(response)
            if self._echoes:
                answer = excerpt(self._echoes.hide(answer).encode())  # Hiding a short value makes it longer.
            if len(messages) > 1:
                answer = ""  # It may echo any of them, and would then outlive the erasure of another's record.
            if 200 <= status < 300:
                return Outcome(None, status, answer)
            retry_after = _header(response, "retry-after")
            is_overloaded = status == HTTPStatus.SERVICE_UNAVAILABLE and retry_after is not None
            throttled = status == HTTPStatus.TOO_MANY_REQUESTS or is_overloaded
            is_gone = status == HTTPStatus.GONE and len(messages) == 1  # In a batch, one delivery may be the cause.
            return Outcome("http_status", status, answer, is_gone, retry_after, throttled)


async def _start_of_body(response: Response) -> str:
    """Stops at the Content-Length, because even a read that only finds the end costs a switch to another thread."""
    length = "0" if response.status == HTTPStatus.NO_CONTENT else _header(response, "content-length") or ""
    wanted = int(min(float(length), adapter.MAX_RESPONSE_BYTES)) if length.isdecimal() else adapter.MAX_RESPONSE_BYTES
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
    """One outcome for all the addresses that were tried. A TLS error says most, since that address was reached."""
    error = "tls" if any(each.error == "tls" for each in failures) else failures[0].error
    return Outcome(error, response=excerpt("; ".join(dict.fromkeys(each.response for each in failures)).encode()))


def _failure(error: Exception) -> Outcome:
    """An attempt that got no answer. Only the innermost cause is kept, because the outer ones repeat the URL."""
    adapter.raise_if_shortage(error)
    if isinstance(error, TimeoutError):
        return Outcome("timeout", response="The receiver did not answer in time")
    if not isinstance(error, exceptions.RequestError):
        return Outcome("dns", response=str(error))
    cause = _causes(error)[-1]
    is_tls = any(word in cause.lower() for word in _TLS_WORDS)
    return Outcome("tls" if is_tls else "connection", response=excerpt(cause.encode()))


def _causes(error: exceptions.RequestError) -> list[str]:
    """From the outermost to the innermost."""
    return [error.message, *(cause["message"] for cause in error.details["causes"] or ())]
