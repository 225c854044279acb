"""Sums up how the subscriptions of installations or connections are doing, for a list of them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from onefold.db.conditions import in_workspace
from onefold.deliveries.queue import backoffs, missed
from onefold.integrations.subscriptions import RETRYING
from onefold.runtime import Tx

Health = Literal["paused_by_failures", "paused", "backing_off", "retrying", "missed_changes", "active"]


def count_subscriptions(
    tx: Tx, of: Literal["installation_id", "connection_id"], ids: Sequence[str]
) -> dict[str, Counter[Health]]:
    """Each counts once, under the worst that is true of it. Those of a disconnected connection are left out."""
    rows = tx.rows(
        f"""SELECT {of} AS id, CASE
                   WHEN status <> 'active' THEN status::text
                   WHEN (SELECT b.until FROM onefold.connections c JOIN {backoffs.OF_CONNECTION}
                         WHERE c.id = s.connection_id) > %(now)s THEN 'backing_off'
                   WHEN {RETRYING} THEN 'retrying'
                   WHEN EXISTS ({missed.events_of("s.key", "1")})
                     OR EXISTS (SELECT FROM onefold.expired_misses WHERE subscription_key = s.key) THEN 'missed_changes'
                   ELSE 'active' END AS health
            FROM onefold.subscriptions s WHERE {in_workspace()} AND {of} = ANY(%(ids)s) AND {missed.CONNECTED}""",
        ids=list(ids),
    )
    counts: dict[str, Counter[Health]] = defaultdict(Counter)
    for row in rows:
        counts[row["id"]][row["health"]] += 1
    return counts
