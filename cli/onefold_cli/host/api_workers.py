"""gunicorn, and the worker processes in which it runs the API and the console.

In each, an event loop holds the connections and runs the `gateway`, and the `dispatcher` runs requests on threads.
"""

import asyncio
import ctypes
import logging
import multiprocessing
import os
import re
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.asgi import parser
from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.workers.gasgi import ASGIWorker

from onefold.app import handle
from onefold.logs import log
from onefold.runtime import Runtime
from onefold_cli.host.calls import CallDatabase, CallRuntime
from onefold_cli.host.dispatcher import TIMEOUT_SECONDS, Dispatcher
from onefold_cli.host.functions import MAX_KEPT_BYTES, SERVERS_SIGNALS, peak_bytes
from onefold_cli.host.gateway import BACKLOG, GRACE_SECONDS, Gateway

WORKERS = min(max(os.cpu_count() or 1, 2), 4)  # With two or more, one serves while another is held up.
MAX_RUNNING_REQUESTS = 48  # In all the workers. Each has a database connection, and Postgres allows 100 by default.
IDLE_CLIENT_SECONDS = 75  # Longer than nginx keeps its own idle connections, so that it never reuses one that closes.
IDLE_DATABASE_SECONDS = 5
MAX_LINE_BYTES = 64 * 1024
SWITCH_SECONDS = 0.001  # A thread that computes must soon give way, since a read needs the interpreter a dozen times.

# curl sends the query in `?q=Søren` as it is typed. gunicorn would refuse it, and has no setting for that.
parser.RFC9112_TARGET_INVALID = re.compile(rb"[\x00-\x20\x7f]")


class Gunicorn(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket, make_runtime: Callable[..., Runtime]) -> None:
        self.make_runtime = make_runtime
        with suppress(AttributeError):  # Only Linux can drop a client that has stopped reading its answer.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, IDLE_CLIENT_SECONDS * 1000)
        self._address = f"fd://{listener.detach()}"
        super().__init__()

    def load_config(self) -> None:
        settings = {
            "bind": self._address,
            "workers": WORKERS,
            "worker_class": Worker,
            "timeout": TIMEOUT_SECONDS,  # For a worker whose loop is held up, and for a body that stops coming.
            "graceful_timeout": GRACE_SECONDS,
            "keepalive": IDLE_CLIENT_SECONDS,
            "asgi_disconnect_grace_period": 0,  # The dispatcher finishes a request whose client has left.
            "limit_request_line": MAX_LINE_BYTES,
            "limit_request_field_size": MAX_LINE_BYTES,
            "forwarded_allow_ips": "",
            "control_socket_disable": True,
            "loglevel": "warning",
            "when_ready": _accept_signals,
            "pre_fork": _exit_if_server_is_gone,
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> None:
        """Each worker makes its own application, since that needs the worker's loop."""

    def run(self) -> None:
        os.setsid()  # Ctrl-C and a hang-up then reach only the server, which decides when its parts stop.
        self.make_runtime(CallDatabase)  # From here on, this process's faults are counted too.
        logging.getLogger("gunicorn.error").addFilter(_log_death_as_fault)
        super().run()


def _log_death_as_fault(record: logging.LogRecord) -> bool:
    """gunicorn's hook for a worker that has ended does not say how. Its log does, and is quiet about a clean end."""
    if not record.getMessage().startswith("Worker (pid:"):
        return True
    log.error("An API process ended, and will be replaced", cause=record.getMessage())
    return False


def _accept_signals(_: object) -> None:
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SERVERS_SIGNALS)


def _exit_if_server_is_gone(_arbiter: object, _worker: object) -> None:
    """The workers end as soon as the server does, so gunicorn comes here to replace them."""
    if (server := multiprocessing.parent_process()) and not server.is_alive():
        os._exit(1)


def _give_back_large_blocks() -> None:
    """Left alone, glibc keeps for each thread the memory of the largest body that it has handled."""
    mmap_threshold = -3
    with suppress(AttributeError):  # macOS has no such setting.
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**20)


class Worker(ASGIWorker):  # type: ignore[misc]
    """gunicorn's own loop takes a second to notice that it should stop, and then waits for idle connections."""

    alive: bool

    def run(self) -> None:
        sys.setswitchinterval(SWITCH_SECONDS)
        _give_back_large_blocks()
        if server := multiprocessing.parent_process():
            self.loop.add_reader(server.sentinel, os._exit, 1)  # Even after a kill -9 of the server.
        self.loop.run_until_complete(self._serve_until_stopped())
        os._exit(0)  # Without waiting for threads. Postgres rolls back what they had not committed.

    async def _serve_until_stopped(self) -> None:
        runtime = CallRuntime(**vars(self.app.make_runtime(CallDatabase)))
        dispatcher = Dispatcher(partial(handle, runtime), threads=MAX_RUNNING_REQUESTS // WORKERS)
        self.asgi = gateway = Gateway(dispatcher.submit)
        stopping = asyncio.Event()
        self.loop.add_signal_handler(signal.SIGTERM, stopping.set)
        server = await self.loop.create_server(partial(_Connection, self), sock=self.sockets[0].sock, backlog=BACKLOG)

        is_replaced = False
        while self.alive and not stopping.is_set():
            self.notify()
            runtime.database.close_idle(IDLE_DATABASE_SECONDS)
            # A thread cannot be ended, and Python keeps the memory of a big request. Either takes a new process.
            if not is_replaced and (dispatcher.has_stuck_thread() or peak_bytes() > MAX_KEPT_BYTES):
                os.kill(self.ppid, signal.SIGHUP)  # gunicorn starts new workers, and only then stops the old ones.
                is_replaced = True
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), 1)

        self.alive = False  # Each further answer closes its connection.
        server.close()
        deadline = time.monotonic() + TIMEOUT_SECONDS  # If the server is stopping, gunicorn ends the wait sooner.
        while (gateway.unanswered or dispatcher.is_busy()) and time.monotonic() < deadline:
            self.notify()
            await asyncio.sleep(0.01)


class _Connection(ASGIProtocol):  # type: ignore[misc]
    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._arm_keepalive_timer()  # gunicorn would start it only after a first request, which may never come.
