"""Stands in for the background workers' Lambdas: each runs in processes of its own, which do one call at a time."""

import multiprocessing
import multiprocessing.forkserver
import multiprocessing.resource_tracker
import os
import resource
import select
import signal
import sys
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from onefold.runtime import Runtime

Handler = Callable[["Runtime", Any], Any]

# Python keeps the memory of a big job, such as a scan, so a process that has grown past this is replaced.
MAX_KEPT_BYTES = 400 * 2**20
# Every worker is called at least once a minute. Each call ends the processes that have been unused for this long,
SPARE_SECONDS = 20
MAX_IDLE_BYTES = 120 * 2**20  # but for the last, unless that has grown past this.
START_SECONDS = 1
OPEN_FILES = 10_240 if sys.platform == "darwin" else 65_536  # macOS may refuse more.
# The server has threads, so forking it is unsafe. Children are forks of one clean process that has done the imports.
FORKS = multiprocessing.get_context("forkserver")
# These may be sent to the whole process group. Children inherit a mask of them, so the server decides when they stop.
SERVERS_SIGNALS = (signal.SIGINT, signal.SIGHUP, signal.SIGTERM)


class CrashError(Exception):
    """The process died during the call, or the function is closed."""


def preload() -> None:
    """Starts the imports that children need, while the caller gets on with its own."""
    os.environ["PYTHONSAFEPATH"] = "1"  # Or a file in the working folder could stand in for one of our modules.
    allow_many_sockets()
    FORKS.set_forkserver_preload(["onefold_cli.host.warm"])
    multiprocessing.resource_tracker.ensure_running()  # It would undo the mask below.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, SERVERS_SIGNALS)
    try:
        multiprocessing.forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


class Function:
    """Any number of threads may call it. It starts a process whenever none is idle."""

    def __init__(self, handler: Handler, make_runtime: Callable[[], "Runtime"], *, timeout: float) -> None:
        self._arguments = handler, make_runtime
        self._timeout = timeout
        self._changed = threading.Condition()
        self._idle: list[_Instance] = []
        self._busy: set[_Instance] = set()
        self._has_answered = False
        self._closed = False

    def invoke(self, argument: object) -> Any:
        """Raises CrashError or TimeoutError, having ended the process, so its transaction is rolled back."""
        instance, keep = self._take(), False
        try:
            result, instance.peak_bytes = instance.call(argument, self._timeout)
            keep, instance.last_used = instance.peak_bytes < MAX_KEPT_BYTES, time.monotonic()
            return result
        finally:
            if not keep:
                instance.kill()
            with self._changed:
                self._busy.remove(instance)
                self._has_answered = True
                if keep:
                    self._idle.append(instance)
                self._changed.notify_all()

    def close(self, grace: float) -> None:
        """Takes no more calls, gives those under way `grace` seconds, and ends every process."""
        with self._changed:
            self._closed = True
            self._changed.wait_for(lambda: not self._busy, grace)
            for instance in (*self._idle, *self._busy):
                instance.kill()

    def _take(self) -> "_Instance":
        with self._changed:
            # The first call is slow only because its process is starting. Or a server would start all that it may have.
            self._changed.wait_for(lambda: self._has_answered or not self._busy or self._closed, START_SECONDS)
            if self._closed:
                raise CrashError
            self._end_spare_processes()
            while self._idle and self._idle[-1].has_died():
                self._idle.pop().kill()
            instance = self._idle.pop() if self._idle else _Instance(*self._arguments)  # The last used is warmest.
            self._busy.add(instance)
            return instance

    def _end_spare_processes(self) -> None:
        """So a server that was busy goes back to the memory and the connections that it had before."""
        while self._idle and time.monotonic() - self._idle[0].last_used >= SPARE_SECONDS:
            if len(self._idle) == 1 and self._idle[0].peak_bytes < MAX_IDLE_BYTES:
                return
            self._idle.pop(0).kill()


class _Instance:
    def __init__(self, handler: Handler, make_runtime: Callable[[], "Runtime"]) -> None:
        self.peak_bytes, self.last_used = 0, time.monotonic()
        self._pipe, far_end = FORKS.Pipe()
        self._process = FORKS.Process(target=_serve, args=(far_end, handler, make_runtime))
        with far_end:
            self._process.start()
        self._answer = select.poll()  # The pipe's own `poll` builds one of these for each call.
        self._answer.register(self._pipe, select.POLLIN)

    def call(self, argument: object, timeout: float) -> Any:
        try:
            self._pipe.send(argument)
            if self._answer.poll(timeout * 1000):
                return self._pipe.recv()
        except (EOFError, OSError) as error:
            raise CrashError from error
        raise TimeoutError

    def has_died(self) -> bool:
        return bool(self._answer.poll(0))  # All that an idle process can have sent is the end of the pipe.

    def kill(self) -> None:
        if self._process.is_alive():
            self._process.kill()
            self._process.join()


def _serve(pipe: Connection, handler: Handler, make_runtime: Callable[[], "Runtime"]) -> None:
    """The life of a child process."""
    from onefold.logs import log_fault

    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        runtime = make_runtime()
        while True:
            result = handler(runtime, pipe.recv())
            pipe.send((result, peak_bytes()))
    except (EOFError, BrokenPipeError):
        pass
    except Exception as error:  # Left alone, Python would print its message, which may quote data.
        log_fault("A function crashed", error)


def _exit_with_parent() -> None:
    """Notices even a kill -9 of the server, and even in the middle of a call."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def allow_many_sockets() -> None:
    """Each client and each open webhook request is a socket. The usual allowance is 1,024 files, or on macOS 256."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if most == resource.RLIM_INFINITY else min(OPEN_FILES, most)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))


def peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
