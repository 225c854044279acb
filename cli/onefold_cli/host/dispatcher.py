"""Runs one worker's requests on threads: a few at a time, within a time limit, and fairly among workspaces.

Threads that all want the interpreter slow each other down, and each needs a database connection. So only a few new
requests run at once. One that has run for a moment, and is probably waiting, no longer counts as new.

A workspace gets another thread only while it has fewer than are left. A request's workspace is known once its key has
been checked, before it has changed anything. If there is no room it leaves its thread there, and starts over when one
of its workspace's requests ends.
"""

import asyncio
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextvars import Context
from queue import SimpleQueue

from onefold.logs import log, log_fault
from onefold.web.payloads import Payload
from onefold_cli.host.calls import CURRENT_CALL, Call, NoRoom
from onefold_cli.host.gateway import invoke_within_limits, problem

TIMEOUT_SECONDS = 30
STUCK_SECONDS = 5
MAX_NEW = 2
NEW_SECONDS = 0.004


class _Request(Call):
    event: Payload
    reply: asyncio.Future[Payload]
    time_limit: asyncio.TimerHandle
    started = 0.0
    workspace_id = ""
    has_share = False


class Dispatcher:
    """Its methods run on the event loop, but for `_run`, `_admit` and `_take_share`."""

    def __init__(self, handler: Callable[[Payload], Payload], threads: int, timeout: float = TIMEOUT_SECONDS) -> None:
        self._handler = handler
        self._threads = threads
        self._timeout = timeout
        self._loop = asyncio.get_running_loop()
        self._inboxes: list[SimpleQueue[_Request]] = []  # Of the idle threads.
        self._queue: deque[_Request] = deque()
        self._running: set[_Request] = set()
        self._next_look: asyncio.TimerHandle | None = None
        self._shares: Counter[str] = Counter()
        self._shares_lock = threading.Lock()
        self._waiting: defaultdict[str, deque[_Request]] = defaultdict(deque)

    def submit(self, event: Payload) -> asyncio.Future[Payload]:
        """The request is carried out even if the caller stops waiting for its reply."""
        request = _Request(self._admit)
        request.event, request.reply = event, self._loop.create_future()
        request.time_limit = self._loop.call_later(self._timeout, self._time_out, request)
        self._queue.append(request)
        self._start_more()
        return request.reply

    def is_busy(self) -> bool:
        return bool(self._queue) or any(not request.was_aborted for request in self._running)

    def has_stuck_thread(self) -> bool:
        """Whether a request goes on computing well after it was cut off from the database."""
        return any(self._loop.time() > request.time_limit.when() + STUCK_SECONDS for request in self._running)

    def _start_more(self) -> None:
        while self._queue and len(self._running) < self._threads:
            now = self._loop.time()
            if sum(now - request.started < NEW_SECONDS for request in self._running) >= MAX_NEW:
                self._next_look = self._next_look or self._loop.call_later(NEW_SECONDS, self._look_again)
                return
            request = self._queue.popleft()
            if request.was_aborted:
                self._pass_on_share(request)
            else:
                request.started = now
                self._running.add(request)
                (self._inboxes.pop() if self._inboxes else self._new_thread()).put(request)  # The last used is warmest.

    def _look_again(self) -> None:
        self._next_look = None
        self._start_more()

    def _new_thread(self) -> SimpleQueue[_Request]:
        """A ThreadPoolExecutor would take its threads in turn, and add a future and its locks to each request."""
        inbox: SimpleQueue[_Request] = SimpleQueue()

        def serve() -> None:
            while True:
                self._loop.call_soon_threadsafe(self._finish, inbox, *Context().run(self._run, inbox.get()))

        threading.Thread(target=serve, daemon=True).start()
        return inbox

    def _run(self, request: _Request) -> tuple[_Request, Payload | None]:
        CURRENT_CALL.set(request)
        try:
            reply = invoke_within_limits(self._handler, request.event)
        except NoRoom:
            reply = None
        except BaseException as error:
            log_fault("A request crashed", error)
            reply = problem(500, "internal", "Onefold failed unexpectedly.")
        return request, reply

    def _admit(self, request: _Request, workspace_id: str) -> None:
        if not request.has_share:
            request.workspace_id = workspace_id
            if not self._take_share(request):
                raise NoRoom

    def _take_share(self, request: _Request) -> bool:
        with self._shares_lock:
            held = self._shares[request.workspace_id]
            request.has_share = not held or held < self._threads - self._shares.total()
            self._shares[request.workspace_id] += request.has_share
        return request.has_share

    def _finish(self, inbox: SimpleQueue[_Request], request: _Request, reply: Payload | None) -> None:
        self._inboxes.append(inbox)
        self._running.remove(request)
        if reply is not None:
            request.time_limit.cancel()
            if not request.reply.done():
                request.reply.set_result(reply)
            self._pass_on_share(request)
        elif self._take_share(request):  # The others have ended meanwhile, and none is left to pass its share on.
            self._queue.appendleft(request)
        elif not request.was_aborted:
            self._waiting[request.workspace_id].append(request)
        self._start_more()

    def _pass_on_share(self, request: _Request) -> None:
        if not request.has_share:
            return
        with self._shares_lock:
            self._shares[request.workspace_id] -= 1
            if not self._shares[request.workspace_id]:
                del self._shares[request.workspace_id]
        waiting = self._waiting[request.workspace_id]
        while waiting and self._take_share(waiting[0]):
            self._queue.appendleft(waiting.popleft())
        if not waiting:
            del self._waiting[request.workspace_id]

    def _time_out(self, request: _Request) -> None:
        request.abort()
        if request in self._waiting.get(request.workspace_id, ()):
            self._waiting[request.workspace_id].remove(request)
        log.warning("A request ran out of time", workspace_id=request.workspace_id)
        if not request.reply.done():
            request.reply.set_result(problem(504, "timeout", f"The request took more than {self._timeout} seconds."))
