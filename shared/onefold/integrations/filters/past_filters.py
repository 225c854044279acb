"""Keeps the filters that were replaced, or whose subscription was removed, for as long as routing needs them.

A change is tested against the filter that held when it committed, so an old filter is kept until the changes from its
time are routed. It is kept no longer, because its values may be personal data.
"""

from onefold.db import Row
from onefold.events import commit_order, outbox
from onefold.runtime import Tx

_OLDEST_UNROUTED = f"""(SELECT seq FROM onefold.outbox WHERE {outbox.of_workspace("s.workspace_id")}
                        ORDER BY workspace_id, seq LIMIT 1)"""


def keep(tx: Tx, subscription: Row) -> None:
    """Saves a subscription's filter before it is replaced. The caller has locked the subscription."""
    row = {"subscription_key": subscription["key"], "filter": subscription["filter"]}
    tx.insert("past_filters", [row | {"until_seq": commit_order.add_watermark(tx)}])
    purge(tx)


def purge(tx: Tx) -> None:
    """Deletes the filters that no change needs, in every workspace. It skips locked rows until the next call.

    An event that was set aside may wait for ever, so it does not keep a removed subscription's filters.
    """
    tx.run(
        f"""WITH past AS (
               DELETE FROM onefold.past_filters WHERE (subscription_key, until_seq) IN (
                   SELECT key, until_seq FROM onefold.past_filters f
                   JOIN onefold.subscriptions s ON key = subscription_key
                   WHERE ({_OLDEST_UNROUTED} < f.until_seq) IS NOT TRUE
                     AND (s.removed_at IS NOT NULL OR NOT EXISTS (
                         SELECT FROM onefold.unroutable_events WHERE workspace_id = s.workspace_id AND seq < f.until_seq
                     ))
                   FOR UPDATE OF f SKIP LOCKED
               )
           )
           UPDATE onefold.subscriptions SET filter = NULL WHERE key = ANY(ARRAY(
               SELECT key FROM onefold.subscriptions s
               WHERE removed_at IS NOT NULL AND filter IS NOT NULL
                 AND ({_OLDEST_UNROUTED} < cut_off_seq) IS NOT TRUE
               FOR NO KEY UPDATE SKIP LOCKED
           ))"""
    )
