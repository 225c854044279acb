"""HTTP clients that are pinned to an address which the guard has checked, so no later DNS answer can divert them."""

import asyncio
import socket
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

from pyreqwest.client import Client, ClientBuilder

from onefold.integrations import address_guard

# Under the 5 s after which common servers close an idle connection, so that a request never races that close.
IDLE_SOCKET_LIFETIME = timedelta(seconds=4)
CONNECT_TIMEOUT = timedelta(seconds=5)  # Leaves time in the attempt to try a host's other addresses.
LOOKUP_SECONDS = 5.0  # How long one answer from DNS is used.

Pin = tuple[str, str, int] | None  # A host, the address to dial for it, and the port. None for a literal address.

# A lookup cannot be cancelled, so each has a thread of its own, and a dead name server holds up nobody else.
_lookups = ThreadPoolExecutor(max_workers=256, thread_name_prefix="lookup")


async def checked_pins(target: address_guard.Target, allowed: Sequence[address_guard.Network]) -> list[Pin]:
    """A pin for each of the host's addresses that the guard permits. Raises address_guard.Refused or OSError."""
    addresses = target.known_addresses or await _addresses_of(target.host)
    permitted = address_guard.permitted(addresses, allowed, secure=target.secure)
    if target.url.domain is None:
        return [None]
    return [(target.host, str(address), target.port) for address in permitted]


def look_up(host: str) -> list[address_guard.Address]:
    try:
        # As bytes, because the name is already in its ASCII form and Python would encode it again.
        return [ip_address(found[4][0]) for found in socket.getaddrinfo(host.encode(), None, type=socket.SOCK_STREAM)]
    except socket.gaierror:
        socket.socket().close()  # A lookup that could open no socket also says "unknown name". This raises the cause.
        raise


async def _addresses_of(host: str) -> list[address_guard.Address]:
    """All requests to a host in one period share a lookup, which none of them may cancel."""
    shared = _lookup(host, period=time.monotonic() // LOOKUP_SECONDS)
    return await asyncio.shield(asyncio.wrap_future(shared))


@lru_cache(maxsize=512)
def _lookup(host: str, period: float) -> Future[list[address_guard.Address]]:
    return _lookups.submit(look_up, host)


@lru_cache(maxsize=512)
def client_for(pin: Pin, private_ca: Path | None = None) -> Client:
    """A client that never asks DNS: a name is pinned to the address that was checked, and a literal needs no pin.

    It trusts the system's certificate authorities, and also those in the file `private_ca`.
    """
    builder = (
        ClientBuilder()
        # A redirect or a proxy would lead to an address that the guard has not seen.
        .follow_redirects(False)
        .no_proxy()
        # Answers are not decompressed, since a small one could expand to fill the memory.
        .gzip(False)
        .brotli(False)
        .zstd(False)
        .deflate(False)
        # A receiver that said 200 has the event, however odd its headers are.
        .http1_ignore_invalid_headers_in_responses(True)
        .http1_allow_obsolete_multiline_headers_in_responses(True)
        .http1_allow_spaces_after_header_name_in_responses(True)
        .http1_lower_case_headers()
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_SOCKET_LIFETIME)
        .user_agent("Onefold")
        .default_headers({"content-type": "application/json"})
    )
    if private_ca:
        builder = builder.add_root_certificate_pem(_contents_of(private_ca))
    return (builder.resolve(*pin) if pin else builder).build()


@lru_cache(maxsize=1)
def _contents_of(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:  # As an OSError it would count against the receiver, and spend the delivery's attempts.
        raise RuntimeError("The file in ONEFOLD_RECEIVER_CA cannot be read.") from error
