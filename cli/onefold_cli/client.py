"""Gives a command its client, for the server that it is meant for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from onefold.client import Onefold, OnefoldError
from onefold_cli.errors import CommandError
from onefold_cli.host.local import local_server


@contextmanager
def connect() -> Iterator[Onefold]:
    """A client for ONEFOLD_URL and ONEFOLD_KEY, or else for the local server and its first workspace."""
    if os.environ.get("ONEFOLD_URL", "").strip():
        with connect_to() as api:
            yield api
        return
    has_key = bool(os.environ.get("ONEFOLD_KEY", "").strip())
    with local_server() as address, connect_to(address.url, None if has_key else address.key) as api:
        yield api


@contextmanager
def connect_to(url: str | None = None, key: str | None = None) -> Iterator[Onefold]:
    """A client whose errors end the command with their message, unless the block handles them."""
    try:
        with Onefold(url, key) as api:
            yield api
    except OnefoldError as error:
        raise CommandError(str(error)) from None
