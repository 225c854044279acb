"""Wakes routing for events from SQL, which `onefold.publish` and adopted tables' triggers write without a nudge.

It polls, because a trigger sends no NOTIFY, and `publish` sends one from only one transaction at a time.
"""

import threading
from collections.abc import Callable

import psycopg

from onefold.event_types import catalog
from onefold.runtime import Deadline, Runtime, Tx
from onefold.sources.tables import upkeep

POLL_SECONDS = 0.2
RETRY_SECONDS = 0.5


def is_needed(tx: Tx) -> bool:
    """Whatever makes this true through the API also nudges `Topic.WATCH`."""
    return catalog.has_own_types(tx) or upkeep.makes_events(tx)


class OutboxWatch:
    """Just after activity it pauses for `shortest_pause`, and then twice as long each time, up to `POLL_SECONDS`."""

    def __init__(self, runtime: Runtime, wake_routing: Callable[[], None], shortest_pause: float) -> None:
        self._runtime = runtime
        self._wake_routing = wake_routing
        self._shortest_pause = shortest_pause
        self._activity = threading.Event()
        self._stopping = threading.Event()
        self._newest: int | None = None

    def note_activity(self) -> None:
        """For a host that hears a NOTIFY: the publishers that could not send one are about to commit too."""
        self._activity.set()

    def stop(self) -> None:
        self._stopping.set()

    def run(self, deadline: Deadline) -> bool:
        """Returns True at the deadline, or False as soon as it is stopped or no longer needed."""
        pause = POLL_SECONDS
        while deadline.remaining() > 0:
            self._activity.clear()
            try:
                if pause >= POLL_SECONDS and not self.is_needed():
                    return False
                pause = self._shortest_pause if self.look() else min(2 * pause, POLL_SECONDS)
            except psycopg.Error:  # The database is down, or a table was unadopted during the look.
                self._stopping.wait(RETRY_SECONDS)
            if self._stopping.wait(self._shortest_pause):
                return False
            if self._activity.wait(pause - self._shortest_pause):
                pause = self._shortest_pause
        return True

    def is_needed(self) -> bool:
        with self._runtime.transaction(autocommit=True) as tx:
            return is_needed(tx)

    def look(self) -> bool:
        """Returns whether it woke routing. An event does so only once, so a router that fails keeps its pauses."""
        with self._runtime.transaction(autocommit=True) as tx:
            newest = tx.value("SELECT seq FROM onefold.outbox ORDER BY seq DESC LIMIT 1")
        is_new = newest not in (None, self._newest)
        self._newest = newest
        if is_new:
            self._wake_routing()
        return is_new
