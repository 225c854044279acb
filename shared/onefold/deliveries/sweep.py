"""The sweep for deliveries: it wakes a worker for whatever is due, advances the watermark and removes old data."""

from onefold.deliveries import retention
from onefold.deliveries.queue import leases
from onefold.edges import Topic
from onefold.events import commit_order
from onefold.integrations.filters import past_filters
from onefold.runtime import Deadline, Runtime

RETENTION_SECONDS = 15


def sweep(runtime: Runtime) -> None:
    with runtime.transaction() as tx:
        if tx.value("SELECT seq FROM onefold.outbox ORDER BY seq DESC LIMIT 1"):
            tx.nudge(Topic.ROUTE)
        due = leases.next_due(tx)
        if due and due <= tx.now:
            tx.nudge(Topic.DELIVER)
    with runtime.transaction() as tx:
        commit_order.advance_watermark(tx)
        past_filters.purge(tx)
    retention.remove_expired(runtime, Deadline(RETENTION_SECONDS))


def waiting(runtime: Runtime) -> dict[str, float]:
    """For alarms: how many seconds the oldest event has waited for routing, and the oldest connection for a worker.

    A backlog behind a slow receiver is not counted. That is the receiver's trouble, and attention shows it.
    """
    with runtime.transaction() as tx:
        unrouted = tx.value(
            "SELECT occurred_at FROM onefold.outbox JOIN onefold.events USING (seq) ORDER BY seq LIMIT 1"
        )
        oldest = {"route": unrouted, "deliver": leases.next_due(tx)}
    return {work: max(0.0, (tx.now - (since or tx.now)).total_seconds()) for work, since in oldest.items()}
