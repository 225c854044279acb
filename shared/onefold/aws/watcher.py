"""Keeps one invocation watching the outbox, for as long as the stack needs it.

Each invocation nudges the next shortly before its own end. A lock lets only one watch, so the next waits ready to take
over, and a repeated nudge ends without starting a second chain. If the chain breaks, the reconciler starts it again.
"""

import time
from functools import partial
from typing import cast

from onefold.aws.nudges import QueueNudges
from onefold.db import Connection, Queries
from onefold.edges import Topic
from onefold.publishing import outbox_watch
from onefold.runtime import Deadline, Runtime

HANDOVER_SECONDS = 15.0  # For the next invocation to start, which may be a cold start.
LOCK_POLL_SECONDS = 0.05

_LOCK = "hashtextextended('onefold/watching', 0)"


def work(runtime: Runtime, deadline: Deadline) -> None:
    # Each wake costs two invocations, so here the pause is no shorter after activity.
    wake_routing = partial(cast(QueueNudges, runtime.nudges).send, Topic.ROUTE, spaced=False)
    watch = outbox_watch.OutboxWatch(runtime, wake_routing, shortest_pause=outbox_watch.POLL_SECONDS)
    if not watch.is_needed():
        return
    with runtime.database.connect() as connection:  # Closing it releases the lock, and so does a crash.
        if _take_over(connection) and watch.run(Deadline(deadline.remaining() - HANDOVER_SECONDS)):
            runtime.nudge(Topic.WATCH)
            watch.run(deadline)


def restart_if_missing(runtime: Runtime) -> bool:
    """Returns whether a watcher is needed and none was running."""
    with runtime.transaction(autocommit=True) as tx:
        is_missing = outbox_watch.is_needed(tx) and bool(tx.value(f"SELECT pg_try_advisory_xact_lock({_LOCK})"))
        if is_missing:
            tx.nudge(Topic.WATCH)
    return is_missing


def _take_over(connection: Connection) -> bool:
    """It tries again and again, because a statement that waited for the lock would hold back vacuum meanwhile."""
    patience = Deadline(1.5 * HANDOVER_SECONDS)
    while not Queries(connection).value(f"SELECT pg_try_advisory_lock({_LOCK})"):
        if patience.remaining() <= 0:
            return False
        time.sleep(LOCK_POLL_SECONDS)
    return True
