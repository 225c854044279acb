"""A server whose database is some milliseconds away, as it may be in another zone.

The distance is a proxy between two private sockets. It passes requests on at once, and holds each reply back.
"""

import multiprocessing
import os
import select
import socket
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from harness import Server, serving
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from onefold_cli.host.postgres import embedded_postgres

SOCKET = ".s.PGSQL.5432"


@contextmanager
def serving_at_a_distance(milliseconds: float) -> Iterator[Server]:
    """The benchmark's own connections, for setting up and checking, go straight to Postgres."""
    with ExitStack() as stack:
        data, sockets = (stack.enter_context(tempfile.TemporaryDirectory(prefix="onefold-bench-")) for _ in range(2))
        url = stack.enter_context(embedded_postgres(Path(data)))
        listener = stack.enter_context(socket.create_server(f"{sockets}/{SOCKET}", family=socket.AF_UNIX))
        postgres = f"{conninfo_to_dict(url)['host']}/{SOCKET}"
        proxy = multiprocessing.get_context("spawn").Process(target=relay, args=(listener, postgres, milliseconds))
        proxy.start()
        stack.callback(proxy.kill)
        stack.enter_context(patch.dict(os.environ, ONEFOLD_DATABASE_URL=make_conninfo(url, host=sockets)))
        yield replace(stack.enter_context(serving()), database_url=url)


def relay(listener: socket.socket, postgres: str, milliseconds: float) -> None:
    """One thread and no event loop, so that it takes little of the processor from what is measured."""
    other_end: dict[socket.socket, socket.socket] = {}
    servers: set[socket.socket] = set()
    replies: deque[tuple[float, socket.socket, bytes]] = deque()

    def pass_on(to: socket.socket, data: bytes) -> None:
        with suppress(OSError):
            to.sendall(data) if data else to.shutdown(socket.SHUT_WR)

    while True:
        wait = max(replies[0][0] - time.monotonic(), 0) if replies else None
        for ready in select.select([listener, *other_end], [], [], wait)[0]:
            if ready is listener:
                client, server = listener.accept()[0], socket.socket(socket.AF_UNIX)
                server.connect(postgres)
                other_end |= {client: server, server: client}
                servers.add(server)
                continue
            try:
                data = ready.recv(65536)
            except OSError:
                data = b""
            if ready in servers:
                replies.append((time.monotonic() + milliseconds / 1000, other_end[ready], data))
            else:
                pass_on(other_end[ready], data)
            if not data:
                del other_end[ready]
                servers.discard(ready)
        while replies and replies[0][0] <= time.monotonic():
            pass_on(*replies.popleft()[1:])
