"""Stands in for SQS and the schedule: runs each worker when it is nudged, and when it said it would have work."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

import psycopg

from onefold.db import Database
from onefold.edges import Topic
from onefold.jobs import WORKERS_PER_TOPIC
from onefold.logs import log, log_fault
from onefold.publishing.outbox_watch import POLL_SECONDS, OutboxWatch
from onefold.runtime import Deadline, Runtime
from onefold_cli.host import handlers
from onefold_cli.host.edges import CHANNEL
from onefold_cli.host.functions import CrashError, Function

# How many of each worker may run at once. A second keeps work moving while the first waits on a lock or a receiver.
CONCURRENCY = {
    Topic.ROUTE: 2,
    Topic.DELIVER: 2,
    Topic.IMPORT: WORKERS_PER_TOPIC,
    Topic.SCAN: WORKERS_PER_TOPIC,
    Topic.MERGE: WORKERS_PER_TOPIC,
}
HEAD_START_SECONDS = 0.05  # The wait before a second worker starts. Unless it is held up, the first finds the work.
ROUND_SECONDS = 60
WORKER_SECONDS = 240
TIMEOUT_SECONDS = 20 * 60  # Longer than any worker's own limits, so only one that hangs is ended.
SHORTEST_POLL_SECONDS = 0.005
RETRY_SECONDS = 1
GRACE_SECONDS = 5


class Schedule:
    """Schedules one kind of worker. Any number of nudges that come while it runs lead to one more run."""

    def __init__(self, function: Function, topic: Topic | None) -> None:
        self.function = function
        self._topic = topic
        self._changed = threading.Condition()
        self._due = 0.0
        self._running = 0
        self._second_may_start_at = 0.0
        self._stopped = False

    def wake(self, at: float = 0) -> None:
        with self._changed:
            if at < self._due:
                self._due = at
                self._changed.notify()

    def run(self, phase: float = 0) -> None:
        """A worker takes no new work near its deadline. So each thread's falls at its own `phase` of a round."""
        while self._begin_turn():
            seconds = WORKER_SECONDS + (phase * ROUND_SECONDS - time.time()) % ROUND_SECONDS
            try:
                wanted: datetime | None = self.function.invoke((self._topic, seconds))
                due = wanted.timestamp() if wanted else math.inf
            except (CrashError, OSError, EOFError) as error:  # Also a timeout, or a process that could not start.
                due = time.time() + RETRY_SECONDS
                if not self._stopped:
                    log.error("A worker's process ended, and will be replaced", topic=self._topic, cause=repr(error))
            self.wake(min(due, time.time() + ROUND_SECONDS))
            with self._changed:
                self._running -= 1

    def is_idle(self) -> bool:
        with self._changed:
            return not self._running and self._due > time.time()

    def stop(self) -> None:
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        self.function.close(grace=0)

    def _begin_turn(self) -> bool:
        with self._changed:
            while not self._stopped and (wait := self._next_turn() - time.time()) > 0:
                self._changed.wait(min(wait, ROUND_SECONDS))
            self._due = math.inf
            self._running += 1
            self._second_may_start_at = time.time() + HEAD_START_SECONDS
            return not self._stopped

    def _next_turn(self) -> float:
        return max(self._due, self._second_may_start_at) if self._running else self._due


class Watcher:
    """Runs the outbox's watch while that is needed. Otherwise it sleeps until it is nudged."""

    def __init__(self, runtime: Runtime, wake_routing: Callable[[], None]) -> None:
        self._watch = OutboxWatch(runtime, wake_routing, shortest_pause=SHORTEST_POLL_SECONDS)
        self._nudged = threading.Event()
        self._stopping = threading.Event()

    def wake(self) -> None:
        self._nudged.set()
        self._watch.note_activity()

    def run(self) -> None:
        while self._nudged.wait() and not self._stopping.is_set():
            self._nudged.clear()
            try:
                self._watch.run(Deadline(math.inf))
            except Exception as error:
                log_fault("A worker failed", error, topic=Topic.WATCH)
                self._nudged.set()
                self._stopping.wait(RETRY_SECONDS)
            self._stopping.wait(POLL_SECONDS)  # Where it is not needed, a stream of writes must not keep it asking.

    def stop(self) -> None:
        self._stopping.set()
        self._watch.stop()
        self.wake()


@contextmanager
def background_work(runtime: Runtime, make_runtime: Callable[[], Runtime]) -> Iterator[None]:
    schedules = {
        topic: Schedule(Function(handlers.work, make_runtime, timeout=TIMEOUT_SECONDS), topic) for topic in CONCURRENCY
    }
    reconciler = Schedule(Function(handlers.reconcile, make_runtime, timeout=TIMEOUT_SECONDS), None)
    stopping = threading.Event()
    watch = Watcher(runtime, schedules[Topic.ROUTE].wake)

    def nudged(topic: Topic) -> None:
        if topic in schedules:
            schedules[topic].wake()
        if topic in (Topic.ROUTE, Topic.WATCH):
            watch.wake()

    threading.Thread(target=_listen, args=(runtime.database, nudged, stopping), daemon=True).start()
    threading.Thread(target=watch.run, daemon=True).start()
    threading.Thread(target=reconciler.run, daemon=True).start()
    for topic, schedule in schedules.items():
        for number in range(CONCURRENCY[topic]):
            threading.Thread(target=schedule.run, args=(number / CONCURRENCY[topic],), daemon=True).start()
    try:
        yield
    finally:
        with suppress(KeyboardInterrupt):  # A second Ctrl-C does not wait.
            _let_finish(list(schedules.values()))
        stopping.set()
        for schedule in (*schedules.values(), reconciler):
            schedule.stop()
        watch.stop()


def _listen(database: Database, nudged: Callable[[Topic], None], stopping: threading.Event) -> None:
    while not stopping.is_set():
        with suppress(psycopg.OperationalError), database.connect() as connection:
            connection.execute(f"LISTEN {CHANNEL}")
            for topic in Topic:  # For the nudges that came while nobody was listening.
                nudged(topic)
            while not stopping.is_set():
                for nudge in connection.notifies(timeout=5):
                    if nudge.payload in list(Topic):
                        nudged(Topic(nudge.payload))
        stopping.wait(RETRY_SECONDS)


def _let_finish(schedules: list[Schedule]) -> None:
    """Waits a little for work under way, so that a change made just before the end is usually still delivered."""
    deadline = time.monotonic() + GRACE_SECONDS
    idle_checks = 0
    while idle_checks < 2 and time.monotonic() < deadline:  # Two, as a nudge may be in transit.
        time.sleep(0.02)
        idle_checks = idle_checks + 1 if all(schedule.is_idle() for schedule in schedules) else 0
