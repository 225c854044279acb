"""Makes workers read again the bodies that they hold in memory, after an erasure or a narrowing of consent.

Either raises a count of the workspace's. Each heartbeat reads that count, and reads its bodies again if the count has
changed. No request starts more than CONSENT_SECONDS after a heartbeat. So once that long has passed since the commit,
no worker can send an old body.
"""

from time import sleep

from onefold.deliveries.queue.leases import CONSENT_SECONDS
from onefold.runtime import Tx

MARGIN_SECONDS = 0.25  # For a request that was allowed at the last moment to reach the network.


def request(tx: Tx) -> None:
    tx.run(
        """INSERT INTO onefold.reread_counts AS counts (workspace_id, count) VALUES (%(workspace)s, 1)
           ON CONFLICT (workspace_id) DO UPDATE SET count = counts.count + 1"""
    )


def wait_for_workers() -> None:
    """Call it after the commit, holding no lock and no database connection."""
    sleep(CONSENT_SECONDS + MARGIN_SECONDS)
