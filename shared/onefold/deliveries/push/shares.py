"""Divides a worker among its connections, so that no workspace can take all of its leases, sockets or memory."""

import time
from collections import Counter
from collections.abc import Collection, Mapping

from onefold.deliveries.push.connection_sender import ConnectionSender

TURN_SECONDS = 5.0  # While other connections wait for a lease, one that has been held for this long is given up.


def divide(total: int, workspace_ids: Mapping[str, str]) -> dict[str, int]:
    """Takes each connection's workspace, and divides evenly among the workspaces and then among their connections."""
    counts = Counter(workspace_ids.values())
    return {id: max(1, total // (len(counts) * counts[workspace_id])) for id, workspace_id in workspace_ids.items()}


def end_turns(senders: Collection[ConnectionSender], waiting: int) -> None:
    """Makes room for the waiting connections. The workspace with the most leases gives up those held the longest."""
    counts = Counter(sender.workspace_id for sender in senders)
    staying = [sender for sender in senders if not sender.is_leaving]
    long_held = [sender for sender in staying if time.monotonic() - sender.leased_at >= TURN_SECONDS]
    long_held.sort(key=lambda sender: (-counts[sender.workspace_id], sender.leased_at))
    for sender in long_held[: max(0, waiting - (len(senders) - len(staying)))]:
        sender.leave()
